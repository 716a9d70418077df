"""The solved tasks that an export may use, each with its events."""

from collections.abc import Iterator
from typing import NamedTuple

from sessionmem.answers.experience import ExperienceReader
from sessionmem.answers.export.job import Job
from sessionmem.answers.review import experience_state
from sessionmem.derive.experience import Lesson
from sessionmem.derive.work import Work
from sessionmem.model import Session, StoredEvent


class Solved(NamedTuple):
    lesson: Lesson
    session: Session
    work: Work  # the whole session's
    events: list[StoredEvent]  # from the request to the last that the lesson cites


def solved(job: Job) -> Iterator[Solved]:
    """A task goes by its own labels, and failing those by its episode's."""
    reader = ExperienceReader(job.workspace)
    summaries = {summary.episode.ref: summary for summary in job.summaries}
    works: dict[str, Work] = {}
    for entry in reader.entries:
        lesson = reader.index.lesson(entry.row) if entry.kind == "task" else None
        if lesson is None or lesson.episode not in summaries or not (record := reader.open(entry)):
            continue
        summary = summaries[lesson.episode]
        if not job.admits(
            lesson.id, experience_state(record), lesson.time, reader.labels.of(lesson.id), summary.labels
        ):
            continue
        if not lesson.attempts or lesson.attempts[-1].outcome == "failed":
            job.leave(lesson.id, "no attempt worked")
            continue
        if lesson.session not in works:
            works = {lesson.session: reader.provenance.work(lesson.session)}
        refs = [*(citation.ref for citation in lesson.evidence), *lesson.edits]
        cited = [event for event in filter(None, map(job.store.event, refs)) if event.session == lesson.session]
        first, last = min(event.id for event in cited), max(event.id for event in cited)
        in_session = job.store.query().in_session(lesson.session)
        request = in_session.between(0, first).of_kind("user").own().first("id reversed")
        events = in_session.between(request.id if request else first, last).events("session")
        yield Solved(lesson, summary.session, works[lesson.session], list(events))
