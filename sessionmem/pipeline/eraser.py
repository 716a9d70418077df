"""Taking out of records what tombstones and the config exclude. Ingest, merge and forget all pass through here.

A record that belongs to an erased session or event is replaced whole. Copies inside other records lose just the
string. Either way each record keeps its number and its lines, so the citations of what stays remain true.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import msgspec
from msgspec.structs import replace

from sessionmem.derive import annotations
from sessionmem.importers import application
from sessionmem.log.entries import Chunk, Entry
from sessionmem.model import Note, Scope
from sessionmem.pipeline import reading, tombstones
from sessionmem.pipeline.privacy.exclusions import Exclusions
from sessionmem.pipeline.privacy.fates import Fates
from sessionmem.pipeline.privacy.lineage import Lineage
from sessionmem.pipeline.privacy.redaction import erased_record, without_text
from sessionmem.pipeline.tombstones import Tombstone, hash_of
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Database, pins, projects


class Eraser:
    def __init__(
        self,
        erasures: Iterable[Tombstone],
        exclusions: Exclusions | None = None,
        database: Database | None = None,
    ) -> None:
        """With the store's `database`, it knows where the sessions that are archived already came from."""
        self._erasures: dict[str, list[Tombstone]] = {}
        for erasure in erasures:
            self._erasures.setdefault(erasure.owner, []).append(erasure)
        self.exclusions = exclusions or Exclusions()
        self.lineage = Lineage(self.exclusions, database)

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        config, store = workspace.config, workspace.store
        known = store.projects() if config.exclude.projects else ()
        exclusions = Exclusions(config.exclude.projects, config.exclude.paths, config.projects, known)
        return cls(tombstones.load(store.database).values(), exclusions, store.database)

    def filter(self, chunks: Iterable[Chunk], state: bytes | None = None) -> Iterator[Chunk]:
        """One stream's chunks, redacted. `state` is its reader's before the first of them."""
        stream = StreamEraser(self, state)
        for chunk in chunks:
            if self._is_excluded(chunk.entry):
                return
            yield from stream.take(chunk)

    def erasures(self, entry: Entry) -> list[Tombstone]:
        """A file may be ingested again at any time. What a program adds after an erasure is new, and stays."""
        if entry.origin == tombstones.ORIGIN:
            return []
        erasures = self._erasures.get(tombstones.owner_of(entry.scope), [])
        if entry.origin.appended:
            return [erasure for erasure in erasures if entry.time <= erasure.time]
        return [erasure for erasure in erasures if not erasure.everything or entry.time <= erasure.time]

    def may_be_recalled_in(self, entry: Entry) -> bool:
        """Whether an application's conversation may hold a recall of what its user or its whole tenant has lost."""
        owners = (tombstones.owner_of(scope) for scope in (entry.scope, Scope(entry.scope.tenant)))
        return entry.origin.importer == application.NAME and any(owner in self._erasures for owner in owners)

    def excludes(self, scope: Scope, session: str, places: Iterable[str] = ()) -> bool:
        """Whether a note on a session, or on a project of these names, is not to be kept."""
        if not self.exclusions.names:
            return False
        named = ((place, None) if projects.is_path(place) else (None, place) for place in places)
        return self.lineage.is_excluded(scope, session) or any(self.exclusions.has_place(*place) for place in named)

    def outlives_its_subject(self, note: Note) -> bool:
        """Whether a pin or an annotation is about what was erased or excluded, wherever and whenever it was made."""
        if note.kind not in (annotations.NOTE_KIND, pins.NOTE_KIND):
            return False
        session, shown = hash_of(note.subject), set(map(hash_of, annotations.shown(note.body)))
        erasures = self._erasures.get(tombstones.owner_of(note.scope), [])
        is_erased = any(session in erasure.sessions or not shown.isdisjoint(erasure.events) for erasure in erasures)
        return is_erased or self.excludes(note.scope, note.subject, note.body.get("places", ()))

    def _is_excluded(self, entry: Entry) -> bool:
        """Whether the whole source is, as far as that shows before it is read."""
        scope, origin = entry.scope, entry.origin
        if not origin.appended and self.exclusions.has_path(origin.path):
            return True
        if not self.exclusions.names or not (session := origin.attrs.get("session")):
            return False
        self.lineage.look_beside(scope, origin)
        self.lineage.meet_source(scope, origin)
        if is_excluded := self.lineage.is_excluded(scope, session):
            self.lineage.keep(scope, session)
        return is_excluded


class StreamEraser:
    """Redacts one stream's chunks in order. While nothing of a stream is left, nothing of it is given back.

    Nor is an excluded end of it, which can then be archived once it is no longer excluded.
    """

    def __init__(self, eraser: Eraser, state: bytes | None = None) -> None:
        self.changed = 0
        self._eraser = eraser
        self._held: list[Chunk] = []
        self._has_records = state is not None
        self._as_written, self._as_redacted = (Fates(eraser.lineage, state) for _ in range(2))

    def take(self, chunk: Chunk) -> list[Chunk]:
        erasures = self._eraser.erasures(chunk.entry)
        if any(erasure.everything for erasure in erasures):
            self.changed += len(chunk.records)
            return []
        may_lose = erasures or self._eraser.exclusions.names or chunk.entry.origin.importer == reading.NOTES
        records = self._redact(chunk, erasures) if may_lose else chunk.records
        if self._eraser.may_be_recalled_in(chunk.entry):
            records = list(map(application.without_stored_recalls, records))
        if changed := sum(old is not new and old != new for old, new in zip(chunk.records, records, strict=True)):
            self.changed += changed
            chunk = Chunk(replace(chunk.entry, redacted=True), records)
        may_wait = not self._has_records or self._as_written.has_excluded
        is_erased = chunk.entry.redacted or bool(self._held)
        self._held.append(chunk)
        if may_wait and is_erased and not any(True for _ in reading.numbered(chunk.entry.origin, records, 0, 0)):
            return []
        released, self._held, self._has_records = self._held, [], True
        return released

    def _redact(self, chunk: Chunk, erasures: Sequence[Tombstone]) -> Sequence[bytes]:
        entry, records = chunk.entry, list(chunk.records)
        is_notes = entry.origin.importer == reading.NOTES
        if is_notes:
            notes = frozenset().union(*(erasure.notes for erasure in erasures))
            for record in reading.numbered(entry.origin, chunk.records, 0, 0):
                note = msgspec.json.decode(record.data, type=Note)
                if hash_of(note.id) in notes or self._eraser.outlives_its_subject(note):
                    records[record.index] = erased_record(entry, records[record.index])
        elif self._eraser.exclusions.names or any(one.sessions or one.events for one in erasures):
            records = self._as_written.redact(chunk, erasures)
        is_json = entry.origin.framing != "text"
        for hashed in (hashed for erasure in erasures for hashed in erasure.texts):
            records = [without_text(raw, hashed, is_json=is_json) if hashed.may_be_in(raw) else raw for raw in records]
        # An erasure that followed that of a text knew the events by their words without it.
        first = min((erasure.time for erasure in erasures if erasure.texts), default=None)
        later = [one for one in erasures if first and one.time > first and (one.events or one.strings)]
        return self._as_redacted.redact(Chunk(entry, records), later) if later and not is_notes else records
