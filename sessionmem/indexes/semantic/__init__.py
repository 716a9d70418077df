"""The semantic index: the chunks of the transcripts' messages, each with the key of its vector.

numpy is imported by the methods that need it, because `status` and a search by words do without it.
"""

import time
from collections.abc import Generator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from sessionmem.indexes.semantic import models
from sessionmem.indexes.semantic.chunks import chunks, episode_texts
from sessionmem.indexes.semantic.vectors import VECTORS, VectorProjection, vector_key
from sessionmem.model import Scope, StoredEvent
from sessionmem.progress import Progress, quiet
from sessionmem.store import Changes, Store
from sessionmem.store.event_query import Order, is_copy

if TYPE_CHECKING:
    from sessionmem.indexes.semantic.similarity import Neighbours


_SCHEMA = """
-- Number -1 is the episode that the event opens. `fields` packs what a query filters by.
-- `signs` is the vector in one bit a dimension, and is null until the chunk is embedded.
CREATE TABLE chunks (
    event INT NOT NULL, number INT NOT NULL, digest INT NOT NULL, key INT NOT NULL, time INT NOT NULL,
    fields BLOB NOT NULL, signs BLOB, PRIMARY KEY (event, number)
) WITHOUT ROWID;
CREATE INDEX chunks_digest ON chunks (digest);
CREATE INDEX chunks_key ON chunks (key);
CREATE INDEX chunks_waiting ON chunks (time) WHERE signs IS NULL;
"""
_EPISODE = -1
_FIRST_BATCH, _LARGEST_BATCH = 64, 1024  # A larger one has more texts of each length, which the model runs together.
_QUICK_SECONDS = 4  # Only a batch that took less is doubled, since an erasure waits for it.
_HAS_MANY_UNWANTED = "SELECT (SELECT count(*) FROM vectors) > 1.1 * (SELECT count(*) FROM chunks)"  # Episodes grow.


class SemanticIndex(VectorProjection):
    """Its steps need no model: a chunk whose text has a vector is found at once, and the others wait for theirs.

    It holds the ingested transcripts only. Applications' messages are in the memory index.
    """

    name = "semantic"
    version = 3
    schema = _SCHEMA + VECTORS
    file = "vectors.sqlite"
    rows = "chunks"

    _neighbours: "tuple[object, Neighbours] | None" = None

    def steps(self, store: Store, after: int) -> Generator[int, None, None]:
        store = _transcripts(store)
        for changes in store.changes(after):
            self._apply(store, changes)
            self._count_write()
            yield changes.cursor

    def behind(self, store: Store) -> int:
        """As `backlog`, and at least 1 if the settings or the model's files changed since the last catch-up."""
        if (backlog := self.backlog(store)) or not store.cursor or models.is_off(config := self.config()):
            return backlog
        return int(self.database.get("setting") != models.setting(config))

    def backlog(self, store: Store) -> int:
        """The changes that are not applied yet, and the chunks that wait for their vector."""
        return super().behind(store) + (self._waiting() if self.cursor(store) else 0)

    def catch_up(self, store: Store, progress: Progress = quiet) -> None:
        """Also embeds, with the configured model. Raises `ModelUnavailableError` if that cannot be had."""
        config = self.config()
        if models.is_off(config):
            return
        model = models.load_embedder(config, download=True)
        super().catch_up(store, progress)
        self._embed_waiting(_transcripts(store), model, progress)
        models.load_reranker(config, download=True)
        self.database.set("setting", models.setting(config))

    def embed_ahead(self, store: Store, progress: Progress) -> None:
        """No query catches this index up, so `catch_up` has done the embedding."""

    def refill(self, store: Store) -> None:
        super().catch_up(store)

    def verify(self, store: Store) -> list[str]:
        from sessionmem.indexes.semantic.similarity import signs

        sql = "SELECT signs, vector FROM chunks LEFT JOIN vectors USING (key) WHERE signs IS NOT NULL"
        if any(not vector or signs(vector) != kept for kept, vector in self.database.execute(sql)):
            return ["A vector is missing or changed."]
        self._neighbours = None
        self.neighbours(store)
        return super().verify(store)

    def close(self) -> None:
        self._neighbours = None
        super().close()

    def neighbours(self, store: Store) -> "Neighbours":
        """The embedded chunks, held in memory until they change."""
        from sessionmem.indexes.semantic.similarity import Neighbours

        state, known = (self.cursor(store), self.database.get("epoch"), self.database.get("writes")), self._neighbours
        if known is None or known[0] != state:
            sql = "SELECT CAST(fields || signs AS BLOB) FROM chunks WHERE signs IS NOT NULL"
            found = [row for (row,) in self.database.execute(sql)] if state[0] else []
            known = self._neighbours = (state, Neighbours(found, partial(self.vectors, self.model or "")))
        return known[1]

    def _embed_waiting(self, store: Store, model: models.Embedder, progress: Progress) -> None:
        """Newest first and a batch at a time. It stops for an erasure, which waits for this index's lock."""
        from sessionmem.indexes.semantic.similarity import signs

        with self.database.transaction() as connection:
            if self.use_model(model):
                connection.execute("UPDATE chunks SET signs = NULL")
                self._count_write()
        done, total, size = 0, self._waiting(), _FIRST_BATCH
        sql = "SELECT event, number, key FROM chunks WHERE signs IS NULL ORDER BY time DESC LIMIT ?"
        while self.cursor(store) and (batch := self.database.execute(sql, (size,)).fetchall()):
            began = time.monotonic()
            vectors = self.vectors(model.name, [key for _, _, key in batch])
            vectors |= self._made(model, _texts(store, [row for row in batch if row[2] not in vectors]))
            with self.database.transaction() as connection:
                for event, number, key in batch:
                    where = "WHERE event = ? AND number = ?"
                    if key in vectors:
                        connection.execute(f"UPDATE chunks SET signs = ? {where}", (signs(vectors[key]), event, number))
                    else:  # The event changed meanwhile, so the next catch-up meets it again.
                        connection.execute(f"DELETE FROM chunks {where}", (event, number))
                self._count_write()
            if time.monotonic() - began < _QUICK_SECONDS:
                size = min(2 * size, _LARGEST_BATCH)
            done += len(batch)
            progress("Embedding", done, max(total, done))
        is_whole = not super().behind(store) and store.database.get("settled")
        if total and is_whole and self.database.number(_HAS_MANY_UNWANTED):
            self.drop_unwanted()

    def _made(self, model: models.Embedder, texts: dict[int, list[str]]) -> dict[int, bytes]:
        """Each key's vector. An episode's is blended from those of its chunks, so the model reads nothing twice."""
        from sessionmem.indexes.semantic.similarity import blended

        keys = {text: vector_key([text]) for own in texts.values() for text in own}
        known = self.vectors(model.name, keys.values())
        known |= self.embed(model, {key: [text] for text, key in keys.items() if key not in known})
        blends = {key: blended([known[keys[text]] for text in own]) for key, own in texts.items() if key not in known}
        return known | self.keep(model, blends)

    def _waiting(self) -> int:
        return self.database.number("SELECT count(*) FROM chunks WHERE signs IS NULL")

    def _count_write(self) -> None:
        self.database.set("writes", self.database.get("writes", 0) + 1)

    def _apply(self, store: Store, changes: Changes) -> None:
        owner = store.owner
        events = [event for its_owner, event in changes.events if its_owner == owner]
        gone = [*changes.removed, *(event.id for event in events)]
        self.database.connection.executemany("DELETE FROM chunks WHERE event = ?", [(id_,) for id_ in gone])
        for event in events:
            known = "SELECT 1 FROM chunks WHERE digest = ? AND number = 0"
            if not (is_copy(event) and self.database.execute(known, (event.digest,)).fetchone()):
                for number, chunk in enumerate(chunks(event)):
                    self._put(event, number, chunk.key)
        for episode in {
            event.episode for event in events if event.kind in ("user", "assistant") or event.id == event.episode
        }:
            if found := _episode(store, episode):
                self._put(found[0], _EPISODE, vector_key(found[1]))

    def _put(self, event: StoredEvent, number: int, key: int) -> None:
        from sessionmem.indexes.semantic.similarity import packed_fields, signs, sort_time

        known = self.database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        fields = packed_fields(event, key, is_episode=number == _EPISODE)
        row = (event.id, number, event.digest, key, sort_time(event), fields, signs(known[0]) if known else None)
        self.database.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def _transcripts(store: Store) -> Store:
    return Store(store.database, Scope())


def _episode(store: Store, episode: int) -> tuple[StoredEvent, list[str]] | None:
    """The first event and the texts of an episode, if a person asked for something in it and was answered."""

    def said(kind: str, order: Order) -> StoredEvent | None:
        found = store.query().in_episode(episode).of_kind(kind).events(order)
        return next((event for event in found if not (event.inherited or event.echo)), None)

    asked, first, last = said("user", "id"), said("assistant", "id"), said("assistant", "id reversed")
    opening = asked if asked and asked.id == episode else store.events_by_id([episode]).get(episode)
    texts = episode_texts([asked, first, last]) if asked and first and last else []
    return (opening, texts) if opening and texts else None


def _texts(store: Store, rows: Sequence[tuple[int, int, int]]) -> dict[int, list[str]]:
    """What the model is to read for the key of each row of `chunks`."""
    events = store.query().with_ids({row[0] for row in rows}).events()
    found = [[chunk.text] for event in events for chunk in chunks(event)]
    found += [episode[1] for event, number, _ in rows if number == _EPISODE and (episode := _episode(store, event))]
    texts = {vector_key(own): own for own in found}
    return {key: texts[key] for _, _, key in rows if key in texts}
