"""A decision, first as its own episode shows it and then as its whole project does."""

from collections.abc import Callable, Iterable
from typing import Literal, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.derive.corrections import Correction
from sessionmem.derive.dialogue import Choice, Quote
from sessionmem.derive.work import Action, Check, Commit, Edit, Revert, Run, Transition, Verdict, is_prose, is_test

State = Literal["mentioned", "selected", "applied", "verified"]
StandingName = Literal["current", "superseded", "reverted", "rejected"]
STATES: tuple[State, ...] = get_args(State)
STANDINGS: tuple[StandingName, ...] = get_args(StandingName)

_CHOICE, _SETTING = 300, 200  # characters in a gist

Cited = TypeVar("Cited", bound=Action | Quote)


class LinkedDecision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A choice with what led to it and what carried it out, all within one episode."""

    session: str
    episode: int
    choice: Choice
    extracted: bool = True  # False for a plain request or a remark, which is a decision only when it is asked about
    lead_up: tuple[Quote, ...] = ()  # the requests since the last finished piece of work
    attempts: tuple[Quote, ...] = ()  # what was reported to have failed on the way
    go_ahead: Quote | None = None  # the later yes that started the work
    report: Quote | None = None  # the agent's account of it
    edits: tuple[Edit, ...] = ()
    commands: tuple[Run | Revert, ...] = ()  # what carried it out, if no edit did
    files: tuple[str, ...] = ()
    verdict: Verdict | None = None
    checks: tuple[Check, ...] = ()
    commits: tuple[Commit, ...] = ()
    abandoned: bool = False  # the agent found that it did not work, and took it back or went on to something else
    withdrawal: Choice | None = None  # the user's word that had it taken out again
    correction: Correction | None = None

    @property
    def id(self) -> str:
        return self.choice.id

    @property
    def place(self) -> int:
        return self.choice.made.event

    @property
    def summary(self) -> str:
        return (self.correction and self.correction.summary) or self.choice.text

    @property
    def is_done(self) -> bool:
        return bool(self.edits or self.commands)

    @property
    def is_rejected(self) -> bool:
        """Whether the user said that it is no decision at all."""
        return self.correction is not None and self.correction.judgement == "rejected"

    @property
    def is_listed(self) -> bool:
        """Whether it counts as a decision in lists and figures."""
        return self.extracted and not self.is_rejected

    @property
    def core(self) -> tuple[Edit, ...]:
        """The edits that are the change itself, without its tests and documentation, if there are any such."""
        code = [edit for edit in self.edits if not is_prose(edit.path)]
        return tuple([edit for edit in code if not is_test(edit.path)] or code or self.edits)

    @property
    def hashes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(commit.hash for commit in self.commits if commit.hash))

    @property
    def statements(self) -> list[str]:
        """The passages that state the choice, with none repeated."""
        texts: list[str] = []
        for said in (self.choice.what, self.choice.made, self.choice.reason, self.withdrawal and self.withdrawal.made):
            texts += [said.text] if said and not any(said.text in text for text in texts) else []
        return texts

    @property
    def setting(self) -> list[str]:
        """What was asked before it and reported after it."""
        return [said.text for said in (*self.lead_up[:1], *self.lead_up[1:][-1:], self.report) if said]

    @property
    def gist(self) -> str:
        """The problem, the choice and the report, as one text to compare with a question by meaning."""
        setting = [text[:_SETTING] for text in self.setting]
        return " ".join([*setting[:1], " ".join(self.statements)[:_CHOICE], *setting[1:][-1:]])

    def without_work(self) -> "LinkedDecision":
        """Only what names it, for another decision to refer to."""
        named = {name: getattr(self, name) for name in ("session", "episode", "choice", "extracted", "correction")}
        return LinkedDecision(**named)

    def so_far(self, is_known: Callable[[str], bool]) -> "LinkedDecision":
        """The decision with only those quotes and actions whose refs are known."""

        def known(cited: Iterable[Cited | None]) -> tuple[Cited, ...]:
            return tuple(one for one in cited if one and is_known(one.ref))

        edits, commands, verdict = known(self.edits), known(self.commands), self.verdict
        withdrawal = self.withdrawal if self.withdrawal and is_known(self.withdrawal.ref) else None
        return replace(
            self,
            attempts=known(self.attempts),
            go_ahead=next(iter(known([self.go_ahead])), None),
            report=next(iter(known([self.report])), None),
            edits=edits,
            commands=commands,
            files=self.files if commands else tuple(dict.fromkeys(edit.path for edit in edits)),
            verdict=verdict if edits and verdict and verdict.check and is_known(verdict.check.ref) else None,
            checks=known(self.checks),
            commits=known(self.commits),
            withdrawal=withdrawal,
        )


class Standing(Struct, frozen=True, omit_defaults=True):
    """Whether a decision still holds, the rule that says so, and the event and later decision that the rule cites."""

    name: StandingName = "current"
    rule: str = ""
    ref: str | None = None
    by: LinkedDecision | None = None


class SettledDecision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A decision after its project's later work has been read. A plan has the work that carried it out.

    The state and the standing are those of the last transitions, so an earlier moment is a matter of fewer transitions.
    """

    linked: LinkedDecision
    time: str | None
    later: Standing = Standing()  # what later work did to it
    transitions: tuple[Transition, ...] = ()

    @property
    def id(self) -> str:
        return self.linked.id

    @property
    def state(self) -> State:
        return _last(self.transitions, STATES)

    @property
    def standing(self) -> StandingName:
        return _last(self.transitions, STANDINGS)

    @property
    def superseded_by(self) -> str | None:
        """The id of the decision that replaced it or took it back."""
        return self.later.by.id if self.later.by else None


Name = TypeVar("Name", bound=str)


def _last(transitions: tuple[Transition, ...], names: tuple[Name, ...]) -> Name:
    """The last of the names that a transition reached, else the first of them."""
    return next((name for step in reversed(transitions) for name in names if name == step.state), names[0])
