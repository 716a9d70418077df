"""Joining what was chosen with what was then done: a choice, its edits, their checks and their commit."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sessionmem.derive import grouped
from sessionmem.derive.corrections import Corrections
from sessionmem.derive.decisions.owning import Owners
from sessionmem.derive.dialogue import Choice, Quote, Rule, joined
from sessionmem.derive.reader.naming import numbered
from sessionmem.derive.reader.network import shipped
from sessionmem.derive.records import DerivedEpisode, LinkedDecision
from sessionmem.derive.work import A, Action, Commit, Edit, Revert, Run, Work, between, is_prose, is_test
from sessionmem.derive.work.relevance import verdict
from sessionmem.text import prose

_END = 2**62
_LONGEST_LEAD_UP = 4  # turns
_IDLE_RULES = ("veto", "suggestion", "remark")
_ALTERING = re.compile(
    "add|apply|create|delete|deploy|disable|enable|install|link|migrate|pin|remove|rename|set|uninstall|update|upgrade"
    "|chmod|chown|config|crontab|ln|tag"
)


class Linker:
    """Links the choices of some consecutive episodes of one session to their work."""

    def __init__(self, episodes: Sequence[DerivedEpisode], corrections: Corrections) -> None:
        self.session, self._corrections = episodes[0].session, corrections
        self.dialogue = joined([episode.dialogue for episode in episodes])
        self._homes = [episode.id for episode in episodes for _ in episode.dialogue.turns]
        self._starts = [turn.start for turn in self.dialogue.turns]
        actions = (action for e in episodes for action in (*e.work.actions(), *e.delegated.actions(), *e.later_commits))
        self.work = Work.of(dict.fromkeys(actions))
        self.owners = Owners(self.dialogue, self.work)
        self.turn = self.owners.turn
        self._edits = sorted((edit for batch in self.owners.batches for edit in batch), key=lambda edit: edit.place)

    def decisions(self) -> list[LinkedDecision]:
        """One for each choice, and for each plain request that led to edits which no choice accounts for."""
        if not self._starts:
            return []
        found = [self.follow(choice) for choice in self.dialogue.decisions]
        found = [self._withdrawn(decision) for decision in (*found, *self._requests(found))]
        merged = {decision.withdrawal for decision in found}
        kept = [one for one in found if one.choice not in merged or one.edits or one.correction]
        return sorted(kept, key=lambda decision: decision.place)

    def follow(self, choice: Choice, edits: Sequence[Edit] | None = None) -> LinkedDecision:
        """A choice with the talk before it and the edits, checks and commits that it led to."""
        if edits is None:
            edits = [] if choice.rule == "veto" else self.owners.edits(choice, shipped())
        edits = [edit for edit in edits if not edit.reverted_by] or edits
        choice = replace(choice, rule="veto") if choice.refuses and not (edits or choice.deferred) else choice
        turn, turns = self.turn(choice.made.event), self.dialogue.turns
        commands = [] if edits or choice.deferred else self._commands_of(choice, turn)
        begun, ended = (self.turn(edits[0].event), self.turn(edits[-1].event)) if edits else (turn, turn)
        opening, last = self._starts[self._opening(min(turn, begun))], edits[-1].event if edits else choice.made.event
        decision = LinkedDecision(
            session=self.session,
            episode=self._homes[begun],
            choice=choice,
            correction=self._corrections.get("decision", [choice.id]),
            lead_up=tuple(q for q in self.dialogue.requests if opening <= q.event <= min(choice.made.event, last)),
            attempts=tuple(q for q in self.dialogue.failures if opening <= q.event < min(last, self._end(begun))),
            go_ahead=turns[begun].said if begun > turn and turns[begun].agrees else None,
            report=turns[ended].reply if edits or not self._within(self._edits, turn) else None,
            edits=tuple(edits),
            commands=tuple(commands),
            files=tuple(dict.fromkeys([edit.path for edit in edits] + self._undone_files(commands))),
        )
        if commands:
            commits = [c for c in self._within(self.work.commits, turn) if c.event >= commands[0].event]
            return replace(decision, commits=tuple(commits[:1]))
        return self._checked(decision) if edits else decision

    def _requests(self, found: Sequence[LinkedDecision]) -> Iterator[LinkedDecision]:
        """The request before edits or a revert that no choice owns, and any that a user corrected as a decision."""
        owned, requests = {edit for decision in found for edit in decision.edits}, self.dialogue.requests
        taken = {decision.id for decision in found}
        left = grouped(
            (edit for edit in self._edits if edit not in owned),
            lambda edit: bisect_right(requests, edit.event, key=lambda said: said.event),
        )
        asked: dict[str, tuple[Quote, list[Edit]]] = {t.said.ref: (t.said, []) for t in self.dialogue.turns if t.said}
        asked |= {said.ref: (said, left.get(place, [])) for place, said in enumerate(requests, 1)}
        corrected = {one.target for one in self._corrections.of_kind("decision")} - taken
        explained = {command.ref for decision in found for command in decision.commands} | {e.ref for e in owned}
        reverting = {self.turn(r.event) for r in self.work.reverts if r.via == "revert" and r.ref not in explained}
        for ref, (said, edits) in asked.items():
            rule: Rule = "withdrawal" if self.turn(said.event) in reverting else "instruction"
            names = sorted(target for target in corrected if target.partition(".")[0] == ref)
            for name in names or ([numbered(ref, taken)] if edits or rule == "withdrawal" else []):
                yield self.follow(Choice(rule=rule, what=said, made=said, listed=False, name=name), edits)

    def _end(self, turn: int) -> int:
        return self._starts[turn + 1] if turn + 1 < len(self._starts) else _END

    def _within(self, actions: Sequence[A], turn: int) -> Sequence[A]:
        return between(actions, (self._starts[turn], -1), (self._end(turn), -1))

    def _opening(self, turn: int) -> int:
        """The first turn of the talk that led to this one: the one after the last finished piece of work."""
        first = turn
        while first > 0 and turn - first < _LONGEST_LEAD_UP and self._leads_on(first - 1):
            first -= 1
        return first

    def _leads_on(self, turn: int) -> bool:
        """Whether the next turn is of the same episode, and this one finished no piece of work."""
        checks = self._within(self.work.checks, turn)
        changed = any(not edit.reverted_by and not is_test(edit.path) for edit in self._within(self._edits, turn))
        failed = (
            checks[-1].outcome == "failed"
            if checks
            else any(self.turn(q.event) == turn for q in self.dialogue.failures)
        )
        finished = bool(self._within(self.work.commits, turn)) or (changed and not failed)
        return self._homes[turn] == self._homes[turn + 1] and not finished

    def _commands_of(self, choice: Choice, turn: int) -> list[Run | Revert]:
        """The reverts that a withdrawal led to, or the successful commands that change something a choice names."""
        reverts = [r for r in self._within(self.work.reverts, turn) if r.event > choice.made.event and r.via != "stash"]
        if choice.rule == "withdrawal" or (reverts and choice.rule in ("pick", "acceptance")):
            return list(reverts)
        if choice.rule in _IDLE_RULES:
            return []
        named, checks = prose.topic(choice.text), {check.ref for check in self.work.checks}
        runs = (run for run in self._within(self.work.runs, turn) if run.ok and run.event > choice.made.event)
        return [
            run for run in runs if run.ref not in checks and _alters(run) and named & prose.topic(" ".join(run.words))
        ]

    def _undone_files(self, commands: Sequence[Run | Revert]) -> list[str]:
        reverts = [command for command in commands if isinstance(command, Revert)]
        undone = [edit.path for edit in self._edits if edit.reverted_by in {revert.ref for revert in reverts}]
        return undone or [path for revert in reverts for path in revert.paths or () if "." in path[1:]]

    def _checked(self, decision: LinkedDecision) -> LinkedDecision:
        """Add the checks and commits.

        A check counts until the change is undone or edited, or its episode ends and its commit has been through its
        hook and CI.
        """
        code = [edit for edit in decision.edits if not is_prose(edit.path)] or list(decision.edits)
        first, last, paths = decision.core[0], code[-1], {edit.path for edit in decision.core}
        undoing = {edit.reverted_by for edit in decision.edits}
        home = self._homes[self.turn(last.event)]
        closing = (self._end(self._homes.index(home) + self._homes.count(home) - 1), -1)
        gates = (c for c in between(self.work.checks, closing) if last.committed_in in (c.ref, *c.commits))
        closing = max([closing, *((check.event + 1, -1) for check in gates)])
        again = [edit for edit in between(self._edits, last.place, closing) if edit.path in paths]
        ends = [closing, *(revert.place for revert in self.work.reverts if revert.ref in undoing)]
        ends += [e.place for e in again if e.event >= self._end(self.turn(last.event)) or self._gave_up(last, e)]
        checks = list(between(self.work.checks, first.place, min(ends)))
        found = verdict(code, checks)
        if found.check and found.verified:
            checks = [check for check in checks if not found.check.precedes(check)]
        committing = {e.committed_in for e in decision.edits} | {e.ref for e in decision.edits if e.via == "git"}
        commits = tuple(commit for commit in self.work.commits if commit.ref in committing)
        reported = any(last.event < q.event < self._end(self.turn(last.event)) for q in self.dialogue.failures)
        failed = found.check is not None and found.check.outcome == "failed" and not commits
        retried = failed and any(choice.made.event > last.event for choice in self.dialogue.decisions)
        abandoned = not found.verified and (reported or retried or all(edit.reverted_by for edit in decision.core))
        if abandoned and commits and self._rewritten(decision, before=commits[0]):
            commits = ()
        return replace(decision, abandoned=abandoned, verdict=found, checks=tuple(checks), commits=commits)

    def _rewritten(self, decision: LinkedDecision, *, before: Commit) -> bool:
        """Whether other edits removed most of the lines that a decision added."""
        later = (edit for edit in self._edits if decision.edits[-1].precedes(edit) and edit.precedes(before))
        added = {(edit.path, line) for edit in decision.core for line in edit.added}
        return 2 * len(added & {(edit.path, line) for edit in later for line in edit.removed}) > len(added)

    def _gave_up(self, last: Edit, later: Edit) -> bool:
        return any(last.event < failure.event < later.event for failure in self.dialogue.failures)

    def _withdrawn(self, decision: LinkedDecision) -> LinkedDecision:
        """The decision with the user's withdrawal, if that led to its edits being taken back."""
        undoing = {edit.reverted_by for edit in decision.core if edit.reverted_by}
        for choice in self.dialogue.decisions if undoing else ():
            if choice.rule == "withdrawal" and choice.made.event > decision.place:
                turn = self.turn(choice.made.event)
                actions: list[Action] = [*self._within(self.work.reverts, turn), *self._within(self._edits, turn)]
                if any(action.ref in undoing for action in actions):
                    return replace(decision, withdrawal=choice, abandoned=False)
        return decision


def _alters(run: Run) -> bool:
    return bool(run.script) or (run.name != "git add" and any(map(_ALTERING.fullmatch, run.words[:3])))
