"""The tables of the provenance index, how records are packed into them, and how episodes are found again."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import TypeVar

import msgspec
import zstandard
from msgspec.structs import astuple

from sessionmem.derive import annotations
from sessionmem.derive.corrections import CONFIRMED, CORRECTED, NOTE_KIND
from sessionmem.derive.dialogue import Dialogue
from sessionmem.derive.graph import Edge, Link, Node
from sessionmem.derive.reach import REACH, Index
from sessionmem.derive.records import DerivedEpisode, LinkedDecision, Lookup, Reading
from sessionmem.derive.work import Transition, Work
from sessionmem.model import Episode, Note, Session, StoredEvent
from sessionmem.store import LISTED, Database, Store, listed
from sessionmem.store.event_query import milliseconds
from sessionmem.store.rows import digest

T = TypeVar("T")

SCHEMA = """
-- `session` is the store's row number, and `project` the `number` of the owner's project. `place` orders a project's
-- episodes by time. While `stamp` holds, the events need not be read again: `body` has what they say and do, or in a
-- session with corrections `reading` has.
CREATE TABLE episodes (
    id INTEGER PRIMARY KEY, owner INT NOT NULL, session INT NOT NULL, position INT NOT NULL, project INT NOT NULL,
    place TEXT NOT NULL, stamp TEXT NOT NULL, body BLOB NOT NULL, reading BLOB
);
CREATE INDEX episodes_session ON episodes (session, position);
CREATE TABLE keys (key INT NOT NULL, project INT NOT NULL, episode INT NOT NULL, PRIMARY KEY (key, project, episode))
    WITHOUT ROWID;
CREATE INDEX keys_episode ON keys (episode);

-- What came of each episode, and under episode 0 of the session. It holds while the store has the same `revision`.
CREATE TABLE outcomes (
    session INT NOT NULL, episode INT NOT NULL, revision INT NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (session, episode)
) WITHOUT ROWID;

-- What the reader made of each stretch of a session, which begins at the event `first`. `stamp` is of what it read.
CREATE TABLE stretches (
    owner INT NOT NULL, session INT NOT NULL, first INT NOT NULL, stamp INT NOT NULL, body BLOB NOT NULL,
    UNIQUE (session, first)
);

-- A decision is settled again when a later episode of its project changes that has `least` of its `concerns`.
-- `body` has what settling adds to the decision in its episode.
CREATE TABLE decisions (
    row INTEGER PRIMARY KEY, owner INT NOT NULL, id TEXT NOT NULL, episode INT NOT NULL, position INT NOT NULL,
    settled INT NOT NULL DEFAULT 0, successor TEXT, entity INT, body BLOB
);
CREATE INDEX decisions_id ON decisions (owner, id);
CREATE INDEX decisions_episode ON decisions (episode);
CREATE INDEX decisions_successor ON decisions (owner, successor) WHERE successor IS NOT NULL;
CREATE INDEX decisions_unsettled ON decisions (owner) WHERE NOT settled;
CREATE TABLE concerns (
    key INT NOT NULL, project INT NOT NULL, decision INT NOT NULL, least INT NOT NULL,
    PRIMARY KEY (key, project, decision)
) WITHOUT ROWID;
CREATE INDEX concerns_decision ON concerns (decision);
CREATE TABLE changed_projects (owner INT NOT NULL, project INT NOT NULL, PRIMARY KEY (owner, project));

CREATE TABLE titles (session INTEGER PRIMARY KEY, owner INT NOT NULL, text TEXT NOT NULL, model TEXT NOT NULL);

-- What each session tells its project of commits and pull requests, and the keys by which it asks what others tell.
CREATE TABLE shared (
    owner INT NOT NULL, session INT NOT NULL, key INT NOT NULL, time TEXT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX shared_key ON shared (key, time);
CREATE INDEX shared_session ON shared (session);
CREATE TABLE asked (
    owner INT NOT NULL, session INT NOT NULL, key INT NOT NULL, outdated INT NOT NULL, PRIMARY KEY (session, key)
) WITHOUT ROWID;
CREATE INDEX asked_key ON asked (key, outdated);
CREATE INDEX asked_outdated ON asked (owner) WHERE outdated;

-- Each session's mentions of ideas and its deeds. `anywhere`: it has no folder. Their lifecycles are in `entities`,
-- as of the `stamp` of all that bears on a project's.
CREATE TABLE ideas (
    session INTEGER PRIMARY KEY, owner INT NOT NULL, project TEXT NOT NULL, anywhere INT NOT NULL, stamp INT NOT NULL,
    mentions BLOB, deeds BLOB NOT NULL
);
CREATE TABLE settled_ideas (
    owner INT NOT NULL, project TEXT NOT NULL, stamp INT NOT NULL, PRIMARY KEY (owner, project)
);

-- One row for each thing in each session. `author` names what derived the row: a session, a decision or a project.
-- A pinned idea's has the session 0.
CREATE TABLE entities (
    id INTEGER PRIMARY KEY, owner INT NOT NULL, author TEXT NOT NULL, session INT NOT NULL, rank INT NOT NULL,
    kind TEXT NOT NULL, listed INT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX entities_author ON entities (author);
CREATE INDEX entities_kind ON entities (owner, kind, session);

-- `time` is when the step began, and `known` the millisecond in which the transcript showed its result.
CREATE TABLE transitions (
    entity INT NOT NULL, position INT NOT NULL, state TEXT NOT NULL, rule TEXT NOT NULL, refs TEXT NOT NULL,
    time TEXT, known INT NOT NULL, PRIMARY KEY (entity, position)
) WITHOUT ROWID;
CREATE INDEX transitions_time ON transitions (known);

-- `source` and `target` are the `number`s of node ids.
CREATE TABLE edges (
    owner INT NOT NULL, author TEXT NOT NULL, session INT NOT NULL, source INT NOT NULL, target INT NOT NULL,
    known INT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX edges_author ON edges (author);
CREATE INDEX edges_session ON edges (session);
CREATE INDEX edges_source ON edges (source);
CREATE INDEX edges_target ON edges (target);
CREATE INDEX edges_time ON edges (known);
"""
ALWAYS, NEVER = -(2**62), 2**62
_KEPT = 512  # episodes in memory
_Placed = tuple[str, int]  # an episode's place and id


def number(text: str) -> int:
    return digest(text.encode())


def pack(record: object) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(record), 1)


def unpack(body: bytes, type: type[T]) -> T:
    return msgspec.msgpack.decode(zstandard.decompress(body), type=type)


def pack_link(link: Link) -> bytes:
    """Values without their names, since edges are many and small."""
    edge = link.edge
    return msgspec.msgpack.encode([astuple(link.source), astuple(link.target), edge.kind, edge.time, edge.evidence])


def unpack_link(body: bytes) -> Link:
    *ends, kind, time, evidence = msgspec.msgpack.decode(body)
    source, target = (Node(**dict(zip(Node.__struct_fields__, end, strict=True))) for end in ends)
    edge = Edge(source=source.id, target=target.id, kind=kind, time=time, evidence=tuple(evidence))
    return Link(source, edge, target)


def instant(time: str | None) -> int:
    """What has no time is known at every moment."""
    return milliseconds(time) if time else ALWAYS


def known_at(ref: str, event: Lookup) -> int:
    """When an event's result arrived."""
    found = event(ref.partition(".")[0])
    return instant(found.ended or found.time) if found else ALWAYS


def known_times(transitions: Sequence[Transition], event: Lookup) -> list[int]:
    """When each transition was known.

    A correction is about the past, so it holds from when its state was first reached, or else from the last transition.
    """
    times: list[int] = []
    for transition in transitions:
        if transition.rule in (CORRECTED, CONFIRMED):
            same = (time for time, other in zip(times, transitions, strict=False) if other.state == transition.state)
            times.append(next(same, max(times, default=ALWAYS)))
        else:
            times.append(known_at(transition.refs[0], event) if transition.refs else ALWAYS)
    return times


def messages(store: Store, session: str) -> list[StoredEvent]:
    return list(store.query().in_session(session).of_kind("user", "assistant").own().events("session"))


def corrected_sessions(store: Store, notes: Iterable[Note]) -> list[str]:
    events = (store.event(note.subject.partition(".")[0]) for note in notes if note.kind == NOTE_KIND)
    return [event.session for event in events if event]


def annotations_of(store: Store, session: str) -> list[annotations.Annotation]:
    """Oldest first."""
    return [msgspec.convert(note.body, annotations.Annotation) for note in store.notes(annotations.NOTE_KIND, session)]


def reading_stamp(session: Session, episode: Episode) -> str:
    """It changes whenever the episode's reading might."""
    return f"{episode.revision} {session.producer} {session.cwd}"


class StoredEpisodes:
    """One owner's. It remembers what it has read, so make a new one after writing."""

    def __init__(self, database: Database, owner: int) -> None:
        self._execute, self._owner = database.execute, owner
        self.get = lru_cache(_KEPT)(self._read)
        self._holding, self._marked = cache(self._with_key), cache(self._by_marks)

    def _read(self, episode: int) -> DerivedEpisode | None:
        row = self._execute("SELECT body FROM episodes WHERE id = ? AND owner = ?", (episode, self._owner)).fetchone()
        return unpack(row[0], DerivedEpisode) if row else None

    def reading(self, session: Session, episode: Episode, *, work: bool = True) -> Reading | None:
        """The stored reading, unless the episode has changed since. Its work is most of what there is to unpack."""
        sql = "SELECT coalesce(reading, body) FROM episodes WHERE id = ? AND owner = ? AND stamp = ?"
        row = self._execute(sql, (episode.id, self._owner, reading_stamp(session, episode))).fetchone()
        if row is None:
            return None
        parts = unpack(row[0], dict[str, msgspec.Raw])
        done = msgspec.msgpack.decode(parts["work"], type=Work) if work else Work()
        return Reading(episode.id, msgspec.msgpack.decode(parts["dialogue"], type=Dialogue), done)

    def of_session(self, session: int) -> list[DerivedEpisode]:
        sql = "SELECT id FROM episodes WHERE +owner = ? AND session = ? ORDER BY position"
        return list(self._each(sql, self._owner, session))

    def touching(self, keys: Iterable[str], project: int | None = None) -> list[DerivedEpisode]:
        """Those with any of the keys, in one project or in all, oldest first."""
        sql = f"""SELECT id FROM episodes WHERE +owner = ? AND id IN (
                      SELECT episode FROM keys WHERE key {LISTED} AND project = coalesce(?, project)) ORDER BY place"""
        return list(self._each(sql, self._owner, listed(map(number, keys)), project))

    def following(self, decision: LinkedDecision, keys: Iterable[str], least: int) -> Iterator[DerivedEpisode]:
        """The decision's own episode, and then the later ones of its project that have `least` of the keys.

        Under each key, those within reach come. Of the rest, only those that remove its lines or revert it.
        """
        from sessionmem.derive.decisions.standing import marks

        yield from filter(None, [self.get(decision.episode)])
        sql = "SELECT project, place FROM episodes WHERE id = ?"
        for project, place in self._execute(sql, (decision.episode,)).fetchall():
            holding, found = {key: self._holding(project, key) for key in keys}, set[_Placed]()
            for key, (rows, _) in holding.items():
                start = bisect_right(rows, (place, decision.episode))
                found.update(rows[start : start + REACH])
                if decision.edits and start + REACH < len(rows):
                    found.update(self._marked(project, key).following(marks(decision), rows[start].__le__))
            for row in sorted(found):
                if (least == 1 or sum(row in own for _, own in holding.values()) >= least) and (
                    one := self.get(row[1])
                ):
                    yield one

    def _with_key(self, project: int, key: str) -> tuple[list[_Placed], set[_Placed]]:
        sql = "SELECT place, id FROM keys CROSS JOIN episodes ON id = episode WHERE key = ? AND keys.project = ?"
        rows = sorted(self._execute(sql, (number(key), project)))
        return rows, set(rows)

    def _by_marks(self, project: int, key: str) -> Index[_Placed]:
        from sessionmem.derive.decisions.standing import marks_in

        return Index(self._holding(project, key)[0], lambda row: marks_in(one) if (one := self.get(row[1])) else ())

    def _each(self, sql: str, *parameters: object) -> Iterator[DerivedEpisode]:
        return filter(None, (self.get(episode) for (episode,) in self._execute(sql, parameters).fetchall()))
