"""Writing the provenance index: each changed session is derived, and then what it bears on is settled again."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from types import SimpleNamespace

import msgspec
from msgspec.structs import replace

from sessionmem.derive.corrections import NOTE_KIND, Corrections
from sessionmem.derive.decisions import settling
from sessionmem.derive.decisions.standing import concerns
from sessionmem.derive.decisions.types import LinkedDecision
from sessionmem.derive.entities import KINDS, Lifecycle
from sessionmem.derive.entities.corrected import corrected, lifecycles
from sessionmem.derive.entities.kinds import decision as decision_kind
from sessionmem.derive.graph import Link, fork_link
from sessionmem.derive.keys import Wanted
from sessionmem.derive.provenance import derive_session, keys_of
from sessionmem.derive.reading import read_episode
from sessionmem.derive.session import DerivedEpisode, Reading
from sessionmem.indexes.provenance.episodes import StoredEpisodes, messages, reading_stamp
from sessionmem.indexes.provenance.tables import known_at, known_times, number, pack
from sessionmem.model import Episode, Session
from sessionmem.store import Database, Store

_KEPT = 4096  # events in memory
_FORKS = "forks"


class Writer:
    """For one owner, within one transaction."""

    def __init__(self, database: Database, store: Store) -> None:
        self._database, self._store, self._owner = database, store, store.owner
        self._execute, self._many = database.execute, database.connection.executemany
        self._corrections = Corrections(store.notes(NOTE_KIND))
        self._event = lru_cache(_KEPT)(store.event)

    # One session

    def derive(self, name: str) -> None:
        """Replace the session's rows. Decisions that it may bear on are left unsettled."""
        session = self._store.session(name) or Session(id=name, producer="")
        episodes = self._store.episodes(name)
        readings = self._readings(session, episodes)
        derived = derive_session(session, readings, self._corrections, messages(self._store, name), self._event)
        project = number(f"{self._owner} {session.project or name}")
        rows = {
            episode.id: (name, position, project, f"{episode.started or session.started or ''} {name} {position:06}")
            for position, episode in enumerate(episodes)
        }
        wanted = {episode.id: (*rows[episode.id], pack(episode)) for episode in derived.episodes}
        sql = "SELECT id, session, position, project, place, body FROM episodes WHERE owner = ? AND session = ?"
        stored = {row[0]: row[1:] for row in self._execute(sql, (self._owner, name))}
        for episode in stored.keys() - wanted.keys():
            self._remove_episode(episode)
        for one in derived.episodes:
            if stored.get(one.id) != wanted[one.id]:
                self._remove_episode(one.id)
                self._add_episode(one, wanted[one.id])
        author = f"session {name}"
        self._remove(author)
        for position, lifecycle in enumerate(corrected(lifecycles(derived, KINDS), self._corrections)):
            self._add_entity(author, name, f"0 {position:06}", lifecycle)
        self._add_links(author, name, "1", (link for kind in KINDS.values() for link in kind.edges(derived)))

    def _readings(self, session: Session, episodes: list[Episode]) -> list[Reading]:
        stored, found = StoredEpisodes(self._database, self._owner), []
        for episode in episodes:
            if (reading := stored.reading(session, episode)) is None:
                reading = read_episode(session, episode.id, self._store.episode_events(episode.id))
                row = (episode.id, self._owner, session.id, reading_stamp(session, episode), pack(reading))
                self._execute("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?, ?)", row)
            found.append(reading)
        sql = "SELECT episode FROM readings WHERE owner = ? AND session = ?"
        gone = set(self._execute(sql, (self._owner, session.id))) - {(episode.id,) for episode in episodes}
        self._many("DELETE FROM readings WHERE episode = ?", gone)
        return found

    def _add_episode(self, episode: DerivedEpisode, row: tuple[str, int, int, str, bytes]) -> None:
        self._execute("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)", (episode.id, self._owner, *row))
        self._many("INSERT INTO keys VALUES (?, ?, ?)", [(number(key), row[2], episode.id) for key in keys_of(episode)])
        self._many(
            "INSERT INTO decisions (owner, id, episode, position) VALUES (?, ?, ?, ?)",
            [(self._owner, decision.id, episode.id, position) for position, decision in enumerate(episode.decisions)],
        )
        self._unsettle(episode.id)

    def _remove_episode(self, episode: int) -> None:
        self._unsettle(episode)
        for (row,) in self._execute("SELECT row FROM decisions WHERE episode = ?", (episode,)).fetchall():
            self._remove_settled(row)
        self._execute("DELETE FROM decisions WHERE episode = ?", (episode,))
        self._execute("DELETE FROM keys WHERE episode = ?", (episode,))
        self._execute("DELETE FROM episodes WHERE id = ?", (episode,))

    def _unsettle(self, episode: int) -> None:
        """Mark the episode's project, and the earlier decisions that concern what it touches."""
        self._execute(
            "INSERT OR IGNORE INTO changed_projects SELECT owner, project FROM episodes WHERE id = ?", (episode,)
        )
        self._execute(
            """UPDATE decisions SET settled = 0 WHERE row IN (
                   SELECT decision FROM keys CROSS JOIN concerns USING (key, project) WHERE keys.episode = ?1
                   GROUP BY decision HAVING count(*) >= min(least))
               AND (SELECT place FROM episodes WHERE id = episode) < (SELECT place FROM episodes WHERE id = ?1)""",
            (episode,),
        )

    # Across sessions

    def settle(self) -> None:
        """Settle the decisions that wait, and derive what only several sessions together show."""
        episodes = StoredEpisodes(self._database, self._owner)
        sql = """SELECT row, episode, decisions.position, project, place FROM decisions CROSS JOIN episodes
                 ON episodes.id = episode WHERE decisions.owner = ? AND NOT settled ORDER BY project, place"""
        for row, episode, position, project, place in self._execute(sql, (self._owner,)).fetchall():
            if found := episodes.get(episode):
                self._settle(row, found.decisions[position], project, f"0 {place} {position:04}", episodes)
        for (project,) in self._execute("SELECT project FROM changed_projects WHERE owner = ?", (self._owner,)):
            self._remove(author := f"project {project}")
            view = SimpleNamespace(episodes=partial(episodes.touching, project=project))
            found_across = (
                replace(one, kind=kind.name) for kind in KINDS.values() for one in kind.across_sessions(view)
            )
            for position, lifecycle in enumerate(corrected(found_across, self._corrections)):
                self._add_entity(author, lifecycle.sessions[0], f"1 {position:06}", lifecycle)
        self._execute("DELETE FROM changed_projects WHERE owner = ?", (self._owner,))
        self._link_forks()

    def _settle(self, row: int, decision: LinkedDecision, project: int, rank: str, episodes: StoredEpisodes) -> None:
        watched: list[Wanted] = []

        def following(one: LinkedDecision) -> Iterator[DerivedEpisode]:
            watched.append(concerns(one))
            return episodes.following(one, watched[-1])

        settled = settling.settle(decision, following, self._event)
        author = self._remove_settled(row)
        entity = self._add_entity(author, decision.session, rank, decision_kind.lifecycle(settled), decision.is_listed)
        if not decision.is_rejected:
            self._add_links(author, decision.session, rank, settling.links(settled, self._event))
        self._execute(
            "UPDATE decisions SET settled = 1, successor = ?, entity = ?, body = ? WHERE row = ?",
            (settled.superseded_by, entity, pack(replace(settled, transitions=())), row),
        )
        least = {number(key): wanted.least for wanted in watched for key in wanted.keys}
        self._many("INSERT INTO concerns VALUES (?, ?, ?, ?)", [(key, project, row, n) for key, n in least.items()])

    def _remove_settled(self, row: int) -> str:
        self._execute("DELETE FROM concerns WHERE decision = ?", (row,))
        self._remove(author := f"decision {row}")
        return author

    def _link_forks(self) -> None:
        self._remove(_FORKS)
        sessions = {session.id: session for session in self._store.sessions()}
        for name, session in sessions.items():
            if session.relation == "fork" and session.parent in sessions:
                first = [episode.ref for episode in self._store.episodes(name)[:1]]
                self._add_links(_FORKS, name, "2", fork_link(session, sessions[session.parent], *first))

    # Rows

    def _remove(self, author: str) -> None:
        own, authored = (self._owner, author), "WHERE owner = ? AND author = ?"
        self._execute(f"DELETE FROM transitions WHERE entity IN (SELECT id FROM entities {authored})", own)
        self._execute(f"DELETE FROM entities {authored}", own)
        self._execute(f"DELETE FROM edges {authored}", own)

    def _add_entity(self, author: str, session: str, rank: str, lifecycle: Lifecycle, listed: bool = True) -> int:
        body = msgspec.msgpack.encode(replace(lifecycle, transitions=[], actions=[], sessions=[]))
        row = (self._owner, author, session, rank, lifecycle.kind, listed, body)
        entity = self._execute("INSERT INTO entities VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        steps = enumerate(zip(lifecycle.transitions, known_times(lifecycle.transitions, self._event), strict=True))
        self._many(
            "INSERT INTO transitions VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(entity, n, step.state, step.rule, " ".join(step.refs), step.time, known) for n, (step, known) in steps],
        )
        return entity

    def _add_links(self, author: str, session: str, rank: str, links: Iterable[Link]) -> None:
        for position, link in enumerate(links):
            edge, body = link.edge, msgspec.msgpack.encode(link)
            known = max([edge.time or "", *(known_at(ref, self._event) for ref in edge.evidence)])
            row = (self._owner, author, session, f"{rank} {position:06}", edge.source, edge.target, known, body)
            self._execute("INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
