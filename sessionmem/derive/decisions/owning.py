"""Which edits were made for a choice: a network weighs shared words, order, and what other choices have a claim."""

import re
from bisect import bisect_left, bisect_right
from functools import cache, cached_property, partial
from typing import get_args

import numpy as np

from sessionmem.derive import grouped
from sessionmem.derive.dialogue import Choice, Dialogue, Rule
from sessionmem.derive.reader.network import Array, Model, Signals, chance, quietly
from sessionmem.derive.reader.sheet import signed_log
from sessionmem.derive.work import Edit, Work, is_outside, is_prose, is_test, topic_of
from sessionmem.text import prose

_OWNS, _BESIDE_BEST = 0.32, 0.65  # the chance from which a batch is a choice's, and its least share of the best one's
_BACK, _AHEAD = 3, 8  # turns around a statement
_MOST_BATCHES = 80
_SCRATCH = re.compile(r"^/(?:private/)?(?:tmp|var/folders)/|/\.(?:claude|codex)/(?:plans|projects|memories)/")
_PLAN = re.compile(r"(?i)(?:^|/)\.?(?:plans?|planning|thoughts|brainstorm\w*)/.{,999}\.md$|(?:^|[/_-])plan\.md$")
_FAR = 50


class Owners:
    """A session's edits in batches: those of one file, turn and attempt that share their commit or their undoing."""

    def __init__(self, dialogue: Dialogue, work: Work) -> None:
        self._dialogue, self._work = dialogue, work
        self._starts = [turn.start for turn in dialogue.turns]
        edits = [edit for edit in work.edits if not _SCRATCH.search(edit.path)]
        tries = partial(bisect_left, [said.event for said in dialogue.failures])
        batches = grouped(
            edits, lambda e: (self.turn(e.event), tries(e.event), e.path, e.committed_in, not e.reverted_by)
        )
        self.batches = list(batches.values())
        self.turns = np.array([key[0] for key in batches], int)
        self._plans = np.array([bool(_PLAN.search(key[2])) for key in batches], bool)  # They carry nothing out.
        self._calls = sorted({edit.event for edit in edits})
        self._commits = sorted({commit.event for commit in work.commits})
        self._words = cache(lambda batch: topic_of(self.batches[batch]))
        self._near, self._fit = cache(self._near_batches), cache(self._word_fit)
        self._claim = cache(self._claimed_batches)

    @quietly
    def edits(self, choice: Choice, model: Model) -> list[Edit]:
        batches = self._near(choice)
        if not len(batches):
            return []
        chances = chance(model.odds("owning", self.signals(choice)[1]))[:, 0]
        within = self._same_attempt(choice, batches)
        chances *= within | (chances[within].max(initial=0) < _OWNS)
        own = batches[chances >= max(_OWNS, _BESIDE_BEST * chances.max())]
        return sorted((edit for batch in own for edit in self.batches[batch]), key=lambda edit: edit.place)

    def signals(self, choice: Choice) -> tuple[Array, Signals]:
        """The batches that lie near the choice's statements, and their signals. There must be some."""
        batches, fit = self._near(choice), self._fit(choice)
        turns, order = self.turns[batches], self._order(choice, batches)
        together = turns[:, None] == turns
        commits = np.array([self.batches[batch][0].committed_in or "" for batch in batches])
        same_commit = (commits[:, None] == commits) & (commits != "")
        rival_fit, rival_order, rivals = self._rivals(choice, batches)
        own = [
            *(choice.rule == rule for rule in get_args(Rule)),
            choice.deferred,
            choice.idle,
            choice.declined,
            np.log1p(len(choice.stated)),
        ]
        return batches, {
            "fit": fit,
            "fit of the best": np.broadcast_to(fit.max(axis=0), fit.shape),
            "share of the best": fit / (fit.max(axis=0) + 0.05),
            "fit of the turn": (together[:, :, None] * fit).max(axis=1),
            "fit of the commit": (same_commit[:, :, None] * fit).max(axis=1)[:, :2],
            "order": order,
            "nearest": np.broadcast_to(order.min(axis=0)[:4], (len(batches), 4)),
            "rivals": np.column_stack(
                [rival_fit, fit[:, :3] - rival_fit, rival_order, order[:, :2] - rival_order, rivals]
            ),
            "batch": self._traits[batches],
            "company": np.log1p(np.column_stack([together.sum(axis=1), same_commit.sum(axis=1)])),
            "code nearby": np.tile(1 - self._traits[batches, 1].mean(), len(batches)),
            "choice": np.tile(own, (len(batches), 1)),
        }

    def _same_attempt(self, choice: Choice, batches: Array) -> Array:
        """Which batches lie after the last failure before the choice, and before it failed too or was withdrawn.

        A test that was written for an earlier attempt serves this one as well.
        """
        said, failures = self._said(choice), [failure.event for failure in self._dialogue.failures]
        start = max((event for event in failures if event <= said[0]), default=0)
        later = [one for one in self._dialogue.decisions if one.made.event > choice.made.event]
        ends = [one.made.event for one in later if one.rule == "withdrawal"]
        ends += [one.made.event for one in later if one.made.event in failures and one.made.event > said[-1]]
        firsts, end = [self.batches[batch][0] for batch in batches], min(ends, default=np.inf)
        return np.array([(start < edit.event or is_test(edit.path)) and edit.event < end for edit in firsts])

    def has_batches(self, choice: Choice) -> bool:
        return bool(len(self._near(choice)))

    def turn(self, event: int) -> int:
        """The number of the turn that an event lies in."""
        return max(bisect_right(self._starts, event) - 1, 0)

    def _said(self, choice: Choice) -> list[int]:
        return sorted({said.event for said in (choice.made, *choice.stated)})

    def _near_batches(self, choice: Choice) -> Array:
        apart = self.turns[:, None] - [self.turn(event) for event in self._said(choice)]
        distance = np.where(apart < 0, -apart / _BACK, apart / _AHEAD).min(axis=1)
        distance[self._plans] = np.inf
        return np.sort(np.argsort(distance, kind="stable")[: min(int((distance <= 1).sum()), _MOST_BATCHES)])

    @cached_property
    def _traits(self) -> Array:
        undoing = {edit.reverted_by for edit in self._work.edits}
        rows = [
            (
                *(test(own[0].path) for test in (is_test, is_prose, is_outside)),
                *(own[0].change == change for change in ("add", "write", "delete")),
                own[0].reverted_by is not None,
                own[0].committed_in is not None,
                own[0].via == "git" or own[0].ref in undoing,
                self._dialogue.turns[turn].agrees,
                *np.log1p([len(own), sum(len(edit.added) for edit in own), sum(len(edit.removed) for edit in own)]),
            )
            for own, turn in zip(self.batches, self.turns, strict=True)
        ]
        return np.array(rows, np.float32)

    def _word_fit(self, choice: Choice) -> Array:
        """How much of the choice's words each batch has, and how much of its path and its commit the choice has."""
        batches, messages = self._near(choice), {commit.ref: commit.subject for commit in self._work.commits}
        stated = " ".join(said.text for said in (choice.what, *choice.stated))
        told = " ".join([stated, *(said.text for said in (choice.problem, *choice.reasons, *choice.context) if said)])
        headline, named, terms = prose.topic(choice.text), prose.topic(stated), sorted(prose.topic(told))
        held = np.array([[term in self._words(batch) for term in terms] for batch in batches], np.float32)
        rarity = np.log((len(batches) + 3) / (held.sum(axis=0) + 1))
        weights = np.array([[term in own for term in terms] for own in (named, headline, terms)]) * rarity
        cover = held @ (weights / (weights.sum(axis=1, keepdims=True) + 1)).T
        rows = []
        for batch, shared in zip(batches, held @ weights[0], strict=True):
            edit = self.batches[batch][0]
            name, turn = edit.path.rpartition("/")[2], self._dialogue.turns[self.turns[batch]]
            around = [name.partition(".")[0], edit.path, messages.get(edit.committed_in or "", "")]
            around += [said.text if said else "" for said in (turn.said, turn.reply)]
            shares = [len(words & named) / (len(words) + 1) for words in map(prose.topic, around)]
            rows.append([shared / (len(self._words(batch)) + 20) ** 0.5, name in stated, name in told, *shares])
        return np.column_stack([cover, rows])

    def _order(self, choice: Choice, batches: Array) -> Array:
        """How many edits, turns and commits lie between each batch and the statements before and after it."""
        said, rows = self._said(choice), []
        refs = {quote.ref for quote in choice.stated}
        for own in (self.batches[batch] for batch in batches):
            first, last = own[0].event, own[-1].event
            before, after = [e for e in said if e <= last][-1:], [e for e in said if e >= first][:1]
            gaps = [(before[0], first) if before else None, (last, after[0]) if after else None]
            row = [
                max(bisect_left(marks, gap[1] + shift) - bisect_right(marks, gap[0]), 0) if gap else _FAR
                for marks, shift in ((self._calls, 0), (self._starts, 1), (self._commits, 0))
                for gap in gaps
            ]
            turn = self.turn(first)
            there = sum(self.turn(event) == turn for event in said)
            marks = [not before, not after, own[0].committed_in in refs, there, self.turn(choice.what.event) == turn]
            rows.append([*row, *marks, turn - self.turn(choice.made.event)])
        table = np.array(rows, np.float32)
        return np.column_stack(
            [np.log1p(np.minimum(table[:, :-1], _FAR)), table[:, 2:6] == 0, signed_log(table[:, -1])]
        )

    def _rivals(self, choice: Choice, batches: Array) -> tuple[Array, Array, Array]:
        """Of the other choices that are stated in a batch's turn: the best fit, the nearest, and how many."""
        fit, order = np.zeros((len(batches), 3)), np.full((len(batches), 2), np.log1p(_FAR))
        rivals, own = np.zeros(len(batches)), {said.place for said in choice.stated}
        near = set(self.turns[batches].tolist())
        for number, (other, turns) in enumerate(self._claims):
            if not turns.isdisjoint(near) and own.isdisjoint(said.place for said in other.stated):
                claimed, their_fit, their_order = self._claim(number)
                here, there = np.nonzero(batches[:, None] == claimed)
                fit[here] = np.maximum(fit[here], their_fit[there])
                order[here] = np.minimum(order[here], their_order[there])
                rivals[here] += 1
        return fit, order, np.log1p(rivals)

    def _claimed_batches(self, number: int) -> tuple[Array, Array, Array]:
        """The batches of the turns in which a choice is stated, with their fit and their order."""
        choice, turns = self._claims[number]
        batches = self._near(choice)
        own = np.isin(self.turns[batches], list(turns))
        if not own.any():
            return batches[own], np.zeros((0, 3)), np.zeros((0, 2))
        return batches[own], self._fit(choice)[own, :3], self._order(choice, batches[own])[:, :2]

    @cached_property
    def _claims(self) -> list[tuple[Choice, set[int]]]:
        return [(one, {self.turn(event) for event in self._said(one)}) for one in self._dialogue.decisions]
