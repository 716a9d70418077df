"""The files of instructions that a project's agents read: as they are on this disk, else as transcripts showed them."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sessionmem.answers.advice.lessons import History
from sessionmem.answers.advice.shown import UNNAMED, Shown, shown
from sessionmem.answers.advice.types import Seen
from sessionmem.answers.repository import Repository
from sessionmem.derive.work import is_outside, paths
from sessionmem.derive.work.skills import bare
from sessionmem.errors import SessionmemError
from sessionmem.importers.agent import is_folder
from sessionmem.store import projects
from sessionmem.text.decoding import as_text
from sessionmem.times import iso


class _Reader(NamedTuple):
    """What one producer reads. A line goes into the first of `files` that exists, or else the first."""

    files: tuple[str, ...]
    also: tuple[str, ...] = ()  # patterns of further files in the project
    home: tuple[str, str, str] | None = None  # of the user's own file: a variable, its default, and the rest


_READERS = {
    "claude-code": _Reader(
        ("CLAUDE.md", ".claude/CLAUDE.md"),
        ("CLAUDE.local.md", ".claude/rules/*.md"),
        ("CLAUDE_CONFIG_DIR", "~/.claude", "CLAUDE.md"),
    ),
    "codex": _Reader(("AGENTS.md",), (), ("CODEX_HOME", "~/.codex", "AGENTS.md")),
    "gemini-cli": _Reader(("GEMINI.md",), (), ("GEMINI_CLI_HOME", "~", ".gemini/GEMINI.md")),
}
_ANY_OTHER = _Reader(("AGENTS.md", "CLAUDE.md"), (".github/copilot-instructions.md", ".cursor/rules/*.mdc"))
_OVERRIDE = "AGENTS.override.md"  # Codex reads it in place of AGENTS.md.
_IMPORT = re.compile(r"(?<!\S)@(?:\./)?([\w./-]{1,200}\.md)\b")
_LARGEST = 1_000_000  # bytes


class File(NamedTuple):
    """`text` is None if there is no such file, or none was seen."""

    path: str
    seen: Seen
    text: str | None = None
    first: int = 1  # the number of the text's first line
    is_whole: bool = True
    is_utf8: bool = True
    more: str = ""  # what else transcripts showed of it


class Files:
    def __init__(self, history: History) -> None:
        self._history = history
        self._found: dict[str, File] = {}

    @cached_property
    def checkout(self) -> Path | None:
        """The one that the current folder lies in, if it is the project's; else that of its latest session."""
        history = self._history
        known, folders = history.store.projects(), [one.cwd or "" for one in reversed(history.sessions.values())]
        with suppress(OSError):
            folders.insert(0, os.getcwd())
        for folder in dict.fromkeys(place for one in folders for place in (one, projects.of_folder(one))):
            if is_folder(folder) and history.project in projects.matching(known, folder):
                above = (Path(folder), *Path(folder).parents)
                if top := next((one for one in above if (one / ".git").exists() and one != Path.home()), None):
                    return top
                if any(one.cwd == folder for one in history.sessions.values()):
                    return Path(folder)
        return None

    def target(self, producer: str) -> File:
        """Where a line for a producer goes. If its file takes in AGENTS.md, there, so that all agents have it."""
        names = (_OVERRIDE,) * (producer == "codex") + _READERS.get(producer, _ANY_OTHER).files
        existing = (file for file in map(self.get, names) if file.text is not None or file.more)
        file = next(existing, None) or self.get(names[producer == "codex"])
        return next((one for one in self._imported(file) if one.path == "AGENTS.md"), file)

    def read_by(self, producer: str) -> Iterator[File]:
        """All that may say something to it already."""
        reader = _READERS.get(producer, _ANY_OTHER)
        for file in (self.target(producer), *map(self.get, reader.files)):
            yield from (file, *self._imported(file))
        if top := self.checkout:
            folders = {Path(one.cwd or "") for one in self._history.sessions.values()}
            below = [folder / reader.files[0] for folder in folders if top in folder.parents]
            for path in sorted([*below, *(path for pattern in reader.also for path in top.glob(pattern))]):
                yield _on_disk(path, path.relative_to(top).as_posix())
        else:
            yield self.get(UNNAMED)
        if reader.home:
            own = Path(os.environ.get(reader.home[0]) or reader.home[1]).expanduser() / reader.home[2]
            yield _on_disk(own, str(own))

    def skill(self, name: str) -> File | None:
        """A skill's file, if it is the project's own and its text is known."""
        for session, work in reversed(self._history.works.items()):
            folder = paths.normal(self._history.sessions[session].cwd or "")
            for sign in work.skills:
                if sign.path and bare(sign.name) == bare(name) and sign.path.endswith("/SKILL.md"):
                    path = paths.relative(folder, paths.normal(sign.path))
                    if not is_outside(path) and (file := self.get(path)).text is not None:
                        return file
        return None

    def get(self, path: str) -> File:
        if path not in self._found:
            self._found[path] = self._read(path)
        return self._found[path]

    def since(self, file: File, line: str) -> str | None:
        """The earliest time at which a file is known to have had a line."""
        shown_at = (time for time, text in self._shown.get(file.path, Shown()).sightings if line in text)
        times = [next(shown_at, None)]
        if file.seen == "disk":
            place = Path(self.checkout or "", file.path)
            with suppress(OSError, SessionmemError):
                times.append(iso(datetime.fromtimestamp(place.stat().st_mtime, UTC)))
                times.append(None if is_outside(file.path) else _committed(Repository(place.parent), file.path, line))
        return min(filter(None, times), default=None)

    @cached_property
    def _shown(self) -> dict[str, Shown]:
        return shown(self._history)

    def _read(self, path: str) -> File:
        if top := self.checkout:
            place = Path(os.path.realpath(top / path))  # git patches no file through a link.
            is_inside = place.is_relative_to(top.resolve())
            return _on_disk(place, place.relative_to(top.resolve()).as_posix() if is_inside else str(place))
        if known := self._shown.get(path):
            seen: Seen = "nowhere" if known.text is None else "transcripts"
            return File(path, seen, known.text, known.first, known.is_whole, more=known.more)
        return File(path, "nowhere")

    def _imported(self, file: File) -> list[File]:
        names = (posixpath.join(posixpath.dirname(file.path), name) for name in _IMPORT.findall(file.text or ""))
        return [self.get(path) for path in map(posixpath.normpath, names) if not is_outside(path)]


def _on_disk(place: Path, path: str) -> File:
    try:
        if not place.is_file():
            return File(path, "disk")
        with place.open("rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError:
        return File(path, "disk", "", is_utf8=False)
    with suppress(UnicodeDecodeError):
        return File(path, "disk", data.decode(), is_utf8=b"\0" not in data and len(data) <= _LARGEST)
    return File(path, "disk", as_text(data), is_utf8=False)


def _committed(repository: Repository, path: str, line: str) -> str | None:
    lines = repository.lines(f"HEAD:{path}") or []
    number = next((number for number, own in enumerate(lines, 1) if line in own), None)
    revision = repository.revision(repository.origin("HEAD", path, number)[0]) if number else None
    return iso(datetime.fromtimestamp(revision.authored, UTC)) if revision else None
