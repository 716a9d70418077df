"""Plain messages: items of the Chat Completions and Responses APIs, as a list, as JSON Lines, or many lists in one.

The Agents SDK's item lists are read here too. Nothing sets a short one apart from plain messages, and a file must keep
its importer as it grows.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from sessionmem.importers.content import as_dict, as_id, as_list, as_str, decode, digest
from sessionmem.importers.items import SDK_PRODUCER, Place, Thread, is_item, time_of
from sessionmem.importers.lines import ResumableReader
from sessionmem.importers.protocol import Fault, Identity, Item, Reader, Record, SessionDraft
from sessionmem.model import Origin

_SESSION_FIELDS = ("session_id", "conversation_id", "thread_id")
_LIST_FIELDS = ("messages", "input", "items", "output")


class MessagesImporter:
    name = "messages"
    version = 1

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        found = any(is_item(value) or any(map(is_item, _items(value).values())) for value in head)
        return Identity() if found else None

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, _State())


class _Opening(Struct, array_like=True):
    """The last list that began with certain messages."""

    name: str
    number: int  # of the conversations that began so
    length: int
    digest: str


class _State(Struct):
    values: int = 0
    threads: dict[str, Thread] = {}
    producers: dict[str, str] = {}
    openings: dict[str, _Opening] = {}


class _Reader(ResumableReader[_State]):
    def read(self, record: Record) -> Iterator[Item]:
        array = self._origin.attrs.get("pointer")
        pointer = "" if array is None else f"{array}/{self._state.values}"
        self._state.values += 1
        try:
            value = decode(record.data)
        except ValueError as error:
            yield Fault(str(error))
            return
        if items := _items(value):
            yield from self._read_list(as_dict(value), items, record, pointer)
        else:
            yield from self._read_item(as_dict(value), Place.of(record, self._origin.framing, pointer))

    def _read_item(self, item: dict[str, Any], place: Place) -> Iterator[Item]:
        session = self._session(_named(item, _SESSION_FIELDS))
        found = list(self._state.threads.setdefault(session, Thread(session=session)).read(item, place))
        producer = _producer([item])
        is_understood = not any(isinstance(each, Fault) for each in found)
        if is_understood and self._state.producers.get(session) not in (producer, SDK_PRODUCER):
            self._state.producers[session] = producer
            yield SessionDraft(id=session, producer=producer)
        yield from found

    def _read_list(self, fields: dict[str, Any], items: dict[str, Any], record: Record, pointer: str) -> Iterator[Item]:
        """A whole conversation in one value."""
        name = _named(fields, (*_SESSION_FIELDS, "id")) or self._name_by_opening(list(items.values()))
        thread = Thread(session=self._session(name))
        yield SessionDraft(
            id=thread.session,
            producer=_producer(list(items.values())),
            title=as_str(fields.get("title")) or None,
            model=as_str(fields.get("model")) or None,
            started=time_of(fields),
        )
        for inner, item in items.items():
            yield from thread.read(item, Place.of(record, self._origin.framing, pointer + inner))

    def _name_by_opening(self, items: list[Any]) -> str:
        """A list without an id is known by its first request. One that extends the last such list continues it."""
        said = [(as_dict(item).get("role"), as_dict(item).get("content")) for item in items]
        first_request = next((at for at, (role, _) in enumerate(said) if role == "user"), 0)
        opening = digest(said[: first_request + 1])[:8]
        last = self._state.openings.get(opening)
        if last and digest(said[: last.length]) == last.digest:
            name, number = last.name, last.number
        elif last:
            name, number = f"{opening}-{last.number + 1}", last.number + 1
        else:  # the first is the store's own session, as it was while the file held nothing else
            name, number = opening if self._state.values > 1 else "", 1
        self._state.openings[opening] = _Opening(name, number, len(said), digest(said))
        return name

    def _session(self, name: str) -> str:
        store = self._origin.attrs["store"]
        return f"{store}:{name}" if name else store


def _producer(items: list[Any]) -> str:
    """A list that holds the Responses API's own output items is what the Agents SDK's `to_input_list()` gives."""
    typed = any("type" in item and ("status" in item or "call_id" in item) for item in map(as_dict, items))
    return SDK_PRODUCER if typed else "messages"


def _named(fields: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((text for name in names if (text := as_id(fields.get(name)))), "")


def _items(value: object) -> dict[str, Any]:
    """The items of a value that is a whole conversation, a request or a response, by JSON pointer."""
    if isinstance(value, list):
        return {f"/{at}": item for at, item in enumerate(value)}
    fields = as_dict(value)
    if "role" in fields or "call_id" in fields:
        return {}
    items = {f"/{name}/{at}": item for name in _LIST_FIELDS for at, item in enumerate(as_list(fields.get(name)))}
    for choice in as_list(fields.get("choices"))[:1]:
        items["/choices/0/message"] = as_dict(choice).get("message")
    if items and (request := as_str(fields.get("input"))):
        items = {"/input": {"role": "user", "content": request}} | items
    if items and (instructions := as_str(fields.get("instructions"))):
        items = {"/instructions": {"role": "system", "content": instructions}} | items
    return items
