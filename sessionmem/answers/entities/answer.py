"""Listing entities, merged across sessions and filtered."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.entities import done, said
from sessionmem.answers.entities.life import KINDS, LADDER, STATES, EntityKind, Life
from sessionmem.answers.filters import Filters
from sessionmem.derive.corrections import NOTE_KIND, Corrections
from sessionmem.derive.work import Commit, Transition, Work
from sessionmem.errors import UsageError
from sessionmem.indexes.dialogue import DialogueCache
from sessionmem.indexes.work import WorkCache
from sessionmem.model import Event, Result, Session
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store
from sessionmem.text.passages import passage

_CLIMBING: frozenset[EntityKind] = frozenset({"skill", "tool", "mcp_server"})
_SPOKEN: frozenset[EntityKind] = frozenset({"goal", "task", "constraint"})
_LISTED_EVIDENCE, _FULL_EVIDENCE = 3, 200
_PASSAGE = 240
CORRECTED = "corrected by the user"


class Entity(Struct, frozen=True, kw_only=True):
    """One thing and its lifecycle. A skill, tool or MCP server has the highest state it reached; others, the last."""

    kind: EntityKind
    name: str
    state: str
    evidence: tuple[Event, ...]  # the present state's first; for an entity asked for by name, every transition's
    transitions: tuple[Transition, ...]
    sessions: tuple[str, ...]
    project: str | None  # null for what is not bound to one
    time: str | None  # of the last transition
    count: int  # runs, calls, loads, edits or occurrences
    failures: int
    detail: str | None = None  # an error's message, a check's summary, a commit's files, a decision's reason
    standing: str | None = None  # of a decision
    declined: bool = False  # a skill that was read and then set aside
    completed: bool | None = None  # whether all steps of an applied skill were run; null if they cannot be seen
    left_out: tuple[str, ...] = ()


class Entities(Result, frozen=True, kw_only=True):
    """Entities by kind, the most recently active first. `total` counts them before the limit."""

    entities: tuple[Entity, ...]
    total: dict[str, int]


def entities(
    workspace: Workspace,
    kind: str | None = None,
    filters: Filters | None = None,
    *,
    state: str | None = None,
    name: str | None = None,
    limit: int | None = None,
    evidence: bool = True,
) -> Entities:
    """The entities of the sessions that pass the filters, at most `limit` of each kind.

    `name` is a whole name, or failing that a part of one. Without `evidence` only the transitions cite events.
    """
    kinds = _kinds(kind, state)
    if limit is not None and limit < 1:
        raise UsageError(f"A limit of {limit} shows nothing. Give 1 or more.")
    lives = _named(_merged(_lives(workspace, kinds, filters or Filters())), name)
    lives = [life for life in lives if state is None or _is_in(life, state)]
    lives.sort(key=lambda life: (life.current != "available", life.transitions[-1].time or ""), reverse=True)
    by_kind = {each: found for each in kinds if (found := [life for life in lives if life.kind == each])}
    cited = (_FULL_EVIDENCE if name else _LISTED_EVIDENCE) if evidence else 0
    return Entities(
        entities=tuple(_entity(workspace.store, life, cited) for found in by_kind.values() for life in found[:limit]),
        total={each: len(found) for each, found in by_kind.items()},
    )


def _kinds(kind: str | None, state: str | None) -> list[EntityKind]:
    spelled = (kind or "").lower().replace("-", "_").replace(" ", "_").removesuffix("s")
    kinds = [each for each in KINDS if kind is None or each == ("mcp_server" if spelled == "mcp" else spelled)]
    if not kinds:
        raise UsageError(f"{kind!r} is no kind of entity. Choose from {', '.join(KINDS)}.")
    states = dict.fromkeys(name for each in kinds for name in STATES[each])
    if state is not None and state not in states:
        raise UsageError(
            f"{state!r} is no state of {'a ' + kinds[0] if kind else 'any entity'}. Choose from {', '.join(states)}."
        )
    return [each for each in kinds if state is None or state in STATES[each]]


def _lives(workspace: Workspace, kinds: Sequence[EntityKind], filters: Filters) -> Iterator[Life]:
    """Each session's lives, oldest session first and as the user has corrected them."""
    store = workspace.store
    corrections = Corrections(store.notes(NOTE_KIND))
    commits: dict[str | None, list[Commit]] = {}
    needs_work = set(kinds) - {"task", "constraint", "decision"}
    for session in sorted(filters.sessions(store), key=lambda session: (session.started or "", session.id)):
        work = workspace.projection(WorkCache).session(store, session.id) if needs_work else Work()
        earlier = commits.setdefault(session.project, [])
        for life in _of_session(workspace, session, work, kinds, earlier):
            life.sessions, life.project = [session.id], None if life.kind in _CLIMBING else session.project
            if _survives(life, corrections):
                yield life
        earlier += work.commits
    if "decision" in kinds:
        from sessionmem.answers.trace import decisions

        yield from map(said.decided, decisions(workspace, filters))


def _of_session(
    workspace: Workspace, session: Session, work: Work, kinds: Sequence[EntityKind], earlier: list[Commit]
) -> Iterator[Life]:
    store = workspace.store
    for kind, build in done.BUILDERS.items():
        if kind in kinds:
            yield from build(work)
    if "commit" in kinds:
        yield from done.commits(work, earlier)
    if _CLIMBING.intersection(kinds):
        usages = workspace.projection(WorkCache).usages(store, session.id, work)
        yield from (done.used(usage) for usage in usages if usage.kind in kinds)
    if _SPOKEN.intersection(kinds):
        dialogues = list(workspace.projection(DialogueCache).all(store, [session.id]))
        if "goal" in kinds:
            yield from said.goals(store, dialogues, work)
        if "task" in kinds:
            yield from said.tasks(store, session.id, (dialogue for _, dialogue in dialogues))
        if "constraint" in kinds:
            yield from said.constraints(store, (dialogue for _, dialogue in dialogues))


def _survives(life: Life, corrections: Corrections) -> bool:
    """Apply the user's word to one session's life. False if they said that there is no such thing."""
    refs = [ref for transition in life.transitions for ref in transition.refs]
    correction = corrections.get(life.kind, refs, life.name) if corrections else None
    if correction is None:
        return True
    if correction.summary:
        life.key, life.name = life.key or life.name, correction.summary
    if correction.state or correction.judgement == "confirmed":
        rule = CORRECTED if correction.state else "confirmed by the user"
        life.state = correction.state or life.current
        life.transitions.append(Transition(life.state, rule, (correction.target,), correction.time))
    return correction.judgement != "rejected"


def _merged(lives: Iterator[Life]) -> list[Life]:
    merged: dict[tuple[str, str | None, str], Life] = {}
    for life in lives:
        known = merged.setdefault((life.kind, life.project, life.key or life.name), life)
        if known is not life:
            _absorb(known, life)
    return list(merged.values())


def _absorb(known: Life, later: Life) -> None:
    """Continue a life with what a later session did."""
    moves = later.transitions
    if known.kind in _CLIMBING:
        moves = [move for move in moves if move.state != "available" or move.rule == CORRECTED]
        if _height(later) >= _height(known):
            known.state, known.declined = later.current, later.declined
            known.completed, known.left_out = later.completed, later.left_out
    elif known.kind == "file" and later.current == "read":
        moves = []
    else:
        moves = [move for move in moves if known.kind != "file" or move.state != "read"]
        if known.kind == "constraint" and moves[0].state == "stated":
            moves = [replace(moves[0], state="repeated", rule="the user said it again"), *moves[1:]]
        known.state = later.state
    known.transitions += moves
    known.count += later.count
    known.failures += later.failures
    known.detail = later.detail or known.detail
    known.sessions += [session for session in later.sessions if session not in known.sessions[-1:]]


def _height(life: Life) -> int:
    return LADDER.index(life.current) if life.current in LADDER else 0


def _named(lives: list[Life], name: str | None) -> list[Life]:
    if name is None:
        return lives
    wanted = name.casefold()
    whole = [life for life in lives if life.name.casefold() == wanted]
    return whole or [life for life in lives if wanted in life.name.casefold()]


def _is_in(life: Life, state: str) -> bool:
    return state in (life.current, life.standing) or (state == "declined" and life.declined)


def _entity(store: Store, life: Life, cited: int) -> Entity:
    newest_first = life.transitions[::-1]
    newest_first.sort(key=lambda transition: transition.state != life.current)
    refs = list(dict.fromkeys(ref for transition in newest_first for ref in transition.refs))[:cited]
    events = filter(None, (store.event(ref.partition(".")[0]) for ref in refs))
    return Entity(
        kind=life.kind,
        name=life.name,
        state=life.current,
        evidence=tuple(event.cite(passage(event.text, life.name, _PASSAGE)) for event in events),
        transitions=tuple(life.transitions),
        sessions=tuple(life.sessions),
        project=life.project,
        time=life.transitions[-1].time,
        count=life.count,
        failures=life.failures,
        detail=life.detail,
        standing=life.standing,
        declined=life.declined,
        completed=life.completed,
        left_out=life.left_out,
    )
