"""What a task needs from earlier in its session."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sessionmem.answers.export import chat, tasks
from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.grounding import Ground, Sources
from sessionmem.answers.export.history import CALLS, History, Task, is_answer
from sessionmem.answers.export.job import shared
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_FIRST_STEPS = 4
_TAKEN_UP = 3  # words that show that the agent read something
_READ = 4000  # characters
_LABEL = re.compile(r"(?m)^[a-z]+\d\b", re.ASCII)  # with which a reply takes up a point: `issue1`
_PICTURE = re.compile(r"(?i)\[image\b|\bscreenshot")


class Context:
    def __init__(self, history: History) -> None:
        self._history, self._sources = history, Sources(history)

    def statement(self, events: Sequence[StoredEvent]) -> list[StoredEvent]:
        """A task's request, after the messages that it needs.

        Those are what it refers to, the last answer if the agent takes that up, and after failed checks the request
        that set the problem.
        """
        history = self._history
        [request] = history.named([events[0].ref])
        said = tasks.statement(history.job, request, request.id + 1)
        told = "".join(event.text for event in said[:-1]).lower().replace(" ", "")
        if not said or (told and any(label not in told for label in _LABEL.findall(request.text.lower()))):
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
        """The events, after what was `said` before them and what else they rest on.

        If calls are to follow `then`, only they need sources. What the agent said between its calls is dropped: it
        often answers what the transcript does not hold, such as an editor's diagnostics.
        """
        history = self._history
        cwd = history.session.cwd and shared(history.session.cwd)
        if any(_PICTURE.search(event.text) for event in events if event.kind in ("user", "assistant")):
            raise UnfitError("it rests on an image")
        before = history.usable(event for event in said if event.id < events[0].id)
        steps = history.usable(events)
        remarks = {one.ref for one, after in pairwise(steps) if one.kind == "assistant" and after.kind != "user"}
        steps = [step for step in steps if step.ref not in remarks]
        ground = Ground(self._sources, [cwd or "", *(event.text for event in before)], events[0].id)
        unfounded = set()
        learned = {step.ref for step in then or steps if step.kind != "user"}
        for step in (*steps, *then):
            if step.ref in learned and not ground.holds(step):
                unfounded.add(step.ref)
            ground.show(step)
        earlier = sorted([*before, *ground.quoted.values()], key=lambda event: event.id)
        return chat.Conversation(earlier, steps, ground.needed, unfounded, cwd)


def _is_taken_up(event: StoredEvent, steps: Sequence[StoredEvent], known: StoredEvent) -> bool:
    """Whether the agent's steps use words of the event that it did not have from the `known` one."""
    used = prose.topic(" ".join(step.call[:_READ] for step in steps))
    return len((prose.topic(event.text[:_READ]) - prose.topic(known.text[:_READ])) & used) >= _TAKEN_UP
