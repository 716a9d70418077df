"""What `report` returns."""

from typing import Literal

from msgspec import Struct

from sessionmem.answers.advice.types import Advice, Unused
from sessionmem.answers.trace.story import Decision, Step
from sessionmem.model import Event, Result

CapabilityKind = Literal["skill", "tool", "mcp_server"]


class Figure(Struct, frozen=True):
    """A count, with a few of the events behind it. For a rate, `of` is the size of the sample."""

    label: str
    count: int
    of: int | None = None
    evidence: tuple[Event, ...] = ()


class Tokens(Struct, frozen=True):
    """`input` includes `cached`."""

    input: int = 0
    cached: int = 0
    output: int = 0


class ActivityGroup(Struct, frozen=True, kw_only=True):
    """The activity of one period, project or model. Its evidence is the first requests of its busiest sessions."""

    name: str
    sessions: int
    events: int
    tokens: Tokens
    evidence: tuple[Event, ...] = ()


class Activity(Struct, frozen=True, kw_only=True):
    """What the sessions did themselves. `inherited` counts the copies in forks, which are in no other figure."""

    first: str | None
    last: str | None
    figures: tuple[Figure, ...]
    inherited: int
    tokens: Tokens
    metered_sessions: int  # those whose transcripts give token counts
    unit: Literal["day", "week", "month"]
    periods: tuple[ActivityGroup, ...]
    projects: tuple[ActivityGroup, ...]
    models: tuple[ActivityGroup, ...]


class Capability(Struct, frozen=True, kw_only=True):
    """A skill, tool or MCP server. `reached` gives, for each rung, the sessions that got at least that far."""

    kind: CapabilityKind
    name: str
    state: str
    reached: dict[str, int]
    calls: int
    failures: int
    declined: int
    evidence: tuple[Event, ...]


class Funnel(Struct, frozen=True, kw_only=True):
    """How many things of one kind reached each rung. `unused` are those that were on offer and never chosen."""

    kind: CapabilityKind
    rungs: tuple[Figure, ...]
    used: tuple[Capability, ...]
    unused: tuple[Capability, ...]


class Finding(Struct, frozen=True, kw_only=True):
    """One thing worth a look. `decision` is an id in the report's `decisions`, and `command` a next step to run."""

    text: str
    status: str
    detail: str | None = None
    count: int = 1
    sessions: tuple[str, ...]
    project: str | None = None
    time: str | None = None
    evidence: tuple[Event, ...]
    decision: str | None = None
    command: str | None = None


class Section(Struct, frozen=True):
    """The leading findings of `total`. `of` is how many things were looked at."""

    total: int
    of: int
    findings: tuple[Finding, ...]


_NONE = Section(0, 0, ())


class Summary(Struct, frozen=True, kw_only=True):
    """The sessions that changed something, the main decisions that stand, and what is not seen to be finished."""

    done: Section
    decided: Section
    left_open: Section


class Measure(Struct, frozen=True):
    """One rate on both sides of a date."""

    name: str
    before: Figure
    after: Figure


class Comparison(Struct, frozen=True, kw_only=True):
    """The work before and after an instant. For a skill, it covers the sessions that loaded it. It shows no cause."""

    at: str
    skill: str | None
    evidence: tuple[Event, ...]  # of the skill's change
    sessions: tuple[int, int]
    episodes: tuple[int, int]
    measures: tuple[Measure, ...]
    caution: str


class DecisionStory(Struct, frozen=True):
    """A decision with its story, as `trace` shows it."""

    decision: Decision
    story: tuple[Step, ...]


class Report(Result, frozen=True, kw_only=True):
    """How the agents behaved. `decisions` holds the most important and those that findings name, oldest first."""

    filters: dict[str, str]
    summary: Summary = Summary(done=_NONE, decided=_NONE, left_open=_NONE)
    advice: tuple[Advice, ...] = ()
    unused: tuple[Unused, ...] = ()
    activity: Activity
    funnels: tuple[Funnel, ...]
    skipped_steps: Section
    recurring_errors: Section
    unchecked_claims: Section
    repeated_corrections: Section
    redone_work: Section
    unfinished: Section
    comparison: Comparison | None
    decision_states: tuple[Figure, ...]
    decisions: tuple[DecisionStory, ...]
