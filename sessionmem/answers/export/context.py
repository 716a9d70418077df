"""What a task needs from earlier in its session, and whether it rests on something that no example can hold."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from ntpath import basename
from operator import attrgetter

from sessionmem.answers.export import chat, excerpts, tasks
from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.history import CALLS, History, Task, is_answer
from sessionmem.answers.export.job import shared
from sessionmem.model import StoredEvent
from sessionmem.text import prose

UNSEEN = "the agent acted on something that no export holds"
_MOST_SOURCES = 8
_FIRST_STEPS = 4
_TAKEN_UP = 3  # words that show that the agent read something
_READ = 4000  # characters
_PICTURE = re.compile(r"(?i)\[image\b|\bscreenshot")
_MENTION = re.compile(r"(?<!\S)@(\S+)")
_INJECTED = ("notification", "skill", "user_shell")
_ROW = attrgetter("id")


class Context:
    def __init__(self, history: History) -> None:
        self._history = history

    def statement(self, events: Sequence[StoredEvent]) -> list[StoredEvent]:
        """A task's request, after the messages that it needs.

        Those are what it refers to, the last answer if the agent takes that up, and after failed checks the request
        that set the problem.
        """
        history = self._history
        [request] = history.named([events[0].ref])
        said = tasks.statement(history.job, request, request.id + 1)
        if not said:
            raise UnfitError(tasks.NOT_ALONE)
        if before := history.task_of(request, -1):
            steps = [event for event in events if event.kind in ("assistant", *CALLS)][:_FIRST_STEPS]
            answer = [event for event in before.events if is_answer(event)][-1:] if not said[1:] else []
            said[:0] = history.usable(event for event in answer if _is_taken_up(event, steps, request))
        opening = history.opening(Task([request])).request
        failed = any(check.ok is False for check in history.within(history.work.checks, [opening, request]))
        is_needed = failed and said[1:] and opening.id < said[0].id and opening.name != "slash_command"
        return [*history.usable([opening]), *said] if is_needed else said

    def conversation(
        self, said: Sequence[StoredEvent], events: Sequence[StoredEvent], then: Sequence[StoredEvent] = ()
    ) -> chat.Conversation:
        """The events, after what was `said` before them and the earlier results that their patches rest on.

        `then` are the calls that are to follow.
        """
        history, cwd = self._history, self._history.session.cwd
        if any(_PICTURE.search(event.text) for event in events if event.kind in ("user", "assistant")):
            raise UnfitError("it rests on an image")
        before = [event for event in said if event.id < events[0].id]
        earlier = sorted([*history.usable(self._sources(events, then)), *before], key=_ROW)
        calls = [*filter(None, map(history.job.shareable, then))]
        return chat.Conversation(earlier, history.usable(events), calls, cwd and shared(cwd))

    def _sources(self, events: Sequence[StoredEvent], then: Sequence[StoredEvent]) -> list[StoredEvent]:
        """The earlier events that showed the lines which a patch changes, where none of these events does."""
        seen: set[str] = set()
        found: list[StoredEvent] = []
        for event in (event for event in (*events, *then) if event.kind == "user" or _shows_files(event)):
            for anchors in excerpts.anchors(event):
                if excerpts.shows(seen, anchors):
                    continue
                if source := self._source(anchors, events[0].id):
                    found.append(source)
                    seen |= excerpts.lines(source)
                elif (source := self._source(anchors, event.id)) and source.kind != "edit":
                    raise UnfitError("the working attempt rests on what was read after the failure")
                elif any(basename(path) in self._attached for path in event.files):
                    raise UnfitError(UNSEEN)
                if len(found) > _MOST_SOURCES:
                    raise UnfitError("it rests on too much earlier work")
            seen |= excerpts.lines(event)
        return found

    def _source(self, anchors: frozenset[str], before: int) -> StoredEvent | None:
        """Of the last events to show each of the lines, the one that shows most, if that is enough."""
        showing = (self._showing.get(line, []) for line in anchors)
        last = (events[place - 1] for events in showing if (place := bisect_left(events, before, key=_ROW)))
        by_row = {event.id: event for event in last}
        best = max(by_row.values(), key=lambda event: (len(anchors & excerpts.lines(event)), event.id), default=None)
        return best if best and excerpts.shows(excerpts.lines(best), anchors) else None

    @cached_property
    def _attached(self) -> set[str]:
        """The names of the files that the user mentioned with `@`, which gives them to the agent without a call."""
        said = (event.text for event in self._history.events if event.kind == "user")
        return {basename(path.rstrip(".,:;?!)")) for text in said for path in _MENTION.findall(text)}

    @cached_property
    def _showing(self) -> dict[str, list[StoredEvent]]:
        """The events that show each line on which some patch rests."""
        events = self._history.events
        wanted = {line for event in events for anchors in excerpts.anchors(event) for line in anchors}
        found: dict[str, list[StoredEvent]] = {}
        for event in filter(_shows_files, events):
            for line in excerpts.lines(event) & wanted:
                found.setdefault(line, []).append(event)
        return found


def rests_on_unseen(events: Sequence[StoredEvent]) -> bool:
    """Whether the agent went on from something that is left out of a conversation, or was never recorded."""
    for place, event in enumerate(events):
        if (
            event.kind == "compaction"
            or event.name in _INJECTED
            or (event.kind in CALLS and (event.echo or event.pending))
        ):
            return True
        if event.kind == "context" and event.name == "hook":
            steps = [after for after in events[place : place + _FIRST_STEPS] if after.kind == "assistant"]
            if _is_taken_up(event, steps[:1], events[place - 1], 2):
                return True
    return False


def _is_taken_up(event: StoredEvent, steps: Sequence[StoredEvent], known: StoredEvent, least: int = _TAKEN_UP) -> bool:
    """Whether the agent's steps use words of the event that it did not have from the `known` one."""
    used = prose.topic(" ".join(step.call[:_READ] for step in steps))
    return len((prose.topic(event.text[:_READ]) - prose.topic(known.text[:_READ])) & used) >= least


def _shows_files(event: StoredEvent) -> bool:
    return event.kind in CALLS and not (event.echo or (event.kind == "edit" and event.ok is False))
