"""Fits the weights in `trace/ranking.py`: `python -m tests.benchmarks.trace_fit DATA [--archives DIR]`. Needs scipy.

It prints one column of each table: that for a model, or with SESSIONMEM_MODEL=none the other. Ranking maximises the
softmax probability of a right decision, and answering is a logistic regression on the first decision. The held-out
questions are left alone, and the figures come from fits that leave each question's project out.
"""

from collections import Counter
from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from sessionmem.answers.trace import ranking
from sessionmem.answers.trace.candidates import restated
from sessionmem.answers.trace.story import evidence
from tests.benchmarks.tracing import Question, arguments, collections, whole

SHRINKAGE = 0.04
FOLDS = 8
PARTLY = 0.15  # what a decision is worth if the passage is only its further evidence, or if its state is wrong
PENALTIES = {"gap", "gap in the choice", "size", "abandoned", "remark", "unfounded", "lost meaning", "unknown words"}
CEILINGS = {"unfounded": -3}  # It must count, however few questions need it.
FALSE_ANSWER = 1.5  # its cost, where that of a miss is 1
STRANGER = 0.2  # the weight of a question about another project; there are many, and most are easy


class Case(NamedTuple):
    question: Question
    asks_why: bool
    signals: list  # of each decision
    worth: np.ndarray

    def table(self, names):
        return np.array([[row.get(name, 0) for name in names] for row in self.signals], float)

    def first(self, ranking):
        """The signals of the decision that these weights put first, and its worth."""
        scores = self.table(ranking.RANK) @ ranking
        place = np.argmax(scores)
        return self.signals[place] | {"rank": scores[place] / 10}, self.worth[place]


def measured(archive, question, event):
    seen, weigh_up = [], ranking.weigh_up

    def listening(workspace, provenance, wording, hits):
        found = weigh_up(workspace, provenance, wording, hits)
        seen.append((wording, found, [provenance.settled(restated(one, wording)).state for one in found]))
        return []

    def worth(one, wording, state):
        decision = restated(one, wording)
        right = {said.ref for said in evidence(decision, one.matches)[:3] if question.is_answered_by(event(said.ref))}
        stating = 1 if right & {decision.choice.ref, decision.choice.what.ref} else PARTLY * bool(right)
        if "state" in question.label:
            return stating * (1 if question.label["state"] == state else PARTLY)
        return stating * (1 if state != "mentioned" or wording.asks_after_idea else PARTLY)

    with patch.multiple(ranking, weigh_up=listening, _WITHIN_REACH=float("inf")):
        archive.trace(question.ask)
    for wording, found, states in seen:
        if found:
            worths = np.array([worth(one, wording, state) for one, state in zip(found, states, strict=True)])
            yield Case(question, wording.asks_why, [one.signals for one in found], worths)


def minimised(loss, names, ceilings=()):
    """Each weight keeps the sign that its signal's meaning gives it."""
    bounds = [(None, None) if name == "bias" else (None, 0) if name in PENALTIES else (0, None) for name in names]
    bounds = [(None, ceilings[name]) if name in ceilings else bound for name, bound in zip(names, bounds, strict=True)]
    shrinkage = np.array([SHRINKAGE * (name != "bias") for name in names])

    def shrunk(weights):
        value, slope = loss(weights)
        return value + shrinkage @ weights**2, slope + 2 * shrinkage * weights

    return minimize(shrunk, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds).x


def fit_ranking(cases):
    tables = [(case.table(ranking.RANK), case.worth) for case in cases if case.worth.any()]

    def loss(weights):
        value, slope = 0, 0
        for table, worth in tables:
            chances = softmax(table @ weights)
            right = chances * worth + 1e-12
            value, slope = value - np.log(right.sum()), slope + table.T @ (chances - right / right.sum())
        return value, slope

    return minimised(loss, ranking.RANK, CEILINGS)


def fit_answering(cases, ranking, asks_why):
    """A wrong first decision for a question that has an answer counts less than a false answer."""
    names, rows = ranking.WHY if asks_why else ranking.OPEN, []
    for case in cases:
        first, worth = case.first(ranking)
        if case.asks_why == asks_why and not (asks_why and first["unfounded"]):
            right = worth > 0
            cost = 1 if right else PARTLY if case.question.label else FALSE_ANSWER
            cost *= STRANGER if case.question.suite == "other projects" else 1
            rows.append(([first.get(name, 0) for name in names], right, cost))
    table, right, costs = map(np.array, zip(*rows, strict=True))

    def loss(weights):
        odds = table @ weights
        return costs @ (np.logaddexp(0, odds) - right * odds), table.T @ (costs * (expit(odds) - right))

    return minimised(loss, names)


def fit(cases):
    ranking = fit_ranking(cases)
    return ranking, fit_answering(cases, ranking, True), fit_answering(cases, ranking, False)


def outcome(case, ranking, why, other):
    first, worth = case.first(ranking)
    names, weights = (ranking.WHY, why) if case.asks_why else (ranking.OPEN, other)
    least = 0 if case.asks_why else -ranking._BENEFIT
    answers = [first.get(name, 0) for name in names] @ weights >= least and not (case.asks_why and first["unfounded"])
    if not case.question.label:
        return "false answer" if answers else "abstains"
    return "missed" if not answers else "found" if worth else "another"


def cross_validate(cases):
    projects = [name for name, _ in Counter(case.question.project for case in cases).most_common()]
    outcomes = Counter()
    for fold in range(FOLDS):
        left_out = set(projects[fold::FOLDS])
        weights = fit([case for case in cases if case.question.project not in left_out])
        outcomes.update((c.question.suite, outcome(c, *weights)) for c in cases if c.question.project in left_out)
    for suite in dict.fromkeys(case.question.suite for case in cases):
        print(f"# {suite}:", ", ".join(f"{name} {n}" for (own, name), n in sorted(outcomes.items()) if own == suite))


def main():
    cases = []
    for archive, asked in collections(arguments(__doc__)):
        event = cache(partial(whole, archive))
        cases += [case for q in asked if "held out" not in q.suite for case in measured(archive, q, event)]
    cross_validate(cases)
    for names, weights in zip((ranking.RANK, ranking.WHY, ranking.OPEN), fit(cases), strict=True):
        print(dict(zip(names, weights.round(1).tolist(), strict=True)))


if __name__ == "__main__":
    main()
