"""What `trace` returns."""

from typing import Literal

from msgspec import Struct

from sessionmem.answers.repository import ChangeStatus
from sessionmem.derive.corrections import Correction
from sessionmem.derive.dialogue import Quote, Speaker
from sessionmem.derive.records import LinkedDecision, StandingName, State
from sessionmem.derive.work import Transition
from sessionmem.model import Event, Result

Role = Literal[
    "problem",
    "earlier",
    "attempt",
    "alternative",
    "choice",
    "answer",
    "reason",
    "edit",
    "check",
    "claim",
    "commit",
    "later",
]


class Alternative(Struct, frozen=True):
    """A way that was considered or tried, and not taken."""

    text: str
    evidence: tuple[Event, ...]


class Decision(Struct, frozen=True, kw_only=True):
    """A choice. `state` is the highest that the transcript proves; `standing` is whether it still holds."""

    id: str  # give it to `trace`, `graph` or `correct`
    session: str
    project: str | None
    time: str | None
    summary: str
    state: State
    standing: StandingName
    by: Speaker
    rule: str  # how it was recognised
    reason: str | None = None
    evidence: tuple[Event, ...] = ()  # strongest first
    alternatives: tuple[Alternative, ...] = ()
    files: tuple[str, ...] = ()
    checks: tuple[Event, ...] = ()
    commits: tuple[str, ...] = ()
    transitions: tuple[Transition, ...] = ()  # each state and standing that it reached, with the rule and the refs
    superseded_by: str | None = None  # the id of the decision that replaced it or took it back
    correction: Correction | None = None


class Step(Struct, frozen=True):
    """One line of a decision's story. `ok` is whether a check passed or an attempt worked."""

    role: Role
    text: str
    event: Event
    ok: bool | None = None


class Candidate(Struct, frozen=True):
    """Another decision that the target may mean."""

    id: str
    session: str
    time: str | None
    summary: str


class Findings(Struct, frozen=True, kw_only=True):
    """What a target led to. `matches` are the passages of the first decision that fit a question, best first."""

    decisions: tuple[LinkedDecision, ...] = ()
    matches: tuple[Quote, ...] = ()
    answer: Quote | None = None  # the one of them that the story should tell
    leads: tuple[Event, ...] = ()
    unmatched: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Trace(Result, frozen=True, kw_only=True):
    """The decision behind a question, ref, file or commit. Without one, `leads` are events that are merely similar."""

    target: str
    status: Literal["found", "not_found"]
    decision: Decision | None = None
    story: tuple[Step, ...] = ()
    others: tuple[Candidate, ...] = ()
    leads: tuple[Event, ...] = ()
    unmatched: tuple[str, ...] = ()  # the question's words that the evidence lacks, if it was not found or fits loosely
    repository: ChangeStatus | None = None  # read from the working tree today, not from the transcript
