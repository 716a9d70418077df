"""What the networks learn from. Each pass sees the messages joined, set and mistyped in another way."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from random import Random

from sessionmem.derive.facts.spans import Sheet
from sessionmem.derive.facts.statements import KINDS, SUBJECTS
from sessionmem.log.entries import ERASED_TEXT
from training.facts.exchanges import Block, Mark, Turn
from training.facts.inventing import Inventor

QUESTIONS = Path(__file__).with_name("questions.txt")
FILLERS = Path(__file__).with_name("fillers.txt")

_SPEAKER = re.compile(r"\b(?:i|im|ive|my|we|our|ich|je|soy|tengo|sou|ik|я)\b", re.IGNORECASE)
_FRAMING = re.compile(r"[:\n：]|pretend|imagine|suppose|role|kidding|jk", re.IGNORECASE)
_STANDS_ALONE = 8  # words
_FILLINGS = 16  # of one form of a question
_INVENTED = 1.5  # people for each written one


@dataclass
class Target:
    first: int
    last: int
    kind: int
    subject: int
    marks: list[bool | None]


@dataclass
class Example:
    tokens: list[str]
    voices: list[int]
    start: int  # the message's first token
    targets: list[Target]


class Examples:
    def __init__(self, blocks: Sequence[Block], seed: int) -> None:
        self._blocks, self._random = blocks, Random(seed)
        self._asked = [text for text, _ in questions(blocks)]
        self._fillers: dict[str, list[str]] = {}
        for place, text in _listed(FILLERS):
            self._fillers.setdefault(place, []).append(text)
        self._inventor = Inventor(self._random)

    def one_pass(self) -> list[Example]:
        blocks = [*self._blocks, *(self._inventor.block() for _ in range(int(len(self._blocks) * _INVENTED)))]
        free: dict[str, list[Turn]] = {}
        for block in blocks:
            free.setdefault(block.language, [Turn("OK", [])]).extend(filter(_is_free, block.turns))
        return list(chain(*(self._messages(block, free[block.language]) for block in blocks), self._questions()))

    def _messages(self, block: Block, others: list[Turn]) -> Iterator[Example]:
        for turn in block.turns:
            answers = bool(turn.assistant)
            if _is_free(turn) and self._happens(0.3):
                turn = self._joined(turn, self._random.choice(others))
                while self._happens(0.3):
                    turn = self._joined(turn, self._random.choice(others))
            if answers and self._happens(0.25):
                other = self._random.choice(others)
                turn = replace(_after(turn.text.rstrip(".") + ". ", other, turn.marks), assistant=turn.assistant)
            if block.language == "en" and not answers:
                turn = self._padded(turn)
            if turn.marks and self._happens(0.04):
                turn = _erased(turn, self._random.choice(turn.marks))
            assistant = turn.assistant or (self._filler("assistant") if self._happens(0.2) else "")
            if block.language == "en" and self._happens(0.07):
                turn = replace(_after(self._filler("speaker") + " ", turn, []), assistant=turn.assistant)
            yield self._example(turn, assistant, answers)

    def _questions(self) -> Iterator[Example]:
        for text in self._random.sample(self._asked, len(self._asked) // 10):
            yield self._example(Turn(text, []), "", False)

    def _joined(self, one: Turn, other: Turn) -> Turn:
        one, other = (one, other) if self._happens(0.5) else (other, one)
        gap = " " if one.text[-1] in ".!?。！？" else self._random.choice((". ", ". ", ", ", ", ", " ", "\n"))
        if one.marks and other.marks and one.text[-1].isascii() and _SPEAKER.match(other.text) and self._happens(0.4):
            gap = self._random.choice((" and ", " and ", ", and ", " but ")) if other.text[0] in "Iimw" else gap
        return _after(one.text + gap, other, one.marks)

    def _padded(self, turn: Turn) -> Turn:
        if turn.marks and not turn.marks[0].links and _SPEAKER.match(turn.marks[0].words) and self._happens(0.15):
            mark = turn.marks[0]
            turn = Turn(mark.words, [replace(mark, start=0, end=len(mark.words))])
        if _is_free(turn) and self._happens(0.15):
            asked = Turn(self._random.choice(self._asked), [])
            turn = self._joined(turn, asked) if asked.text.isascii() else turn
        if self._happens(0.12):
            turn = _after(self._filler("before") + " ", turn, [])
        if self._happens(0.12):
            gap = " " if turn.text[-1] in ".!?" else self._random.choice((" ", ", ", ". "))
            turn = Turn(turn.text + gap + self._filler("after"), turn.marks)
        return Turn(turn.text + ".", turn.marks) if turn.text[-1].isalnum() and self._happens(0.3) else turn

    def _example(self, turn: Turn, assistant: str, answers: bool) -> Example:
        sheet = Sheet(turn.text, assistant)
        tokens, voices = sheet.given()
        start = len(tokens) - len(sheet.words)
        marks: list[Mark | None] = [None] * start
        marks += [next((mark for mark in turn.marks if mark.start <= at < mark.end), None) for at, _ in sheet.places]
        bare = self._happens(0.15)
        kept = [at for at, token in enumerate(tokens) if not (bare and at > start and token in ",.!?")]
        tokens, voices, marks = [tokens[at] for at in kept], [voices[at] for at in kept], [marks[at] for at in kept]
        targets: list[Target] = []
        for mark in turn.marks:
            if places := [at for at, own in enumerate(marks) if own is mark and tokens[at] not in ".,!。"]:
                needs = answers and not targets and places[0] < start + 6 and leans(mark.words)
                signs = [mark.always, *(sign in mark.links.values() for sign in ">~="), needs, mark.single]
                targets.append(
                    Target(places[0], places[-1] + 1, KINDS.index(mark.kind), SUBJECTS.index(mark.subject), signs)
                )
        return Example(self._retyped(tokens), voices, start, targets)

    def _retyped(self, tokens: list[str]) -> list[str]:
        if self._happens(0.25):
            tokens = [token.lower().replace("'", "") or token for token in tokens]
        elif self._happens(0.3):
            tokens = [token.capitalize() if not at or token == "i" else token for at, token in enumerate(tokens)]
        elif self._happens(0.03):
            tokens = [token.upper() for token in tokens]
        return [self._slip(token) for token in tokens] if self._happens(0.15) else tokens

    def _slip(self, token: str) -> str:
        if len(token) < 4 or not self._happens(0.2):
            return token
        at = self._random.randrange(1, len(token) - 1)
        head, tail = token[:at], token[at:]
        return head + self._random.choice((tail[1:], tail[0] + tail, tail[1::-1] + tail[2:], "e" + tail[1:]))

    def _filler(self, place: str) -> str:
        return self._inventor.filled(self._random.choice(self._fillers[place]))

    def _happens(self, chance: float) -> bool:
        return self._random.random() < chance


def questions(blocks: Sequence[Block]) -> list[tuple[str, set[str]]]:
    """Those of the blocks and of questions.txt, each with the subjects that bear on it."""
    inventor = Inventor(Random(0))
    own = [(text, {mark.subject for mark in marks}) for block in blocks for text, marks in block.questions]
    for subjects, form in _listed(QUESTIONS):
        own += [
            (text, set(subjects.split())) for text in dict.fromkeys(inventor.filled(form) for _ in range(_FILLINGS))
        ]
    return own


def _listed(path: Path) -> Iterator[tuple[str, str]]:
    """The texts of a file whose lines are `HEADING: text | text`, each with its heading."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            heading, _, texts = line.partition(": ")
            yield from ((heading, text) for text in texts.split(" | "))


def _is_free(turn: Turn) -> bool:
    """Whether the message means the same beside another one."""
    return not (turn.assistant or _FRAMING.search(turn.text))


def _after(text: str, turn: Turn, marks: list[Mark]) -> Turn:
    moved = [replace(mark, start=mark.start + len(text), end=mark.end + len(text)) for mark in turn.marks]
    return Turn(text + turn.text, [*marks, *moved])


def _erased(turn: Turn, gone: Mark) -> Turn:
    """The message after one of its facts was forgotten."""
    shift = len(ERASED_TEXT) - len(gone.words)
    later = [replace(one, start=one.start + shift, end=one.end + shift) for one in turn.marks if one.start > gone.start]
    text = turn.text[: gone.start] + ERASED_TEXT + turn.text[gone.end :]
    return Turn(text, [mark for mark in turn.marks if mark.start < gone.start] + later, turn.assistant)


def leans(words: str) -> bool:
    """Whether an answer needs its question."""
    count = len(words.split())
    return count < 3 or (count <= _STANDS_ALONE and not _SPEAKER.search(words))
