"""Advice in the terminal, for `report` and `review`."""

from collections.abc import Sequence

from sessionmem.answers.advice import wording
from sessionmem.answers.advice.types import Advice, Unused
from sessionmem.terminal import Printer, clip

_STYLES = {"proposed": "cyan", "written": "green", "recurs": "red"}


def print_advice(out: Printer, advice: Advice, *, whole: bool = False) -> None:
    """With `whole`, also its evidence and its diff."""
    out.wrap(advice.line, lead="  • ")
    out.wrap(wording.grounds(advice), (" · " + " ".join(e.ref for e in advice.evidence[:2]), "dim"), indent=4)
    out.wrap((wording.standing(advice), _STYLES[advice.status]), (f" {advice.id}", "dim"), indent=4)
    if not whole:
        return
    if advice.written:
        out.wrap(f"“{advice.written}”", indent=4)
    out.line()
    for event in advice.evidence:
        out.wrap(clip(event.text, 240), lead=(f"    {event.ref} {(event.time or '')[:10]:<10} ", "dim"))
    for place, line in enumerate((advice.diff or "").splitlines()):
        out.line("" if place else "\n", "    ", (line[: 4 * out.width], "green" if line.startswith("+") else "dim"))


def print_unused(out: Printer, unused: Sequence[Unused]) -> None:
    for lead, names in wording.never_used(unused):
        out.wrap((f"{lead}: ", "yellow"), names, indent=2)
