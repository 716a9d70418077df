"""Commands, one for each program and subcommand."""

from collections.abc import Iterator

from sessionmem.derive import grouped
from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    for name, runs in grouped(session.work.runs, lambda run: run.name).items():
        command = Lifecycle(name, count=len(runs), failures=sum(run.ok is False for run in runs), actions=[*runs])
        for run in runs:
            if run.ok is None:
                command.move("unknown", "no exit code of its own was recorded", run)
            elif run.ok:
                command.move("succeeded", "it exited with 0", run)
            else:
                command.move("failed", "it exited with an error", run)
        yield command


COMMAND = EntityKind(
    name="command",
    states=("succeeded", "failed", "unknown"),
    lifecycles=_lifecycles,
    restate=lambda state: {"ok": {"succeeded": True, "failed": False}.get(state)},
    order=8,
)
