"""Writing the provenance index: each changed session is derived, and then what it bears on is settled again."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from sessionmem.derive.annotations import Annotation
from sessionmem.derive.corrections import NOTE_KIND, Corrections
from sessionmem.derive.decisions.settling import links, settle
from sessionmem.derive.decisions.standing import concerns
from sessionmem.derive.entities import KINDS, Lifecycle
from sessionmem.derive.entities.kinds import decision as decision_kind
from sessionmem.derive.graph import Link, fork_link
from sessionmem.derive.ideas import finding
from sessionmem.derive.provenance import corrected, derive_session, keys_of, lifecycles, work_of
from sessionmem.derive.reader import Stretch, findings, passages
from sessionmem.derive.reader.naming import with_findings
from sessionmem.derive.reader.network import shipped
from sessionmem.derive.records import DerivedEpisode, LinkedDecision, Reading
from sessionmem.indexes.provenance import ideas, outcomes, sharing, tables
from sessionmem.indexes.provenance.tables import StoredEpisodes, known_at, number, pack
from sessionmem.indexes.provenance.unstored import readings_of, spoken, subagents_of
from sessionmem.model import Session, StoredEvent
from sessionmem.store import Database, Store
from sessionmem.store.rows import digest

_KEPT = 4096  # events in memory
_LATE = 2**32  # the rank from which a session has the entities that its project gives it

one_core = partial(threadpool_limits, 1, "blas")
"""Derive within it. Between the reader's small products, numpy's other threads would spin and double the CPU time."""


class _Row(NamedTuple):
    """The columns of `episodes` after its id and owner."""

    session: int
    position: int
    project: int
    place: str
    stamp: str
    body: bytes
    reading: bytes | None


class Writer:
    """For one owner, within one transaction."""

    def __init__(self, database: Database, store: Store) -> None:
        self._database, self._store, self._owner = database, store, store.owner
        self._execute, self._many = database.execute, database.connection.executemany
        notes = store.notes(NOTE_KIND)
        self._corrections, self._corrected = Corrections(notes), set(tables.corrected_sessions(store, notes))
        self._number = cache(lambda name: store.session_ids(name)[name])
        self._event = lru_cache(_KEPT)(store.event)

    # One session

    def derive(self, name: str) -> None:
        """Replace the session's rows. Decisions that it may bear on are left unsettled."""
        session = self._store.session(name) or Session(id=name, producer="")
        episodes = self._store.episodes(name)
        stored = StoredEpisodes(self._database, self._owner)
        readings, subagents = readings_of(session, self._store, stored), subagents_of(session, self._store, stored)
        project, own = number(f"{self._owner} {session.project or name}"), self._number(name)
        said = spoken(self._store, name)
        stretches, annotated = self._read(session, said, readings), tables.annotations_of(self._store, name)
        readings = with_findings(readings, stretches, annotated, self._corrections)
        self._entitle(own, stretches, annotated)
        talk = [event for event in said if event.kind in ("user", "assistant") and event.is_evidence]
        others = sharing.Sharing(self._database, self._owner, project, own, session)
        derived = derive_session(session, readings, self._corrections, talk, self._event, None, subagents, others)
        sql = f"SELECT id, {', '.join(_Row._fields)} FROM episodes WHERE session = ?"
        old = {row[0]: row[1:] for row in self._execute(sql, (own,))}
        for gone in old.keys() - {episode.id for episode in episodes}:
            self._remove_episode(gone)
        for position, (episode, reading, one) in enumerate(zip(episodes, readings, derived.episodes, strict=True)):
            place = f"{episode.started or session.started or ''} {name} {position:06}"
            kept = pack(reading) if name in self._corrected else None
            row = _Row(own, position, project, place, tables.reading_stamp(session, episode), pack(one), kept)
            if old.get(episode.id) != row:
                self._remove_episode(episode.id)
                self._add_episode(one, row)
        outcomes.write(self._database, own, self._store.session_change(name), episodes, derived.episodes)
        self._remove(author := f"session {own}")
        found = list(corrected(lifecycles(derived, KINDS), self._corrections))
        for rank, lifecycle in enumerate(one for one in found if one.kind != "idea"):
            self._add_entity(author, name, rank, lifecycle)
        read = {ref for annotation in annotated for ref in annotation.events}
        raised = finding.mentions(derived, (one for one in found if one.kind == "idea"), stretches, read)
        ideas.write(self._database, self._owner, own, session, list(raised), list(finding.deeds(derived)))
        self._add_links(author, name, (link for kind in KINDS.values() for link in kind.edges(derived)))

    def _read(self, session: Session, said: Sequence[StoredEvent], readings: Sequence[Reading]) -> list[Stretch]:
        """The session's stretches. Only those that changed are read again."""
        own, found = self._number(session.id), []
        old = dict(self._execute("SELECT stamp, body FROM stretches WHERE session = ?", (own,)).fetchall())
        work = work_of(session, readings)
        self._execute("DELETE FROM stretches WHERE session = ?", (own,))
        for part, edits in passages.stretches(session, said, work):
            stamp = digest(msgspec.msgpack.encode([part, edits]))
            body = old.get(stamp) or pack(findings.read(session.id, part, edits, shipped()))
            self._execute(
                "INSERT INTO stretches VALUES (?, ?, ?, ?, ?)", (self._owner, own, part[0].event, stamp, body)
            )
            found.append(tables.unpack(body, Stretch))
        return found

    def _entitle(self, session: int, stretches: Sequence[Stretch], annotated: Sequence[Annotation]) -> None:
        """A session's title is the one that a model gave to its beginning."""
        self._execute("DELETE FROM titles WHERE session = ?", (session,))
        for opening in (stretch.passages[0].ref for stretch in stretches[:1]):
            for one in [one for one in annotated if one.title and opening in one.events][-1:]:
                self._execute("INSERT INTO titles VALUES (?, ?, ?, ?)", (session, self._owner, one.title, one.model))

    def _add_episode(self, episode: DerivedEpisode, row: _Row) -> None:
        self._execute("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (episode.id, self._owner, *row))
        keys = [(number(key), row.project, episode.id) for key in keys_of(episode)]
        self._many("INSERT INTO keys VALUES (?, ?, ?)", keys)
        for position, decision in enumerate(episode.decisions):
            values = (self._owner, decision.id, episode.id, position)
            self._execute("INSERT INTO decisions (owner, id, episode, position) VALUES (?, ?, ?, ?)", values)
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
        sql = "INSERT OR IGNORE INTO changed_projects SELECT owner, project FROM episodes WHERE id = ?"
        self._execute(sql, (episode,))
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
        names = {own: name for name, own in self._store.session_ids().items()}
        for session in sharing.outdated(self._database, self._owner):
            self.derive(names[session])
        episodes = StoredEpisodes(self._database, self._owner)
        sql = """SELECT row, episode, decisions.position, project, episodes.position FROM decisions CROSS JOIN episodes
                 ON episodes.id = episode WHERE decisions.owner = ? AND NOT settled ORDER BY project, place"""
        for row, episode, position, project, nth in self._execute(sql, (self._owner,)).fetchall():
            if found := episodes.get(episode):
                self._settle(row, found.decisions[position], project, (nth << 16) + position, episodes)
        for (project,) in self._execute("SELECT project FROM changed_projects WHERE owner = ?", (self._owner,)):
            self._remove(author := f"project {project}")
            touching = partial(episodes.touching, project=project)
            across = (replace(one, kind=kind.name) for kind in KINDS.values() for one in kind.across_sessions(touching))
            for position, lifecycle in enumerate(corrected(across, self._corrections)):
                self._add_entity(author, lifecycle.sessions[0], _LATE + position, lifecycle)
        self._execute("DELETE FROM changed_projects WHERE owner = ?", (self._owner,))
        self._settle_ideas()
        self._link_forks()

    def _settle(self, row: int, decision: LinkedDecision, project: int, rank: int, episodes: StoredEpisodes) -> None:
        watched: dict[int, int] = {}

        def following(one: LinkedDecision) -> Iterator[DerivedEpisode]:
            keys, least = concerns(one)
            watched.update(dict.fromkeys(map(number, keys), least))
            return episodes.following(one, keys, least)

        settled = settle(decision, following, self._event)
        author = self._remove_settled(row)
        entity = self._add_entity(author, decision.session, rank, decision_kind.lifecycle(settled), decision.is_listed)
        if not decision.is_rejected:
            self._add_links(author, decision.session, links(settled, self._event))
        linked = settled.linked.without_work() if settled.linked == decision else settled.linked
        self._execute(
            "UPDATE decisions SET settled = 1, successor = ?, entity = ?, body = ? WHERE row = ?",
            (settled.superseded_by, entity, pack(replace(settled, linked=linked, transitions=())), row),
        )
        self._many("INSERT INTO concerns VALUES (?, ?, ?, ?)", [(key, project, row, n) for key, n in watched.items()])

    def _remove_settled(self, row: int) -> str:
        self._execute("DELETE FROM concerns WHERE decision = ?", (row,))
        self._remove(author := f"decision {row}")
        return author

    def _settle_ideas(self) -> None:
        for project, found in ideas.outdated(self._database, self._store, self._corrections):
            self._remove(author := f"ideas {number(f'{self._owner} {project}')}")
            for rank, (mention, lifecycle) in enumerate(found):
                self._add_entity(author, mention.session, rank, lifecycle)

    def _link_forks(self) -> None:
        self._remove(author := f"forks {self._owner}")
        sessions = {session.id: session for session in self._store.sessions()}
        for name, session in sessions.items():
            if session.relation == "fork" and session.parent in sessions:
                first = [episode.ref for episode in self._store.episodes(name)[:1]]
                self._add_links(author, name, fork_link(session, sessions[session.parent], *first))

    # Rows

    def _remove(self, author: str) -> None:
        self._execute("DELETE FROM transitions WHERE entity IN (SELECT id FROM entities WHERE author = ?)", (author,))
        self._execute("DELETE FROM entities WHERE author = ?", (author,))
        self._execute("DELETE FROM edges WHERE author = ?", (author,))

    def _add_entity(
        self, author: str, session: str | None, rank: int, lifecycle: Lifecycle, listed: bool = True
    ) -> int:
        body = msgspec.msgpack.encode(replace(lifecycle, transitions=[], actions=[], sessions=[], aliases=()))
        row = (self._owner, author, self._number(session) if session else 0, rank, lifecycle.kind, listed, body)
        entity = self._execute("INSERT INTO entities VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        times = tables.known_times(lifecycle.transitions, self._event)
        steps = enumerate(zip(lifecycle.transitions, times, strict=True))
        self._many(
            "INSERT INTO transitions VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(entity, n, step.state, step.rule, " ".join(step.refs), step.time, known) for n, (step, known) in steps],
        )
        return entity

    def _add_links(self, author: str, session: str, found: Iterable[Link]) -> None:
        for link in found:
            edge = link.edge
            known = max([tables.instant(edge.time), *(known_at(ref, self._event) for ref in edge.evidence)])
            ends = (number(edge.source), number(edge.target))
            row = (self._owner, author, self._number(session), *ends, known, tables.pack_link(link))
            self._execute("INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?, ?)", row)
