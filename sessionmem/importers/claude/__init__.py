"""Claude Code: sessions, their subagents and their spilled tool results. docs/claude-code.md says what is kept."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict

import msgspec

from sessionmem.importers.calls import total
from sessionmem.importers.claude import prompts, tools
from sessionmem.importers.claude.state import Cursor, State
from sessionmem.importers.content import as_dict, as_id, as_list, as_str, try_decode
from sessionmem.importers.lines import UUID, Json, ResumableReader, blocks_text, objects, trim, without_base64
from sessionmem.importers.protocol import Fault, Identity, Item, Reader, Record, SessionDraft, Spill, Usage
from sessionmem.model import Origin
from sessionmem.times import iso

_FILE_NAME = re.compile(rf"(?:^|[\\/!])({UUID})[^\\/]*$")
_SPILL = re.compile(rf"/({UUID})/tool-results/([^/]+)$")
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "messageId"}
"""Records that can open a file and have no session id, each with a field that only Claude Code gives it."""

PRODUCER = "claude-code"
MAX_RECENT = 256
UNIQUE_ID = 16
"""Shorter ids of agents, and those that a gateway gives to replies, can repeat between sessions."""
UNTOTALLED = ("advisor_message", "compaction")
"""The steps of a reply whose tokens its totals leave out."""

TITLES = {"ai-title": ("aiTitle", 2), "agent-name": ("agentName", 3), "custom-title": ("customTitle", 4)}
"""The field that holds each sort of title, and its rank. A `summary` has rank 1."""
PHASES = {"end_turn": "final", "tool_use": "commentary"}
OPENING = re.compile(r'\{"(?:parentUuid"|type":"(?:user|assistant|summary|file-history-snapshot|queue-operation)")')

# Only these fields are decoded. The rest is most of a file: streamed progress, and results told a second time.
_DETAILS = "originalFile originalFileContents backgroundTaskId interrupted returnCodeInterpretation task answers"
_FIELDS = """type subtype uuid parentUuid sessionId agentId isSidechain timestamp cwd gitBranch forkedFrom message
    attachment content isMeta isCompactSummary isApiErrorMessage planContent origin promptSource summary leafUuid
    aiTitle agentName customTitle prUrl"""
_shape: Any = TypedDict
_Details = _shape("_Details", dict.fromkeys(_DETAILS.split(), Any), total=False)
_Fields = _shape("_Fields", dict.fromkeys(_FIELDS.split(), Any) | {"toolUseResult": _Details | str | list}, total=False)
_decode = msgspec.json.Decoder(_Fields).decode


class ClaudeImporter:
    name = PRODUCER
    version = 6
    renamed_tools = tools.RENAMED

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        values = [value for value in head if isinstance(value, dict) and _is_record(value)]
        if not values:
            return None
        cwd = next(filter(None, (as_str(value.get("cwd")) for value in values)), None)
        attrs = {"cwd": cwd} if cwd else {}
        ids = [session for value in values if (session := as_id(value.get("sessionId")))]
        first = next((value for value in values if "uuid" in value), {})
        named = _FILE_NAME.search(path)
        if ids and first.get("isSidechain") is True and (first.get("agentId") or not named):
            session = agent_session(as_id(first.get("agentId") or first["uuid"]), ids[0])
            attrs["parent"] = ids[0]
        elif named or ids:
            # A file can open with the records of the session that it continues, so its name counts for more.
            session = named[1] if named else ids[-1]
        else:
            return Identity(attrs=attrs)
        return Identity(key=session, attrs=attrs | {"session": session})

    def side_file(self, path: str) -> Identity | None:
        if not (match := _SPILL.search(path)):
            return None
        session, name = match.groups()
        return Identity(key=f"{session}/tool-results/{name}", attrs={"session": session, "spill": name})

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        if "spill" in origin.attrs:
            return SpillReader(origin, None, None)
        return TranscriptReader(origin, state, State(origin.attrs.get("session", "")))


def _is_record(value: Json) -> bool:
    kind = as_str(value.get("type"))
    if kind in _BOOKKEEPING:
        return _BOOKKEEPING[kind] in value
    if "uuid" in value:
        return bool(kind) and ("sessionId" in value or "parentUuid" in value)
    return "sessionId" in value and kind.endswith(("-title", "mode", "-prompt", "-operation", "-name", "-session"))


class SpillReader(ResumableReader[None]):
    """A file of `tool-results/`, which is one record."""

    def read(self, record: Record) -> Iterable[Item]:
        session, name = self._origin.attrs["session"], self._origin.attrs["spill"]
        text = record.data.decode(errors="replace")
        if name.endswith(".json"):  # The content blocks of an MCP tool.
            text = blocks_text(as_list(try_decode(text))) or text
        return [Spill(session, name, without_base64(text))]


def agent_session(agent: str, parent: str) -> str:
    return f"agent-{agent}" if len(agent) >= UNIQUE_ID else f"agent-{agent}-{parent[:8]}"


class TranscriptReader(ResumableReader[State]):
    """Records of a type that it does not know give no event. They stay in the log."""

    def read(self, record: Record) -> Iterable[Item]:
        try:
            values, faults = [_decode(record.data)], list[Fault]()
        except (ValueError, RecursionError):
            values, faults = objects(record.data, OPENING)
        items: list[Item] = []
        for value in values:
            self._read(Cursor(self._state, record, items=items), value)
        return [*items, *faults]

    def _read(self, at: Cursor, value: Json) -> None:
        state = self._state
        state.count += 1
        kind = as_str(value.get("type"))
        state.session = state.session or as_id(value.get("sessionId"))
        handler = HANDLERS.get(kind)
        if handler or "uuid" in value:
            state.session = state.session or self._origin.key
            self._place(at, value, is_spoken=kind in ("user", "assistant"))
        if handler:
            handler(at, value)
        elif kind in TITLES:
            _title(at, as_str(value.get(TITLES[kind][0])), TITLES[kind][1])
        elif kind == "summary":
            # A summary can describe another session, so it counts only once its last record is met here.
            state.titles[as_str(value.get("leafUuid"))] = as_str(value.get("summary"))
            trim(state.titles, MAX_RECENT)
        if state.titles and (leaf := at.uuid or as_str(value.get("leafUuid"))) in state.recent:
            _title(at, state.titles.pop(leaf, ""), 1)

    def _place(self, at: Cursor, value: Json, *, is_spoken: bool) -> None:
        """Find the record's session: the file's own, or that of a subagent whose records lie inline."""
        state = self._state
        at.uuid, at.time = as_id(value.get("uuid")), iso(value.get("timestamp"))
        at.cwd = as_str(value.get("cwd")) or None
        at.session, at.sidechain = state.session, value.get("isSidechain") is True
        at.inherited = bool(value.get("forkedFrom"))
        if at.sidechain and "parent" not in self._origin.attrs:
            known = state.recent.get(as_str(value.get("parentUuid")), state.session)
            agent = as_id(value.get("agentId")) or at.uuid
            at.session = known if known != state.session else agent_session(agent, state.session)
            if at.session != known:
                at.items.append(self._session(at, value, state.session))
        elif is_spoken:
            self._describe(at, value)
        if at.uuid:
            state.recent[at.uuid] = at.session
            trim(state.recent, MAX_RECENT)

    def _describe(self, at: Cursor, value: Json) -> None:
        state = self._state
        if not state.described or (at.cwd and not state.cwd):
            state.cwd = at.cwd
            draft = self._session(at, value, self._origin.attrs.get("parent"))
            draft.started = None if state.described else draft.started
            at.items.append(draft)
            state.described = True
        parent = _first_writer(at, value)
        if parent != at.session and not state.has_parent:
            state.has_parent = True
            at.items.append(SessionDraft(id=at.session, parent=parent, relation="fork"))

    def _session(self, at: Cursor, value: Json, parent: str | None) -> SessionDraft:
        return SessionDraft(
            id=at.session,
            producer=PRODUCER,
            parent=parent,
            relation="subagent" if parent else None,
            started=at.time,
            cwd=self._state.cwd or at.cwd,
            branch=as_str(value.get("gitBranch")) or None,
            repository=self._origin.attrs.get("repository"),
        )


def _first_writer(at: Cursor, value: Json) -> str:
    """The session that first wrote a record. It differs from the current one if the record is a copy."""
    if at.sidechain:
        return at.session
    return as_id(as_dict(value.get("forkedFrom")).get("sessionId")) or as_id(value.get("sessionId")) or at.session


def _title(at: Cursor, title: str, rank: int) -> None:
    state = at.state
    if title and state.session and rank >= state.title_rank and title != state.title:
        state.title, state.title_rank = title, rank
        at.items.append(SessionDraft(id=state.session, title=title))


def _assistant(at: Cursor, value: Json) -> None:
    """One reply is split over several records, each with some of its blocks."""
    state = at.state
    message = as_dict(value.get("message"))
    content, model = message.get("content"), as_str(message.get("model"))
    if model == "<synthetic>" or value.get("isApiErrorMessage"):
        at.draft("other", blocks_text(content), "error" if value.get("isApiErrorMessage") else None)
        return
    for part in content if isinstance(content, list) else [content]:
        block = as_dict(part)
        kind = as_str(block.get("type"))
        if kind.endswith("tool_use"):
            _name_reply(at, "commentary")
            tools.use(at, block)
        elif kind.endswith("tool_result"):
            tools.result(at, block, {})
        elif text := blocks_text(block.get("thinking") if kind == "thinking" else [part]).strip():
            draft = at.draft("reasoning" if kind == "thinking" else "assistant", text)
            if kind != "thinking":
                draft.name = PHASES.get(as_str(message.get("stop_reason")))
                state.reply = None if draft.name else draft
    if model and model != state.model and at.session == state.session:
        state.model = model
        at.items.append(SessionDraft(id=at.session, model=model))
    if not at.inherited and (tokens := as_dict(message.get("usage"))):
        key = as_id(message.get("id")) or at.uuid or str(state.count)
        at.items.append(_usage(at, key, model, tokens))
        for number, step in enumerate(map(as_dict, as_list(tokens.get("iterations")))):
            if step.get("type") in UNTOTALLED:
                at.items.append(_usage(at, f"{key}#{number}", as_str(step.get("model")) or model, step))


def _usage(at: Cursor, key: str, model: str, tokens: Json) -> Usage:
    is_unique = key.startswith("msg_") or len(key) >= UNIQUE_ID
    usage = Usage(session=at.session, key=key, time=at.time, model=model or None, shared=is_unique)
    usage.input = total(tokens, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    usage.cached, usage.output = total(tokens, "cache_read_input_tokens"), total(tokens, "output_tokens")
    return usage


def _name_reply(at: Cursor, name: str) -> None:
    """Mark the last reply as commentary or final. Most versions show which only by what follows it."""
    reply = at.state.reply
    if reply and reply.session == at.session:
        reply.name, at.state.reply = name, None
        at.items.append(reply)


def _user(at: Cursor, value: Json) -> None:
    prompts.user_record(at, value)
    last = at.items[-1] if at.items else None
    if getattr(last, "kind", None) == "user":
        _name_reply(at, "final")
    elif getattr(last, "name", None) == "interrupt":
        at.state.reply = None


def _system(at: Cursor, value: Json) -> None:
    subtype, text = value.get("subtype"), as_str(value.get("content"))
    if subtype == "compact_boundary":
        at.state.compaction = at.draft("compaction", "")
    elif subtype in ("turn_duration", "stop_hook_summary"):
        _name_reply(at, "final")
    elif subtype == "local_command" and tools.tag(text, "command-name"):
        prompts.slash_command(at, text)
        at.state.skill = ""
    elif subtype in ("away_summary", "local_command") and text:
        at.draft("context", blocks_text(text), "notification")


def _attachment(at: Cursor, value: Json) -> None:
    attachment = as_dict(value.get("attachment"))
    kind, content = as_str(attachment.get("type")), attachment.get("content")
    if kind == "queued_command":
        if not (text := blocks_text(attachment.get("prompt")).strip()):
            return
        origin = as_str(as_dict(attachment.get("origin")).get("kind"))
        is_machine = at.sidechain or attachment.get("isMeta") or origin not in ("", "human", "user")
        if attachment.get("commandMode", "prompt") == "prompt" and not is_machine:
            prompts.queued(at, text)
        else:
            prompts.notice(at, "notification", text)
        return
    if kind in ("hook_success", "hook_additional_context", "hook_blocking_error"):
        name, text = "hook", blocks_text(content or as_dict(attachment.get("blockingError")).get("blockingError"))
    elif kind == "skill_listing":
        name, text = "skills", blocks_text(content)
    elif kind == "deferred_tools_delta":
        name, text = "tools", blocks_text(as_list(attachment.get("addedNames")))
    elif kind == "goal_status":
        name, text = "goal", _goal_status(attachment)
    elif kind == "nested_memory":
        name, text = "instructions", blocks_text(as_dict(content).get("content") or content)
    else:
        return
    if text.strip():
        at.draft("context", text, name)


def _goal_status(attachment: Json) -> str:
    """A sentinel is written when the person sets or clears the goal. The others are verdicts at the end of a turn."""
    met = "cleared" if attachment.get("sentinel") else "complete"
    status = "failed" if attachment.get("failed") else met if attachment.get("met") else "active"
    return f"{status}: {as_str(attachment.get('condition'))}"


def _pull_request(at: Cursor, value: Json) -> None:
    """The record is written again and again while the link lasts."""
    if (url := as_str(value.get("prUrl"))) and url != at.state.pull_request:
        at.state.pull_request = url
        at.draft("context", url, "pull_request")


HANDLERS: dict[str, Callable[[Cursor, Json], None]] = {
    "user": _user,
    "assistant": _assistant,
    "system": _system,
    "attachment": _attachment,
    "pr-link": _pull_request,
}
