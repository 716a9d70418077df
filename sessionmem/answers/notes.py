"""`note`: pinning a decision, a constraint or an idea as it is made, and reading the pins that pass a filter."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec

from sessionmem.answers.filters import Filters
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store, pins
from sessionmem.store.pins import KINDS, NOTE_KIND, Pin, Pinned
from sessionmem.terminal import clip, harmless
from sessionmem.text.decoding import well_formed

if TYPE_CHECKING:
    from sessionmem.answers.provenance import Provenance
    from sessionmem.derive.entities import Lifecycle
    from sessionmem.derive.work import Transition

_LONGEST = 1000  # characters
_AGENTS = {
    "CODEX_THREAD_ID": "codex",
    "CODEX_SANDBOX": "codex",
    "CLAUDECODE": "claude-code",
    "GEMINI_CLI": "gemini-cli",
    "CURSOR_AGENT": "cursor",
    "OPENCODE": "opencode",
    "PI_CODING_AGENT": "pi",
    "COPILOT_CLI": "copilot-cli",
    "AI_AGENT": "agent",
}
"""What agents set in the environment of the commands that they run."""
_SESSIONS = ("CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID")


class Noted(Result, frozen=True, kw_only=True):
    """The note that is now in the log."""

    id: str
    note: Pin


def note(
    workspace: Workspace, text: str, kind: str, session: str | None, project: str | None, by: str | None, agent: bool
) -> Noted:
    """See `Archive.note`."""
    from sessionmem.masking import mask
    from sessionmem.pipeline.eraser import Eraser
    from sessionmem.pipeline.writing import add_notes, create, login

    text = " ".join(mask(harmless(well_formed(text))).split())
    if kind not in KINDS:
        raise UsageError(f"{kind!r} is no kind of note. Choose from {', '.join(KINDS)}.")
    if not 0 < len(text) <= _LONGEST:
        raise UsageError(f"The note has {len(text):,} characters. Say it in a sentence or two, at most {_LONGEST:,}.")
    create(workspace)
    workspace.refresh(wait=True)
    caller = next((name for variable, name in _AGENTS.items() if os.environ.get(variable)), None)
    if session is None and project is None:
        session = next(filter(None, map(os.environ.get, _SESSIONS)), None)
    subject, places = _home(workspace.store, session, project)
    body = Pinned(kind=kind, text=text, agent=agent or caller is not None, places=places)
    if Eraser.load(workspace).excludes(workspace.scope, subject, places):
        raise UsageError("This project is excluded in config.toml, so the note was not kept.")
    same = (one for one in workspace.store.notes(NOTE_KIND, subject) if msgspec.convert(one.body, Pinned) == body)
    if (name := next((one.id for one in same), None)) is None:
        author = clip(well_formed(by or caller or ("agent" if agent else login())), 40)
        add_notes(workspace, [(NOTE_KIND, subject, body, name := os.urandom(6).hex())], author=author)
    pin = pins.find(workspace.store, name)
    assert pin is not None
    is_known = subject or any(one.project == pin.project for one in workspace.store.projects())
    unknown = f"No session of {pin.project} is archived yet. For another project, give --project or --session."
    return Noted(id=pin.id, note=pin, warnings=() if is_known else (unknown,))


def passing(store: Store, filters: Filters) -> list[Pin]:
    """Oldest first. A pin is no event, so none passes a filter on events; and one without a session has no producer."""
    if filters.kind or filters.failed or not (found := pins.pins(store)):
        return []
    from sessionmem.store import projects

    allowed, numbers = filters.resolve(store), store.session_ids()
    if filters.session or filters.producer:
        found = [pin for pin in found if numbers.get(pin.session or "") in (allowed.sessions or ())]
    elif filters.project:
        named = projects.resolve(store, filters.project)
        found = [pin for pin in found if pin.project in named]
    return [pin for pin in found if allowed.overlaps(pin.time)]


def lifecycles(provenance: "Provenance", found: Iterable[Pin]) -> Iterator["Lifecycle"]:
    """An idea has the stored one, since later work or the user may have closed it."""
    from sessionmem.derive.entities import Lifecycle

    for pin in found:
        stored = provenance.pinned_ideas.get(pin.id) if pin.kind == "idea" else None
        standing, sessions = "current" if pin.kind == "decision" else None, [pin.session] if pin.session else []
        lifecycle = stored or Lifecycle(pin.text, pin.id, [transition(pin)], count=1, standing=standing)
        yield msgspec.structs.replace(lifecycle, kind=pin.kind, sessions=sessions, project=pin.project)


def transition(pin: Pin) -> "Transition":
    """A note's one step. Only the user lays a constraint down, and no note shows that anything was done."""
    from sessionmem.derive.work import Transition

    states = {"decision": "selected", "constraint": "mentioned" if pin.agent else "stated", "idea": "mentioned"}
    return Transition(states[pin.kind], pin.credit, (pin.id,), pin.time)


def _home(store: Store, session: str | None, project: str | None) -> tuple[str, tuple[str, ...]]:
    """The note's session, or nothing, and the names of its project. A live session may not be archived yet."""
    from sessionmem.importers.lines import UUID
    from sessionmem.store import projects

    if session is not None:
        try:
            return store.find_session(session).id, ()
        except NotFoundError:
            if not re.fullmatch(UUID, session):
                raise
    if project is not None and not projects.is_path(project):
        named = sorted(projects.resolve(store, project))
        if named[1:]:
            raise UsageError(f"{project!r} fits several projects ({', '.join(named)}). Give one of them whole.")
        return session or "", (named[0],)
    folder = os.path.abspath(os.path.expanduser(project or "."))
    return session or "", tuple(dict.fromkeys(filter(None, (projects.repository_at(folder), folder))))
