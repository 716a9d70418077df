"""OpenCode's files. Its folder also holds credentials, logs and copies of the repositories that it worked in."""

import os
from pathlib import Path

from sessionmem.importers.agent import Agent, home


def _stores() -> list[Path]:
    """It goes by XDG on every system. A build of another channel has a database of its own."""
    data = home("XDG_DATA_HOME", "~/.local/share") / "opencode"
    named = data / (os.environ.get("OPENCODE_DB") or "opencode.db")
    return [*dict.fromkeys([named, *sorted(data.glob("opencode*.db"))]), data / "storage"]


AGENT = Agent(
    title="OpenCode",
    folders=_stores,
    within=("session", "message", "part"),
    tree=r"(?<=/opencode/storage)/(session|message|part)/",
    program="opencode",
    resume=("--session", "{id}"),
    prompt=("--prompt",),
)
