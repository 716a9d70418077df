"""The tasks that datasets and eval cases are made of, and the messages with which each stands alone."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.export import chat
from sessionmem.answers.export.job import Job
from sessionmem.answers.review import experience_state
from sessionmem.derive.dialogue import cues, phrasing, turns
from sessionmem.derive.experience import DerivedExperience, problems
from sessionmem.derive.reader.passages import FORMS, SPEAKING_TOOLS, of_form
from sessionmem.derive.work import Work
from sessionmem.model import Session, StoredEvent
from sessionmem.text import prose

NOT_ALONE = "the request does not say what to do"
_FEWEST_WORDS, _OWN_REQUEST = 2, 5  # of substance: in any request, and in one that is more than a pick or a go-ahead
_BRIEF = 40  # words
_MOST_TURNS = 3  # that are looked back over
_READ = 4000  # characters
_LISTED = cues.Cue(r"above|propos\w+|suggest\w+|recommend\w+|(?:the|that|your) plan|items?|options?|the rest|remaining")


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
        opens = turns.is_request(min(cited, key=lambda event: event.id))
        request = None if opens else in_session.between(0, first).of_kind("user").own().first("id reversed")
        events = in_session.between(request.id if request else first, last).events("session")
        yield SolvedTask(experience, summary.session, works[experience.session], list(events))


def statement(job: Job, request: StoredEvent, before: int) -> list[StoredEvent]:
    """The messages that set a task: what `request` refers to, itself, and the `exchange` up to the row number `before`.

    Nothing if even these do not say what is wanted.
    """
    said = exchange(job, request, before)
    if not said or said[0].id != request.id:
        return []
    if request.name == "slash_command" and len(_named(request.text)) < _OWN_REQUEST:
        return []  # What it stands for is injected context.
    said = [*_referred_to(job, said[0]), *said]
    if said[0].kind == "assistant" and said[0].name == "commentary":
        return []  # It was sent amid other work, which went on.
    named = frozenset().union(*(_named(event.text) for event in said))
    return said if len(named) >= (_FEWEST_WORDS if said[1:] or not _answers(said[0]) else _OWN_REQUEST) else []


def exchange(job: Job, first: StoredEvent, before: int) -> list[StoredEvent]:
    """The user's messages from `first` to the row number `before`, each with the agent's words that it answers.

    They are masked. A plan or a form that the agent showed is one of its messages.
    """
    events = job.store.query().in_session(first.session).between(first.id, before - 1).events("session")
    said = _messages(job, events)
    return [event for event, after in pairwise([*said, None]) if event and "user" in (event.kind, after and after.kind)]


def leans(message: StoredEvent) -> bool:
    """Whether a user's message needs what was said before it: it answers that, or is brief and points to it."""
    if _answers(message):
        return True
    if prose.length(message.text) > _BRIEF:
        return False
    own = phrasing.own_words(message.text)
    words = cues.REFERS_BACK.every("".join(prose.sentences(own)[:1]))
    points = any(word[0] != "why" for word in words) or cues.CORRECT.search(own) or _LISTED.search(own)
    return bool(points) or len(_named(own)) < _FEWEST_WORDS


def _answers(message: StoredEvent) -> bool:
    """Whether it opens by agreeing, refusing, urging on or picking from a list."""
    opening = phrasing.after_filler(phrasing.own_words(message.text[:_READ]))
    if any(cue.opens(opening) for cue in (cues.AGREE, cues.REFUSE, cues.GO_ON, cues.IN_THAT_CASE)):
        return True
    first = "".join(prose.sentences(opening)[:1])
    return bool(phrasing.places_named(first)) and len(_named(first)) < _OWN_REQUEST


def _referred_to(job: Job, request: StoredEvent) -> list[StoredEvent]:
    """The agent's reply that a request leans on, and the turns of mere talk that led to that."""
    found: list[StoredEvent] = []
    earlier = job.store.query().in_session(request.session).own()
    for _ in range(_MOST_TURNS):
        follows = request.episode != request.id and prose.length(request.text) <= _BRIEF
        if not (leans(request) or follows):
            break
        opener = earlier.between(0, request.id - 1).of_kind("user").first("id reversed")
        turn = list(earlier.between(opener.id if opener else 0, request.id - 1).events("session"))
        said = _messages(job, turn)
        reply = [event for event in said[-1:] if event.kind == "assistant"]
        if not (leans(request) or any(e.name == "commentary" or _named(e.text) & _named(request.text) for e in reply)):
            break
        found[:0] = reply
        if not opener or any(map(turns.is_change, turn)) or not said or said[0].kind != "user":
            break  # What was asked there is done, and is no part of this task.
        found.insert(0, request := said[0])
    return found


def _messages(job: Job, events: Iterable[StoredEvent]) -> list[StoredEvent]:
    spoken = (message for event in events if (message := _as_message(job, event)))
    return [event for event in filter(None, map(job.shareable, spoken)) if not chat.unfit(event)]


def _as_message(job: Job, event: StoredEvent) -> StoredEvent | None:
    if event.kind in ("user", "assistant"):
        kind, text = event.kind, phrasing.unwrapped(event.text) if event.kind == "user" else event.text
    elif event.kind == "tool" and event.name in FORMS:
        kind, text = "assistant", "\n".join("- " * ("item" in line.layout) + line.text for line in of_form(event))
    elif event.kind == "tool" and event.name in SPEAKING_TOOLS:
        kind, text = "assistant", event.call.partition("\n")[2]
    elif turns.is_request(event) and (own := job.store.session(event.session)) and own.relation != "subagent":
        kind, text = "user", event.text  # a plan that the user approved
    else:
        return None
    return replace(event, kind=kind, text=text, call_length=len(text))


def _named(text: str) -> frozenset[str]:
    """The words with which a message says what is wanted. Those of a slash command's name or a link do not."""
    return problems.named(text[:_READ])
