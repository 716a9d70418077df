"""Ranking the decisions that a question may mean, and saying so when none is more than similar."""

from collections.abc import Sequence
from math import exp, log

from msgspec.structs import replace

from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance
from sessionmem.answers.search.ranked import Ranked
from sessionmem.answers.search.routing import ranking
from sessionmem.answers.trace.candidates import Contender, Passage, best_passage, contenders, restated
from sessionmem.answers.trace.question import Question, shows_premise
from sessionmem.answers.trace.story import Findings
from sessionmem.indexes.semantic.models import Embedder, embedder
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text import prose

_HITS = 40
_SHORTLIST = 10
_MOST_LEADS = 4
_RIVAL_GAP = 2.5  # log odds
_WITHIN_REACH = 2.5  # log odds; the model's reading of a decision does not make up for more
_SURE = 1.5  # log odds; below them an answer names the words that it lacks
_BENEFIT = 0.4  # log odds; a paraphrase is seldom sure, so its answer is marked as loose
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


def ask(workspace: Workspace, filters: Filters, provenance: Provenance, text: str) -> Findings:
    found = ranking(workspace, text, replace(filters, kind=("user", "assistant", "edit")), _HITS)
    question, hits = Question(text, found.rarities), [hit for hit in found.hits if hit.event.is_evidence]
    weighed = weigh_up(workspace, provenance, question, hits)
    best = next(iter(weighed), None)
    texts = [*best.talk, best.code] if best else []
    unmatched = tuple((question.lacking_names(*texts) or question.lacking(*texts)) if best else ())
    if best is None or (confidence := _confidence(best, question)) < 0:
        told = (hit for hit in hits if hit.coverage and not question.is_repeated_by(hit.event.text))
        leads = tuple(hit.event.cite(hit.passage) for hit in told)[:_MOST_LEADS]
        return Findings(leads=leads, unmatched=unmatched, warnings=found.warnings)
    first, decisions = best.decision, [restated(best, question)]
    for rival in weighed[1:]:
        other = rival.decision
        same_work = any({*other.core} & {*decision.core} or other.id == decision.id for decision in decisions)
        apart = other.episode != first.episode or (other.extracted and rival.signals["choice"] > 0.3)
        if best.score - rival.score < _RIVAL_GAP and _confidence(rival, question) >= 0 and apart and not same_work:
            decisions.append(other)
    unmatched = unmatched or tuple(question.lacking(decisions[0].choice.text, *first.statements, *first.setting))
    return Findings(
        decisions=tuple(decisions),
        matches=best.matches,
        answer=best_passage(best, question),
        unmatched=unmatched if confidence < _SURE else (),
        warnings=found.warnings,
    )


def weigh_up(
    workspace: Workspace, provenance: Provenance, question: Question, hits: Sequence[Ranked]
) -> list[Contender]:
    """The likeliest decisions, best first. Only these few are read by the model."""
    found = contenders(provenance, question, hits)
    for one in found:
        one.signals = measure(one, question, hits)
    found = _ordered(found, by_meaning=False)[:_SHORTLIST]
    if found and any(hit.similarity is not None for hit in hits) and (model := embedder(workspace.config)):
        first = _ordered(found, by_meaning=True)[0].score
        found = [one for one in found if first - one.score < _WITHIN_REACH]
        compare(model, provenance, question, found)
        return _ordered(found, by_meaning=True)
    return found


def _confidence(one: Contender, question: Question) -> float:
    """The log odds that a decision is evidence for what was asked, and not merely the most similar thing there is."""
    if question.asks_why and one.signals["unfounded"]:
        return float("-inf")
    by_meaning = "meaning" in one.signals
    if question.asks_why:
        return weighed(one, WHY, by_meaning=by_meaning)
    return weighed(one, OPEN, by_meaning=by_meaning) + _BENEFIT


def _ordered(found: list[Contender], *, by_meaning: bool) -> list[Contender]:
    for one in found:
        one.score = weighed(one, RANK, by_meaning=by_meaning)
        one.signals["rank"] = one.score / 10
    return sorted(found, key=lambda one: -one.score)


def weighed(one: Contender, weights: Weights, *, by_meaning: bool) -> float:
    return sum(pair[not by_meaning] * one.signals.get(name, 0) for name, pair in weights.items())


def measure(one: Contender, question: Question, hits: Sequence[Ranked]) -> dict[str, float]:
    """The signals that need no model."""
    decision, choice, near = one.decision, one.decision.choice, (*one.passages, *one.before)
    talk, code, report = one.talk, one.code, decision.report.text if decision.report and decision.is_done else ""
    named = [*one.decision.statements, *(other.text for other in choice.alternatives)]
    together = [named, [choice.text, report, code[:_CODE]], *([passage.text] for passage in near)]
    # Words that stand together count fully; those scattered over a decision's talk and code, half.
    words = (question.coverage(*talk, code) + max(question.coverage(*texts) for texts in together)) / 2
    nameless = question.lacking_names(*talk, code, *(passage.hit.event.text for passage in one.around))
    also_ran = hits[_ALSO_RAN].score if len(hits) > _ALSO_RAN else 0
    return {
        "bias": 1,
        "own hits": _share(list(one.owned), hits),
        "episode's hits": _share(one.around, hits),
        "hit's lead": max((passage.hit.score - also_ran for passage in near), default=-also_ran),
        "hit's meaning": max((passage.hit.similarity or 0 for passage in near), default=0),
        "words": words,
        "why": question.asks_why * words,
        "deed": question.coverage(code, report),
        "gap": question.gap(*talk, code, *(passage.hit.event.text for passage in near)),
        "gap in the choice": question.gap(*one.decision.statements, *one.decision.setting),
        "unknown words": question.unknown(*talk, code),
        "size": log(1 + len(prose.topic(" ".join(talk)))) / 5,  # Long talk holds many words by chance.
        "reason": choice.reason is not None,
        "sort": _is_the_sort(one, question) * max((passage.strength for passage in near), default=0),
        "remark": choice.rule == "remark",
        "choice": question.coverage(*one.decision.statements),
        "abandoned": decision.abandoned and not question.asks_after_idea,
        "unfounded": bool(nameless) or not shows_premise(question.text, decision, talk),
    }


def compare(model: Embedder, provenance: Provenance, question: Question, found: Sequence[Contender]) -> None:
    """Add each decision's closeness to the question, and what the question loses with the words that it lacks."""
    rests = [question.without_lacking(*one.talk, one.code) if question.asks_why else question.text for one in found]
    questions = list(dict.fromkeys([question.text, *rests]))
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


def _is_the_sort(one: Contender, question: Question) -> bool:
    """Whether the decision is what the question asks after: an idea, a deed, a plan or a return."""
    decision, choice = one.decision, one.decision.choice
    return (
        (question.asks_after_idea and (not decision.is_done or decision.abandoned or decision.withdrawal is not None))
        or (question.asks_after_deed and decision.is_done)
        or (question.asks_after_plan and choice.deferred)
        or (question.asks_after_return and (choice.rule == "withdrawal" or any(e.via == "git" for e in decision.edits)))
    )
