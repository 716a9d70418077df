"""What an importer is, and what it may say about a record."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from sqlite3 import Connection
from typing import Any, Literal, Protocol

from msgspec import Struct, ValidationError, convert

from sessionmem.model import Kind, Origin


class Record(Struct, frozen=True):
    """One JSON value of a source (or the whole of a text file), in UTF-8 and without separators."""

    data: bytes
    line: int  # where it starts, from 1
    index: int  # its place among the stream's stored records; `show --raw` finds it by this


class Row(Struct, frozen=True):
    """A record of a database's journal. Part of the archive's format: only add optional fields.

    A row is `set` when it is new or has changed. One that was `deleted` comes once more, as it last was. When a whole
    conversation is `gone`, one record without a row says so.
    """

    change: Literal["set", "deleted", "gone"]
    importer: str
    conversation_id: str
    id: str = ""
    row: dict[str, Any] = {}

    @classmethod
    def of(cls, value: object) -> "Row | None":
        """The row that a record's JSON value is, if it is one."""
        try:
            return convert(value, cls)
        except ValidationError:
            return None


Columns = Mapping[str, Collection[str]]
"""The names of the columns of a database's tables."""


class Draft(Struct, kw_only=True):
    """An event as its importer knows it so far.

    Yield it when its first record is read, and again, whole, whenever a later record adds to it. The last draft for
    a `key` wins and keeps the first one's place.
    """

    session: str
    key: str
    """Unique in the session, and the same in every version of the source. The ref is a hash of it."""
    kind: Kind
    text: str
    """A message; a command line; a patch in the `*** Begin Patch` form; or a tool's name and arguments."""
    output: str = ""
    """The result of a command, edit or tool, without the producer's headers."""
    time: str | None = None
    ended: str | None = None
    """When the result arrived."""
    records: list[int] = []
    lines: list[int] = []
    locator: str | None = None
    name: str | None = None
    """A tool's name, or what sort of message or context this is. docs/importers.md lists the shared names."""
    speaker: str | None = None
    """Which agent spoke, where a conversation has several."""
    cwd: str | None = None
    files: list[str] = []
    """What an edit changes or a reading tool opens: absolute where the working directory is known."""
    ok: bool | None = None
    exit_code: int | None = None
    pending: bool = False
    """Started, and no final result seen yet."""
    inherited: bool = False
    undone: bool = False
    part: str = ""
    """Orders a session's files, where it has several."""
    ordinal: int = 0
    """The position that `Undo` and `SessionDraft.fork_ordinal` refer to."""
    revision: float = 0
    """A draft never replaces one of a higher revision, so an old export cannot overwrite a newer one."""
    shared_id: str | None = None
    """The producer's id, if copies in other sessions keep it. All but the original count as inherited."""
    spill: str | None = None
    """The name of the `Spill` that holds the whole output."""
    pieces: list[tuple[int, str]] = []
    """Where a record holds other events too: its index, and a JSON pointer to each of this one's values in it.

    `forget` then takes only those. A string becomes `[forgotten]`, and any other value `{"forgotten": KEY}`.
    """


class SessionDraft(Struct, kw_only=True):
    """Facts about a session. Fields left None keep their value; a session is listed once it has a producer."""

    id: str
    producer: str | None = None
    parent: str | None = None
    relation: Literal["fork", "subagent"] | None = None
    title: str | None = None
    started: str | None = None
    cwd: str | None = None
    repository: str | None = None
    """The git remote's URL."""
    project: str | None = None
    """The producer's own project, where there is no folder."""
    branch: str | None = None
    commit: str | None = None
    model: str | None = None
    fork_part: str | None = None
    fork_ordinal: int | None = None
    """For a fork that copies nothing: it continues the parent's `fork_part` from just before this ordinal."""
    revision: float = 0


class Undo(Struct, kw_only=True):
    """Marks events as undone: those with `keys`, or else those with `start <= ordinal < stop`.

    With a `stop`, the range covers what this stream has yielded so far. Without one it covers the rest of `part`,
    and every later part before `until`, whichever streams hold them and whenever those are ingested.
    """

    session: str
    keys: list[str] | None = None
    part: str = ""
    start: int = 0
    stop: int | None = None
    until: str | None = None
    redo: bool = False
    """With a `stop`: the person returned to these events, so they stand again."""
    before: str | None = None
    """For a source that removes what is undone: marks the events of `part` before this time that only its other
    versions hold, unless they have a higher `revision` or are among `keys`."""
    revision: float = 0


class Drop(Struct):
    """Withdraws a draft that turned out to be part of another event."""

    session: str
    key: str


class Spill(Struct):
    """A tool's output that the producer kept in a file of its own."""

    session: str
    name: str
    text: str


class Usage(Struct, kw_only=True):
    """Tokens that the session itself spent. The last one for a `key` wins. `input` includes `cached`."""

    session: str
    key: str
    time: str | None = None
    model: str | None = None
    input: int = 0
    cached: int = 0
    output: int = 0
    shared: bool = False
    """Copies in other sessions have the same `key`, and only the original counts."""


class Fault(Struct):
    """The record could not be understood, in whole or in part. Its bytes stay in the log."""

    message: str


Item = Draft | SessionDraft | Undo | Drop | Spill | Usage | Fault


class Identity(Struct, frozen=True, kw_only=True):
    """An importer's claim on a file."""

    key: str | None = None
    """The producer's own id for this file. None means that it has none, and is known by its path or its records."""
    attrs: dict[str, str] = {}
    """Kept in `Origin.attrs`. Give `cwd` if it is known, and ingest adds that folder's git `repository`."""
    refusal: str | None = None
    """The file is this producer's but holds no transcript. Nothing of it is archived, and the person is told this."""


class Reader(Protocol):
    """Turns one stream's records into items. Pure: the same records give the same items on any machine."""

    def read(self, record: Record) -> Iterable[Item]: ...

    def state(self) -> bytes:
        """All that is needed to go on with the next record in another process. Keep it small."""


class Importer(Protocol):
    """One producer's format. It may also have the methods of `ReadsDatabases`, and any of these:

    - `agent`, an `Agent`.
    - `side_file(path)`, which claims a file by its path alone, with an `Identity` that has a `key`. The path has `/`
      between its parts, also after a zip's name. The file is one record, and its `origin.framing` is `text`.
    - `renamed_tools`, the tools whose calls it gives a shared name, so that `report` does not list them as unused.
    """

    name: str
    version: int
    """Raise it when the same records would give other items. Archives then derive their events again."""

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        """Claim a file by the shape of its first few JSON values: its lines, or the elements of its array."""

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        """A reader at the stream's start, or where `state` was taken."""


class ReadsDatabases(Protocol):
    """An importer whose producer keeps sessions in SQLite. Only the rows that it gives are archived, each a `Row`."""

    def database_tables(self, columns: Columns) -> Collection[str]:
        """Claim a database by its schema, naming the tables to be read. The connection refuses all others."""

    def conversations(self, database: Connection, columns: Columns) -> Iterable[tuple[str, object]]:
        """Each conversation's id, with a stamp that is cheap to get and whose `repr` changes when its rows do."""

    def rows(self, database: Connection, columns: Columns, conversation: str) -> Iterable[tuple[str, dict[str, Any]]]:
        """A conversation's rows in order, each with an id of its own in there. Leave out what may be a credential.

        Give a row all that is needed to read it, since it comes again alone when it changes. To one that has a `cwd`,
        ingest adds that folder's git `repository`.
        """
