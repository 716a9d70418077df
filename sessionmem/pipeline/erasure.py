"""`forget`: the one way out of the log. What a person names becomes a tombstone, which says which records go.

Deleted bytes outlive DELETE and VACUUM in a DuckDB file, so the log is copied without them into a new file, which
then takes its place. That rename is the commit point. What is derived is made anew afterwards, by whoever comes next
if this process dies.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem.errors import NotFoundError, UsageError
from sessionmem.log import frames, open_log
from sessionmem.log.entries import Chunk, Entry
from sessionmem.log.head import LOG_FILE
from sessionmem.masking import mask
from sessionmem.model import Result, Scope, StoredEvent
from sessionmem.pipeline import projector, tombstones
from sessionmem.pipeline.eraser import Eraser, StreamEraser, strings_in
from sessionmem.pipeline.raw import records_of
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.tombstones import HashedText, Tombstone, hash_of
from sessionmem.pipeline.workspace import Workspace, update_projections
from sessionmem.pipeline.writing import extend, new_note, replacement
from sessionmem.progress import Progress, quiet
from sessionmem.store import Store, projects
from sessionmem.store.inspection import copying_sessions
from sessionmem.store.streams import Catalogue
from sessionmem.store.writer import remove_owner
from sessionmem.times import now

if TYPE_CHECKING:
    from sessionmem.log.database import Log

_SHORTEST_TEXT = 4
_SHORTEST_PROSE = 24
_EVENTS_AT_ONCE = 200

_BATCH_BYTES = 32 << 20
_BATCH_ENTRIES = 5000
_Named = Iterable[tuple[str | None, Tombstone]]  # each with the id of its note, if it has one already
_Key = tuple[str, str, str, str, int]


class Selection(Struct, frozen=True, kw_only=True):
    """What to erase within one tenant and user. Ids and refs are exact; those that do not exist are passed over."""

    sessions: Sequence[str] = ()
    project: str | None = None
    user: bool = False
    events: Sequence[str] = ()
    notes: Sequence[str] = ()
    texts: Sequence[str] = ()


class Plan(Struct, frozen=True):
    erasure: Tombstone
    sessions: list[str]  # erased whole
    touched: list[str]  # those, and the sessions that lose something
    events: int
    notes: int


def select(
    workspace: Workspace,
    session: str | None,
    project: str | None,
    user: str | None,
    event: str | None,
    text: str | None,
) -> tuple[Workspace, Selection]:
    """What the arguments of `forget` name. A `user` alone is erased; beside anything else it is only the scope."""
    if user == "":
        raise UsageError("The user's id is empty. Name the user to erase.")
    if user is not None:
        workspace = workspace.scoped(Scope(workspace.scope.tenant, user))
    named = any(value is not None for value in (session, project, event, text))
    if not named and user is None:
        raise UsageError("Name what to forget: a session, a project, a user, an event or a text.")
    workspace.refresh(wait=True)
    found = workspace.store.event(event) if event is not None else None
    if event is not None and found is None:
        raise NotFoundError(f"No event {event!r} is in the archive. `sessionmem search` gives refs.")
    return workspace, Selection(
        sessions=[] if session is None else [workspace.store.find_session(session).id],
        project=project,
        user=not named,
        events=[found.ref] if found else [],
        texts=[] if text is None else [text],
    )


def plan(workspace: Workspace, selection: Selection) -> Plan:
    store = workspace.store
    if any(len(text.strip()) < _SHORTEST_TEXT for text in selection.texts):
        raise UsageError(f"A text to forget needs at least {_SHORTEST_TEXT} characters. Give more of it.")
    if selection.user and store.scope == Scope(agent=store.scope.agent):
        raise UsageError("That would erase every transcript. To do so, delete the archive's folder.")
    everyone = store.sessions()
    named = {session.id for session in everyone if selection.user or session.id in selection.sessions}
    if selection.project is not None:
        named |= {session.id for session in store.sessions(projects.resolve(store, selection.project))}
    erased = _with_descendants(store, named, subagents_only=True)
    events = [event for ref in selection.events if (event := store.event(ref)) and event.session not in erased]
    heirs = _with_descendants(store, erased | {event.session for event in events}) - erased
    copies = [copy for event in events for copy in store.query().with_text(event.digest).events() if copy.inherited]
    heirs |= {copy.session for copy in copies}
    heirs |= {heir for name in erased for heir in copying_sessions(store, name)} - erased
    refs = {event.ref for event in (*events, *copies)}
    subjects = refs | erased | {event.ref for name in erased for event in store.events(name)}
    notes = [(name, subject) for kind, name, subject in store.note_subjects() if kind != tombstones.KIND]
    gone = {name for name, subject in notes if selection.user or name in selection.notes or subject in subjects}
    count = len(refs) + sum(session.events for session in everyone if session.id in erased)
    erasure = Tombstone(owner=tombstones.owner_of(store.scope), time=now(), everything=selection.user)
    if not selection.user:
        # Compaction histories repeat messages, so those are what must be found again in the sessions that stay.
        spoken = [e for name in erased for e in store.events(name, ("user", "assistant")) if not e.inherited]
        erasure = replace(
            erasure,
            sessions=frozenset(map(hash_of, erased)),
            heirs=frozenset(map(hash_of, heirs)),
            events=frozenset(map(hash_of, refs)),
            notes=frozenset(map(hash_of, gone)),
            strings=frozenset(map(hash_of, _own_strings(workspace, [*events, *spoken]))),
            texts=tuple(map(HashedText.of, selection.texts)),
        )
    return Plan(erasure, sorted(erased), sorted(erased | heirs), count, len(gone))


def _with_descendants(store: Store, names: set[str], *, subagents_only: bool = False) -> set[str]:
    children: dict[str | None, list[str]] = {}
    for session in store.sessions():
        if session.relation == "subagent" or not subagents_only:
            children.setdefault(session.parent, []).append(session.id)
    found, waiting = set(names), list(names)
    while waiting:
        new = set(children.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _own_strings(workspace: Workspace, events: Sequence[StoredEvent]) -> Iterator[str]:
    """The JSON strings that hold what the events said."""
    for start in range(0, len(events), _EVENTS_AT_ONCE):
        some = events[start : start + _EVENTS_AT_ONCE]
        texts = {part.strip() for event in some for part in (event.call, event.output)}
        nodes = {event.source.locator for event in some if event.source.locator}
        for record in records_of(workspace, some):
            inner = list(_nodes(_parsed(record), nodes)) if nodes else []
            for part in inner or [record]:
                for text in strings_in(part):
                    prose = len(text) >= _SHORTEST_PROSE and any(char in text for char in " \n")
                    if text.strip() and (prose or mask(text).strip() in texts):
                        yield text


def _parsed(record: bytes) -> Any:
    try:
        return msgspec.json.decode(record)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _nodes(value: Any, names: set[str]) -> Iterator[bytes]:
    """The named members of a record that holds many events, such as a ChatGPT conversation."""
    if isinstance(value, dict):
        for key, member in value.items():
            if key in names:
                yield msgspec.json.encode(member)
            else:
                yield from _nodes(member, names)


class Forgotten(Result, frozen=True, kw_only=True):
    """What was erased, or with `erased` false, what would be.

    `records` counts the source records that were removed or changed. `sources` are the files that they came from,
    which sessionmem never changes.
    """

    erased: bool
    sessions: list[str]
    events: int
    notes: int
    records: int
    sources: list[str]


def forget(
    workspace: Workspace, selection: Selection, *, dry_run: bool = False, progress: Progress = quiet
) -> Forgotten:
    workspace.refresh(wait=True)
    in_application = tombstones.owner_of(workspace.scope) != tombstones.owner_of(Scope())
    with lock(workspace.root, "ingest"):
        chosen = plan(workspace, selection)
        erasure = chosen.erasure
        anywhere = erasure.texts or erasure.everything
        candidates = None if anywhere else Catalogue(workspace.store.database).may_hold(workspace.scope, chosen.touched)
        filtering = _Filtering([erasure], candidates, progress)
        named = erasure.sessions or erasure.events or erasure.notes or erasure.texts
        wanted = named or (erasure.everything and workspace.store.owner)
        if wanted and dry_run:
            with workspace.reading() as log:
                for _ in filtering.of(log):
                    pass
        elif wanted:
            _rewrite(workspace, filtering, [(None, erasure)], progress, confined=in_application)
    if wanted and not dry_run and not in_application:  # An application may never ask the word index.
        update_projections(workspace, False, progress)
    return Forgotten(
        erased=not dry_run,
        sessions=chosen.sessions,
        events=chosen.events,
        notes=chosen.notes,
        records=filtering.records,
        sources=sorted(filtering.sources),
    )


def erase(workspace: Workspace, erasures: dict[str, Tombstone]) -> None:
    """Carry out another archive's erasures here, and keep their tombstones. The caller holds the ingest lock."""
    _rewrite(workspace, _Filtering(list(erasures.values()), None, quiet), erasures.items(), quiet)


class _Filtering:
    """The log's entries after an erasure. One that needs no change keeps its frame, and is not even unpacked.

    `candidates` are the streams that may hold something of what is erased. None means that any may.
    """

    def __init__(self, erasures: Sequence[Tombstone], candidates: set[_Key] | None, progress: Progress) -> None:
        self.records = 0
        self.sources: set[str] = set()
        self._eraser, self._candidates, self._progress = Eraser(erasures), candidates, progress

    def of(self, log: "Log") -> Iterator[Chunk | tuple[Entry, bytes]]:
        streams: dict[_Key, StreamEraser] = {}
        repacked: set[int] = set()
        last = log.head.seq
        for entry, data in log.packed():
            self._progress("Erasing", entry.seq, last)
            suspect = self._eraser.erasures(entry) and (self._candidates is None or entry.stream in self._candidates)
            frame = frames.unpack(data) if suspect or repacked else None
            links_changed = frame is not None and any(holder in repacked for _, holder, _ in frame.links)
            if frame is None or not (suspect or links_changed):
                yield entry, data
                continue
            chunk = log.unpack(entry, frame)
            kept = self._redact(streams, chunk) if suspect else [chunk]
            if len(kept) == 1 and kept[0] is chunk and not links_changed:
                yield entry, data
            else:
                repacked.add(entry.seq)
                yield from kept

    def _redact(self, streams: dict[_Key, StreamEraser], chunk: Chunk) -> list[Chunk]:
        entry = chunk.entry
        stream = streams.setdefault(entry.stream, StreamEraser(self._eraser))
        before = stream.changed
        kept = stream.take(chunk)
        if stream.changed > before:
            self.records += stream.changed - before
            if not entry.origin.appended:
                self.sources.add(entry.origin.path)
        return kept


def _rewrite(
    workspace: Workspace, filtering: _Filtering, erasures: _Named, progress: Progress, *, confined: bool = False
) -> None:
    """An erasure that is `confined` to the workspace's tenant and user leaves the events of the others as they are."""
    path = workspace.root / LOG_FILE
    with lock(workspace.root, "write"):
        with replacement(workspace) as new, open_log(path) as old:
            workspace.runner.catch_up_with(old, progress)
            old.checkpoint()  # No write-ahead file of the old log may outlive it.
            _copy(filtering.of(old), old, new)
            new.append([_tombstone_chunk(workspace, erasures, old.head.seq + 1)])
        with open_log(path) as log:
            if confined:
                _derive_owner(workspace, log)
            workspace.runner.catch_up_with(log, progress)


def _derive_owner(workspace: Workspace, log: "Log") -> None:
    owner, head = (workspace.scope.tenant, workspace.scope.user), log.head
    remove_owner(workspace.store)
    chunks = (
        log.unpack(entry, data)
        for entry, data in log.packed()
        if entry.stream[:2] == owner or entry.seq == head.seq  # The last one is the tombstone.
    )
    projector.project(workspace.store.database, chunks, projector.Tally())
    workspace.store.database.set("generation", head.generation)


def _copy(entries: Iterable[Chunk | tuple[Entry, bytes]], old: "Log", new: "Log") -> None:
    """Entries keep their numbers, so the frames that are kept still point at the right ones."""
    kept: list[tuple[Entry, bytes]] = []
    changed: list[Chunk] = []
    size = 0

    def flush() -> None:
        if kept:
            new.adopt(kept, old)
        if changed:
            new.append(changed)
        kept.clear()
        changed.clear()

    for item in entries:
        if isinstance(item, Chunk):
            changed.append(item)
            size += item.entry.size
        else:
            kept.append(item)
            size += len(item[1])
        if size > _BATCH_BYTES or len(kept) + len(changed) >= _BATCH_ENTRIES:
            flush()
            size = 0
    flush()


def _tombstone_chunk(workspace: Workspace, erasures: _Named, seq: int) -> Chunk:
    scope, origin = Scope(), tombstones.ORIGIN
    stream = Catalogue(workspace.store.database).latest(scope, origin)
    notes = [new_note(scope, tombstones.KIND, "", erasure, "", name) for name, erasure in erasures]
    chunk = extend(stream, origin, [msgspec.json.encode(note) + b"\n" for note in notes])[0]
    return Chunk(replace(chunk.entry, seq=seq), chunk.records)
