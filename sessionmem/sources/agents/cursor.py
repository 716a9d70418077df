"""Cursor's transcripts, and the editor's database."""

import sys
from pathlib import Path

from sessionmem.importers.agent import Agent, home


def _editor() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return home("APPDATA", "~/AppData/Roaming") if sys.platform == "win32" else home("XDG_CONFIG_HOME", "~/.config")


AGENT = Agent(
    title="Cursor",
    folders=lambda: (Path.home() / ".cursor/projects", _editor() / "Cursor/User/globalStorage/state.vscdb"),
    within=("*/agent-transcripts",),
    tree=r"(?<=/projects)/[^/]+/agent-transcripts/",
    program="cursor-agent",
    resume=("--resume", "{id}"),
)
