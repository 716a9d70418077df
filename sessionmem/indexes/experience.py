"""Every experience, derived or noted, with the words, error signatures and vectors that find it."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import msgspec

from sessionmem import config
from sessionmem.derive.experience import Account, Lesson, lessons
from sessionmem.derive.experience.types import IMPORTED, RECORDED
from sessionmem.derive.work import signature
from sessionmem.derive.work.paths import language
from sessionmem.indexes.dialogue import DialogueCache
from sessionmem.indexes.semantic import Embedder, embedder
from sessionmem.indexes.work import WorkCache
from sessionmem.model import Episode, Note, Session
from sessionmem.progress import Progress, quiet
from sessionmem.store import Database, Store
from sessionmem.text.words import terms, words

_VERSION = 13
_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- A source is a session or a note. Its stamp changes whenever what it teaches might.
CREATE TABLE sources (owner INT NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL, PRIMARY KEY (owner, name));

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


class ExperienceIndex:
    """It is brought up to date for one owner at a time. A private record is read only as its agent."""

    name: ClassVar[str] = "experience"

    def __init__(self, folder: Path) -> None:
        self._root = folder.parent.parent
        self._database = Database(folder / "records.db", _SCHEMA, _VERSION)
        self._work = WorkCache(folder.with_name(WorkCache.name))
        self._dialogue = DialogueCache(folder.with_name(DialogueCache.name))

    def behind(self, store: Store) -> int:
        changed = len(self._changes(store))
        waiting = "SELECT 1 FROM records WHERE owner = ? AND model IS NULL LIMIT 1"
        if not changed and self._database.execute(waiting, (store.owner,)).fetchone():
            model = embedder(config.load(self._root))
            return len(self.unembedded(store, model)) if model else 0
        return changed

    def catch_up(self, store: Store, progress: Progress) -> None:
        self.update(store, progress)
        if model := embedder(config.load(self._root)):
            self.embed(self.unembedded(store, model), model, progress)

    def erase(self, store: Store) -> None:
        self._database.clear()

    def check(self, store: Store) -> list[str]:
        try:
            for (body,) in self._database.execute("SELECT lesson FROM records WHERE lesson IS NOT NULL"):
                msgspec.msgpack.decode(body, type=Lesson)
        except (sqlite3.DatabaseError, msgspec.MsgspecError, UnicodeError) as error:
            return [str(error)]
        return self._database.check()

    def close(self) -> None:
        for part in (self._database, self._work, self._dialogue):
            part.close()

    def update(self, store: Store, progress: Progress = quiet) -> None:
        """Derive what changed, without embedding it. Several processes may do so at once."""
        epoch, changes = store.epoch, self._changes(store)
        for done, (name, (stamp, source)) in enumerate(changes.items(), 1):
            rows = list(self._rows(store, source))
            with self._database.transaction() as connection:
                if store.epoch != epoch:
                    return  # Something was erased meanwhile, and these rows may hold it.
                _replace(connection, store.owner, name, stamp, rows)
            progress("Deriving experience", done, len(changes))

    def unembedded(self, store: Store, model: Embedder) -> list[int]:
        """The rows that lack this model's vectors, newest first."""
        sql = "SELECT row FROM records WHERE owner = ? AND model IS NOT ? ORDER BY time DESC"
        return [row for (row,) in self._database.execute(sql, (store.owner, model.name))]

    def embed(self, rows: Sequence[int], model: Embedder, progress: Progress = quiet) -> None:
        for start in range(0, len(rows), _BATCH):
            sql = "SELECT row, views FROM records WHERE row IN (SELECT value FROM json_each(?))"
            found = self._database.execute(sql, (json.dumps(rows[start : start + _BATCH]),)).fetchall()
            made = [(_vector(model, json.loads(views)), row, views) for row, views in found]
            with self._database.transaction() as connection:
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
        found = self._database.execute("SELECT lesson FROM records WHERE row = ?", (row,)).fetchone()
        return msgspec.msgpack.decode(found[0], type=Lesson) if found and found[0] else None

    def _visible(self, store: Store, columns: str, tail: str, *parameters: object) -> sqlite3.Cursor:
        sql = f"SELECT {columns} FROM records WHERE owner = ? AND agent IN ('', ?) {tail}"
        return self._database.execute(sql, (store.owner, store.scope.agent, *parameters))

    def _changes(self, store: Store) -> dict[str, tuple[str | None, Session | Note | None]]:
        """Each source that is new, changed or gone, with its stamp."""
        epoch = store.epoch
        episodes: defaultdict[str, list[Episode]] = defaultdict(list)
        for episode in store.episodes():
            episodes[episode.session].append(episode)
        current: dict[str, tuple[str | None, Session | Note | None]] = {}
        for session in store.sessions():
            own = episodes[session.id]
            revision = max((episode.revision for episode in own), default=0)
            versions = f"{epoch} {WorkCache.version} {DialogueCache.version}"
            current[f"session {session.id}"] = f"{versions} {len(own)} {revision} {session.project}", session
        for note in (*store.notes(RECORDED), *store.notes(IMPORTED)):
            current[f"{note.kind} {note.id}"] = epoch, note
        kept = dict(self._database.execute("SELECT name, stamp FROM sources WHERE owner = ?", (store.owner,)))
        current |= dict.fromkeys(kept.keys() - current.keys(), (None, None))
        return {name: change for name, change in current.items() if change[0] != kept.get(name)}

    def _rows(self, store: Store, source: Session | Note | None) -> Iterator[dict[str, object]]:
        if isinstance(source, Note):
            account = msgspec.convert(source.body, Account)
            signatures = [signature(error) for error in account.errors]
            yield _row(account, source.kind, source.scope.agent, signatures) | {"lesson": None}
        elif source:
            episodes = store.episodes(source.id)
            dialogues = [self._dialogue.uncorrected(store, episode) for episode in episodes]
            messages = [event for event in store.events(source.id, ("user", "assistant")) if event.is_evidence]
            work = self._work.session(store, source.id)
            for lesson in lessons(source, episodes, dialogues, work, messages, store.event):
                row = _row(lesson, lesson.kind, lesson.agent, lesson.signatures)
                yield row | {"lesson": msgspec.msgpack.encode(lesson)}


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


def _replace(
    connection: sqlite3.Connection, owner: int, source: str, stamp: str | None, rows: Iterable[dict[str, object]]
) -> None:
    """Put a source's rows in place of its old ones, keeping the vectors of texts that did not change."""
    old = connection.execute("SELECT views, model, vector FROM records WHERE owner = ? AND source = ?", (owner, source))
    embedded = {views: (model, vector) for views, model, vector in old}
    connection.execute("DELETE FROM records WHERE owner = ? AND source = ?", (owner, source))
    connection.execute("DELETE FROM sources WHERE owner = ? AND name = ?", (owner, source))
    if stamp is not None:
        connection.execute("INSERT INTO sources VALUES (?, ?, ?)", (owner, source, stamp))
    for row in rows:
        values = (owner, source, *embedded.get(row["views"], (None, None)), *row.values())
        columns = f"owner, source, model, vector, {', '.join(row)}"
        connection.execute(f"INSERT INTO records ({columns}) VALUES ({', '.join('?' * len(values))})", values)
