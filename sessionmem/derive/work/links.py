"""Linking a session's actions: which edits were undone or committed, errors resolved and claims backed."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from sessionmem.derive.work import (
    A,
    Action,
    Check,
    Error,
    Inner,
    Run,
    Work,
    between,
    by_place,
    ci,
    claims,
    is_code,
    logs,
    paths,
)
from sessionmem.derive.work.edits import imports as imports_of
from sessionmem.derive.work.history import traced
from sessionmem.derive.work.tree import Tree

Amendments = Mapping[tuple[object, ...], Mapping[str, object] | None]
"""What the user corrected, by `Action.identity`: new values for some fields, or None if there was no such action."""

_LAUNCHERS = frozenset({"go run", "cargo run", "dotnet run", "swift run"})
_HEAD_LINES = 40
_NEARBY_RUNS = 40  # A command that works again only much later was not fixed by all that lay between.


def link(work: Work, amendments: Amendments | None = None, branch: str | None = None) -> Work:
    """One session's work with all links computed afresh. Amendments are applied first, so verdicts rest on them."""

    def amended(actions: Iterable[A]) -> Iterator[A]:
        for action in actions:
            if not amendments or action.identity not in amendments:
                yield action
            elif (fields := amendments[action.identity]) is not None:
                yield replace(action, **fields)

    observed = work
    work = traced(Work.of(amended(work.actions())) if amendments else work, branch)
    seen = logs.with_results([check for check in observed.checks if check.kind != "run"], work.logs)
    found = [*(ci.with_commits(check, work) if check.kind == "ci" else check for check in seen), *_trials(observed)]
    tree, checks = Tree(work), _with_history(sorted(amended(found), key=by_place), work)
    work = replace(work, edits=tree.edits(), commits=tree.commits(), checks=checks)
    failed = {check.place for check in checks if check.outcome == "failed"}
    errors = (error for error in work.errors if error.source != "check" or error.place in failed)
    return replace(
        work,
        errors=tuple(_resolved(error, _success(error, work)) for error in errors),
        claims=tuple(amended(claims.judged(claim, work) for claim in work.claims)),
    )


def _trials(work: Work) -> Iterator[Check]:
    """Runs of the project's programs that serve as checks: the session edited the program, or saw it fail."""
    first_edit = {edit.path: edit for edit in reversed(work.edits) if not paths.is_outside(edit.path)}
    known = {check.place for check in work.checks if check.kind != "run"}
    failed: set[tuple[str, ...]] = set()
    for run in work.runs:
        if run.ok is None or run.place in known or "--help" in run.words or not (run.script or run.name in _LAUNCHERS):
            continue
        failed.update([] if run.ok else [run.words])
        edit = first_edit.get(run.script or "")
        if run.words in failed or (edit and edit.precedes(run)):
            yield Check(
                **run.at,
                checkout=run.checkout,
                command=" ".join(run.words),
                runner=run.name,
                kind="run",
                outcome="passed" if run.ok else "failed",
                rule="it exited with 0" if run.ok else "it exited with an error",
                targets=(run.script,) if run.script else (),
                filters=run.words[1:],
            )


def _scope(check: Check) -> tuple[object, ...]:
    return check.runner, check.folder, check.targets, check.filters


def _includes(wide: Check, narrow: Check) -> bool:
    """Whether a pass of `wide` means that `narrow` would pass."""
    if _scope(wide) == _scope(narrow):
        return True
    if wide.kind != narrow.kind or wide.kind == "run" or wide.topics or narrow.topics:
        return False
    if wide.filters:
        return bool(narrow.failures) and all(
            any(part.strip("^$") in name for text in wide.filters for part in text.split("|"))
            for name in narrow.failures
        )
    if wide.runner != narrow.runner and wide.kind != "test":
        return False
    if not wide.targets:
        return paths.covers([wide.folder], narrow.folder) or wide.folder == narrow.folder
    return all(paths.covers(wide.targets, target) for target in narrow.targets or [narrow.folder])


def _module(path: str) -> str:
    return path.removesuffix(".py")  # `unittest` names a file without it.


def _with_history(checks: list[Check], work: Work) -> tuple[Check, ...]:
    changes = sorted(action.place for action in (*filter(is_code, work.edits), *work.reverts))
    imported: dict[str, list[str]] = {}
    for read in work.reads:
        imported.setdefault(_module(read.path), []).extend(read.imports)
    for edit in work.edits:
        if paths.is_test(edit.path):
            imported.setdefault(_module(edit.path), []).extend(imports_of(edit.added[:_HEAD_LINES]))
    failing: dict[tuple[object, ...], Check] = {}
    known: dict[tuple[object, ...], tuple[Inner, ...]] = {}  # A cut output hides what an earlier run showed.
    found = []
    for check in checks:
        inner = known[_scope(check)] = tuple(dict.fromkeys([*check.inner, *known.get(_scope(check), ())]))
        first = failing.get(_scope(check))
        imports = tuple(dict.fromkeys(word for target in check.targets for word in imported.get(_module(target), ())))
        tree = bisect_left(changes, check.place)
        found.append(replace(check, failing_since=first and first.event, tree=tree, imports=imports, inner=inner))
        if check.outcome == "failed":
            failing.setdefault(_scope(check), check)
        elif check.passed:
            failing = {scope: failed for scope, failed in failing.items() if not _includes(check, failed)}
    return tuple(found)


def _success(error: Error, work: Work) -> Action | None:
    """The first later success of the thing that failed."""
    if error.source == "check":
        start = bisect_left(work.checks, error.place, key=by_place)
        failed = work.checks[start]
        return next((check for check in work.checks[start:] if check.passed and _includes(check, failed)), None)
    if error.source == "patch":
        return next((e for e in between(work.edits, error.place)[:_NEARBY_RUNS] if e.path in error.paths), None)
    if error.source == "tool":
        later = between(work.tools, error.place)[:_NEARBY_RUNS]
        return next((call for call in later if call.ok and call.name == error.command and call.name != "read"), None)
    start = bisect_left(work.runs, error.place, key=by_place)
    if start == len(work.runs) or work.runs[start].place != error.place:
        return None
    failed_run = work.runs[start]
    return next((run for run in work.runs[start + 1 :][:_NEARBY_RUNS] if run.ok and _repeats(run, failed_run)), None)


def _resolved(error: Error, success: Action | None) -> Error:
    return replace(error, resolved_by=success and success.ref, resolved_at=success and success.place)


def _repeats(run: Run, failed: Run) -> bool:
    """Whether it is the failed command again, perhaps with other flags."""
    plain, earlier = ({word for word in each.words if not word.startswith("-")} for each in (run, failed))
    return run.name == failed.name and len(plain & earlier) * 2 > len(earlier)
