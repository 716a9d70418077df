"""The examples of the datasets: conversations, and pairs of a failed and a good attempt."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sessionmem.answers.export import chat
from sessionmem.answers.export.chat_types import Message, PreferenceExample, Prompt, SftExample
from sessionmem.answers.export.datasets import TOO_LONG, Example, Features, fits, write
from sessionmem.answers.export.job import Job
from sessionmem.answers.export.tasks import SolvedTask, solved_tasks
from sessionmem.answers.provenance import read_provenance
from sessionmem.derive.experience import Attempt
from sessionmem.model import StoredEvent

_MESSAGES = {"list": "json"}
_FEATURES: dict[str, Features] = {
    "sft": {"messages": _MESSAGES, "tools": _MESSAGES},
    "preference": {"input": {"dtype": "json"}, "preferred_output": _MESSAGES, "non_preferred_output": _MESSAGES},
}


def write_dataset(job: Job, folder: Path, validation: float) -> None:
    examples = conversations(job) if job.format == "sft" else preferences(job)
    write(job, examples, folder, validation, _FEATURES[job.format])


def conversations(job: Job) -> Iterator[Example]:
    """Each episode from its request to the agent's last words."""
    provenance = read_provenance(job.workspace)
    for summary in job.episodes():
        name, session = summary.episode.ref, summary.session.id
        episode = provenance.episode(summary.episode.id)
        reverted = {edit.ref for edit in episode.work.edits if edit.reverted_by} if episode else set()
        events = _usable(job, job.store.episode_events(summary.episode.id))
        first = next((place for place, event in enumerate(events) if event.kind == "user"), len(events))
        last = max((place for place, event in enumerate(events) if event.kind == "assistant"), default=-1)
        if not (events := events[first : last + 1]):
            job.leave(name, "no request from a person with an answer to it")
            continue
        unwanted = reverted | {event.ref for event in events if event.kind == "edit" and event.ok is False}
        for size in chat.OUTPUT_SIZES:
            messages = chat.messages(events, unwanted, size)
            if fits(body := SftExample(tuple(messages), chat.tools(messages))):
                break
        else:
            job.leave(name, TOO_LONG)
            continue
        yield Example(name, session, [event.ref for event in events], body, _calls(events))


def preferences(job: Job) -> Iterator[Example]:
    """Both sides of a pair start from the state before the first attempt, so each holds all the edits it needs."""
    for task in solved_tasks(job):
        failed = [attempt for attempt in task.experience.attempts if attempt.outcome == "failed"]
        if not failed:
            job.leave(task.experience.id, "no attempt failed or was corrected")
            continue
        events = _usable(job, task.events)
        start = min(event.id for event in task.events if event.ref == failed[0].refs[0])
        prompt, chosen = _prompt(events, start), _answer(task, task.experience.attempts[-1], events, start)
        for number, attempt in enumerate(failed, 1):
            name, rejected = f"{task.experience.id}.{number}", _answer(task, attempt, events, start)
            if not (prompt and chosen and rejected) or _calls(chosen) == _calls(rejected):
                job.leave(name, "the two attempts cannot be told apart")
                continue
            asked, good, bad = chat.messages(prompt), _message(chosen), _message(rejected)
            body = PreferenceExample(Prompt(tuple(asked), chat.tools([*asked, good, bad])), (good,), (bad,))
            if not fits(body):
                job.leave(name, TOO_LONG)
                continue
            refs = [event.ref for event in (*prompt, *rejected, *chosen)]
            yield Example(name, task.experience.session, refs, body, _calls([prompt[0], *rejected]))


def _usable(job: Job, events: Iterable[StoredEvent]) -> list[StoredEvent]:
    kept = []
    for event in filter(None, map(job.shareable, events)):
        if reason := chat.unfit(event):
            job.dropped[reason] += 1
        else:
            kept.append(event)
    return kept


def _prompt(events: Sequence[StoredEvent], start: int) -> list[StoredEvent]:
    """The request and the agent's first look around. Whatever already leans to one attempt is left out."""
    if not events or events[0].kind != "user":
        return []
    stop = min([start, *(event.id for event in events[1:] if event.kind == "user")])
    prompt = [event for event in events if event.id < stop]
    while prompt and prompt[-1].kind == "assistant":
        prompt.pop()
    return prompt


def _answer(task: SolvedTask, attempt: Attempt, events: Sequence[StoredEvent], start: int) -> list[StoredEvent]:
    """The edits that were in place when an attempt was complete; for advice, its message."""
    own = [edit for edit in task.work.edits if edit.ref in attempt.refs]
    if not own:
        return [event for event in events if event.ref == attempt.refs[0]]
    edits = (edit for edit in task.work.edits if edit.event >= start and edit.place <= own[-1].place)
    kept = {edit.ref for edit in edits if edit.reverted_at is None or edit.reverted_at > own[-1].place}
    return [event for event in events if event.ref in kept]


def _message(events: Sequence[StoredEvent]) -> Message:
    if events[0].kind == "assistant":
        return Message(role="assistant", content=events[0].text.strip())
    return Message(role="assistant", tool_calls=tuple(map(chat.call, events)))


def _calls(events: Iterable[StoredEvent]) -> str:
    return "\n".join(event.call for event in events)
