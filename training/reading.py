"""What the networks that read a session learn from: wording, roles, ties and listing."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from sessionmem.derive.reader import ROLES, STANCES, USERS_ROLES, Passage, grouping, signals
from sessionmem.derive.reader.network import BUCKETS, WORDING_STEP, Array, Model, hashed, table
from sessionmem.derive.reader.sheet import Sheet
from training import singles
from training.fitting import Arrays, Cases
from training.labels import letters, says
from training.sessions import FIELDS, Labelled, Part

_RARE = ("idea", *ROLES[USERS_ROLES])
_CHOICE = FIELDS.index("choice")


@cache
def _marks() -> dict[int, set[str]]:
    """The roles of single real passages, by the hash of a passage's `letters`. A line has a role and some hashes."""
    found: dict[int, set[str]] = {}
    for role, *hashes in map(str.split, Path(__file__).with_name("marks.txt").read_text().splitlines()):
        for own in hashes:
            found.setdefault(int(own, 16), set()).add(role)
    return found


def roles_of(one: Labelled, part: Part) -> tuple[Array, Array]:
    """Each passage's roles, and the weight of each. Invented dialogues do not mark stances."""
    decisions, marked = one.labels.decisions, np.asarray(part.marks.any(axis=0))
    is_open, is_idle = np.array([(d.state == "mentioned", not d.files) for d in decisions], bool).reshape(-1, 2).T
    sorts = [part.marks[these, _CHOICE].any(axis=0) for these in (is_open, is_idle)]
    stances = np.zeros((len(part.passages), len(STANCES)), bool)
    roles = np.column_stack([*marked[:4], part.ideas, *sorts, stances, part.constraints, *marked[4:]])
    weights = np.ones(roles.shape, np.float32)
    weights[:, [ROLES.index("open"), ROLES.index("idle")]] = marked[_CHOICE, :, None]
    if one.labels.invented:
        weights[:, np.isin(ROLES, STANCES)] = 0
    else:
        own = [_marks().get(hashed(letters(passage.text)), ()) for passage in part.passages]
        roles |= np.array([[role in given for role in ROLES] for given in own])
        roles[:, USERS_ROLES] &= np.array([passage.place == "user" for passage in part.passages])[:, None]
    return roles, weights


def _sentences() -> tuple[list[Passage], Array, Array]:
    """The single sentences of `sentences/`, with their roles and weights. They tell nothing of a decision's parts."""
    said = [Passage("", 0, "user" if one.speaker == "user" else "final", one.text, 0) for one in singles.every()]
    roles = np.array([one.role for one in singles.every()])[:, None] == np.array(ROLES)
    weights = np.isin(ROLES, _RARE)
    return said, roles, np.broadcast_to(weights, roles.shape)


class Wording:
    """A logistic regression for each role."""

    def __init__(self, sessions: Sequence[Labelled]) -> None:
        parts = [(one, part) for one in sessions if not one.is_excerpt for part in one.parts]
        said, *marked = _sentences()
        grams = [own for passages in (*(part.passages for _, part in parts), said) for own in signals.grams(passages)]
        sizes = np.array([len(own) for own in grams])
        values = (np.repeat(4 / sizes**0.5, sizes), np.concatenate(grams), np.cumsum([0, *sizes]))
        self._grams = sparse.csr_matrix(values, (len(grams), BUCKETS))
        self._roles, self._weights = map(np.concatenate, zip(*(roles_of(*both) for both in parts), marked, strict=True))
        self._folds = np.array(
            [one.fold for one, part in parts for _ in part.passages] + [s.fold for s in singles.every()]
        )

    def fit(self, without: int) -> Arrays:
        fitted = []
        for name, role, weights in zip(ROLES, self._roles.T, self._weights.T, strict=True):
            kept = (self._folds != without) & (weights > 0)
            if not role[kept].any():  # `marks.txt` knows none of this data's passages.
                fitted.append((np.zeros(BUCKETS), signals.NO))
                continue
            regression = LogisticRegression(
                C=0.3 if name in (*_RARE, *STANCES) else 0.05,
                solver="liblinear",
                dual=True,
                intercept_scaling=5,
                tol=0.1,
                random_state=0,
            )
            regression.fit(self._grams[kept], role[kept], weights[kept] * np.where(role[kept], 3, 1))
            fitted.append((regression.coef_[0], regression.intercept_[0]))
        steps = np.column_stack([own for own, _ in fitted]) / WORDING_STEP
        biases = np.array([bias for _, bias in fitted], np.float32)
        return {"wording": steps.round().clip(-127, 127).astype(np.int8), "wording bias": biases}


def roles(one: Labelled, model: Model) -> Iterator[tuple[Cases, Cases]]:
    """The cases for the roles of any passage, and those for the user's."""
    for part in one.parts:
        sheet, (marked, weights), first = Sheet(part.passages), roles_of(one, part), USERS_ROLES.start
        measured = signals.of_passages(sheet, model.wording(signals.grams(part.passages)), part.edits)
        own = [table(signals.of_users(sheet, measured)), marked[:, first:].astype(np.float32), weights[:, first:]]
        yield (
            Cases.of(one.fold, measured, marked[:, :first], weights[:, :first]),
            Cases(one.fold, *(values[sheet.is_user] for values in own)),
        )


def ties(one: Labelled) -> Iterator[Cases]:
    """Each labelled choice against the passages that may bear on it."""
    for part in one.parts:
        sheet = Sheet(part.passages)
        stating = np.flatnonzero(part.marks[:, _CHOICE].any(axis=0))
        if len(stating) and sheet.size > 1:
            a, b, measured = signals.related(sheet, stating)
            yield Cases.of(one.fold, measured, *ties_of(one, part, part.marks[:, _CHOICE, a], b))


def ties_of(one: Labelled, part: Part, owners: Array, rows: Array) -> tuple[Array, Array]:
    """What each row is to the decisions that `owners` marks for it, and the weights."""
    tied = (owners[:, None] & part.marks[:, :6, rows]).any(axis=0).T
    told = part.marks[:, :3, rows].any(axis=1)
    targets = np.column_stack([tied, *[(owners & told).any(axis=0)] * 2])
    weights = np.ones(targets.shape, np.float32)
    weights[:, -1] = np.where(part.marks[:, _CHOICE, rows].any(axis=0), 3, told.any(axis=0))
    if not one.labels.invented:
        decisions, is_user = one.labels.decisions, np.array([part.passages[row].place == "user" for row in rows])
        for tie, unmarked in (
            ("yes", [d.by == "user" for d in decisions]),
            ("no", [d.standing == "rejected" for d in decisions]),
        ):
            weights[is_user & owners[unmarked].any(axis=0), signals.TIES.index(tie)] = 0
    return targets, weights


def listing(one: Labelled, model: Model) -> Iterator[Cases]:
    """A group is a decision if its headline states a labelled one that no stronger group does."""
    unclaimed = [decision.choice for decision in one.labels.decisions]
    for part in one.parts:
        sheet = Sheet(part.passages)
        if groups := grouping.groups(sheet, model):
            claims = []
            for group in groups:
                claim = next((quotes for quotes in unclaimed if says(sheet.quote(group.rows[0]).text, quotes)), None)
                unclaimed = [quotes for quotes in unclaimed if quotes is not claim]
                claims.append(claim is not None)
            yield Cases.of(one.fold, grouping.of_groups(sheet, groups), np.array(claims))
