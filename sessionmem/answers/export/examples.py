"""The examples of the datasets: conversations, pairs of a failed and a good attempt, and cases for another agent."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import msgspec

from sessionmem.answers.export import chat
from sessionmem.answers.export.datasets import TOO_LONG, Example, SolvedTask, fits, solved_tasks
from sessionmem.answers.export.job import Job
from sessionmem.answers.export.types import EvalCase, Message, PreferenceExample, Prompt, SftExample
from sessionmem.answers.provenance import read_provenance
from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.experience import Attempt
from sessionmem.derive.work import Check, Run, is_outside, is_test
from sessionmem.masking import anonymous, cleaned
from sessionmem.model import StoredEvent

_FEWEST_WORDS = 2  # of substance
_MOVES_HEAD = {"git pull", "git rebase", "git merge", "git checkout", "git switch", "git reset", "git am", "gh pr"}
_PIECE = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\d?>&\d|[^;&|\n()])+""", re.DOTALL)
_REDIRECTION = re.compile(r"(?<!\s)(?:\s++\d?(?>>>?\s*+\S+)){1,8}\s*$")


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


def cases(job: Job) -> Iterator[Example]:
    for task in solved_tasks(job):
        if isinstance(case := _case(job, task), str):
            job.leave(task.experience.id, case)
        else:
            case = msgspec.convert(cleaned(msgspec.to_builtins(case), anonymous), EvalCase)
            yield Example(case.id, case.session, case.refs, case, f"{case.task} {' '.join(case.solution_files)}")


def _case(job: Job, task: SolvedTask) -> EvalCase | str:
    """The task as a case, or the reason why it makes none."""
    experience, work = task.experience, task.work
    passed = [check for check in work.checks if experience.check and check.ref == experience.check.ref and check.passed]
    check = next((c for c in passed if experience.check and experience.check.passage.startswith(c.command)), None)
    edits = [edit for edit in work.edits if edit.ref in experience.edits]
    if check is None or not edits:
        return "no check verified it"
    if check.is_hook or check.kind == "ci":
        return "only a git hook or CI verified it"
    first = task.events[0].id
    if not (base := _base_commit(task, first)):
        return "the transcript does not show the starting commit"
    own = [e for e in work.edits if first <= e.event <= edits[-1].event and not is_outside(e.path)]
    own = [edit for edit in own if edit.reverted_at is None or edit.reverted_at > check.place]
    solving = {edit.ref for edit in own if not is_test(edit.path)}
    if not solving:
        return "it changed only tests"
    events = {event.ref: event for event in filter(None, map(job.shareable, task.events))}
    said = [e for e in events.values() if e.kind in ("user", "assistant") and not chat.unfit(e)]
    asked = [event for event in said if event.kind == "user" and event.id < edits[-1].event]
    if not asked or asked[0].id > own[0].event or check.ref not in events:
        return "no request from a person with an answer to it"
    if not (brief := _brief([event for event in said if asked[0].id <= event.id < own[0].event])):
        return "the request does not say what to do"
    tests = [ref for ref in dict.fromkeys(edit.ref for edit in own) if ref not in solving and ref in events]
    return EvalCase(
        id=experience.id,
        task="\n\n".join(f"{e.kind.capitalize()}: {e.text}" for e in brief) if brief[1:] else brief[0].text,
        hints=tuple(event.text for event in asked if event.id > brief[-1].id),
        project=task.session.project,
        base_commit=base,
        uncommitted_files=_uncommitted(task, first),
        test_changes=tuple(events[ref].call for ref in tests),
        check_command=_as_typed(check, events[check.ref].call),
        check_folder=check.folder or ".",
        expected_exit_code=0,
        expected_output=check.summary,
        failed_before=check.failing_since is not None,
        solution_files=tuple(dict.fromkeys(edit.path for edit in own if not is_test(edit.path))),
        session=experience.session,
        refs=tuple(dict.fromkeys([*(event.ref for event in (*brief, *asked)), *(edit.ref for edit in own), check.ref])),
    )


def _brief(said: Sequence[StoredEvent]) -> list[StoredEvent]:
    """The requests before the first edit, and the replies between them. A lone "keep going" is no task."""
    pairs = pairwise([*said, None])
    turns = [event for event, after in pairs if event and "user" in (event.kind, after and after.kind)]
    return turns if turns[1:] or len(phrasing.substance(turns[0].text)) >= _FEWEST_WORDS else []


def _base_commit(task: SolvedTask, first: int) -> str | None:
    """The session's first commit, or the last that it made, unless something moved HEAD since."""
    commits = [commit for commit in task.work.commits if commit.event < first]
    since = commits[-1].event if commits else 0
    if any(since < run.event < first and _moves_head(run) for run in task.work.runs):
        return None
    return commits[-1].hash if commits else task.session.commit


def _moves_head(run: Run) -> bool:
    words = set(run.words)
    if run.name not in _MOVES_HEAD or run.ok is False or "--" in words:
        return False
    if run.name == "gh pr":
        return bool(words & {"checkout", "merge"})
    only_branches = words & {"-b", "-c"} and len(run.words) == 4
    return not only_branches


def _uncommitted(task: SolvedTask, first: int) -> tuple[str, ...]:
    made = {commit.ref for commit in task.work.commits if commit.event < first}
    earlier = (edit for edit in task.work.edits if edit.event < first and not is_outside(edit.path))
    kept = (edit for edit in earlier if edit.reverted_at is None or edit.reverted_at[0] >= first)
    return tuple(dict.fromkeys(edit.path for edit in kept if edit.committed_in not in made))


def _as_typed(check: Check, line: str) -> str:
    """The check's own part of a command line, with its wrappers and variables but not what hides its exit code."""

    def bare(text: str) -> str:
        return " ".join(re.sub(r"[\"'\\]", "", text).split())

    pieces = [piece for piece in _PIECE.findall(line) if bare(check.command) in bare(piece)]
    if pieces and "<<" in pieces[-1]:
        return line  # Its input is on the lines that follow.
    return _REDIRECTION.sub("", pieces[-1]).strip() if pieces else check.command
