"""What the reader's networks are given: a passage's n-grams, its surroundings, and its relation to another."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from sessionmem.derive.dialogue import cues
from sessionmem.derive.reader import PLACES, ROLES, USERS_ROLES, Passage
from sessionmem.derive.reader.network import BUCKETS, Array, Signals, chance, hashed
from sessionmem.derive.reader.sheet import Sheet, ends, group_max, shifted, signed_log, unit
from sessionmem.derive.work import Edit, topic_of
from sessionmem.text import words

TIES = ("choice", "problem", "reason", "alternative", "yes", "no", "told", "kin")
"""What a passage can be to a choice.

`told`: any of the first three. `kin`: the same, given that the passage belongs to some decision.
"""

_CODE = re.compile(r"`[^`]*`|(?<![^\s`])\S*(?:\w[_/]\w|\w\.[a-z]|[a-z][A-Z])\S*")
_TOKEN = re.compile(rf"[{words.UNSPACED}]|[^\W\d{words.UNSPACED}]+(?:'\w+)?|\d+|[?:,;—→(]")
_MOST_TOKENS = 60
_RELATED = 64  # passages that are weighed against each choice
NO = -8.0  # log odds


def grams(passages: Sequence[Passage]) -> list[list[int]]:
    """The buckets of each passage's words and pairs of words, its opening, and the words of its heading."""
    said = [_TOKEN.findall(words.fold(_CODE.sub(" CODE ", p.text)).replace("’", "'"))[:_MOST_TOKENS] for p in passages]
    found = []
    for row, (passage, tokens) in enumerate(zip(passages, said, strict=True)):
        own = {
            *tokens,
            *map(" ".join, pairwise(["^", *tokens, "$"])),
            f"^^ {' '.join(tokens[:2])}",
            f"@{passage.place}",
        }
        own.update(f"{token[:4]}~" for token in tokens if len(token) > 4)
        if passage.place == "user":
            own.update([f"user {gram}" for gram in own])
        if passage.under:
            own.update(f"under {token}" for token in said[row - passage.under][:6])
        found.append(sorted(hashed(gram) % BUCKETS for gram in own))
    return found


def of_passages(sheet: Sheet, wording: Array, edits: Sequence[Edit]) -> Signals:
    """For the roles. Being restated, and sharing words with the edits, tell more than a passage's wording does."""
    alike, said = sheet.likeness(sheet.row), chance(wording)
    choice = said[:, ROLES.index("choice")]
    later = sheet.message[None, :] > sheet.message[:, None]
    earlier = later.T
    delivered = sheet.place >= PLACES.index("commit")
    views = [later, earlier, later & sheet.is_user, earlier & sheet.is_user, delivered & (later | earlier)]
    restating = np.where(later | earlier, alike**2, 0)
    answer = np.minimum(ends(sheet.turn)[1] + 1, sheet.size - 1)  # the user's next words
    answered = sheet.is_user[answer] & (answer > sheet.row)
    answer_wording = group_max(wording, sheet.message)[answer]
    return {
        "wording": wording,
        "traits": sheet.traits,
        "wording before": shifted(wording, -1, sheet.message, NO)[:, :5],
        "wording after": shifted(wording, 1, sheet.message, NO)[:, :5],
        "wording of the lead": wording[sheet.lead, : USERS_ROLES.start],
        "wording of the paragraph": group_max(wording, sheet.paragraph)[:, 4 : USERS_ROLES.start],
        "wording of the message": group_max(wording, sheet.message)[:, :5],
        "wording of the answer": np.where(answered[:, None], answer_wording, NO),
        "likeness": np.column_stack([np.where(view, alike, 0).max(axis=1) for view in views]),
        "restated": np.log1p(np.column_stack([restating.sum(axis=1), restating @ said[:, :5] * 4])),
        "restated as a choice": (restating * choice).max(axis=1) ** 0.5,
        "like the answer": alike[sheet.row, answer] * answered,
        "like the request": alike[sheet.row, ends(sheet.turn)[0]],
        "named by the answer": sheet.names(answer, sheet.row) * answered,
        "the answer names an item": sheet.naming[answer].any(axis=1) * answered * (sheet.label > 0),
        "names an item": sheet.naming.any(axis=1),
        "work after the answer": sheet.traits[answer, -6] * answered,
        "rarity": (sheet.vectors * sheet.rarity).sum(axis=1)
        / (sheet.vectors.sum(axis=1) + 0.1)
        / np.log(sheet.size + 20),
        "like the edits": _like_edits(sheet, edits),
    }


def of_users(sheet: Sheet, measured: Signals) -> Signals:
    """For the roles that only a user's passage has. They have few labels, so they get few signals."""
    rules = [passage.place == "user" and bool(cues.RULE.search(passage.text)) for passage in sheet.passages]
    few = {name: measured[name] for name in ("wording", "traits", "likeness", "names an item")}
    return few | {"worded as a rule": np.array(rules)}


def _like_edits(sheet: Sheet, edits: Sequence[Edit]) -> Array:
    """How much of each passage some edit holds: one of the next few, of the last few, any later, any earlier."""
    calls = [list(own) for _, own in groupby(edits, key=lambda edit: edit.event)]
    if not calls:
        return np.zeros((sheet.size, 6))
    terms = [topic_of(own) for own in calls]
    held = sheet.holding(terms)
    share, cosine = sheet.vectors**2 @ (held > 0).T, sheet.vectors @ unit(held).T
    following = np.asarray(np.searchsorted([own[0].event for own in calls], sheet.event, "right"))
    ahead = np.arange(len(calls)) - following[:, None]
    views = [(ahead >= 0) & (ahead < 3), (ahead < 0) & (ahead >= -8), ahead >= 0, ahead < 0]
    return np.column_stack(
        [*((share * view).max(axis=1) for view in views), *((cosine * v).max(axis=1) for v in views[2:])]
    )


def related(sheet: Sheet, choices: Array) -> tuple[Array, Array, Signals]:
    """Each of the choices paired with the passages that may bear on it: the two rows of each pair, and its signals."""
    alike = sheet.likeness(choices)
    each = np.arange(len(choices))[:, None]
    # What is like the choice's restatements and its paragraph is about the same thing, though it may share no word.
    kin = np.where(alike > 0.2, alike**2, 0) * sheet.chance("choice") ** 0.5
    kin += 0.3 * (sheet.paragraph == sheet.paragraph[choices, None])
    around = unit(8 * kin @ sheet.vectors) @ sheet.vectors.T
    turns, rows = sheet.turn - sheet.turn[choices, None], sheet.row - choices[:, None]
    answering = sheet.is_user & (np.abs(turns - 0.5) < 2) & (sheet.row - sheet.first < 3)
    nearness = alike + around + 1.5 / (2 + np.abs(rows)) + 0.4 * answering
    nearness += 0.2 * chance(sheet.roles[:, :4]).max(axis=1) / (1 + np.abs(turns))
    nearness[each[:, 0], choices] = -1
    best = np.argsort(-nearness, axis=1, kind="stable")[:, : min(_RELATED, sheet.size - 1)]
    a, b = np.repeat(choices, best.shape[1]), best.ravel()
    same_message, turn = sheet.message[a] == sheet.message[b], turns[each, best].ravel()
    pair = np.column_stack([alike[each, best].ravel(), around[each, best].ravel()])
    return (
        a,
        b,
        {
            "roles of the choice": sheet.roles[a],
            "traits of the choice": sheet.traits[a],
            "roles": sheet.roles[b],
            "traits": sheet.traits[b],
            "likeness": np.column_stack([pair, pair**0.5]),
            "likeness of the best": np.repeat(alike.max(axis=1), best.shape[1]),
            "likeness beside": np.column_stack(
                [shifted(around.T, by, sheet.message).T[each, best].ravel() for by in (-1, 1)]
            ),
            "likeness of the paragraph": group_max(alike.T, sheet.paragraph).T[each, best].ravel(),
            "likeness of the message": group_max(alike.T, sheet.message).T[each, best].ravel(),
            "likeness of the lead": around[each, sheet.lead[best]].ravel(),
            "rank": np.log1p(np.tile(np.arange(best.shape[1]), len(choices))),
            "together": np.column_stack(
                [same_message, sheet.paragraph[a] == sheet.paragraph[b], sheet.lead[a] == sheet.lead[b]]
            ),
            "leads": np.column_stack([sheet.lead[a] == b, sheet.lead[b] == a]),
            "another item": same_message & (sheet.label[a] != sheet.label[b]) & (sheet.label[a] * sheet.label[b] > 0),
            "next": (b - a)[:, None] == [-2, -1, 1, 2],
            "turn": turn[:, None] == [-1, 0, 1, 2],
            "message": (sheet.message[b] - sheet.message[a])[:, None] == [-1, 1, 2],
            "distance": np.column_stack(
                [signed_log(apart) for apart in (b - a, turn, sheet.edits[b] - sheet.edits[a])]
            ),
            "between": np.column_stack(
                [np.log1p(np.abs(done[b] - done[a])) for done in (sheet.commits, sheet.failures)]
            ),
            "names": np.column_stack([sheet.names(b, a), sheet.names(a, b), sheet.naming[b].any(axis=1)]),
        },
    )
