"""What the user keeps telling the agent about how to work.

A request such as "open a PR" comes often too, but says when to act, which no file can. So a clause counts only if it is
worded as a rule, corrects the agent, or says in what manner to work. Any other order loses its meaning out of context.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sessionmem.answers.advice import lasting
from sessionmem.answers.advice.lessons import OFTEN, Gist, History, Lesson, Occasion, Point, Typed, is_spread
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.reach import REACH
from sessionmem.text import prose, words

_LONGEST = 14  # words of substance
_ALIKE = 0.6
_LEAD_IN = cues.Cue(
    r"""(?:no+|nope|nah|wait|stop|again|yes|yeah|honestly|seriously|remember|reminder|note|ugh)(?=\s*(?:[,.!:;—-]|$))
    (?:as |like )?i(?:'ve| have)?(?: already| just)? (?:said|(?:told|asked) you|keep telling you)(?: before| already)?
    for the \w+ time|once (?:again|more)|(?:can|could|would|will) you|remember to|to|also|but|btw|fyi|now
    you (?:forgot|need|have) to|don'?t forget to|te dije que|eu disse que|je t'ai dit de"""
)
_AGAIN = cues.Cue(
    r"""^again|(?<!try )(?<!trying )again(?=\W*$)|(?:said|told you|asked you)(?: \w+)? (?:before|already)
    keep telling|many times"""
)
_REPROACH = cues.Cue(
    r"why (?:did|do|are|would) you|you keep|you(?:'re| are) still|i didn'?t (?:ask|tell) you to|you(?= \w+ed\b.* again)"
)
_EXCEPT = cues.Cue(r"unless|without|until|because|except")
_TRAILER = re.compile(r"(?i)(?:[\s,]{1,3}(?:please|pls|thanks|again|ok)){0,3}[\s.!?,;。！\\]{0,20}$")
_BAN = cues.Cue(
    rf"""(?!can|wo|do?es|did|is|are)(?:{words.NEGATION}|do not|stop|avoid|quit|nada de)|(?:make|add|use|leave) no
    (?:you|we) (?:should |must |can )?(?:{words.NEGATION}|do not)
    ne \w+ (?:pas|jamais)|(?:i|we) (?:don'?t|do not|never) want
    (?:\S+ ){{1,5}}(?:must|should)(?: not| never|n'?t)""",
    ".{0,8}(?:不要(?![でだなと])|不能|不用|禁止|别|別)|.{0,30}(?:しないで|禁止)",
)
_ALWAYS = cues.Cue(
    r"""(?:(?:you|we) (?:should )?)?always(?! (?:\w+[^su]s|\w+[^be]ed)\b)|(?:\S+ ){1,5}(?:must|should always)|make sure
    from now on|i prefer|prefer|only use|we use|siempre|sempre|toujours|immer|всегда""",
    ".{0,8}(?:必须|必須|一律|必ず)",
)
_ORDER = cues.Cue(
    r"""use|do(?! (?:we|you|i|they)\b)|make|add|write|run|keep|commit|ask|be|answer|reply|respond|speak|explain|follow
    spawn|test|verify|put|work|think|create|document|show|read|include|mention|review|say|leave|stay|stick|squash|sign
    name|format|search|wait (?:for|until)|cite|sort|wrap|indent"""
)
"""Verbs with which people say how to work."""
_NO_ORDER = cues.Cue(r"know|think|understand|see|worry|care|sure|idea|problem|need|luck|really|quite|exactly|good")
_MANNER = cues.Cue(r"answer|reply|respond|speak|be|use|follow|stick")
_VAGUE = prose.topic(
    "add always anymore avoid change code codebase create directly dont edit ever every everywhere file go hand "
    "include instead line make modify need never prefer project put rather repo repository run still stop sure thing "
    "time touch use want write"
)


class _Remark(NamedTuple):
    """A clause. `text` is its sentence, and `span` its place there."""

    typed: Typed
    sentence: int
    text: str
    span: tuple[int, int]
    about: frozenset[str]
    forbids: bool
    firm: bool  # a rule or a correction
    head: str  # its first term, which is its verb unless that says little

    @property
    def ref(self) -> str:
        return self.typed.event.ref


_Group = list[_Remark]


def lessons(history: History) -> Iterator[Lesson]:
    remarks = [remark for typed in lasting.distinct(history.typed) for remark in _remarks(typed)]
    groups = _alike_groups(remarks)
    last_firm = {(one.about, one.forbids): one.typed.event.time or "" for one in remarks if one.firm}
    standing = (
        group
        for group in filter(_is_habit, groups)
        if all(last_firm.get((one.about, not one.forbids), "") <= (group[-1].typed.event.time or "") for one in group)
    )
    return map(_lesson, _said_together(standing))


def _remarks(typed: Typed) -> Iterator[_Remark]:
    again = any(map(_AGAIN.search, prose.sentences(typed.text)))
    complains = again or bool(
        cues.CORRECT.search(typed.text[:240]) or cues.REFUSE.opens(phrasing.after_filler(typed.text))
    )
    for number, sentence in enumerate(prose.sentences(typed.text)):
        is_order = re.search(r"(?i)\b(?:can|could|would|will) you\b", sentence) or not phrasing.is_question(sentence)
        for span in _spans(sentence) if lasting.may_last(sentence) else ():
            clause = sentence[slice(*span)]
            demands = list(_demands(clause, complains)) if is_order else []
            if not demands and (reproach := _REPROACH.opens(sentence[span[0] :])):
                demands = [(clause[reproach.end() :], True, False)]
            elif not demands and again and is_order and not cues.NEGATION.search(clause):
                demands = [(clause, False, False)]
            for text, forbids, firm in demands:
                if (about := _about(text)) - lasting.CHORES - (frozenset() if firm or forbids else lasting.DELIVERY):
                    head = next(filter(about.__contains__, prose.terms(text.lower())), "")
                    yield _Remark(typed, number, sentence, span, about, forbids, firm, head)


def _spans(sentence: str) -> Iterator[tuple[int, int]]:
    """Where its clauses lie, without the words that only lead up to each or trail off."""
    end = 0
    for clause in (part for own in prose.clauses(sentence) for part in own.split("... ")):
        end = sentence.index(clause, end) + len(clause)
        while lead := _LEAD_IN.opens(clause := phrasing.after_filler(clause)):
            clause = clause[lead.end() :]
        if kept := _TRAILER.sub("", clause):
            yield end - len(clause), end - len(clause) + len(kept)


def _demands(clause: str, complains: bool) -> Iterator[tuple[str, bool, bool]]:
    """What a clause asks for or forbids, and whether firmly. "A instead of B" does both."""
    ban, always, instead = _BAN.opens(clause), _ALWAYS.opens(clause), cues.INSTEAD_OF.search(clause)
    if not (ban or always or _is_order(clause)):
        return
    if (ban and _NO_ORDER.opens(clause[ban.end() :])) or len(_about(clause)) > _LONGEST:
        return
    if instead and not ban:
        yield clause[: instead.start()], False, True
        yield clause[instead.end() :], True, True
    else:
        yield clause, bool(ban), bool(ban or always or complains)


def _about(clause: str) -> frozenset[str]:
    limit = _EXCEPT.search(clause)
    return phrasing.substance(clause[: limit.start()] if limit and limit.start() else clause) - _VAGUE


def _alike_groups(remarks: Sequence[_Remark]) -> list[_Group]:
    """Each has at most one remark of a message."""
    groups: list[_Group] = []
    holding: defaultdict[str, list[int]] = defaultdict(list)
    for remark in remarks:
        sharing = (number for word in remark.about for number in holding[word][-REACH:])
        near = Counter(sorted(sharing))  # Ties go to the earliest.
        similar = next((n for n, _ in near.most_common(10) if _is_alike(groups[n][0], remark)), None)
        if similar is None:
            for word in remark.about:
                holding[word].append(len(groups))
            groups.append([remark])
        elif groups[similar][-1].ref != remark.ref:
            groups[similar].append(remark)
    return groups


def _is_alike(one: _Remark, other: _Remark) -> bool:
    """Whether they ask for the same. To forbid a thing is not to ask for it, nor is "no mocks in tests" "no tests"."""
    shared, both = len(one.about & other.about), len(one.about | other.about)
    within = shared == min(len(one.about), len(other.about)) and both <= shared + 2
    is_narrower = within and (shared > 1 or (one.forbids and one.head == other.head))
    return one.forbids == other.forbids and (shared >= _ALIKE * both or is_narrower)


def _is_habit(group: _Group) -> bool:
    """A rule, or a correction made twice, needs two sessions or three messages. A manner of working needs both."""
    spread, firm = is_spread(one.typed.event for one in group), sum(one.firm for one in group)
    clauses = [one.text[slice(*one.span)] for one in group]
    if firm > 1 or any(is_rule for clause in clauses for *_, is_rule in _demands(clause, complains=False)):
        return spread or (firm > 1 and len(group) >= OFTEN)
    manners = Counter(one.about for one, clause in zip(group, clauses, strict=True) if _MANNER.opens(clause))
    return spread and max(manners.values(), default=0) >= OFTEN


def _is_order(clause: str) -> bool:
    return bool(_ORDER.opens(clause)) or clause.lower().startswith("if ")


def _said_together(groups: Iterator[_Group]) -> list[list[_Group]]:
    """Groups that share a sentence or most messages make one line: "Never use npm" and "use pnpm"."""
    lines: list[list[_Group]] = []
    line_of: dict[object, int] = {}
    for group in sorted(groups, key=len, reverse=True):
        shared = Counter(line_of[one.ref] for one in group if one.ref in line_of)
        near = [line_of[place] for one in group if (place := (one.ref, one.sentence)) in line_of]
        number = next(iter(near or [n for n, times in shared.items() if times > len(group) / 2]), len(lines))
        if number == len(lines):
            lines.append([])
        lines[number].append(group)
        for one in group:
            line_of.setdefault(one.ref, number)
            line_of.setdefault((one.ref, one.sentence), number)
    return lines


def _lesson(groups: Sequence[_Group]) -> Lesson:
    """It is worded as in the message that says most of it, firmly and in the usual way."""
    messages = grouped((remark for group in groups for remark in group), lambda remark: remark.ref)
    usual = Counter(remark.about for group in groups for remark in group)

    def merit(own: _Group) -> tuple[object, ...]:
        fuller = any(_extended(one) != one.span for one in own)
        is_rule = any(cue.opens(one.text[one.span[0] :]) for one in own for cue in (_BAN, _ALWAYS))
        return len(own), fuller, is_rule, sum(usual[one.about] for one in own), own[0].typed.event.time or ""

    worded = ([one for one in own if any(_demands(one.text[slice(*one.span)], False))] for own in messages.values())
    best = sorted(max((own for own in worded if own), key=merit), key=lambda one: one.sentence)
    sentences = grouped(best, lambda one: one.sentence)
    occasions = [Occasion(own[0].typed.event, own[0].text[slice(*own[0].span)]) for own in messages.values()]
    return Lesson(
        "correction",
        tuple(map(_point, sentences.values())),
        tuple(sorted(occasions, key=lambda one: one.event.time or "")),
        skill=lasting.skill_of(own[0].typed for own in messages.values()),
    )


def _point(remarks: _Group) -> Point:
    spans = [_extended(remark) for remark in remarks]
    text = remarks[0].text[min(start for start, _ in spans) : max(end for _, end in spans)]
    demands = (demand for span in _spans(text) for demand in _demands(text[slice(*span)], complains=False))
    return Point(lasting.as_sentence(text), tuple(Gist(_about(part), forbids) for part, forbids, _ in demands))


def _extended(remark: _Remark) -> tuple[int, int]:
    """Its span with the clauses that belong to it: a condition before it, and a reason or the other way after it."""
    spans, (start, end) = list(_spans(remark.text)), remark.span
    place = spans.index(remark.span)
    before = remark.text[slice(*spans[place - 1])] if place else ""
    if re.match(r"(?i)(?:if|when|whenever|before|after|for|in) ", before) or remark.text[start:].startswith("not "):
        start = spans[max(place - 1, 0)][0]
    for span in spans[place + 1 : place + 2]:
        clause = remark.text[slice(*span)]
        goes_on = r"(?i)(?:not|never|unless|except|if|it|they|we)\b" + r"|us[ae]\b|.*\binstead\b" * remark.forbids
        if cues.BECAUSE.opens(clause) or (remark.firm and re.match(goes_on, clause)):
            end = span[1]
    return start, end
