"""pi: a file is one session, whose entries form a tree. docs/pi.md says what is kept."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath
from typing import Any

from msgspec import Struct, field

from sessionmem.importers import calls
from sessionmem.importers.calls import Place, first, total
from sessionmem.importers.content import as_dict, as_id, as_list, as_str, as_time, digest
from sessionmem.importers.lines import Json, ObjectReader, blocks_text, integer, trim
from sessionmem.importers.protocol import Draft, Identity, Item, Reader, Record, SessionDraft, Undo, Usage
from sessionmem.model import Origin

PRODUCER = "pi"
TOOLS: calls.Tools = {"bash": "shell", "powershell": "shell", "edit": "replace", "write": "write", "read": "read"}

MAX_ENTRIES = 10_000
"""How far back a branch can reach."""

_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)\.jsonl")
_EXIT = re.compile(r"Command exited with code (-?\d{1,10})")
_SKILL = re.compile(r'<skill name="([^"]+)" location="([^"]*)">\n(.*?)\n</skill>', re.DOTALL)
_FILE = re.compile(r'<file name="([^"]+)">.*?</file>(?:\n|$)', re.DOTALL)


class PiImporter:
    name = PRODUCER
    version = 1
    renamed_tools = frozenset(TOOLS)

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        values, named = [as_dict(value) for value in head], _FILE_NAME.fullmatch(PureWindowsPath(path).name)
        if header := next(filter(_is_header, values), None):
            attrs = {"session": header["id"], "cwd": header["cwd"]}
        elif named and any(
            value.get("type") == "message" and "role" in as_dict(value.get("message")) for value in values
        ):
            attrs = {"session": named[1]}  # Its first line is damaged.
        else:
            return None
        return Identity(key=f"{PRODUCER}:{attrs['session']}", attrs=attrs)

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, _State())


def _is_header(value: Json) -> bool:
    return value.get("type") == "session" and all(as_str(value.get(name)) for name in ("id", "timestamp", "cwd"))


class _Tree(Struct):
    """Entries by their ordinals. Most follow the one before, so only the start of each branch is kept."""

    last: int = 0
    ordinals: dict[str, int] = {}
    branches: list[tuple[int, int]] = []  # each one's first entry, and that entry's parent

    def add(self, session: str, entry: Json) -> Iterator[Undo]:
        """Make this the last entry, whose ancestors are what stands."""
        old = self.last
        new = 0 if entry.get("parentId", "") is None else self.ordinals.get(as_id(entry.get("parentId")), old)
        self.last += 1
        if name := as_id(entry.get("id")):
            self.ordinals[name] = self.last
            trim(self.ordinals, MAX_ENTRIES)
        if new != old:
            self.branches.append((self.last, new))
        while new != old:  # Climb from both ends to where they meet.
            deeper, other = max(new, old), min(new, old)
            place = bisect_right(self.branches, deeper, key=lambda branch: branch[0])
            start, parent = self.branches[place - 1] if place else (1, 0)
            start, parent = (other + 1, other) if start <= other else (start, parent)
            yield Undo(session=session, start=start, stop=deeper + 1, redo=deeper == new)
            new, old = (parent, old) if deeper == new else (new, parent)


class _State(Struct):
    tree: _Tree = field(default_factory=_Tree)
    calls: dict[str, Draft] = {}
    model: str = ""
    stamp: str = ""  # the last entry's times
    repeats: int = 0  # how many entries before it had the same


class _Reader(ObjectReader[_State]):
    opening = re.compile(r'\{"type":"(?:session|message|compaction|\w+_change|branch_summary|custom\w*)",')

    def _read(self, record: Record, value: Json) -> Iterator[Item]:
        attrs, tree = self._origin.attrs, self._state.tree
        is_header = value.get("type") == "session"
        if not tree.last:
            yield self._session(value if is_header else {})
        if is_header:
            return
        yield from tree.add(attrs["session"], value)
        at = Place(record=record, session=attrs["session"], cwd=attrs.get("cwd"), ordinal=tree.last)
        at.time = as_time(value.get("timestamp"))
        message = as_dict(value.get("message")) or value
        key, written = self._key(value, message), as_id(message.get("timestamp"))
        for item in self._entry(at, key, value):
            if isinstance(item, Draft) and not item.shared_id:
                # A fork of version 1 gives its copies new times, but keeps the one inside a message.
                item.shared_id = digest(written, item.key.partition(":")[2], item.name, "" if item.files else item.text)
            yield item
        if usage := as_dict(message.get("usage")):
            model = first(message, "model") or self._state.model or None
            spent = Usage(session=at.session, key="", time=at.time, model=model, shared=True)
            spent.input, spent.cached = total(usage, "input", "cacheRead", "cacheWrite"), total(usage, "cacheRead")
            spent.output = total(usage, "output")
            spent.key = digest(written, message.get("responseId"), spent.input, spent.output)
            if spent.input or spent.output:
                yield spent

    def _session(self, header: Json) -> SessionDraft:
        attrs = self._origin.attrs
        named = _FILE_NAME.fullmatch(PureWindowsPath(first(header, "parentSession", "branchedFrom")).name)
        parent = named[1] if named and named[1] != attrs["session"] else None
        return SessionDraft(
            id=attrs["session"],
            producer=PRODUCER,
            parent=parent,
            relation="fork" if parent else None,
            started=as_time(header.get("timestamp")),
            cwd=attrs.get("cwd"),
            repository=attrs.get("repository"),
        )

    def _key(self, entry: Json, message: Json) -> str:
        """Made of times, because version 1 has no ids and gains them when pi opens it."""
        state, stamp = self._state, digest(entry.get("timestamp"), message.get("timestamp"), entry.get("type"))
        state.stamp, state.repeats = stamp, state.repeats + 1 if stamp == state.stamp else 0
        return f"{stamp}-{state.repeats}"

    def _entry(self, at: Place, key: str, entry: Json) -> Iterator[Item]:
        """An event's piece is never the whole entry, so that the tree outlasts a `forget`."""
        kind, summary = entry.get("type"), as_str(entry.get("summary"))
        if kind == "message":
            yield from self._message(at, key, as_dict(entry.get("message")))
        elif kind == "compaction":
            at.pointer = "/summary"
            yield at.draft(key, "compaction", summary)
        elif kind == "branch_summary" and summary:
            at.pointer = "/summary"
            yield at.draft(key, "context", summary, "notification")
        elif kind == "custom_message" and (text := _text(entry)):
            at.pointer = "/content"
            yield at.draft(key, "context", text, "hook")
        elif kind == "session_info" and (title := as_str(entry.get("name"))):
            yield SessionDraft(id=at.session, title=title)

    def _message(self, at: Place, key: str, message: Json) -> Iterator[Item]:
        role, text = message.get("role"), _text(message)
        at.pointer = "/message"
        if role == "assistant":
            yield from self._reply(at, key, message)
        elif role == "toolResult":
            yield self._result(at, key, message, text)
        elif role == "user":
            yield from _prompt(at, key, text)
        elif role == "bashExecution" and (command := as_str(message.get("command"))):
            draft = at.draft(key, "command", command, "user_shell")
            yield at.finish(draft, as_str(message.get("output")), None, integer(message.get("exitCode")))
        elif role == "system":
            yield from _system(at, key, message)
        elif role in ("custom", "hookMessage") and text:
            yield at.draft(key, "context", text, "hook")

    def _reply(self, at: Place, key: str, message: Json) -> Iterator[Item]:
        """A call in a reply that was broken off never runs, and stays pending."""
        state, stop = self._state, message.get("stopReason")
        for number, block in enumerate(map(as_dict, as_list(message.get("content")))):
            at.pointer, own = f"/message/content/{number}", f"{key}:{number}"
            if block.get("type") == "toolCall":
                call = at.call(own, as_str(block.get("name")), block.get("arguments"), TOOLS)
                yield calls.wait(state.calls, as_id(block.get("id")), call)
            elif thinking := as_str(block.get("thinking")).strip():
                yield at.draft(own, "reasoning", thinking)
            elif text := as_str(block.get("text")).strip():
                yield at.draft(own, "assistant", text, "final" if stop == "stop" else "commentary")
        if stop in ("aborted", "error"):
            at.pointer, said = "/message/errorMessage", first(message, "errorMessage", "stopReason")
            if stop == "aborted":
                yield at.draft(f"{key}:end", "context", said, "interrupt")
            else:
                yield at.draft(f"{key}:end", "other", said, "error")
        elif (model := as_str(message.get("model"))) and model != state.model:
            state.model = model
            yield SessionDraft(id=at.session, model=model)

    def _result(self, at: Place, key: str, message: Json, text: str) -> Draft:
        """Only a failure has its exit code written, at the end of its text."""
        call = self._state.calls.pop(as_id(message.get("toolCallId")), None)
        call = call or at.call(key, as_str(message.get("toolName")), None, {})
        if message.get("isError") is not True:
            calls.with_diff(call, as_str(as_dict(message.get("details")).get("patch")))
            return at.finish(call, text, True, 0)
        printed, _, last = text.rstrip().rpartition("\n")
        if call.kind == "command" and (code := _EXIT.fullmatch(last)):
            return at.finish(call, printed.rstrip(), False, int(code[1]))
        return at.finish(call, text, None if last == "Command aborted" else False)


def _text(holder: Json) -> str:
    return blocks_text(as_list(holder.get("content")) or first(holder, "content"))


def _prompt(at: Place, key: str, text: str) -> Iterator[Draft]:
    """pi puts a skill that the person called, and the files that they named, in front of their words."""
    if skill := _SKILL.match(text):
        yield from at.prompt(key, f"/skill:{skill[1]} {text[skill.end() :].strip()}", "slash_command")
        yield at.draft(f"{key}:skill", "context", calls.skill_text(*skill.groups()), "skill")
        return
    names, end = [], 0
    while file := _FILE.match(text, end):
        names.append(f"@{file[1]}")
        end = file.end()
    if names:
        yield at.draft(f"{key}:files", "context", text[:end].strip(), "environment")
    yield from at.prompt(key, text[end:].strip() or " ".join(names))


def _system(at: Place, key: str, message: Json) -> Iterator[Draft]:
    """Only what differs from one project to the next."""
    sections, tools = as_dict(message.get("sections")), map(as_dict, as_list(message.get("toolsAdded")))
    for name, pointer, text in (
        ("instructions", "sections/project_context", as_str(sections.get("project_context"))),
        ("skills", "sections/skills", calls.offered_skills(as_str(sections.get("skills")))),
        ("tools", "toolsAdded", "\n".join(as_str(tool.get("name")) for tool in tools)),
    ):
        if text.strip():
            at.pointer = f"/message/{pointer}"
            yield at.draft(f"{key}:{name}", "context", text, name)
