"""The direct answer to "was it tested?", "did we ever…?" and "what were the options?". It rests on the facts alone."""

import re

from sessionmem.derive.graph import describe
from sessionmem.derive.records import SettledDecision
from sessionmem.terminal import clip, count
from sessionmem.text import prose

_TESTED = re.compile(
    r"\W*(?:was|were|is|are|has|have|did)\b.*\b(?:tested|verified|prove[dn]|(?:we|you) (?:ever )?(?:test|verify))\b",
    re.I,
)
_EVER = re.compile(r"\W*(?:(?:did|have|had) (?:we|i|you|anyone)|(?:was|were|has|have)\b.*\bever)\b", re.I)
_OPTIONS = re.compile(r"\W*(?:what|which)\b.{0,20}\b(?:options|alternatives|approaches|choices|else)\b", re.I)
_REACHED = {
    "mentioned": "It was discussed, and no change for it is seen",
    "selected": "It was chosen, and no change for it is seen",
    "applied": "It was done",
    "verified": "It was done and verified",
}
_OPTION = 100  # characters


def answer(question: str, settled: SettledDecision) -> str | None:
    if _TESTED.match(question):
        return _tested(settled)
    if _OPTIONS.match(question):
        return _options(settled)
    return _ever(question, settled) if _EVER.match(question) else None


def _tested(settled: SettledDecision) -> str:
    verdict = settled.linked.verdict
    if settled.state == "verified":
        proof = verdict.check if verdict and verdict.verified else None
        return f"Yes. After the last edit, {describe(proof)}" if proof else "Yes, by a user's correction."
    if verdict and not verdict.verified:
        return f"Not as far as the transcript shows: {verdict.rule}."
    return "No check of it is seen." if settled.state == "applied" else "No. No change for it is seen."


def _options(settled: SettledDecision) -> str:
    linked = settled.linked
    others = [clip(said.text, _OPTION) for said in (*linked.choice.alternatives, *linked.attempts)]
    if not others:
        return "No other option was found beside this one."
    return f"{count(len(others) + 1, 'option')}: " + " | ".join([clip(linked.summary, _OPTION), *others])


def _ever(question: str, settled: SettledDecision) -> str:
    choice, asked = settled.linked.choice, prose.topic(question)
    if any(
        len(asked & prose.topic(other.text)) > len(asked & prose.topic(choice.text)) for other in choice.alternatives
    ):
        return "It was considered, and another way was chosen."
    if settled.standing == "rejected":
        return "It came up, and was turned down."
    return _REACHED[settled.state] + ("." if settled.standing == "current" else f". Later it was {settled.standing}.")
