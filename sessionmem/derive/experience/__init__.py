"""What a task taught, with its evidence by ref."""

from typing import Literal

from msgspec import Struct

from sessionmem.model import Event

RECORDED, IMPORTED = "experience", "imported-experience"
"""The kinds of note that hold a `Recorded` and an `Experience`."""

Outcome = Literal["failed", "succeeded", "unknown"]
Confidence = Literal["high", "medium", "low"]


class Attempt(Struct, frozen=True, kw_only=True):
    """One approach. `why` is what was said of its failure, and `error` the line of output that showed it.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    approach: str
    outcome: Outcome = "unknown"
    why: str | None = None
    error: str | None = None
    files: tuple[str, ...] = ()
    refs: tuple[str, ...] = ()


class Citation(Struct, frozen=True):
    ref: str
    passage: str


class BaseExperience(Struct, frozen=True, kw_only=True):
    """The fields that every form of an experience has. `solution` is what worked, if anything did.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    id: str
    time: str | None = None
    problem: str
    context: str | None = None
    constraints: tuple[str, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    solution: str | None = None
    errors: tuple[str, ...] = ()
    environment: dict[str, str] = {}


class DerivedExperience(BaseExperience, frozen=True, kw_only=True):
    """A task, or one error that was met and fixed on the way. Every text is quoted from the transcript."""

    kind: Literal["task", "error"]
    session: str
    episode: str  # the ref of the episode in which it ended
    aliases: tuple[str, ...] = ()  # the ids that it has if another of its requests is taken for the problem
    agent: str = ""
    lead: bool = False  # no events tie its problem, change and proof together, so it is shown only on request
    confidence: Confidence = "low"
    basis: str  # why it has that confidence
    check: Citation | None = None  # what verifies the solution
    evidence: tuple[Citation, ...] = ()
    signatures: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()  # the refs of the edits that make the solution
    code: str = ""  # the lines of a small change, for finding it by an API's name
    talk: str = ""  # how the conversation began, for finding it by what the record leaves out
    reverted_by: str | None = None


class Recorded(BaseExperience, frozen=True, kw_only=True):
    """What a caller wrote down. Its refs are looked up whenever it is read, so it keeps no copy of an erased event.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    asserted: bool = False
    refs: tuple[str, ...] = ()
    proof: tuple[str, ...] = ()
    overturns: str | None = None


class Overturn(Struct, frozen=True):
    """What later took a solution back or replaced it."""

    how: Literal["reverted", "superseded"]
    by: str
    evidence: tuple[Event, ...] = ()


class Experience(BaseExperience, frozen=True, kw_only=True):
    """What a task taught. `asserted` means that its author calls it verified, and gave no evidence that shows it.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    origin: Literal["derived", "recorded", "imported"]
    verified: bool
    status: Literal["verified", "asserted", "unverified"]
    confidence: Confidence
    basis: str
    checks: tuple[Event, ...] = ()
    proof: tuple[str, ...] = ()  # evidence that a caller gave as text
    evidence: tuple[Event, ...] = ()
    overturned: Overturn | None = None
    session: str | None = None
    episode: str | None = None
    author: str | None = None
    private: bool = False
    lead: bool = False  # its problem, attempts and outcome may not belong together
