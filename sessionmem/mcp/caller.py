"""Which session is calling a tool, and which events belong to its current turn."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sessionmem import times
from sessionmem.model import StoredEvent
from sessionmem.store import Store

_LIVE = timedelta(minutes=10)  # a turn that has been silent for longer counts as over


@dataclass(frozen=True)
class Caller:
    """Codex names its session and its turn's start in each request's `_meta`. Other clients say nothing."""

    session: str | None = None
    turn_started: str | None = None

    @classmethod
    def of(cls, meta: Mapping[str, Any] | None) -> "Caller":
        session, turn = (meta or {}).get("threadId"), (meta or {}).get("x-codex-turn-metadata")
        started = turn.get("turn_started_at_unix_ms") if isinstance(turn, dict) else None
        return cls(
            session if isinstance(session, str) else None,
            times.iso(started / 1000) if isinstance(started, int) else None,
        )

    def current_turn(self, store: Store) -> dict[str, str | None]:
        """The refs and times of the caller's turn so far. An unnamed caller is any session now in mid-turn."""
        if self.session:
            return self._turn(store, self.session)
        since = times.iso(datetime.now(UTC) - _LIVE) or ""
        live = [session.id for session in store.sessions() if (session.ended or "") >= since]
        return {ref: time for session in live for ref, time in self._turn(store, session).items()}

    def _turn(self, store: Store, session: str) -> dict[str, str | None]:
        """The session's current turn, without the agent's events before a compaction: it may need to find those."""
        refs: dict[str, str | None] = {}
        compacted = False
        for event in store.events(session, reverse=True):
            if self._is_past(event):
                break
            compacted = compacted or event.kind == "compaction"
            if event.kind == "user" or not compacted:
                refs[event.ref] = event.time
        return refs

    def _is_past(self, event: StoredEvent) -> bool:
        if self.turn_started and event.time:
            return event.time < self.turn_started
        return (event.kind == "assistant" and event.name != "commentary") or event.name == "interrupt"
