"""Messages, injected context, reasoning and compactions.

Codex writes most of them twice, as a model item and as an event. The two are called twins, and become one draft.
"""

import re
from zlib import crc32

from sessionmem.importers.codex import calls, goals, voice
from sessionmem.importers.codex.state import Cursor, Unpaired
from sessionmem.importers.content import as_dict, as_list, as_str
from sessionmem.importers.lines import Json, blocks_text, without_base64
from sessionmem.importers.protocol import Draft, Drop
from sessionmem.importers.wrappers import unwrap
from sessionmem.model import RECALL_MARK, Kind

MAX_UNPAIRED = 16
MAX_USER_GAP = 3
"""`migrate-rollouts` puts the end of one turn and the start of the next between a user's item and its event."""
MAX_USER_TURNS = 1000
"""How far back a rollback can reach."""

PHASES = {"commentary": "commentary", "final_answer": "final"}
SUMMARY_PREAMBLE = "Another language model"
COMPACTION_NOTICE = "Compact task completed"
IMPORT_NOTICE = "<EXTERNAL SESSION IMPORTED>"
IMAGE = "[image]"

_CITATIONS = re.compile(r"(?<!\s)\s*<oai-mem-citation>.*", re.DOTALL)
_PLAN = re.compile(r"<proposed_plan>.*", re.DOTALL)

OPENINGS = {
    "# AGENTS.md instructions": "instructions",
    "<user_instructions>": "instructions",
    "<environment_context>": "environment",
    "<command_sessions>": "environment",
    "<skills_instructions>": "skills",
    "<skill>": "skill",
    "<tools>": "tools",
    "<turn_aborted>": "interrupt",
    "<subagent_notification>": "notification",
    "<user_action>": "notification",
    "<hook_prompt": "hook",
    "<user_shell_command>": "user_shell",
    "## Memory\n": "memory",
    RECALL_MARK: "hook",
    "Approved command prefix saved": "system",
    "Capabilities from the `": "system",
    "Warning: apply_patch was requested via": "system",
    "Warning: The maximum number of unified exec processes": "system",
    "Another language model started to solve this problem": "system",
}
LABELS = {"agents_md": "instructions", "environments": "environment", "hooks": "hook", "memories": "memory"}
"""Names by the first word of a part's entry in `content_item_kinds`."""

REQUEST_HEADING = "## My request for Codex:"

_OPENING = re.compile(r"\s*(" + "|".join(map(re.escape, OPENINGS)) + ")")
_TAG = re.compile(r"\s*<([a-z]+(?:[_-][a-z]+)+|permissions instructions)[ >]")
_IMAGE_TAG = re.compile(r"\s*</?image\b[^\n]*>\s*")
_SKILLS_SECTION = re.compile(r"^## Skills\n(?=(?:.*\n){0,40}?### Available skills)", re.MULTILINE)
_SKILL_ROOT = re.compile(r"^- `(\w+)` = `(.+)`$", re.MULTILINE)
_TOOL_LINE = re.compile(r"^- ([\w.-]+)", re.MULTILINE)


def message_item(at: Cursor, item: Json) -> None:
    role = item.get("role")
    if role == "assistant":
        _reply(at, blocks_text(item.get("content")), item.get("phase"), is_event=False)
        return
    content = item.get("content")
    parts = content if isinstance(content, list) else [content]
    labels = as_list(as_dict(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
    typed: list[str] = []
    for place, part in enumerate(parts):
        text = blocks_text([part])
        if not text or _is_image_tag(text):
            continue
        name = _injected_name(text, as_str(labels[place]) if place < len(labels) else "")
        if not name and role != "user":
            # Before parts had labels, only its place showed a hook's output: after the turn was set up.
            name = "hook" if at.state.is_set_up and len(parts) == 1 and not text.startswith("<") else "system"
        if name:
            _injected(at, name, text, may_be_typed=role == "user" and not labels)
        else:
            typed.append(text)
    if typed:
        labelled = any(as_str(label).startswith("user.") for label in labels)
        _typed(at, typed, is_event=False, certain=labelled or not at.state.has_user_events)


def user_event(at: Cursor, event: Json) -> None:
    if event.get("kind") in ("user_instructions", "environment_context"):
        return
    at.state.has_user_events = True
    parts = [part for part in map(as_dict, as_list(event.get("content"))) if part.get("type") == "text"]
    text = as_str(event.get("message")) or blocks_text(parts)
    _typed(at, [without_base64(text) or IMAGE], is_event=True, certain=True)


def _typed(at: Cursor, parts: list[str], *, is_event: bool, certain: bool) -> None:
    """Text with the user's role. Until it is `certain` that a person sent it, it counts as context."""
    state = at.state
    text = "\n".join(part for part in parts if part != IMAGE) or IMAGE
    client, heading, request = text.partition(REQUEST_HEADING)
    if heading and request.strip():
        text = request.strip()
    wrappers, typed = ([("task", text)], voice.spoken(at, text)) if text.startswith(voice.HANDOVER) else unwrap(text)
    draft = _twin(at, "user", text, is_event) or _twin(at, "user", typed, is_event) or _adjacent_twin(at, is_event)
    if draft is None:
        if heading and request.strip() and client.strip():
            at.draft("context", client.strip(), "environment")
        draft = _first(at, "user", "context", text, is_event)
        draft.name = "system"
    elif is_event and text != IMAGE:
        draft.text = text
    if certain and draft.kind == "context" and draft.name != "task":
        if not typed and wrappers:
            draft.name = wrappers[0][0]
        elif state.subagent and not state.inheriting:
            draft.name = "task"
        else:
            draft.kind, draft.name = "user", None
            for name, body in wrappers:
                at.draft("context", body, name, f"wrapper:{crc32(body.encode())}")
        start = draft.ordinal if state.turn_start is None else state.turn_start
        if start not in state.user_turns[-1:]:
            state.user_turns = [*state.user_turns[-MAX_USER_TURNS:], start]
    if draft.kind == "user" and wrappers and typed:
        draft.text = typed


def _injected(at: Cursor, name: str, text: str, *, may_be_typed: bool) -> None:
    if (name == "user_shell" and calls.user_shell(at, text)) or goals.continued(at, text):
        return
    if name == "environment" and not at.state.cwd and (cwd := re.search("<cwd>([^<]+)</cwd>", text)):
        at.state.cwd = cwd[1]
    if may_be_typed and (twin := _twin(at, "user", text, is_event=False)):
        twin.text = text
        return
    for section, body in _sections(name, text):
        draft = at.draft("context", body, section)
        # A person can type what looks like a tag: the event that follows will tell.
        _wait(at, draft, "user" if may_be_typed and body is text else "context", is_event=False)


def reply_event(at: Cursor, event: Json) -> None:
    text = without_base64(as_str(event.get("message"))) or blocks_text(event.get("content"))
    if text == COMPACTION_NOTICE and at.state.compaction:
        at.extend(at.state.compaction)
    elif text == IMPORT_NOTICE and at.state.imported:
        at.draft("context", text, "notification")
    else:
        _reply(at, text, event.get("phase"), is_event=True)


def _reply(at: Cursor, text: str, phase: object, *, is_event: bool) -> None:
    if "<oai-mem-citation>" in text:
        text = _CITATIONS.sub("", text)
    if not text or text.isspace():
        return
    # The event leaves out a proposed plan, which the model item holds.
    draft = _twin(at, "assistant", _PLAN.sub("", text) if "<proposed_plan>" in text else text, is_event)
    if draft:
        draft.text = max(draft.text, text, key=len)
        at.state.reply = draft
    else:
        draft = _first(at, "assistant", "assistant", text, is_event)
    draft.name = PHASES.get(as_str(phase), draft.name)


def turn_ended(at: Cursor, event: Json) -> None:
    """The end of a turn repeats its last reply, which shows that reply to be the final one."""
    reply, at.state.reply = at.state.reply, None
    if reply and reply.text.strip() == as_str(event.get("last_agent_message")).strip():
        at.extend(reply).name = reply.name or "final"


def forget_unpaired(at: Cursor) -> None:
    """At a turn's start, stop waiting for twins. Only a user's model item can come before its turn, and just before."""
    state = at.state
    state.unpaired = [w for w in state.unpaired if w.role == "user" and not w.is_event and _is_near(at, w)]


def _is_near(at: Cursor, waiting: Unpaired) -> bool:
    return at.state.count - waiting.count <= MAX_USER_GAP


def reasoning_event(at: Cursor, event: Json) -> None:
    text = without_base64(as_str(event.get("text"))) or _paragraphs(event.get("summary_text"))
    unpaired = at.state.unpaired
    if not text or _twin(at, "reasoning", text, is_event=True):
        return
    last = unpaired[-1] if unpaired else None
    if last and last.role == "reasoning" and last.count == at.state.count - 1 and "text" in event:
        # One event is written for each paragraph of a summary.
        last.count += 1
        if text not in at.extend(last.draft).text:
            last.draft.text += f"\n\n{text}"
    else:
        _first(at, "reasoning", "reasoning", text, is_event=True)


def reasoning_item(at: Cursor, item: Json) -> None:
    text = _paragraphs(item.get("summary")) or _paragraphs(item.get("content"))
    if not text:
        return
    for place, waiting in enumerate(at.state.unpaired):
        seen = waiting.draft.text
        if waiting.role == "reasoning" and waiting.is_event and (text.startswith(seen) or seen.startswith(text)):
            at.extend(at.state.unpaired.pop(place).draft).text = text
            return
    _first(at, "reasoning", "reasoning", text, is_event=False)


def _paragraphs(parts: object) -> str:
    return "\n\n".join(filter(None, (blocks_text([part]) for part in as_list(parts)))) if parts else ""


def agent_message_item(at: Cursor, item: Json) -> None:
    """One agent's message to another. With the real service its body is encrypted."""
    text = blocks_text(item.get("content"))
    if text:
        is_task = "NEW_TASK" in text[:40] or (at.state.subagent and item.get("trigger_turn") is True)
        draft = at.draft("context", text, "task" if is_task else "notification")
        draft.speaker = as_str(item.get("author")) or None


def tools_item(at: Cursor, item: Json) -> None:
    if names := calls.tool_names(item.get("tools")):
        at.draft("context", names, "tools")


def compacted(at: Cursor, payload: Json) -> None:
    state = at.state
    summary = without_base64(as_str(payload.get("message")))
    if summary.startswith(SUMMARY_PREAMBLE):
        summary = summary.partition("\n")[2] or summary
    draft = state.compaction = at.draft("compaction", summary.strip())
    last = state.unpaired[-1] if state.unpaired else None
    if last and last.role == "assistant" and summary.rstrip().endswith(last.draft.text.strip()):
        state.unpaired.pop()
        written: Draft | None = last.draft
    else:
        written = state.reply if state.reply and state.reply.text.strip() == draft.text else None
    if written:
        state.reply = None
        draft.records[:0], draft.lines[:0] = written.records, written.lines
        at.items.append(Drop(state.session, written.key))


def compaction_event(at: Cursor, event: Json) -> None:
    if at.state.compaction:
        at.extend(at.state.compaction)
        at.state.compaction = None


def _first(at: Cursor, role: str, kind: Kind, text: str, is_event: bool) -> Draft:
    draft = at.draft(kind, text)
    _wait(at, draft, role, is_event)
    return draft


def _wait(at: Cursor, draft: Draft, role: str, is_event: bool) -> None:
    at.state.unpaired.append(Unpaired(draft, role, is_event, at.state.count))
    del at.state.unpaired[:-MAX_UNPAIRED]


def _twin(at: Cursor, role: str, text: str, is_event: bool) -> Draft | None:
    """The same message in its other form, which this record now joins."""
    unpaired = at.state.unpaired
    for place, waiting in reversed(list(enumerate(unpaired))):
        if waiting.role == role and waiting.is_event != is_event and waiting.draft.text.strip() == text.strip():
            return at.extend(unpaired.pop(place).draft)
    return None


def _adjacent_twin(at: Cursor, is_event: bool) -> Draft | None:
    """A user's model item just before its event is the same message, even if attachments made their texts differ."""
    unpaired = at.state.unpaired
    last = unpaired[-1] if unpaired else None
    if not (is_event and last and last.role == "user" and not last.is_event and _is_near(at, last)):
        return None
    return at.extend(unpaired.pop().draft) if last.draft.name in (None, "system", "task") else None


def _injected_name(text: str, label: str) -> str | None:
    """The shared name of an injected part, or None if neither its label nor its opening shows it to be one."""
    if label.startswith("user."):
        return None
    if name := LABELS.get(label.partition(".")[0]):
        return name
    if opening := _OPENING.match(text):
        return OPENINGS[opening[1]]
    if label and label != "unknown":
        return "system"
    tag = _TAG.match(text)
    return "system" if tag and text.rstrip().endswith(f"</{tag[1]}>") else None


def _is_image_tag(text: str) -> bool:
    return "image" in text[:12] and _IMAGE_TAG.fullmatch(text) is not None


def _sections(name: str, text: str) -> list[tuple[str, str]]:
    """An injected part as (name, text) pairs. Some releases put the list of skills inside the AGENTS.md message."""
    if name == "skills":
        return [(name, _skill_list(text) or text)]
    if name == "tools":
        return [(name, "\n".join(_TOOL_LINE.findall(text)) or text)]
    if name == "instructions" and "### Available skills" in text:
        starts = [section.start() for section in _SKILLS_SECTION.finditer(text)]
        if starts and (skills := _skill_list(text[starts[-1] :])):
            return [(name, text[: starts[-1]] + "</INSTRUCTIONS>"), ("skills", skills)]
    return [(name, text)]


def _skill_list(text: str) -> str:
    roots = dict(_SKILL_ROOT.findall(text))
    lines = []
    for line in text.split("\n"):
        start, mark, path = line.rpartition("(file: ")
        if start.startswith("- "):
            root, slash, rest = path.partition("/")
            lines.append(f"{start}{mark}{roots.get(root, root)}{slash}{rest}")
    return "\n".join(lines)
