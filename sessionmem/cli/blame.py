"""`sessionmem blame`."""

from typing import Annotated

from sessionmem.answers.blame import Blame
from sessionmem.cli.command import Argument, Invocation, Option
from sessionmem.model import Event
from sessionmem.terminal import Printer, clip, when
from sessionmem.text.patches import without_marks

_INDENT = 12


def blame(
    cli: Invocation,
    target: Annotated[str, Argument("a hash, tag, branch or HEAD~2; or a line of a file", "COMMIT|FILE:LINE")],
    repo: Annotated[str, Option("a folder of the repository", "DIR")] = ".",
) -> None:
    """Name the session behind a commit or a line.

    sessionmem blame HEAD~2
    sessionmem blame src/auth.py:41
    """
    cli.emit(cli.archive.blame(target, repo=repo), _render)


def _render(out: Printer, blame: Blame) -> None:
    def row(label: str, text: str, style: str = "") -> None:
        out.wrap(text, indent=_INDENT, lead=(label, "dim"), style=style)

    if blame.line is not None:
        row("Line", clip(blame.line, out.width - _INDENT) or "(blank)", "bold")
    if commit := blame.commit:
        row("Commit", f"{commit.hash[:7]} {commit.subject}", "bold" if blame.line is None else "")
        row("", f"{commit.author}, {when(commit.time)}", "dim")
    else:
        row("Commit", "not committed yet")
    others = [session for session in blame.contributors if session != blame.session]
    if others and not blame.session:
        row("Written by", "\n".join(others), "green")
    else:
        row("Session", blame.session or "none", "green" if blame.session else "yellow")
    row("", blame.rule, "dim")
    if others and blame.session:
        row("Also edits", "\n".join(others))
    if blame.request:
        row("Request", f"{clip(blame.request.text, 300)} [{blame.request.ref}]")
    if decision := blame.decision:
        row("Decision", f"{decision.summary} [{decision.id}]")
        row("", f"{decision.state}, {decision.standing}", "dim")
        if decision.reason:
            row("Reason", decision.reason)
    _events(out, "Evidence", blame.evidence)
    _events(out, "Leads", blame.leads)
    if blame.decision:
        out.line()
        out.line((f"The whole story: sessionmem trace {blame.decision.id}", "dim"))


def _events(out: Printer, label: str, events: tuple[Event, ...]) -> None:
    for number, event in enumerate(events):
        text = without_marks(event.text)
        room = out.width - _INDENT - len(event.ref) - 2
        out.line((("" if number else label).ljust(_INDENT), "dim"), (event.ref, "cyan"), "  ", clip(text, room))
