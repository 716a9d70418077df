"""The examples of the datasets: conversations, and pairs of a failed and a working attempt."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from sessionmem.answers.export import attempts, chat, flaws
from sessionmem.answers.export.chat_types import Message, PreferenceExample, Prompt, SftExample
from sessionmem.answers.export.context import Context
from sessionmem.answers.export.datasets import TOO_LONG, Example, Features, UnfitError, fits, write
from sessionmem.answers.export.grounding import is_hindsight
from sessionmem.answers.export.history import History, Task, histories
from sessionmem.answers.export.job import Job
from sessionmem.model import StoredEvent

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
    """Each task from its request to the agent's answer."""
    context = Context(history)
    for task in history.tasks:
        if not history.admits(history.name(task), task.events, history.state(task.events)):
            continue
        try:
            if flaw := flaws.flaw(history, task):
                raise UnfitError(flaw)
            yield _conversation(history, task, context.conversation(context.statement(task.events), task.events))
        except UnfitError as reason:
            history.job.leave(history.name(task), str(reason))


def _conversation(history: History, task: Task, conversation: chat.Conversation) -> Example:
    unwanted = flaws.unwanted(history, conversation)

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
    sides = [[*filter(None, map(history.job.shareable, calls))] for calls in (found.working, found.failed)]
    if not all(sides) or _calls(sides[0]) == _calls(sides[1]):
        raise UnfitError("the two attempts cannot be told apart")
    conversation = context.conversation(context.statement(found.prompt), found.prompt, sides[0])
    corrections = [call for call in history.named(found.proof) if call.kind == "edit"] or found.working
    later = history.between(found.failed[0], corrections[-1])
    known = [*(event.text for event in (*conversation.earlier, *conversation.events)), _calls(found.failed)]
    if conversation.unfounded or any(is_hindsight(call, known, later) for call in sides[0]):
        raise UnfitError("the working attempt uses what nothing before the failure shows")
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
