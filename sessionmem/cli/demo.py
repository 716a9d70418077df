"""`sessionmem demo`."""

import shlex
import sys
import tempfile
from pathlib import Path

from sessionmem.cli import main
from sessionmem.cli.common import Invocation
from sessionmem.errors import UsageError
from sessionmem.terminal import Printer

HISTORY = Path(__file__).parent.parent / "demo"
_TOUR = (
    ["search", "invalid_grant", "--limit", "2"],
    ["trace", "why is the token refresh under a lock"],
    ["restore", "a0769feb", "--budget", "450"],
)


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
            if code := main([*words, "--archive", cli.folder or scratch]):
                return code
            out.line()
    if cli.folder:
        out.line("Look further with: sessionmem --archive ", shlex.quote(cli.folder), " report")
    out.wrap("Run `sessionmem ingest` to archive your own history.")
    return 0
