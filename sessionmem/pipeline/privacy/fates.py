"""Which of a stream's records belong to what is erased or excluded, be they the originals or copies in a fork."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Literal

from sessionmem.importers.protocol import Draft, Drop, Fault, Item, Reader, SessionDraft, Spill
from sessionmem.importers.registry import importers
from sessionmem.log.entries import Chunk, Entry
from sessionmem.pipeline import reading
from sessionmem.pipeline.privacy import pieces
from sessionmem.pipeline.privacy.fields import Field
from sessionmem.pipeline.privacy.lineage import Lineage
from sessionmem.pipeline.privacy.redaction import erased_record, without_fields
from sessionmem.pipeline.tombstones import Tombstone, hash_of
from sessionmem.store import rows

_ID = re.compile(rb'"([\w.:@/-]{8,200})"')
_KEPT_BY_COPIES = re.compile(rb'"(?:id|uuid|turn_id|thread_id)": ?"([\w-]{8,200})"')
_SESSION_ID = re.compile(rb'"session_id": ?"([\w-]{8,200})"')


class _Fate(IntEnum):
    """What an erasure takes from a session."""

    NOTHING = 0
    STRINGS = 1  # It is a fork of one that is not known. Erased words go where it repeats them.
    COPIES = 2  # It descends from one that lost an event. So do its copies of that.
    INHERITANCE = 3  # It descends from one that is gone. So does all that it inherited.
    ALL = 4


_Loss = Literal["with its session", "alone"]
_Placed = Sequence[tuple[Draft, Sequence[str]]]  # a record's drafts, each with its pointers there


class _Erased:
    """Several tombstones as one."""

    def __init__(self, erasures: Sequence[Tombstone]) -> None:
        def union(name: str, among: Iterable[Tombstone] = erasures) -> frozenset[str]:
            return frozenset().union(*(getattr(erasure, name) for erasure in among))

        self.sessions, self.events, self.strings = union("sessions"), union("events"), union("strings")
        self.heirs, self.ids, self.copies, self.spills = union("heirs"), union("ids"), union("copies"), union("spills")
        whole = [erasure for erasure in erasures if erasure.sessions]
        self.strings_of_events = union("strings", [erasure for erasure in erasures if erasure.events])
        self.heirs_of_sessions, self.ids_of_sessions = union("heirs", whole), union("ids", whole)


@lru_cache(maxsize=16)
def _merged(erasures: tuple[Tombstone, ...]) -> _Erased:
    """Once for all the streams of an ingest."""
    return _Erased(erasures)


class Fates:
    """Reads one stream as its importer does, to find the records of what is erased or excluded."""

    def __init__(self, lineage: Lineage, state: bytes | None) -> None:
        self.has_excluded = False
        self._lineage, self._exclusions, self._state = lineage, lineage.exclusions, state
        self._reader: Reader | None = None
        self._erased = _merged(())
        self._fates: dict[str, _Fate] = {}  # of each session met so far
        self._gone: dict[tuple[str, str], _Loss] = {}  # events, by session and key

    def redact(self, chunk: Chunk, erasures: Sequence[Tombstone]) -> list[bytes]:
        entry, records = chunk.entry, list(chunk.records)
        if (erased := _merged(tuple(erasures))) is not self._erased:
            self._erased, self._fates = erased, {}
        items = self._read(chunk)
        self._judge(entry, [(records[number], found) for number, found in items.items()])
        fates = self._fates.values()
        least, most = min(fates, default=_Fate.STRINGS), max(fates, default=_Fate.STRINGS)
        copied = range(1 - entry.record, self._end_of_copy(items) if least is _Fate.INHERITANCE else 0)
        for number, found in items.items():
            raw, index = records[number], entry.record + number
            drafts = [one for one in found if isinstance(one, Draft) and (index in one.records or not one.pieces)]
            about: list[Item] = [*drafts] or [item for item in found if not isinstance(item, Fault)]
            fate = max((self._fates[_session_of(item)] for item in about), default=most)
            if about:
                is_whole = self._is_whole(entry, about)
            else:  # It says nothing to the importer, and goes with the records around it or with what it names.
                is_whole = least is _Fate.ALL or number in copied or self._names_erased(entry, raw)
            placed = [(draft, pieces.pointers(draft, index)) for draft in drafts]
            if is_whole and (fate is _Fate.ALL or not self._leaves_marks(placed)):
                records[number] = erased_record(entry, raw)
            elif (fate and self._erased.strings) or any(map(self._is_gone, drafts)):
                if any(own for _, own in placed):
                    records[number] = self._without_pieces(raw, placed, fate) or erased_record(entry, raw)
                else:
                    records[number] = self._without_copies(raw, drafts, fate)
        return records

    def _read(self, chunk: Chunk) -> dict[int, list[Item]]:
        """What the importer makes of each record that holds a value, by its place in the chunk."""
        entry = chunk.entry
        if self._reader is None and (importer := importers().get(entry.origin.importer)):
            self._reader = importer.reader(entry.origin, self._state)
        reader, records = self._reader, reading.numbered(entry.origin, chunk.records, entry.record, entry.line)
        read = {record.index - entry.record: reading.read(reader, record) if reader else [] for record in records}
        dropped = {(item.session, item.key) for items in read.values() for item in items if isinstance(item, Drop)}
        return {  # A draft in pieces that is withdrawn was a copy, and has no words of its own to keep.
            number: [i for i in items if not (isinstance(i, Draft) and i.pieces and (i.session, i.key) in dropped)]
            for number, items in read.items()
        }

    def _judge(self, entry: Entry, records: Sequence[tuple[bytes, list[Item]]]) -> None:
        """Settle the fates of a chunk's sessions and events. A later record can show that of an earlier one."""
        items = [item for _, found in records for item in found if not isinstance(item, Fault)]
        for item in items:
            if isinstance(item, SessionDraft):
                self._lineage.meet(entry.scope, item)
        own = entry.origin.attrs.get("session")
        for name in {*map(_session_of, items), *filter(None, [own])}:
            self._fates[name] = max(self._fates.get(name, _Fate.NOTHING), self._by_ancestors(entry, name))
        if own and self._fates[own] is _Fate.STRINGS:
            self._fates[own] = max([_Fate.STRINGS, *(self._by_ids(raw, found) for raw, found in records)])
        for _, found in records:
            drafts = [item for item in found if isinstance(item, Draft)]
            losses = {(one.session, one.key): self._loss(entry, one, len(drafts) == 1) for one in drafts}
            self._gone |= {name: loss for name, loss in losses.items() if loss}

    def _by_ancestors(self, entry: Entry, session: str) -> _Fate:
        erased, fate, is_part = self._erased, _Fate.NOTHING, True
        for name, link in self._lineage.chain(entry.scope, session):
            hashed, is_excluded = hash_of(name), link is not None and link.is_excluded
            if is_excluded or hashed in erased.sessions:
                fate = max(fate, _Fate.ALL if is_part else _Fate.INHERITANCE)
                self.has_excluded |= is_excluded and is_part
            elif hashed in erased.heirs:
                fate = max(fate, _Fate.INHERITANCE if hashed in erased.heirs_of_sessions else _Fate.COPIES)
            elif link is None and name != session:
                fate = max(fate, _Fate.STRINGS)
            is_part = is_part and link is not None and link.is_subagent
        if fate > _Fate.STRINGS:
            self._lineage.keep(entry.scope, session)
        return fate

    def _by_ids(self, raw: bytes, items: Sequence[Item]) -> _Fate:
        """Where an ancestor is missing. A copy keeps the headers and ids of all, and a subagent names the first."""
        erased = self._erased
        is_subagent = any(isinstance(item, SessionDraft) and item.relation == "subagent" for item in items)
        if is_subagent and not erased.sessions.isdisjoint(_hashes(_SESSION_ID, raw)):
            return _Fate.ALL
        if any(isinstance(item, Draft) and not item.inherited for item in items):
            return _Fate.NOTHING
        ids = _hashes(_KEPT_BY_COPIES, raw)
        if any(name in erased.sessions or name in erased.ids_of_sessions for name in ids):
            return _Fate.INHERITANCE
        return _Fate.COPIES if any(name in erased.heirs or name in erased.ids for name in ids) else _Fate.NOTHING

    def _loss(self, entry: Entry, draft: Draft, is_alone: bool) -> _Loss | None:
        erased, fate = self._erased, self._fates[draft.session]
        if fate is _Fate.ALL or (draft.inherited and fate is _Fate.INHERITANCE):
            return "with its session"
        if erased.ids and draft.shared_id:  # A copy need not say that it is one.
            name = hash_of(draft.shared_id.partition(":")[0])
            if name in erased.ids_of_sessions:
                return "with its session"
            if (is_alone and name in erased.ids) or hash_of(draft.shared_id) in erased.ids:
                return "alone"
        if draft.cwd and self._exclusions.has_work_in(draft.cwd, entry.origin.attrs.get("cwd")):
            return "alone"
        may_be_a_copy = erased.copies and draft.inherited and fate in (_Fate.COPIES, _Fate.STRINGS)
        if may_be_a_copy and hash_of(rows.readable(draft.text, draft.output)[0]) in erased.copies:
            return "alone"
        ref = rows.ref_text(rows.ref_number(*entry.stream[:2], draft.session, draft.key)) if erased.events else None
        return "alone" if ref is not None and hash_of(ref) in erased.events else None

    def _end_of_copy(self, items: dict[int, list[Item]]) -> int:
        drafts = ((number, one) for number, found in items.items() for one in found if isinstance(one, Draft))
        ends = (number for number, one in drafts if self._gone.get((one.session, one.key)) == "with its session")
        return max(ends, default=0)

    def _is_gone(self, draft: Draft) -> bool:
        return (draft.session, draft.key) in self._gone

    def _is_whole(self, entry: Entry, about: Sequence[Item]) -> bool:
        """Whether all of a record goes. One that holds a whole conversation does so only with its session."""
        if all(self._fates[_session_of(item)] is _Fate.ALL for item in about):
            return True
        if isinstance(spill := about[0], Spill):
            holders = (name for name, _ in self._lineage.chain(entry.scope, spill.session))
            return any(hash_of(holder, spill.name) in self._erased.spills for holder in holders)
        drafts = [item for item in about if isinstance(item, Draft)]
        is_a_list = len({draft.locator for draft in drafts}) > 1
        return bool(drafts) and not is_a_list and all(map(self._is_gone, drafts))

    def _names_erased(self, entry: Entry, raw: bytes) -> bool:
        """A file that has no session of its own, such as a history of prompts, may name an excluded one."""
        if self._exclusions.names and not self._fates:
            names = (name.decode() for name in _SESSION_ID.findall(raw))
            if any(self._lineage.is_excluded(entry.scope, name) for name in names):
                self.has_excluded = True
                return True
        erased = self._erased
        return bool(erased.sessions) and any(
            name in erased.sessions or name in erased.ids_of_sessions for name in _hashes(_ID, raw)
        )

    def _leaves_marks(self, placed: _Placed) -> bool:
        """An event that goes alone does so even in a record of its own, so that others can keep their keys."""
        return any(own and self._gone.get((draft.session, draft.key)) == "alone" for draft, own in placed)

    def _without_pieces(self, raw: bytes, placed: _Placed, fate: _Fate) -> bytes | None:
        """None if what must go cannot be told from the rest. Copies of a single event are known without its strings."""
        gone = {pointer: draft.key for draft, own in placed if self._is_gone(draft) for pointer in own}
        if any(self._is_gone(draft) and not own for draft, own in placed):
            return None
        are_suspect, strings = fate is _Fate.STRINGS and bool(self._erased.sessions), self._strings(fate)
        kept = [own for one, own in placed if one.kind != "compaction" and not (one.inherited and are_suspect)]
        if not gone and len(kept) == len(placed):
            return raw
        try:
            text = pieces.without(raw.decode(errors="surrogateescape"), gone)
            spared = pieces.spans(text, {pointer for own in kept for pointer in own}).values()
        except ValueError:
            return None
        return without_fields(text.encode(errors="surrogateescape"), lambda one: hash_of(one.text) in strings, spared)

    def _strings(self, fate: _Fate) -> frozenset[str]:
        return self._erased.strings_of_events if fate is _Fate.COPIES else self._erased.strings

    def _without_copies(self, raw: bytes, drafts: Sequence[Draft], fate: _Fate) -> bytes:
        """An event that stays keeps its own words, even if an erased one said the same."""
        gone = {draft.locator for draft in drafts if self._is_gone(draft)}
        own = [d for d in drafts if not (self._is_gone(d) or d.inherited or d.kind == "compaction")]
        kept, strings = {draft.locator for draft in own}, self._strings(fate)

        def is_gone(field: Field) -> bool:
            is_erased = hash_of(field.text) in strings
            return field.node not in kept and (is_erased or (field.node in gone and field.is_said))

        return raw if drafts and len(own) == len(drafts) else without_fields(raw, is_gone)


def _session_of(item: Item) -> str:
    return item.id if isinstance(item, SessionDraft) else "" if isinstance(item, Fault) else item.session


def _hashes(pattern: re.Pattern[bytes], raw: bytes) -> list[str]:
    return [hash_of(name.decode()) for name in pattern.findall(raw)]
