"""A session database, read from the JSON Lines that tell how its rows changed. `sources.database` writes those."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from sessionmem.importers.content import as_dict, as_str, decode, try_decode
from sessionmem.importers.items import SDK_PRODUCER, Place, Step, Thread, steps, token_usage
from sessionmem.importers.lines import ResumableReader
from sessionmem.importers.protocol import Fault, Identity, Item, Reader, Record, SessionDraft, Undo
from sessionmem.model import Origin
from sessionmem.times import iso

DEFAULT_TABLE = "agent_messages"
MAIN_BRANCH = "main"


class RowChange(Struct, kw_only=True, omit_defaults=True):
    """One line of the archived form of a database. Archives hold these for ever: only add optional fields.

    | change | the row |
    |---|---|
    | `added` | is new |
    | `kept` | is new, and `repeats` the event of one that a rewrite or a compaction deleted |
    | `popped` | was taken back from the end of its conversation |
    | `removed` | was deleted in some other way: cleared, compacted or trimmed |
    | `usage` | is one of `turn_usage`, given in `usage` |
    """

    change: Literal["added", "kept", "popped", "removed", "usage"]
    session_id: str
    id: int
    digest: str = ""  # of the row as it was found, so it is still known after `forget` has cut words out of this line
    repeats: str = ""  # the key of the event that a rewrite kept
    table: str = DEFAULT_TABLE
    branch: str = MAIN_BRANCH
    parent_branch: str | None = None
    shared: bool = False  # the row was written on another branch
    created_at: str | None = None
    message_data: str = ""  # as the database holds it
    usage: dict[str, Any] = {}

    @property
    def key(self) -> str:
        """Names the row with its content."""
        return f"{self.id}-{self.digest}"

    @property
    def event(self) -> str:
        """The key of the row's event."""
        return self.repeats or self.key

    def steps(self) -> list[Step]:
        """What the row's item holds; nothing if it cannot be read."""
        try:
            return steps(as_dict(decode(self.message_data)))
        except ValueError:
            return []


class RowImporter:
    name = "agents-sdk-rows"
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        """Claims what `export raw` wrote for a database. A database itself is known by its tables."""
        return Identity() if {"change", "session_id", "message_data"} <= as_dict(head[0]).keys() else None

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, _State())


class _State(Struct):
    threads: dict[str, Thread] = {}  # only those in the middle of a turn
    encrypted: list[str] = []


class _Reader(ResumableReader[_State]):
    def read(self, record: Record) -> Iterator[Item]:
        try:
            row = msgspec.convert(decode(record.data), RowChange)
        except ValueError as error:
            yield Fault(f"not a row of a session database: {error}")
            return
        session = self._session(row, row.branch)
        item = try_decode(row.message_data) if row.change == "added" else {}
        if "__enc__" in as_dict(item):
            yield from self._encrypted(row, session)
            return
        parent = self._session(row, row.parent_branch) if row.parent_branch else None
        yield SessionDraft(id=session, producer=SDK_PRODUCER, parent=parent, relation="fork" if parent else None)
        if row.change == "added":
            yield from self._add(row, item, session, record)
        elif row.change == "popped":
            yield self._pop(row, session)
        elif row.change == "usage":
            usage = row.usage | {"input_tokens_details": try_decode(as_str(row.usage.get("input_tokens_details")))}
            key = f"{usage.get('user_turn_number')}:{row.created_at}"
            yield from token_usage(usage, session, key, iso(row.created_at))

    def _session(self, row: RowChange, branch: str) -> str:
        table = "" if row.table == DEFAULT_TABLE else f"{row.table}:"
        suffix = "" if branch == MAIN_BRANCH else f"/{branch}"
        return f"{self._origin.attrs['store']}:{table}{row.session_id}{suffix}"

    def _add(self, row: RowChange, item: object, session: str, record: Record) -> Iterator[Item]:
        thread = self._state.threads.pop(session, None) or Thread(session=session)
        place = Place(record=record.index, locator=str(row.id), time=iso(row.created_at), inherited=row.shared)
        found = list(thread.read(item, place, row.event))
        if thread.calls or thread.speaker:
            self._state.threads[session] = thread
        for each in found:
            yield Fault(f"row {row.id} of {row.table} is {each.message}") if isinstance(each, Fault) else each

    def _pop(self, row: RowChange, session: str) -> Undo:
        keys = [Thread.step_key(row.event, number) for number in range(len(row.steps()))]
        if thread := self._state.threads.get(session):
            thread.calls = {name: call for name, call in thread.calls.items() if call.key not in keys}
        return Undo(session=session, keys=keys)

    def _encrypted(self, row: RowChange, session: str) -> Iterator[Fault]:
        if session not in self._state.encrypted:
            self._state.encrypted.append(session)
            yield Fault(
                f"session {row.session_id!r} is encrypted, and only the application has its key. Its rows are archived"
                " as they are. To search it, save the session's get_items() as JSON and ingest that."
            )
