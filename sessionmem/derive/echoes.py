"""Recognising sessionmem's own output when it comes back in a transcript. Memory must not cite itself."""

import re

from sessionmem.model import OMITTED_RECALL, RECALL_MARK, Kind

HANDOVER_MARK = "sessionmem-handover"
"""The tag that ends the prompt with which `resume` starts an agent."""

_ANSWERS = "search|trace|restore|resume|show|sessions|timeline|blame|entities|graph|experience|report|review|sql|demo"
_COMMAND = re.compile(
    rf"""(?:^|[;&|(\n]|\b(?:run|uvx|-m|time|-l?c)\s)[^\S\n]*+["']?(?:\w++=\S{{0,1000}}+\s++){{0,20}}
         (?:[^\s"']{{0,400}}[/\\])?sessionmem(?:\.exe)?["']?
         \s++(?:--\S++\s++(?:(?!--)\S++\s++)?){{0,20}}(?:{_ANSWERS})\b""",
    re.VERBOSE,
)
_TOOL = re.compile(r"(?:^|_)sessionmem[_.]")


def is_handover(text: str) -> bool:
    """Whether sessionmem sent this prompt, though the transcript has it as the user's."""
    return text.lstrip().startswith(RECALL_MARK) and text.rstrip().endswith(f"</{HANDOVER_MARK}>")


def is_echo(kind: Kind, name: str | None, text: str, output: str) -> bool:
    if OMITTED_RECALL in (text, output):
        return True
    if kind == "user":  # A person may paste a packet, but what they send with it is their own.
        return text.lstrip().startswith(RECALL_MARK) and text.rstrip().endswith(">")
    if kind in ("assistant", "edit"):
        return False
    if RECALL_MARK in output or (kind != "command" and RECALL_MARK in text):
        return True
    if kind == "command":
        return "sessionmem" in text and bool(_COMMAND.search(text))
    return kind == "tool" and bool(_TOOL.search(name or ""))
