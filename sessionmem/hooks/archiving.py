"""The process that a hook leaves behind: it archives one transcript and brings the indexes up to date."""

import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from sessionmem.errors import InputError
from sessionmem.indexes.provenance import ProvenanceIndex
from sessionmem.pipeline import hooklog
from sessionmem.pipeline.ingest import ingest
from sessionmem.pipeline.workspace import Workspace

_SETTLE_SECONDS = 0.3  # Agents write a turn's last records after the hook returns.
_LOCK_SECONDS = 120  # A later turn's hook archives whatever this one could not.
_NICENESS = 5


def archive(root: Path, transcript: Path) -> None:
    """Archive and index the transcript, with what Claude Code keeps in a folder beside it. Loads no model."""
    beside = transcript.with_suffix("")
    with closing(Workspace(root)) as workspace:
        result = ingest(
            workspace, [transcript, *([beside] if beside.is_dir() else [])], embed=False, timeout=_LOCK_SECONDS
        )
        if workspace.exists:
            workspace.follow(ProvenanceIndex, wait=True)
    if result.problems:
        problem = result.problems[0]
        place = f"{problem.path}:{problem.line}" if problem.line else problem.path
        raise InputError(f"{place} could not be read. If `status` does not say why, ingest the file by hand.")


def main(root: str, agent: str, event: str, transcript: str) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.nice(_NICENESS)
    time.sleep(_SETTLE_SECONDS)
    try:
        archive(Path(root), Path(transcript))
    except Exception as error:
        hooklog.failed(Path(root), agent, event, error)


if __name__ == "__main__":
    main(*sys.argv[1:])
