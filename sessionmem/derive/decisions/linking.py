"""Joining what was chosen with what was then done: a choice, its edits, their checks and their commit."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from sessionmem.derive.corrections import Corrections
from sessionmem.derive.dialogue import Choice, Exchange, Quote, cues, phrasing
from sessionmem.derive.records import DerivedEpisode, LinkedDecision
from sessionmem.derive.work import A, Action, Commit, Edit, Revert, Run, is_outside, is_prose, is_test, topic_of
from sessionmem.derive.work.relevance import verdict
from sessionmem.text import prose

_END = 2**62
_LONGEST_LEAD_UP = 4  # turns
_BUILT = 0.4  # the share of a remark's words that edits must hold to have carried it out
_SAME_DIRECTION = 2.5  # what it counts, in shared words, that a withdrawal's edits undo and another choice's do not
_ANSWERS = ("pick", "acceptance", "veto", "withdrawal")
_IDLE_RULES = ("veto", "suggestion")
_ALTERING = re.compile(
    "add|apply|create|delete|deploy|disable|enable|install|link|migrate|pin|remove|rename|set|uninstall|update|upgrade"
    "|chmod|chown|config|crontab|ln|tag"
)


class Linker:
    """Links the choices of one episode to its work."""

    def __init__(self, episode: DerivedEpisode, corrections: Corrections) -> None:
        self.session, self.episode, self.turn = episode.session, episode.id, episode.turn
        self.dialogue, self._corrections = episode.dialogue, corrections
        self.work = work = replace(episode.work, commits=episode.work.commits + episode.later_commits)
        self._starts = [turn.start for turn in self.dialogue.turns]
        self._edits = [edit for edit in work.edits if not is_outside(edit.path)] or list(work.edits)

    def decisions(self) -> list[LinkedDecision]:
        """One for each choice, and for each plain request that led to edits which no choice accounts for."""
        found = [self.follow(choice) for choice in self.dialogue.decisions]
        settled = {decision.choice.ref for decision in found if decision.choice.rule != "veto"}
        for request in self.dialogue.requests:
            if request.ref not in settled:
                number = 1 + sum(choice.ref == request.ref for choice in self.dialogue.decisions)
                asked = Choice(rule="instruction", what=request, made=request, number=number)
                decision = self.follow(asked, extracted=False)
                if (
                    decision.edits
                    and not decision.go_ahead
                    and not any({*decision.core} <= {*other.edits} for other in found)
                ):
                    found.append(decision)
        found = [self._withdrawn(decision) for decision in found]
        merged = {decision.withdrawal for decision in found}
        kept = [decision for decision in found if decision.choice not in merged or decision.edits]
        return sorted(kept, key=lambda decision: decision.place)

    def follow(self, choice: Choice, *, extracted: bool = True) -> LinkedDecision:
        """A choice with the talk before it and the edits, checks and commits after it."""
        turn = self.turn(choice.made.event)
        acting = self._acting_turn(choice, turn)
        edits = self._edits_of(choice, turn, acting) if acting is not None else []
        commands = self._commands_of(choice, acting) if acting is not None and not edits else []
        edits += self._tests_ahead(edits, turn)
        opening = self._opening(turn)
        last = edits[-1].event if edits else choice.made.event
        decision = LinkedDecision(
            session=self.session,
            episode=self.episode,
            choice=choice,
            extracted=extracted,
            correction=self._corrections.get("decision", [choice.id]),
            lead_up=tuple(q for q in self.dialogue.requests if self._starts[opening] <= q.event <= choice.made.event),
            attempts=tuple(q for q in self.dialogue.failures if self._starts[opening] <= q.event < last),
            go_ahead=self.dialogue.turns[acting].said if acting is not None and acting != turn and edits else None,
            report=self._report(choice, turn, acting),
            edits=tuple(sorted(edits, key=lambda edit: edit.place)),
            commands=tuple(commands),
            files=tuple(dict.fromkeys([edit.path for edit in edits] + self._undone_files(commands))),
        )
        if commands and acting is not None:
            commits = [c for c in self._within(self.work.commits, acting) if c.event >= commands[0].event]
            return replace(decision, commits=tuple(commits[:1]))
        return self._checked(decision) if edits else decision

    def _report(self, choice: Choice, turn: int, acting: int | None) -> Quote | None:
        """The agent's last word on a choice. After a veto or a "not now", a turn of work is about something else."""
        if choice.rule == "veto":
            return self.dialogue.turns[self.turn(choice.what.event)].reply
        if acting is None and self._within(self._edits, turn):
            return None
        return self.dialogue.turns[turn if acting is None else acting].reply

    def _end(self, turn: int) -> int:
        return self._starts[turn + 1] if turn + 1 < len(self._starts) else _END

    def _within(self, actions: Iterable[A], turn: int) -> list[A]:
        return [action for action in actions if self._starts[turn] <= action.event < self._end(turn)]

    def _opening(self, turn: int) -> int:
        """The first turn of the talk that led to this one: the one after the last finished piece of work."""
        first = turn
        while first > 0 and turn - first < _LONGEST_LEAD_UP and self._follows(first) and not self._finishes(first - 1):
            first -= 1
        return first

    def _follows(self, turn: int) -> bool:
        """Whether a turn answers the one before it, takes up its subject, or tries again where that one failed."""
        before, this = self.dialogue.turns[turn - 1], self.dialogue.turns[turn]
        answering = any(c.made.event == this.start and c.rule in _ANSWERS for c in self.dialogue.decisions)
        if this.agrees or answering or self._within(self._edits, turn - 1) or not (this.said and before.reply):
            return True
        earlier = prose.topic(f"{before.said.text if before.said else ''} {before.reply.text}")
        return bool(earlier & phrasing.substance(this.said.text) or cues.REFERS_BACK.search(this.said.text))

    def _finishes(self, turn: int) -> bool:
        checks = self._within(self.work.checks, turn)
        changed = any(not edit.reverted_by and not is_test(edit.path) for edit in self._within(self._edits, turn))
        failed = (
            checks[-1].outcome == "failed"
            if checks
            else any(self.turn(q.event) == turn for q in self.dialogue.failures)
        )
        return bool(self._within(self.work.commits, turn)) or (changed and not failed)

    def _acting_turn(self, choice: Choice, turn: int) -> int | None:
        """The turn that carries a choice out: its own, or after talk a later one that a yes sets to work."""
        if choice.rule == "veto" or choice.deferred:
            return None
        if not self._looks_ahead(choice, turn) and (self._within(self._edits, turn) or self._commands_of(choice, turn)):
            return turn
        for later in range(turn + 1, len(self._starts)):
            exchange = self.dialogue.turns[later]
            others = [c for c in self.dialogue.decisions if c.made.event == exchange.start]
            if not _carries_on(exchange, choice, others):
                return None
            if self._within(self._edits, later):
                return later
        return None

    def _looks_ahead(self, choice: Choice, turn: int) -> bool:
        """Whether a remark, or a sentence of the agent's last message, tells of what is not being done."""
        reply = self.dialogue.turns[turn].reply
        undone = (cues.PROPOSE, cues.STILL_OPEN, cues.LATER, cues.CAVEAT)
        aside = choice.rule == "remark" or (reply is not None and reply.ref == choice.ref)
        return aside and any(cue.search(choice.text) for cue in undone)

    def _edits_of(self, choice: Choice, turn: int, acting: int) -> list[Edit]:
        edits = self._within(self._edits, acting)
        if choice.made.by == "user" or acting != turn:
            edits = self._share(choice, edits)
        elif choice.made.ref != getattr(self.dialogue.turns[turn].reply, "ref", None):
            edits = self._announced(choice, [edit for edit in edits if edit.event > choice.made.event])
        elif not prose.topic(choice.text) & topic_of(edits):
            edits = []
        about = prose.topic(choice.text)
        if choice.rule == "remark" and len(about & topic_of(edits)) < max(2, _BUILT * len(about)):
            return []
        return [edit for edit in edits if not edit.reverted_by] or edits

    def _share(self, choice: Choice, edits: list[Edit]) -> list[Edit]:
        """Where one message settles several things, each file goes to the choices whose words fit it best."""
        rivals = [c for c in self.dialogue.decisions if c.ref == choice.ref and c.rule != "veto" and not c.deferred]
        if len(rivals) < 2 or choice not in rivals:
            return edits
        undoing = {edit.reverted_by for edit in self.work.edits}

        def fit(rival: Choice, path: str) -> float:
            own = [edit for edit in edits if edit.path == path]
            suits = (rival.rule == "withdrawal") == all(edit.ref in undoing for edit in own)
            return len(prose.topic(rival.text) & topic_of(own)) + _SAME_DIRECTION * suits

        return [edit for edit in edits if fit(choice, edit.path) == max(fit(rival, edit.path) for rival in rivals)]

    def _announced(self, choice: Choice, edits: list[Edit]) -> list[Edit]:
        """An agent's choice owns the edits up to its next choice, and more work on those files up to the commit."""
        if not edits:
            return []
        first = edits[0].event
        commit = next((commit.event for commit in self.work.commits if commit.event >= first), _END)
        following = next((c.made.event for c in self.dialogue.decisions if c.made.event > first), _END)
        own = [edit for edit in edits if edit.event < following and edit.event <= commit]
        if all(edit.reverted_by for edit in own):
            return own
        abandoned = any(first < failure.event <= following for failure in self.dialogue.failures) and following < _END
        paths = set() if abandoned else {edit.path for edit in own}
        return own + [edit for edit in edits if following <= edit.event <= commit and edit.path in paths]

    def _tests_ahead(self, edits: Sequence[Edit], turn: int) -> list[Edit]:
        """The tests that were written first, to show the problem."""
        if not edits or all(edit.reverted_by for edit in edits):
            return []
        start = max(
            [self._starts[self._opening(turn)], *(c.event for c in self.work.commits if c.event < edits[0].event)]
        )
        ahead = (edit for edit in self._edits if start <= edit.event and edit.precedes(edits[0]))
        return [edit for edit in ahead if is_test(edit.path) and not edit.reverted_by]

    def _commands_of(self, choice: Choice, turn: int) -> list[Run | Revert]:
        """The reverts that a withdrawal led to, or the successful commands that change something a choice names."""
        reverts = [r for r in self._within(self.work.reverts, turn) if r.event > choice.made.event and r.via != "stash"]
        if choice.rule == "withdrawal" or (reverts and choice.rule in ("pick", "acceptance")):
            return list(reverts)
        if choice.rule in (*_IDLE_RULES, "remark"):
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
        """Add the checks and commits. A check counts until the change is reverted or its files are edited again."""
        code = [edit for edit in decision.edits if not is_prose(edit.path)] or list(decision.edits)
        first, last, paths = decision.core[0], code[-1], {edit.path for edit in decision.core}
        undoing = {edit.reverted_by for edit in decision.edits}
        ends = [r.place for r in self.work.reverts if r.ref in undoing]
        ends += [
            e.place
            for e in self._edits
            if last.precedes(e) and e.path in paths and e.event >= self._end(self.turn(last.event))
        ]
        ends += [e.place for e in self._edits if last.precedes(e) and e.path in paths and self._gave_up(last, e)]
        checks = [c for c in self.work.checks if first.precedes(c) and c.place < min(ends, default=(_END, 0))]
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
        undoing = {edit.reverted_by for edit in decision.core}
        for choice in self.dialogue.decisions:
            if choice.rule == "withdrawal" and choice.made.event > decision.place:
                turn = self.turn(choice.made.event)
                actions: list[Action] = [*self.work.reverts, *self._edits]
                if any(action.ref in undoing for action in self._within(actions, turn)):
                    return replace(decision, withdrawal=choice, extracted=True, abandoned=False)
        return decision


def _carries_on(exchange: Exchange, choice: Choice, others: Sequence[Choice]) -> bool:
    """Whether a later user's message says yes without turning to something else."""
    about = prose.topic(choice.text)
    if any(other.rule in ("veto", "withdrawal") or other.deferred for other in others):
        return False
    if any(other.rule in ("pick", "instruction") for other in others):
        return any(len(about & prose.topic(other.text)) >= 2 for other in others)
    return exchange.agrees or any(other.rule == "acceptance" for other in others)


def _alters(run: Run) -> bool:
    return bool(run.script) or (run.name != "git add" and any(map(_ALTERING.fullmatch, run.words[:3])))
