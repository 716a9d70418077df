"""`sessionmem resume`."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from functools import partial
from typing import Annotated

from sessionmem.answers.restore import DEFAULT_BUDGET
from sessionmem.answers.resume import Resumption
from sessionmem.cli.command import Argument, Invocation, Option, confirm, settled, warn
from sessionmem.errors import NotFoundError
from sessionmem.importers.agent import is_folder
from sessionmem.sources import agents
from sessionmem.store import projects
from sessionmem.terminal import Printer, count

_LISTED = 5
_PROGRAMS = list(agents.by_program())


def resume(
    cli: Invocation,
    session: Annotated[str, Argument("its id or enough of it, `last`, a ref in it, or an idea's id", "SESSION")],
    in_: Annotated[str | None, Option("start this agent, with the session's packet", "AGENT", _PROGRAMS)] = None,
    fresh: Annotated[bool, Option("start a new session from the packet, also in the same agent")] = False,
    budget: Annotated[int, Option("the most to spend on the packet", "TOKENS", min=1)] = DEFAULT_BUDGET,
    cwd: Annotated[str | None, Option("work in this folder instead of the session's", "DIR")] = None,
    print_: Annotated[bool, Option("print the command instead of running it; --json does too")] = False,
    yes: Annotated[bool, Option("do not ask: write back what is gone, and accept another folder")] = False,
) -> int:
    """Open a session again in its agent.

    If the agent no longer has the session's files, it offers to write them back. No file is ever overwritten. The exit
    code is the agent's.

    sessionmem resume last
    sessionmem resume a0769feb --in claude
    sessionmem resume a0769feb --print
    sessionmem resume idea-3f2a91c4 --in codex
    """
    session = settled(cli, session)
    plan = partial(cli.archive.resume, session, agent=in_, fresh=fresh, budget=budget)
    if print_ or cli.json:
        cli.emit(plan(cwd=cwd, write_back=yes), _render)
        return 0
    result = plan(cwd=cwd)
    cli.progress.close()
    program = _installed(result.command[0])
    for warning in (said := result.warnings):
        warn(warning)
    if not result.cwd_exists:
        checkout = projects.of_folder(result.cwd)  # A worktree is often removed when its work is done.
        cwd = checkout if is_folder(checkout) else os.getcwd()
        if not yes:
            confirm(f"Open it in {cwd} instead?", "Nothing was started.", "Name a folder with --cwd, or add --yes.")
        result = plan(cwd=cwd)
        for warning in (warning for warning in result.warnings if warning not in said):
            warn(warning)
    if result.missing:
        if not yes:
            _list("It would write", result.missing)
            confirm("Write it back?", "Nothing was written.", "Add --yes to write it back.")
        result = plan(cwd=cwd, write_back=True)
        _list("Wrote", result.written)
    cli.archive.close()
    if result.before and (code := _run([program, *result.before[1:]], result.cwd)):
        return code
    return _run([program, *result.command[1:]], result.cwd)


def _installed(program: str) -> str:
    """Its whole path, so that no program of that name in the session's folder takes its place."""
    if path := shutil.which(program):
        return os.path.abspath(path)
    advice = "Install it, name another agent with --in, or see the command with --print."
    raise NotFoundError(f"`{program}` is not on the PATH. {advice}")


def _run(command: list[str], cwd: str) -> int:
    """Ctrl-C reaches the agent from the terminal, and is the agent's to answer."""
    with subprocess.Popen(command, cwd=cwd, env=os.environ | {"PWD": cwd}) as agent:
        interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        terminate = signal.signal(signal.SIGTERM, lambda *_: agent.terminate())
        code = agent.wait()
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, terminate)
    return code if code >= 0 else 128 - code


def _list(verb: str, paths: tuple[str, ...]) -> None:
    """The session's own file comes last among the paths, and first here."""
    out = Printer(sys.stderr)
    out.line(f"{verb} {count(len(paths), 'file')}:")
    for path in paths[::-1][:_LISTED]:
        out.line("  ", path)
    if len(paths) > _LISTED:
        out.line((f"  … and {len(paths) - _LISTED:,} more", "dim"))


def _render(out: Printer, result: Resumption) -> None:
    """A line to paste into a POSIX shell, or on Windows into PowerShell."""
    if result.written:
        _list("Wrote", result.written)
    elif result.missing:
        warn("Add --yes to write it back.")
    commands = [["cd", result.cwd]] * result.cwd_exists + list(filter(None, (result.before, result.command)))
    if os.name == "nt":
        out.line("; ".join(" ".join([name, *map(_for_powershell, words)]) for name, *words in commands))
    else:
        out.line(" && ".join(map(shlex.join, commands)))


def _for_powershell(word: str) -> str:
    if word.replace("-", "").isalnum():
        return word
    return "'" + "".join(char * (2 if char in "'\u2018\u2019\u201a\u201b" else 1) for char in word) + "'"
