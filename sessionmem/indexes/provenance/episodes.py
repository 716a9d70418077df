"""Stored episodes, found by id, by session, or by what they touch."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from sessionmem.derive.corrections import NOTE_KIND
from sessionmem.derive.decisions.types import LinkedDecision
from sessionmem.derive.keys import Wanted
from sessionmem.derive.session import DerivedEpisode, Reading
from sessionmem.indexes.provenance.tables import LISTED, listed, number, unpack
from sessionmem.model import Episode, Note, Session, StoredEvent
from sessionmem.store import Database, Store

_KEPT = 512  # episodes in memory


def messages(store: Store, session: str) -> list[StoredEvent]:
    return list(store.query().in_session(session).of_kind("user", "assistant").own().events("session"))


def corrected_sessions(store: Store, notes: Iterable[Note]) -> list[str]:
    events = (store.event(note.subject.partition(".")[0]) for note in notes if note.kind == NOTE_KIND)
    return [event.session for event in events if event]


def reading_stamp(session: Session, episode: Episode) -> str:
    """It changes whenever the episode's reading might."""
    return f"{episode.revision} {session.producer} {session.cwd}"


class StoredEpisodes:
    """One owner's. It remembers what it has read, so make a new one after writing."""

    def __init__(self, database: Database, owner: int) -> None:
        self._execute, self._owner = database.execute, owner
        self.get = lru_cache(_KEPT)(self._read)

    def _read(self, episode: int) -> DerivedEpisode | None:
        row = self._execute("SELECT body FROM episodes WHERE id = ? AND owner = ?", (episode, self._owner)).fetchone()
        return unpack(row[0], DerivedEpisode) if row else None

    def reading(self, session: Session, episode: Episode) -> Reading | None:
        """The stored reading, unless the episode has changed since."""
        sql = "SELECT reading FROM episodes WHERE id = ? AND owner = ? AND stamp = ?"
        row = self._execute(sql, (episode.id, self._owner, reading_stamp(session, episode))).fetchone()
        if row and row[0]:
            return unpack(row[0], Reading)
        derived = self.get(episode.id) if row else None
        return Reading(derived.id, derived.dialogue, derived.work) if derived else None

    def of_session(self, session: int) -> list[DerivedEpisode]:
        sql = "SELECT id FROM episodes WHERE +owner = ? AND session = ? ORDER BY position"
        return list(self._each(sql, self._owner, session))

    def touching(self, keys: Iterable[str], project: int | None = None) -> list[DerivedEpisode]:
        """Those with any of the keys, in one project or in all, oldest first."""
        sql = f"""SELECT id FROM episodes WHERE +owner = ? AND id IN (
                      SELECT episode FROM keys WHERE key {LISTED} AND project = coalesce(?, project)) ORDER BY place"""
        return list(self._each(sql, self._owner, listed([number(key) for key in keys]), project))

    def following(self, decision: LinkedDecision, wanted: Wanted) -> Iterator[DerivedEpisode]:
        """The decision's own episode, and then those that are wanted among the later ones of its project."""
        yield from filter(None, [self.get(decision.episode)])
        sql = f"""SELECT later.id FROM episodes own
                  CROSS JOIN keys ON key {LISTED} AND keys.project = own.project
                  CROSS JOIN episodes later ON later.id = keys.episode AND later.place > own.place
                  WHERE own.id = ? GROUP BY later.id HAVING count(*) >= ? ORDER BY later.place"""
        yield from self._each(sql, listed([number(key) for key in wanted.keys]), decision.episode, wanted.least)

    def _each(self, sql: str, *parameters: object) -> Iterator[DerivedEpisode]:
        return filter(None, (self.get(episode) for (episode,) in self._execute(sql, parameters).fetchall()))
