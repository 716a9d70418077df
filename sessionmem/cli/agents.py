"""`sessionmem install`, `uninstall`, `hook` and `mcp`."""

from pathlib import Path
from typing import Annotated

from sessionmem import hooks
from sessionmem import install as installer
from sessionmem.cli.command import Argument, Invocation, Option
from sessionmem.errors import UsageError
from sessionmem.terminal import Printer

_DIFF_STYLES = {"+": "green", "-": "red"}

Agent = Annotated[str, Argument("Codex or Claude Code", "AGENT", hooks.AGENTS)]
DryRun = Annotated[bool, Option("show the changes and write nothing")]


def install(cli: Invocation, agent: Agent, dry_run: DryRun) -> None:
    """Add hooks, the MCP server and a skill to an agent.

    sessionmem install codex --dry-run
    """
    cli.emit(installer.install(agent, _own_archive(cli, "install"), dry_run=dry_run), _render)


def uninstall(cli: Invocation, agent: Agent, dry_run: DryRun) -> None:
    """Take the hooks, the MCP server and the skill out again.

    sessionmem uninstall claude
    """
    cli.emit(installer.uninstall(agent, dry_run=dry_run), _render)


def hook(cli: Invocation, agent: Agent) -> int:
    """Answer an agent's hook (the agent runs this).

    The agent's JSON comes on standard input. After a compaction it prints the session's restore packet; at other
    events it has the transcript archived. It always exits 0, and `sessionmem status` shows its failures.

    sessionmem hook codex
    """
    return hooks.main(["--archive", str(cli.archive.path), agent])


def mcp(cli: Invocation) -> None:
    """Serve the archive to an agent over stdio.

    The agent starts this in the project's folder. `sessionmem install` registers it.

    sessionmem mcp
    """
    folder = _own_archive(cli, "mcp")
    from sessionmem.mcp import server

    server(folder).run("stdio")


def _own_archive(cli: Invocation, command: str) -> Path:
    if cli.tenant or cli.user:
        raise UsageError(f"`{command}` works on your own transcripts only. Leave out --tenant and --user.")
    return cli.archive.path


def _render(out: Printer, result: installer.Installation) -> None:
    for change in result.changes:
        action = f"would be {change.action}" if result.dry_run else change.action
        out.line((f"{change.part:<11}", "bold"), f"{action:<10} ", change.path)
        if result.dry_run:
            for line in change.diff.splitlines():
                out.line(("  " + line, _DIFF_STYLES.get(line[:1], "")))
    if result.next_steps and not result.dry_run:
        out.line()
        for number, step in enumerate(result.next_steps, 1):
            out.wrap(step, lead=f"{number}. ")
