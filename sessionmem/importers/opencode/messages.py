"""One message of either version as events. A message has the same keys in every form in which OpenCode keeps it."""

import re
from collections.abc import Iterator

from msgspec import Struct

from sessionmem.importers import calls
from sessionmem.importers.calls import Place, first, total
from sessionmem.importers.content import as_dict, as_list, as_str, as_time
from sessionmem.importers.lines import Json, integer
from sessionmem.importers.opencode import tools
from sessionmem.importers.opencode.settings import Setting, head
from sessionmem.importers.protocol import Draft, Fault, Item, Record, SessionDraft, Usage
from sessionmem.importers.wrappers import unwrap
from sessionmem.model import Kind

_CONTENT = ("text", "reasoning", "tool")  # the parts that an upgrade keeps, and so those that keys count
_PHASES = {"stop": "final", "tool-calls": "commentary"}
_QUOTED = re.compile(r'"((?:\\"|[^"])*+)"\s*')  # what `opencode run` makes of an argument with a space

# A finished message outranks an open one. Then version 1 does, of which an upgrade drops some things.
_FINISHED, _VERSION_1 = 4, 2


class State(Struct):
    background: dict[str, Draft] = {}  # commands that go on, by the id of their shell


class Message:
    """`pointer` is where the message stands in its record, and `diffs` where that repeats the edits of its turn."""

    def __init__(
        self,
        record: Record,
        session: str,
        setting: Setting,
        pointer: str | None,
        state: State,
        diffs: str | None = None,
    ) -> None:
        self._at = Place(record=record, session=session, inherited=setting.inherited, undone=setting.undone)
        self._setting, self._pointer, self._state, self._diffs = setting, pointer, state, diffs
        self._id = ""

    def read(self, value: object, rank: float = 0) -> list[Item]:
        message = as_dict(value)
        fields, field = head(message), "parts" if "info" in message else "content"
        parts = dict(enumerate(map(as_dict, as_list(message.get(field)))))
        self._begin(fields, rank + _VERSION_1 * ("info" in message and self._pointer is not None))
        if any("unreadable" in each for each in (fields, *parts.values())):
            broken = [Fault(f"a row of the message {self._id} holds no JSON object")]
        else:
            broken = [] if self._id or "forgotten" in message else [Fault("a message has no id")]
        found = [*self._events(fields, field, parts), *self._reply(fields)] if self._id else []
        return [*self._ordered(found, "" if self._pointer else "~"), *broken]

    def part(self, fields: Json, parts: list[Json]) -> list[Item]:
        """The last of these parts. Of the others, only the sorts are known."""
        self._begin(fields, 0)
        if fields.get("role") == "user" or fields.get("summary"):
            sorts = [(part.get("type"), bool(part.get("synthetic"))) for part in parts]
            self._id += f".{len(parts)}" if sorts[-1] in sorts[:-1] else ""
        parts = [part if part.get("type") != "tool" else {"type": "text"} for part in parts[:-1]] + parts[-1:]
        return self._ordered(list(self._events(fields, "parts", dict(enumerate(parts)))), as_str(parts[-1].get("id")))

    def _begin(self, fields: Json, rank: float) -> None:
        at, time = self._at, as_dict(fields.get("time"))
        self._id = at.locator = as_str(fields.get("id"))
        at.time = as_time(time.get("created"))
        at.cwd = as_str(as_dict(fields.get("path")).get("cwd")) or self._setting.cwd or None
        is_open = first(fields, "role", "type") in ("assistant", "shell") and "completed" not in time
        at.revision = rank + _FINISHED * (not is_open)

    def _ordered(self, items: list[Item], file: str) -> list[Item]:
        """Messages can be archived in any order, and so can the files of one. Those without a time come last."""
        for draft in (item for item in items if isinstance(item, Draft)):
            draft.part = draft.part or (f"{self._setting.time:015}{file}" if self._setting.time else f"~{file}")
        return items

    def _point(self, *steps: object) -> None:
        self._at.pointer = self._pointer and "/".join([self._pointer, *map(str, steps)])

    def _events(self, fields: Json, field: str, parts: dict[int, Json]) -> Iterator[Draft]:
        at, kind, text = self._at, first(fields, "role", "type"), as_str(fields.get("text"))
        self._point()
        if kind == "assistant" and fields.get("summary") is True:
            key = f"{as_str(fields.get('parentID')) or self._id}:compaction"
            yield from () if fields.get("error") else self._joined(key, "compaction", None, _sort(parts, "text"))
        elif kind == "assistant":
            yield from self._content(field, parts, _PHASES.get(as_str(fields.get("finish"))))
        elif kind == "user" and field == "parts":
            yield from self._prompt(parts)
        elif kind == "user" and text.strip():
            yield from self._typed(at.draft(self._id, "user", text))
        elif kind == "compaction" and fields.get("status") == "completed":
            yield at.draft(f"{self._id}:compaction", "compaction", as_str(fields.get("summary")))
        elif kind == "shell":
            yield tools.user_shell(at, self._id, fields)
        elif kind == "skill":
            yield at.draft(self._id, "context", calls.skill_text(first(fields, "name", "skill"), "", text), "skill")
        elif call := self._state.background.pop(as_str(as_dict(fields.get("metadata")).get("shellID")), None):
            call.revision = max(call.revision, at.revision)
            yield at.finish(call, text, None, integer(fields["metadata"].get("exit")))
        elif kind in ("synthetic", "system") and text.strip():
            yield at.draft(self._injected() if kind == "synthetic" else self._id, "context", text, "system")

    def _injected(self) -> str:
        """An upgrade moves a prompt's synthetic parts to a message whose id keeps only the prompt's time."""
        return f"{self._id[:16]}{self._id[30:]}:synthetic"

    def _prompt(self, parts: dict[int, Json]) -> Iterator[Draft]:
        texts = {number: part for number, part in _sort(parts, "text").items() if not part.get("ignored")}
        typed = {number: part for number, part in texts.items() if not part.get("synthetic")}
        for draft in self._joined(self._id, "user", None, typed):
            for steps in (("info", "summary"), *(("parts", number) for number in _sort(parts, "file"))):
                self._point(*steps)
                self._at.attach(draft)
            yield from self._typed(draft)
        injected = {number: part for number, part in texts.items() if number not in typed}
        yield from self._joined(self._injected(), "context", "system", injected)
        yield from self._joined(f"{self._id}:task", "context", "task", _sort(parts, "subtask"))

    def _joined(self, key: str, kind: Kind, name: str | None, parts: dict[int, Json]) -> Iterator[Draft]:
        if text := "\n\n".join(filter(str.strip, (first(part, "text", "prompt") for part in parts.values()))):
            self._at.pointer = None
            draft = self._at.draft(key, kind, text, name)
            for number in parts:
                self._point("parts", number)
                self._at.attach(draft)
            yield draft

    def _typed(self, draft: Draft) -> Iterator[Draft]:
        quoted = _QUOTED.fullmatch(draft.text)
        wrappers, draft.text = unwrap(quoted[1].replace('\\"', '"') if quoted and " " in quoted[1] else draft.text)
        for number, (name, body) in enumerate(wrappers):
            wrapper = self._at.draft(f"{draft.key}:{number}", "context", body, name)
            wrapper.pieces = draft.pieces
            yield wrapper
        if self._setting.subagent:
            draft.kind, draft.name = "context", "task"
        yield from [draft] if draft.text else []

    def _content(self, field: str, parts: dict[int, Json], phase: str | None) -> Iterator[Draft]:
        at = self._at
        kept = [(place, part) for place, part in parts.items() if part.get("type") in _CONTENT or "forgotten" in part]
        for number, (place, part) in enumerate(kept):
            key, text = f"{self._id}:{number}", as_str(part.get("text")).strip()
            at.time = tools.time_of(part, "start", "created") or at.time
            self._point(field, place)
            if part.get("type") == "tool":
                yield self._call(key, part)
            elif text and part.get("type") == "reasoning":
                yield at.draft(key, "reasoning", text)
            elif text:
                yield at.draft(key, "assistant", text, phase)

    def _call(self, key: str, part: Json) -> Draft:
        call = tools.call_of(self._at, key, part, self._state.background)
        if call.kind == "command" and self._setting.by_user:
            call.name = "user_shell"
        if call.kind == "edit" and self._diffs:
            call.pieces.append((self._at.record.index, self._diffs))
        return call

    def _reply(self, fields: Json) -> Iterator[Item]:
        """How a model's reply ended, and what it cost. Steps and sessions repeat that."""
        at, error, tokens = self._at, as_dict(fields.get("error")), as_dict(fields.get("tokens"))
        model = first(fields, "modelID") or first(as_dict(fields.get("model")), "id") or None
        if first(error, "name", "type"):
            self._point(*["info"] * ("role" in fields), "error")
            is_stop = first(error, "name", "type") in ("MessageAbortedError", "aborted")
            kind: Kind = "context" if is_stop else "other"
            yield at.draft(f"{self._id}:error", kind, tools.reason(error), "interrupt" if is_stop else "error")
        if at.inherited or self._setting.upgraded:
            return
        cache = as_dict(tokens.get("cache"))
        read, written = total(tokens, "input") + total(cache, "read", "write"), total(tokens, "output")
        if read or written:
            # Version 1 counted reasoning as output too, until it had a total that says otherwise.
            is_apart = "role" not in fields or total(tokens, "total") > read + written
            yield SessionDraft(id=at.session, model=model)
            usage = Usage(session=at.session, key=self._id, time=at.time, model=model, input=read)
            usage.cached, usage.output = total(cache, "read"), written + is_apart * total(tokens, "reasoning")
            yield usage


def _sort(parts: dict[int, Json], kind: str) -> dict[int, Json]:
    return {number: part for number, part in parts.items() if part.get("type") == kind}
