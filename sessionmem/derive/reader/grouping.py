"""Finding each passage's roles, and gathering the restatements of one choice into a group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sessionmem.derive.dialogue import cues
from sessionmem.derive.reader import PLACES, signals
from sessionmem.derive.reader.network import Array, Model, Signals, chance
from sessionmem.derive.reader.sheet import Sheet
from sessionmem.derive.work import Edit

_POSSIBLE = 0.05  # the chance from which a passage may state a choice
_MOST_POSSIBLE = 250
_MOST_FELLOWS = 7
_ANOTHER_WAY = 0.25  # the likeness below which a choice after a failure is a new one
_FIRM = 0.2  # the chance from which a statement counts as one of a set of its own
_KIN = 0.5  # the mean chance, over a group's members, from which a passage joins it


class Group(NamedTuple):
    """The passages that state one choice, best first, and for every passage the chance of each of `signals.TIES`."""

    rows: Array
    ties: Array

    def tie(self, name: str) -> Array:
        return self.ties[:, signals.TIES.index(name)]


def assign_roles(sheet: Sheet, edits: Sequence[Edit], model: Model) -> None:
    """Fill in the passages' `roles`."""
    wording = model.wording(signals.grams(sheet.passages))
    measured = signals.of_passages(sheet, wording, edits)
    users = np.where(sheet.is_user[:, None], model.odds("user's roles", signals.of_users(sheet, measured)), signals.NO)
    odds = np.column_stack([model.odds("roles", measured), users])
    for passage, row in zip(sheet.passages, np.clip(odds * 8, -127, 127).round().astype(np.int8), strict=True):
        passage.roles = row.tobytes()


def possible(sheet: Sheet) -> Array:
    """The rows that may state a choice, the likeliest first. No option does if the user named another."""
    answer = sheet.following
    picks = (sheet.chance("yes")[answer] > 0.5) & sheet.naming[answer].any(axis=1) & (answer > sheet.row)
    strength = sheet.chance("choice") * ~(picks & (sheet.label > 0) & ~sheet.names(answer, sheet.row))
    return np.argsort(-strength, kind="stable")[: min(_MOST_POSSIBLE, int((strength >= _POSSIBLE).sum()))]


def ties(sheet: Sheet, rows: Array, model: Model) -> Array:
    """For each of these choices, each passage and each of `signals.TIES`, its chance."""
    found = np.zeros((len(rows), sheet.size, len(signals.TIES)), np.float32)
    if len(rows) and sheet.size > 1:
        _, others, measured = signals.related(sheet, rows)
        found[np.repeat(np.arange(len(rows)), len(others) // len(rows)), others] = chance(model.odds("ties", measured))
    return found


def group_of(sheet: Sheet, rows: Array, own_ties: Array) -> Group:
    """The members' ties are averaged. The first counts as much as the strongest, and none has a say about itself."""
    weights = sheet.chance("choice")[rows] ** 2
    weights[0] = weights.max() + 1e-6
    says = weights[:, None] * (rows[:, None] != sheet.row)
    return Group(rows, (says[:, :, None] * own_ties).sum(axis=0) / (says.sum(axis=0)[:, None] + 1e-9))


def around(sheet: Sheet, row: int, model: Model) -> Group:
    """A passage at the head of the group that it is in, or else alone."""
    fellows = np.flatnonzero((sheet.group == sheet.group[row]) & (sheet.group >= 0) & (sheet.row != row))
    rows = np.array([row, *fellows[np.argsort(-sheet.chance("choice")[fellows], kind="stable")][:_MOST_FELLOWS]])
    return group_of(sheet, rows, ties(sheet, rows, model))


def groups(sheet: Sheet, model: Model) -> list[Group]:
    """Each possible choice joins the group that it is most akin to, or begins one. The strongest come first."""
    rows = possible(sheet)
    tied, strength = ties(sheet, rows, model), sheet.chance("choice")[rows]
    kin = tied[:, rows, signals.TIES.index("kin")]
    kin = np.where(np.minimum(kin, kin.T) > 0, (kin + kin.T) / 2, np.maximum(kin, kin.T))
    kin *= ~_apart(sheet, rows)
    members = np.zeros((len(rows), len(rows)), np.float32)  # by group, the weight of each
    count = 0
    for one in range(len(rows)):
        fits = members[:count] @ kin[one] / members[:count].sum(axis=1)
        best = int(fits.argmax()) if count and fits.max() >= _KIN else count
        members[best, one], count = strength[one] ** 2, max(count, best + 1)
    parts = (part for own in members[:count] > 0 for part in _chains(sheet, rows, np.flatnonzero(own)))
    return [group_of(sheet, rows[own], tied[own]) for own in sorted(parts, key=min)]


def _chains(sheet: Sheet, rows: Array, own: Array) -> list[Array]:
    """A group with two sets of restatements that share no word is two groups. Lone passages stay with the first."""
    linked = sheet.vectors[rows[own]] @ sheet.vectors[rows[own]].T > 0
    reach = np.linalg.matrix_power(linked | np.eye(len(own), dtype=bool), len(own))
    firm = sheet.chance("choice")[rows[own]] >= _FIRM
    sets = [reach[first] for first in np.unique(reach.argmax(axis=1))]
    others = [one for one in sets if len(set(sheet.message[rows[own[one & firm]]].tolist())) > 1][1:]
    return [own[~np.any(others, axis=0)], *(own[one] for one in others)] if others else [own]


def _apart(sheet: Sheet, rows: Array) -> Array:
    """The pairs that are two attempts: an edit and the report that it failed lie between, and their words differ."""
    reports = np.zeros(sheet.size, int)
    for row in np.flatnonzero((np.diff(sheet.edits, prepend=sheet.edits[0]) > 0) & ~sheet.is_user).tolist():
        reports[row] = bool(cues.FAILED.search(sheet.passages[row].text))
    attempt = (np.cumsum(reports) - reports)[rows]
    return np.asarray((attempt[:, None] != attempt) & (sheet.likeness(rows)[:, rows] < _ANOTHER_WAY))


def of_groups(sheet: Sheet, found: Sequence[Group]) -> Signals:
    """For whether a group is a decision of its own, and no chore or repeat."""
    strength, best = sheet.chance("choice"), np.array([group.rows[0] for group in found])
    held = np.zeros((len(found), sheet.size), np.float32)
    for place, group in enumerate(found):
        held[place, group.rows] = strength[group.rows]
    tied = np.stack([group.ties for group in found])
    mass, share = held.sum(axis=1), held / held.sum(axis=1, keepdims=True)
    stronger = np.tri(len(found), k=-1)
    kin, restates = (tied[:, :, signals.TIES.index(name)] @ share.T for name in ("kin", "choice"))
    words = share @ sheet.vectors
    near = np.abs(sheet.turn[best, None] - sheet.turn[best]) <= 1
    return {
        "roles": sheet.roles[best],
        "traits": sheet.traits[best],
        "mean roles": share @ sheet.roles,
        "size": np.log([(len(group.rows), len(set(sheet.event[group.rows].tolist()))) for group in found]),
        "mass": np.log(mass),
        "places": held @ (sheet.place[:, None] == np.arange(len(PLACES))) > 0,
        "ties": tied.max(axis=1),
        "repeats": np.column_stack(
            [(one * stronger).max(axis=1) for one in (kin, kin.T, restates, restates.T, words @ words.T)]
        ),
        "stronger nearby": np.log1p((stronger * near) @ mass),
        "stronger in the message": np.log1p((stronger * (sheet.message[best, None] == sheet.message[best])) @ mass),
        "share of the mass nearby": mass / (near @ mass),
    }
