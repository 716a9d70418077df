"""What the reader of a Claude Code transcript remembers between records."""

from zlib import crc32

from msgspec import Struct, field

from sessionmem.importers.lines import attach
from sessionmem.importers.protocol import Draft, Item, Record
from sessionmem.model import Kind


class Replacement(Struct):
    old: str
    new: str
    everywhere: bool = False


class Call(Struct, omit_defaults=True):
    """A tool call that waits for its result."""

    draft: Draft
    tool: str
    replacements: list[Replacement] = []
    content: str | None = None  # of a file written whole
    task: tuple[str, str, str] | None = None  # a change to the task list: id, subject, status
    process: str = ""  # the id that polls give a background command


class ToolResult(Struct, omit_defaults=True):
    """What a tool's result says, with the little that is needed of `toolUseResult`."""

    text: str
    failed: bool
    time: str | None
    index: int
    line: int
    original: str | None = None  # the file before an edit
    process: str = ""
    interrupted: bool = False
    tolerated: bool = False  # a non-zero exit that Claude Code took as no error, such as grep's
    task_id: str = ""


class State(Struct, omit_defaults=True):
    """Bounded whatever the session's length. A draft lives in one place only, so that saving does not split it."""

    session: str = ""
    count: int = 0
    described: bool = False
    cwd: str | None = None  # where the session started; a record's own follows each `cd`
    model: str = ""
    has_parent: bool = False
    title: str = ""
    title_rank: int = 0
    pull_request: str = ""  # the last that the session was linked to
    titles: dict[str, str] = {}  # by the uuid of the last record that each describes
    recent: dict[str, str] = {}  # the session of each recent uuid
    prompts: dict[str, tuple[str, int]] = {}  # the uuid and ordinal of each recent prompt, by its parent
    calls: dict[str, Call] = {}
    early: dict[str, ToolResult] = {}  # results written before their calls
    polls: dict[str, str] = {}
    tasks: dict[str, tuple[str, str]] = {}
    skill: str = ""  # just invoked, so its body comes next
    reply: Draft | None = None  # not yet known to be commentary or final
    compaction: Draft | None = None
    shell: Draft | None = None


class Cursor(Struct):
    """The record being read, the state, and the items that the record has given so far."""

    state: State
    record: Record
    session: str = ""
    uuid: str = ""
    time: str | None = None
    cwd: str | None = None
    inherited: bool = False
    sidechain: bool = False
    drafts: int = 0
    items: list[Item] = field(default_factory=list)

    def draft(self, kind: Kind, text: str, name: str | None = None, key: str = "") -> Draft:
        """Start an event here. Its key is a call's id or the record's uuid, both of which copies keep."""
        self.drafts += not key
        own = f"{self.uuid or self.state.count}:{key or self.drafts}"
        draft = Draft(
            session=self.session,
            key=key or own,
            shared_id=f"{own}:{crc32(text.encode())}" if self.uuid else None,
            kind=kind,
            text=text,
            name=name,
            time=self.time,
            records=[self.record.index],
            lines=[self.record.line],
            cwd=self.cwd,
            inherited=self.inherited,
            ordinal=self.state.count,
        )
        self.items.append(draft)
        return draft

    def extend(self, draft: Draft) -> Draft:
        """Count this record among the draft's, and give the draft out again."""
        self.items.append(attach(draft, self.record))
        return draft
