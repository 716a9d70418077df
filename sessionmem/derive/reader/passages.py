"""Cutting the places where people decide into passages: messages, plans, forms, commit and pull request texts."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.reach import by_event, during
from sessionmem.derive.reader import LAYOUTS, Layout, Passage, Place
from sessionmem.derive.work import Edit, Work
from sessionmem.model import Session, StoredEvent
from sessionmem.text import prose

FORMS = ("AskUserQuestion", "request_user_input")
SPEAKING_TOOLS = (*FORMS, "ExitPlanMode")

_LONGEST_TEXT = 40_000  # characters of one event
_LONGEST_PASSAGE = 500
_MOST_PASSAGES = 300  # of one event
_STRETCH = 1200  # passages, after which the next request begins a new stretch
_PASTED = 4  # terms, from which two speakers do not say the same by chance
_EDITS_AFTER = 20
_WRAPPED = 50  # characters, from which a line may have been broken by its width
_LINE = re.compile(
    r"""(?P<indent>[ \t]*)(?P<quoted>>[ ]?)?(?P<heading>\#{1,6}[ ])?(?P<bullet>[-*•+][ ]+)?(?P<bold>\*\*)?
    (?:(?:\w{1,12}[ ]?(?=[1-9A-F]\**[ ]?[.):：—–-]))?
    \(?(?P<label>[1-9A-Fa-f])\**(?:[.):](?=[\s*])|[ ][—–-]|[、）：]))?""",
    re.X,
)
_LETTER = re.compile(r"\w")


def stretches(
    session: Session, events: Iterable[StoredEvent], work: Work
) -> Iterator[tuple[list[Passage], list[Edit]]]:
    """The passages of each stretch, and the edits that were made during it or soon after."""
    for part in _parts(_cut(session, events, work)):
        first, stop = (bisect_left(work.edits, row, key=by_event) for row in (part[0].event + 1, part[-1].event))
        yield part, list(work.edits[first : max(first, stop) + _EDITS_AFTER])


def _cut(session: Session, events: Iterable[StoredEvent], work: Work) -> list[Passage]:
    """The passages of the session's own events and of its commits and pull requests, in order."""
    found: list[Passage] = []
    agents: set[tuple[str, ...]] = set()  # A sentence that the user pastes back is not theirs.
    recalled = False  # What the agent says after asking sessionmem may only repeat the answer.
    for event in events:
        recalled = event.kind != "user" and (recalled or (event.echo and event.kind in ("command", "tool")))
        if event.is_evidence and not (recalled and not _worked_before(event, work)):
            own = list(_of_event(session, event))
            agents.update(passage.terms for passage in own if passage.by == "agent" and len(passage.terms) >= _PASTED)
            found += (passage for passage in own if passage.by == "agent" or passage.terms not in agents)
    for commit in work.commits:
        found += _of_text(commit.ref, commit.event, "commit", commit.message)
    for delivery in work.deliveries:
        found += _of_text(delivery.ref, delivery.event, "pull request", delivery.text)
    edits, commits = (sorted({action.event for action in own}) for own in (work.edits, work.commits))
    failures = [check.event for check in work.checks if check.outcome == "failed"]
    counts: Counter[int] = Counter()
    for passage in found:
        counts[passage.event] += 1
        passage.number, passage.failures = counts[passage.event], bisect_left(failures, passage.event)
        passage.edits, passage.commits = bisect_right(edits, passage.event), bisect_left(commits, passage.event)
    return sorted(found, key=lambda passage: passage.event)


def _parts(passages: Sequence[Passage]) -> Iterator[list[Passage]]:
    """A long session is cut before a request where there is one. A part does not move as the session grows."""
    part: list[Passage] = []
    for _, group in groupby(passages, key=lambda passage: passage.event):
        own = list(group)
        if len(part) >= _STRETCH * (1 if own[0].place == "user" else 1.5):
            yield part
            part = []
        part += own
    if part:
        yield part


def _worked_before(event: StoredEvent, work: Work) -> bool:
    return bool(during(work.edits, event.episode + 1, event.id, first=1))


def _of_event(session: Session, event: StoredEvent) -> Iterable[Passage]:
    ref, number = event.ref, event.id
    if event.kind == "user":
        return _of_text(ref, number, "user", event.text, ("quoted",) if phrasing.is_review(event.text) else ())
    if event.kind == "assistant":
        return _of_text(ref, number, "commentary" if event.name == "commentary" else "final", event.text)
    if event.kind == "context" and event.name == "task" and session.relation != "subagent":
        return _of_text(ref, number, "plan", event.text)
    if event.kind == "tool" and event.name == "ExitPlanMode":
        marks: tuple[Layout, ...] = () if event.ok else ("refused",)
        return _of_text(ref, number, "plan", event.call.partition("\n")[2], marks)
    return of_form(event) if event.kind == "tool" and event.name in FORMS else ()


def of_form(event: StoredEvent) -> Iterator[Passage]:
    try:
        questions: Any = json.loads(event.call.partition(" ")[2])["questions"]
        asked = [
            (str(q.get("question", "")), [(str(o["label"]), str(o.get("description", ""))) for o in q["options"]])
            for q in questions
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        return
    line = 0
    for question, options in asked:
        yield _passage(event.ref, event.id, "form", question, line := line + 1, ("heading",))
        for place, (label, about) in enumerate(options, 1):
            taken = re.search(rf'(?:"|, |selected: ){re.escape(label)}(?:"|, |$)', event.output)
            layout: tuple[Layout, ...] = ("item", "taken") if taken else ("item",)
            text = f"{label}: {about}" if about else label
            yield _passage(event.ref, event.id, "form", text, line := line + 1, layout, place, place)


def _of_text(ref: str, event: int, place: Place, text: str, marks: tuple[Layout, ...] = ()) -> list[Passage]:
    found: list[Passage] = []
    lead, item = None, 0  # the heading or lead-in in force, and the place of the last item under it
    for number, line in enumerate(_lines(text, place)):
        shape = _LINE.match(line)
        assert shape is not None
        is_row, is_nested = line.lstrip().startswith("|"), len(shape["indent"]) > 1 and item > 0
        is_bold_line = bool(shape["bold"]) and line.rstrip(": ").endswith("**")
        is_heading = bool(shape["heading"]) or is_bold_line or (is_row and not (found and "row" in found[-1].layout))
        is_item = bool(shape["bullet"] or shape["label"] or (is_row and not is_heading))
        if label := shape["label"]:
            item = item if is_nested else int(label) if label.isdigit() else ord(label.lower()) - ord("a") + 1
        elif not is_nested:
            item = item + 1 if is_item else 0
        has: dict[Layout, object] = {"heading": is_heading, "item": is_item, "nested": is_nested, "row": is_row}
        has |= {"bold": shape["bold"], "quoted": shape["quoted"]}
        layout = tuple(name for name in LAYOUTS if name in marks or has.get(name))
        plain = prose.tidy(line.strip(" \t|>"), prose.LONGEST_MESSAGE)
        for sentence in [plain] if is_row else _sentences(plain):
            under = 0 if lead is None else len(found) - lead
            found.append(_passage(ref, event, place, sentence, number, layout, item, under))
        if found and (is_heading or plain.endswith((":", "："))):
            lead = len(found) - 1
        if len(found) >= _MOST_PASSAGES:
            break
    return found[:_MOST_PASSAGES]


def _sentences(line: str) -> list[str]:
    """A lone label such as "A." stays with what it labels."""
    parts = prose.split(line)
    return [" ".join(parts[:2]), *parts[2:]] if len(parts) > 1 and len(parts[0]) < 3 else parts


def _lines(text: str, place: Place) -> list[str]:
    """The lines that say something, with those joined again that were only wrapped."""
    lines: list[str] = []
    last = ""
    for line in prose.without_code(text, _LONGEST_TEXT).splitlines():
        if not _LETTER.search(line) or line.startswith('{"') or (place == "user" and phrasing.is_machine_line(line)):
            line = ""
        elif len(last) >= _WRAPPED and _continues(last, line, place):
            lines[-1] += f" {line.strip()}"
        else:
            lines.append(line)
        last = line.rstrip()
    return lines


def _continues(last: str, line: str, place: Place) -> bool:
    shape = _LINE.match(line)
    plain = shape is not None and not shape[0].strip() and not line.startswith("|")
    return plain and (place == "commit" or (line.lstrip()[0].islower() and last[-1] not in ".:!?" and place != "user"))


def _passage(
    ref: str, event: int, place: Place, text: str, line: int, layout: tuple[Layout, ...], label: int = 0, under: int = 0
) -> Passage:
    text = prose.tidy(text, _LONGEST_PASSAGE) if len(text) > _LONGEST_PASSAGE or place == "form" else text
    return Passage(ref, event, place, text, line, layout, label, under, prose.terms(text))
