"""`resume`: the command that opens a session again, in its own agent or with its packet in another. None is run."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessionmem.answers.restore import restore
from sessionmem.answers.show import find
from sessionmem.derive.echoes import HANDOVER_MARK
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.importers.agent import Agent, Transcript, is_folder, is_plain
from sessionmem.model import Origin, Result, Session
from sessionmem.pipeline import raw
from sessionmem.pipeline.workspace import Workspace
from sessionmem.sources import agents
from sessionmem.store import Store
from sessionmem.store.streams import Stream

_File = tuple[Transcript, Stream | None]

_HANDOVER = (
    f"<{HANDOVER_MARK}>sessionmem began this session, to carry on from the one above. "
    f"Say in a few lines where the work stands, and wait for the user.</{HANDOVER_MARK}>"
)
# The most tokens of a packet. One argument holds 128 KiB; on Windows a line 32,767 characters, or 8,191 for cmd.exe.
_ON_POSIX, _ON_WINDOWS, _IN_BATCH = 25_000, 6_000, 1_500
_FOR_BATCH = str.maketrans({"\n": " ", '"': "'", "%": "\N{FULLWIDTH PERCENT SIGN}"})
_MENTION = re.compile(r"(?<![!-~])@")  # Some agents attach the file that a prompt names so.


class Resumption(Result, frozen=True, kw_only=True):
    """Run `before`, if there is one, and then `command`, both in `cwd`.

    `session` is the one that opens: for a subagent, the one that sent it. If `fresh`, its packet starts a new one.
    `missing` are the files to write back before the agent can open it, and `written` those that just were.
    """

    command: list[str]
    cwd: str
    session: str
    cwd_exists: bool
    fresh: bool = False
    before: list[str] | None = None
    missing: tuple[str, ...] = ()
    written: tuple[str, ...] = ()


def resume(
    workspace: Workspace,
    target: str,
    *,
    agent: str | None,
    cwd: str | None,
    fresh: bool,
    budget: int,
    write_back: bool,
) -> Resumption:
    """See `Archive.resume`."""
    session, event = find(workspace.store, target)
    if session is None:
        raise NotFoundError(f"{target!r} belongs to no session. `sessionmem sessions` lists them.")
    chosen, cwd = _agent(session, agent), _folder(cwd)
    if fresh or chosen is not agents.by_producer().get(session.producer):
        return hand_over(
            session, agent, cwd, budget, partial(_prompt, workspace, session, event.ref if event else None)
        )
    root, notes = _sender(workspace.store, session), []
    if root.id != session.id:
        notes.append(f"{session.id} is a subagent, so this opens the session that sent it.")
    if event:
        notes.append(f"The session opens at its end. With --fresh, a new one starts from the moment of {event.ref}.")
    result = _reopen(workspace, root, chosen, cwd, write_back)
    return replace(result, warnings=(*notes, *result.warnings))


def _plan(command: list[str], session: Session, cwd: str | None) -> Resumption:
    exists = bool(cwd or not session.cwd or is_folder(session.cwd))
    folder = cwd or session.cwd or os.getcwd()
    warnings = () if exists else (f"The session's folder, {folder}, does not exist here.",)
    return Resumption(command=command, cwd=folder, session=session.id, cwd_exists=exists, warnings=warnings)


def _agent(session: Session, program: str | None) -> Agent:
    """The one that was named, or else the session's own."""
    programs = agents.by_program()
    if program is not None and program not in programs:
        raise UsageError(f"{program!r} is not one of {', '.join(programs)}.")
    if not (chosen := programs[program] if program else agents.by_producer().get(session.producer)):
        advice = f"To start from its packet, add --in and one of {', '.join(programs)}."
        raise UsageError(f"No agent opens a session of {session.producer}. {advice}")
    return chosen


def _folder(cwd: str | None) -> str | None:
    if cwd is not None and not os.path.isdir(cwd := os.path.abspath(os.path.expanduser(cwd))):
        raise UsageError(f"{cwd} is no folder. Name the one that the agent should work in.")
    return cwd


def _prompt(workspace: Workspace, session: Session, at: str | None, budget: int) -> str:
    packet = restore(workspace, session.id, budget, at=at)
    if not packet.text:
        raise UsageError(f"There is nothing to hand over. {' '.join(packet.warnings)}")
    return f"{packet.text}\n{_HANDOVER}"


def hand_over(
    session: Session, program: str | None, cwd: str | None, budget: int, write: Callable[[int], str]
) -> Resumption:
    """Start an agent with the prompt that `write` gives for a budget.

    A batch file, which npm installs on Windows, ends an argument at a line's end and acts on some characters.
    """
    agent, cwd = _agent(session, program), _folder(cwd)
    is_batch = (shutil.which(agent.program) or "").lower().endswith((".cmd", ".bat"))
    most = _IN_BATCH if is_batch else _ON_WINDOWS if os.name == "nt" else _ON_POSIX
    prompt = _MENTION.sub("\N{FULLWIDTH COMMERCIAL AT}", write(min(budget, most)))
    result = _plan([agent.program, *agent.prompt, prompt.translate(_FOR_BATCH) if is_batch else prompt], session, cwd)
    notes = [f"The packet is cut to {most:,} tokens, to fit a command line."] * (budget > most)
    return replace(result, fresh=True, warnings=(*result.warnings, *notes))


def _reopen(workspace: Workspace, session: Session, agent: Agent, cwd: str | None, write_back: bool) -> Resumption:
    if not is_plain(session.id):
        raise _cannot(session, f"that is no id that {agent.title} gives")
    opening = [argument.replace("{id}", session.id) for argument in agent.resume]
    result = _plan([agent.program, *opening, *(agent.stay if cwd else ())], session, cwd)
    if agent.places is None:
        return replace(result, warnings=(*result.warnings, *_doubts(workspace.store, session, agent)))
    side, needed = list(_side_files(workspace.store, session)), list(_needed_files(workspace.store, session))
    places = agent.places([file for file, _ in side + needed], result.cwd)
    paths = [place for place in places[len(side) :] if place]
    is_there = bool(paths) and all(path.exists() for path in paths)  # A side file alone is not worth a question.
    if not is_there and len(set(paths)) < len(needed):
        raise _cannot(session, f"its files have lost the names by which {agent.title} finds them")
    streams = {place: stream for place, (_, stream) in zip(places, side + needed, strict=True) if place}
    notes = [
        f"{path} is shorter than its archived copy, and is left as it is. Move it away to have that written back."
        for path in paths
        if (stream := streams[path]) and _is_shorter(path, stream) and raw.is_whole(workspace, stream)
    ]
    if agent.before and (arguments := agent.before(paths[-1])):
        result = replace(result, before=[agent.program, *arguments, session.id])
    if is_there:
        return replace(result, warnings=(*result.warnings, *notes))
    gone: dict[Path, Stream] = {}
    for path, stream in streams.items():
        if path.exists():
            continue
        if stream is None or not _is_as_written(stream.origin, path):
            if path in paths:
                raise _cannot(session, f"it needs {path.name}, which is not archived as {agent.title} wrote it")
            continue
        if not raw.is_whole(workspace, stream):
            if path in paths[:-1]:  # The next file continues it from a byte's position.
                raise _cannot(session, f"it continues {path.name}, of which parts were forgotten or lost")
            notes.append(f"Parts of {path.name} were forgotten or lost. {agent.title} may not read all the rest.")
        if _has_grown(stream):
            notes.append(f"{stream.origin.path} has more than is archived. Ingest it first, or that is left out.")
        gone[path] = stream
    if write_back:
        for path, stream in gone.items():
            raw.write_new(workspace, stream, path)
        result = replace(result, written=tuple(map(str, gone)))
    else:
        notes.insert(0, f"The original is gone from where {agent.title} looks for it, and must be written back.")
        result = replace(result, missing=tuple(map(str, gone)))
    return replace(result, warnings=(*result.warnings, *notes))


def _doubts(store: Store, session: Session, agent: Agent) -> Iterator[str]:
    """For an agent to which nothing can be written back."""
    own = [folder.resolve() for folder in agent.folders()]
    paths = map(Path, raw.places_of(store, session))
    if not any(any(map(path.is_relative_to, own)) and path.exists() for path in paths):
        yield f"The session is not from {agent.title}'s own files here. If {agent.title} lacks it, add --fresh."


def _is_as_written(origin: Origin, path: Path) -> bool:
    return origin.encoding == "utf-8" and (path.suffix != ".jsonl" or origin.framing == "lines")


def _is_shorter(path: Path, stream: Stream) -> bool:
    return path.suffix != ".zst" and path.exists() and path.stat().st_size < stream.size


def _has_grown(stream: Stream) -> bool:
    path = stream.origin.path
    return is_folder(os.path.dirname(path)) and os.path.isfile(path) and os.path.getsize(path) > stream.size


def _cannot(session: Session, reason: str) -> UsageError:
    advice = "Add --fresh to start a new session from its packet."
    return UsageError(f"The session {session.id!r} cannot be opened again: {reason}. {advice}")


def _sender(store: Store, session: Session) -> Session:
    """The session itself; for a subagent, the one that a person led."""
    seen, current = {session.id}, session
    while current.relation == "subagent":
        if not (parent := store.session(current.parent or "")) or parent.id in seen:
            raise _cannot(session, "it is a subagent, and the session that sent it is not archived")
        seen.add((current := parent).id)
    return current


def _side_files(store: Store, session: Session) -> Iterator[_File]:
    """Its side files, and all of its subagents' files."""
    family, seen = [session], {session.id}
    for member in family:
        sent = [each for each in store.subagents(member.id).values() if each.id not in seen]
        family += sent
        seen.update(each.id for each in sent)
        for stream in raw.own_streams(store, member):
            if member is not session or stream.origin.framing == "text":
                yield Transcript(member, stream.origin), stream


def _needed_files(store: Store, session: Session) -> Iterator[_File]:
    """Those that it cannot open without, oldest first: what a fork continues of its ancestors, and its own."""
    line = [session]
    while (fork := store.fork_point(line[0].id)) and all(fork[0] != each.id for each in line):
        line.insert(0, store.session(fork[0]) or Session(id=fork[0], producer=session.producer))
    for member in line:
        streams = [stream for stream in raw.own_streams(store, member) if stream.origin.framing != "text"]
        for stream in sorted(streams, key=lambda stream: stream.origin.attrs.get("rollout", "")):
            yield Transcript(member, stream.origin), stream
        if not streams:  # The agent may have what the archive has not.
            yield Transcript(member, Origin(importer="", key="", path="", name="")), None
