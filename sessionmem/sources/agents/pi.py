"""pi's folders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from sessionmem.importers.agent import Agent, Transcript, home, is_plain, real
from sessionmem.model import Session

_MOVED = "PI_CODING_AGENT_SESSION_DIR"


def _sessions() -> Path:
    return home("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions"


def _places(files: Sequence[Transcript], cwd: str) -> list[Path | None]:
    """It looks first in the folder that is named after the one that it starts in."""
    project = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", real(cwd)))
    folder = home(_MOVED, str(_sessions() / f"--{project}--"))
    return [_place(folder, file.session) if is_plain(file.session.id) else None for file in files]


def _place(folder: Path, session: Session) -> Path:
    time = re.sub(r"[^\dTZ]", "-", session.started or "1970-01-01T00:00:00.000Z")
    return min(folder.glob(f"*_{session.id}.jsonl"), default=folder / f"{time}_{session.id}.jsonl")


AGENT = Agent(
    title="pi",
    folders=lambda: (_sessions(), *([home(_MOVED, "")] if os.environ.get(_MOVED) else [])),
    tree=r"(?<=/sessions)/--[^/]*--/[^/]+$",
    program="pi",
    resume=("--session", "{id}"),
    places=_places,
)
