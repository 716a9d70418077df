"""Skills, tools and MCP servers, which climb one ladder. Across sessions each has the highest rung it reached."""

from collections.abc import Iterator

from sessionmem.derive.corrections import CORRECTED
from sessionmem.derive.entities.lifecycle import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession
from sessionmem.derive.work import LADDER


def _kind(name: str, order: int, *states: str) -> EntityKind:
    def lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
        for usage in session.usages:
            if usage.kind == name:
                yield Lifecycle(
                    usage.name,
                    transitions=list(usage.transitions),
                    state=usage.state,
                    count=usage.calls,
                    failures=usage.failures,
                    declined=usage.declined,
                    completed=usage.completed,
                    left_out=usage.left_out,
                )

    return EntityKind(
        name=name, states=(*LADDER, *states), lifecycles=lifecycles, merge=_merge, per_project=False, order=order
    )


def _merge(known: Lifecycle, later: Lifecycle) -> None:
    if _height(later) >= _height(known):
        known.state, known.declined = later.current, later.declined
        known.completed, known.left_out = later.completed, later.left_out
    known.transitions += [move for move in later.transitions if move.state != "available" or move.rule == CORRECTED]


def _height(lifecycle: Lifecycle) -> int:
    return LADDER.index(lifecycle.current) if lifecycle.current in LADDER else 0


SKILL, TOOL, MCP_SERVER = _kind("skill", 5, "declined"), _kind("tool", 6), _kind("mcp_server", 7)
