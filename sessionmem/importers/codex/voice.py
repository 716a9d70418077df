"""Voice: a second model talks with the person, and hands requests on to the agent."""

import html
import re

from sessionmem.importers.codex.state import Cursor
from sessionmem.importers.content import as_str
from sessionmem.importers.lines import Json

HANDOVER = "<realtime_delegation>"

_SPEAKER = re.compile(r"^(user|assistant): ", re.MULTILINE)


def item(at: Cursor, payload: Json) -> None:
    at.state.has_voice_records = True
    text, role = as_str(payload.get("text")).strip(), payload.get("role")
    if payload.get("type") == "transcript_segment" and text:
        if role == "user":
            at.draft("user", text)
        elif role == "assistant":
            at.draft("assistant", text, "commentary").speaker = "voice"


def spoken(at: Cursor, handover: str) -> str:
    """What the person said, if this is its only record. The closing handover's `input` is Codex's own notice."""
    if at.state.has_voice_records:
        return ""
    turns = _SPEAKER.split(_field(handover, "transcript_delta"))
    said = [text.strip() for role, text in zip(turns[1::2], turns[2::2], strict=True) if role == "user"]
    if said or _field(handover, "source") == "transcript_tail_flush":
        return "\n".join(said)
    return _field(handover, "input")


def _field(handover: str, name: str) -> str:
    return html.unescape(handover.partition(f"<{name}>")[2].partition(f"</{name}>")[0]).strip()
