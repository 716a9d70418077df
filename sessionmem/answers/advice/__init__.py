"""Advice: lines for a project's files of instructions, from what its sessions had to be told or find out again.

It depends on those files as they are now, so it is worked out when it is asked for. Nothing here writes them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.advice import (
    annotated,
    causes,
    corrections,
    follow_ups,
    obstacles,
    patch,
    places,
    programs,
    riders,
    sandbox,
)
from sessionmem.answers.advice.files import File, Files
from sessionmem.answers.advice.lessons import Gist, History, Lesson, Occasion, Point
from sessionmem.answers.advice.types import STATES, Advice
from sessionmem.answers.labels import Labelled, Labels
from sessionmem.answers.provenance import Provenance
from sessionmem.answers.recall import inert
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import cues
from sessionmem.model import Event
from sessionmem.text import prose
from sessionmem.text.passages import passage

PREFIX = "adv-"
_EARLIER = 50  # sessions of a project that are read besides the chosen ones
_QUOTED = 6
_PASSAGE = 300
_MOST_TERMS = 0.7
_MENTION = re.compile(r"(?<![^\s(])@((?:[\w.~-]*/)+[\w.-]*(?<!\.)|[\w-]+\.\w+|[\w-]+)")
"""Claude Code and Gemini take in the file that a line names so."""


class Piece(NamedTuple):
    """Advice, with all the ids that it has gone by and the files that lack its line."""

    advice: Advice
    ids: tuple[str, ...]
    lacking: tuple[File, ...]


def pieces(chosen: Provenance, whole: Provenance) -> list[Piece]:
    """What came up in the chosen sessions and time, and what is written for their projects. What recurs is first.

    `whole` has no filter: what is said once a week shows only over several.
    """
    labels, found = Labels(whole.store), []
    is_chosen = chosen.event_filter.overlaps
    for project, sessions in grouped((one for one in whole.chosen.values() if one.cwd), lambda s: s.project).items():
        if not project or not any(one.id in chosen.chosen for one in sessions):
            continue
        others = [one.id for one in sessions if one.id not in chosen.chosen][:-_EARLIER]
        history = History(whole, project, [one for one in sessions if one.id not in others])
        files = Files(history)
        lessons = _lessons(history)
        for lesson, ids in zip(lessons, _ids(lessons), strict=True):
            piece = _piece(history, files, lesson, ids, labels)
            came_up = any(one.event.session in chosen.chosen and is_chosen(one.event.time) for one in lesson.occasions)
            found += [piece] if came_up or not piece.lacking else []
    found.sort(key=lambda piece: (len(piece.advice.sessions), piece.advice.count), reverse=True)
    return sorted(found, key=lambda piece: STATES.index(piece.advice.status))


def one_diff(chosen: Sequence[Piece]) -> str | None:
    """For pieces of one project. Their own diffs all change the same place, so only one of those would apply."""
    if len({piece.advice.project for piece in chosen if piece.lacking}) != 1:
        return None
    lines = grouped(((file, piece.advice.line) for piece in chosen for file in piece.lacking), lambda pair: pair[0])
    return "".join(patch.diff(file, [line for _, line in own]) or "" for file, own in lines.items()) or None


def _lessons(history: History) -> list[Lesson]:
    return [*annotated.beside(history, _of_the_user(history)), *_of_errors(history)]


def _of_the_user(history: History) -> Iterator[Lesson]:
    """What is found in two ways is told in the first."""
    told: defaultdict[str, set[str]] = defaultdict(set)
    for source in (follow_ups, riders, corrections):
        for lesson in source.lessons(history):
            if sum(prose.topic(one.words) <= told[one.event.ref] for one in lesson.occasions) < 2:
                yield lesson
                for one in lesson.occasions:
                    told[one.event.ref] |= prose.topic(" ".join([one.words, *(own.text for own in lesson.points)]))


def _of_errors(history: History) -> Iterator[Lesson]:
    """A failure has only its first explanation."""
    explained: set[str] = set()
    for source in (causes, programs, sandbox, obstacles, places):
        found = [one for one in source.lessons(history) if explained.isdisjoint(o.event.ref for o in one.occasions)]
        explained.update(met.event.ref for one in found for met in one.occasions)
        yield from found


def _piece(history: History, files: Files, lesson: Lesson, ids: tuple[str, ...], labels: Labels) -> Piece:
    occasions = lesson.occasions
    sessions = tuple(dict.fromkeys(one.event.session for one in occasions))
    skill = files.skill(lesson.skill) if lesson.skill else None
    lacking: dict[File, list[Point]] = {}
    written: list[tuple[File, str]] = []
    for producer in dict.fromkeys(history.sessions[name].producer for name in sessions):
        read = [*filter(None, [skill]), *files.read_by(producer)]
        for point in lesson.points:
            if found := _saying(point, read):
                written.append(found)
            else:
                lacking.setdefault(skill or files.target(producer), []).append(point)
    points = [point for point in lesson.points if not lacking or any(point in own for own in lacking.values())]
    line = (f"With `/{lesson.skill}`: " if lesson.skill and not skill else "") + " ".join(one.text for one in points)
    named = list(lacking) or [file for file, _ in written[:1]]
    advice = Advice(
        id=ids[0],
        source=lesson.source,
        line=_safe(line),
        model=lesson.model,
        status="proposed",
        project=history.project,
        files=tuple(file.path for file in named),
        seen=named[0].seen,
        checkout=str(files.checkout) if files.checkout else None,
        diff=None,
        count=len(occasions),
        sessions=sessions,
        time=occasions[-1].event.time,
        evidence=_quoted(lesson),
        labels=next((own for own in map(labels.of, ids) if own != Labelled()), Labelled()),
    )
    if lacking:
        piece = Piece(advice, ids, tuple(lacking))
        return piece._replace(advice=replace(advice, diff=one_diff([piece])))
    since = max(files.since(*found) or "" for found in written) or None
    begun = {name for name, session in history.sessions.items() if since and (session.started or "") > since}
    if lesson.read is not None:
        begun &= lesson.read
    again = [one for one in occasions if one.event.session in begun]  # Agents read the files when a session begins.
    led = [name for name in begun if history.sessions[name].relation != "subagent"]
    told = {"since": since, "sessions_since": len(led), "count_since": len(again)}
    return Piece(
        replace(advice, status="recurs" if again else "written", written=prose.tidy(written[0][1]), **told), ids, ()
    )


def _ids(lessons: Sequence[Lesson]) -> Iterator[tuple[str, ...]]:
    """One for each occasion. Where two lessons rest on the same words, the line tells them apart."""
    every = [dict.fromkeys(f"{o.event.ref} {o.words}" for o in (*one.occasions, *one.former)) for one in lessons]
    uses = Counter(key for keys in every for key in keys)
    for lesson, keys in zip(lessons, every, strict=True):
        own = (key if uses[key] == 1 else f"{key} {lesson.points[0].text}" for key in keys)
        yield tuple(PREFIX + blake2b(key.encode(errors="replace"), digest_size=4).hexdigest() for key in own)


def _quoted(lesson: Lesson) -> tuple[Event, ...]:
    """The latest of each session first, and for an error what cleared it."""
    latest = {one.event.session: one for one in lesson.occasions}
    met = list({one.event.ref: one for one in (*reversed(latest.values()), *reversed(lesson.occasions))}.values())
    shown = [*met[: _QUOTED - len(lesson.remedies)], *lesson.remedies]
    return tuple(one.event.cite(_passage(one)) for one in shown)


def _passage(occasion: Occasion) -> str:
    event, words = occasion
    if event.kind == "command":
        call = passage(" ".join(event.call.split()), words, _PASSAGE // 2)
        return f"{call}\n{words or passage(event.output, '', _PASSAGE // 2)}".strip()
    return passage(event.text, words, _PASSAGE)


def _saying(point: Point, read: Sequence[File]) -> tuple[File, str] | None:
    """The first file that says a point already, and its line."""
    for file in read:
        for line in f"{file.text or ''}\n{file.more}".splitlines():
            if _safe(point.text) in line or any(_has(one, gist) for one in prose.split(line) for gist in point.gists):
                return file, line.strip()
    return None


def _safe(text: str) -> str:
    return " ".join(_MENTION.sub(r"`\1`", inert(text)).split())


def _has(sentence: str, gist: Gist) -> bool:
    terms = prose.topic(sentence)
    if not gist.terms or len(gist.terms & terms) < _MOST_TERMS * len(gist.terms):
        return False
    if gist.one_of and gist.one_of.isdisjoint(terms):
        return False
    parts = (part for clause in prose.clauses(sentence) for part in re.split(r"\(|(?=instead of|rather than)", clause))
    nearest = max(parts, key=lambda part: len(gist.terms & prose.topic(part)))
    return gist.forbids in (None, bool(cues.NEGATION.search(nearest)))
