"""The log: every record byte for byte, in DuckDB."""

from pathlib import Path
from typing import TYPE_CHECKING

from sessionmem.log.head import FORMAT

if TYPE_CHECKING:
    from sessionmem.log.database import Log


def open_log(path: Path, *, read_only: bool = False) -> "Log":
    """Open a log. For writing, one of an earlier format is migrated first.

    DuckDB is imported only now, because that takes longer than most commands do.
    """
    from sessionmem.log.database import Log
    from sessionmem.log.rewriting import migrate

    log = Log(path, read_only=read_only)
    if read_only or log.format == FORMAT:
        return log
    with log:
        log.checkpoint()
    migrate(path.parent)
    return Log(path)
