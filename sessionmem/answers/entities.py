"""`entities`: the things that sessions deal with, merged across sessions and filtered."""

from collections.abc import Mapping

from msgspec import Struct

from sessionmem.answers import notes
from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.derive.annotations import Title
from sessionmem.derive.entities import KINDS, Lifecycle, merged
from sessionmem.derive.work import Transition
from sessionmem.derive.work.skills import bare
from sessionmem.errors import UsageError
from sessionmem.model import Event, Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.pins import Pin
from sessionmem.text.passages import passage

_LISTED_EVIDENCE, _FULL_EVIDENCE = 3, 200
_PASSAGE = 240


class Entity(Struct, frozen=True, kw_only=True):
    """One thing and its lifecycle. A skill, tool or MCP server has the highest state it reached; others, the last."""

    kind: str
    name: str
    state: str
    evidence: tuple[Event, ...]  # the present state's first; for an entity asked for by name, every transition's
    transitions: tuple[Transition, ...]
    sessions: tuple[str, ...]
    project: str | None  # null for what is not bound to one
    time: str | None  # of the last transition
    count: int  # runs, calls, loads, edits or occurrences
    failures: int
    detail: str | None = None  # an error's message, a check's summary, a commit's files, a reason, an idea's topic
    standing: str | None = None  # of a decision
    declined: bool = False  # a skill that was read and then set aside
    completed: bool | None = None  # whether all steps of an applied skill were run; null if they cannot be seen
    lead: bool = False  # an idea that the inbox leaves out, since it may be none
    left_out: tuple[str, ...] = ()
    id: str | None = None  # of a decision, for `trace`, `graph` or `correct`; of an idea, for `review` or `resume`
    title: Title | None = None  # of a decision that a model found
    pin: Pin | None = None  # if it is a pinned note, and not read from a transcript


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
    provenance = read_provenance(workspace, filters)
    pinned = {pin.id: pin for pin in notes.passing(workspace.store, filters or Filters()) if pin.kind in kinds}
    each = [*notes.lifecycles(provenance, pinned.values()), *provenance.lifecycles(kinds)]
    every = merged(sorted(each, key=lambda one: (one.kind == "idea" and one.transitions[0].time) or ""))
    found = [one for one in _named(every, name) if state is None or _is_in(one, state)]
    found.sort(key=lambda one: (one.current != "available", one.transitions[-1].time or ""), reverse=True)
    by_kind = {each: own for each in kinds if (own := [one for one in found if one.kind == each])}
    cited = (_FULL_EVIDENCE if name else _LISTED_EVIDENCE) if evidence else 0
    listed = (_entity(provenance, one, cited, pinned) for own in by_kind.values() for one in own[:limit])
    return Entities(entities=tuple(listed), total={each: len(own) for each, own in by_kind.items()})


def _kinds(kind: str | None, state: str | None) -> list[str]:
    spelled = (kind or "").lower().replace("-", "_").replace(" ", "_").removesuffix("s")
    kinds = [each for each in KINDS if kind in (None, each) or each == {"mcp": "mcp_server"}.get(spelled, spelled)]
    if not kinds:
        raise UsageError(f"{kind!r} is no kind of entity. Choose from {', '.join(KINDS)}.")
    states = dict.fromkeys(name for each in kinds for name in KINDS[each].states)
    if state is not None and state not in states:
        raise UsageError(
            f"{state!r} is no state of {'a ' + kinds[0] if kind else 'any entity'}. Choose from {', '.join(states)}."
        )
    return [each for each in kinds if state is None or state in KINDS[each].states]


def _named(lifecycles: list[Lifecycle], name: str | None) -> list[Lifecycle]:
    if name is None:
        return lifecycles
    wanted = name.casefold()
    whole = [lifecycle for lifecycle in lifecycles if lifecycle.name.casefold() == wanted]
    whole = whole or [one for one in lifecycles if one.kind == "skill" and one.key.casefold() == bare(wanted)]
    return whole or [lifecycle for lifecycle in lifecycles if wanted in _words(lifecycle).casefold()]


def _words(lifecycle: Lifecycle) -> str:
    return f"{lifecycle.name}\n{lifecycle.title.text}" if lifecycle.title else lifecycle.name


def _is_in(lifecycle: Lifecycle, state: str) -> bool:
    return state in (lifecycle.current, lifecycle.standing) or (state == "declined" and lifecycle.declined)


def _entity(provenance: Provenance, lifecycle: Lifecycle, cited: int, pinned: Mapping[str, Pin]) -> Entity:
    pin = next(
        (pinned[step.refs[0]] for step in lifecycle.transitions[:1] if step.refs and step.refs[0] in pinned), None
    )
    newest_first = lifecycle.transitions[::-1]
    newest_first.sort(key=lambda transition: transition.state != lifecycle.current)
    refs = list(dict.fromkeys(ref for transition in newest_first for ref in transition.refs))[:cited]
    events = filter(None, (provenance.event(ref.partition(".")[0]) for ref in refs))
    quoted = [event.cite(passage(event.text, lifecycle.name, _PASSAGE)) for event in events]
    quoted += [pinned[ref].cite() for ref in lifecycle.refs if ref in pinned] if pinned else []
    same = ("kind", "name", "project", "count", "failures", "detail", "standing", "declined", "completed", "left_out")
    return Entity(
        **{name: getattr(lifecycle, name) for name in same},
        id=lifecycle.key if lifecycle.kind in ("decision", "idea") else None,
        lead=lifecycle.is_lead,
        state=lifecycle.current,
        title=lifecycle.title,
        pin=pin,
        evidence=tuple(quoted),
        transitions=tuple(lifecycle.transitions),
        sessions=tuple(lifecycle.sessions),
        time=lifecycle.transitions[-1].time,
    )
