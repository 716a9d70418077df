"""Claude Code's folders, and where it looks for a session."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from sessionmem.importers.agent import Agent, Transcript, home, is_plain, real
from sessionmem.importers.lines import UUID
from sessionmem.model import Origin, Session

_LONGEST_PROJECT = 200


def _projects() -> Path:
    return home("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"


def _places(files: Sequence[Transcript], cwd: str) -> list[Path | None]:
    """Claude Code looks in the project of the folder that it starts in, which a session's own folder need not show."""
    own = files[-1].session
    project = _projects() / _project(cwd)
    if cwd == own.cwd and not (project / f"{own.id}.jsonl").exists():
        project = next((path.parent for path in _projects().glob(f"*/{own.id}.jsonl")), project)
    names = (_name(own.id, *file) for file in files)
    return [Path(project, *parts) if all(map(is_plain, parts)) else None for parts in names]


def _name(own: str, session: Session, origin: Origin) -> list[str]:
    if "spill" in origin.attrs:
        return [own, "tool-results", origin.attrs["spill"]]
    if session.id == own:
        return [f"{own}.jsonl"]
    inner = re.search(rf"{UUID}/subagents/(.+)/", origin.path.replace("\\", "/"))
    return [
        own,
        "subagents",
        *(inner[1].split("/") if inner else ()),
        f"{session.id.removesuffix(f'-{own[:8]}')}.jsonl",
    ]


def _project(cwd: str) -> str:
    """A dash for each UTF-16 unit that is no ASCII letter or digit. A long name is cut, and ends in a hash."""
    path = unicodedata.normalize("NFC", real(cwd))
    units = memoryview(path.encode("utf-16", "surrogatepass")).cast("H")[1:]
    name = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _LONGEST_PROJECT:
        return name
    number, digits = reduce(lambda total, unit: (31 * total + unit) % 2**32, units, 0), ""
    number = min(number, 2**32 - number)
    while number or not digits:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_LONGEST_PROJECT]}-{digits}"


AGENT = Agent(
    title="Claude Code",
    folders=lambda: (_projects(),),
    tree=rf"(?<=/projects)/[^/]+/({UUID}(\.jsonl[^/]*$|/)|agent-[^/]*$)|/{UUID}/(subagents|tool-results)/",
    program="claude",
    resume=("--resume", "{id}"),
    places=_places,
)
