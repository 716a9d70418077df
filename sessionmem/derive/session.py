"""What is derived from one session, as the kinds of entity and the answers see it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from sessionmem.derive.decisions.types import LinkedDecision
from sessionmem.derive.dialogue import Dialogue
from sessionmem.derive.work import CapabilityUse, Commit, Work
from sessionmem.model import Session, StoredEvent

Lookup = Callable[[str], StoredEvent | None]
"""Gives the event that a ref names."""


def time_of(ref: str, event: Lookup) -> str | None:
    found = event(ref)
    return found.time if found else None


class Reading(Struct, frozen=True):
    """What one episode's events say and do, before any correction and without regard to other episodes."""

    episode: int
    dialogue: Dialogue
    work: Work


class DerivedEpisode(Struct, frozen=True, kw_only=True):
    """An episode as its whole session shows it, with the user's corrections applied."""

    session: str
    id: int
    dialogue: Dialogue
    work: Work
    later_commits: tuple[Commit, ...] = ()  # those of later episodes that took its edits
    decisions: tuple[LinkedDecision, ...] = ()

    @property
    def upheld(self) -> list[LinkedDecision]:
        """Its decisions and plain requests, without those that the user rejected."""
        return [decision for decision in self.decisions if not decision.is_rejected]

    def turn(self, event: int) -> int:
        """The number of the turn that an event lies in."""
        return max(bisect_right(self.dialogue.turns, event, key=lambda turn: turn.start) - 1, 0)


@dataclass(frozen=True, kw_only=True)
class DerivedSession:
    session: Session
    episodes: Sequence[DerivedEpisode]
    work: Work  # that of all its episodes
    messages: Sequence[StoredEvent]  # its own user and assistant events
    event: Lookup
    observed: Mapping[str, Work] = field(default_factory=dict)
    """For a kind of entity whose state the user corrected, the work without that, so that its lifecycle shows both."""

    @cached_property
    def usages(self) -> list[CapabilityUse]:
        """How far it took each skill, tool and MCP server."""
        from sessionmem.derive.work.usage import usages  # Readers load this module too, and need not compile its rules.

        return usages(self.work, self.messages)

    def time(self, ref: str) -> str | None:
        return time_of(ref, self.event)


class Project(Protocol):
    """The episodes of one project, found by what they touch."""

    def episodes(self, keys: Iterable[str]) -> list[DerivedEpisode]:
        """Those that have any of the `derive.keys`, oldest first."""
