"""Each application user's passages and statements, with their terms and vectors.

Every row belongs to one tenant and user, and is brought up to date when that user is next asked about. That costs what
changed, however long the user's history is, and no other user's words or statistics enter it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec

from sessionmem.derive.facts import VERSION, Statement
from sessionmem.importers import application
from sessionmem.indexes.memory import topics
from sessionmem.indexes.memory.entries import (
    COLUMNS,
    EXTRACTED,
    FACT,
    KEPT,
    MESSAGES,
    REMEMBERED,
    VETO,
    Entry,
    Remembered,
    Row,
    of_events,
    of_note,
)
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.semantic.vectors import VECTORS, VectorProjection
from sessionmem.model import Scope
from sessionmem.store import LISTED, OwnerChanges, Store, listed, rows

__all__ = ["EXTRACTED", "FACT", "KEPT", "MESSAGES", "REMEMBERED", "VETO", "Entry", "MemoryIndex", "Remembered"]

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
_LAST = 2**62  # beyond the id of any event
_decode_statement = msgspec.json.Decoder(Statement).decode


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
        sql = f"""SELECT id, coalesce(event, {_LAST}), {COLUMNS} FROM entries INDEXED BY entries_user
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
        lone = (note for note in changes.notes if note.kind in (KEPT, REMEMBERED))
        self._insert(scope, (row for note in lone for row in of_note(store, note)))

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
        made = of_events(store, start, [events[event] for event, _ in marks[same:]], extracted)
        old = {row[1:]: row[0] for row in execute(f"SELECT id, {COLUMNS} FROM entries {where}", (*session, start))}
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

    def _insert(self, scope: Scope, made: Iterable[Row]) -> None:
        sql = f"INSERT INTO entries (user, {COLUMNS}) VALUES (?{', ?' * len(COLUMNS.split())})"
        user = self._user(scope)
        self.database.connection.executemany(sql, [(user, *row) for row in made])


def _fingerprint(statements: Sequence[Statement]) -> int:
    return rows.digest(msgspec.json.encode(statements)) if statements else 0
