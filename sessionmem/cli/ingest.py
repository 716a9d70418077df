"""`sessionmem ingest`, `watch` and `demo`."""

import shlex
import signal
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import Annotated

from rich.filesize import decimal as size

from sessionmem import times
from sessionmem.cli import main
from sessionmem.cli.command import Argument, Invocation, NoEmbed, Option, warn
from sessionmem.errors import UsageError
from sessionmem.model import Problem
from sessionmem.pipeline.ingest import Ingested
from sessionmem.terminal import Printer, count

_LISTED = 20
_REFUSED = 3

HISTORY = Path(__file__).parent.parent / "demo"
_TOUR = (
    ["search", "invalid_grant", "--limit", "2"],
    ["trace", "why is the token refresh under a lock"],
    ["restore", "a0769feb", "--budget", "450"],
)


def ingest(
    cli: Invocation,
    paths: Annotated[list[str] | None, Argument("files, folders, zips, databases or archives", "PATH")] = None,
    no_embed: NoEmbed = False,
    source: Annotated[str | None, Option("name the store that these Agents SDK files belong to", "NAME")] = None,
    thorough: Annotated[bool, Option("compare every file in full, verify the log, and heal any damage")] = False,
) -> int:
    """Archive transcripts and index them.

    With no path it reads the coding agents' own folders.

    sessionmem ingest
    sessionmem ingest rollouts chatgpt-export.zip --no-embed
    """
    result = cli.archive.ingest(paths, not no_embed, source=source, thorough=thorough, progress=cli.progress)
    for skipped in result.skipped[:_LISTED]:
        warn(f"Skipped {skipped.path}: {skipped.reason}")
    per_file = Counter[str]()
    for problem in result.problems:
        per_file[problem.path] += 1
        if per_file[problem.path] <= _LISTED:
            _warn_of(problem)
    if len(result.skipped) > _LISTED or max(per_file.values(), default=0) > _LISTED:
        warn("There are more of these. --json lists them all.")
    cli.emit(result, _render)
    return _REFUSED if result.problems else 0


def watch(
    cli: Invocation,
    paths: Annotated[list[str] | None, Argument("files, SQLite stores or folders", "PATH")] = None,
    no_embed: NoEmbed = False,
    poll: Annotated[bool, Option("look for changes every second, as a network drive needs")] = False,
) -> None:
    """Archive transcripts as they are written.

    With no path it follows the coding agents' own folders. It runs until Ctrl-C or SIGTERM. With --json it
    prints one ingest result a line.

    sessionmem watch conversations.db --poll
    """
    from sessionmem.watch import Watcher

    def report(batch: Ingested) -> None:
        cli._replace(no_pager=True).emit(batch, _render_batch)
        sys.stdout.flush()

    watcher = Watcher(cli.archive._workspace, list(map(Path, paths or ())), report, warn, embed=not no_embed, poll=poll)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=watcher.stop).start())
    watcher.run(lambda: Printer(sys.stderr).line(f"Watching {', '.join(map(str, watcher.roots))}"))


def demo(cli: Invocation) -> int:
    """Try sessionmem on a small built-in history.

    It uses a temporary archive, never yours. Give --archive with an empty folder to keep it.

    sessionmem demo --archive tour
    """
    if cli.json:
        raise UsageError("The demo runs several commands, so it has no JSON. Give --json to one of those.")
    if cli.folder and any(Path(cli.folder).expanduser().glob("*")):
        raise UsageError(f"{cli.folder} is not empty. The demo needs an archive of its own.")
    out = Printer(sys.stdout)
    with tempfile.TemporaryDirectory() as scratch:
        for words in (["ingest", str(HISTORY), "--no-embed"], *_TOUR):
            shown = ["demo-history/" if word == str(HISTORY) else word for word in words]
            out.line((f"$ sessionmem {shlex.join(shown)}", "cyan"))
            sys.stdout.flush()
            if code := main([*words, "--no-pager", "--archive", cli.folder or scratch]):
                return code
            out.line()
    if cli.folder:
        out.line("Look further with: sessionmem --archive ", shlex.quote(cli.folder), " report")
    out.wrap("Run `sessionmem ingest` to archive your own history.")
    return 0


def _warn_of(problem: Problem) -> None:
    warn(f"{problem.path}{f':{problem.line}' if problem.line else ''}: {problem.message}")


def _render(out: Printer, result: Ingested) -> None:
    if result.events or result.bytes:
        summary = f"Archived {count(result.events, 'event')} in {count(result.sessions, 'session')}"
        summary += f" ({size(result.bytes)} new)."
    else:
        summary = f"Nothing new in {count(result.files, 'file')}."
    if result.skipped:
        summary += f" Skipped {count(len(result.skipped), 'file')}."
    out.wrap(summary, (f" {count(len(result.problems), 'problem')}." if result.problems else "", "yellow"))


def _render_batch(out: Printer, batch: Ingested) -> None:
    for problem in batch.problems:
        _warn_of(problem)
    if batch.events:
        stamp = times.now()[:19].replace("T", " ")
        out.line((stamp, "dim"), f"  {count(batch.events, 'event')} in {count(batch.sessions, 'session')}")
