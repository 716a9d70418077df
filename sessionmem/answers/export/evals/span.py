"""The part of a session that a case is made of: from the request to the check."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals.history import Histories, History
from sessionmem.answers.export.job import Job
from sessionmem.answers.export.tasks import SolvedTask
from sessionmem.derive.work import A, Action, Check, Commit, Edit, Position, Work, between, is_outside, paths, shell
from sessionmem.model import StoredEvent


@dataclass(frozen=True)
class Span:
    job: Job
    task: SolvedTask
    check: Check
    histories: Histories

    @property
    def work(self) -> Work:
        """The whole session's."""
        return self.task.work

    @property
    def history(self) -> History:
        return self.histories.of(self.task.session, self.check.checkout)

    def within(self, actions: Sequence[A]) -> list[A]:
        """Those of the span that lie in the check's checkout."""
        own = between(actions, (self.task.events[0].id, -1), self.check.place)
        return [
            one for one in own if one.checkout == self.check.checkout and not is_outside(getattr(one, "folder", ""))
        ]

    @cached_property
    def tried(self) -> list[Edit]:
        """Every edit in the repository."""
        own = between(self.work.edits, (self.task.events[0].id, -1), self.check.place)
        if any(edit.checkout != self.check.checkout and not is_outside(edit.path) for edit in own):
            raise UnfitError("its edits and its check lie in different checkouts")
        return [edit for edit in own if not is_outside(edit.path)]

    @cached_property
    def edits(self) -> list[Edit]:
        """Without those that git had taken back by the check. One that a patch undid stays, and so does that patch."""
        reverts = {revert.place for revert in self.within(self.work.reverts)}
        return [edit for edit in self.tried if edit.reverted_at not in reverts]

    @cached_property
    def commits(self) -> list[Commit]:
        """Those that took its edits, then or later."""
        return self.history.commits_of(self.edits)

    @cached_property
    def root(self) -> str:
        """The folder that the actions' paths start from."""
        return self.check.checkout or paths.normal(self.task.session.cwd or "")

    @cached_property
    def commands(self) -> dict[Position, shell.ShellStep]:
        """The simple commands that ran before the check."""
        events = (event for event in self.task.events if event.kind == "command" and event.is_evidence)
        steps = (((event.id, step.number), step) for event in events for step in self.steps(event))
        return {place: step for place, step in steps if place < self.check.place and step.ran}

    def event(self, action: Action) -> StoredEvent:
        if (event := self.job.store.event(action.ref)) is None:
            raise UnfitError("one of its events is no longer there")
        return event

    def steps(self, event: StoredEvent) -> list[shell.ShellStep]:
        cwd = paths.normal(event.cwd) if event.cwd else self.root
        return [
            shell.ShellStep(event, n, one, self.root, cwd, event.output)
            for n, one in enumerate(shell.parse(event.call))
        ]

    def path(self, event: StoredEvent, name: str) -> str:
        """A path in an event, from `root`."""
        return paths.relative(self.root, paths.under(paths.normal(event.cwd) if event.cwd else self.root, name))
