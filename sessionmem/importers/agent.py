"""A producer as a program on this machine: where it keeps its sessions, and how one is opened again."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from sessionmem.model import Origin, Session

_PLAIN = re.compile(r"[A-Za-z0-9_][\w.-]{0,200}(?<!\.)", re.ASCII)


class Transcript(NamedTuple):
    """One of a session's files, as it was archived. Its origin has the session's id in `attrs["session"]`."""

    session: Session
    origin: Origin


class Agent(Struct, frozen=True, kw_only=True):
    """An importer's optional `agent`. It serves `ingest` and `watch` with no path, `check --sources` and `resume`."""

    title: str
    folders: Callable[[], Iterable[Path]]
    """Its folders or files of sessions, whether or not they exist."""
    within: tuple[str, ...] = ()
    """Glob patterns for what is read in each of those folders, if not everything."""
    tree: str = ""
    """A regular expression for the end of a transcript's path, from the `/` after such a folder, on any machine."""
    program: str
    resume: tuple[str, ...]
    """The arguments that open the session `{id}`."""
    prompt: tuple[str, ...] = ()
    """The arguments before the first prompt of a new session."""
    places: Callable[[Sequence[Transcript], str], Sequence[Path | None]] | None = None
    """Given some files, the session's own last, and the folder to work in: where each lies or else belongs.

    None for a file that cannot be named. Ids and names come from transcripts, so use only plain ones in a path.
    Without `places`, nothing is ever written back.
    """
    before: Callable[[Path], tuple[str, ...]] | None = None
    """The arguments, before the id, of a command that must run before a session at this place opens."""
    stay: tuple[str, ...] = ()
    """The arguments that keep it from going back to the session's own folder."""


def home(variable: str, default: str) -> Path:
    """The folder that an environment variable names, or else the default."""
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def is_plain(name: str) -> bool:
    """Whether it is one name in a folder on any system, and neither an option nor anything that a shell acts on."""
    return bool(_PLAIN.fullmatch(name))


def is_folder(path: str) -> bool:
    """Whether a transcript's path is a folder here. A network share is not looked at: Windows would log in to it."""
    return os.path.isabs(path) and not re.match(r"[/\\]{2}", path) and os.path.isdir(path)


def real(folder: str) -> str:
    """The working directory that a program sees when it is started in this folder."""
    return os.path.realpath(folder) if is_folder(folder) else folder
