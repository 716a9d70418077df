"""What the reader of a rollout remembers between records."""

from zlib import crc32

from msgspec import Struct, field

from sessionmem.importers.lines import attach, trim
from sessionmem.importers.protocol import Draft, Item, Record, Usage
from sessionmem.model import Kind

MAX_EQUALS = 1024
"""Keys remembered for one instant. Past this, an event is keyed by its place in the file."""


class Call(Struct, omit_defaults=True):
    """A tool call that later records may add to."""

    id: str
    draft: Draft
    printed: str = ""  # what its output items held; the draft shows this or `reported`, whichever is longer
    reported: int = 0  # the length of the output that its end event gave
    settled: bool = False  # an end event gave the outcome
    answered: bool = False
    process: str = ""  # the process or script cell that polls name
    script: str = ""  # the id of the script that made this call
    guessed: bool = False  # read from a script's source, so an end event may still claim it


class Unpaired(Struct):
    """A message that has been seen once, as a model item or as an event. Its twin may follow."""

    draft: Draft
    role: str
    is_event: bool
    count: int  # the record it came from


class State(Struct, omit_defaults=True):
    """Bounded whatever the session's length. A draft lives in one place only, so that saving does not split it."""

    session: str = ""
    part: str = ""
    cwd: str | None = None
    model: str | None = None
    has_header: bool = False
    has_parent: bool = False
    subagent: bool = False
    count: int = 0
    ordinal: int = -1
    time: str | None = None
    equals: dict[str, int] = {}

    inheriting: bool = False
    own_ordinal: int | None = None
    has_turn_ids: bool = False
    imported: bool = False  # this turn replays one of another agent's

    turn_start: int | None = None
    is_set_up: bool = False  # this turn's context has been written
    user_turns: list[int] = []

    unpaired: list[Unpaired] = []
    reply: Draft | None = None  # the last paired reply
    compaction: Draft | None = None
    has_user_events: bool = False
    has_voice_records: bool = False
    goal: str = ""
    goal_status: str = ""
    error: str = ""  # the last one of this turn

    open: dict[str, Call] = {}
    finished: dict[str, Call] = {}
    forgotten: dict[str, None] = {}
    polls: dict[str, str] = {}
    script: str = ""  # the script that ran last
    has_command_events: bool = False

    usage: Usage | None = None
    total_tokens: int = 0
    has_usage_records: bool = False
    awaits_baseline: bool = False  # a running total that starts at the parent's


class Cursor(Struct):
    """The record being read, the state, and the items that the record has given so far."""

    state: State
    record: Record
    items: list[Item] = field(default_factory=list)

    def draft(self, kind: Kind, text: str, name: str | None = None, identity: str | None = None) -> Draft:
        """Start an event here. Its key is its time and `identity` (or text), which `migrate-rollouts` keeps."""
        state = self.state
        key = f"{state.time or state.count}:{identity or crc32(text.encode())}"
        equals = state.equals[key] = state.equals.get(key, 0) + 1
        if len(state.equals) > MAX_EQUALS:
            trim(state.equals, MAX_EQUALS)
            key = f"{key}@{state.count}"
        draft = Draft(
            session=state.session,
            key=f"{key}#{equals}" if equals > 1 else key,
            kind=kind,
            text=text,
            name=name,
            time=state.time,
            records=[self.record.index],
            lines=[self.record.line],
            cwd=state.cwd,
            inherited=state.inheriting or state.imported,
            part=state.part,
            ordinal=state.ordinal,
        )
        self.items.append(draft)
        return draft

    def extend(self, draft: Draft) -> Draft:
        """Count this record among the draft's, and give the draft out again."""
        attach(draft, self.record)
        if not self.items or self.items[-1] is not draft:
            self.items.append(draft)
        return draft
