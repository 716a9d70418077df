"""Errors, one for each signature."""

from collections.abc import Iterator

from sessionmem.derive import grouped
from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.graph import Link, edit_node, link, node
from sessionmem.derive.records import DerivedSession


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    work = session.work
    by_ref = {action.ref: action for action in (*work.runs, *work.tools, *work.edits, *work.checks)}
    for signature, errors in grouped(work.errors, lambda error: error.signature).items():
        times = len(errors)
        met = Lifecycle(signature, count=times, failures=times, detail=errors[-1].message, actions=[*errors])
        for error, following in zip(errors, [*errors[1:], None], strict=True):
            again = bool(met.transitions) and met.current != "open"
            met.move("open", "it came back" if again else f"`{error.command[:80]}` failed", error)
            success = by_ref.get(error.resolved_by or "")
            if success and (following is None or success.precedes(following)):
                if error.fixed_by:
                    met.move("fixed", "after these changes, what had failed succeeded", success, *error.fixed_by)
                else:
                    met.move("cleared", "what had failed succeeded, with no change to be seen", success)
        yield met


def _edges(session: DerivedSession) -> Iterator[Link]:
    edits = grouped(session.work.edits, lambda edit: edit.ref)
    for error in session.work.errors:
        for edit in (edit for ref in error.fixed_by for edit in edits.get(ref, ())):
            yield from link(node("error", error, error.message), "fixed_by", edit_node(edit))


ERROR = EntityKind(name="error", states=("open", "fixed", "cleared"), lifecycles=_lifecycles, edges=_edges, order=10)
