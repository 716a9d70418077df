"""Gemini CLI's folders. Beside its chats lie prompts, checkpoints and outputs that repeat them."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sessionmem.importers.agent import Agent, Transcript, home, is_plain, real
from sessionmem.importers.content import as_dict, as_str, try_decode
from sessionmem.model import Origin, Session


def _root() -> Path:
    return home("GEMINI_CLI_HOME", "~") / ".gemini"


def _places(files: Sequence[Transcript], cwd: str) -> list[Path | None]:
    """It looks only in the project of the folder that it starts in."""
    chats = _root() / "tmp" / _project(real(cwd)) / "chats"
    return [_place(chats, *file) if is_plain(file.session.id) else None for file in files]


def _project(cwd: str) -> str:
    """The name that it has given the folder. On its first start there, it takes over one that is named by a hash."""
    with suppress(OSError):
        names = as_dict(as_dict(try_decode((_root() / "projects.json").read_bytes())).get("projects"))
        if is_plain(name := as_str(names.get(os.path.normcase(cwd)))):
            return name
    return hashlib.sha256(cwd.encode(errors="replace")).hexdigest()


def _place(chats: Path, session: Session, origin: Origin) -> Path | None:
    if session.relation == "subagent":
        return chats / session.parent / f"{session.id}.jsonl" if session.parent and is_plain(session.parent) else None
    if present := sorted(chats.glob(f"session-*-{session.id[:8]}.json*")):
        return next((path for path in present if path.suffix == ".jsonl"), present[0])
    time = re.sub(r"[^\dT]", "-", (session.started or "1970-01-01T00:00")[:16])
    is_lines = origin.framing == "lines" and not origin.path.endswith(".json")
    return chats / f"session-{time}-{session.id[:8]}.{'jsonl' if is_lines else 'json'}"


AGENT = Agent(
    title="Gemini CLI",
    folders=lambda: (_root() / "tmp", home("GEMINI_CLI_HOME", "~") / ".cache/.gemini/tmp"),  # The macOS sandbox's.
    within=("*/chats",),
    tree=r"(?<=/\.gemini/tmp)/[^/]+/chats/",
    program="gemini",
    resume=("--resume", "{id}"),
    prompt=("--prompt-interactive",),
    places=_places,
)
