"""The vector store: a text is embedded once, and its vector is kept for as long as a row wants it."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from operator import add
from typing import ClassVar

from sessionmem.indexes.projection import Projection
from sessionmem.indexes.semantic.models import Embedder, embedder, is_off, setting
from sessionmem.model import Scope
from sessionmem.progress import Progress
from sessionmem.store import LISTED, Store, listed
from sessionmem.store.rows import digest

_BATCH = 64

VECTORS = "CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, vector BLOB NOT NULL);\n"
"""The table that a `VectorProjection` adds to its schema. All its vectors are by the model that `meta` names."""


def vector_key(texts: Sequence[str], scope: Scope | None = None) -> int:
    """The key of the vector of these texts. With a `scope`, no other tenant or user shares it."""
    owner = [scope.tenant, scope.user] if scope else []
    return digest("\0".join([*owner, *texts]).encode(errors="replace"))


class VectorProjection(Projection):
    """A projection whose rows have vectors. Those outlast a new version or epoch, since embedding is slow.

    The vectors lie in the projection's own file, so that a row and its vector are erased together.
    """

    rows: ClassVar[str]
    """The table whose indexed column `key` says which vectors are wanted."""
    kept: ClassVar[tuple[str, ...]] = ("vectors", "model", "setting")

    @property
    def model(self) -> str | None:
        """The name of the model that made the vectors."""
        return self.database.get("model") if self.database.exists() else None

    def vectors(self, model: str, keys: Collection[int]) -> dict[int, bytes]:
        """The quantized vectors that this model has made for any of these keys. `similarity.unpacked` reads them."""
        sql = f"""SELECT key, vector FROM vectors WHERE key {LISTED}
                 AND (SELECT value FROM meta WHERE key = 'model') = ?"""
        return dict(self.database.execute(sql, (listed(keys), model)))

    def embed(self, model: Embedder, texts: Mapping[int, Sequence[str]]) -> dict[int, bytes]:
        """Make and keep a vector for each key: the mean of those of its texts. Another model's vectors are dropped.

        A key that no row wants, perhaps after an erasure, is not kept. So the caller needs no lock.
        """
        return self.keep(model, _embedded(model, texts))

    def keep(self, model: Embedder, made: dict[int, bytes]) -> dict[int, bytes]:
        """The same for vectors that are made already."""
        sql = f"INSERT OR REPLACE INTO vectors SELECT ?1, ?2 WHERE EXISTS (SELECT 1 FROM {self.rows} WHERE key = ?1)"
        with self.database.transaction() as connection:
            self.use_model(model)
            connection.executemany(sql, made.items())
        return made

    def unembedded(self, store: Store) -> dict[int, list[str]]:
        """The texts, by key, that `embed_ahead` is to embed for the store's owner, the most urgent first."""
        return {}

    def embed_ahead(self, store: Store, progress: Progress) -> None:
        config = self.config()
        if is_off(config) or not self.cursor(store):
            return
        if (self.unembedded(store) or self.database.get("setting") != setting(config)) and (model := embedder(config)):
            with self.database.transaction():
                self.use_model(model)
                self.drop_unwanted()
            waiting = list(self.unembedded(store).items())
            for start in range(0, len(waiting), _BATCH):
                self.embed(model, dict(waiting[start : start + _BATCH]))
                progress(f"Embedding {self.name}", min(start + _BATCH, len(waiting)), len(waiting))
            self.database.set("setting", setting(config))

    def left_to_do(self, store: Store) -> int:
        has_model = self.cursor(store) and not is_off(self.config())
        return self.behind(store) + (len(self.unembedded(store)) if has_model else 0)

    def use_model(self, model: Embedder) -> bool:
        """Within a transaction, drop the vectors if another model made them. Returns whether it did."""
        if changed := self.database.get("model") != model.name:
            self.database.execute("DELETE FROM vectors")
            self.database.set("model", model.name)
        return bool(changed)

    def refill(self, store: Store) -> None:
        """After an erasure, derive the rows again whose vectors are worth keeping. By default none are."""
        return

    def erase(self, store: Store) -> None:
        super().erase(store)
        self.refill(store)
        self.drop_unwanted()
        self.database.scrub()

    def drop_unwanted(self) -> None:
        self.database.execute(f"DELETE FROM vectors WHERE key NOT IN (SELECT key FROM {self.rows})")

    def verify(self, store: Store) -> list[str]:
        lengths = self.database.number("SELECT count(DISTINCT length(vector)) FROM vectors")
        return ["The stored vectors differ in length."] if lengths > 1 else []


def _embedded(model: Embedder, texts: Mapping[int, Sequence[str]]) -> dict[int, bytes]:
    from sessionmem.indexes.semantic.similarity import quantized

    distinct = list(dict.fromkeys(text for group in texts.values() for text in group))
    made = dict(zip(distinct, model.embed(distinct), strict=True)) if distinct else {}
    return {key: quantized(reduce(add, (made[text] for text in group))) for key, group in texts.items()}
