"""Whether an event is the original of what it says, or only repeats it."""

import re

from sessionmem.model import StoredEvent

_LOOKUP_COMMAND = re.compile(
    r"(?:(?:cd [^;&|]+|pwd *)(?:&&|;)\s*)?"
    r"(?:rg|grep|egrep|ag|awk|cat(?! *(?:>|<<))|sed -n|nl|head|tail|less|ls|find|fd|tree|wc"
    r"|git (?:-C \S+ )?(?:grep|diff|show|log|blame|status)"
    r"|Get-Content|Select-String|Get-ChildItem|findstr)\b"
)
_LOOKUP_TOOLS = ("read", "grep", "glob", "ls")


def is_lookup(event: StoredEvent) -> bool:
    """Whether the call only searched or read what was there already."""
    if event.kind == "tool":
        return (event.name or "").lower() in _LOOKUP_TOOLS
    return event.kind == "command" and _LOOKUP_COMMAND.match(event.text) is not None


def why_not_original(event: StoredEvent) -> str | None:
    """Why the event ranks below an original, or None if it is one. `--explain` shows the reason."""
    if event.echo:
        return "sessionmem's own output"
    if event.inherited:
        return "inherited copy"
    if event.undone:
        return "undone"
    return {"context": "injected context", "compaction": "compaction summary"}.get(event.kind)


def original_first(event: StoredEvent) -> tuple[bool, str, str]:
    """A sort key that puts the original before its copies, in the same way in every build of the store."""
    return why_not_original(event) is not None, event.time or "~", event.ref
