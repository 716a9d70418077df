"""The tasks that datasets and eval cases are made of, and the messages with which each stands alone."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.export import chat
from sessionmem.answers.export.job import Job
from sessionmem.answers.review import experience_state
from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.experience import DerivedExperience
from sessionmem.derive.work import Work
from sessionmem.model import Session, StoredEvent

NOT_ALONE = "the request does not say what to do"
_FEWEST_WORDS = 2  # of substance


class SolvedTask(NamedTuple):
    experience: DerivedExperience
    session: Session
    work: Work  # the whole session's
    events: list[StoredEvent]  # from the request to the last that the experience cites


def solved_tasks(job: Job) -> Iterator[SolvedTask]:
    """The tasks that the export may use. A task's own labels count first, and then its episode's."""
    reader = ExperienceReader(job.workspace, leads=True)  # An example holds the events, not the record's words.
    summaries = {summary.episode.ref: summary for summary in job.summaries}
    works: dict[str, Work] = {}
    for entry in reader.entries:
        experience = reader.index.derived(entry.row) if entry.kind == "task" else None
        if experience is None or experience.episode not in summaries or not (record := reader.open(entry)):
            continue
        summary = summaries[experience.episode]
        labels = (reader.labels.of(record.id), summary.labels)
        if not job.admits(record.id, experience_state(record), record.time, *labels):
            continue
        if not experience.attempts or experience.attempts[-1].outcome == "failed":
            job.leave(experience.id, "no attempt worked")
            continue
        if experience.session not in works:
            works = {experience.session: reader.provenance.work(experience.session)}
        refs = [*(citation.ref for citation in experience.evidence), *experience.edits]
        cited = [event for event in filter(None, map(job.store.event, refs)) if event.session == experience.session]
        first, last = min(event.id for event in cited), max(event.id for event in cited)
        in_session = job.store.query().in_session(experience.session)
        request = in_session.between(0, first).of_kind("user").own().first("id reversed")
        events = in_session.between(request.id if request else first, last).events("session")
        yield SolvedTask(experience, summary.session, works[experience.session], list(events))


def statement(job: Job, request: StoredEvent, before: int) -> list[StoredEvent]:
    """The messages that set a task, masked: from `request` to the user's last before the row number `before`.

    Nothing if they do not stand alone, as a lone "keep going" does not.
    """
    events = job.store.query().in_session(request.session).between(request.id, before - 1).events("session")
    spoken = (event for event in events if event.kind in ("user", "assistant"))
    said = [event for event in filter(None, map(job.shareable, spoken)) if not chat.unfit(event)]
    pairs = pairwise([*said, None])
    turns = [event for event, after in pairs if event and "user" in (event.kind, after and after.kind)]
    return turns if turns[1:] or (turns and len(phrasing.substance(turns[0].text)) >= _FEWEST_WORDS) else []
