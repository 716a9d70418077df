"""Traces and spans, as a tracing processor wrote each `export()`.

A session is a trace's group, else the trace. A generation's input repeats the conversation so far, so only what was
not seen before becomes an event. Spans arrive as they end, so an event learns its agent from a later span.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.importers.content import as_dict, as_id, as_list, as_str, compact, decode, try_decode
from sessionmem.importers.items import SDK_PRODUCER, Place, Step, Thread, steps, token_usage
from sessionmem.importers.lines import ResumableReader, trim
from sessionmem.importers.protocol import Draft, Fault, Identity, Item, Reader, Record, SessionDraft
from sessionmem.model import Origin
from sessionmem.times import iso

_REMEMBERED = 2000  # traces, sessions and open spans: far more than an application has going at once
_HANDOFF_TOOL = "transfer_to_"

_Value = TypeVar("_Value")


class TraceImporter:
    name = "agents-sdk-traces"
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        found = any(fields.get("object") in ("trace", "trace.span") for value in head for fields in _exports(value))
        return Identity() if found else None

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, _State())


def _exports(value: object) -> list[dict[str, Any]]:
    """The traces and spans in a value, which may be a batch of them."""
    batch = value if isinstance(value, list) else as_dict(value).get("data")
    return [as_dict(each) for each in (batch if isinstance(batch, list) else [value])]


class _Trace(Struct, array_like=True):
    session: str
    generated: bool = False


class _State(Struct):
    traces: dict[str, _Trace] = {}
    threads: dict[str, Thread] = {}
    unattributed: dict[str, dict[str, Draft]] = {}  # by the id of the span that has yet to end, then by key


def _recent(table: dict[str, _Value], name: str, fresh: _Value) -> _Value:
    """The entry for `name`, which is `fresh` if there was none. The entry that was longest unused may be dropped."""
    table[name] = table.pop(name, fresh)
    trim(table, _REMEMBERED)
    return table[name]


class _Reader(ResumableReader[_State]):
    def read(self, record: Record) -> Iterator[Item]:
        try:
            exports = _exports(decode(record.data))
        except ValueError as error:
            yield Fault(str(error))
            return
        for fields in exports:
            if fields.get("object") == "trace":
                trace = self._trace(as_id(fields.get("id")), as_id(fields.get("group_id")))
                title = as_str(fields.get("workflow_name")) or None
                yield SessionDraft(id=trace.session, producer=SDK_PRODUCER, title=title)
            elif fields.get("object") == "trace.span":
                yield from self._span(fields, record)
            else:
                yield Fault("neither a trace nor a span")

    def _trace(self, name: str, group: str = "") -> _Trace:
        return _recent(self._state.traces, name, _Trace(f"{self._origin.attrs['store']}:{group or name}"))

    def _span(self, span: dict[str, Any], record: Record) -> Iterator[Item]:
        trace = self._trace(as_id(span.get("trace_id")))
        thread = _recent(self._state.threads, trace.session, Thread(session=trace.session))
        data, name = as_dict(span.get("span_data")), as_id(span.get("id")) or str(record.index)
        place = replace(Place.of(record, self._origin.framing), locator=name, time=iso(span.get("started_at")))
        model = as_str(data.get("model")) or None
        yield SessionDraft(id=trace.session, producer=SDK_PRODUCER, model=model)
        drafts: list[Draft] = []
        if data.get("type") in ("generation", "response"):
            drafts += _history(thread, data.get("input"), place, new_run=not trace.generated)
            drafts += _answer(thread, data.get("output"), replace(place, time=iso(span.get("ended_at"))))
            trace.generated = True
            yield from token_usage(data.get("usage"), trace.session, name, place.time, model)
        elif data.get("type") in ("function", "handoff"):
            drafts.append(_tool(thread, span, place))
        if data.get("type") != "function" and (failure := _failure(span)):
            drafts.append(thread.add(Step(kind="other", name="error", text=failure, ok=False), place, f"{name}/error"))
        yield from drafts
        yield from self._attribute(thread, span, drafts)

    def _attribute(self, thread: Thread, span: dict[str, Any], drafts: list[Draft]) -> Iterator[Draft]:
        """Give the drafts inside this span their agent. If the span names none, they wait for its parent span."""
        data = as_dict(span.get("span_data"))
        agent = data.get("name") if data.get("type") == "agent" else as_dict(data.get("data")).get("agent_name")
        inside = self._state.unattributed.pop(as_id(span.get("id")), {})
        for draft in drafts:
            if not draft.speaker and draft.kind not in ("user", "context"):
                inside[draft.key] = draft
        if as_str(agent):
            named = {key: replace(draft, speaker=agent) for key, draft in inside.items()}
            thread.calls = {name: named.get(call.key, call) for name, call in thread.calls.items()}
            yield from named.values()
        elif inside and (parent := as_id(span.get("parent_id"))):
            _recent(self._state.unattributed, parent, {}).update(inside)


def _steps(items: object) -> list[Step]:
    listed = [{"role": "user", "content": items}] if isinstance(items, str) else map(as_dict, as_list(items))
    return [step for item in listed if "role" in item or as_str(item.get("type")) for step in steps(item)]


def _history(thread: Thread, items: object, place: Place, *, new_run: bool) -> Iterator[Draft]:
    """The steps of a model's input that were not seen before. The request that starts a run always counts as new."""
    found = _steps(items)
    met: Counter[str] = Counter()
    for at, step in enumerate(found):
        met[step.fingerprint] += 1
        if step.stage == "result":
            is_new = step.call_id in thread.calls
        else:
            is_request = new_run and step.kind == "user" and at == len(found) - 1
            is_new = is_request or met[step.fingerprint] > thread.seen.get(step.fingerprint, 0)
        if is_new:
            thread.count(step)
            yield _unnamed(thread).add(step, place, f"{place.locator}/in/{at}")


def _answer(thread: Thread, items: object, place: Place) -> Iterator[Draft]:
    for at, step in enumerate(_steps(items)):
        thread.count(step)
        yield _unnamed(thread).add(step, place, f"{place.locator}/{at}")


def _unnamed(thread: Thread) -> Thread:
    """The thread without the speaker that a handoff's result implies, since the spans say who spoke."""
    thread.speaker = None
    return thread


def _tool(thread: Thread, span: dict[str, Any], place: Place) -> Draft:
    """A function or a handoff: the result of the call that a generation showed, or else an event of its own."""
    data = as_dict(span.get("span_data"))
    if data.get("type") == "handoff":
        name, arguments, output = "handoff", "", compact({"assistant": data.get("to_agent")})
        matches = [key for key, call in thread.calls.items() if (call.name or "").startswith(_HANDOFF_TOOL)]
    else:
        name, arguments = as_str(data.get("name")) or "tool", compact(data.get("input"))
        output = compact(data.get("output"))
        matches = [key for key, call in thread.calls.items() if call.name == name]
        wanted = try_decode(arguments)
        matches.sort(key=lambda key: try_decode(thread.calls[key].text.removeprefix(name)) != wanted)
    key = place.locator or ""
    call_id = matches[0] if matches else key
    if not matches:
        server = as_str(as_dict(data.get("mcp_data")).get("server"))
        name = f"mcp__{server}__{name}" if server else name
        call = Step(stage="call", call_id=call_id, name=name, text=f"{name} {arguments}".rstrip())
        _unnamed(thread).add(call, place, key)
    failure = _failure(span)
    text = "\n".join(filter(None, (output, failure)))
    result = Step(stage="result", call_id=call_id, output=text, ok=not failure)
    return thread.add(result, replace(place, time=iso(span.get("ended_at"))), key)


def _failure(span: dict[str, Any]) -> str:
    data, error = as_dict(span.get("span_data")), span.get("error")
    if data.get("type") == "guardrail" and data.get("triggered"):
        return f"Guardrail {as_str(data.get('name'))} was triggered."
    parts = (as_dict(error).get("message"), as_dict(as_dict(error).get("data")).get("error"))
    return ": ".join(filter(None, map(as_str, parts))) or compact(error or None)
