"""`restore`: what an agent needs to carry on, quoted from the transcript and chosen by value to fit a budget."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from sessionmem.answers import recall
from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.answers.restore import choices, constraints, deferred, failures, goals, notes, results, work, worktree
from sessionmem.answers.restore.history import PLAIN, History
from sessionmem.answers.restore.lineage import Lineage
from sessionmem.answers.restore.packet import Heading, Line, Packer, Packet
from sessionmem.answers.restore.plans import Plans
from sessionmem.answers.restore.quoting import Quoter, fading
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.requests import Requests, RequestStatus
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.indexes.provenance import ProvenanceIndex
from sessionmem.model import Session, StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store, projects
from sessionmem.text import prose
from sessionmem.text.passages import passage

DEFAULT_BUDGET = 2000

_PROJECT_SESSIONS = 12
_SHORT_REF = 6
_RELATED = 8
_RELATED_LENGTH = 240
_QUERY_BOOST = 6
_TOPIC_BOOST = 0.8
_TITLES: dict[Heading, str] = {
    "lead-up": "What led up to the request",
    "plan": "Plan and criteria",
    "notes": "Pinned notes, which prove nothing done",
    "constraints": "Constraints",
    "earlier": "History, oldest first",
    "decisions": "Options that the user picked",
    "failed": "Failed",
    "progress": "The agent's latest words, oldest first",
    "work": "Work",
    "related": "On the query",
    "open": "Open",
}
_REQUEST_TITLES: dict[RequestStatus, str] = {
    "unfinished": "Current request, unfinished",
    "interrupted": "Last request, interrupted by the user",
    "failed": "Last request, cut short by an error",
    "answered": "Last request, answered",
    "replied": "Last request, replied to; no end of the turn seen",
    "gone on": "Last request seen; the agent replied, and has gone on working since",
}


def restore(
    workspace: Workspace,
    session: str | None = None,
    budget: int = DEFAULT_BUDGET,
    *,
    at: str | None = None,
    query: str | None = None,
    project: str | None = None,
) -> Packet:
    """See `Archive.restore`."""
    if budget < 1:
        raise UsageError(f"A budget of {budget} holds nothing. Give a number of tokens, such as {DEFAULT_BUDGET}.")
    if project is not None and (session or at):
        raise UsageError("A project's brief spans its sessions. Give either the project, or a session or ref.")
    store, lineage = workspace.store, Lineage(workspace.store)
    if not (session or at) and (pinned := notes.without_sessions(workspace, project or ".")):
        text, items = Packer(budget, _TITLES, cache(partial(_short_ref, store))).pack(pinned)
        warnings = ("No session of this project is archived yet." + " No note fits the budget." * (not text),)
        return Packet(text=text, tokens=recall.tokens(text), budget=budget, session="", items=items, warnings=warnings)
    if project is not None:
        *older, target = _latest(store, project)[:_PROJECT_SESSIONS][::-1]
        for place, member in enumerate([*older, target]):
            lineage.add(member, inherit=place == 0)
    elif at:
        target, moment = _moment(store, at, session)
        lineage.add(target, at=moment)
    else:
        target = store.find_session(session) if session else _latest(store, ".")[0]
        lineage.add(target)
    provenance = read_provenance(workspace, Filters(as_of=lineage.moment))
    return _pack(workspace, provenance, target, lineage, budget, query=query, present=not at)


def resume(workspace: Workspace, session: Session, tail: Sequence[StoredEvent], deadline: float) -> Packet:
    """The packet for a live session, of which `tail` is not archived yet. See `PacketReader` for `deadline`."""
    lineage = Lineage(workspace.store)
    lineage.add(session, tail=tail)
    provenance = Provenance(workspace.projection(ProvenanceIndex), workspace.store)  # A hook never waits for it.
    return _pack(workspace, provenance, session, lineage, DEFAULT_BUDGET, deadline=deadline)


def _latest(store: Store, project: str) -> list[Session]:
    """The project's sessions, newest first; subagents only if it has no others."""
    try:
        found = [session for session in store.sessions(projects.resolve(store, project)) if session.events]
    except NotFoundError:
        if project != ".":
            raise
        found = []
    if not found:
        where = "this folder's project" if project == "." else repr(project)
        raise NotFoundError(f"No session of {where} is archived. Name one from `sessionmem sessions`, or ingest first.")
    return [session for session in found if session.relation != "subagent"] or found


def _moment(store: Store, ref: str, session: str | None) -> tuple[Session, StoredEvent]:
    event = store.event(ref)
    if event is None:
        raise NotFoundError(f"No event has the ref {ref!r}. `sessionmem show SESSION` gives a session's refs.")
    if session and store.find_session(session).id != event.session:
        raise UsageError(f"{event.ref} belongs to the session {event.session}. Name that one, or none.")
    return store.find_session(event.session), event


def _pack(
    workspace: Workspace,
    provenance: Provenance,
    session: Session,
    lineage: Lineage,
    budget: int,
    *,
    query: str | None = None,
    deadline: float | None = None,
    present: bool = True,
) -> Packet:
    if not lineage.parts:
        return Packet(text="", tokens=0, budget=budget, session=session.id, warnings=("The session holds nothing.",))
    reader = PacketReader(provenance, lineage, deadline)
    quoter = Quoter(reader)
    requests, goal = Requests(reader, quoter), goals.standing(reader)
    folder = next(filter(None, (event.cwd for event in reversed(reader.recent))), session.cwd)
    lines = _lines(History(reader, quoter, requests), goal, worktree.read(folder) if present else None)
    lines += notes.lines(provenance, session, lineage)
    for line in (line for line in lines if line.heading in ("earlier", "decisions")):
        line.value *= 1 + _TOPIC_BOOST * len(line.terms & requests.topic) / max(len(line.terms), 1)
    if query and (asked := prose.topic(query)):
        for line in lines:
            line.value *= 1 + _QUERY_BOOST * len(line.terms & asked) / len(asked)
        lines += _related(workspace, reader, quoter, query, {part.session.id for part in lineage.parts})
    titles = dict(_TITLES)
    titles["request"], titles["goal"] = _REQUEST_TITLES[requests.status], goal.title if goal else ""
    text, items = Packer(budget, titles, cache(partial(_short_ref, workspace.store))).pack(lines)
    warnings = () if text else (f"Nothing of the session fits a budget of {budget} tokens.",)
    return Packet(
        text=text, tokens=recall.tokens(text), budget=budget, session=session.id, items=items, warnings=warnings
    )


def _lines(history: History, goal: goals.Goal | None, tree: worktree.Worktree | None) -> list[Line]:
    reader, quoter, requests = history.reader, history.quoter, history.requests
    plans = Plans(reader, quoter, requests)
    lines = [*(goal.lines(quoter) if goal else ()), *plans.lines()]
    lines += list(requests.lines(given={line.ref for line in lines}))
    given = {line.ref for line in lines if line.heading != "plan"}
    # The rules of an answered request are repeated, so that they do not read as finished.
    repeated = PLAIN if requests.finished else (*PLAIN, "constraints")
    findings = (line for part in (constraints, failures, choices, deferred) for line in part.lines(history))
    merged = history.merged(findings)
    lines += (line for line in merged if not (line.quoted and line.ref in given and line.heading in repeated))
    return [*lines, *plans.steps, *work.lines(reader, quoter, tree), *results.lines(reader, quoter, requests.topic)]


def _related(
    workspace: Workspace, reader: PacketReader, quoter: Quoter, query: str, sessions: set[str]
) -> Iterator[Line]:
    """The best hits for the query, among the events that the packet covers."""
    from sessionmem.answers.search.routing import ranking

    hits = [
        hit
        for name in sorted(sessions)
        for hit in ranking(workspace, query, Filters(session=name), 3 * _RELATED, "lexical").hits
    ]
    hits = sorted((hit for hit in hits if reader.holds(hit.event.ref)), key=lambda hit: -hit.coverage)
    for place, hit in enumerate(hits[:_RELATED]):
        event = reader.event(hit.event.ref)
        speaker = "agent" if event.kind == "assistant" else event.kind
        line = quoter.fact("related", f"{speaker}:", passage(event.text, query, _RELATED_LENGTH), event.ref, 0)
        line.value, line.quoted = 70 * hit.coverage * fading(place, 2), True
        yield line


def _short_ref(store: Store, ref: str) -> str:
    """The ref's beginning, if no other ref begins so."""
    try:
        found = store.event(ref[:_SHORT_REF])
    except UsageError:
        return ref
    return ref[:_SHORT_REF] if found is None or found.ref == ref else ref
