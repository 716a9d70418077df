"""The passages and statements that a user's events and notes give, as rows of the memory index."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem.derive.facts import FactKind, Message, Statement, named, read, refreshed, remembered
from sessionmem.importers import application
from sessionmem.importers.recalls import without_recalls
from sessionmem.indexes.memory import topics
from sessionmem.indexes.semantic.chunks import pieces
from sessionmem.indexes.semantic.vectors import vector_key
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.model import Note, Scope, StoredEvent
from sessionmem.store import Store
from sessionmem.text.periods import MONTHS
from sessionmem.text.words import terms

EXTRACTED = "extracted-fact"
"""The kind of note that holds a statement which another extractor found. It counts while its quote stands."""
KEPT = "kept-fact"
"""The kind of note that holds a statement whose conversation was erased."""
REMEMBERED = "remembered-fact"
"""The kind of note that holds a `Remembered`. All three kinds are in the archive's format."""
FACT = "fact"
"""The kind of an entry that is a statement. A passage has its event's kind."""
VETO = "veto"
"""That of a statement without words, which only says that others are no facts."""
MESSAGES = ("user", "assistant")

COLUMNS = "session, position, number, ref, kind, audience, time, length, key, text, terms, topic, statement"
_PASSAGE_LENGTH = 600
_ACTIONS = ("tool", "command", "edit")
_OWN_TOOLS = ("search_memory", "trace_memory", "remember")
_PASSAGES_OF_AN_ACTION = 3
Row = tuple[object, ...]  # the values of `COLUMNS`
_Place = tuple[str, int, int]  # the first three


class Remembered(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A fact in the application's own words.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    text: str
    time: str
    session: str = ""
    audience: str = ""
    kind: FactKind | None = None
    standing: bool | None = None
    replaces: tuple[tuple[str, str], ...] = ()
    """The ids of the last statements of the fact that it replaces, each with the ref of the message that made it."""


class Entry(NamedTuple):
    """A passage or a statement."""

    id: int
    event: int  # its id in the store, which rises in the order of the log
    session: str
    position: int  # its event's place in the session
    number: int  # its own among the event's entries
    ref: str
    kind: str
    audience: str
    time: str
    length: int  # in terms
    key: int  # of its vector, and so the same for the same text
    text: str
    terms: str  # joined by spaces, with repeats
    topic: bytes | None  # see `topics`; a veto has none
    statement: Statement | None

    @property
    def own_terms(self) -> set[str]:
        """Less those that were added to find it by."""
        return set(self.terms.split()[: self.length])

    @property
    def order(self) -> tuple[str, int, int, int]:
        """Sorts what was said earlier first."""
        return self.time, self.event, self.number, self.id


def of_note(store: Store, note: Note) -> list[Row]:
    """The entry of a kept or a remembered fact, unless some of its words were erased."""
    statement = _statement_of(store, note)
    return [] if ERASED_TEXT in statement.text else [_statement_row(store.scope, ("", 0, 0), statement)]


def _statement_of(store: Store, note: Note) -> Statement:
    if note.kind == KEPT:
        return _as_now(store, msgspec.convert(note.body, Statement))
    fact = msgspec.convert(note.body, Remembered)
    claim = remembered(fact.text)
    always = claim.always if fact.standing is None else fact.standing
    return Statement(
        id=note.id,
        claim=replace(claim, kind=fact.kind or claim.kind, always=always, is_instruction=fact.standing is not False),
        text=fact.text,
        quotes=(),
        session=fact.session,
        time=fact.time,
        audience=fact.audience,
        source="application",
        supersedes=tuple(dict.fromkeys(each for name, ref in fact.replaces for each in _ids_now(store, name, ref))),
    )


def _as_now(store: Store, noted: Statement) -> Statement:
    """A stored statement, which names others as today's reader does."""
    if not (names := tuple(each for name, ref in noted.targets for each in _ids_now(store, name, ref))):
        return refreshed(noted)
    return refreshed(replace(noted, vetoes=names) if noted.vetoes else replace(noted, supersedes=names))


def _ids_now(store: Store, name: str, ref: str) -> list[str]:
    """A statement's id, and those that today's reader gives to the same words."""
    if not (ref and (event := store.event(ref))):
        return [name]
    statements = read(_message(event), _messages_before(store, event)).statements
    if any(statement.id == name for statement in statements):
        return [name]
    return [name, *(statement.id for statement in named(name, statements, lambda _: event.text))]


def of_events(
    store: Store, start: int, events: Sequence[StoredEvent], extracted: defaultdict[str, list[Statement]]
) -> Iterator[Row]:
    """The entries of a session's last events, of which the first has the position `start`."""
    earlier = _messages_before(store, events[0]) if start and events else []
    for position, message in enumerate(map(_message, events), start):
        event, reading = message.event, read(message, earlier)
        noted = [each for each in extracted[event.ref] if event.kind == "user" and each.quotes[0][1] in event.text]
        passages = list(_passages(event))
        for number, (at, text) in enumerate(passages):
            topic = topics.of_passage(text, at, reading) if event.kind == "user" else topics.of_reply(text)
            source = (event.ref, event.kind, message.audience)
            yield event.session, position, number, *source, *_words(store.scope, event.time, text), topic, None
        own = [each for each in reading.statements if not any(_overlap(each, other) for other in noted)]
        for number, statement in enumerate([*own, *(_as_now(store, each) for each in noted)], len(passages)):
            if ERASED_TEXT not in statement.text:
                yield _statement_row(store.scope, (event.session, position, number), statement)
        if event.kind in MESSAGES:
            earlier = [*earlier[-1:], message]


def _overlap(read: Statement, noted: Statement) -> bool:
    """Whether an extractor has quoted the same words, as it may have before today's reader found them."""
    own, other = read.quotes[0][1], noted.quotes[0][1]
    return bool(other) and (own in other or other in own)


def _message(event: StoredEvent) -> Message:
    return Message(replace(event, text=without_recalls(event.text)), application.audience(event))


def _messages_before(store: Store, event: StoredEvent) -> list[Message]:
    """The last two."""
    query = store.query().in_session(event.session).own().of_kind(*MESSAGES).before(event)
    return list(map(_message, query.events("session reversed", 2)))[::-1]


def _statement_row(scope: Scope, place: _Place, said: Statement) -> Row:
    if not said.text:
        return *place, said.ref, VETO, said.audience, said.time or "", 0, 0, "", "", None, msgspec.json.encode(said)
    words = _words(scope, said.time, said.text, " ".join((said.claim.kind, *said.claim.subjects[:1])))
    topic = topics.of_statement(said)
    return *place, said.ref, FACT, said.audience, *words, topic, msgspec.json.encode(said)


def _words(scope: Scope, time: str | None, text: str, further: str = "") -> Row:
    """An entry's time, length, key, text and terms."""
    own = terms(text.replace(ERASED_TEXT, ""))
    found = [*own, *sorted(set(terms(f"{further} {_day(time)}")).difference(own))]
    return time or "", len(own), vector_key([text], scope), text, " ".join(found)


def _passages(event: StoredEvent) -> Iterator[tuple[int, str]]:
    """A message in pieces, each with its start, and of an action only the first few. Reasoning gives none."""
    if event.kind not in (*MESSAGES, *_ACTIONS) or event.name in _OWN_TOOLS:
        return
    text = event.text if event.kind in MESSAGES else event.text[: _PASSAGES_OF_AN_ACTION * _PASSAGE_LENGTH]
    for start, end in pieces(text, _PASSAGE_LENGTH):
        if piece := text[start:end].strip():
            yield text.index(piece, start), piece


def _day(time: str | None) -> str:
    """The words in which a question would name the month."""
    return f"{MONTHS[int(time[5:7]) - 1]} {time[:4]}" if time else ""
