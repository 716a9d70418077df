"""Each application user's passages and statements, with their terms and vectors.

Every row belongs to one tenant and user, and is brought up to date when that user is next asked about. So the cost of
a request follows the size of one user's history, and no other user's words or statistics enter it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec

from sessionmem.derive.facts import Message, Statement, extract
from sessionmem.derive.facts.lexicon import topics
from sessionmem.importers.application import audience
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.semantic.chunks import pieces
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.indexes.semantic.vectors import VECTORS, VectorProjection, vector_key
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.model import Scope, StoredEvent
from sessionmem.store import LISTED, OwnerChanges, Store, listed, rows
from sessionmem.text.periods import MONTHS
from sessionmem.text.words import terms

EXTRACTED = "extracted-fact"
"""The kind of note that holds a statement which another extractor found. It counts while its quote stands."""
KEPT = "kept-fact"
"""The kind of note that holds a statement whose conversation was erased. Both kinds are in the archive's format."""
FACT = "fact"
"""The kind of an entry that is a statement. A passage has its event's kind."""

_SCHEMA = """
-- The numbers are this file's own, and outlast a store that is made anew.
CREATE TABLE users (id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, user TEXT NOT NULL, UNIQUE (tenant, user));
-- `read` lists a fingerprint for each event that the entries cover. The session "" holds kept statements.
CREATE TABLE sessions (user INT NOT NULL, name TEXT NOT NULL, read BLOB NOT NULL, PRIMARY KEY (user, name));
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user INT NOT NULL, session TEXT NOT NULL, position INT NOT NULL,
    ref TEXT NOT NULL, kind TEXT NOT NULL, audience TEXT NOT NULL, time TEXT NOT NULL, length INT NOT NULL,
    key INT NOT NULL, text TEXT NOT NULL, terms TEXT NOT NULL, statement BLOB
);
CREATE INDEX entries_order ON entries (user, session, position);
CREATE INDEX entries_key ON entries (key);
CREATE TABLE postings (
    user INT NOT NULL, term TEXT NOT NULL, entry INT NOT NULL, count INT NOT NULL, PRIMARY KEY (user, term, entry)
) WITHOUT ROWID;
"""
_PASSAGE_LENGTH = 600
_MESSAGES = ("user", "assistant")
_ACTIONS = ("tool", "command", "edit")
_PASSAGES_OF_AN_ACTION = 3
_Place = tuple[str, int, str, str, str]  # an entry's session, position, ref, kind and audience
_decode_fingerprints = msgspec.msgpack.Decoder(list[int]).decode
_decode_statement = msgspec.json.Decoder(Statement).decode


class Entry(NamedTuple):
    """A passage or a statement, without its words."""

    id: int
    session: str
    position: int  # its event's place in the session
    ref: str
    kind: str
    audience: str
    time: str
    length: int  # in terms
    key: int  # of its vector, and so the same for the same text


class MemoryIndex(VectorProjection, OwnerProjection):
    """Every read names a scope, and sees only that tenant and user. The owner's transcripts have no user.

    Entries go by refs and by fingerprints of their events, which mean the same in every epoch. So an erasure
    derives again only what it changed, however many users there are.
    """

    name = "memory"
    version = 2
    schema = _SCHEMA + VECTORS
    rows = "entries"
    batch = 200

    # Reading

    def entries(self, scope: Scope, audiences: Collection[str]) -> list[Entry]:
        """What these audiences may see, in the order of each session."""
        sql = f"""SELECT {", ".join(Entry._fields)} FROM entries WHERE user = ?
                  AND audience {LISTED} ORDER BY session, position, id"""
        return list(map(Entry._make, self.database.execute(sql, (self._user(scope), listed(audiences)))))

    def statements(self, scope: Scope, audiences: Collection[str] | None) -> dict[int, Statement]:
        """By entry, oldest first. None stands for every audience."""
        sql = """SELECT id, statement, audience FROM entries WHERE user = ? AND kind = ?
                 ORDER BY time, session, position, id"""
        found = self.database.execute(sql, (self._user(scope), FACT))
        return {number: _decode_statement(body) for number, body, by in found if audiences is None or by in audiences}

    def postings(self, scope: Scope, term: str) -> list[tuple[int, int]]:
        """Each entry that has the term, and how often."""
        sql = "SELECT entry, count FROM postings WHERE user = ? AND term = ?"
        return self.database.execute(sql, (self._user(scope), term)).fetchall()

    def texts(self, scope: Scope, entries: Collection[int]) -> dict[int, str]:
        sql = f"SELECT id, text FROM entries WHERE +user = ? AND id {LISTED}"
        return dict(self.database.execute(sql, (self._user(scope), listed(entries))))

    def embed_some(self, scope: Scope, model: Embedder, limit: int) -> bool:
        """Embed up to `limit` of the user's texts, statements first and then the newest. Returns whether more wait."""
        sql = """SELECT key, text FROM entries e WHERE user = ? AND kind IN ('fact', 'user', 'assistant')
                 AND NOT (? AND EXISTS (SELECT 1 FROM vectors WHERE key = e.key))
                 ORDER BY kind != 'fact', id DESC LIMIT ?"""
        found = self.database.execute(sql, (self._user(scope), self.model == model.name, limit)).fetchall()
        if found:
            self.embed(model, {key: [text] for key, text in found})
        return len(found) == limit

    def similarities(self, model: Embedder, query: str, entries: Sequence[Entry]) -> dict[int, float]:
        """The cosine between the query and each entry that has a vector, by the entry's id."""
        from sessionmem.indexes.semantic.similarity import cosines, unpacked  # Without a model, numpy is not loaded.

        if not (stored := self.vectors(model.name, {entry.key for entry in entries})):
            return {}
        found = dict(zip(stored, cosines(unpacked(stored.values()), model.embed([query], query=True)[0]), strict=True))
        return {entry.id: found[entry.key] for entry in entries if entry.key in found}

    # Following the store

    def head(self, store: Store) -> int:
        return super().head(store) if store.scope.user else 0

    def apply(self, store: Store, changes: OwnerChanges) -> None:
        self.database.execute("INSERT OR IGNORE INTO users VALUES (NULL, ?, ?)", (store.scope.tenant, store.scope.user))
        extracted: defaultdict[str, list[Statement]] = defaultdict(list)
        for note in store.notes(EXTRACTED):
            extracted[note.subject].append(msgspec.convert(note.body, Statement))
        for name in sorted({*changes.sessions, *(note.subject for note in changes.notes if note.kind == EXTRACTED)}):
            self._follow_session(store, name, extracted[name])
        if any(note.kind == KEPT for note in changes.notes):
            self._follow_kept(store)

    def clear(self, store: Store) -> None:
        """Keep the entries of the sessions that the store still has. Catching up compares them with it."""
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM cursors")
            for user, owned in self._users(store).items():
                names = owned.session_ids()
                for (name,) in connection.execute("SELECT name FROM sessions WHERE user = ?", (user,)).fetchall():
                    if name not in names and (name or not owned.notes(KEPT)):
                        self._remove(user, name, 0)
                        connection.execute("DELETE FROM sessions WHERE user = ? AND name = ?", (user, name))
            connection.execute("DELETE FROM users WHERE id NOT IN (SELECT user FROM sessions)")

    def refill(self, store: Store) -> None:
        for owned in self._users(store).values():
            self.catch_up(owned)

    def verify(self, store: Store) -> list[str]:
        for (statement,) in self.database.execute("SELECT statement FROM entries WHERE statement IS NOT NULL"):
            _decode_statement(statement)
        for (read,) in self.database.execute("SELECT read FROM sessions"):
            _decode_fingerprints(read)
        return super().verify(store)

    def _users(self, store: Store) -> dict[int, Store]:
        """The store as each user with entries sees it."""
        found = self.database.execute("SELECT id, tenant, user FROM users")
        return {number: Store(store.database, Scope(tenant, user)) for number, tenant, user in found}

    def _user(self, scope: Scope) -> int:
        return self.database.number("SELECT id FROM users WHERE tenant = ? AND user = ?", scope.tenant, scope.user)

    def _follow_session(self, store: Store, name: str, extracted: Sequence[Statement]) -> None:
        """Derive the entries again from the first event that differs from what they cover."""
        by_ref: defaultdict[str, list[Statement]] = defaultdict(list)
        for statement in extracted:
            by_ref[statement.ref].append(statement)
        own, scope = store.query().in_session(name).own().digests(), store.scope
        read = [ref ^ digest for _, ref, digest, _ in own]
        if by_ref:
            notes = [by_ref[rows.ref_text(ref)] for _, ref, _, _ in own]
            read = [mark ^ _fingerprint(each) if each else mark for mark, each in zip(read, notes, strict=True)]
        start = self._keep(scope, name, read)
        context = [number for number, _, _, kind in own[:start] if kind in _MESSAGES][-2:]
        events = store.events_by_id([*context, *(row[0] for row in own[start:])]) if start < len(read) else {}
        earlier = [Message(events[n], audience(events[n])) for n in context if n in events]
        for position, (number, _, _, kind) in enumerate(own[start:], start):
            event = events[number]
            message = Message(event, audience(event))
            for passage in _passages(event):
                self._add(scope, (name, position, event.ref, kind, message.audience), event.time, passage)
            noted = [each for each in by_ref[event.ref] if kind == "user" and each.quotes[0][1] in event.text]
            for statement in [*extract(message, earlier), *noted]:
                self._add_statement(scope, (name, position), statement)
            if kind in _MESSAGES:
                earlier = [*earlier[-1:], message]

    def _follow_kept(self, store: Store) -> None:
        statements, scope = [msgspec.convert(note.body, Statement) for note in store.notes(KEPT)], store.scope
        start = self._keep(scope, "", [_fingerprint([statement]) for statement in statements])
        for position, statement in enumerate(statements[start:], start):
            self._add_statement(scope, ("", position), statement)

    def _keep(self, scope: Scope, session: str, read: Sequence[int]) -> int:
        """Save a session's fingerprints, remove its entries from the first that differs, and return that position."""
        user = self._user(scope)
        row = self.database.execute("SELECT read FROM sessions WHERE user = ? AND name = ?", (user, session)).fetchone()
        before = _decode_fingerprints(row[0]) if row else []
        self.database.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", (user, session, rows.pack(read)))
        pairs = enumerate(zip(before, read, strict=False))
        start = next((position for position, (old, new) in pairs if old != new), min(len(before), len(read)))
        if start < len(before):
            self._remove(user, session, start)
        return start

    def _remove(self, user: int, session: str, start: int) -> None:
        sql = "DELETE FROM entries WHERE user = ? AND session = ? AND position >= ? RETURNING id, terms"
        gone = self.database.execute(sql, (user, session, start)).fetchall()
        self.database.connection.executemany(
            "DELETE FROM postings WHERE user = ? AND term = ? AND entry = ?",
            [(user, term, number) for number, found in gone for term in found.split()],
        )

    def _add_statement(self, scope: Scope, place: tuple[str, int], said: Statement) -> None:
        if ERASED_TEXT not in said.text:
            self._add(scope, (*place, said.ref, FACT, said.audience), said.time, said.text, said)

    def _add(
        self, scope: Scope, place: _Place, time: str | None, text: str, statement: Statement | None = None
    ) -> None:
        counts = Counter(terms(text.replace(ERASED_TEXT, "")))
        length = counts.total()
        further = f"{statement.claim.kind} {topics(statement.claim.slot, text)}" if statement else ""
        counts.update(set(terms(f"{further} {_day(time)}")) - counts.keys())
        user = self._user(scope)
        entry = (user, *place, time or "", length, vector_key([text], scope), text)
        number = self.database.execute(
            "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*entry, " ".join(counts), msgspec.json.encode(statement) if statement else None),
        ).lastrowid
        self.database.connection.executemany(
            "INSERT INTO postings VALUES (?, ?, ?, ?)", [(user, term, number, count) for term, count in counts.items()]
        )


def _fingerprint(statements: Sequence[Statement]) -> int:
    return rows.digest(msgspec.json.encode(statements))


def _passages(event: StoredEvent) -> Iterator[str]:
    """A message in pieces, and of an action only the first few. Reasoning gives none."""
    if event.kind not in (*_MESSAGES, *_ACTIONS):
        return
    text = event.text if event.kind in _MESSAGES else event.text[: _PASSAGES_OF_AN_ACTION * _PASSAGE_LENGTH]
    yield from filter(None, (text[start:end].strip() for start, end in pieces(text, _PASSAGE_LENGTH)))


def _day(time: str | None) -> str:
    """The words in which a question would name the month."""
    return f"{MONTHS[int(time[5:7]) - 1]} {time[:4]}" if time else ""
