"""What copies of erased events can be known by: the JSON strings that hold their words, and the ids that they keep."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sessionmem.importers.content import as_dict, as_str, try_decode
from sessionmem.importers.lines import UUID
from sessionmem.importers.protocol import Draft, Record
from sessionmem.importers.registry import importers
from sessionmem.masking import mask
from sessionmem.model import Scope, StoredEvent
from sessionmem.pipeline import reading
from sessionmem.pipeline.privacy import pieces
from sessionmem.pipeline.privacy.redaction import fields_in
from sessionmem.pipeline.raw import records_of
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import rows
from sessionmem.store.streams import Catalogue

_SHORTEST_PROSE = 24
_EVENTS_AT_ONCE = 200
# Compaction histories repeat messages, so those are what must be found again in the sessions that stay.
_SPOKEN = ("user", "assistant")


def traces(workspace: Workspace, events: Sequence[StoredEvent], named: set[str]) -> tuple[set[str], set[str]]:
    """The strings and the ids. The events that are not `named` by their refs go with their sessions."""
    strings: set[str] = set()
    ids: set[str] = set()
    in_pieces: set[str] = set()
    for record, found in _read_again(workspace, events):
        for event, draft in found:
            if draft.shared_id:
                ids.add(draft.shared_id if event.ref in named else draft.shared_id.partition(":")[0])
        if own := [(event, draft) for event, draft in found if draft.pieces and record.index in draft.records]:
            in_pieces.update(event.ref for event, _ in own)
            strings.update(_strings(_pieces(record, [draft for _, draft in own]), [event for event, _ in own]))
    others = [event for event in events if event.ref not in in_pieces]
    for start in range(0, len(others), _EVENTS_AT_ONCE):
        some = others[start : start + _EVENTS_AT_ONCE]
        said = [event for event in some if event.kind in _SPOKEN or event.source.locator or event.ref in named]
        strings.update(_strings(records_of(workspace, said), said))
        for value in map(as_dict, map(try_decode, records_of(workspace, some))):
            name = as_str(value.get("uuid") or as_dict(value.get("payload")).get("turn_id"))
            ids.update([name] if re.fullmatch(UUID, name) else [])
    return strings, ids


def _read_again(
    workspace: Workspace, events: Sequence[StoredEvent]
) -> Iterator[tuple[Record, list[tuple[StoredEvent, Draft]]]]:
    """The records of the events' sessions, each with its drafts of them. The store keeps no pieces or shared ids."""
    catalogue, by_ref = Catalogue(workspace.store.database), {event.ref: event for event in events}
    with workspace.salvaging() as log:
        for tenant, user, agent, key, version in catalogue.holding(workspace.scope, {e.session for e in events}):
            stream = next(one for one in catalogue.versions(Scope(tenant, user, agent), key) if one.version == version)
            if not (importer := importers().get(stream.origin.importer)):
                continue
            reader = importer.reader(stream.origin, None)
            for chunk in (log.chunk(span.seq) for span in catalogue.spans(stream.id)):
                for record in reading.numbered(stream.origin, chunk.records, chunk.entry.record, chunk.entry.line):
                    drafts = [item for item in reading.read(reader, record) if isinstance(item, Draft)]
                    refs = (rows.ref_text(rows.ref_number(tenant, user, one.session, one.key)) for one in drafts)
                    yield record, [(by_ref[ref], one) for ref, one in zip(refs, drafts, strict=True) if ref in by_ref]


def _pieces(record: Record, drafts: Sequence[Draft]) -> list[bytes]:
    """Each in an object, so that a string is a field too. All of the record if it is damaged, or one of them has it."""
    wanted, text = [pieces.pointers(draft, record.index) for draft in drafts], record.data.decode(errors="replace")
    with suppress(ValueError):
        if all(wanted):
            found = pieces.spans(text, {pointer for each in wanted for pointer in each})
            return [f'{{"piece":{text[start:end]}}}'.encode() for start, end in found.values()]
    return [record.data]


def _strings(records: Sequence[bytes], events: Sequence[StoredEvent]) -> Iterator[str]:
    texts = {part.strip() for event in events for part in (event.call, event.output)}
    located = {event.source.locator for event in events}
    for record in records:
        nodes = _with_results(as_dict(as_dict(try_decode(record)).get("mapping")), located) if any(located) else set()
        for field in fields_in(record):
            text = field.text.strip()
            is_prose = len(field.text) >= _SHORTEST_PROSE and any(char in text for char in " \n")
            if text and (not nodes or field.node in nodes) and (is_prose or field.is_said or mask(text) in texts):
                yield field.text


def _with_results(mapping: dict[str, Any], located: Collection[str | None]) -> set[str]:
    """The nodes of a ChatGPT conversation that the events are located at, and the tools' answers to those."""
    answers: dict[str, list[str]] = {}
    for name, node in mapping.items():
        if as_dict(as_dict(as_dict(node).get("message")).get("author")).get("role") == "tool":
            answers.setdefault(as_str(node.get("parent")), []).append(name)
    nodes = [name for name in mapping if name in located]
    for name in nodes:
        nodes += answers.pop(name, ())
    return set(nodes)
