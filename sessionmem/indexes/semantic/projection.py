"""The semantic index on disk: which pieces of which events want a vector, and the vectors by their text's hash."""

import json
import sqlite3
import struct
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, get_args

from sessionmem.config import Config, load
from sessionmem.indexes.semantic import models
from sessionmem.indexes.semantic.chunks import Chunk, chunks, episode_digest
from sessionmem.model import Kind, Scope, StoredEvent
from sessionmem.progress import Progress, quiet
from sessionmem.store import Changes, Database, Store
from sessionmem.store.event_filter import is_copy, milliseconds

if TYPE_CHECKING:
    from sessionmem.indexes.semantic.vectors import Neighbours

_VERSION = 1
_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- Unit vectors in 8 bits a dimension, all by the model that `meta` names. They outlive the store's epoch.
CREATE TABLE vectors (key INTEGER PRIMARY KEY, vector BLOB NOT NULL);

-- A piece of an event; number -1 is the digest of the episode that the event opens. `facts` packs what a query
-- filters by. `signs` is the vector in one bit a dimension, and is null until the piece is embedded.
CREATE TABLE chunks (
    event INT NOT NULL, number INT NOT NULL, digest INT NOT NULL, key INT NOT NULL, time INT NOT NULL,
    facts BLOB NOT NULL, signs BLOB, PRIMARY KEY (event, number)
) WITHOUT ROWID;
CREATE INDEX chunks_digest ON chunks (digest);
CREATE INDEX chunks_waiting ON chunks (time) WHERE signs IS NULL;
"""
EPISODE = -1
KINDS: tuple[str, ...] = get_args(Kind)
NO_TIME = -(2**62)
_FACTS = struct.Struct("<qqqqiB?")  # `vectors.FACTS` names the fields.
_BATCH = 64


class SemanticIndex:
    """A `Projection` over the ingested transcripts. Applications' messages have an index of their own."""

    name: ClassVar[str] = "semantic"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._database = Database(folder / "vectors.sqlite", _SCHEMA, _VERSION)
        self._neighbours: tuple[object, Neighbours] | None = None

    @property
    def model(self) -> str | None:
        """The name of the model that made the vectors."""
        return self._database.get("model") if self._database.path.exists() else None

    def behind(self, store: Store) -> int:
        """As `backlog`, and at least 1 if the settings or the model's files changed since the last catch-up."""
        if (backlog := self.backlog(store)) or not store.cursor or models.is_off(config := self._config()):
            return backlog
        return int(self._database.get("setting") != models.setting(config))

    def backlog(self, store: Store) -> int:
        """Changes that were not looked at yet, and pieces that wait for their vector."""
        with suppress(sqlite3.DatabaseError):
            if self._database.path.exists() and self._database.get("store") == store.epoch:
                return store.cursor - int(self._database.get("cursor", 0)) + self._waiting()
        return store.cursor

    def catch_up(self, store: Store, progress: Progress) -> None:
        """Embed with the archive's configured model. Raises `ModelUnavailableError` if it cannot be had."""
        config = self._config()
        if not models.is_off(config):
            model = models.load_embedder(config, download=True)
            self._mending(lambda: self.embed(store, model, progress))
            models.load_reranker(config, download=True)
            self._database.set("setting", models.setting(config))

    def embed(self, store: Store, model: models.Embedder, progress: Progress = quiet) -> None:
        """Give every piece its vector, newest first and a batch at a time. Another model's vectors are dropped."""
        from sessionmem.indexes.semantic.vectors import quantized, signs

        with self._database.transaction() as connection:
            if self._database.get("model") != model.name:
                connection.execute("DELETE FROM vectors")
                connection.execute("UPDATE chunks SET signs = NULL")
                self._database.set("model", model.name)
                self._touch()
        self.link(store)
        store, done, total = _transcripts(store), 0, self._waiting()
        sql = "SELECT event, number, key FROM chunks WHERE signs IS NULL ORDER BY time DESC LIMIT ?"
        while batch := self._database.execute(sql, (_BATCH,)).fetchall():
            vectors = self.vectors([key for _, _, key in batch])
            texts = _texts(store, [piece for piece in batch if piece[2] not in vectors])
            if texts:
                vectors |= zip(texts, map(quantized, model.embed(list(texts.values()))), strict=True)
            with self._database.transaction() as connection:
                connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors.items())
                for event, number, key in batch:
                    if key in vectors:
                        connection.execute(_SIGN, (signs(vectors[key]), event, number, key))
                    else:  # The event changed meanwhile, so the next catch-up meets it again.
                        connection.execute("DELETE FROM chunks WHERE event = ? AND number = ?", (event, number))
                self._touch()
            done += len(batch)
            progress("Embedding", done, max(total, done))
        if total and self._database.execute(_HAS_MANY_UNUSED).fetchone()[0]:
            self._database.execute(_DROP_UNUSED)

    def link(self, store: Store) -> None:
        """Follow the store without a model: pieces whose text has a vector become findable, and the others wait."""
        store = _transcripts(store)
        with self._database.transaction() as connection:
            if self._database.get("store") != store.epoch:
                connection.execute("DELETE FROM chunks")
                self._database.set("store", store.epoch)
                self._database.set("cursor", 0)
                self._touch()
        for changes in store.changes(self._database.get("cursor")):
            with self._database.transaction():
                if changes.cursor > self._database.get("cursor"):
                    self._apply(store, changes)
                    self._database.set("cursor", changes.cursor)
                    self._touch()

    def erase(self, store: Store) -> None:
        if self._database.path.exists():
            self._mending(lambda: self._erase(store))

    def check(self, store: Store) -> list[str]:
        if not self._database.path.exists():
            return []
        from sessionmem.indexes.semantic.vectors import signs

        sql = "SELECT signs, vector FROM chunks LEFT JOIN vectors USING (key) WHERE signs IS NOT NULL"
        try:
            verdict = self._database.execute("PRAGMA integrity_check(1)").fetchone()[0]
            if verdict == "ok" and any(
                not vector or signs(vector) != kept for kept, vector in self._database.execute(sql)
            ):
                verdict = "a vector is missing or changed"
        except (sqlite3.DatabaseError, TypeError) as error:
            verdict = str(error)
        return [] if verdict == "ok" else [f"The semantic index is damaged: {verdict}."]

    def close(self) -> None:
        self._neighbours = None
        self._database.close()

    def neighbours(self, store: Store) -> "Neighbours":
        """The embedded pieces, held in memory until they change."""
        from sessionmem.indexes.semantic.vectors import Neighbours

        if self._database.get("store") != store.epoch:
            self.link(store)
        state, known = (self._database.get("epoch"), self._database.get("writes")), self._neighbours
        if known is None or known[0] != state:
            found = self._database.execute("SELECT CAST(facts || signs AS BLOB) FROM chunks WHERE signs IS NOT NULL")
            known = self._neighbours = (state, Neighbours([row[0] for row in found], self.vectors))
        return known[1]

    def vectors(self, keys: Collection[int]) -> dict[int, bytes]:
        """The vectors that exist of those with these keys."""
        sql = "SELECT key, vector FROM vectors WHERE key IN (SELECT value FROM json_each(?))"
        return dict(self._database.execute(sql, (json.dumps(list(keys)),)))

    def _config(self) -> Config:
        return load(self._folder.parent.parent)

    def _erase(self, store: Store) -> None:
        self.link(store)
        self._database.execute(_DROP_UNUSED)
        self._database.scrub()
        self._neighbours = None

    def _mending(self, write: Callable[[], None]) -> None:
        """Run `write`; if the file proves damaged, run it again on a new one."""
        try:
            write()
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):  # Busy or full, which a new file would not cure.
                raise
            self.close()
            for file in self._folder.glob(f"{self._database.path.name}*"):
                file.unlink()
            write()

    def _waiting(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM chunks WHERE signs IS NULL").fetchone()[0])

    def _touch(self) -> None:
        self._database.set("writes", self._database.get("writes", 0) + 1)

    def _apply(self, store: Store, changes: Changes) -> None:
        owner = store.owner
        events = [event for its_owner, event in changes.events if its_owner == owner]
        gone = [*changes.removed, *(event.id for event in events)]
        self._database.connection.executemany("DELETE FROM chunks WHERE event = ?", [(id_,) for id_ in gone])
        for event in events:
            known = "SELECT 1 FROM chunks WHERE digest = ? AND number = 0"
            if not (is_copy(event) and self._database.execute(known, (event.digest,)).fetchone()):
                for number, chunk in enumerate(chunks(event)):
                    self._put(event, number, chunk)
        for episode in {
            event.episode for event in events if event.kind in ("user", "assistant") or event.id == event.episode
        }:
            if found := _episode(store, episode):
                self._put(found[0], EPISODE, found[1])

    def _put(self, event: StoredEvent, number: int, chunk: Chunk) -> None:
        from sessionmem.indexes.semantic.vectors import signs

        key, time = chunk.key, milliseconds(event.time) if event.time else NO_TIME
        facts = _FACTS.pack(event.id, event.digest, key, time, event.session_id, KINDS.index(event.kind), number < 0)
        known = self._database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        row = (event.id, number, event.digest, key, time, facts, signs(known[0]) if known else None)
        self._database.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)", row)


_DROP_UNUSED = "DELETE FROM vectors WHERE key NOT IN (SELECT key FROM chunks)"
_HAS_MANY_UNUSED = "SELECT (SELECT count(*) FROM vectors) > 1.1 * (SELECT count(*) FROM chunks)"  # Digests change.
_SIGN = "UPDATE chunks SET signs = ? WHERE event = ? AND number = ? AND key = ?"


def _transcripts(store: Store) -> Store:
    return Store(store.database, Scope())


def _episode(store: Store, episode: int) -> tuple[StoredEvent, Chunk] | None:
    """The first event and the digest of an episode, if a person asked for something in it and was answered."""
    said = "e.episode = ? AND e.kind = ? AND NOT (e.inherited OR e.echo)"
    asked, first, last = (
        next(store.select(said, (episode, kind), f"ORDER BY e.id {order} LIMIT 1"), None)
        for kind, order in (("user", "ASC"), ("assistant", "ASC"), ("assistant", "DESC"))
    )
    opening = asked if asked and asked.id == episode else store.events_by_id([episode]).get(episode)
    return (opening, episode_digest(asked, (first, last))) if opening and asked and first and last else None


def _texts(store: Store, pieces: list[tuple[int, int, int]]) -> dict[int, str]:
    """What the model is to read for each key."""
    found = [chunk for event in store.events_by_id({piece[0] for piece in pieces}).values() for chunk in chunks(event)]
    found += [digest[1] for event, number, _ in pieces if number == EPISODE and (digest := _episode(store, event))]
    texts = {chunk.key: chunk.text for chunk in found}
    return {key: texts[key] for _, _, key in pieces if key in texts}
