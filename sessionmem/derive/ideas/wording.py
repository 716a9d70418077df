"""What an idea's wording shows: whether it proposes something that can be understood alone, and what that is."""

import re
from functools import lru_cache
from typing import NamedTuple

from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.text import prose

_PROPOSES = cues.Cue(
    r"""(?:we|you|i|one) (?:could|might(?! need| see)|may want to|should (?:also|probably))
    ^(?:could|can|maybe|perhaps|probably)
    could (?:be|become|also)|consider(?:ing)?|worth (?!noting|knowing|flagging|it)\w+|what if|idea|suggestion|how about
    would be (?:\w+ )?(?:nice|good|great|cool|useful|neat|worth\w*|the next)|nice.to.have|i'?d (?:add|do|like|love)
    if you(?:'d)? (?:want|like|rather|ever)|next (?:\w+ )?step would|optional\w*|at some point|eventually|one day
    podríamos|se podría|estaría bien|poderíamos|on pourrait|könnten?|можно было бы""",
    "可以|可考慮|可考虑|建议|建議|かもしれ|てもいい",
)
_CONDITIONAL = cues.Cue(
    r"""would|could|might(?! need| see| vary)|ought|deserves?|sometime
    \w{2,20}(?:rian?|riamos|riam|rait|raient)
    \w{2,20}(?:erebbe|irebbe)|waren?|wurden?|musste|sollte|liesse|бы|можно""",
    "そうです|手もあ|应该|應該|更好",
)
"""The mood in which most ideas are put, and much else."""
_PUTS_OFF = cues.Cue(
    r"""follow.?ups?|future|separately|separate,? (?:\w+ )?(?:pr|change|commit|effort|issue|ticket|pass)|revisit|punt
    outstanding|left (?:for|as|open)(?! you)|still (?:open|stands)|(?:known|remaining) (?:gap|limitation|work|item)s?
    park(?:ed)?|not (?:yet|currently) \w+""",
    "後續|后续|將來|将来|已知限制",
)
_ORDERS = cues.Cue(
    r"""add|build|cache|document|drop|expose|extract|implement|improve|introduce|make|migrate|move|offer|remove|replace
    split|stop|support|switch|tighten|write"""
)
_HOUSEKEEPING = cues.Cue(
    r"""(?:to|can|should|and) (?:commit|push|merge|rebase|squash|proceed|continue|verify|check)|commit (?:it|th\w+)
    (?:open|creat|prepar)\w{0,3} (?:a|the|that) (?:[\w-]{1,20} )?pr|worth (?:verifying|checking)|\w+ive check|want me to
    do you want|gh pr|\d+ \w+ later"""
)
_LEANS = cues.Cue(r"(?:or|but|and|either|only|that|this|these|those|it|they|both|so|once)|[a-d1-9]\)|\d+ \|")
_REASON = cues.Cue(r"because|since|so(?: that)?|to avoid|which|if|when|unless|once|but|rather than|instead of|e\.g\.")
_IDLE = prose.topic(
    "able actually add allow also another better build change consider could create day eventually extra follow future "
    "good idea implement improve introduce later let like make maybe need new next nice one option optional perhaps "
    "point possibly probably proper real separate small someday step still suggestion support thing time use useful "
    "want way work worth would write feat fix chore real via leave left pr park punt revisit separately outstanding"
)
_REMOVES = cues.Cue(r"remov\w+|drop\w*|delet\w+|disabl\w+|revert\w*|stop\w*")
_OF_PROSE = cues.Cue(r"docs?|document\w*|readme|changelog|guide|adr|tutorial|\w+\.mdx?")
_OF_TESTS = cues.Cue(r"tests?|testing|coverage|benchmarks?")
_UNDONE = cues.Cue(r"(?:could|did|have|can) ?n(?:.?t|ot)|unable|only (?:part|the)|partial\w*|instead|blocked")
_PREPARES = cues.Cue(r"todo|stub|placeholder|wip|prepar\w+|roadmap|groundwork|scaffold\w*|don.?t|do not|never|skip\w*")
_PART = re.compile(r"[;:] | [—–-] | \(|, (?=(?:we|you|i|but) )")
_FEWEST_TERMS = 3
_LONGEST = 420  # characters


class Nature(NamedTuple):
    """To test, document or remove a thing is not to build it, though the words are the same."""

    removes: bool
    of_prose: bool
    of_tests: bool


def is_proposal(text: str, *, is_likely: bool, by_user: bool) -> bool:
    """Whether it proposes or puts off something that it names. If it `is_likely` an idea, its mood is enough."""
    if len(subject(text)) < _FEWEST_TERMS - by_user or len(text) > _LONGEST or " | " in text:
        return False
    if not by_user and (_LEANS.opens(text) or _HOUSEKEEPING.search(text)):
        return False
    return _is_cued(text) or bool(is_likely and (_ORDERS.opens(text) or _CONDITIONAL.search(text) or by_user))


def _is_cued(text: str) -> bool:
    return any(cue.search(text) for cue in (_PROPOSES, _PUTS_OFF, cues.LATER, cues.STILL_OPEN))


def subject(text: str) -> frozenset[str]:
    return terms(_proposed(text))


@lru_cache(maxsize=4096)
def _proposed(text: str) -> str:
    """The part that proposes, without reasons and conditions. If it names too little, all parts."""
    parts, cut = [part for sentence in prose.split(text) for part in _PART.split(sentence)], []
    for part in parts:
        rest = re.sub(r"(?i)^\W*if [^,]{1,200},", "", part)
        cut.append(rest[: why.start()] if (why := _REASON.search(rest)) and why.start() else rest)
    own = next((kept for part, kept in zip(parts, cut, strict=True) if _is_cued(part)), "".join(cut[:1]))
    return own if len(terms(own)) >= _FEWEST_TERMS else " ".join(cut)


@lru_cache(maxsize=4096)
def terms(text: str) -> frozenset[str]:
    return phrasing.substance(cues.LATER.without(cues.STILL_OPEN.without(text))) - _IDLE


def nature(text: str) -> Nature:
    return Nature(*(bool(cue.search(_proposed(text))) for cue in (_REMOVES, _OF_PROSE, _OF_TESTS)))


def falls_short(reply: str) -> bool:
    """Whether it tells of a failure, or of other work than was asked for."""
    return bool(cues.FAILED.search(reply) or _UNDONE.search(reply))


def is_tentative(text: str) -> bool:
    """Whether a statement of work only prepares for something, rules it out, or speaks of it as yet to come."""

    return any(cue.search(text) for cue in (_PREPARES, _PUTS_OFF, cues.LATER, cues.STILL_OPEN))
