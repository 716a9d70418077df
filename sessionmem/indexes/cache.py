"""Remembering what a pure function says about each episode."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import msgspec
import zstandard

from sessionmem.model import Episode, Session, StoredEvent
from sessionmem.progress import Progress
from sessionmem.store import Database, Store

T = TypeVar("T")

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE results (episode INTEGER PRIMARY KEY, stamp TEXT NOT NULL, body BLOB NOT NULL);
"""
_BATCH = 50


class EpisodeCache(ABC, Generic[T]):
    """A projection that is computed for an episode when that is first needed, and kept until the episode changes.

    Its answers are never stale, and always equal those of a rebuild. `catch_up` only does the work ahead of time.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    type: ClassVar[object]

    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "results.db", _SCHEMA, self.version)
        self._decode = msgspec.msgpack.Decoder(self.type).decode

    @abstractmethod
    def derive(self, session: Session, events: list[StoredEvent]) -> T:
        """May depend on the events, and on the session's id, producer and folder."""

    def get(self, store: Store, episode: Episode | int) -> T:
        """The result for an episode, or for the id in `StoredEvent.episode`."""
        found = store.episode(episode) if isinstance(episode, int) else episode
        if found is None:
            raise KeyError(episode)
        return next(self.many(store, [found]))[1]

    def all(self, store: Store, sessions: Iterable[str] | None = None) -> Iterator[tuple[Episode, T]]:
        """Each episode of the named sessions, or of all, in order and with its result."""
        episodes = store.episodes() if sessions is None else [e for name in sessions for e in store.episodes(name)]
        return self.many(store, episodes)

    def many(self, store: Store, episodes: Sequence[Episode]) -> Iterator[tuple[Episode, T]]:
        epoch = store.epoch
        for start in range(0, len(episodes), _BATCH):
            batch = episodes[start : start + _BATCH]
            kept = self._kept(epoch, batch, "body")
            results, new = [], []
            for episode in batch:
                if episode.id in kept:
                    result = self._decode(zstandard.decompress(kept[episode.id]))
                else:
                    session = store.session(episode.session) or Session(id=episode.session, producer="")
                    result = self.derive(session, store.episode_events(episode.id))
                    body = zstandard.compress(msgspec.msgpack.encode(result), 1)
                    new.append((episode.id, _stamp(epoch, episode), body))
                results.append((episode, result))
            if new:
                # On a full or read-only disk the answer is still right, only not remembered.
                with suppress(sqlite3.OperationalError, OSError), self._database.transaction() as connection:
                    if store.epoch == epoch:
                        connection.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", new)
            yield from results

    def missing(self, store: Store, episodes: Sequence[Episode]) -> list[Episode]:
        """Those of the episodes whose result would have to be computed."""
        kept = self._kept(store.epoch, episodes, "NULL")
        return [episode for episode in episodes if episode.id not in kept]

    def behind(self, store: Store) -> int:
        return len(self.missing(store, store.episodes()))

    def catch_up(self, store: Store, progress: Progress) -> None:
        episodes = self.missing(store, store.episodes())
        for done, _ in enumerate(self.many(store, episodes), 1):
            progress(f"Analysing {self.name}", done, len(episodes))

    def erase(self, store: Store) -> None:
        self._database.clear()

    def check(self, store: Store) -> list[str]:
        try:
            for (body,) in self._database.execute("SELECT body FROM results"):
                self._decode(zstandard.decompress(body))
        except (sqlite3.DatabaseError, zstandard.ZstdError, msgspec.MsgspecError, UnicodeError) as error:
            return [str(error)]
        return self._database.check()

    def close(self) -> None:
        self._database.close()

    def _kept(self, epoch: str, episodes: Sequence[Episode], column: str) -> dict[int, bytes]:
        stamps = {episode.id: _stamp(epoch, episode) for episode in episodes}
        sql = f"SELECT episode, stamp, {column} FROM results WHERE episode IN (SELECT value FROM json_each(?))"
        found = self._database.execute(sql, (json.dumps(list(stamps)),))
        return {episode: body for episode, stamp, body in found if stamp == stamps[episode]}


def _stamp(epoch: str, episode: Episode) -> str:
    return f"{epoch}:{episode.revision}"
