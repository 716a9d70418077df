"""The lines that `Memory` writes for an application's conversations, and their importer.

Every line stands alone: it names its conversation, its time and who may see it. An event's locator is its line's id,
followed by `#` and its audience unless all of the user's agents may see it.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem.importers.content import as_dict, as_str, try_decode
from sessionmem.importers.items import Place, Step, Thread, steps
from sessionmem.importers.lines import trim
from sessionmem.importers.protocol import Draft, Fault, Identity, Item, Record, SessionDraft, Undo
from sessionmem.importers.recalls import TAG_NAME, without_recalls
from sessionmem.model import Event, Origin

NAME = "application"
Visibility = Literal["user", "agent", "project", "session"]

_TAG = "sessionmem."
_RESTRICTED = re.compile(r"[^#]*#((?:agent|project|session):.*)", re.DOTALL)
_UNMATCHED_FAILURES = 64  # a fatal failure's call never reaches the conversation
_UNANSWERED_INPUTS = 16  # a blocked input is never admitted


class Line(Struct, kw_only=True, omit_defaults=True, tag_field="type", tag=lambda name: _TAG + name.lower()):
    id: str
    session: str
    time: str
    agent: str = ""
    project: str = ""
    visibility: Visibility = "user"

    @property
    def audience(self) -> str:
        holders = {"agent": self.agent, "project": self.project, "session": self.session}
        return "" if self.visibility == "user" else f"{self.visibility}:{holders[self.visibility]}"


class Added(Line, kw_only=True):
    """One item of the Responses or Chat Completions API."""

    item: dict[str, Any]
    held: str = ""
    """Names the input of a run that a guardrail may yet block. It counts as undone until it is admitted."""


class Admitted(Line, kw_only=True):
    """A run has answered the input that was held under these names."""

    inputs: list[str]


class Popped(Line, kw_only=True):
    """The item with the id `target`, which had `steps` steps, left the conversation's history."""

    target: str
    steps: int = 1


class Compacted(Line, kw_only=True):
    """These items take the place of the conversation's history. What was said before still stands."""

    items: list[dict[str, Any]]


class Failed(Line, kw_only=True):
    """A tool call raised, which its item does not say."""

    call_id: str
    name: str
    arguments: str
    error: str


AnyLine = Added | Admitted | Popped | Compacted | Failed
decode_line = msgspec.json.Decoder(AnyLine).decode


def origin(session: str, agent: str) -> Origin:
    """The stream of one agent's part in a conversation."""
    key = hashlib.sha256(f"{agent}\0{session}".encode()).hexdigest()[:24]
    return Origin(importer=NAME, key=f"memory:{key}", path=f"memory:{quote(session)}", name=f"memory/{key}.jsonl")


def audience(event: Event) -> str:
    """Who may see an event: "" for all of its user's agents, else `agent:NAME`, `project:NAME` or `session:ID`."""
    match = _RESTRICTED.match(event.source.locator or "")
    return match[1] if match else ""


def with_content(fields: dict[str, Any], change: Callable[[Any], Any]) -> bytes:
    """The line that has these fields, with a change made to those that hold what was said."""
    content = {name: fields[name] for name in ("item", "items", "arguments", "error") if name in fields}
    return json.dumps(fields | change(content), separators=(",", ":")).encode()


def without_stored_recalls(record: bytes) -> bytes:
    """A line less its recall blocks, which only the first release saved."""
    if TAG_NAME.encode() not in record or not (fields := as_dict(try_decode(record))):
        return record
    return record if without_recalls(fields) == fields else with_content(fields, without_recalls) + b"\n"


class ApplicationImporter:
    name = NAME
    version = 2

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        return Identity() if head and as_str(as_dict(head[0]).get("type")).startswith(_TAG) else None

    def reader(self, origin: Origin, state: bytes | None) -> "_Reader":
        return msgspec.json.decode(state, type=_Reader) if state else _Reader()


class _Reader(Struct, omit_defaults=True):
    threads: dict[str, Thread] = {}
    failures: dict[str, Draft] = {}  # by call id, until the call's result comes
    held: dict[str, list[Draft]] = {}  # by input, until it is admitted

    def state(self) -> bytes:
        return msgspec.json.encode(self)

    def read(self, record: Record) -> Iterator[Item]:
        try:
            line: AnyLine = decode_line(record.data)
        except msgspec.MsgspecError as error:
            yield Fault(f"not a line that Memory writes ({error})")
            return
        yield SessionDraft(id=line.session, producer=NAME, project=line.project or None)
        thread = self.threads.setdefault(line.session, Thread(session=line.session))
        locator = f"{line.id}#{line.audience}" if line.audience else line.id
        place = Place(
            record=record.index, line=record.line, locator=locator, time=line.time, speaker=line.agent or None
        )
        match line:
            case Added():
                yield from (self._hold(line.held, item) for item in self._added(line, thread, place))
            case Admitted():
                yield from (draft for name in line.inputs for draft in self.held.pop(name, ()))
            case Popped():
                keys = [Thread.step_key(line.target, n) for n in range(line.steps)]
                self.held = {name: [one for one in held if one.key not in keys] for name, held in self.held.items()}
                yield Undo(session=line.session, keys=keys)
            case Compacted():
                yield thread.add(Step(kind="compaction"), place, line.id)
            case Failed():
                yield self._failed(line, thread, place)

    def _added(self, line: Added, thread: Thread, place: Place) -> Iterator[Item]:
        try:
            found = steps(line.item)
        except ValueError as error:
            yield Fault(str(error))
            return
        for number, step in enumerate(found):
            step.text, step.output = without_recalls((step.text, step.output))  # Older lines hold them whole.
            failure = self.failures.get(step.call_id) if step.stage != "whole" else None
            key = failure.key if failure else Thread.step_key(line.id, number)
            draft = thread.add(step, place, key)
            if step.stage == "result" and "#" in (place.locator or ""):
                draft = replace(draft, locator=place.locator)  # a private result makes its call private
            if failure:
                draft = _with_failure(draft, failure)
                if step.stage == "result":
                    del self.failures[step.call_id]
            yield draft

    def _hold(self, name: str, item: Item) -> Item:
        if not (name and isinstance(item, Draft)):
            return item
        self.held.setdefault(name, []).append(item)
        trim(self.held, _UNANSWERED_INPUTS)
        return replace(item, undone=True)

    def _failed(self, line: Failed, thread: Thread, place: Place) -> Draft:
        text, output = without_recalls((f"{line.name} {line.arguments}".rstrip(), line.error))
        step = Step(name=line.name, text=text, output=output, ok=False)
        call = thread.calls.get(line.call_id)
        failure = thread.add(step, place, call.key if call else line.id)
        if line.call_id:
            self.failures[line.call_id] = failure
            trim(self.failures, _UNMATCHED_FAILURES)
        return _with_failure(call, failure) if call else failure


def _with_failure(draft: Draft, failure: Draft) -> Draft:
    output = draft.output if failure.output in draft.output else f"{draft.output}\n{failure.output}".strip()
    records, lines = sorted({*draft.records, *failure.records}), sorted({*draft.lines, *failure.lines})
    return replace(draft, output=output, ok=False, pending=False, records=records, lines=lines)
