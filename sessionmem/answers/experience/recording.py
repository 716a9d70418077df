"""Experience that no transcript taught: recorded by a caller, or exchanged with another archive as a file."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.filters import as_tuple
from sessionmem.derive.experience import IMPORTED, RECORDED, Attempt, Experience, Outcome, Recorded
from sessionmem.errors import InputError, NotFoundError, UsageError
from sessionmem.masking import anonymous, cleaned, mask
from sessionmem.model import Event, Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import add_notes
from sessionmem.text.decoding import as_text
from sessionmem.times import now

_OUTCOMES: dict[str, Outcome] = {**{o: o for o in get_args(Outcome)}, "success": "succeeded", "failure": "failed"}
_REF = re.compile(r"[0-9a-hjkmnp-tv-z]{12}")


def record(
    workspace: Workspace,
    task: str,
    outcome: str = "unknown",
    verified: bool = False,
    *,
    attempts: Iterable[Attempt | Mapping[str, object] | str] = (),
    solution: str | None = None,
    context: str | None = None,
    errors: str | Iterable[str] = (),
    evidence: str | Iterable[str | Event] = (),
    environment: Mapping[str, object] | None = None,
    overturns: str | None = None,
    private: bool = False,
) -> Experience:
    """Put an experience into the log, as the workspace's user and agent.

    `evidence` holds refs of archived events, or text such as a test run's summary. `overturns` is the id of a record
    that this one replaces. A `private` record is seen by its agent alone.
    """
    agent = workspace.scope.agent
    if not isinstance(task, str) or not task.strip():
        raise UsageError("An experience needs a task: say what the problem was.")
    if private and not agent:
        raise UsageError("A private experience needs an agent to belong to. Name one, or leave it shared.")
    ended = _outcome(outcome)
    tried = [_attempt(attempt, number) for number, attempt in enumerate(attempts, 1)]
    worked = next((attempt.approach for attempt in reversed(tried) if attempt.outcome == "succeeded"), None)
    if not tried or (ended == "succeeded" and worked is None):
        tried.append(Attempt(approach=solution or task, outcome=ended))
    given = [item.ref if isinstance(item, Event) else str(item).strip() for item in as_tuple(evidence)]
    refs = tuple(item for item in given if _REF.fullmatch(item))
    _check_names(workspace, refs, overturns)
    made = Recorded(
        id=f"exp-{os.urandom(6).hex()}",
        time=now(),
        problem=task.strip(),
        context=context,
        attempts=tuple(tried),
        solution=(solution or worked or task.strip()) if ended == "succeeded" else None,
        errors=tuple(map(str, as_tuple(errors))),
        environment={str(name): str(value) for name, value in (environment or {}).items()},
        asserted=bool(verified),
        refs=refs,
        proof=tuple(item for item in given if item and item not in refs),
        overturns=overturns,
    )
    try:
        body = msgspec.convert(cleaned(msgspec.to_builtins(made), mask), Recorded)
    except msgspec.ValidationError as error:
        raise UsageError(f"The experience cannot be recorded: {error}.") from None
    (note,) = add_notes(workspace, [(RECORDED, made.id, body, made.id)], author=agent, agent=agent if private else "")
    return ExperienceReader(workspace).recorded(note)


def _outcome(word: object) -> Outcome:
    if not isinstance(word, str) or word not in _OUTCOMES:
        raise UsageError(f"{word!r} is no outcome. Choose from success, failure and unknown.")
    return _OUTCOMES[word]


def _attempt(given: Attempt | Mapping[str, object] | str, number: int) -> Attempt:
    if isinstance(given, Attempt):
        return given
    fields = {"approach": given} if isinstance(given, str) else given
    if not isinstance(fields, Mapping) or fields.keys() - set(Attempt.__struct_fields__):
        raise UsageError(f"Attempt {number} must be text, or a mapping of {', '.join(Attempt.__struct_fields__)}.")
    try:
        return msgspec.convert({**fields, "outcome": _outcome(fields.get("outcome", "unknown"))}, Attempt)
    except msgspec.ValidationError as error:
        raise UsageError(f"Attempt {number} cannot be recorded: {error}.") from None


def _check_names(workspace: Workspace, refs: Iterable[str], overturns: str | None) -> None:
    for ref in refs:
        if not workspace.exists or ExperienceReader(workspace).event(ref) is None:
            raise NotFoundError(f"No event {ref} can be cited in this scope. Give its text as evidence instead.")
    if overturns and not (workspace.exists and ExperienceReader(workspace).get(overturns)):
        raise NotFoundError(f"No experience {overturns!r} is in this scope, so it cannot be overturned.")


class ExperienceFile(Struct, frozen=True, kw_only=True):
    """Experiences with their quoted evidence, for another archive or program."""

    format: Literal["sessionmem-experience"]
    version: Annotated[int, Meta(ge=1, le=1)]
    experiences: tuple[Experience, ...]


class Exchanged(Result, frozen=True, kw_only=True):
    """How many experiences went into or came from a file. `skipped` were rejected or private, or here already."""

    path: str
    experiences: int
    skipped: int = 0


def export_to(workspace: Workspace, path: str | os.PathLike[str]) -> Exchanged:
    """Write the scope's shared experiences, with secrets, home folders and e-mail addresses masked."""
    reader = ExperienceReader(workspace)
    records = list(reader)
    kept = tuple(r for r in records if not r.private and reader.labels.of(r.id).verdict != "rejected")
    content = msgspec.to_builtins(ExperienceFile(format="sessionmem-experience", version=1, experiences=kept))
    data = msgspec.json.format(msgspec.json.encode(cleaned(content, anonymous)), indent=1) + b"\n"
    try:
        Path(path).write_bytes(data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name a file in a folder that exists.") from None
    return Exchanged(path=str(path), experiences=len(kept), skipped=len(records) - len(kept))


def import_from(workspace: Workspace, path: str | os.PathLike[str]) -> Exchanged:
    """Put a file's experiences into the log: all of them or, if the file is faulty, none. Known ids are skipped."""
    try:
        records = msgspec.json.decode(as_text(Path(path).read_bytes()), type=ExperienceFile).experiences
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `experience --export` writes such a file.") from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"{path} is not an experience file: {error}. `experience --export` writes one.") from None
    if blank := [place for place, record in enumerate(records) if not (record.id and record.problem.strip())]:
        raise InputError(f"{path}: `$.experiences[{blank[0]}]` needs an id and a problem. Nothing was imported.")
    known = {entry.id for entry in ExperienceReader(workspace).entries} if workspace.exists else set()
    new = {record.id: record for record in records if record.id not in known}
    if new:
        notes = [(IMPORTED, name, cleaned(msgspec.to_builtins(record), mask), name) for name, record in new.items()]
        add_notes(workspace, notes, author=workspace.scope.agent)
    return Exchanged(path=str(path), experiences=len(new), skipped=len(records) - len(new))
