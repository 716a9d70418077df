"""What the networks that read a session learn from: wording, roles, ties and listing."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from sessionmem.derive.reader import ROLES, USERS_ROLES, Passage, grouping, signals
from sessionmem.derive.reader.network import BUCKETS, WORDING_STEP, Array, Model, table
from sessionmem.derive.reader.sheet import Sheet
from training import singles
from training.fitting import Arrays, Cases
from training.labels import says
from training.sessions import FIELDS, Labelled, Part

_RARE = ("idea", *ROLES[USERS_ROLES])
_UNMARKED = 0.1  # the weight of a real message as no refusal: few are, but none is marked
_CHOICE = FIELDS.index("choice")


def roles_of(one: Labelled, part: Part) -> tuple[Array, Array]:
    """Each passage's roles, and the weight of each. Real labels do not mark the user's answers."""
    decisions, marked = one.labels.decisions, np.asarray(part.marks.any(axis=0))
    is_open, is_idle = np.array([(d.state == "mentioned", not d.files) for d in decisions], bool).reshape(-1, 2).T
    sorts = [part.marks[these, _CHOICE].any(axis=0) for these in (is_open, is_idle)]
    roles = np.column_stack([*marked[:4], part.ideas, *sorts, part.constraints, *marked[4:]])
    weights = np.ones(roles.shape, np.float32)
    weights[:, [ROLES.index("open"), ROLES.index("idle")]] = marked[_CHOICE, :, None]
    if not one.labels.invented:
        is_user = np.array([passage.place == "user" for passage in part.passages])
        weights[is_user, ROLES.index("yes") :] = 0, _UNMARKED, _UNMARKED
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
            regression = LogisticRegression(
                C=0.3 if name in _RARE else 0.05,
                solver="liblinear",
                dual=True,
                intercept_scaling=5,
                tol=0.1,
                random_state=0,
            )
            fitted.append(regression.fit(self._grams[kept], role[kept], weights[kept] * np.where(role[kept], 3, 1)))
        steps = np.column_stack([one.coef_[0] for one in fitted]) / WORDING_STEP
        biases = np.array([one.intercept_[0] for one in fitted], np.float32)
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
