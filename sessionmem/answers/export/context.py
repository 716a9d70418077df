"""What a task needs from earlier in its session, and whether it rests on something that no example can hold."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence, Set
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
_SHOWN = 1 / 3  # the share of a hunk's lines that must have been seen
_RECENT = 20  # of the events that show a line
_FEWEST_NAMES = 2  # One may be common knowledge.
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
        self._by_row = {event.id: event for event in history.events if _tells(event)}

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
        """The events, after what was `said` before them and what else they rest on. The calls `then` are to follow."""
        history, cwd = self._history, self._history.session.cwd
        if any(_PICTURE.search(event.text) for event in events if event.kind in ("user", "assistant")):
            raise UnfitError("it rests on an image")
        before = [event for event in said if event.id < events[0].id]
        sources, needed = self._sources(before, [*events, *then])
        earlier = sorted([*history.usable(history.named(event.ref for event in sources)), *before], key=_ROW)
        return chat.Conversation(earlier, history.usable(events), set(map(shared, needed)), cwd and shared(cwd))

    def _sources(
        self, said: Sequence[StoredEvent], events: Sequence[StoredEvent]
    ) -> tuple[list[StoredEvent], set[str]]:
        """The earlier events that showed what the agent goes by, where none of these does; and the lines with it.

        That is the lines which a patch changes, and the names from the code which a patch or a message uses.
        """
        seen = {key: line for event in said for key, line in excerpts.shown(event).items()}
        found: list[StoredEvent] = []
        needed: set[str] = set()

        def recall(missing: Set[str], least: float) -> bool:
            if source := self._source(missing, events[0].id, least):
                if len(found) == _MOST_SOURCES:
                    raise UnfitError("it rests on too much earlier work")
                found.append(source)
                shown = excerpts.shown(source)
                seen.update(shown if source.kind not in CALLS else {key: shown[key] for key in missing & shown.keys()})
            return source is not None

        for event in filter(_tells, events):
            for anchors in excerpts.anchors(event):
                least = _SHOWN * len(anchors)
                if len(anchors & seen.keys()) < least and not recall(anchors, least):
                    if (read := self._source(anchors, event.id, least)) and read.kind != "edit":
                        raise UnfitError("the working attempt rests on what was read after the failure")
                    if any(basename(path) in self._attached for path in event.files):
                        raise UnfitError(UNSEEN)
                needed |= anchors
            names = excerpts.used(event)
            while recall({name for name in names if name not in seen}, _FEWEST_NAMES):
                pass
            needed.update(seen[name] for name in names if name in seen)
            seen.update((key, line) for key, line in excerpts.shown(event).items() if key not in seen)
        return found, needed

    def _source(self, keys: Set[str], before: int, least: float) -> StoredEvent | None:
        """The event before a row number that shows most of the lines or names, if that is enough."""
        showing = (self._showing.get(key, []) for key in keys)
        recent = (events[max(stop - _RECENT, 0) : stop] for events in showing for stop in [bisect_left(events, before)])
        counts = Counter(row for rows in recent for row in rows)
        best = max(counts, key=lambda row: (counts[row], row), default=0)
        return self._by_row[best] if counts[best] >= least else None

    @cached_property
    def _attached(self) -> set[str]:
        """The names of the files that the user mentioned with `@`, which gives them to the agent without a call."""
        said = (event.text for event in self._history.events if event.kind == "user")
        return {basename(path.rstrip(".,:;?!)")) for text in said for path in _MENTION.findall(text)}

    @cached_property
    def _showing(self) -> dict[str, list[int]]:
        """For each line or name that the agent goes by somewhere, the row numbers of the events that show it."""
        events = self._by_row.values()
        wanted = {key for event in events for keys in (*excerpts.anchors(event), excerpts.used(event)) for key in keys}
        found: dict[str, list[int]] = {}
        for event in events:
            for key in wanted.intersection(excerpts.shown(event)):
                found.setdefault(key, []).append(event.id)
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


def _tells(event: StoredEvent) -> bool:
    """Whether a conversation may hold it, and it shows the code as it was."""
    is_refused = event.kind == "edit" and event.ok is False
    return event.kind in ("user", "assistant", *CALLS) and not (event.echo or is_refused or chat.unfit(event))
