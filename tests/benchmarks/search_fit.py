"""Fits `scoring.WEIGHTS`: `python -m tests.benchmarks.search_fit DATA [--archives DIR]`. Needs scipy.

It maximises the softmax probability of a labelled answer among each question's candidates, leaving out those marked
`held_out`, and prints the weights with four-fold cross-validated figures.
"""

from collections import defaultdict
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

from sessionmem.answers.search import scoring
from sessionmem.answers.search.ranked import why_not_original
from tests.benchmarks.search_quality import arguments, collections

NAMES = [name for part in scoring.WEIGHTS.values() for name in part]
LOGITS_IN_A_SCORE = 10
SHRINKAGE = 4e-4
FOLDS = 4
SUITE_WEIGHTS = {"Codex": 4, "Codex 2": 4, "Claude, ChatGPT": 3, "stories": 2, "LoCoMo": 1}  # LoCoMo is far larger.
PENALTIES = {"call", "lookup", "reasoning or plan", "announcement", "length", "very short", "very long"}
FLOORS = {"words": 1, "meaning": 1.2, "verbatim": 3, "order": 2}  # These must count, however few questions need them.


class Case(NamedTuple):
    suite: str
    signals: np.ndarray  # a row for each candidate; the last column says whether it is not an original
    right: np.ndarray
    needed: int  # 0 if any one answer is enough


def measured(archive, question, mode):
    seen, measure = [], scoring.measure

    def listening(query, candidates, surroundings):
        seen.append((candidates, measure(query, candidates, surroundings)))
        return seen[-1][1]

    with patch.object(scoring, "measure", listening):
        archive.search(question.ask, 1, mode)
    for candidates, rows in seen[-1:]:
        table = [
            [*map(row.get, NAMES), bool(why_not_original(r.event))] for r, row in zip(candidates, rows, strict=True)
        ]
        right = np.array([candidate.event.ref in question.answers for candidate in candidates])
        yield Case(question.suite, np.array(table, float), right, len(question.answers) * question.needs_all)


def fit(cases, mode):
    cases = [case for case in cases if case.right.any()]
    table, right = np.concatenate([c.signals for c in cases]), np.concatenate([c.right for c in cases])
    sizes = [len(case.right) for case in cases]
    starts, case_of = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(cases)), sizes)
    found, needs_all = np.add.reduceat(right * 1.0, starts), np.array([case.needed > 0 for case in cases])
    counts = np.array([SUITE_WEIGHTS[case.suite] for case in cases], float)
    counts *= np.array([case.right.sum() / case.needed if case.needed else 1 for case in cases]) / counts.sum()

    def loss(weights):
        logits = table @ weights
        logits -= np.maximum.reduceat(logits, starts)[case_of]
        odds = np.exp(logits)
        total, of_right = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts) + 1e-30
        losses = np.log(total) - np.where(needs_all, np.add.reduceat(logits * right, starts) / found, np.log(of_right))
        target = np.where(needs_all[case_of], right / found[case_of], odds * right / of_right[case_of])
        slope = table.T @ ((odds / total[case_of] - target) * counts[case_of])
        return counts @ losses + SHRINKAGE * weights @ weights, slope + 2 * SHRINKAGE * weights

    floors = FLOORS | ({"meaning": 0} if mode == "lexical" else {})
    bounds = [(None, 0) if name in PENALTIES else (floors.get(name, 0), None) for name in NAMES] + [(None, 0)]
    return minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x


def cross_validate(cases, mode):
    marks = defaultdict(list)
    for fold in range(FOLDS):
        weights = fit([case for number, case in enumerate(cases) if number % FOLDS != fold], mode)
        for case in cases[fold::FOLDS]:
            right = case.right[np.argsort(-case.signals @ weights)]
            marks[case.suite].append((right[0], right[:5].any(), min(right[:10].sum() / (case.needed or 1), 1)))
    for suite, rows in marks.items():
        first, five, recall = np.mean(rows, axis=0)
        print(f"# {mode}, {suite}: n {len(rows)}, hit@1 {first:.3f}, hit@5 {five:.3f}, recall@10 {recall:.3f}")


def main():
    args, cases = arguments(__doc__), {"auto": [], "lexical": []}
    for archive, _, questions in collections(args):
        for mode, own in cases.items():
            own += [case for q in questions if q.suite in SUITE_WEIGHTS for case in measured(archive, q, mode)]
    for mode, own in cases.items():
        cross_validate(own, mode)
    columns = [(fit(own, mode) / LOGITS_IN_A_SCORE).round(2).tolist() for mode, own in cases.items()]
    pairs = dict(zip(NAMES, zip(*columns, strict=True), strict=False))
    print({part: {name: pairs[name] for name in names} for part, names in scoring.WEIGHTS.items()})


if __name__ == "__main__":
    main()
