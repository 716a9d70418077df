"""Sentences that the user adds, word for word, to one request after another. Their place tells so, in any language."""

from collections.abc import Iterator, Sequence

from sessionmem.answers.advice import lasting
from sessionmem.answers.advice.lessons import OFTEN, Gist, History, Lesson, Occasion, Point, Typed, is_spread
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.work import errors
from sessionmem.text import prose

_FEWEST_TERMS = 3
_TRAILING = " .!。！\\"


def lessons(history: History) -> Iterator[Lesson]:
    """Those that come in the same messages make one line."""
    every = ((text, typed) for typed in lasting.distinct(history.typed) for text in _candidates(typed))
    often = (own for own in grouped(every, lambda pair: pair[0].casefold()).values() if len(own) >= OFTEN)
    for together in grouped(often, lambda own: tuple(typed.event.ref for _, typed in own)).values():
        texts, messages = [own[-1][0] for own in together], [typed for _, typed in together[0]]
        if is_spread(one.event for one in messages) and _rides(texts, messages):
            points = tuple(Point(lasting.as_sentence(text), (Gist(prose.topic(text)),)) for text in texts)
            occasions = tuple(Occasion(one.event, texts[0]) for one in messages)
            yield Lesson("correction", points, occasions, skill=lasting.skill_of(messages))


def _candidates(typed: Typed) -> list[str]:
    """A question, a command or what leads up to pasted text tells the agent nothing lasting."""
    sentences = (one for one in prose.sentences(typed.text) if lasting.may_last(one) and not phrasing.is_question(one))
    worded = (one.rstrip(_TRAILING) for one in sentences if one[0].isalpha() and not one.endswith((":", "：")))
    own = (one for one in worded if len(phrasing.substance(one) - lasting.CHORES - lasting.DELIVERY) >= _FEWEST_TERMS)
    return list({one.casefold(): one for one in own if not errors.known_message(one)}.values())


def _rides(texts: Sequence[str], messages: Sequence[Typed]) -> bool:
    """Whether what else those messages say is mostly different each time."""
    own, seen, new = prose.topic(" ".join(texts)), set[str](), 0
    for rest in (phrasing.substance(one.text) - own for one in messages):
        new += len(rest - seen) > len(rest) / 2
        seen |= rest
    return new >= OFTEN
