"""Every experience, derived or noted, with the words, error signatures and vectors that find it."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from sessionmem.derive.experience import Account, Lesson
from sessionmem.derive.experience.types import IMPORTED, RECORDED
from sessionmem.derive.work.errors import signature
from sessionmem.derive.work.paths import language
from sessionmem.indexes.projection import OwnerProjection
from sessionmem.indexes.provenance import Provenance, ProvenanceIndex
from sessionmem.indexes.provenance.projection import changed_sessions
from sessionmem.indexes.semantic import Embedder
from sessionmem.progress import Progress, quiet
from sessionmem.store import Store
from sessionmem.store.owners import OwnerChanges
from sessionmem.text.words import terms, words

_SCHEMA = """
-- A source is a session or a note.
-- `lesson` is null for a note. `views` are the texts to embed, and `vector` is their mean in float16.
CREATE TABLE records (
    row INTEGER PRIMARY KEY AUTOINCREMENT, owner INT NOT NULL, source TEXT NOT NULL, id TEXT NOT NULL,
    agent TEXT NOT NULL, kind TEXT NOT NULL, time TEXT, asked TEXT NOT NULL, told TEXT NOT NULL,
    signatures TEXT NOT NULL, settled INT NOT NULL, views TEXT NOT NULL, model TEXT, vector BLOB, lesson BLOB
);
CREATE INDEX records_source ON records (owner, source);
"""
_BATCH = 16
_FOLDERS = frozenset({"src", "lib", "test", "tests", "internal", "pkg"})
_SPOKEN = {"js": "javascript", "go": "go golang", "jvm": "java", "dotnet": "c# .net", "shell": "shell bash"}


class Entry(NamedTuple):
    """What is compared with a query. Terms are joined by spaces, and signatures by line ends."""

    row: int
    id: str
    kind: str  # a lesson's kind, or a note's
    asked: str  # the terms of the problem, its context and its errors
    told: str  # those of the attempts and the solution
    signatures: str
    settled: bool  # whether any attempt is known to have worked or failed


class ExperienceIndex(OwnerProjection):
    """A private record is read only as its agent."""

    name = "experience"
    version = 14
    schema = _SCHEMA
    activity = "Deriving experience"
    follows = ProvenanceIndex

    def apply(self, store: Store, changes: OwnerChanges) -> None:
        from sessionmem.derive.experience.lessons import lessons

        assert isinstance(self.source, ProvenanceIndex)
        provenance, connection = Provenance(self.source, store), self.database.connection
        for name in changed_sessions(store, changes):
            derived = provenance.session(name)
            found = lessons(derived, store.episodes(name)) if derived else []
            rows = (
                _row(one, one.kind, one.agent, one.signatures) | {"lesson": msgspec.msgpack.encode(one)}
                for one in found
            )
            _replace(connection, store.owner, f"session {name}", rows)
        for note in (note for note in changes.notes if note.kind in (RECORDED, IMPORTED)):
            account = msgspec.convert(note.body, Account)
            row = _row(account, note.kind, note.scope.agent, map(signature, account.errors))
            _replace(connection, store.owner, f"{note.kind} {note.id}", [row])

    def verify(self, store: Store) -> list[str]:
        for (body,) in self.database.execute("SELECT lesson FROM records WHERE lesson IS NOT NULL"):
            msgspec.msgpack.decode(body, type=Lesson)
        return []

    def unembedded(self, store: Store, model: Embedder) -> list[int]:
        """The rows that lack this model's vectors, newest first."""
        sql = "SELECT row FROM records WHERE owner = ? AND model IS NOT ? ORDER BY time DESC"
        return [row for (row,) in self.database.execute(sql, (store.owner, model.name))]

    def embed(self, rows: Sequence[int], model: Embedder, progress: Progress = quiet) -> None:
        for start in range(0, len(rows), _BATCH):
            sql = "SELECT row, views FROM records WHERE row IN (SELECT value FROM json_each(?))"
            found = self.database.execute(sql, (json.dumps(rows[start : start + _BATCH]),)).fetchall()
            made = [(_vector(model, json.loads(views)), row, views) for row, views in found]
            with self.database.transaction() as connection:
                sql = "UPDATE records SET model = ?, vector = ? WHERE row = ? AND views = ?"
                connection.executemany(sql, [(model.name, *values) for values in made])
            progress("Embedding experience", start + len(found), len(rows))

    def entries(self, store: Store) -> list[Entry]:
        """Oldest first."""
        found = self._visible(store, "row, id, kind, asked, told, signatures, settled", "ORDER BY time, id")
        return [Entry(*row) for row in found]

    def vectors(self, store: Store, model: Embedder) -> Iterable[tuple[int, bytes]]:
        return self._visible(store, "row, vector", "AND model = ?", model.name)

    def lesson(self, row: int) -> Lesson | None:
        found = self.database.execute("SELECT lesson FROM records WHERE row = ?", (row,)).fetchone()
        return msgspec.msgpack.decode(found[0], type=Lesson) if found and found[0] else None

    def _visible(self, store: Store, columns: str, tail: str, *parameters: object) -> sqlite3.Cursor:
        sql = f"SELECT {columns} FROM records WHERE owner = ? AND agent IN ('', ?) {tail}"
        return self.database.execute(sql, (store.owner, store.scope.agent, *parameters))


def _row(account: Account, kind: str, agent: str, signatures: Iterable[str]) -> dict[str, object]:
    code, talk = (account.code, account.talk) if isinstance(account, Lesson) else ("", "")
    # An error's context is the task that it got in the way of, and says nothing about the error.
    context = "" if kind == "error" else account.context or ""
    failures = [attempt.why or "" for attempt in account.attempts]
    approaches = " ".join(attempt.approach for attempt in account.attempts)
    paths = [path for attempt in account.attempts for path in attempt.files]
    stems = (words(path.rpartition(".")[0])[-2:] for path in paths)
    names = " ".join(dict.fromkeys(word for stem in stems for word in stem if word not in _FOLDERS))
    # Questions name the language, which people in a project never need to say.
    languages = " ".join(dict.fromkeys(_SPOKEN.get(name, name) for name in map(language, paths) if name))
    asked = " ".join([account.problem, context, *account.errors])
    told = " ".join([approaches, *failures, account.solution or "", code, languages])
    problem, ending = f"{names}: {account.problem} {context}".lstrip(": "), account.solution or approaches
    whole = f"{languages}: {talk}".lstrip(": ") if talk else " ".join([problem, *failures, ending])
    parts = [] if kind == "error" else [problem, f"{context} {ending}", code, *failures]
    views = [*dict.fromkeys(filter(None, map(str.strip, [account.problem, *parts]))), whole]
    return {
        "id": account.id,
        "agent": agent,
        "kind": kind,
        "time": account.time,
        "asked": " ".join(dict.fromkeys(terms(asked))),
        "told": " ".join(dict.fromkeys(terms(told))),
        "signatures": "\n".join(signatures),
        "settled": any(attempt.outcome != "unknown" for attempt in account.attempts),
        "views": json.dumps([*views, whole] if talk else views),
    }


def _vector(model: Embedder, views: list[str]) -> bytes:
    """A view that is given twice counts double."""
    times = Counter(views)
    mean: bytes = ([*times.values()] @ model.embed([*times]) / len(views)).astype("<f2").tobytes()
    return mean


def _replace(connection: sqlite3.Connection, owner: int, source: str, rows: Iterable[dict[str, object]]) -> None:
    """Put a source's rows in place of its old ones, keeping the vectors of texts that did not change."""
    old = connection.execute("SELECT views, model, vector FROM records WHERE owner = ? AND source = ?", (owner, source))
    embedded = {views: (model, vector) for views, model, vector in old}
    connection.execute("DELETE FROM records WHERE owner = ? AND source = ?", (owner, source))
    for row in rows:
        values = (owner, source, *embedded.get(row["views"], (None, None)), *row.values())
        columns = f"owner, source, model, vector, {', '.join(row)}"
        connection.execute(f"INSERT INTO records ({columns}) VALUES ({', '.join('?' * len(values))})", values)
