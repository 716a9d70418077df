"""What advice looks like to a caller."""

from typing import Literal, get_args

from msgspec import Struct

from sessionmem.answers.labels import Labelled
from sessionmem.model import Event

Source = Literal["correction", "follow-up", "error"]
Seen = Literal["disk", "transcripts", "nowhere"]
State = Literal["recurs", "proposed", "written"]
STATES: tuple[State, ...] = get_args(State)


class Advice(Struct, frozen=True, kw_only=True):
    """A line for the files that a project's agents read, and the events that call for it.

    While it is `proposed`, `diff` adds it. Once the files say so it is `written`, and `recurs` if it was needed again.
    """

    id: str
    source: Source
    line: str
    status: State
    project: str
    files: tuple[str, ...]  # from the top of the checkout; one of the user's own is absolute
    seen: Seen  # where their text was found. A diff for a file that was seen nowhere creates it
    checkout: str | None  # the folder to apply the diff in, if it is on this machine
    diff: str | None  # also null if a file is not UTF-8
    count: int  # how often it was said or met
    sessions: tuple[str, ...]
    time: str | None  # when it was last
    evidence: tuple[Event, ...]
    written: str | None = None  # what the files say
    since: str | None = None  # from when they are known to
    sessions_since: int = 0
    count_since: int = 0
    labels: Labelled = Labelled()
    model: str | None = None  # the one that worded the line, if `annotate` found it


class Unused(Struct, frozen=True, kw_only=True):
    """A skill or an MCP server that was on offer in `sessions` sessions, and that no session of the archive used."""

    kind: Literal["skill", "mcp_server"]
    name: str
    sessions: int
    evidence: tuple[Event, ...]
