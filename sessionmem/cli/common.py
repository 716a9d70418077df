"""What the commands share: how they declare parameters, the common options, input and output. It needs no typer."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from sessionmem.answers.filters import KINDS
from sessionmem.archive import Archive
from sessionmem.errors import UsageError
from sessionmem.model import Result
from sessionmem.terminal import Printer
from sessionmem.text.decoding import as_text

R = TypeVar("R", bound=Result)

_SLOW_SECONDS = 0.5


class Option(NamedTuple):
    """The annotation of a parameter that is given by a flag. The flag is the parameter's name unless `flags` is set."""

    help: str
    metavar: str | None = None
    choices: Sequence[str] = ()
    is_strict: bool = True  # whether to refuse what is not among the choices, or leave that to the library
    min: int | None = None
    flags: Sequence[str] = ()
    alone: str | None = None  # the value of the flag when it is given none
    panel: str | None = None  # its heading in the help


class Argument(Option):
    """The annotation of a parameter that is given by position."""


class FreeText(Argument):
    """An argument that may look like a flag: `search --force` looks for that text."""


_filter = partial(Option, panel="Filters")
FILTERS = {
    "project": Annotated[str, _filter("a project's name, URL or folder; . is the current one", "NAME")],
    "session": Annotated[str, _filter("one session, by its id or the start or end of it", "ID")],
    "producer": Annotated[str, _filter("the program that wrote the transcript, as `sessions` shows it", "NAME")],
    "kind": Annotated[list[str], _filter("a kind of event; may be repeated", "KIND", KINDS)],
    "failed": Annotated[bool, _filter("only commands, edits and tool calls that failed")],
    "since": Annotated[str, _filter("from this date on: 2026-03-01, March, yesterday, '2 weeks ago'", "DATE")],
    "until": Annotated[str, _filter("up to the end of this date", "DATE")],
    "as_of": Annotated[str, _filter("answer from what had happened by then", "DATE")],
}

# A command's `**filters` is annotated with the names of those that it takes. It receives the ones that were given.
AllFilters = Annotated[Any, *FILTERS]
SessionFilters = Annotated[Any, "project", "session", "producer", "since", "until"]
DecisionFilters = Annotated[Any, "project", "session", "as_of"]

NoEmbed = Annotated[bool, Option("leave embedding and analysis to a later ingest")]

_shared = partial(Option, panel="Options of every command")
SHARED = {
    "archive": Annotated[str, _shared("the archive (default: $SESSIONMEM_ARCHIVE, else your data folder)", "DIR")],
    "tenant": Annotated[str, _shared("an application's tenant, instead of your own transcripts", "NAME")],
    "user": Annotated[str, _shared("an application's user", "ID")],
    "json": Annotated[bool, _shared("print one JSON object")],
}


def at_most_one(given: dict[str, object]) -> None:
    """Refuse options that exclude each other."""
    names = [name for name, value in given.items() if value not in (None, False)]
    if len(names) > 1:
        raise UsageError(f"Give either {names[0]} or {names[1]}, not both.")


class ProgressBar:
    """A `Progress` on standard error, if that is a terminal. It appears once work proves slow, and goes with it."""

    _began: float | None = None
    _bar: Any = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        self._began = self._began or time.monotonic()
        if done >= total:
            self.close()
        elif sys.stderr.isatty() and time.monotonic() > self._began + _SLOW_SECONDS:
            from rich import console, progress

            if self._bar is None:
                self._bar = progress.Progress(console=console.Console(stderr=True), transient=True)
                self._bar.add_task(stage)
                self._bar.start()
            self._bar.update(self._bar.task_ids[0], description=stage, completed=done, total=total)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


class Invocation(NamedTuple):
    """The options that every command takes, and the archive that they name."""

    archive: Archive
    folder: str | None
    tenant: str | None
    user: str | None
    json: bool
    progress: ProgressBar

    def emit(self, result: R, render: Callable[[Printer, R], None] | str) -> None:
        """Print the result's warnings on standard error; then its JSON, or else what `render` prints or is."""
        self.progress.close()
        for warning in result.warnings:
            warn(warning)
        if result.stale:
            warn("This answer may miss the newest events: another process is still indexing, or the disk is full.")
        if self.json:
            sys.stdout.flush()
            sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
        elif isinstance(render, str):
            Printer(sys.stdout).line(render.rstrip())
        else:
            render(Printer(sys.stdout), result)


def text_or_stdin(text: str) -> str:
    """The text, or for `-` what standard input holds, without the line end that a shell adds."""
    return as_text(sys.stdin.buffer.read()).rstrip("\r\n") if text == "-" else text


def warn(message: str) -> None:
    Printer(sys.stderr).line((message, "yellow"))  # Not wrapped, so that paths in it can be copied.
