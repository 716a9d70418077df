"""The examples of the datasets: conversations, and pairs of a failed and a working attempt."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from sessionmem.answers.export import attempts, chat, tasks
from sessionmem.answers.export.chat_types import Message, PreferenceExample, Prompt, SftExample
from sessionmem.answers.export.context import UNSEEN, Context, rests_on_unseen
from sessionmem.answers.export.datasets import TOO_LONG, Example, Features, UnfitError, fits, write
from sessionmem.answers.export.history import CALLS, History, Task, histories, is_answer, only_urges
from sessionmem.answers.export.job import Job
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_BRIEF = 12  # words
_REWRITTEN = 0.3
_MESSAGES = {"list": "json"}
_FEATURES: dict[str, Features] = {
    "sft": {"messages": _MESSAGES, "tools": _MESSAGES},
    "preference": {"input": {"dtype": "json"}, "preferred_output": _MESSAGES, "non_preferred_output": _MESSAGES},
}


def write_dataset(job: Job, folder: Path, validation: float) -> None:
    read = conversations if job.format == "sft" else preferences
    examples = (example for history in histories(job) for example in read(history))
    write(job, examples, folder, validation, _FEATURES[job.format])


def conversations(history: History) -> Iterator[Example]:
    """Each task from its request to the agent's answer. The talk that a request answers is part of its example."""
    context, found, covered = Context(history), [], set[str]()
    for task in reversed(history.tasks):
        if task.request.ref in covered or not history.admits(
            history.name(task), task.events, history.state(task.events)
        ):
            continue
        try:
            if flaw := _flaw(history, task):
                raise UnfitError(flaw)
            said, example = context.statement(task.events), None
            if talk := _talk(history, task):
                with suppress(UnfitError):
                    opening = context.conversation(context.statement(talk.events), [*talk.events, *task.events])
                    example = _conversation(history, task, opening)
                    covered.add(talk.request.ref)
            found.append(example or _conversation(history, task, context.conversation(said, task.events)))
        except UnfitError as reason:
            history.job.leave(history.name(task), str(reason))
    return reversed(found)


def _flaw(history: History, task: Task) -> str | None:
    """Why a task is nothing to imitate, if it is not."""
    steps = [event for event in task.events if event.kind in ("user", "assistant", *CALLS)]
    after = history.task_of(task.request, 1)
    if task.mixed:
        return "the user sent more amid the work"
    answered = steps[-1].ended or steps[-1].time
    if not is_answer(steps[-1]) or any(answered and (step.ended or "") > answered for step in steps):
        return "the agent did not finish its answer"
    if after and after.request.ref in history.corrections:
        return "the user corrected it"
    if _is_redone(history, task, after):
        return "part of its change was later taken back or rewritten"
    if only_urges(task.request) or cues.WRAP_UP.opens(phrasing.after_filler(task.request.text)):
        return "it only finishes earlier work"
    if rests_on_unseen([event for event in task.events if event.id <= steps[-1].id]):
        return UNSEEN
    return None


def _is_redone(history: History, task: Task, after: Task | None) -> bool:
    """Whether later work undid one of its edits but not all, or the next task replaced much of what it wrote."""
    edits = history.within(history.work.edits, task.events)
    kept = [edit for edit in edits if not edit.reverted_by]
    if kept and any(edit.reverted_at and edit.reverted_at[0] > task.events[-1].id for edit in edits):
        return True
    written = {(edit.path, line) for edit in kept for line in edit.added}
    following = history.within(history.work.edits, after.events) if after else ()
    removed = {(edit.path, line) for edit in following for line in edit.removed}
    return len(written & removed) > _REWRITTEN * len(written)


def _talk(history: History, task: Task) -> Task | None:
    """The task before, if it was a question of its own that changed nothing, and this request is a brief reply."""
    before = history.task_of(task.request, -1)
    is_reply = tasks.leans(task.request) and prose.length(task.request.text) <= _BRIEF
    if not (before and is_reply) or tasks.leans(before.request) or _flaw(history, before):
        return None
    delivers = history.within(history.work.deliveries, before.events)
    return before if history.state(before.events) == "answered" and not delivers else None


def _conversation(history: History, task: Task, conversation: chat.Conversation) -> Example:
    edits = history.within(history.work.edits, task.events)
    unwanted = {edit.ref for edit in edits if edit.reverted_by not in (None, edit.ref)}  # An undoing names itself.
    unwanted |= {event.ref for event in task.events if event.kind == "edit" and event.ok is False}

    def body(size: int) -> SftExample:
        messages = chat.messages(conversation, size, unwanted)
        return SftExample(tuple(messages), chat.tools(messages, conversation.cwd))

    refs = [event.ref for event in (*conversation.earlier, *conversation.events)]
    return Example(history.name(task), history.session.id, refs, _fitting(body), _calls(conversation.events))


def preferences(history: History) -> Iterator[Example]:
    """A pair for each failure that was put right."""
    context, paired = Context(history), set[str]()
    for failure in attempts.failures(history):
        if not history.admits(failure.event.ref, [failure.event], failure.state):
            continue
        try:
            found = failure.read()
            if paired.isdisjoint(event.ref for event in found.failed):
                yield _pair(history, context, failure.event.ref, found)
                paired.update(event.ref for event in found.failed)
        except UnfitError as reason:
            history.job.leave(failure.event.ref, str(reason))


def _pair(history: History, context: Context, name: str, found: attempts.Attempts) -> Example:
    conversation = context.conversation(context.statement(found.prompt), found.prompt, found.working)
    sides = [[*filter(None, map(history.job.shareable, calls))] for calls in (found.working, found.failed)]
    if not all(sides) or _calls(sides[0]) == _calls(sides[1]):
        raise UnfitError("the two attempts cannot be told apart")
    good, bad = (
        Message(role="assistant", tool_calls=tuple(chat.call(event, conversation.cwd) for event in side))
        for side in sides
    )

    def body(size: int) -> PreferenceExample:
        asked = chat.messages(conversation, size)
        prompt = Prompt(tuple(asked), chat.tools([*asked, good, bad], conversation.cwd))
        return PreferenceExample(prompt, (good,), (bad,))

    events = (*conversation.earlier, *conversation.events, *found.failed, *found.working)
    refs = [*(event.ref for event in events), *found.proof]
    return Example(name, history.session.id, refs, _fitting(body), _calls([found.prompt[0], *found.failed]))


def _fitting(body: Callable[[int], msgspec.Struct]) -> msgspec.Struct:
    """With the longest results that let it fit."""
    if found := next(filter(fits, map(body, chat.OUTPUT_SIZES)), None):
        return found
    raise UnfitError(TOO_LONG)


def _calls(events: Sequence[StoredEvent]) -> str:
    return "\n".join(event.call for event in events)
