"""What the commands share: opening the archive, printing a result, showing progress."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import msgspec

from sessionmem.archive import Archive
from sessionmem.model import Result
from sessionmem.progress import Progress, quiet
from sessionmem.terminal import Printer

if TYPE_CHECKING:
    from rich.progress import TaskID

R = TypeVar("R", bound=Result)


def open_archive(args: argparse.Namespace) -> Archive:
    return Archive(args.archive, tenant=args.tenant, user=args.user)


def positive(text: str) -> int:
    """An argument type: a whole number from 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def warn(message: str) -> None:
    Printer(sys.stderr).line((message, "yellow"))  # Not wrapped, so that paths in it can be copied.


def emit(args: argparse.Namespace, result: R, render: Callable[[Printer, R], None]) -> int:
    """Print the result as JSON or through `render`, and its warnings on standard error. Returns exit code 0."""
    for warning in result.warnings:
        warn(warning)
    if result.stale:
        warn("Another process is still indexing, so this answer may miss the newest events.")
    if args.json:
        sys.stdout.flush()
        sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
    else:
        render(Printer(sys.stdout), result)
    return 0


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield quiet
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    tasks: dict[str, TaskID] = {}
    with Bars(console=Console(stderr=True), transient=True) as bars:

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield update
