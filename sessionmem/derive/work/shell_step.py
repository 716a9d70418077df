"""A simple command together with its event. Edits, checks, errors and git actions are read from these."""

import re

from msgspec import Struct

from sessionmem.derive.work import At, paths
from sessionmem.derive.work.shell import Command
from sessionmem.model import StoredEvent

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_STOPPED = re.compile(
    r"(?i)aborted by user|interrupted by user|user doesn't want to|rejected by (?:the )?user|user (?:rejected|denied)"
    r"|sibling tool call errored|tool use was rejected"
)
_REFUSED = re.compile(
    r"<tool_use_error>|Blocked: |\w+ failed for `|execution error: |failed in sandbox|Permission to use"
    r"|Claude requested permission|\S*PreToolUse|.*(?:requires approval|rejected: |blocked by policy)"
)
_NOTICE = 400
_LONGEST_LINE = 400
_HEAD, _TAIL = 12_000, 24_000


def at(event: StoredEvent, step: int = 0) -> At:
    return At(ref=event.ref, session=event.session, event=event.id, step=step, time=event.time)


def plain(output: str) -> str:
    """Output without colours and carriage returns, the ends of long lines, and the middle if it is very long."""
    if len(output) > _HEAD + _TAIL:
        output = f"{output[:_HEAD]}\n{output[-_TAIL:]}"
    if "\x1b" in output:
        output = _COLOURS.sub("", output)
    lines = output.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return "\n".join(line[:_LONGEST_LINE] for line in lines)


def line_result(event: StoredEvent) -> bool | None:
    """Whether the whole call succeeded; None if it is still running or the transcript does not say."""
    if event.pending:
        return None
    return event.ok if event.exit_code is None else event.exit_code == 0


def was_stopped(event: StoredEvent) -> bool:
    """Whether a person turned the call down or broke it off."""
    return not event.ok and bool(_STOPPED.search(event.output[:_NOTICE]))


def was_refused(event: StoredEvent) -> bool:
    """Whether a person, a policy or the sandbox refused the call or broke it off."""
    return was_stopped(event) or (not event.ok and bool(_REFUSED.match(event.output[:_NOTICE])))


class ShellStep(Struct, frozen=True):
    """The simple command with this `number` in an event's command line."""

    event: StoredEvent
    number: int
    command: Command
    root: str  # the folder that the session started in
    cwd: str  # where the line started
    output: str  # of the whole line

    @property
    def at(self) -> At:
        return at(self.event, self.number)

    @property
    def ok(self) -> bool | None:
        """Its own result, as far as that of the whole line shows it."""
        if self.refused:
            return False
        line_ok = line_result(self.event)
        return line_ok if (self.command.implied if line_ok else self.command.sole) else None

    @property
    def refused(self) -> bool:
        return was_refused(self.event)

    @property
    def ran(self) -> bool:
        """Whether it can be taken to have started."""
        return not (self.refused or self.command.optional) and (not self.command.gated or self.ok is not None)

    @property
    def complained(self) -> bool:
        """Whether the output holds a message of the form `program: trouble`."""
        start = f"{self.command.program}: "
        return self.output.startswith(start) or f"\n{start}" in self.output

    @property
    def worked(self) -> bool:
        """Whether a routine command, one that is silent unless it fails, took effect."""
        return self.ok if self.ok is not None else self.ran and not self.complained

    @property
    def is_elsewhere(self) -> bool:
        """Whether it ran neither in the session's folder nor above it."""
        folder = self.path()
        return paths.is_outside(folder) and not self.root.startswith(f"{folder}/")

    def path(self, word: str = ".") -> str:
        """A path on the command line, from the repository's root."""
        return paths.relative(self.root, paths.under(paths.under(self.cwd, self.command.folder), word))
