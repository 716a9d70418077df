"""Where a message's clauses and lasting statements are, and what the network says of each."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from sessionmem.derive.facts import network
from sessionmem.derive.facts.network import ASSISTANT, MARKS, OUTPUTS, OWN, QUOTED, Network, shares
from sessionmem.derive.facts.statements import KINDS, SUBJECTS, Clause
from sessionmem.derive.facts.vocabulary import tokens, written
from sessionmem.derive.reader.network import Array, chance
from sessionmem.text.prose import split
from sessionmem.text.words import NEGATION, is_unspaced

_LONGEST_MESSAGE = 4000  # characters; a longer one is mostly pasted, so only its first paragraph is read
_LONGEST_STATEMENT = 300
_LONGEST_QUESTION = 300
_CONTEXT = 24  # tokens of the question
_INSIDE = 0.3  # the least chance of a token in a statement
_EDGE = 0.12  # and of one at its edge
_LASTING = 0.68  # the least mean chance of its tokens
_BY_PLACE, _BY_WORDS = 0.45, 0.6  # how the LSTMs and the bag of words count towards a subject
_LIKELY_SUBJECT = 0.03
_POSSIBLE_SUBJECT = 0.005
_NAME_WORDS = 4  # a quotation this short is a name or a title, unless it speaks of its author

_FOREIGN = re.compile(
    r"""```.*?(?:```|\Z) | ^[ \t]*>[^\n]* | <(\w[\w-]*+)[^<>\n]*>.*?</\1> | \[forgotten\]
      | (?P<quoted>(?<!\d)"[^"]*" | „[^“”]*[“”] | “[^”]*” | «[^»]*» | 「[^」]*」
      | (?<!\w)['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w))*['’](?!\w))""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_NO_NAME = re.compile(r"\b(?:I|me|my|we|our|always|never)\b|[.!?]", re.IGNORECASE)
_STOP = re.compile(r"[\n。！？，、；：—]|(?:[.,!?;:…]+|(?<=\s)[-–]+)(?!\S)")
_DENIAL = re.compile(rf"(?!no$)(?:{NEGATION}|anymore)$", re.IGNORECASE)
_BRACKETS = ("()", "[]", "“”", "«»", "「」")


class Sheet:
    """A message as the network gets it, after what the assistant asked."""

    def __init__(self, text: str, assistant: str = "") -> None:
        self.text = text if len(text) <= _LONGEST_MESSAGE else text.partition("\n\n")[0][:_LONGEST_MESSAGE]
        self.places = list(tokens(self.text))
        self.words = [self.text[start:end] for start, end in self.places]
        foreign = {at for match in _FOREIGN.finditer(self.text) if not _is_name(match) for at in range(*match.span())}
        self.own = [start not in foreign for start, _ in self.places]
        self.question = question(assistant)

    def given(self) -> tuple[list[str], list[int]]:
        """The tokens, and the voice of each."""
        asked = _last_tokens(self.question)
        return [*asked, *self.words], [ASSISTANT] * len(asked) + [OWN if own else QUOTED for own in self.own]


class Scores:
    """What the network makes of a message that has at least one token."""

    def __init__(self, sheet: Sheet, reader: Network | None = None) -> None:
        self._sheet, self._reader = sheet, reader or network.shipped()
        self._odds = self._reader.odds(*sheet.given())[-len(sheet.words) :]
        places = shares(self._odds[:, OUTPUTS["place"]])
        self._inside = (1 - places[:, 0]) * sheet.own
        self._opens = places[:, 1] > 0.5
        self._stops = [bool(_STOP.match(sheet.text, start)) for start, _ in sheet.places]

    def statements(self) -> Iterator[Clause]:
        done = 0
        runs = [run for run in self._runs() if self._inside[run[0] : run[1]].mean() >= _LASTING]
        for (first, last), (limit, _) in pairwise([*runs, (len(self._inside), 0)]):
            first, done = self._trimmed(*self._widened(first, last, done, limit))
            if first < done and (span := self._span(first, done)).end - span.start <= _LONGEST_STATEMENT:
                yield span

    def clauses(self) -> Iterator[Clause]:
        """The user's own words between signs of punctuation. A clause is also cut where a statement starts."""
        parts = [own and not stop for own, stop in zip(self._sheet.own, self._stops, strict=True)]
        for first, last in self._stretches(parts):
            if any(word[0].isalnum() for word in self._sheet.words[first:last]):
                yield self._span(first, last)

    def whole(self) -> Clause:
        return self._span(0, len(self._inside))

    def _runs(self) -> Iterator[tuple[int, int]]:
        """One doubtful word does not end a statement."""
        inside = (self._inside >= _INSIDE).tolist()
        for at in range(1, len(inside) - 1):
            if inside[at - 1] and inside[at + 1] and not (self._stops[at] or self._opens[at + 1]):
                inside[at] = self._sheet.own[at]
        return self._stretches(inside)

    def _stretches(self, chosen: list[bool]) -> Iterator[tuple[int, int]]:
        for is_chosen, group in groupby(range(len(chosen)), chosen.__getitem__):
            first, *rest = group
            if is_chosen:
                cuts = [at for at in rest[1:-1] if self._opens[at] and not self._opens[at - 1] and self._is_apart(at)]
                yield from pairwise([first, *cuts, first + len(rest) + 1])

    def _widened(self, first: int, last: int, start: int, end: int) -> tuple[int, int]:
        """A word too many does less harm than one too few, above all if that is a denial. No word is cut in two."""
        while first > start and self._belongs(first - 1, first):
            first -= 1
        while last < end and self._belongs(last, last):
            last += 1
        return first, last

    def _belongs(self, at: int, gap: int) -> bool:
        """Whether a token goes with the statement beside it. `gap` is the later of the two tokens that meet."""
        is_likely = self._inside[at] >= _EDGE or bool(_DENIAL.match(self._sheet.words[at]))
        return self._sheet.own[at] and not self._stops[at] and (is_likely or not self._is_apart(gap))

    def _trimmed(self, first: int, last: int) -> tuple[int, int]:
        """Without punctuation at its ends, and without half of a pair of brackets."""
        words = self._sheet.words
        lone = {sign for pair in _BRACKETS if len(found := set(pair) & {*words[first:last]}) == 1 for sign in found}
        while first < last and (self._stops[first] or words[first] in lone):
            first += 1
        while first < last and (self._stops[last - 1] or words[last - 1] in lone):
            last -= 1
        return (first, last) if any(word[0].isalnum() for word in words[first:last]) else (last, last)

    def _is_apart(self, at: int) -> bool:
        places, words = self._sheet.places, self._sheet.words
        return places[at - 1][1] < places[at][0] or is_unspaced(words[at]) or is_unspaced(words[at - 1])

    def _span(self, first: int, last: int) -> Clause:
        odds, places = self._odds[first:last].mean(axis=0), self._sheet.places
        marks = dict(zip(MARKS, chance(odds[OUTPUTS["marks"]]).round(2).tolist(), strict=True))
        words = self._sheet.words[first:last]
        words += _last_tokens(self._sheet.question) if marks["answers"] >= 0.5 else []
        stated = self._reader.subjects("stated", words)[: len(SUBJECTS)]
        kind, lasting = KINDS[odds[OUTPUTS["kind"]].argmax()], round(float(self._inside[first:last].mean()), 2)
        subjects = _likely(shares(_BY_PLACE * odds[OUTPUTS["subject"]] + _BY_WORDS * stated), _LIKELY_SUBJECT, 5)
        return Clause(places[first][0], places[last - 1][1], lasting, kind, subjects, **marks)


def called_for(query: str, reader: Network | None = None) -> dict[str, float]:
    words = written(query[-_LONGEST_QUESTION:])
    odds = (reader or network.shipped()).subjects("asked", words) if words else None
    return {} if odds is None else _likely(shares(odds)[: len(SUBJECTS)], _POSSIBLE_SUBJECT, len(SUBJECTS))


def question(message: str) -> str:
    """The last question of an assistant's message, or else its last sentence, verbatim.

    A question of a few words comes with the sentence before it: "You live in Oslo. Is that right?"
    """
    found = split(tail := message[-_LONGEST_MESSAGE:])
    if not found:
        return ""
    last = max(range(len(found)), key=lambda at: (found[at].endswith(("?", "？")), at))
    start = tail.rindex(found[last])
    end = start + len(found[last])
    if last and len(found[last].split()) <= 3 and not is_unspaced(found[last]) and len(found[last - 1].split()) > 3:
        start = tail.rindex(found[last - 1], 0, start)
    return tail[start:end] if end - start <= _LONGEST_QUESTION else ""


def _last_tokens(text: str) -> list[str]:
    return written(text[-_LONGEST_QUESTION:])[-_CONTEXT:]


def _is_name(match: re.Match[str]) -> bool:
    quoted = match["quoted"] or ""
    words = len(quoted) // 2 if is_unspaced(quoted[1:]) else len(quoted.split())
    return 0 < words <= _NAME_WORDS and not _NO_NAME.search(quoted)


def _likely(chances: Array, least: float, most: int) -> dict[str, float]:
    rounded = zip(SUBJECTS, chances.round(3).tolist(), strict=True)
    return {name: value for name, value in sorted(rounded, key=lambda pair: -pair[1])[:most] if value >= least}
