"""Answering a question: ranking the decisions that it may mean, and saying so when none is more than similar."""

from collections.abc import Sequence

from msgspec.structs import replace

from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance
from sessionmem.answers.search import Ranked, ranking
from sessionmem.answers.trace import signals
from sessionmem.answers.trace.candidates import Contender, best_passage, contenders, restated
from sessionmem.answers.trace.targets import Findings
from sessionmem.answers.trace.wording import Wording
from sessionmem.indexes.semantic import embedder
from sessionmem.pipeline.workspace import Workspace

_HITS = 40
_SHORTLIST = 10
_MOST_LEADS = 4
_RIVAL_GAP = 2.5  # log odds
_WITHIN_REACH = 2.5  # log odds; the model's reading of a decision does not make up for more
_SURE = 1.5  # log odds; below them an answer names the words that it lacks
_BENEFIT = 0.4  # log odds; a paraphrase is seldom sure, and its answer is then marked as loose


def ask(workspace: Workspace, filters: Filters, provenance: Provenance, question: str) -> Findings:
    found = ranking(workspace, question, replace(filters, kind=("user", "assistant", "edit")), _HITS)
    wording, hits = Wording(question, found.rarities), [hit for hit in found.hits if hit.event.is_evidence]
    weighed = weigh_up(workspace, provenance, wording, hits)
    best = next(iter(weighed), None)
    texts = [*best.talk, best.code] if best else []
    unmatched = tuple((wording.lacking_names(*texts) or wording.lacking(*texts)) if best else ())
    if best is None or (confidence := _confidence(best, wording)) < 0:
        told = (hit for hit in hits if hit.coverage and not wording.is_repeated_by(hit.event.text))
        leads = tuple(hit.event.cite(hit.passage) for hit in told)[:_MOST_LEADS]
        return Findings(leads=leads, unmatched=unmatched, warnings=found.warnings)
    decisions = [restated(best, wording)]
    for rival in weighed[1:]:
        same_work = any(
            {*rival.decision.core} & {*decision.core} or rival.decision.id == decision.id for decision in decisions
        )
        apart = rival.decision.episode != best.decision.episode or (
            rival.decision.extracted and rival.signals["choice"] > 0.3
        )
        if best.score - rival.score < _RIVAL_GAP and _confidence(rival, wording) >= 0 and apart and not same_work:
            decisions.append(rival.decision)
    unmatched = unmatched or tuple(
        wording.lacking(decisions[0].choice.text, *best.decision.statements, *best.decision.setting)
    )
    return Findings(
        decisions=tuple(decisions),
        matches=best.matches,
        answer=best_passage(best, wording),
        unmatched=unmatched if confidence < _SURE else (),
        warnings=found.warnings,
    )


def weigh_up(workspace: Workspace, provenance: Provenance, wording: Wording, hits: Sequence[Ranked]) -> list[Contender]:
    """The likeliest decisions, best first. Only these few are read by the model."""
    found = contenders(provenance, wording, hits)
    for one in found:
        one.signals = signals.measure(one, wording, hits)
    found = _ordered(found, by_meaning=False)[:_SHORTLIST]
    if found and any(hit.similarity is not None for hit in hits) and (model := embedder(workspace.config)):
        first = _ordered(found, by_meaning=True)[0].score
        found = [one for one in found if first - one.score < _WITHIN_REACH]
        signals.compare(model, provenance, wording, found)
        return _ordered(found, by_meaning=True)
    return found


def _confidence(one: Contender, wording: Wording) -> float:
    """The log odds that a decision is evidence for what was asked, and not merely the most similar thing there is."""
    if wording.asks_why and one.signals["unfounded"]:
        return float("-inf")
    by_meaning = "meaning" in one.signals
    if wording.asks_why:
        return signals.weighed(one, signals.WHY, by_meaning=by_meaning)
    return signals.weighed(one, signals.OPEN, by_meaning=by_meaning) + _BENEFIT


def _ordered(found: list[Contender], *, by_meaning: bool) -> list[Contender]:
    for one in found:
        one.score = signals.weighed(one, signals.RANK, by_meaning=by_meaning)
        one.signals["rank"] = one.score / 10
    return sorted(found, key=lambda one: -one.score)
