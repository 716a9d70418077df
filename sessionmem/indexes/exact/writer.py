"""Applying the store's changes to the exact index."""

import zlib

from tantivy import Document, Index, Order, Query

from sessionmem.indexes.exact import schema
from sessionmem.indexes.exact.schema import having
from sessionmem.model import StoredEvent
from sessionmem.store import Changes, Store
from sessionmem.store.event_query import is_copy, milliseconds
from sessionmem.store.inspection import first_copies

_HEAP_BYTES = 100_000_000
_WORK = ("command", "edit", "tool")


class Writer:
    """Holds tantivy's writer. Applying a change again is harmless, so a cursor may be saved after its commit.

    Every event has a document of its own, except inherited copies and injected context: a text that only those hold
    has one stand-in document for each owner.
    """

    def __init__(self, index: Index, store: Store) -> None:
        self._index, self._store = index, store
        self._writer = index.writer(_HEAP_BYTES, 1)
        self._begin()

    def apply(self, changes: Changes) -> None:
        for event_id in changes.removed:
            self._drop(event_id)
        for owner, event in changes.events:
            if is_copy(event):
                self._drop(event.id)
                self._stand_in(owner, event)
            elif (mark := _mark(event)) != (self._indexed(event.id) or (None, None))[0]:
                self._drop(event.id)
                self._add(_own_document(event, mark), owner, event)
                self._written[event.id] = (mark, event.digest)

    def commit(self) -> None:
        self._writer.commit()
        dropped = self._dropped
        self._begin()
        for digest in dropped:  # Copies may have relied on a document that is now gone.
            for owner, event in first_copies(self._store, digest):
                self._stand_in(owner, event)
        if self.uncommitted:
            self.commit()

    def close(self) -> None:
        """Let merges end, and give up what was not committed."""
        self._writer.wait_merging_threads()

    def _begin(self) -> None:
        self._index.reload()
        self._searcher = self._index.searcher()
        last = self._searcher.search(Query.all_query(), 1, False, order_by_field="event", order=Order.Desc).hits
        self._last_event = last[0][0] if last else 0
        self._written: dict[int, tuple[int, int] | None] = {}
        self._texts: set[tuple[int, int]] = set()
        self._dropped: set[int] = set()
        self.uncommitted = 0
        """How many characters wait for a commit."""

    def _indexed(self, event_id: int) -> tuple[int, int] | None:
        """The mark and digest of the event's own document."""
        if event_id in self._written or event_id > self._last_event:
            return self._written.get(event_id)
        found = [address for _, address in self._searcher.search(having("event", event_id), 1, False).hits]
        if not found:
            return None
        mark, digest = (self._searcher.fast_field_values(name, found)[0] for name in ("mark", "digest"))
        return int(mark or 0), int(digest or 0)

    def _drop(self, event_id: int) -> None:
        if indexed := self._indexed(event_id):
            self._writer.delete_documents_by_query(having("event", event_id))
            self._written[event_id] = None
            self._dropped.add(indexed[1])

    def _stand_in(self, owner: int, event: StoredEvent) -> None:
        if (owner, event.digest) in self._texts:
            return
        self._texts.add((owner, event.digest))
        if self._searcher.search(having("digest", event.digest).and_must_match(having("owner", owner)), 1, False).hits:
            return
        document = Document()
        document.add_integer("event", 0)
        document.add_text("tags", schema.STAND_IN)
        document.add_text(schema.COPIED, schema.indexable(event.text))
        self._add(document, owner, event)

    def _add(self, document: Document, owner: int, event: StoredEvent) -> None:
        document.add_integer("owner", owner)
        document.add_integer("digest", event.digest)
        if schema.is_overlong(event.text):
            document.add_text("tags", schema.OVERLONG)
        self._writer.add_document(document)
        self._texts.add((owner, event.digest))
        self.uncommitted += len(event.text) + 1


def _mark(event: StoredEvent) -> int:
    facts = f"{event.session_id} {event.kind} {event.ok is False} {event.time} {event.call_length}"
    return event.digest ^ zlib.crc32(facts.encode())


def _own_document(event: StoredEvent, mark: int) -> Document:
    document = Document()
    document.add_integer("event", event.id)
    document.add_integer("session", event.session_id)
    document.add_integer("mark", mark)
    document.add_text("tags", event.kind)
    if event.ok is False:
        document.add_text("tags", schema.FAILED)
    if event.time:
        document.add_integer("time", milliseconds(event.time))
    else:
        document.add_text("tags", schema.UNTIMED)
    if event.kind not in _WORK:
        document.add_text(schema.MESSAGE, schema.indexable(event.text))
    elif event.text.startswith("\n", event.call_length):
        document.add_text(schema.CALL, schema.indexable(event.call))
        document.add_text(schema.OUTPUT, schema.indexable(event.output))
    else:
        document.add_text(schema.CALL, schema.indexable(event.text))
    return document
