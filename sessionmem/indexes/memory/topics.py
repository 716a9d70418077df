"""What a user's words are about, and whether they change something, in a form that is compared for many at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sessionmem.derive.facts import AKIN, Reading, Statement, asked
from sessionmem.derive.facts.statements import SUBJECTS

TOPIC = np.dtype(
    [
        ("lasting", "<f4"),  # the highest chance among its clauses
        ("corrects", "<f4"),
        ("revises", "<f4"),  # that one clause does both
        ("single", "<f4"),  # that it is on a matter which has one value at a time
        ("own", "<f4"),  # that it says something lasting which no other entry says
        ("standing", "<f4"),  # how much that matters whatever the topic, from 0 to 1
        ("focus", "<i2", 2),  # the start and end of the clause that is likeliest to change something
        ("subjects", "u1", len(SUBJECTS)),  # their chances, in 255ths
    ],
    align=True,
)
Topics = NDArray[Any]
"""One `TOPIC`, or many."""

_AKIN = np.array([[1 if one == other else 0.4 * (other in AKIN[one]) for other in SUBJECTS] for one in SUBJECTS], "f4")
_PASSING = 0.1  # what the subjects of a clause count for that says nothing lasting
_OF_A_REPLY = 0.4  # how likely an assistant's or a tool's words are to say something lasting of the user
_VITAL = {"allergy": 1.0, "medication": 0.9, "health": 0.9, "access": 0.9, "diet": 0.8}
_ALWAYS, _FIRM, _NEARLY, _NOTED = 0.7, 0.5, 0.4, 0.3  # the standing of other facts, and of a passage that may be one
_NEARLY_ALWAYS = 0.2  # the chance from which it may


def of_passage(text: str, start: int, reading: Reading) -> bytes:
    """The passage begins at `start` in the message that was read."""
    clauses = [clause for clause in reading.clauses if start <= clause.start < start + len(text)]
    if not clauses:
        return _packed({})
    lasting = max(clause.lasting for clause in clauses)
    subjects: dict[str, float] = {}
    for clause in clauses:
        for name, chance in clause.subjects.items():
            subjects[name] = max(subjects.get(name, 0), chance * (clause.lasting + _PASSING) / (lasting + _PASSING))
    stated = [
        (at, at + len(quote)) for said in reading.statements if (at := text.find(quote := said.quotes[0][1])) >= 0
    ]
    missed = [one for one in clauses if not any(a < one.end - start and one.start - start < b for a, b in stated)]
    focus = max(clauses, key=lambda clause: clause.corrects * (clause.lasting + _PASSING))
    return _packed(
        subjects,
        lasting=lasting,
        corrects=max(clause.corrects for clause in clauses),
        revises=max(clause.corrects * clause.lasting for clause in clauses),
        single=max(clauses, key=lambda clause: clause.lasting).single,
        own=max((clause.lasting for clause in missed), default=0),
        standing=_NEARLY * any(clause.always * clause.lasting >= _NEARLY_ALWAYS for clause in missed),
        focus=(focus.start - start, min(focus.end - start, len(text))),
    )


def of_reply(text: str) -> bytes:
    return _packed(asked(text), lasting=_OF_A_REPLY)


def of_statement(said: Statement) -> bytes:
    claim = said.claim
    _, single, corrects, *_ = claim.manner or (1, 0, 0)
    corrects *= said.source == "user"  # An application says so with `replaces`.
    if claim.always:
        standing = _VITAL.get(claim.subjects[0] if claim.subjects else "", _ALWAYS)
    elif said.source == "application":
        standing = claim.is_instruction * (_FIRM if claim.kind == "constraint" else _NOTED)
    else:
        standing = _FIRM * (claim.is_instruction or claim.kind == "constraint")
    subjects = dict(zip(claim.subjects, claim.chances, strict=True))
    return _packed(subjects, lasting=1, own=1, single=single, corrects=corrects, revises=corrects, standing=standing)


def _packed(subjects: Mapping[str, float], **fields: object) -> bytes:
    topic = np.zeros((), TOPIC)
    topic["subjects"] = np.round(255 * chances(subjects))
    for name, value in fields.items():
        topic[name] = value
    return topic.tobytes()


def chances(subjects: Mapping[str, float]) -> NDArray[np.float32]:
    """In the order of `SUBJECTS`."""
    return np.array([subjects.get(name, 0) for name in SUBJECTS], np.float32)


def subjects_of(topics: Topics) -> NDArray[np.float32]:
    return np.asarray(topics["subjects"] / np.float32(255))


def overlap(subjects: NDArray[np.float32], wanted: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each row of chances, the chance that it is about one of the wanted subjects, or one akin to it."""
    return np.asarray(np.einsum("ij,j->i", subjects, _AKIN @ wanted))
