"""Copilot CLI's folders. A session's own also holds its plan, its checkpoints and files that it made."""

from collections.abc import Sequence
from pathlib import Path

from sessionmem.importers.agent import Agent, Transcript, home, is_plain


def _sessions() -> Path:
    return home("COPILOT_HOME", "~/.copilot") / "session-state"


def _places(files: Sequence[Transcript], cwd: str) -> list[Path | None]:
    own = files[-1].session.id
    names = ("workspace.yaml" if file.origin.framing == "text" else "events.jsonl" for file in files)
    return [_sessions() / own / name if is_plain(own) else None for name in names]


AGENT = Agent(
    title="Copilot CLI",
    folders=lambda: (_sessions(),),
    within=("*.jsonl", "*/events.jsonl", "*/workspace.yaml"),
    tree=r"(?<=/session-state)/([^/]+/(events\.jsonl|workspace\.yaml)|[^/]+\.jsonl)$",
    program="copilot",
    resume=("--resume={id}",),
    prompt=("--interactive",),
    places=_places,
)
