"""The columns of the tables that `sql` queries and `export parquet` writes. The docs list them from here."""

from typing import Annotated

from msgspec import Meta, Struct


def about(text: str) -> Meta:
    return Meta(description=text)


def instant(text: str) -> Meta:
    return Meta(description=text, extra_json_schema={"format": "date-time"})


SessionId = Annotated[str, about("the session's id")]
Project = Annotated[str | None, about("the repository, else the folder")]
Time = Annotated[str | None, instant("when it happened")]
Ref = Annotated[str, about("the event's ref, for `show`")]
Refs = Annotated[tuple[str, ...], about("the refs of its evidence")]
Identity = Annotated[str, about("the same for its copies, in other sessions and on other machines")]
Verdict = Annotated[str | None, about("`accepted` or `rejected`, from `review`")]
Tags = Annotated[tuple[str, ...], about("its tags, from `review`")]


class SessionRow(Struct, kw_only=True):
    """One conversation."""

    id: SessionId
    producer: Annotated[str, about("the program that wrote it")]
    parent: Annotated[str | None, about("the session that it was forked or started from")]
    relation: Annotated[str | None, about("`fork` or `subagent`")]
    project: Project
    title: Annotated[str | None, about("its title, else its first request")]
    started: Annotated[str | None, instant("when it began")]
    ended: Annotated[str | None, instant("its last event's time")]
    branch: Annotated[str | None, about("the git branch")]
    commit_hash: Annotated[str | None, about("the commit that it began on")]
    model: Annotated[str | None, about("the model")]
    events: Annotated[int, about("how many events it holds")]


class EventRow(Struct, kw_only=True):
    """One thing that happened."""

    ref: Ref
    session: SessionId
    episode: Annotated[str | None, about("its episode's ref")]
    position: Annotated[int, about("its place in the session, from 1")]
    project: Project
    kind: Annotated[str, about("user, assistant, reasoning, command, edit, tool, compaction, context or other")]
    name: Annotated[str | None, about("a tool's name, or the sort of message")]
    time: Time
    text: Annotated[str, about("the message, or the call and its result")]
    ok: Annotated[bool | None, about("whether the call succeeded; null if unknown")]
    exit_code: Annotated[int | None, about("a command's exit code")]
    inherited: Annotated[bool, about("copied from a parent session")]
    undone: Annotated[bool, about("rolled back or abandoned")]
    path: Annotated[str, about("the transcript file")]
    line: Annotated[int | None, about("its first line there")]
    identity: Identity


class EpisodeRow(Struct, kw_only=True):
    """A request and all that followed from it."""

    ref: Annotated[str, about("its first event's ref")]
    session: SessionId
    project: Project
    started: Annotated[str | None, instant("its first event's time")]
    ended: Annotated[str | None, instant("its last event's time")]
    goal: Annotated[str | None, about("the request")]
    state: Annotated[str | None, about("requested, answered, applied, verified or reverted")]
    check_ref: Annotated[str | None, about("the check that verified it")]
    files: Annotated[tuple[str, ...], about("the files that it changed")]
    verdict: Verdict
    tags: Tags
    identity: Identity
    session_events: Annotated[int, about("how many events its session held; the copy with most is the latest")]


class EntityRow(Struct, kw_only=True):
    """A skill, tool, file, error or other thing with a lifecycle, as in `entities`."""

    kind: Annotated[str, about("its kind")]
    name: Annotated[str, about("its name")]
    state: Annotated[str, about("its state")]
    standing: Annotated[str | None, about("a decision's standing")]
    project: Project
    time: Annotated[str | None, instant("when its state last changed")]
    count: Annotated[int, about("runs, calls, loads, edits or occurrences")]
    failures: Annotated[int, about("how many of those failed")]
    detail: Annotated[str | None, about("an error's message, a check's summary, a decision's reason")]
    sessions: Annotated[tuple[str, ...], about("the sessions that it appears in")]
    refs: Refs


class TransitionRow(Struct, kw_only=True):
    """One step in an entity's lifecycle, as one session shows it."""

    kind: Annotated[str, about("the entity's kind")]
    name: Annotated[str, about("the entity's name")]
    session: SessionId
    project: Project
    time: Time
    state: Annotated[str, about("the state or standing that it reached")]
    rule: Annotated[str, about("why")]
    refs: Refs


class EdgeRow(Struct, kw_only=True):
    """A link of the provenance graph, as in `graph`."""

    source: Annotated[str, about("a node: its kind, a colon and a ref")]
    kind: Annotated[str, about("led_to, chosen_over, implemented_by, checked_by, fixed_by and so on")]
    target: Annotated[str, about("the other node")]
    source_label: Annotated[str, about("the source in words")]
    target_label: Annotated[str, about("the target in words")]
    session: Annotated[str, about("the source's session")]
    time: Annotated[str | None, instant("the time of its later end")]
    refs: Refs


class DecisionRow(Struct, kw_only=True):
    """A choice, as in `trace`."""

    id: Annotated[str, about("its id, for `trace`")]
    session: SessionId
    project: Project
    time: Time
    summary: Annotated[str, about("what was chosen")]
    reason: Annotated[str | None, about("why")]
    made_by: Annotated[str, about("`user` or `agent`")]
    state: Annotated[str, about("mentioned, selected, applied or verified")]
    standing: Annotated[str, about("current, superseded, reverted or rejected")]
    superseded_by: Annotated[str | None, about("the decision that replaced it")]
    files: Annotated[tuple[str, ...], about("the files that it changed")]
    commits: Annotated[tuple[str, ...], about("the commits that hold it")]


class CheckRow(Struct, kw_only=True):
    """One run of tests, a build, a linter or a type checker."""

    ref: Ref
    session: SessionId
    project: Project
    time: Time
    command: Annotated[str, about("the command, without wrappers")]
    runner: Annotated[str, about("the program, such as `pytest`")]
    kind: Annotated[str, about("test, build, lint, types or run")]
    outcome: Annotated[str, about("passed, failed, masked, skipped, running or unknown")]
    summary: Annotated[str, about("the line that gives the result")]


class ErrorRow(Struct, kw_only=True):
    """One failure."""

    ref: Ref
    session: SessionId
    project: Project
    time: Time
    command: Annotated[str, about("what failed")]
    message: Annotated[str, about("the line of output that says most")]
    signature: Annotated[str, about("that line without paths, numbers and ids")]
    resolved_by: Annotated[str | None, about("the ref of its next success")]
    fixed_by: Annotated[tuple[str, ...], about("the refs of the edits or commands in between")]


class ExperienceRow(Struct, kw_only=True):
    """What a task taught, as in `experience`."""

    id: Annotated[str, about("its id")]
    session: Annotated[str | None, about("null if it was recorded or imported")]
    project: Project
    time: Time
    origin: Annotated[str, about("derived, recorded or imported")]
    problem: Annotated[str, about("the problem")]
    solution: Annotated[str | None, about("what worked")]
    failed_attempts: Annotated[int, about("how many approaches failed")]
    status: Annotated[str, about("verified, asserted or unverified")]
    confidence: Annotated[str, about("high, medium or low")]
    overturned: Annotated[bool, about("later reverted or superseded")]
    verdict: Verdict
    tags: Tags


class LabelRow(Struct, kw_only=True):
    """One act of review."""

    subject: Annotated[str, about("an episode's ref or an experience's id")]
    time: Time
    author: Annotated[str, about("who gave it")]
    verdict: Annotated[str | None, about("accepted, rejected or cleared")]
    tags: Annotated[tuple[str, ...], about("tags added")]
    untags: Annotated[tuple[str, ...], about("tags removed")]
    note: Annotated[str | None, about("an annotation")]


class UsageRow(Struct, kw_only=True):
    """Tokens that a session itself spent on a request to the model. Inherited history is not counted again."""

    session: SessionId
    project: Project
    time: Time
    model: Annotated[str | None, about("the model")]
    input: Annotated[int, about("input tokens, cached ones included")]
    cached: Annotated[int, about("input tokens read from the cache")]
    output: Annotated[int, about("output tokens")]
    identity: Identity
