"""What is measured of a decision for a question, and the fitted weights that turn it into a rank and a confidence."""

from collections.abc import Sequence
from math import exp, log

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.search import Ranked
from sessionmem.answers.trace import premises
from sessionmem.answers.trace.candidates import Contender, Passage
from sessionmem.answers.trace.wording import Wording
from sessionmem.indexes.semantic import Embedder
from sessionmem.text import prose

Weights = dict[str, tuple[float, float]]
"""Each signal's weight with a model and without. `tests/benchmarks/trace_fit.py` prints these tables."""

RANK: Weights = {
    "own hits": (0.3, 0.2),
    "episode's hits": (0.0, 0.5),
    "deed": (2.7, 2.6),
    "why": (2.4, 3.5),
    "gap": (-2.3, -2.3),
    "gap in the choice": (-1.7, -2.2),
    "size": (-6.1, -3.2),
    "sort": (3.8, 2.5),
    "remark": (-2.2, -1.6),
    "choice": (0.0, 1.1),
    "abandoned": (-3.3, -3.3),
    "unfounded": (-3.0, -3.0),
    "meaning": (5.0, 0.0),
    "hit's meaning": (7.8, 0.0),
}
# The log odds that a decision answers. A "why" takes a fact for granted, so the evidence must hold that fact's words.
WHY: Weights = {
    "bias": (-4.7, -3.2),
    "words": (4.6, 5.8),
    "gap": (-0.3, -0.9),
    "reason": (0.7, 0.8),
    "hit's meaning": (4.9, 0.0),
    "lost meaning": (-4.5, 0.0),
}
# Any other question may describe its subject in words of its own.
OPEN: Weights = {
    "bias": (-1.4, 0.1),
    "rank": (3.3, 3.1),
    "unknown words": (-0.8, -3.2),
    "hit's lead": (2.1, 3.8),
    "meaning": (3.2, 0.0),
}

_LOGITS_IN_A_SCORE = 10  # Search's scores are fitted as a tenth of the log odds.
_LEAST_SHARE = 0.002
_ALSO_RAN = 9  # the hit that a lead is measured from
_CODE = 420  # characters read


def weighed(one: Contender, weights: Weights, *, by_meaning: bool) -> float:
    return sum(pair[not by_meaning] * one.signals.get(name, 0) for name, pair in weights.items())


def measure(one: Contender, wording: Wording, hits: Sequence[Ranked]) -> dict[str, float]:
    """The signals that need no model."""
    decision, choice, near = one.decision, one.decision.choice, (*one.passages, *one.before)
    talk, code, report = one.talk, one.code, decision.report.text if decision.report and decision.is_done else ""
    named = [*one.decision.statements, *(other.text for other in choice.alternatives)]
    together = [named, [choice.text, report, code[:_CODE]], *([passage.text] for passage in near)]
    # Words that stand together count fully; those scattered over a decision's talk and code, half.
    words = (wording.coverage(*talk, code) + max(wording.coverage(*texts) for texts in together)) / 2
    nameless = wording.lacking_names(*talk, code, *(passage.hit.event.text for passage in one.around))
    also_ran = hits[_ALSO_RAN].score if len(hits) > _ALSO_RAN else 0
    return {
        "bias": 1,
        "own hits": _share(list(one.owned), hits),
        "episode's hits": _share(one.around, hits),
        "hit's lead": max((passage.hit.score - also_ran for passage in near), default=-also_ran),
        "hit's meaning": max((passage.hit.similarity or 0 for passage in near), default=0),
        "words": words,
        "why": wording.asks_why * words,
        "deed": wording.coverage(code, report),
        "gap": wording.gap(*talk, code, *(passage.hit.event.text for passage in near)),
        "gap in the choice": wording.gap(*one.decision.statements, *one.decision.setting),
        "unknown words": wording.unknown(*talk, code),
        "size": log(1 + len(prose.topic(" ".join(talk)))) / 5,  # Long talk holds many words by chance.
        "reason": choice.reason is not None,
        "sort": _is_the_sort(one, wording) * max((passage.strength for passage in near), default=0),
        "remark": choice.rule == "remark",
        "choice": wording.coverage(*one.decision.statements),
        "abandoned": decision.abandoned and not wording.asks_after_idea,
        "unfounded": bool(nameless) or not premises.holds(wording.question, decision, talk),
    }


def compare(model: Embedder, provenance: Provenance, wording: Wording, found: Sequence[Contender]) -> None:
    """Add each decision's closeness to the question, and what the question loses with the words that it lacks."""
    rests = [wording.without_lacking(*one.talk, one.code) if wording.asks_why else wording.question for one in found]
    questions = list(dict.fromkeys([wording.question, *rests]))
    asked = model.embed(questions, query=True)
    kept = dict(zip(questions, (asked @ asked[0]).tolist(), strict=True))
    close = (provenance.vectors(model, [one.decision for one in found]) @ asked[0]).tolist()
    for one, meaning, rest in zip(found, close, rests, strict=True):
        one.signals |= {"meaning": meaning, "lost meaning": 1 - kept[rest]}


def _share(passages: Sequence[Passage], hits: Sequence[Ranked]) -> float:
    """The log of the chance, by search's own scores, that the answer is among these passages."""

    def odds(hit: Ranked) -> float:
        return exp(_LOGITS_IN_A_SCORE * (hit.score - hits[0].score))

    return log(sum(odds(passage.hit) for passage in passages) / sum(map(odds, hits)) + _LEAST_SHARE)


def _is_the_sort(one: Contender, wording: Wording) -> bool:
    """Whether the decision is what the question asks after: an idea, a deed, a plan or a return."""
    decision, choice = one.decision, one.decision.choice
    return (
        (wording.asks_after_idea and (not decision.is_done or decision.abandoned or decision.withdrawal is not None))
        or (wording.asks_after_deed and decision.is_done)
        or (wording.asks_after_plan and choice.deferred)
        or (wording.asks_after_return and (choice.rule == "withdrawal" or any(e.via == "git" for e in decision.edits)))
    )
