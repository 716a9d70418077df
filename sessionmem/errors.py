"""Errors to show to the user. A message names the thing, the place and the next step."""

import errno

_UNWRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class SessionmemError(Exception):
    """The base of every error that sessionmem raises on purpose."""

    exit_code = 1


class UsageError(SessionmemError, ValueError):
    """An argument makes no sense."""

    exit_code = 2


class NotFoundError(SessionmemError, LookupError):
    """The archive, session, ref or record that was named does not exist."""


class InputError(SessionmemError):
    """A file cannot be read as what it was given for."""

    _line: int | None = None  # from which on


class ArchiveBusyError(SessionmemError):
    """Another process held the archive for longer than the caller would wait."""


class ArchiveDamagedError(SessionmemError):
    """Stored bytes differ from what was written."""


class LogDamagedError(ArchiveDamagedError):
    """The damage is in the log. The arguments are its path and the fault."""

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged: {self.args[1]}. `sessionmem ingest --thorough` heals it."


class ArchiveFormatError(SessionmemError):
    """A newer release wrote the archive."""


def out_of_memory() -> InputError:
    return InputError("memory ran out while it was read. Free some, or remove the huge record, and ingest it again.")


def is_unwritable(error: BaseException) -> bool:
    """Whether the disk is full or read-only."""
    return isinstance(error, OSError) and error.errno in _UNWRITABLE
