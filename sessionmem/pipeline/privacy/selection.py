"""From what a person names to the tombstone that says which records go."""

import unicodedata
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Scope
from sessionmem.pipeline import tombstones
from sessionmem.pipeline.privacy import annotations
from sessionmem.pipeline.privacy.traces import traces
from sessionmem.pipeline.tombstones import HashedText, Tombstone, hash_of
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store, pins, projects
from sessionmem.store.inspection import copying_sessions, spills_of
from sessionmem.times import now

_SHORTEST_TEXT = 4
_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")  # accents composed, and decomposed


class Selection(Struct, frozen=True, kw_only=True):
    """What to erase within one tenant and user. Ids and refs are exact; those that do not exist are passed over."""

    sessions: Sequence[str] = ()
    project: str | None = None
    user: bool = False
    events: Sequence[str] = ()
    notes: Sequence[str] = ()
    texts: Sequence[str] = ()
    sought: str | None = None  # the text whose other forms are to be reported


class Plan(Struct, frozen=True):
    erasure: Tombstone
    sessions: list[str]  # erased whole
    touched: list[str]  # those, and the sessions that may lose something: a fork may descend from them unseen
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
    pin = pins.find(workspace.store, event) if event is not None and found is None else None
    if event is not None and not (found or pin):
        raise NotFoundError(f"No event {event!r} is in the archive. `sessionmem search` gives refs.")
    return workspace, Selection(
        sessions=[] if session is None else [workspace.store.find_session(session).id],
        project=project,
        user=not named,
        events=[found.ref] if found else [],
        notes=[pin.id] if pin else [],
        texts=[] if text is None else [text],
        sought=text,
    )


def plan(workspace: Workspace, selection: Selection) -> Plan:
    store = workspace.store
    if any(len(text.strip()) < _SHORTEST_TEXT for text in selection.texts):
        raise UsageError(f"A text to forget needs at least {_SHORTEST_TEXT} characters. Give more of it.")
    if selection.user and store.scope == Scope(agent=store.scope.agent):
        raise UsageError("That would erase every transcript. To do so, delete the archive's folder.")
    everyone = store.sessions()
    named = {session.id for session in everyone if selection.user or session.id in selection.sessions}
    whole = set() if selection.project is None else projects.resolve(store, selection.project)
    named |= {session.id for session in everyone if session.project in whole}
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
    gone |= {pin.id for pin in pins.pins(store) if pin.project in whole}
    forms = (form for text in selection.texts for form in (text, *(unicodedata.normalize(f, text) for f in _FORMS)))
    needles = tuple(map(HashedText.of, dict.fromkeys(forms)))
    gone.update(annotations.showing(store, subjects.__contains__), annotations.showing_texts(store, needles))
    count = len(refs) + sum(session.events for session in everyone if session.id in erased)
    touched = (
        erased
        | heirs
        | {session.id for session in everyone if (session.parent or session.relation) and (erased or events)}
    )
    erasure = Tombstone(owner=tombstones.owner_of(store.scope), time=now(), everything=selection.user)
    if not selection.user:
        own = [*events, *(event for name in erased for event in store.events(name) if not event.inherited)]
        titles = [session.title for session in everyone if session.id in erased and session.title]
        spills = spills_of(store, (event.id for event in own))
        touched.update(holder for holder, _ in spills)
        strings, ids = traces(workspace, own, {event.ref for event in events})
        erasure = replace(
            erasure,
            sessions=frozenset(map(hash_of, erased)),
            heirs=frozenset(map(hash_of, heirs)),
            events=frozenset(map(hash_of, refs)),
            notes=frozenset(map(hash_of, gone)),
            strings=frozenset(map(hash_of, (*strings, *titles))),
            ids=frozenset(map(hash_of, ids)),
            copies=frozenset(hash_of(event.text) for event in events),
            spills=frozenset(hash_of(*spill) for spill in spills),
            texts=needles,
        )
    return Plan(erasure, sorted(erased), sorted(touched), count, len(gone))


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
