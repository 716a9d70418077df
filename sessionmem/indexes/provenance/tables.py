"""The tables of the provenance index, and how records are packed into them."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
import zstandard

from sessionmem.derive.corrections import CONFIRMED, CORRECTED
from sessionmem.derive.session import Lookup
from sessionmem.derive.work import Transition
from sessionmem.store.rows import digest

T = TypeVar("T")

SCHEMA = """
-- What an episode's events say and do. It is kept so that a new turn has only its own episode read again.
CREATE TABLE readings (
    episode INTEGER PRIMARY KEY, owner INT NOT NULL, session TEXT NOT NULL, stamp TEXT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX readings_session ON readings (owner, session);

-- `project` is the `number` of the owner's project. `place` orders a project's episodes by time.
CREATE TABLE episodes (
    id INTEGER PRIMARY KEY, owner INT NOT NULL, session TEXT NOT NULL, position INT NOT NULL, project INT NOT NULL,
    place TEXT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX episodes_session ON episodes (owner, session, position);
CREATE TABLE keys (key INT NOT NULL, project INT NOT NULL, episode INT NOT NULL, PRIMARY KEY (key, project, episode))
    WITHOUT ROWID;
CREATE INDEX keys_episode ON keys (episode);

-- A decision is settled again when a later episode of its project changes that has `least` of its `concerns`.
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

-- One row for each thing in each session. `author` names what derived the row: a session, a decision or a project.
CREATE TABLE entities (
    id INTEGER PRIMARY KEY, owner INT NOT NULL, author TEXT NOT NULL, session TEXT NOT NULL, rank TEXT NOT NULL,
    kind TEXT NOT NULL, listed INT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX entities_author ON entities (owner, author);
CREATE INDEX entities_kind ON entities (owner, kind, session);

-- `time` is when the step began, and `known` when the transcript showed its result.
CREATE TABLE transitions (
    entity INT NOT NULL, position INT NOT NULL, state TEXT NOT NULL, rule TEXT NOT NULL, refs TEXT NOT NULL,
    time TEXT, known TEXT NOT NULL, PRIMARY KEY (entity, position)
) WITHOUT ROWID;
CREATE INDEX transitions_time ON transitions (known);

CREATE TABLE edges (
    owner INT NOT NULL, author TEXT NOT NULL, session TEXT NOT NULL, rank TEXT NOT NULL,
    source TEXT NOT NULL, target TEXT NOT NULL, known TEXT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX edges_author ON edges (owner, author);
CREATE INDEX edges_session ON edges (owner, session);
CREATE INDEX edges_source ON edges (owner, source);
CREATE INDEX edges_target ON edges (owner, target);
CREATE INDEX edges_time ON edges (owner, known);
"""
LISTED = "IN (SELECT value FROM json_each(?))"


def number(text: str) -> int:
    return digest(text.encode())


def listed(values: object) -> str:
    """The parameter for `LISTED`."""
    return msgspec.json.encode(values).decode()


def pack(record: object) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(record), 1)


def unpack(body: bytes, type: type[T]) -> T:
    return msgspec.msgpack.decode(zstandard.decompress(body), type=type)


@cache
def decoder(type: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(type)


def known_at(ref: str, event: Lookup) -> str:
    """When an event's result arrived. It is empty for an event with no time, which is known at every moment."""
    found = event(ref.partition(".")[0])
    return (found.ended or found.time or "") if found else ""


def known_times(transitions: Sequence[Transition], event: Lookup) -> list[str]:
    """When each transition was known.

    A correction is about the past, so it holds from when its state was first reached, or else from the last transition.
    """
    times: list[str] = []
    for transition in transitions:
        if transition.rule in (CORRECTED, CONFIRMED):
            same = (time for time, other in zip(times, transitions, strict=False) if other.state == transition.state)
            times.append(next(same, max(times, default="")))
        else:
            times.append(known_at(transition.refs[0], event) if transition.refs else "")
    return times
