"""Saved objects that hold items: run states, sandbox rollouts and pages of the Conversations API."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.importers.content import as_dict, as_id, as_list, as_str, decode
from sessionmem.importers.items import SDK_PRODUCER, Place, Thread, is_item, token_usage
from sessionmem.importers.lines import ResumableReader
from sessionmem.importers.protocol import Draft, Drop, Fault, Identity, Item, Reader, Record, SessionDraft
from sessionmem.model import Origin
from sessionmem.times import iso

_MOST_PAGES = 10**6


class DumpImporter:
    name = "agents-sdk"
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        return Identity() if any(_is_run(fields) or _is_page(fields) for fields in map(as_dict, head)) else None

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, _State(Thread(session=origin.attrs["store"])))


def _is_run(fields: dict[str, Any]) -> bool:
    return "generated_items" in fields and ("original_input" in fields or "input" in fields)


def _is_page(fields: dict[str, Any]) -> bool:
    return fields.get("object") == "list" and any(map(is_item, as_list(fields.get("data"))))


class _Result(Struct, array_like=True):
    """A result on a newer page, whose call may be on the next."""

    item: dict[str, Any]
    place: Place
    key: str


class _State(Struct):
    thread: Thread
    pages: int = 0
    newest_first: bool = True
    results: list[_Result] = []


class _Reader(ResumableReader[_State]):
    @property
    def _thread(self) -> Thread:
        return self._state.thread

    def read(self, record: Record) -> Iterator[Item]:
        try:
            fields = as_dict(decode(record.data))
        except ValueError as error:
            yield Fault(str(error))
            return
        started = iso(fields.get("created_at"))
        if _is_run(fields):
            items = self._run(fields, record)
        elif fields.get("object") in ("list", "conversation"):
            items = self._page(as_list(fields.get("data")), record)
        else:
            yield Fault("neither a run state nor a page of the Conversations API")
            return
        yield SessionDraft(id=self._thread.session, producer=SDK_PRODUCER, started=started)
        yield from items

    def _run(self, fields: dict[str, Any], record: Record) -> Iterator[Item]:
        """A run state holds its run from the start; a sandbox rollout holds one run after another."""
        if "original_input" in fields:
            self._thread.seen.clear()
        given = "original_input" if "original_input" in fields else "input"
        made = "session_items" if fields.get("session_items") else "generated_items"
        time = iso(fields.get("updated_at"))
        request = {f"/{given}": {"role": "user", "content": fields[given]}} if as_str(fields[given]) else {}
        entries = ((f"/{name}/{at}", entry) for name in (given, made) for at, entry in enumerate(as_list(fields[name])))
        for pointer, entry in chain(request.items(), entries):
            wrapper = as_dict(entry)
            if wrapper.get("type") != "tool_approval_item":  # repeats the call that waits
                speaker = as_str(as_dict(wrapper.get("agent")).get("name")) or None
                place = replace(Place.of(record, self._origin.framing, pointer), time=time, speaker=speaker)
                yield from self._thread.read(wrapper.get("raw_item", entry), place)
        for at, response in enumerate(map(as_dict, as_list(fields.get("model_responses")))):
            key = as_str(response.get("response_id")) or str(at)
            yield from token_usage(response.get("usage"), self._thread.session, key, time)

    def _page(self, items: list[Any], record: Record) -> Iterator[Item]:
        state = self._state
        if not state.pages and items:
            state.newest_first = _newest_first([as_dict(item) for item in items])
        state.pages += bool(items)
        part = f"{_MOST_PAGES - state.pages:06d}" if state.newest_first else ""  # older pages sort first
        waiting, state.results = state.results, []
        numbered = list(enumerate(map(as_dict, items)))
        for at, item in reversed(numbered) if state.newest_first else numbered:
            place = replace(Place.of(record, self._origin.framing, f"/data/{at}"), part=part)
            is_early = "output" in item and as_id(item.get("call_id")) not in ("", *self._thread.calls)
            for found in self._thread.read(item, place, as_id(item.get("id")) or None):
                if is_early and state.newest_first and isinstance(found, Draft):
                    state.results.append(_Result(item, place, found.key))
                yield found
        for result in waiting:
            if as_id(result.item.get("call_id")) in self._thread.calls:
                yield Drop(self._thread.session, result.key)
                yield from self._thread.read(result.item, result.place, result.key)


def _newest_first(items: list[dict[str, Any]]) -> bool:
    """A page does not say its order. The API's default is newest first; calls and questions come before answers."""
    places: dict[str, bool] = {}
    for item in items:
        call, is_result = as_id(item.get("call_id")), "output" in item
        if call and places.setdefault(call, is_result) != is_result:
            return not is_result
    roles = [item.get("role") for item in items if item.get("role") in ("user", "assistant")]
    return not (roles and roles[0] == "user" and roles[-1] == "assistant")
