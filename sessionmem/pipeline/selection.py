"""From what a person asks to forget, to the tombstone that says which records go."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from sessionmem.errors import NotFoundError, UsageError
from sessionmem.masking import mask
from sessionmem.model import Scope, StoredEvent
from sessionmem.pipeline import tombstones
from sessionmem.pipeline.eraser import strings_in
from sessionmem.pipeline.raw import records_of
from sessionmem.pipeline.tombstones import HashedText, Tombstone, hash_of
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store, projects
from sessionmem.store.inspection import copying_sessions
from sessionmem.store.owners import note_subjects
from sessionmem.times import now

_SHORTEST_TEXT = 4
_SHORTEST_PROSE = 24
_EVENTS_AT_ONCE = 200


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
    notes = [(name, subject) for kind, name, subject in note_subjects(store) if kind != tombstones.KIND]
    gone = {name for name, subject in notes if selection.user or name in selection.notes or subject in subjects}
    count = len(refs) + sum(session.events for session in everyone if session.id in erased)
    erasure = Tombstone(owner=tombstones.owner_of(store.scope), time=now(), everything=selection.user)
    if not selection.user:
        # Compaction histories repeat messages, so those are what must be found again in the sessions that stay.
        spoken = [e for name in erased for e in store.events(name, ("user", "assistant")) if not e.inherited]
        erasure = msgspec.structs.replace(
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
