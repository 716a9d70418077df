"""One conversation's history in the archive: what a framework's session is built on."""

import re
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct

from sessionmem import forks
from sessionmem.errors import ArchiveBusyError, SessionmemError
from sessionmem.importers.application import (
    Added,
    Admitted,
    AnyLine,
    Compacted,
    Failed,
    Popped,
    Visibility,
    decode_line,
)
from sessionmem.importers.content import try_decode
from sessionmem.importers.items import steps
from sessionmem.memory.exchanges import Conversation, Exchange, Id, Item, View, new_id, plain_items, redacted, required
from sessionmem.memory.facade import Memory
from sessionmem.memory.results import Receipt
from sessionmem.memory.worker import describe, logger
from sessionmem.model import Scope, StoredEvent
from sessionmem.pipeline.raw import stored_records
from sessionmem.pipeline.writing import NOTES_ORIGIN, append, new_note
from sessionmem.store import Store, rows
from sessionmem.store.owners import said_by_others
from sessionmem.store.streams import Catalogue

SESSION_KEY = "session-key"
"""The kind of note that holds a `SessionKey`. Its subject is the conversation."""

_REBUILT = "rebuilt-"  # begins the id of a call or a result that was made from its event
_FUNCTION = re.compile(r"[\w-]{1,64}", re.ASCII)
_BEFORE_A_COMPACTION = 20  # events that stand in for its summary


class SessionKey(Struct, frozen=True):
    """The id of a store of the application's that keeps a conversation's history, or "" for the archive.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    key: str


class _Read(NamedTuple):
    epoch: str = ""
    spans: int = 0
    lines: tuple[AnyLine, ...] = ()


@forks.guarded
class Transcript:
    """While the archive is unavailable, writes wait in the memory's outbox, and the history goes on."""

    def __init__(
        self,
        memory: Memory,
        user_id: Id,
        session_id: Id,
        agent_id: Id | None,
        project: Id | None,
        visibility: Visibility,
    ) -> None:
        self.view = View.of(memory.tenant, user_id, agent_id, project, required("session_id", session_id))
        self._engine, self.outbox = memory._engine, memory._engine.outbox
        self._conversation = Conversation(self.view, visibility)
        self._read = _Read()
        self._guard = threading.Lock()

    # Writing

    def add(self, items: Iterable[object], answered: Sequence[Added] = ()) -> Receipt:
        """`answered` is input that was held. It enters memory with these items."""
        lines = Exchange.within(self._conversation, items).lines
        if inputs := sorted({line.held for line in answered}):
            lines = [Admitted(inputs=inputs, **self._conversation.header()), *lines]
        admitted = tuple(Exchange(self._conversation, answered).refs)
        return self.outbox.send(Exchange(self._conversation, lines, admitted))

    def hold(self, items: Iterable[object]) -> tuple[Receipt, list[Added]]:
        """Add a run's input to the history, and keep it out of memory until it is answered."""
        name, header = new_id(), self._conversation.header
        lines = [Added(item=item, held=name, **header()) for item in plain_items(items)]
        return self.outbox.send(Exchange(self._conversation, lines)), lines

    def pop(self, item: object = None) -> Item | None:
        """Take the last item, or the last that equals `item`, out of the history. The archive marks it as undone."""
        history = self._history()
        wanted = None if item is None else self._fingerprints(plain_items([item])[0])
        names = (name for name in reversed(history) if not wanted or wanted & self._fingerprints(history[name]))
        if (name := next(names, None)) is None:
            return None
        if name.startswith(_REBUILT):
            raise ArchiveBusyError("A tool call cannot be popped while the archive is unavailable. Try again later.")
        line = Popped(target=name, steps=len(steps(history[name])), **self._conversation.header())
        self.outbox.send(Exchange(self._conversation, [line]))
        return plain_items([history[name]])[0]

    def compact(self, items: Sequence[object]) -> None:
        """Replace the history, and keep what was said."""
        line = Compacted(items=plain_items(items), **self._conversation.header())
        self.outbox.send(Exchange(self._conversation, [line]))

    def fail(self, call_id: str, name: str, arguments: str, error: str) -> None:
        """Returns at once."""
        line = Failed(call_id=call_id, name=name, arguments=arguments, error=error, **self._conversation.header())
        self.outbox.post(Exchange(self._conversation, [line]))

    def reset(self) -> None:
        """Drop what this object holds of the conversation."""
        self._read = _Read()

    # Reading

    def items(self) -> list[Item]:
        return plain_items(self._history().values())

    def unanswered(self) -> list[Added]:
        """The held input with which the conversation ends."""
        waiting = self._waiting()
        with suppress(SessionmemError, OSError):
            said = [line for line in (*self._lines(), *waiting) if isinstance(line, Added)]
            return [line for line in said if line.held and line.held == said[-1].held]
        return []

    def _history(self) -> dict[str, Item]:
        waiting = self._waiting()  # first, since they may be saved at any moment
        try:
            lines = self._lines()
        except Exception as error:
            logger.warning("The history is rebuilt from its events, as the log cannot be read: %s", describe(error))
            return _replay(self._rebuilt(), waiting)
        saved = {line.id for line in lines}
        return _replay({}, [*lines, *(line for line in waiting if line.id not in saved)])

    def _waiting(self) -> list[AnyLine]:
        view = self.view
        waiting = ((each.conversation.view, each.lines) for each in self.outbox.waiting())
        return [
            line for own, lines in waiting if (own.scope, own.session) == (view.scope, view.session) for line in lines
        ]

    def _lines(self) -> Sequence[AnyLine]:
        """The conversation's lines. Only new ones are read from the log, unless an erasure has rewritten it."""
        if not self._engine.workspace.exists:
            return []
        with self._guard:
            workspace, read = self._engine.fresh(self.view.scope), self._read
            catalogue, epoch = Catalogue(workspace.store.database), workspace.store.epoch
            spans = catalogue.spans(catalogue.latest(self.view.scope, self._conversation.origin).id)
            read = read if epoch == read.epoch else _Read(epoch)
            if new := spans[read.spans :]:
                self.outbox.await_turn()
                read = _Read(epoch, len(spans), (*read.lines, *_decoded(stored_records(workspace, new))))
            self._read = read
            return read.lines

    def _rebuilt(self) -> dict[str, Item]:
        """The history as the store has it, which needs no lock. It lacks reasoning, media and summaries."""
        try:
            found = self._engine.workspace.scoped(self.view.scope).store.query().in_session(self.view.session)
            events = [one for one in found.events("session") if one.agent == self.view.scope.agent and not one.undone]
        except Exception:
            return _replay({}, self._read.lines)
        last = max((place for place, event in enumerate(events) if event.kind == "compaction"), default=0)
        return dict(pair for event in events[max(last - _BEFORE_A_COMPACTION, 0) :] for pair in _items_of(event))

    def _fingerprints(self, item: Item) -> set[tuple[str, ...]]:
        """The item as it is and as it would be archived, however it is shaped."""
        forms = (item, redacted(item, self._engine.redact))
        return {tuple(step.fingerprint for step in steps(form)) for form in forms}

    # Another store that keeps the history

    def exists(self) -> bool:
        store = self._store()
        return store is not None and store.session(self.view.session) is not None

    def noted_keys(self) -> set[str]:
        store = self._store()
        return {note.body["key"] for note in store.notes(SESSION_KEY, self.view.session)} if store else set()

    def note_key(self, key: str) -> None:
        if key not in self.noted_keys():
            scope = Scope(self.view.scope.tenant, self.view.scope.user)
            note = new_note(scope, SESSION_KEY, self.view.session, SessionKey(key), "memory", None)
            append(self._engine.workspace, [(scope, NOTES_ORIGIN, [msgspec.json.encode(note)])], self._engine.timeout)

    def digests(self, item: object) -> list[int]:
        """Of an item's messages, as the archive would have them."""
        try:
            found = steps(redacted(plain_items([item])[0], self._engine.redact))
        except Exception:  # Then it was never archived.
            return []
        return [rows.text_digest(step.text, "") for step in found if step.kind in ("user", "assistant")]

    def own_texts(self) -> set[int]:
        """The digests of what this conversation holds."""
        found, store = self._waiting_texts([self.view.session], own=True), self._store()
        return found | {row[2] for row in store.query().in_session(self.view.session).digests()} if store else found

    def others_texts(self, sessions: Collection[str], digests: Collection[int]) -> set[int]:
        """Those of the digests that another user has in a conversation with one of these ids."""
        found, store = self._waiting_texts(sessions, own=False).intersection(digests), self._store()
        return found | said_by_others(store, sessions, digests) if store else found

    def _waiting_texts(self, sessions: Collection[str], *, own: bool) -> set[int]:
        return {
            digest
            for exchange in self.outbox.waiting()
            if (view := exchange.conversation.view).session in sessions
            if (view.scope.user == self.view.scope.user) == own
            for line in exchange.lines
            if isinstance(line, Added)
            for digest in self.digests(line.item)
        }

    def _store(self) -> Store | None:
        return self._engine.fresh(self.view.scope).store if self._engine.workspace.exists else None


def _decoded(records: Iterable[bytes]) -> Iterator[AnyLine]:
    for record in records:
        with suppress(msgspec.MsgspecError):  # It was erased.
            yield decode_line(record)


def _replay(items: dict[str, Item], lines: Iterable[AnyLine]) -> dict[str, Item]:
    """The history that the lines make of `items`, by id."""
    for line in lines:
        match line:
            case Added():
                items[line.id] = line.item
            case Popped():
                items.pop(line.target, None)
            case Compacted():
                items = {f"{line.id}-{number}": item for number, item in enumerate(line.items)}
    return items


def _items_of(event: StoredEvent) -> Iterator[tuple[str, Item]]:
    role = "system" if (event.kind, event.name) == ("context", "system") else event.kind
    if role in ("user", "assistant", "system"):
        yield (event.source.locator or event.ref).partition("#")[0], {"role": role, "content": event.text}
    name, _, arguments = event.call.partition(" ")
    if role == "tool" and not event.pending and _FUNCTION.fullmatch(name) and isinstance(try_decode(arguments), dict):
        call = _REBUILT + event.ref
        yield call, {"type": "function_call", "call_id": call, "name": name, "arguments": arguments}
        yield f"{call}-result", {"type": "function_call_output", "call_id": call, "output": event.output}
