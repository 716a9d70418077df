"""A session as the datasets read it: its own events, cut into tasks, with the state and labels of each."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.answers.episodes import EpisodeSummary
from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.export import chat
from sessionmem.answers.export.job import Job
from sessionmem.answers.export.tasks import leans
from sessionmem.answers.labels import Labelled
from sessionmem.answers.review import experience_state
from sessionmem.derive.dialogue import cues, phrasing, turns
from sessionmem.derive.experience import DerivedExperience
from sessionmem.derive.reader.passages import FORMS
from sessionmem.derive.work import A, between, is_code, is_outside
from sessionmem.indexes.provenance.reader import Provenance
from sessionmem.model import StoredEvent
from sessionmem.text import prose

CALLS = ("command", "edit", "tool")
_GO_AHEAD = 5  # words
_MOST_TRIES = 6


@dataclass
class Task:
    """A request and all that followed until the next one. It is `mixed` if the user sent more amid the work."""

    events: list[StoredEvent]
    mixed: bool = False

    @property
    def request(self) -> StoredEvent:
        return self.events[0]


class Lesson(NamedTuple):
    experience: DerivedExperience
    state: str
    labels: Labelled


def histories(job: Job) -> Iterator["History"]:
    """One for each session that has an episode within the filters."""
    reader = ExperienceReader(job.workspace, leads=True)
    chosen = {summary.episode.ref for summary in job.summaries}
    lessons: dict[str, list[Lesson]] = {}
    for entry in reader.entries:
        found = reader.index.derived(entry.row) if entry.kind == "task" else None
        if found and found.episode in chosen and (record := reader.open(entry)):
            lesson = Lesson(found, experience_state(record), reader.labels.of(record.id))
            lessons.setdefault(found.session, []).append(lesson)
    for name, summaries in groupby(job.summaries, key=lambda summary: summary.session.id):
        yield History(job, list(summaries), reader.provenance, lessons.get(name, []))


class History:
    """A session without what it inherited or undid."""

    def __init__(
        self, job: Job, summaries: Sequence[EpisodeSummary], provenance: Provenance, lessons: Sequence[Lesson]
    ) -> None:
        self.job, self.session, self.lessons = job, summaries[0].session, lessons
        self.work = provenance.work(self.session.id)
        self.events: list[StoredEvent] = []
        for event in job.store.events(self.session.id):
            if event.inherited or event.undone:
                job.dropped["inherited copies" if event.inherited else "undone turns"] += 1
            else:
                self.events.append(event)
        episodes = provenance.episodes(self.session.id)
        self.corrections = {quote.ref for episode in episodes for quote in episode.dialogue.corrections}
        proved = (one.experience.check.ref for one in lessons if one.experience.check and one.state == "verified")
        self._proofs = {*proved, *(summary.check for summary in summaries)}
        self._summaries = {summary.episode.id: summary for summary in summaries}
        self._labels = {ref: one.labels for one in lessons for tried in one.experience.attempts for ref in tried.refs}
        self._places = {event.ref: place for place, event in enumerate(self.events)}
        self._masked: dict[str, StoredEvent | None] = {}

    @cached_property
    def tasks(self) -> list[Task]:
        """A turn goes on with the task before it if that had no answer yet, or if it only checks that one's change."""
        found: list[Task] = []
        for turn in self._turns():
            last = next((event for event in reversed(found[-1].events) if _is_step(event)), None) if found else None
            if last and not is_answer(last) and last.name != "interrupt":
                found[-1].mixed |= not (last.name in FORMS or only_urges(turn[0]))
                found[-1].events += turn
            elif last and is_answer(last) and self._only_checks(turn) and self.state(found[-1].events) == "applied":
                found[-1].events += turn
            else:
                found.append(Task(turn))
        return found

    def _turns(self) -> Iterator[list[StoredEvent]]:
        """Without the slash commands that the agent did not act on. An approved plan is the user's request."""
        starts = [place for place, event in enumerate(self.events) if turns.is_request(event) and not event.echo]
        for start, stop in pairwise([*starts, len(self.events)]):
            request, *rest = self.events[start:stop]
            if request.name != "slash_command" or any(event.kind in ("assistant", *CALLS) for event in rest):
                text = phrasing.unwrapped(request.text)
                yield [replace(request, kind="user", text=text, call_length=len(text)), *rest]

    def _only_checks(self, turn: Sequence[StoredEvent]) -> bool:
        proves = any(event.ref in self._proofs for event in turn)
        return proves and prose.length(turn[0].text) <= _GO_AHEAD and not self.within(self.work.edits, turn)

    def task_of(self, event: StoredEvent, shift: int = 0) -> Task | None:
        """The task that holds an event, or with `shift` one before or after that."""
        place = bisect_left(self.tasks, self._places[event.ref] + 1, key=lambda task: self._places[task.request.ref])
        return self.tasks[place - 1 + shift] if place and 0 < place + shift <= len(self.tasks) else None

    def opening(self, task: Task) -> Task:
        """The task that set the problem: the first of the unsettled ones that this one goes on from."""
        for _ in range(_MOST_TRIES):
            before = self.task_of(task.request, -1)
            if not before or self.state(before.events) == "verified" or self.within(self.work.commits, before.events):
                break
            if before.request.episode != task.request.episode and not leans(task.request):
                break
            task = before
        return task

    def state(self, events: Sequence[StoredEvent]) -> str:
        """As for an episode. Verified is a change that is followed by the proof of a task or an episode."""
        edits = [edit for edit in self.within(self.work.edits, events) if not is_outside(edit.path)]
        if kept := [edit for edit in edits if not edit.reverted_by]:
            last = ([edit for edit in kept if is_code(edit)] or kept)[-1]
            return "verified" if any(e.ref in self._proofs and e.id >= last.event for e in events) else "applied"
        if edits or self.within(self.work.commits, events):
            return "reverted" if edits else "applied"
        return "answered" if any(map(is_answer, events)) else "requested"

    def name(self, task: Task) -> str:
        """Its episode's ref if it is the first there, else its request's."""
        before, summary = self.task_of(task.request, -1), self._summaries.get(task.request.episode)
        is_first = not before or before.request.episode != task.request.episode
        return summary.episode.ref if summary and is_first else task.request.ref

    def admits(self, name: str, events: Sequence[StoredEvent], state: str) -> bool:
        """Whether the export wants what these events did. An experience's labels count first."""
        if (summary := self._summaries.get(events[0].episode)) is None:
            return False
        own = (self._labels[event.ref] for event in events if event.ref in self._labels)
        return self.job.admits(name, state, events[-1].ended or events[-1].time, *own, summary.labels)

    def named(self, refs: Iterable[str]) -> list[StoredEvent]:
        """The events with these refs, in order. Those of subagents are not among them."""
        return [self.events[place] for place in sorted({self._places[ref] for ref in refs if ref in self._places})]

    def around(self, event: StoredEvent, count: int) -> tuple[Sequence[StoredEvent], Sequence[StoredEvent]]:
        """So many events before one, and after it."""
        place = self._places[event.ref]
        return self.events[max(place - count, 0) : place], self.events[place + 1 : place + 1 + count]

    def between(self, first: StoredEvent, stop: StoredEvent) -> Sequence[StoredEvent]:
        """The events from one up to another, without that."""
        return self.events[self._places[first.ref] : self._places[stop.ref]]

    def within(self, actions: Sequence[A], events: Sequence[StoredEvent]) -> Sequence[A]:
        """Those of the actions that lie from the first of the events to the last."""
        return between(actions, (events[0].id, -1), (events[-1].id + 1, -1))

    def usable(self, events: Iterable[StoredEvent]) -> list[StoredEvent]:
        """Those that a conversation may hold, masked."""
        return [kept for event in events if (kept := self._usable(event))]

    def _usable(self, event: StoredEvent) -> StoredEvent | None:
        if event.ref not in self._masked:
            kept = self.job.shareable(event)
            if kept and (reason := chat.unfit(kept)):
                self.job.dropped[reason] += 1
                kept = None
            self._masked[event.ref] = kept
        return self._masked[event.ref]


def is_answer(event: StoredEvent) -> bool:
    """Whether the agent ended its turn with it."""
    return event.kind == "assistant" and event.name != "commentary"


def only_urges(message: StoredEvent) -> bool:
    return prose.length(message.text) <= _GO_AHEAD and bool(cues.GO_ON.opens(phrasing.after_filler(message.text)))


def _is_step(event: StoredEvent) -> bool:
    return event.kind in ("user", "assistant", *CALLS) or event.name == "interrupt"
