"""What the user keeps having to ask for once a change is made: its documentation, its tests, or a check."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sessionmem.answers.advice.lessons import Gist, History, Lesson, Occasion, Point, Typed, is_spread
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.reach import REACH, during
from sessionmem.derive.work import Work, is_outside, is_prose, is_test
from sessionmem.text import prose

_UPKEEP = "update add create write run bump regenerate"
_ORDER = rf"(?P<order>(?P<verb>{_UPKEEP.replace(' ', '|')}) .*?)(?:[ ,]{{1,3}}(?:too|also|as well|please|now))?"
_ASKS = re.compile(
    r"(?i)(?:(?:also|and|now|then|ok|okay|great|good|please|can|could|you|we|should|shall|\w\w we|did|need|to|forgot"
    rf"|don'?t forget|remember|let'?s|always|do|does|is|it|necessary)\b[ ,]*)*+{_ORDER}[ .!?]{{0,9}}"
)
_GENERAL = prose.topic(
    f"{_UPKEEP} accordingly bugfix change entry feature file fix latest md missing new recent reflect simple suite unit"
)
_KEEPS_UP = prose.topic(f"{_UPKEEP} keep sync date include must need require")
_SYNONYMS = {"documentation": "doc", "linter": "lint", "typechecker": "type", "typecheck": "type"}
_AGAIN = cues.Cue("again")  # Then the agent had not left that out.
_LONGEST = 300  # characters of a sentence


class _Ask(NamedTuple):
    typed: Typed
    order: str  # the sentence from its verb on
    names: frozenset[str]  # the things that it asks for; a check's begins with "run "
    particular: frozenset[str]  # its other words, which may be about one change alone
    follows: bool  # the session had changed a file by then


def lessons(history: History) -> Iterator[Lesson]:
    """One for each thing that was asked for in two sessions, and once after a change in words that fit any."""
    known = frozenset(name for work in history.works.values() for name in _companions(work))
    asks = [ask for typed in history.typed for ask in _asks(typed, history.works[typed.event.session], known)]
    by_name = grouped(((name, ask) for ask in asks for name in sorted(ask.names)), lambda pair: pair[0])
    left = {name for name, own in by_name.items() if is_spread(ask.typed.event for _, ask in own)}
    times = Counter(name for ask in asks for name in ask.names)
    spread = Counter(word for word, _ in {(word, ask.typed.event.session) for ask in asks for word in ask.particular})
    general = [ask for ask in reversed(asks) if ask.follows and all(spread[word] > 1 for word in ask.particular)]
    general.sort(key=lambda ask: " this " in ask.order)
    for best in sorted(general, key=lambda ask: (len(ask.particular), -sum(times[name] for name in ask.names & left))):
        if best.names <= left and len(best.particular) <= 1:
            left -= best.names
            yield _lesson(best, [ask for ask in asks if ask.names & best.names])


def _companions(work: Work) -> Iterator[str]:
    """The names of what goes with a change in this project."""
    for path in (edit.path for edit in work.edits if not is_outside(edit.path)):
        if is_test(path):
            yield "test"
        elif is_prose(path):
            yield _name(posixpath.splitext(posixpath.basename(path))[0])
            yield from (name for name in map(_name, path.split("/")[:-1]) if name in ("doc", "changeset"))
    yield from (f"run {_name(name)}" for check in work.checks for name in (check.kind, check.runner))


def _name(text: str) -> str:
    name = re.sub(r"[\W_]", "", text.lower())
    return _SYNONYMS.get(name, name.removesuffix("s"))


def _asks(typed: Typed, work: Work, known: frozenset[str]) -> Iterator[_Ask]:
    follows = any(not is_outside(edit.path) for edit in during(work.edits, 0, typed.event.id, last=REACH))
    for sentence in prose.sentences(typed.text):
        if len(sentence) > _LONGEST or cues.LATER.search(sentence) or not (asked := _ASKS.fullmatch(sentence)):
            continue
        order, prefix = asked["order"], "run " * (asked["verb"].lower() == "run")
        tokens = [re.sub(r"(?i)\.mdx?\W*$", "", token) for token in order.split()[1:]]
        spellings = [*tokens, *map(" ".join, pairwise(tokens))]
        named = [spelling for spelling in spellings if prefix + _name(spelling) in known]
        if named and not _AGAIN.search(order):
            rest = phrasing.substance(order) - _GENERAL - phrasing.substance(" ".join(named))
            yield _Ask(typed, order, frozenset(prefix + _name(one) for one in named), rest, follows)


def _lesson(best: _Ask, asks: Sequence[_Ask]) -> Lesson:
    things = prose.topic(best.order) - _GENERAL
    order = re.sub(r"\bthis\b(?=$| (?:to|in|into)\b)", "it", best.order[0].lower() + best.order[1:])
    is_check = min(best.names).startswith("run ")
    order = order if is_check else f"check whether you need to {order}"  # Not every change needs it.
    verbs = prose.topic("run") if is_check else _KEEPS_UP - prose.topic("run")
    point = Point(f"Before you finish a change, {order}.", (Gist(things, False, verbs),))
    occasions = {ask.typed.event.ref: Occasion(ask.typed.event, ask.order) for ask in asks}
    return Lesson("follow-up", (point,), tuple(occasions.values()))
