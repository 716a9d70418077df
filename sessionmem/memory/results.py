"""What `Memory` returns."""

from typing import Protocol, runtime_checkable

from msgspec import Struct

from sessionmem.derive.experience import Experience
from sessionmem.derive.facts import FactKind, FactSource
from sessionmem.importers.application import Visibility
from sessionmem.model import Event, Kind, Result


class Fact(Struct, frozen=True, kw_only=True):
    """Something that the user stated or confirmed, in their own words, or that the application remembered."""

    id: str
    kind: FactKind
    text: str
    time: str | None  # when it was last said
    visibility: Visibility
    mentions: int = 1
    evidence: tuple[Event, ...] = ()  # newest first
    kept_from: tuple[str, ...] = ()  # erased conversations that said it; the log keeps just the quote
    superseded_by: str | None = None
    source: FactSource = "user"  # whose words `text` is
    later: tuple[str, ...] = ()  # ids of the items of this recall that were said later on its subject


class Passage(Struct, frozen=True, kw_only=True):
    """Part of an earlier conversation. `kind` says whose words they are; an assistant's may be wrong."""

    id: str  # its event's ref
    kind: Kind
    text: str
    time: str | None
    evidence: tuple[Event, ...] = ()
    later: tuple[str, ...] = ()  # as for a fact


class Receipt(Result, frozen=True, kw_only=True):
    """Whether something reached the log. It is false, and says why in `error`, if it did not."""

    saved: bool
    error: str | None = None
    duplicate: bool = False  # the `exchange_id` had been saved before
    session: str | None = None
    refs: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()  # stated or repeated in this exchange
    superseded: tuple[str, ...] = ()  # ids of the facts that those corrected
    vetoed: tuple[str, ...] = ()  # ids of the facts that the extractor found to be none
    pending: bool = False  # facts are being extracted in the background, and are not listed
    experience: Experience | None = None

    def __bool__(self) -> bool:
        return self.saved


class Extraction(Result, frozen=True, kw_only=True):
    """What came of having the extractor read the exchanges that it had not read."""

    exchanges: int = 0  # that it has now read
    left: int = 0  # that failed, or were not tried
    findings: int = 0  # that went into the log
    vetoed: tuple[str, ...] = ()  # ids of facts
    warnings: tuple[str, ...] = ()


class Recall(Result, frozen=True, kw_only=True):
    """What was found. `str(recall)` is a labelled block for a prompt, or "" if there is nothing."""

    items: tuple[Fact | Passage | Experience, ...] = ()
    text: str = ""
    tokens: int = 0
    id: str | None = None  # its line in the retrieval log
    error: str | None = None  # why memory could not be read

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.items)


class Erased(Result, frozen=True, kw_only=True):
    """What a deletion took out of the log, the indexes and the vectors."""

    sessions: tuple[str, ...] = ()
    events: int = 0  # erased whole
    redacted: int = 0  # events that lost the words of a fact, and kept the rest
    facts: tuple[str, ...] = ()
    experiences: int = 0
    kept: tuple[str, ...] = ()  # ids of facts that outlive the conversation
    users: tuple[str, ...] = ()  # of a tenant that was erased


@runtime_checkable
class ExperienceStore(Protocol):
    """All that an agent needs to learn from tasks. `Memory` is one; implement it to put another store behind it."""

    def retrieve(self, query: str, limit: int = 3) -> Recall:
        """What earlier tasks taught about a problem or an error; nothing for an unrelated query."""

    def record(self, task: str, outcome: str = "unknown", *, verified: bool = False) -> Receipt:
        """Keep what a task taught."""
