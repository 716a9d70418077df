"""The lines that a user's own model drew from their messages, in place of those that the rules find there."""

from collections.abc import Iterable, Mapping, Sequence

from sessionmem.answers.advice import lasting
from sessionmem.answers.advice.lessons import Gist, History, Lesson, Occasion, Point, Typed
from sessionmem.derive.annotations import AnnotatedAdvice, Annotation
from sessionmem.text import prose


def beside(history: History, found: Iterable[Lesson]) -> list[Lesson]:
    """A model's lessons, and those from before that rest on messages which it has not read.

    One that gives way leaves its ids to the lesson that took its place, and so the user's word on it.
    """
    lessons, typed = list(found), {one.event.ref: one for one in history.typed}
    for annotation in (one for one in history.annotations if one.advice):
        shown = set(annotation.context)
        own = [lesson for one in annotation.advice if (lesson := _lesson(typed, annotation, one))]
        kept = []
        for lesson in lessons:
            if (heir := _heir(lesson, own)) is not None:
                own[heir] = own[heir]._replace(former=(*own[heir].former, *lesson.occasions, *lesson.former))
            elif not shown >= _refs(lesson):
                kept.append(lesson)
        lessons = [*own, *kept]
    return lessons


def _lesson(typed: Mapping[str, Typed], annotation: Annotation, advice: AnnotatedAdvice) -> Lesson | None:
    if not (said := [cited for cited in advice.said if cited.ref in typed]):
        return None
    gists = (Gist(terms) for terms in map(prose.topic, (advice.line, advice.key_words)) if len(terms) > 1)
    met = (Occasion(typed[cited.ref].event, cited.quote) for cited in said)
    return Lesson(
        "correction",
        (Point(advice.line, tuple(gists)),),
        tuple(sorted(met, key=lambda one: one.event.time or "")),
        skill=lasting.skill_of(typed[cited.ref] for cited in said),
        model=annotation.model,
        read=frozenset(typed[ref].event.session for ref in annotation.context if ref in typed),
    )


def _heir(lesson: Lesson, others: Sequence[Lesson]) -> int | None:
    """The place of the one that quotes the same words in most of its messages, and in half at least."""
    said = {one.event.ref: prose.topic(one.words) for one in lesson.occasions}

    def shared(other: Lesson) -> int:
        own = ((said.get(one.event.ref, frozenset()), prose.topic(one.words)) for one in other.occasions)
        return sum(2 * len(first & second) > min(len(first), len(second)) for first, second in own)

    best = max(others, key=shared, default=None)
    return others.index(best) if best and 2 * shared(best) >= min(len(said), len(best.occasions)) else None


def _refs(lesson: Lesson) -> set[str]:
    return {one.event.ref for one in lesson.occasions}
