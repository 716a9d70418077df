"""Cursor: its agent's transcripts, and the chats in the editor's database. docs/cursor.md says what is kept."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from msgspec import Struct, field

from sessionmem.importers.calls import Place, first
from sessionmem.importers.content import as_dict, as_list, as_str, as_time
from sessionmem.importers.cursor import bubbles
from sessionmem.importers.cursor.database import Tables
from sessionmem.importers.cursor.turns import PRODUCER, TOOLS, Turns, call_of, prompt_of
from sessionmem.importers.lines import UUID, Json, ObjectReader, blocks_text, trim
from sessionmem.importers.protocol import Draft, Identity, Item, Reader, Record, Row, SessionDraft
from sessionmem.model import Origin

_PLACE = re.compile(
    rf"""(?:/(?P<folder>[^/]+)/agent-transcripts)?
         (?:/(?P<parent>{UUID})/subagents/(?P<child>[^/.]+) | (?:/{UUID})?/(?P<own>{UUID}))[^/]*$""",
    re.VERBOSE,
)
_TIME = re.compile(
    r"<timestamp>\w{1,9}, (\w{3})\w{0,6} (\d\d?), (\d{4}), (\d\d?):(\d\d)\s([AP])M "
    r"\(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WITHHELD = re.compile(r"^\[REDACTED\]$|\[REDACTED\]\Z", re.MULTILINE)
_NUDGES = ("Briefly inform the user about the task result", "The above subagent result is already visible")
_OF_STEP, _MOST_STEPS = ("content", "status"), 100
_LONGEST_FOLDER = 400


class CursorImporter(Tables):
    name = PRODUCER
    version = 1
    renamed_tools = frozenset(TOOLS)

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        """Only a transcript's path has its id."""
        lines = [value for value in map(as_dict, head) if value and value.get("type") != "turn_ended"]
        if not lines or 2 * sum(map(_is_line, lines)) <= len(lines):
            return None
        place = _PLACE.search(re.sub(r"[\\!]", "/", path))
        if not place:
            return Identity()
        session, blocks = place["child"] or place["own"], [block for line in lines for block in _blocks(line)]
        cwd = next(filter(None, (_folder(block, place["folder"]) for block in blocks)), None)
        attrs = {"session": session, "parent": place["parent"], "folder": place["folder"], "cwd": cwd}
        return Identity(key=f"{PRODUCER}:{session}", attrs={name: text for name, text in attrs.items() if text})

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, _State(cwd=origin.attrs.get("cwd")))


def _is_line(value: Json) -> bool:
    """Other agents' lines have a type or an id, or their role inside the message."""
    message = as_dict(value.get("message"))
    is_bare = value.keys().isdisjoint(("type", "uuid", "sessionId", "content")) and "role" not in message
    return is_bare and value.get("role") in ("user", "assistant") and isinstance(message.get("content"), list)


class _State(Struct):
    cwd: str | None = None
    turns: Turns = field(default_factory=Turns)
    described: bool = False
    wrapping: int = 0  # the most that a prompt has had: 1 for <user_query>, 2 for a line end after that too
    todos: dict[str, Json] = {}
    reply: Draft | None = None  # the last text, if no call has followed it
    renamed: dict[str, str] = {}  # see `bubbles.read`


class _Reader(ObjectReader[_State]):
    opening = re.compile(r'\{"(?:role":"(?:user|assistant)"|type":"turn_ended")')

    def _read(self, record: Record, value: Json) -> Iterator[Item]:
        if row := Row.of(value):
            yield from bubbles.read(record, row, self._state.renamed)
            return
        for item in self._line(record, value):
            if isinstance(item, Draft) and not item.part:
                item.part = self._state.turns.order()
            yield item

    def _line(self, record: Record, value: Json) -> Iterator[Item]:
        state, attrs, blocks = self._state, self._origin.attrs, _blocks(value)
        session, parent = attrs.get("session") or attrs.get("store") or self._origin.key, attrs.get("parent")
        cwd = state.cwd or next(filter(None, (_folder(block, attrs.get("folder")) for block in blocks)), None)
        if not state.described or cwd != state.cwd:
            state.described, state.cwd = True, cwd
            draft = SessionDraft(id=session, producer=PRODUCER, cwd=cwd, repository=attrs.get("repository"))
            draft.parent, draft.relation = parent, "subagent" if parent else None
            yield draft
        at = Place(record=record, session=session, cwd=cwd)
        if value.get("type") == "turn_ended":
            yield from self._end(at, value)
        elif value.get("role") == "user":
            at.pointer = "/message"
            yield from self._user(at, as_dict(value.get("message")))
        elif value.get("role") == "assistant":
            for number, block in enumerate(blocks):
                at.pointer = f"/message/content/{number}"
                yield from self._block(at, block)

    def _user(self, at: Place, message: Json) -> Iterator[Item]:
        """Cursor's own prompts are wrapped less than the person's."""
        state, text = self._state, blocks_text(message.get("content")).strip()
        if state.turns.pass_over(message) or not text:
            return
        before, opened, rest = text.partition("<user_query>")
        typed, closed, after = rest.rpartition("</user_query>")
        typed = (typed if closed else rest).strip()
        wrapping = bool(opened) + rest.startswith(("\n", "\r"))
        state.wrapping = max(state.wrapping, wrapping)
        if not state.wrapping and not text.startswith("<"):
            before, typed = "", text
        at.time = _time(before)
        if not typed or wrapping < state.wrapping or typed.startswith(_NUDGES):
            yield at.draft(state.turns.next("context"), "context", typed or text, "notification" if typed else "system")
            return
        yield from self._name_reply("final")
        key = state.turns.begin(typed)
        yield from prompt_of(at, key, typed, is_task="parent" in self._origin.attrs)
        attached = re.sub(r"<timestamp>[^<]{0,80}</timestamp>", "", f"{before}\n{after if closed else ''}").strip()
        if attached:
            yield at.draft(f"{key}:attached", "context", attached, "environment")

    def _block(self, at: Place, block: Json) -> Iterator[Item]:
        """No result is written, so a call is neither open nor known to have worked."""
        turns = self._state.turns
        if turns.pass_over(block):
            self._state.reply = None
        elif block.get("type") == "tool_use":
            yield from self._name_reply("commentary")
            tool, arguments = as_str(block.get("name")).partition("\n")[0], block.get("input")
            call = call_of(at, turns.next("call"), tool, self._plan(arguments) if tool == "TodoWrite" else arguments)
            call.pending = False
            yield call
        elif text := _WITHHELD.sub("", as_str(block.get("text")).rstrip()).strip():
            self._state.reply = at.draft(turns.next("reply"), "assistant", text)
            yield self._state.reply

    def _plan(self, arguments: object) -> Json:
        """The whole of it. A call that merges gives only what changed."""
        fields, todos = as_dict(arguments), self._state.todos
        if not fields.get("merge"):
            todos.clear()
        for number, step in enumerate(map(as_dict, as_list(fields.get("todos")))):
            name = as_str(step.get("id")) or str(number)
            todos[name] = todos.get(name, {}) | {key: first(step, key) for key in _OF_STEP if first(step, key)}
        trim(todos, _MOST_STEPS)
        return {"todos": [step for step in todos.values() if step.get("status") != "cancelled"]}

    def _end(self, at: Place, value: Json) -> Iterator[Item]:
        status, key = as_str(value.get("status")), f"{self._state.turns.turn}:end"
        if status in ("error", "aborted"):
            self._state.reply, text = None, first(value, "error", "status")
            is_stop = "aborted" in f"{status} {text}".lower()
            yield at.draft(key, "context", text, "interrupt") if is_stop else at.draft(key, "other", text, "error")
        yield from self._name_reply("final")

    def _name_reply(self, name: str) -> Iterator[Draft]:
        if reply := self._state.reply:
            reply.name, self._state.reply = name, None
            yield reply


def _blocks(line: Json) -> list[Json]:
    return [as_dict(block) for block in as_list(as_dict(line.get("message")).get("content"))]


def _folder(block: Json, name: str | None) -> str | None:
    """The project's folder, if a call's path begins with it. Cursor's name for it has `-` for all but letters."""
    path = first(as_dict(block.get("input")), "path", "working_directory", "target_directory")[:_LONGEST_FOLDER]
    starts = (path[: end.start()] for end in re.finditer(r"[/\\]|$", path if name else ""))
    return next((start for start in starts if start and _flat(start) == _flat(name or "")), None)


def _flat(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def _time(text: str) -> str | None:
    """As in `Monday, Aug 24, 2026, 3:01 PM (UTC-5)`."""
    if not (found := _TIME.search(text)):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups(default="0")
    offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
    try:
        clock = int(hour) % 12 + 12 * (half == "P"), int(minute)
        time = datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=timezone(offset))
    except ValueError:
        return None
    return as_time(time.isoformat())
