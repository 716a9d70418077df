"""Each application user's passages and statements, with their terms and vectors.

Every row belongs to one tenant and user, and is brought up to date when that user is next asked about. So the cost of
a request follows the size of one user's history, and no other user's words or statistics enter it.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import ClassVar, NamedTuple

import msgspec

from sessionmem.derive.facts import Statement, Turn, extract
from sessionmem.derive.facts.lexicon import topics
from sessionmem.importers.application import audience
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.model import Scope, StoredEvent
from sessionmem.progress import Progress, quiet
from sessionmem.store import Database, Store, rows
from sessionmem.text.words import terms

EXTRACTED = "extracted-fact"
"""The kind of note that holds a statement which another extractor found. It counts while its quote stands."""
KEPT = "kept-fact"
"""The kind of note that holds a statement whose conversation was erased."""
FACT = "fact"
"""The kind of an entry that is a statement. A passage has its event's kind."""

_VERSION = 1
_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
-- `mark` says how far the store was read. The numbers are this file's own, and outlast a store that is made anew.
CREATE TABLE users (id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, user TEXT NOT NULL, mark TEXT, UNIQUE (tenant, user));
-- `read` lists a fingerprint for each event that the entries cover. The session "" holds kept statements.
CREATE TABLE sessions (
    user INT NOT NULL, name TEXT NOT NULL, mark TEXT NOT NULL, read BLOB NOT NULL, PRIMARY KEY (user, name)
);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user INT NOT NULL, session TEXT NOT NULL, position INT NOT NULL,
    ref TEXT NOT NULL, kind TEXT NOT NULL, audience TEXT NOT NULL, time TEXT NOT NULL, length INT NOT NULL,
    digest INT NOT NULL, text TEXT NOT NULL, terms TEXT NOT NULL, statement BLOB
);
CREATE INDEX entries_order ON entries (user, session, position);
CREATE INDEX entries_digest ON entries (user, digest);
CREATE TABLE postings (
    user INT NOT NULL, term TEXT NOT NULL, entry INT NOT NULL, count INT NOT NULL, PRIMARY KEY (user, term, entry)
) WITHOUT ROWID;
CREATE TABLE vectors (user INT NOT NULL, digest INT NOT NULL, model TEXT NOT NULL, vector BLOB NOT NULL);
CREATE UNIQUE INDEX vectors_key ON vectors (user, digest);
"""
_PASSAGE_LENGTH = 600
_MESSAGES = ("user", "assistant")
_ACTIONS = ("tool", "command", "edit")
_PASSAGES_OF_AN_ACTION = 3
_MONTHS = "january february march april may june july august september october november december"
_CUT = re.compile(r".*(?:[.!?]\s|\n|[。！？])|.*\s|.*", re.DOTALL)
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
    digest: int


class MemoryIndex:
    """Every read names a scope, and sees only that tenant and user."""

    name: ClassVar[str] = "memory"

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder / "memory.db", _SCHEMA, _VERSION)

    # Reading

    def entries(self, scope: Scope, audiences: Collection[str]) -> list[Entry]:
        """What these audiences may see, in the order of each session."""
        sql = f"""SELECT {", ".join(Entry._fields)} FROM entries WHERE user = ?
                  AND audience IN (SELECT value FROM json_each(?)) ORDER BY session, position, id"""
        return list(map(Entry._make, self.database.execute(sql, (self._user(scope), json.dumps(list(audiences))))))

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
        sql = "SELECT id, text FROM entries WHERE +user = ? AND id IN (SELECT value FROM json_each(?))"
        return dict(self.database.execute(sql, (self._user(scope), json.dumps(list(entries)))))

    def vectors(self, scope: Scope, model: str) -> dict[int, bytes]:
        """By the digest of the text."""
        sql = "SELECT digest, vector FROM vectors WHERE user = ? AND model = ?"
        return dict(self.database.execute(sql, (self._user(scope), model)))

    def unembedded(self, scope: Scope, model: str, limit: int) -> dict[int, str]:
        """Texts without a vector, by digest: statements first, then the newest messages."""
        sql = """SELECT digest, text FROM entries e WHERE user = ?1 AND kind IN ('fact', 'user', 'assistant')
                 AND NOT EXISTS (SELECT 1 FROM vectors WHERE user = ?1 AND digest = e.digest AND model = ?2)
                 ORDER BY kind != 'fact', id DESC LIMIT ?3"""
        return dict(self.database.execute(sql, (self._user(scope), model, limit)))

    def put_vectors(self, scope: Scope, model: str, vectors: dict[int, bytes]) -> None:
        """A vector whose text was erased while it was being computed is not stored."""
        sql = """INSERT OR REPLACE INTO vectors SELECT ?1, ?2, ?3, ?4
                 WHERE EXISTS (SELECT 1 FROM entries WHERE user = ?1 AND digest = ?2)"""
        with self.database.transaction() as connection:
            user = self._user(scope)
            connection.executemany(sql, [(user, digest, model, vector) for digest, vector in vectors.items()])

    # Following the store

    def behind(self, store: Store) -> int:
        """Only for the store's own user. The owner's transcripts have none, and are not held here."""
        if not store.scope.user:
            return 0
        sql = "SELECT mark FROM users WHERE tenant = ? AND user = ?"
        known = self.database.execute(sql, (store.scope.tenant, store.scope.user)).fetchone()
        return int((known[0] if known else None) != _mark(store))

    def catch_up(self, store: Store, progress: Progress = quiet) -> None:
        if store.scope.user:
            with self.database.transaction(), store.database.snapshot():
                if store.database.get("settled") is not None:  # A store that is being made anew is not whole.
                    self._follow(store)

    def erase(self, store: Store) -> None:
        with self.database.transaction() as connection:
            for tenant, user in connection.execute("SELECT tenant, user FROM users").fetchall():
                self._follow(Store(store.database, Scope(tenant, user)))
            connection.execute(
                """DELETE FROM vectors WHERE NOT EXISTS
                   (SELECT 1 FROM entries WHERE user = vectors.user AND digest = vectors.digest)"""
            )
        self.database.scrub()

    def check(self, store: Store) -> list[str]:
        return self.database.check()

    def close(self) -> None:
        self.database.close()

    def _user(self, scope: Scope) -> int:
        sql = "SELECT id FROM users WHERE tenant = ? AND user = ?"
        row = self.database.execute(sql, (scope.tenant, scope.user)).fetchone()
        return int(row[0]) if row else 0

    def _follow(self, store: Store) -> None:
        execute, scope, mark = self.database.execute, store.scope, _mark(store)
        execute("INSERT OR IGNORE INTO users VALUES (NULL, ?, ?, NULL)", (scope.tenant, scope.user))
        user = self._user(scope)
        known = dict(execute("SELECT name, mark FROM sessions WHERE user = ?", (user,)))
        extracted: defaultdict[str, list[Statement]] = defaultdict(list)
        for note in store.notes(EXTRACTED):
            extracted[note.subject].append(msgspec.convert(note.body, Statement))
        kept, epoch = store.notes(KEPT), store.epoch

        revisions = store.database.execute("SELECT name, rev FROM sessions WHERE owner = ?", (store.owner,))
        marks = {name: f"{epoch} {rev} {len(extracted[name])}" for name, rev in revisions}
        if kept:
            marks[""] = f"{epoch} {len(kept)}"
        for name in known.keys() - marks.keys():
            self._remove(user, name, 0)
            execute("DELETE FROM sessions WHERE user = ? AND name = ?", (user, name))
        for name in sorted(name for name in marks if marks[name] != known.get(name)):
            if name:
                read = self._follow_session(store, user, name, extracted[name])
            else:
                read = self._follow_kept(user, [msgspec.convert(note.body, Statement) for note in kept])
            execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)", (user, name, marks[name], rows.pack(read)))
        if mark is None:
            execute("DELETE FROM vectors WHERE user = ?", (user,))
            execute("DELETE FROM users WHERE id = ?", (user,))
        else:
            execute("UPDATE users SET mark = ? WHERE id = ?", (mark, user))

    def _follow_session(self, store: Store, user: int, name: str, extracted: Sequence[Statement]) -> list[int]:
        """Derive the entries again from the first event that differs from what they cover."""
        by_ref: defaultdict[str, list[Statement]] = defaultdict(list)
        for statement in extracted:
            by_ref[statement.ref].append(statement)
        listed = store.database.execute(
            """SELECT e.id, e.ref, t.digest, e.kind FROM sessions s JOIN events e ON e.session = s.id
               JOIN texts t ON t.id = e.text WHERE s.owner = ? AND s.name = ?
               AND NOT (e.undone OR e.inherited OR e.echo) ORDER BY e.part, e.id""",
            (store.owner, name),
        ).fetchall()
        read = [ref ^ digest for _, ref, digest, _ in listed]
        if by_ref:
            notes = [by_ref[rows.ref_text(ref)] for _, ref, _, _ in listed]
            read = [mark ^ _fingerprint(each) if each else mark for mark, each in zip(read, notes, strict=True)]
        start = self._keep(user, name, read)
        context = [number for number, _, _, kind in listed[:start] if kind in _MESSAGES][-2:]
        events = store.events_by_id([*context, *(row[0] for row in listed[start:])]) if start < len(read) else {}
        earlier = [_turn(events[number]) for number in context if number in events]
        for position, (number, _, _, kind) in enumerate(listed[start:], start):
            turn = _turn(events[number])
            event = turn.event
            for passage in _passages(event):
                self._add(user, name, position, event.ref, kind, turn.audience, event.time, passage)
            noted = [each for each in by_ref[event.ref] if kind == "user" and each.quotes[0][1] in event.text]
            for statement in [*extract(turn, earlier), *noted]:
                self._add_statement(user, name, position, statement)
            if kind in _MESSAGES:
                earlier = [*earlier[-1:], turn]
        return read

    def _follow_kept(self, user: int, statements: Sequence[Statement]) -> list[int]:
        read = [_fingerprint([statement]) for statement in statements]
        start = self._keep(user, "", read)
        for position, statement in enumerate(statements[start:], start):
            self._add_statement(user, "", position, statement)
        return read

    def _keep(self, user: int, session: str, read: Sequence[int]) -> int:
        """Remove the entries from the first fingerprint that differs, and return its position."""
        row = self.database.execute("SELECT read FROM sessions WHERE user = ? AND name = ?", (user, session)).fetchone()
        before = msgspec.msgpack.decode(row[0]) if row else []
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

    def _add_statement(self, user: int, session: str, position: int, said: Statement) -> None:
        if ERASED_TEXT not in said.text:
            self._add(user, session, position, said.ref, FACT, said.audience, said.time, said.text, said)

    def _add(
        self,
        user: int,
        session: str,
        position: int,
        ref: str,
        kind: str,
        seen_by: str,
        time: str | None,
        text: str,
        statement: Statement | None = None,
    ) -> None:
        counts = Counter(terms(text.replace(ERASED_TEXT, "")))
        length = counts.total()
        further = f"{statement.claim.kind} {topics(statement.claim.slot, text)}" if statement else ""
        counts.update(set(terms(f"{further} {_day(time)}")) - counts.keys())
        entry = (user, session, position, ref, kind, seen_by, time or "", length, rows.digest(text.encode()), text)
        number = self.database.execute(
            "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*entry, " ".join(counts), msgspec.json.encode(statement) if statement else None),
        ).lastrowid
        self.database.connection.executemany(
            "INSERT INTO postings VALUES (?, ?, ?, ?)", [(user, term, number, count) for term, count in counts.items()]
        )


def _mark(store: Store) -> str | None:
    """Changes whenever the user's events or statements do. None while the store holds neither."""
    sql = """SELECT (SELECT max(rev) FROM sessions WHERE owner = ?1),
                    (SELECT count(*) FROM notes WHERE owner = ?1 AND kind IN (?2, ?3))"""
    rev, notes = store.database.execute(sql, (store.owner, EXTRACTED, KEPT)).fetchone()
    return f"{store.epoch} {rev} {notes}" if rev or notes else None


def _fingerprint(statements: Sequence[Statement]) -> int:
    return rows.digest(msgspec.json.encode(statements))


def _turn(event: StoredEvent) -> Turn:
    return Turn(event, audience(event))


def _passages(event: StoredEvent) -> Iterator[str]:
    """A message in pieces that end with a sentence; of an action, only the first few. Reasoning gives none."""
    if event.kind not in (*_MESSAGES, *_ACTIONS):
        return
    text = event.text if event.kind in _MESSAGES else event.text[: _PASSAGES_OF_AN_ACTION * _PASSAGE_LENGTH]
    start = 0
    while start < len(text):
        end = start + _PASSAGE_LENGTH
        if end < len(text) and (cut := _CUT.match(text, start + _PASSAGE_LENGTH // 2, end)):
            end = cut.end()
        if passage := text[start:end].strip():
            yield passage
        start = end


def _day(time: str | None) -> str:
    """The words in which a question would name the month."""
    day = date.fromisoformat(time[:10]) if time else None
    return f"{_MONTHS.split()[day.month - 1]} {day.year}" if day else ""
