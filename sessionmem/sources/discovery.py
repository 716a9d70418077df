"""Which files to look at. Nothing here opens one."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from sessionmem.errors import InputError
from sessionmem.model import Origin
from sessionmem.sources import agents
from sessionmem.sources.protocol import Found

ARCHIVE_LOG = "log.duckdb"

PASSED_OVER_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".ssh", ".gnupg", ".aws", ".venv", "node_modules", "__pycache__", "__MACOSX"}
)
PASSED_OVER_FILES = re.compile(
    r"""auth\.json | \.?credentials(\.json)? | \.env(\..*)? | \.netrc | .*\.(pem|key)   # credentials
      | (state|thread_history|logs|goals|memories)_\d+\.sqlite                         # Codex's own state
      | .*-(wal|shm|journal)                                                           # read with their database
      | \.DS_Store | \._.* | Thumbs\.db""",
    re.VERBOSE,
)
_COMPANION = re.compile(r"(^|/)(subagents/|tool-results/|agent-[^/]*$)")


def default_paths() -> list[Path]:
    """Where the agents keep their transcripts on this machine, as far as those places exist."""
    places = (place for agent in agents.by_producer().values() for place in agent.folders())
    return [place for place in places if os.path.exists(place)]


def discover(paths: Sequence[Path]) -> Iterator[Found]:
    """Each file in or under `paths` once, originals before their copies as far as names and times tell.

    An agent's own folder gives only its sessions, and an archive only its log. A folder that cannot be listed is given
    as if it were a file, so that `feeds` reports it. Raises `InputError` for a path that does not exist, before
    anything is given.
    """
    files: dict[str, tuple[tuple[int, int, str], Found]] = {}
    visited: set[str] = set()
    for given in paths:
        for path, name, status, named in _expand(Path(given).expanduser(), visited):
            if named or path not in files:
                found = Found(Path(path), name, named, _stamp(path, status), status.st_size)
                files[path] = _rank(path, name, status), found
    return (found for _, (_, found) in sorted(files.items(), key=lambda item: (item[1][0], item[0])))


def tree_of(path: str) -> str:
    """The agent's own folder that a transcript lies or lay in, with `/`. Empty if its path shows none."""
    path = path.replace("\\", "/")
    found = (re.search(agent.tree, path) for agent in agents.by_producer().values() if agent.tree)
    return path[: min((match.start() for match in found if match), default=0)]


def folder_of(origin: Origin) -> str:
    """The folder that was ingested, or that holds the file which was named. With `/`."""
    path, depth = origin.path.replace("\\", "/"), origin.name.replace("\\", "/").count("/")
    if origin.partial:  # A zip's members are named as if it were a folder.
        path = re.sub(r"(?i)(?<=\.zip)!", "/", path)
    return path.rsplit("/", depth + 1)[0]


def is_from_folder(origin: Origin) -> bool:
    return origin.in_folder or ("/" in origin.name and not origin.partial)


def everything_in(paths: Sequence[str]) -> Iterator[Path]:
    """Each file in or under those of `paths` that exist, also one that `discover` passes over.

    A folder that it passes over or cannot list, and one that is an archive, is given as if it were a file.
    """
    visited: set[str] = set()
    for root in paths:
        if os.path.isfile(root):
            yield Path(root)
        unlisted: list[OSError] = []
        for folder, inner, files in os.walk(root, onerror=unlisted.append, followlinks=True):
            closed = os.path.basename(folder) in PASSED_OVER_FOLDERS or ARCHIVE_LOG in files
            if (real := os.path.realpath(folder)) not in visited:
                yield from [Path(folder)] if closed else (Path(folder, name) for name in files)
            upward = [name for name in inner if Path(real).is_relative_to(os.path.realpath(Path(folder, name)))]
            inner[:] = [] if closed or real in visited else [name for name in inner if name not in upward]
            visited.add(real)
        yield from (Path(error.filename) for error in unlisted if isinstance(error, PermissionError))


def _expand(path: Path, visited: set[str]) -> Iterator[tuple[str, str, os.stat_result, bool]]:
    try:
        status = path.stat()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Give a transcript, a folder of them or an export's zip.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from None
    if stat.S_ISDIR(status.st_mode):
        root = str(path.resolve())
        for file, name, file_status in _walk(root, _patterns(root), visited):
            yield file, name, file_status, False
    elif stat.S_ISREG(status.st_mode):
        yield str(path.parent.resolve() / path.name), path.name, status, True
    else:
        raise InputError(f"{path} is a pipe or a device. Save its content to a file and ingest that.")


def _patterns(root: str) -> list[list[str]]:
    """What is read in an agent's own folder, each pattern in its parts. Nothing stands for everything."""
    own = (agent for agent in agents.by_producer().values() if root in map(os.path.realpath, agent.folders()))
    return [pattern.split("/") for agent in own for pattern in agent.within]


def _is_wanted(name: str, patterns: Sequence[Sequence[str]], is_folder: bool) -> bool:
    parts = name.split("/")
    return any((is_folder or len(parts) >= len(one)) and all(map(fnmatchcase, parts, one)) for one in patterns)


def _walk(root: str, patterns: Sequence[Sequence[str]], visited: set[str]) -> Iterator[tuple[str, str, os.stat_result]]:
    folders = [(root, "")]
    while folders:
        folder, prefix = folders.pop()
        if (real := os.path.realpath(folder)) in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        except PermissionError:
            yield folder, prefix.rstrip("/"), os.stat(folder)
            continue
        except OSError:  # deleted since its parent was listed
            continue
        for entry in [entry for entry in entries if entry.name == ARCHIVE_LOG] or entries:
            try:
                status = entry.stat()
            except OSError:  # a dangling link, or deleted since the listing
                continue
            if entry.is_symlink() and _leads_astray(entry, real):
                continue
            if patterns and not _is_wanted(prefix + entry.name, patterns, stat.S_ISDIR(status.st_mode)):
                continue
            if stat.S_ISDIR(status.st_mode) and entry.name not in PASSED_OVER_FOLDERS:
                folders.append((entry.path, f"{prefix}{entry.name}/"))
            elif stat.S_ISREG(status.st_mode) and not PASSED_OVER_FILES.fullmatch(entry.name):
                yield entry.path, prefix + entry.name, status


def _leads_astray(link: os.DirEntry[str], folder: str) -> bool:
    """Whether a link leads back up the tree, or lies in `tool-results/`, where any file would be archived."""
    return "tool-results" in (link.name, os.path.basename(folder)) or Path(folder).is_relative_to(
        os.path.realpath(link.path)
    )


def _stamp(path: str, status: os.stat_result) -> str:
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    if path.endswith((".jsonl", ".zst", ".json")):
        return stamp
    try:
        wal = os.stat(os.path.realpath(path) + "-wal")
    except OSError:
        return stamp
    return f"{stamp}+{wal.st_size}:{wal.st_mtime_ns}"


def _rank(path: str, name: str, status: os.stat_result) -> tuple[int, int, str]:
    """Rollouts by the time in their names, then other files by age, then the files that belong to those."""
    base = os.path.basename(path)
    if base.startswith("rollout-"):
        return 0, 0, base
    return 2 if _COMPANION.search(name) else 1, status.st_mtime_ns, base
