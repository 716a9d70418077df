"""The pinned notes that bear on a session. Each says whose it is, since an agent's note is not the user's rule."""

from collections.abc import Iterator

from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.answers.restore.lineage import Lineage
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import fading
from sessionmem.model import Session
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import projects
from sessionmem.store.pins import Pin, pins

_OWN, _RULE, _ELSEWHERE = 400, 300, 60


def lines(provenance: Provenance, session: Session, lineage: Lineage) -> Iterator[Line]:
    """Those of the session and its ancestors; of its project as a whole; and the user's rules from other sessions."""
    names = {part.session.id for part in lineage.parts}
    known = [pin for pin in _open(provenance) if not lineage.moment or pin.time <= lineage.moment]
    older = 0
    for place, pin in reversed(list(enumerate(known))):
        is_shared = pin.project is not None and pin.project == session.project
        if pin.session in names or (is_shared and not pin.session and pin.time >= (session.started or "")):
            value = float(_OWN)
        elif is_shared and pin.kind == "constraint" and not pin.agent:
            value = _RULE
        elif is_shared and not pin.session:
            value, older = _ELSEWHERE * fading(older, 3), older + 1
        else:
            continue
        yield _line(pin, place, value)


def without_sessions(workspace: Workspace, project: str) -> list[Line]:
    """All of a project's, if it has no session to restore."""
    store = workspace.store
    named = projects.matching(projects.known_to(store), project)
    if not any(pin.project in named for pin in pins(store)) or any(one.events for one in store.sessions(named)):
        return []
    own = [pin for pin in _open(read_provenance(workspace)) if pin.project in named]
    return [_line(pin, place, _OWN) for place, pin in enumerate(own)]


def _open(provenance: Provenance) -> list[Pin]:
    """Without the ideas that are done or dismissed."""
    return [pin for pin in pins(provenance.store) if pin.kind != "idea" or not provenance.is_closed(pin.id, pin.text)]


def _line(pin: Pin, place: int, value: float) -> Line:
    lead = f"agent's own {pin.kind}, unconfirmed:" if pin.agent else f"user's {pin.kind}:"
    return Line("notes", pin.text, pin.id, value, (place, 0), lead, quoted=False)
