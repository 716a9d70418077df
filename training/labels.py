"""Labelled sessions, as docs/reader.md describes their files, and how a passage is matched with a label's quote."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

Quotes = list[tuple[int, str]]
FOLDS = 5  # parts into which the projects are divided, so that each can be left out
HEADLINE = 300  # characters of a text that count
_RUN = 30  # letters that a text must share with a quote


class Decided(Struct, kw_only=True):
    ask: str
    state: str
    standing: str
    by: str
    choice: Quotes
    problem: Quotes = []
    reason: Quotes = []
    alternatives: Quotes = []
    files: list[str] = []
    more_asks: list[str] = []
    yes: Quotes = []  # this and the next two are labelled only in invented dialogues
    no: Quotes = []
    undo: Quotes = []


class Labels(Struct, kw_only=True):
    file: str
    decisions: list[Decided]
    constraints: Quotes = []
    loose_ends: Quotes = []
    unanswerable: list[str] = []
    more_unanswerable: list[str] = []
    project: str = ""  # sessions of one project are left out together
    group: str = ""  # what it is reported under: the folder of real labels, or an invented dialogue's sort
    invented: bool = False


def real(data: Path) -> Iterator[Labels]:
    """Those of `*/labels/*.json`, with the further questions of `*/questions/*.json`."""
    more = {name: asked for path in sorted(data.glob("*/questions/*.json")) for name, asked in _load(path).items()}
    for path in sorted(data.glob("*/labels/*.json")):
        try:
            labels = msgspec.json.decode(path.read_bytes(), type=Labels)
        except msgspec.DecodeError as error:
            raise SystemExit(f"{path}: {error}. docs/reader.md gives the format.") from error
        if not (data / labels.file).is_file():
            raise SystemExit(f"{path}: {labels.file} is not in {data}. Give a path relative to that folder.")
        labels.project = Path(labels.file).parent.name.partition("+")[0]  # One owner's repositories are alike.
        labels.file, labels.group = str((data / labels.file).resolve()), path.parent.parent.name
        asked = more.get(path.stem, {})
        labels.more_unanswerable += asked.get("unanswerable", [])
        for decision, ask in zip(labels.decisions, asked.get("asks", []), strict=False):
            decision.more_asks.append(ask)
        yield labels


def _load(path: Path) -> dict[str, dict[str, list[str]]]:
    return dict(json.loads(path.read_bytes()))


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def says(text: str, quotes: Iterable[tuple[int, str]]) -> bool:
    """Whether the beginning of a text shares a long enough run of letters with a quote. Answers are judged by this."""
    shown = letters(text[:HEADLINE])
    for _, quote in quotes:
        meant = letters(quote)
        run = min(_RUN, -(-4 * len(meant) // 5))
        if meant and any(meant[start : start + run] in shown for start in range(len(meant) - run + 1)):
            return True
    return False


def is_quoted(passage: str, quote: str, *, same_event: bool) -> bool:
    """Whether a passage is the quoted one or a part of it. Both are given as their `letters`."""
    short, long = sorted((passage, quote), key=len)
    if len(short) < (6 if same_event else 14):
        return passage == quote
    run = min(len(short), _RUN) if same_event else max(min(len(short), _RUN), 2 * len(short) // 3)
    return any(short[start : start + run] in long for start in range(0, len(short) - run + 1, 2))
