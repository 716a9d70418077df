"""`sessionmem restore`."""

import sys
from typing import Annotated

from sessionmem.answers.restore import DEFAULT_BUDGET
from sessionmem.answers.restore.packet import Packet
from sessionmem.cli.command import Argument, Invocation, Option
from sessionmem.terminal import Printer


def restore(
    cli: Invocation,
    session: Annotated[str | None, Argument("its id, or enough of it (default: the latest here)", "SESSION")] = None,
    budget: Annotated[int, Option("the most to spend", "TOKENS", min=1)] = DEFAULT_BUDGET,
    at: Annotated[str | None, Option("restore the moment just after this event", "REF")] = None,
    query: Annotated[str | None, Option("favour what is relevant to this", "TEXT")] = None,
    project: Annotated[str | None, Option("a brief on a project; alone, on this one", "[NAME]", alone=".")] = None,
) -> None:
    """Get a session's working context back.

    sessionmem restore a0769feb --budget 800
    sessionmem restore --project
    """
    cli.emit(cli.archive.restore(session, budget, at=at, query=query, project=project), _render)


def _render(out: Printer, packet: Packet) -> None:
    """Wrapped on a screen; to a pipe, exactly the text that the budget was counted for."""
    for line in packet.text.splitlines():
        if not sys.stdout.isatty():
            out.line(line)
        elif line.startswith("- "):
            out.wrap(line[2:], lead="- ")
        else:
            out.line((line, "bold" if line.endswith(":") else "dim"))
