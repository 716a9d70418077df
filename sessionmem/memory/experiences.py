"""Experience within an application's scopes."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from sessionmem.answers.experience.finding import find, format_experiences
from sessionmem.answers.recall import block, tokens
from sessionmem.derive.experience import Attempt, Experience
from sessionmem.memory.exchanges import Redactor, View, redacted
from sessionmem.memory.results import Recall
from sessionmem.model import Event
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.rows import REF_LENGTH

_SPARE = 5  # records asked for beyond the limit, since some may be out of the asker's sight


def retrieve(workspace: Workspace, query: str, limit: int, embed: bool) -> Recall:
    found = find(workspace, query, limit + _SPARE, embed=embed)
    seen = [shown for record in found.experiences if (shown := _as_seen(workspace, record))][:limit]
    text = block("experience", format_experiences(seen)) if seen else ""
    return Recall(items=tuple(seen), text=text, tokens=tokens(text), warnings=found.warnings)


def _as_seen(workspace: Workspace, record: Experience) -> Experience | None:
    """A record derived from a conversation is for those who may see all of it. Any other loses its hidden evidence."""
    view = View(workspace.scope)
    if view.scope.user and record.session and not all(map(view.sees, workspace.store.events(record.session))):
        return None
    hides_overturn = record.overturned and not all(map(view.sees, record.overturned.evidence))
    return replace(
        record,
        evidence=tuple(filter(view.sees, record.evidence)),
        checks=tuple(filter(view.sees, record.checks)),
        overturned=None if hides_overturn else record.overturned,
    )


def attempts(given: Iterable[Attempt | Mapping[str, Any] | str], redact: Redactor | None) -> list[Any]:
    """The attempts with their words redacted, and their outcomes and refs as they are."""
    found: list[Any] = []
    for attempt in [given] if isinstance(given, str | Mapping) else given:
        fields = msgspec.to_builtins(attempt) if isinstance(attempt, Attempt) else attempt
        if isinstance(fields, Mapping):
            found.append({k: v if k in ("outcome", "refs") else redacted(v, redact) for k, v in fields.items()})
        else:
            found.append(redacted(fields, redact))
    return found


def evidence(workspace: Workspace, given: Iterable[str | Event], redact: Redactor | None) -> list[str | Event]:
    """The evidence with its texts redacted, and its refs as they are."""

    def is_ref(item: str) -> bool:
        return len(item) == REF_LENGTH and workspace.exists and workspace.store.event(item) is not None

    items = [given] if isinstance(given, str) else given
    return [item if isinstance(item, Event) or (redact and is_ref(item)) else redacted(item, redact) for item in items]
