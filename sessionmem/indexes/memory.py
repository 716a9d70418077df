"""Each application user's passages and statements, with their terms and vectors.

Every row belongs to one tenant and user, and is brought up to date when that user is next asked about. That costs what
changed, however long the user's history is, and no other user's words or statistics enter it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem.derive.facts import VERSION, FactKind, Message, Statement, named, read, refreshed, remembered
from sessionmem.importers import application
from sessionmem.importers.recalls import without_recalls
from sessionmem.indexes import topics
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.semantic.chunks import pieces
from sessionmem.indexes.semantic.vectors import VECTORS, VectorProjection, vector_key
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.model import Note, Scope, StoredEvent
from sessionmem.store import LISTED, OwnerChanges, Store, listed, rows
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

_SCHEMA = """
-- The numbers are this file's own, and outlast a store that is made anew. `removals` rises when an entry goes.
CREATE TABLE users (
    id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, user TEXT NOT NULL, removals INT NOT NULL, UNIQUE (tenant, user)
);
-- `revision` is the store's cursor when the session was last read, or 0 if that was in another epoch.
CREATE TABLE sessions (user INT NOT NULL, name TEXT NOT NULL, revision INT NOT NULL, PRIMARY KEY (user, name));
-- The events that the entries cover, each with its id in the store and a fingerprint.
CREATE TABLE marks (
    user INT NOT NULL, session TEXT NOT NULL, position INT NOT NULL, event INT NOT NULL, mark INT NOT NULL,
    PRIMARY KEY (user, session, position)
) WITHOUT ROWID;
-- The session "" holds the statements of notes that have no event.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user INT NOT NULL, session TEXT NOT NULL, position INT NOT NULL,
    number INT NOT NULL, ref TEXT NOT NULL, kind TEXT NOT NULL, audience TEXT NOT NULL, time TEXT NOT NULL,
    length INT NOT NULL, key INT NOT NULL, text TEXT NOT NULL, terms TEXT NOT NULL, topic BLOB, statement BLOB
);
CREATE INDEX entries_user ON entries (user);
CREATE INDEX entries_order ON entries (user, session, position);
CREATE INDEX entries_key ON entries (key);
"""
_COLUMNS = "session, position, number, ref, kind, audience, time, length, key, text, terms, topic, statement"
_PASSAGE_LENGTH = 600
_ACTIONS = ("tool", "command", "edit")
_OWN_TOOLS = ("search_memory", "trace_memory", "remember")
_PASSAGES_OF_AN_ACTION = 3
_LAST = 2**62  # beyond the id of any event
_Row = tuple[object, ...]  # the values of `_COLUMNS`
_Place = tuple[str, int, int]  # the first three
_decode_statement = msgspec.json.Decoder(Statement).decode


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
    """The id of each statement of the fact that it replaces, with the ref of the message that made it."""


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


class MemoryIndex(VectorProjection, OwnerProjection):
    """Every read names a scope, and sees only that tenant and user. The owner's transcripts have no user.

    Entries go by refs and by fingerprints of their events, which mean the same in every epoch. So an erasure
    derives again only what it changed, however many users there are.
    """

    name = "memory"
    version = 5 + VERSION
    schema = _SCHEMA + VECTORS
    rows = "entries"
    batch = 200

    # Reading

    @property
    def build(self) -> tuple[str, str]:
        """While this stays the same, an entry never changes, and a new one has a higher id than all before."""
        return self.database.get("epoch"), self.database.get("follows")

    def entries(self, scope: Scope, after: int) -> list[Entry]:
        """Those with a higher id than `after`, by id."""
        sql = f"""SELECT id, coalesce(event, {_LAST}), {_COLUMNS} FROM entries INDEXED BY entries_user
                  LEFT JOIN marks USING (user, session, position) WHERE user = ? AND id > ? ORDER BY id"""
        found = self.database.execute(sql, (self._user(scope), after))
        return [Entry._make((*row[:-1], row[-1] and _decode_statement(row[-1]))) for row in found]

    def removals(self, scope: Scope) -> int:
        return self.database.number("SELECT removals FROM users WHERE id = ?", self._user(scope))

    def ids(self, scope: Scope) -> list[int]:
        sql = "SELECT json_group_array(id) FROM entries WHERE user = ?"
        return msgspec.json.decode(self.database.execute(sql, (self._user(scope),)).fetchone()[0], type=list[int])

    # Following the store

    def head(self, store: Store) -> int:
        return super().head(store) if store.scope.user else 0

    def apply(self, store: Store, changes: OwnerChanges) -> None:
        scope = store.scope
        self.database.execute("INSERT OR IGNORE INTO users VALUES (NULL, ?, ?, 0)", (scope.tenant, scope.user))
        noted: defaultdict[str, list[str]] = defaultdict(list)
        for note in changes.notes:
            if note.kind == EXTRACTED:
                noted[note.subject].append(msgspec.convert(note.body, Statement).ref)
        for name in sorted({*changes.sessions, *noted}):
            self._follow_session(store, name, noted[name])
        lone = (_statement_of(store, note) for note in changes.notes if note.kind in (KEPT, REMEMBERED))
        self._insert(scope, (_statement_row(scope, ("", 0, 0), one) for one in lone if ERASED_TEXT not in one.text))

    def clear(self, store: Store) -> None:
        """Keep the entries of the sessions that the store still has. Catching up compares them with it."""
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM cursors")
            connection.execute("UPDATE sessions SET revision = 0")
            connection.execute("UPDATE users SET removals = removals + 1")
            for user, owned in self._users(store).items():
                names = (user, listed(owned.session_ids()))
                for table, column in (("entries", "session"), ("marks", "session"), ("sessions", "name")):
                    connection.execute(f"DELETE FROM {table} WHERE user = ? AND {column} NOT {LISTED}", names)
                if not owned.owner:
                    connection.execute("DELETE FROM users WHERE id = ?", (user,))

    def refill(self, store: Store) -> None:
        for owned in self._users(store).values():
            self.catch_up(owned)

    def verify(self, store: Store) -> list[str]:
        for (statement,) in self.database.execute("SELECT statement FROM entries WHERE statement IS NOT NULL"):
            _decode_statement(statement)
        if self.database.number("SELECT 1 FROM entries WHERE length(topic) != ?", topics.TOPIC.itemsize):
            return ["The stored topics differ in length."]
        return super().verify(store)

    def _users(self, store: Store) -> dict[int, Store]:
        """The store as each user with entries sees it."""
        found = self.database.execute("SELECT id, tenant, user FROM users")
        return {number: Store(store.database, Scope(tenant, user)) for number, tenant, user in found}

    def _user(self, scope: Scope) -> int:
        return self.database.number("SELECT id FROM users WHERE tenant = ? AND user = ?", scope.tenant, scope.user)

    def _follow_session(self, store: Store, name: str, noted: Collection[str]) -> None:
        """Derive the entries again from the first event that differs from what they cover. `noted` have new notes."""
        execute, session = self.database.execute, (self._user(store.scope), name)
        where = "WHERE user = ? AND session = ? AND position >= ?"
        first = self._first_change(store, name, noted)
        sql = "SELECT position + 1 FROM marks WHERE user = ? AND session = ? AND event < ? ORDER BY position DESC"
        start = self.database.number(f"{sql} LIMIT 1", *session, first)
        before = execute(f"SELECT event, mark FROM marks {where} ORDER BY position", (*session, start)).fetchall()

        extracted: defaultdict[str, list[Statement]] = defaultdict(list)
        for note in store.notes(EXTRACTED, name):
            statement = msgspec.convert(note.body, Statement)
            extracted[statement.ref].append(statement)
        own = store.query().in_session(name).own()
        marks = [
            (event, ref ^ digest ^ (_fingerprint(extracted[rows.ref_text(ref)]) if extracted else 0))
            for event, ref, digest, _ in (own.between(first, _LAST) if first else own).digests()
        ]
        execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", (*session, store.cursor))
        if marks == before:
            return
        execute(f"DELETE FROM marks {where}", (*session, start))
        numbered = [(*session, position, *mark) for position, mark in enumerate(marks, start)]
        self.database.connection.executemany("INSERT INTO marks VALUES (?, ?, ?, ?, ?)", numbered)

        pairs = enumerate(zip(before, marks, strict=False))
        same = next((at for at, (old, new) in pairs if old[1] != new[1]), min(len(before), len(marks)))
        start += same
        events = store.events_by_id(event for event, _ in marks[same:])
        made = _rows(store, start, [events[event] for event, _ in marks[same:]], extracted)
        old = {row[1:]: row[0] for row in execute(f"SELECT id, {_COLUMNS} FROM entries {where}", (*session, start))}
        self._insert(store.scope, [row for row in made if old.pop(row, None) is None])
        if old:
            execute(f"DELETE FROM entries WHERE id {LISTED}", (listed(old.values()),))
            execute("UPDATE users SET removals = removals + 1 WHERE id = ?", session[:1])

    def _first_change(self, store: Store, name: str, noted: Collection[str]) -> int:
        """The id of the session's first event that may have changed, or 0 where comparing them all is as quick."""
        sql = "SELECT revision FROM sessions WHERE user = ? AND name = ?"
        revision, session = self.database.number(sql, self._user(store.scope), name), store.session(name)
        in_order = session and session.producer == application.NAME  # Its ids rise, and none is ever removed.
        if not (revision and session and in_order and store.cursor - revision < session.events):
            return 0
        changed = store.query().in_session(name).changed_after(revision).ids()
        return min([*changed, *(event.id for ref in noted if (event := store.event(ref))), _LAST])

    def _insert(self, scope: Scope, made: Iterable[_Row]) -> None:
        sql = f"INSERT INTO entries (user, {_COLUMNS}) VALUES (?{', ?' * len(_COLUMNS.split())})"
        user = self._user(scope)
        self.database.connection.executemany(sql, [(user, *row) for row in made])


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


def _rows(
    store: Store, start: int, events: Sequence[StoredEvent], extracted: defaultdict[str, list[Statement]]
) -> Iterator[_Row]:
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


def _statement_row(scope: Scope, place: _Place, said: Statement) -> _Row:
    if not said.text:
        return *place, said.ref, VETO, said.audience, said.time or "", 0, 0, "", "", None, msgspec.json.encode(said)
    words = _words(scope, said.time, said.text, " ".join((said.claim.kind, *said.claim.subjects[:1])))
    topic = topics.of_statement(said)
    return *place, said.ref, FACT, said.audience, *words, topic, msgspec.json.encode(said)


def _words(scope: Scope, time: str | None, text: str, further: str = "") -> _Row:
    """An entry's time, length, key, text and terms."""
    own = terms(text.replace(ERASED_TEXT, ""))
    found = [*own, *sorted(set(terms(f"{further} {_day(time)}")).difference(own))]
    return time or "", len(own), vector_key([text], scope), text, " ".join(found)


def _fingerprint(statements: Sequence[Statement]) -> int:
    return rows.digest(msgspec.json.encode(statements)) if statements else 0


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
