"""How `search` and `timeline` print an event and its passage."""

import re

from sessionmem.model import Event
from sessionmem.terminal import Printer, Span, folder_name, harmless
from sessionmem.text.passages import highlights

INDENT = 2
_MOST_LINES = 6


def heading(event: Event) -> list[Span]:
    """The ref, the kind, and what is wrong or second-hand about the event."""
    spans: list[Span] = [(event.ref, "cyan"), "  ", (event.kind, "bold")]
    if event.ok is False:
        spans.append((f" failed{f' (exit {event.exit_code})' if event.exit_code else ''}", "red"))
    spans += [(f" {flag}", "yellow") for flag in ("inherited", "undone") if getattr(event, flag)]
    return spans


def place(project: str | None, title: str | None, session: str) -> str:
    name = folder_name(project or "")
    return f"{name}: {title or session}" if name else title or session


def print_passage(out: Printer, text: str, query: str | re.Pattern[str], indent: int = INDENT) -> None:
    """The passage with its matches marked. Of many lines, the first and those that match are kept."""
    lines = [" ".join(line.split()) for line in harmless(text).splitlines() if line.strip()]
    marks = [highlights(line, query) for line in lines]
    kept = sorted(sorted(range(len(lines)), key=lambda number: number > 0 and not marks[number])[:_MOST_LINES])
    for number in kept:
        line, done = lines[number], 0
        spans: list[Span] = []
        for start, end in marks[number]:
            spans += [line[done:start], (line[start:end], "match")]
            done = end
        is_cut = number + 1 < len(lines) and number + 1 not in kept and not line.endswith("…")
        out.wrap(*spans, line[done:], " …" if is_cut else "", indent=indent)
