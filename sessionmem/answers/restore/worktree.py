"""What git says of the session's folder now. It takes no lock, and runs no program that a repository names."""

import os
import subprocess
import time
from typing import NamedTuple

from sessionmem.answers.repository import git_line
from sessionmem.masking import mask

_SECONDS = 0.25
_STATUS = (
    "status", "--porcelain=v2", "--branch", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=all"
)  # fmt: skip
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
_NO_FILTER = {"clean": "", "smudge": "", "process": "", "required": "false"}


class Worktree(NamedTuple):
    position: str  # the branch, the commit, and how they stand to the upstream
    changed: list[str]  # tracked files that differ from the commit, from the repository's top
    untracked: list[str]  # a folder ends in a slash

    def is_dirty(self, path: str) -> bool:
        """Whether a file is among those, whichever folder of the repository its path starts from."""
        return any(f"/{name}".endswith(f"/{path}") for name in (*self.changed, *self.untracked)) or any(
            f"/{name}" in f"/{path}" for name in self.untracked if name.endswith("/")
        )


def read(folder: str | None) -> Worktree | None:
    """None if the folder is in no repository on this machine, or git does not answer at once."""
    if not folder or folder.startswith(("\\\\", "//")) or not (os.path.isabs(folder) and os.path.isdir(folder)):
        return None
    deadline = time.monotonic() + _SECONDS
    try:
        # To compare a file whose time has changed, git would pass it through its filter.
        keys = _git(folder, ("config", "--list", "--name-only", "-z"), {}, deadline)
        filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
        settings = {f"{name}.{key}": value for name in filters for key, value in _NO_FILTER.items()}
        if settings and _git(folder, ("config", "-z", "--get", next(iter(settings))), settings, deadline) != ["", ""]:
            return None  # Before 2.31, git takes no settings from the environment.
        entries = _git(folder, _STATUS, settings, deadline)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    head = dict(entry.removeprefix("# branch.").split(" ", 1) for entry in entries if entry.startswith("# branch."))
    files = [(e[0], e.split(" ", _FIELDS_BEFORE_PATH[e[0]])[-1]) for e in entries if e[:1] in _FIELDS_BEFORE_PATH]
    return Worktree(
        mask(_position(head)),
        changed=[mask(path) for mark, path in files if mark != "?"],
        untracked=[mask(path) for mark, path in files if mark == "?"],
    )


def _position(head: dict[str, str]) -> str:
    commit = head.get("oid", "(initial)")
    text = f"on {head.get('head')}, " + ("no commit yet" if commit == "(initial)" else f"at {commit[:7]}")
    if "ab" not in head:
        return text
    ahead, behind = (abs(int(count)) for count in head["ab"].split())
    counts = [f"{count} {side}" for count, side in ((ahead, "ahead of"), (behind, "behind")) if count]
    return f"{text}, {' and '.join(counts) or 'level with'} {head['upstream']} as last fetched"


def _git(folder: str, arguments: tuple[str, ...], settings: dict[str, str], deadline: float) -> list[str]:
    """The settings go by the environment, because `-c` cannot spell a key that holds `=`."""
    command, environment = git_line(folder, *arguments)
    environment |= {"GIT_ALLOW_PROTOCOL": "", "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    timeout = deadline - time.monotonic()
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=timeout, check=True
    )
    return done.stdout.decode(errors="surrogateescape" if arguments[0] == "config" else "replace").split("\0")
