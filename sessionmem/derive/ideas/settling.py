"""Merging the mentions of one idea, and finding the deed that carried it out.

To close an idea wrongly is worse than to leave it open. So one statement of later work must name nearly all that the
idea names, be about little else, and be borne out by the lines that changed. A commit of code in the idea's own
session needs only to be mostly in the idea's words.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sessionmem.derive.corrections import CORRECTED
from sessionmem.derive.entities import Lifecycle
from sessionmem.derive.ideas import DONE, OPEN, Deed, Mention, wording
from sessionmem.derive.reach import REACH, Index
from sessionmem.derive.work import Transition
from sessionmem.text import prose

_SAME = 0.6  # of the terms of both
_NAMED = 0.8  # of an idea's terms
_FOCUSED, _ALL_ABOUT = 0.4, 0.5  # of a statement's terms
_FEWEST = 2  # terms
_NAME = re.compile(r"`-*(\w[\w.-]{2,40})`|(?<=[a-z,] )([A-Z][\w-]{2,40})")
_WORD = re.compile(r"\w[\w.-]*\w")


def settle(mentions: Sequence[Mention], deeds: Sequence[Deed]) -> Iterator[tuple[Mention, Lifecycle]]:
    """A lifecycle for each of a project's mentions. Those of one idea have the same key and end alike."""
    ideas = _merged(sorted(mentions, key=lambda one: (one.raised.time or "", one.id)))
    index = Index(sorted(deeds, key=lambda deed: (deed.began, deed.refs, deed.text)), lambda deed: deed.shown)
    for idea, topic in zip(ideas, _topics(ideas), strict=True):
        ending, is_lead = _ending(idea, index), all(one.is_lead for one in idea)
        for one in idea:
            steps = [one.raised, *(step for step in one.judged if step.rule != CORRECTED), *ending]
            yield one, Lifecycle(one.text, idea[0].id, steps, count=1, detail=topic, is_lead=is_lead, kind="idea")


def _merged(mentions: Sequence[Mention]) -> list[list[Mention]]:
    """Two items of one message are two ideas, however alike."""
    ideas: list[list[Mention]] = []
    subjects: list[frozenset[str]] = []
    holding: defaultdict[str, list[int]] = defaultdict(list)
    for mention in mentions:
        own = wording.subject(mention.text) or frozenset([mention.text.casefold()])
        for number, shared in Counter(sorted(n for term in own for n in holding[term][-REACH:])).most_common(10):
            first, last = ideas[number][0], ideas[number][-1]
            is_alike = shared >= max(_FEWEST, _SAME * len(own | subjects[number])) or own == subjects[number]
            if is_alike and last.raised.refs != mention.raised.refs and _agree(first.text, mention.text):
                ideas[number].append(mention)
                break
        else:
            for term in own:
                holding[term].append(len(ideas))
            ideas.append([mention])
            subjects.append(own)
    return ideas


def _agree(text: str, other: str) -> bool:
    return wording.nature(text) == wording.nature(other)


def _ending(idea: Sequence[Mention], deeds: Index[Deed]) -> list[Transition]:
    """The user's last word holds until they raise the idea again. Only work after its last mention closes it."""
    marks = (step for one in idea for step in one.judged if step.rule == CORRECTED)
    mark = max(marks, key=lambda step: step.time or "", default=None)
    if mark and any(one.by_user and (one.raised.time or "") > (mark.time or "") for one in idea):
        mark = None
    if mark and mark.state != OPEN:
        return [mark]
    after = max(idea[-1].raised.time or "", (mark and mark.time) or "")
    for mention in idea[-REACH:] if after else ():
        subject = wording.subject(mention.text)
        for deed in deeds.following(subject, lambda deed: deed.began > after):
            if _carries_out(deed, mention, subject):
                done = Transition(DONE, f"later work did it: {prose.tidy(deed.text, 200)}", deed.refs, deed.time)
                return [*filter(None, [mark]), done]
    return [mark] if mark else []


def _carries_out(deed: Deed, mention: Mention, subject: frozenset[str]) -> bool:
    stated = wording.terms(deed.text)
    named, echoed = subject & stated, stated & wording.terms(mention.text)
    if not _agree(mention.text, deed.text) or deed.is_prose > wording.nature(mention.text).of_prose:
        return False
    is_own = deed.committed_in is not None and deed.committed_in == mention.session
    is_near = is_own and len(named) >= _FEWEST and not deed.is_prose
    if is_near and len(echoed) >= max(_FEWEST + 1, _ALL_ABOUT * len(stated)) and not echoed.isdisjoint(deed.shown):
        return True
    fewest = _FEWEST + (mention.anywhere or mention.is_lead)
    is_named = len(named) >= max(fewest, _NAMED * len(subject), _FOCUSED * len(stated))
    return is_named and 2 * len(named.intersection(deed.shown)) >= len(named)


def _topics(ideas: Sequence[Sequence[Mention]]) -> list[str | None]:
    """The name that an idea shares with most others, else the title of the session in which it was first raised."""
    texts = [idea[0].text for idea in ideas]
    sure = [text for text, idea in zip(texts, ideas, strict=True) if not all(one.is_lead for one in idea)]
    spelled = [{(name := "".join(found)).lower(): name for found in _NAME.findall(text)} for text in sure]
    named = Counter(name for own in spelled for name in own)
    used = Counter(word for text in sure for word in set(_WORD.findall(text.lower())))
    names = {key: name for own in spelled for key, name in own.items() if 1 < used[key] <= 2 * named[key]}
    shared = (sorted(names.keys() & _WORD.findall(text.lower())) for text in texts)
    best = (max(own, key=used.__getitem__, default="") for own in shared)
    return [names.get(key) or idea[0].title for idea, key in zip(ideas, best, strict=True)]
