"""Finding the options that a message sets side by side: in a list, a table, a sentence or a few sentences."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.text import prose

_MOST_OPTIONS = 9
_MOST_WEIGHED = 6  # sentences in a message that weighs ways against each other without listing them

_ITEM = re.compile(
    r"""(?P<indent>[ \t]*)(?:\#{1,6}\ )?(?P<bullet>[-*•]\ +)?(?:\*\*)?
    (?:(?P<named>(?:option|approach|alternative|plan|opci[oó]n|op[cç][aã]o|opzione|variante|вариант|方案|案)\ ?)
       (?P<name>[1-9a-f])\b[.):：]?
      |\(?(?P<label>[1-9]|[a-f])(?:[.):](?=[\s*])|[、）]))?(?:\*\*)?[\ \t—–:-]*(?P<text>.*)""",
    re.I | re.X,
)
_SERIAL_COMMA = re.compile(
    r"(?<=\w), (?!(?:which|so|but|and|since|because|then|i|we|you|it|that|though|a|an|the|\w+ing) )"
)
_OR = re.compile(r"[ ,](?:or(?: else)?|o(?: bien)?|ou(?: bien)?|oder|oppure|или|либо)(?= )|或者|还是|または|あるいは")
_SUBJECT_WORDS = 12
_GERUND = cues.Cue(r"(?:re-)?\w{2,}(?<!th)(?<!str)ing")
_UNDER_WAY = cues.Cue(
    r"(?:re-?)?(?:try|start|runn|check|look|read|add|writ|updat|fix|mak|do|go|follow|test|verify|committ|implement|exist)ing"
)
_TITLE = re.compile(r"\*\*[^*\n]{1,40}\*\*[:.]? ?[—–-]? \w")
_RULER = re.compile(r"\s*\|?[\s:|-]+$")


class Menu(NamedTuple):
    """Items that may be options. `explicit` is false for a list that could as well be a summary or a plan."""

    items: tuple[str, ...]
    explicit: bool
    lettered: bool = False
    numbered: bool = False


class _Item(NamedTuple):
    style: str  # named, section, number, letter, bullet or titled; empty for a line that is no item
    label: str
    indent: int
    text: str


@lru_cache(maxsize=16)
def menus(message: str) -> tuple[Menu, ...]:
    """The lists, tables and "either … or" sentences of an agent's message."""
    found = [*_lists(message), *_tables(message), *in_prose(message)]
    return tuple(menu for menu in found if 2 <= len(menu.items) <= _MOST_OPTIONS)


def weighed(message: str, answer: str) -> Menu | None:
    """The sentences of a short message that each give a way and its cost, or begin with what the answer names."""
    said, named = prose.sentences(message), phrasing.subject(answer)
    ways = tuple(
        sentence
        for sentence in said
        if not phrasing.is_question(sentence)
        and (names_a_way(sentence) or cues.DRAWBACK.search(sentence) or named & phrasing.subject(sentence))
    )
    return Menu(ways, True) if 2 <= len(ways) <= len(said) <= _MOST_WEIGHED else None


def names_a_way(sentence: str) -> bool:
    """Whether a sentence opens with something that could be done: "Polling would…", "Locking the page leaves…"."""
    opening = " ".join(sentence.split()[:_SUBJECT_WORDS])
    return bool(cues.HYPOTHETICAL.search(opening) or (_GERUND.opens(sentence) and not _UNDER_WAY.opens(sentence)))


def _lists(message: str) -> Iterator[Menu]:
    """Each run of items of one style. Deeper lines, and paragraphs under a heading-like item, belong to the item."""
    run: list[_Item] = []
    heading, previous, gap = "", "", False
    for line in prose.without_code(message).splitlines():
        if not line.strip():
            gap = True
            continue
        item = _item(line)
        inner = bool(run) and run[0].style == "section" and item.style != "section"
        restarts = bool(run) and item.label in ("1", "a") and item.indent <= run[0].indent and not inner
        if run and item.style == run[0].style and item.indent <= run[0].indent and not restarts:
            run.append(item)
        elif run and not (restarts or _asks(line) or _ends_section(line, run[0])) and _hangs(item, run[0], gap):
            joint = "; " if (item.style or previous.startswith("#")) and run[-1].text[-1:] not in ".:;" else " "
            run[-1] = run[-1]._replace(text=run[-1].text + joint + item.text)
        else:
            yield from _menu(run, heading, line)
            run, heading = [item] if item.style else [], previous
        previous, gap = line, False
    yield from _menu(run, heading, "")


def _item(line: str) -> _Item:
    match = _ITEM.match(line)
    if match is None:
        return _Item("", "", 0, line)
    label = (match["name"] or match["label"] or "").lower()
    if not (label or match["bullet"] or line.startswith("**")):
        return _Item("", "", len(match["indent"]), match["text"])
    styles = {"named": match["name"], "section": label and line.startswith("#")}
    styles |= {"number": label.isdigit(), "letter": label, "bullet": match["bullet"], "titled": _TITLE.match(line)}
    return _Item(
        next((style for style, fits in styles.items() if fits), ""), label, len(match["indent"]), match["text"]
    )


def _hangs(item: _Item, first: _Item, gap: bool) -> bool:
    """Whether a line still describes the item above it."""
    if item.indent > first.indent:
        return True
    if first.style in ("named", "section"):
        return True
    return first.style != "bullet" and (item.style == "bullet" or not (item.style or gap))


def _ends_section(line: str, first: _Item) -> bool:
    return first.style == "section" and line.startswith("#")


def _menu(run: list[_Item], heading: str, following: str) -> Iterator[Menu]:
    if len(run) > 1:
        lettered = run[0].style in ("named", "letter") or (run[0].style == "section" and run[0].label.isalpha())
        numbered = run[0].style == "named" or run[0].label.isdigit()
        announced = any(cues.OPTIONS.search(sentence) for sentence in prose.sentences(heading)[-1:])
        texts = tuple(prose.tidy(item.text) for item in run)
        yield Menu(texts, lettered or announced or _asks(following), lettered, numbered)


def _asks(line: str) -> bool:
    return "?" in line and bool(cues.OPTIONS.search(line))


def _tables(message: str) -> Iterator[Menu]:
    for table in re.findall(r"(?:^\|.*\n?){4,}", prose.without_code(message), re.M):
        header, *rows = (row.strip("| ") for row in table.splitlines() if not _RULER.match(row))
        if cues.OPTIONS.search(header.partition("|")[0]):
            yield Menu(tuple(prose.tidy(row.replace(" | ", "; ")) for row in rows), True, True, True)


def in_prose(message: str) -> Iterator[Menu]:
    """Alternatives within a sentence, or in two that follow each other."""
    said = prose.sentences(message)
    for before, sentence in zip(("", *said), said, strict=False):
        if before and not before.endswith(":") and (other := cues.OTHERWISE.opens(sentence)):
            yield Menu((before, sentence[other.end() :].lstrip(", ")), True)
        elif menu := _either_or(sentence):
            yield menu


def _either_or(sentence: str) -> Menu | None:
    """The parts around "or". They are plainly options after a word such as "could", or in a question."""
    splits = list(_OR.finditer(cues.fold(sentence)))
    strong = [split for split in splits if sentence[: split.start()].endswith(",")]
    if not (splits := strong or splits[-1:]):
        return None
    modal = cues.POSSIBLE.search(sentence[: splits[0].start()])
    starts, ends = [0, *(split.end() for split in splits)], [*(split.start() for split in splits), len(sentence)]
    parts = [sentence[start:end].strip(" ,?") for start, end in zip(starts, ends, strict=True)]
    if len(strong) == 1:
        lead = modal.end() if modal else 0
        first, *middle = _SERIAL_COMMA.split(parts[0][lead:])
        parts = [parts[0][:lead] + first, *middle, parts[1]]
    explicit = bool(modal) or "?" in sentence
    if (explicit or strong) and all(prose.topic(cues.LATER.without(part)) for part in parts):
        return Menu(tuple(parts), explicit)
    return None
