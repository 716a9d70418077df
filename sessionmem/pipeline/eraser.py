"""Taking out of records what tombstones and the config exclude. Ingest, merge and forget all pass through here.

A record that belongs to an erased session or event is replaced whole. Copies inside other records lose just the
string. Either way each record keeps its number and its lines, so the citations of what stays remain true.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from sessionmem import sources
from sessionmem.importers.protocol import Draft, Fault, Item, Reader, SessionDraft
from sessionmem.importers.registry import importers
from sessionmem.log.entries import ERASED_RECORD, ERASED_TEXT, Chunk, Entry
from sessionmem.pipeline import projector, tombstones
from sessionmem.pipeline.tombstones import HashedText, Tombstone, hash_of
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import projects, rows
from sessionmem.store.reader import ProjectName

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.S)
_KEY_END = re.compile(r"\s*:")
_ID = re.compile(rb'"([\w.:@/-]{8,200})"')
_LONGEST_FIELD_NAME = 16
_DEEPEST = 4


class Eraser:
    def __init__(self, erasures: Iterable[Tombstone], excluded_projects: Sequence[str] = ()) -> None:
        self._erasures: dict[str, list[Tombstone]] = {}
        for erasure in erasures:
            self._erasures.setdefault(erasure.owner, []).append(erasure)
        self.excluded_projects = excluded_projects

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        return cls(tombstones.load(workspace.store.database).values(), _excluded(workspace))

    def filter(self, chunks: Iterable[Chunk], state: bytes | None = None) -> Iterator[Chunk]:
        """One stream's chunks, redacted. `state` is its reader's before the first of them."""
        stream = StreamEraser(self, state)
        for chunk in chunks:
            yield from stream.take(chunk)

    def erasures(self, entry: Entry) -> list[Tombstone]:
        """A file may be ingested again at any time. What a program adds after an erasure is new, and stays."""
        if entry.origin == tombstones.ORIGIN:
            return []
        erasures = self._erasures.get(tombstones.owner_of(entry.scope), [])
        if entry.origin.appended:
            return [erasure for erasure in erasures if entry.time <= erasure.time]
        return [erasure for erasure in erasures if not erasure.everything or entry.time <= erasure.time]

    def excludes(self, draft: SessionDraft) -> bool:
        given = [draft.repository and projects.of_remote(draft.repository), draft.project, draft.cwd]
        names = [name for name in (*given, draft.cwd and projects.of_folder(draft.cwd)) if name]
        known = [ProjectName(name, name, draft.cwd) for name in names]
        return any(projects.matching(known, text) or projects.is_named(names, text) for text in self.excluded_projects)


def _excluded(workspace: Workspace) -> list[str]:
    """What config.toml excludes, with the aliases of those projects, and the other remotes that they have had."""
    texts, aliases = set(workspace.config.exclude.projects), workspace.config.projects
    if not texts:
        return []
    for name, others in aliases.items():
        if any(projects.is_named([name, *map(projects.of_remote, others)], text) for text in texts):
            texts.update(others)
    known = workspace.store.projects()
    meant = {one.project for one in known for text in texts if projects.is_named([one.project, one.own], text)}
    return sorted(texts | {one.own for one in known if one.project in meant and projects.is_remote(one.own)})


class StreamEraser:
    """Redacts one stream's chunks in order. While nothing of a stream is left, nothing of it is given back."""

    def __init__(self, eraser: Eraser, state: bytes | None = None) -> None:
        self.changed = 0
        self._eraser, self._state = eraser, state
        self._held: list[Chunk] = []
        self._has_records = state is not None
        self._reader: Reader | None = None
        self._sessions: dict[str, bool] = {}  # whether each session met so far is erased
        self._heirs: set[str] = set()

    def take(self, chunk: Chunk) -> list[Chunk]:
        erasures = self._eraser.erasures(chunk.entry)
        if any(erasure.everything for erasure in erasures):
            self.changed += len(chunk.records)
            return []
        records = self._redact(chunk, erasures) if erasures or self._eraser.excluded_projects else chunk.records
        if changed := sum(old is not new and old != new for old, new in zip(chunk.records, records, strict=True)):
            self.changed += changed
            chunk = Chunk(replace(chunk.entry, redacted=True), records)
        if not self._has_records:
            entry = chunk.entry
            erased = entry.redacted or bool(self._held)
            self._has_records = not erased or any(True for _ in projector.numbered(entry.origin, records, 0, 0))
        self._held.append(chunk)
        released, self._held = (self._held, []) if self._has_records else ([], self._held)
        return released

    def _redact(self, chunk: Chunk, erasures: Sequence[Tombstone]) -> Sequence[bytes]:
        records = list(chunk.records)
        if chunk.entry.origin.importer == projector.NOTES:
            if notes := frozenset().union(*(erasure.notes for erasure in erasures)):
                for record in projector.numbered(chunk.entry.origin, chunk.records, 0, 0):
                    if hash_of(json.loads(record.data)["id"]) in notes:
                        records[record.index] = _erased(chunk.entry, records[record.index])
        elif self._eraser.excluded_projects or any(erasure.sessions or erasure.events for erasure in erasures):
            records = self._redact_sessions(chunk, erasures)
        for hashed in (hashed for erasure in erasures for hashed in erasure.texts):
            records = [_without_text(raw, hashed) if hashed.may_be_in(raw) else raw for raw in records]
        return records

    def _redact_sessions(self, chunk: Chunk, erasures: Sequence[Tombstone]) -> list[bytes]:
        entry = chunk.entry
        sessions, heirs, events, strings = (
            frozenset().union(*(getattr(erasure, name) for erasure in erasures))
            for name in ("sessions", "heirs", "events", "strings")
        )
        items = self._read(chunk)
        for item in (item for found in items.values() for item in found):
            self._meet(item, sessions, heirs)

        def gone(item: Item) -> bool:
            if isinstance(item, Draft):
                ref = events and rows.ref_text(rows.ref_number(*entry.stream[:2], item.session, item.key))
                if (ref and hash_of(ref) in events) or (item.inherited and item.session in self._heirs and sessions):
                    return True
            return self._sessions.get(_session_of(item) or "", False)

        nothing_else = bool(self._sessions) and all(self._sessions.values())
        records = list(chunk.records)
        for number, found in items.items():
            raw = records[number]
            drafts = [item for item in found if isinstance(item, Draft)]
            about: list[Item] = [*drafts] or [item for item in found if not isinstance(item, Fault)]
            # A record that says nothing to the importer goes with its file, or else with a session that it names.
            named = (
                not about and not self._heirs and any(hash_of(name.decode()) in sessions for name in _ID.findall(raw))
            )
            whole = all(map(gone, about)) and len({draft.key for draft in drafts}) <= 1
            whole = whole or all(self._sessions.get(_session_of(item) or "") for item in about)
            if (whole and about) or (not about and (nothing_else or named)):
                records[number] = _erased(entry, raw)
            elif strings and (self._heirs or not self._sessions) and not _is_own(drafts, gone):
                records[number] = _rewritten(raw, lambda text: ERASED_TEXT if hash_of(text) in strings else text)
        return records

    def _meet(self, item: Item, sessions: frozenset[str], heirs: frozenset[str]) -> None:
        if (name := _session_of(item)) is None:
            return
        if name not in self._sessions:
            self._sessions[name] = hash_of(name) in sessions
            if hash_of(name) in heirs:
                self._heirs.add(name)
        if isinstance(item, SessionDraft):
            parent = hash_of(item.parent) if item.parent else ""
            if self._eraser.excludes(item) or (item.relation == "subagent" and parent in sessions):
                self._sessions[name] = True
            elif parent in sessions or parent in heirs:
                self._heirs.add(name)

    def _read(self, chunk: Chunk) -> dict[int, list[Item]]:
        """What the importer makes of each record that holds a value, by its place in the chunk."""
        entry = chunk.entry
        if self._reader is None and (importer := importers().get(entry.origin.importer)):
            self._reader = importer.reader(entry.origin, self._state)
        reader, records = self._reader, projector.numbered(entry.origin, chunk.records, entry.record, entry.line)
        return {record.index - entry.record: projector.read(reader, record) if reader else [] for record in records}


def _session_of(item: Item) -> str | None:
    return None if isinstance(item, Fault) else item.id if isinstance(item, SessionDraft) else item.session


def _is_own(drafts: Sequence[Draft], gone: Callable[[Item], bool]) -> bool:
    """Whether the record is a surviving event's own, which keeps its words even if an erased one said the same."""
    return bool(drafts) and not any(gone(d) or d.inherited or d.kind == "compaction" for d in drafts)


def _erased(entry: Entry, raw: bytes) -> bytes:
    value = sources.value_in(entry.origin.framing, raw) or b""
    return raw.replace(value, ERASED_RECORD + b"\n" * value.count(b"\n"), 1) if value else raw


def strings_in(raw: bytes) -> list[str]:
    """Every string value of a record, however broken the rest of it is."""
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    _rewritten(raw, note)
    return found


def _rewritten(raw: bytes, change: Callable[[str], str]) -> bytes:
    """The record with `change` applied to each JSON string. All other bytes stay as they are."""
    text = raw.decode(errors="surrogateescape")
    changed = _each_string(text, change)
    return raw if changed == text else changed.encode(errors="surrogateescape")


def _each_string(text: str, change: Callable[[str], str]) -> str:
    def one(match: re.Match[str]) -> str:
        token = match[0]
        if len(token) <= _LONGEST_FIELD_NAME and _KEY_END.match(text, match.end()):
            return token
        try:
            value: str = json.loads(token, strict=False) if "\\" in token else token[1:-1]
        except ValueError:
            return token
        changed = change(value)
        return token if changed == value else json.dumps(changed)

    return _STRING.sub(one, text)


def _without_text(raw: bytes, hashed: HashedText) -> bytes:
    """The record without the text, however often JSON has escaped it."""

    def cut(text: str) -> str:
        for start in reversed(list(hashed.find(text))):
            text = text[:start] + ERASED_TEXT + text[start + hashed.length :]
        return text

    def within(text: str, depth: int = 0) -> str:
        if "\\" in text and depth < _DEEPEST:
            text = _each_string(text, lambda inner: within(inner, depth + 1))
        return cut(text)

    try:
        json.loads(raw.strip(b" \t\r\n,"))
    except (ValueError, RecursionError):  # Broken JSON, or plain text.
        return within(raw.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    return _rewritten(raw, within)
