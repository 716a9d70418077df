"""Deriving lifecycles, and what the user's corrections do to them and to the work that they consist of."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sessionmem.derive.corrections import CONFIRMED, CORRECTED, Correction, Corrections
from sessionmem.derive.entities import KINDS, Lifecycle
from sessionmem.derive.records import DerivedSession
from sessionmem.derive.work import Transition
from sessionmem.derive.work.links import Amendments


def lifecycles(session: DerivedSession, kinds: Iterable[str]) -> Iterator[Lifecycle]:
    """The session's lifecycles of some kinds. A kind that this release does not know has none."""
    for kind in filter(None, map(KINDS.get, kinds)):
        work = session.observed.get(kind.name)
        for lifecycle in kind.lifecycles(replace(session, work=work) if work else session):
            lifecycle.kind = kind.name
            if (kind.name, lifecycle.key or lifecycle.name) not in session.rejected:
                yield lifecycle


def amendments(found: Sequence[Lifecycle], corrections: Corrections, but: str = "") -> Amendments:
    """What the corrections change in the actions of these lifecycles, `but` for the states of one kind.

    A correction on an action's own event is about that action: one run of a check, one edit of a file. One on other
    evidence, such as the push of a commit, is about all of the entity's actions in the session.
    """
    acting = {(lifecycle.kind, action.ref) for lifecycle in found for action in lifecycle.actions}
    changes: dict[tuple[object, ...], Mapping[str, object] | None] = {}
    for lifecycle in found:
        kind, name, own = lifecycle.kind, lifecycle.name, {action.ref for action in lifecycle.actions}
        other = [ref for ref in lifecycle.refs if ref not in own]
        other = [ref for ref in other if (kind, ref) not in acting or corrections.names(kind, ref, name)]
        for action in lifecycle.actions:
            correction = corrections.get(kind, [action.ref, *other], name)
            if correction and correction.judgement == "rejected":
                changes[action.identity] = None
            elif correction and correction.state and kind != but and (fields := KINDS[kind].restate(correction.state)):
                changes[action.identity] = fields
    return changes


def rejected(found: Iterable[Lifecycle], corrections: Corrections) -> set[tuple[str, str]]:
    """The kinds and keys of those that the user rejected. They are not listed, whatever remains of their actions."""
    judged = ((one, _correction(one, corrections)) for one in found)
    return {(one.kind, one.key or one.name) for one, said in judged if said and said.judgement == "rejected"}


def corrected(found: Iterable[Lifecycle], corrections: Corrections) -> Iterator[Lifecycle]:
    """The lifecycles as the user has named and judged them."""
    for lifecycle in found:
        correction = _correction(lifecycle, corrections) if corrections else None
        if correction is None:
            yield lifecycle
        elif correction.judgement != "rejected":
            yield _with(lifecycle, correction)


def _correction(lifecycle: Lifecycle, corrections: Corrections) -> Correction | None:
    refs = [*lifecycle.refs, *(action.ref for action in lifecycle.actions)]
    return corrections.get(lifecycle.kind, refs, lifecycle.name)


def _with(lifecycle: Lifecycle, correction: Correction) -> Lifecycle:
    if correction.summary:
        lifecycle.key, lifecycle.name = lifecycle.key or lifecycle.name, correction.summary
    if correction.state or correction.judgement == "confirmed":
        state, steps = correction.state or lifecycle.current, lifecycle.transitions
        step = Transition(state, CORRECTED if correction.state else CONFIRMED, (correction.target,), correction.time)
        earlier_runs = list(dict.fromkeys(action.ref for action in lifecycle.actions))[:-1]
        if correction.target in earlier_runs and KINDS[lifecycle.kind].restate(state):  # Later runs have their own.
            steps.insert(next((n + 1 for n, one in enumerate(steps) if correction.target in one.refs), 1), step)
        else:
            lifecycle.state, lifecycle.transitions = state, [*steps, step]
    return lifecycle
