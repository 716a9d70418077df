"""An episode as turns: a user's message and all that the agent did until the next one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from sessionmem.derive.dialogue import Quote, phrasing
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_WRITES = re.compile(
    r"\b(?:sed|perl) +-\w*i|\b(?:cat|echo|printf|tee)\b[^|;&\n]*[^2&]>>? *[\w.'\"]|\bgit (?:revert|rm|mv)\b"
)


@dataclass
class Turn:
    """`request` is a user's message or another agent's task; None for what the agent did before any."""

    request: StoredEvent | None
    events: list[StoredEvent] = field(default_factory=list)

    @property
    def said(self) -> str:
        """The user's own words."""
        return phrasing.own_words(self.request.text) if self.request and self.request.kind == "user" else ""

    @property
    def messages(self) -> list[StoredEvent]:
        return [event for event in self.events if event.kind == "assistant"]

    @property
    def reply(self) -> StoredEvent | None:
        """The agent's last message, which is what the user answers."""
        return next((event for event in reversed(self.events) if event.kind == "assistant"), None)

    @property
    def edits(self) -> bool:
        return any(map(is_change, self.events))


def is_change(event: StoredEvent) -> bool:
    """Whether the event looks like an attempt to change a file. `derive.work` finds what really changed."""
    return event.kind == "edit" or (event.kind == "command" and bool(_WRITES.search(event.call[:2000])))


def is_request(event: StoredEvent) -> bool:
    return event.kind == "user" or (event.kind == "context" and event.name == "task")


def turns(events: Iterable[StoredEvent]) -> list[Turn]:
    """The session's own events that were not undone, grouped into turns."""
    found: list[Turn] = []
    for event in events:
        if not event.is_evidence:
            continue
        if is_request(event):
            found.append(Turn(event))
        elif found:
            found[-1].events.append(event)
        else:
            found.append(Turn(None, [event]))
    return found


def quote(event: StoredEvent, text: str, limit: int = prose.LONGEST_QUOTE) -> Quote:
    return Quote(event.ref, prose.tidy(text, limit), "user" if event.kind == "user" else "agent", event.id)
