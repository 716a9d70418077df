"""Which session a record belongs to, and whether it is inherited or undone: headers, forks, subagents and rollbacks."""

from sessionmem.importers.codex.state import Cursor
from sessionmem.importers.content import as_dict, as_str
from sessionmem.importers.lines import Json, integer, seconds
from sessionmem.importers.protocol import SessionDraft, Undo
from sessionmem.times import iso

PRODUCER = "codex"
IMPORTED_TURN = "external-import-turn-"
COPY_PAUSE_SECONDS = 2
"""A copy is written in one burst. Where turns have no ids, the first longer pause ends it."""


def header(at: Cursor, meta: Json, attrs: dict[str, str]) -> None:
    state = at.state
    session = as_str(meta.get("id"))
    if state.has_header:
        # Early forks say nothing of their parent, but go on with its header.
        if session and session != state.session and state.count == 2 and not state.has_parent:
            state.inheriting = state.has_parent = True
            at.items.append(SessionDraft(id=state.session, parent=session, relation="fork"))
        return
    state.has_header = True
    state.session = session or state.session
    state.cwd = as_str(meta.get("cwd")) or None
    spawn = as_dict(meta.get("source")).get("subagent")
    forked_from = as_str(meta.get("forked_from_id"))
    spawned_by = as_str(
        meta.get("parent_thread_id") or as_dict(as_dict(spawn).get("thread_spawn")).get("parent_thread_id")
    )
    state.subagent = bool(spawn or spawned_by)
    state.has_parent = bool(spawned_by or forked_from)
    git = as_dict(meta.get("git"))
    draft = SessionDraft(
        id=state.session,
        producer=PRODUCER,
        parent=spawned_by or forked_from or None,
        relation="subagent" if state.subagent else "fork" if forked_from else None,
        started=iso(meta.get("timestamp")) or state.time,
        cwd=state.cwd,
        repository=as_str(git.get("repository_url")) or attrs.get("repository"),
        branch=as_str(git.get("branch")) or None,
        commit=as_str(git.get("commit_hash")) or None,
    )
    at.items.append(draft)
    if base := as_dict(meta.get("history_base")):
        _continue_from(at, draft, base, forked_from, attrs.get("rollout"))
    else:
        state.own_ordinal = integer(meta.get("subagent_history_start_ordinal"))
        state.inheriting = bool(forked_from or state.own_ordinal)


def _continue_from(at: Cursor, draft: SessionDraft, base: Json, forked_from: str, rollout: str | None) -> None:
    """Record where this file continues another: a fork's parent, or after a revert an earlier file of its thread."""
    state = at.state
    file, end = as_str(base.get("thread_id")), integer(base.get("end_ordinal_exclusive"))
    state.awaits_baseline = True
    if forked_from and not rollout and file != state.session:
        draft.fork_part, draft.fork_ordinal = "" if file == forked_from else file, end
        return
    state.part = rollout or _part_at(state.time)
    draft.started = draft.commit = None  # The thread's first file has these.
    if end is not None:
        first = file in (state.session, forked_from)
        at.items.append(Undo(session=state.session, part="" if first else file, start=end, until=state.part))


def _part_at(time: str | None) -> str:
    """The `part` of a revert file that was renamed. It sorts by time among rollout ids, which are UUIDv7."""
    digits = f"{round(seconds(time) * 1000):012x}" if time else "f" * 12
    return f"{digits[:8]}-{digits[8:]}"


def watch_copy(at: Cursor, previous_time: str | None) -> None:
    """Called for each record of a copy, to see whether the copy has ended before it."""
    state = at.state
    if state.own_ordinal is not None:
        state.inheriting = state.ordinal < state.own_ordinal
    elif not state.has_turn_ids and previous_time and state.time and state.time != previous_time:
        state.inheriting = seconds(state.time) - seconds(previous_time) < COPY_PAUSE_SECONDS


def turn_started(at: Cursor, event: Json) -> None:
    state = at.state
    if state.inheriting and state.own_ordinal is None:
        turn, thread = _uuid7_time(as_str(event.get("turn_id"))), _uuid7_time(state.session)
        if turn and thread:
            state.has_turn_ids = True
            if turn >= thread:
                _end_copy(at)
    state.turn_start = state.ordinal
    state.imported = as_str(event.get("turn_id")).startswith(IMPORTED_TURN)


def settings_applied(at: Cursor, event: Json) -> None:
    if at.state.inheriting and at.state.own_ordinal is None and event.get("thread_id") == at.state.session:
        at.state.inheriting = False


def _end_copy(at: Cursor) -> None:
    """End the inherited records. The context just before a child's first turn is the child's own."""
    at.state.inheriting = False
    following = at.state.count
    for waiting in reversed(at.state.unpaired):
        if waiting.draft.kind != "context" or waiting.count < following - 1:
            break
        following, waiting.draft.inherited = waiting.count, False
        at.items.append(waiting.draft)


def _uuid7_time(text: str) -> str:
    """The part of a UUIDv7 that holds its millisecond, which sorts as text. Empty for any other id."""
    return text[:13].lower() if len(text) == 36 and text[14] == "7" else ""


def rolled_back(at: Cursor, event: Json) -> None:
    state = at.state
    turns = min(integer(event.get("num_turns")) or 0, len(state.user_turns))
    if turns <= 0:
        return
    start = state.user_turns[-turns]
    del state.user_turns[-turns:]
    at.items.append(Undo(session=state.session, part=state.part, start=start, stop=state.ordinal))
    state.unpaired, state.reply, state.compaction = [], None, None
    for call in (*state.open.values(), *state.finished.values()):
        call.draft.undone |= call.draft.ordinal >= start  # A late result gives the draft out again.
