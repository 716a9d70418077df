"""The packet for a session that has just been compacted."""

import gc
import os
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from sessionmem.answers.restore import resume
from sessionmem.errors import ArchiveBusyError
from sessionmem.model import Session
from sessionmem.pipeline.intake import unarchived
from sessionmem.pipeline.workspace import Workspace

_LOCK_SECONDS = 0.3
_DERIVING_SECONDS = 0.45  # from the hook's start; after that, episodes that are not cached are only skimmed
_FIRST_TIME_SECONDS = 3  # the same for a session that was never archived, of which nothing is cached
_MOST_ANCESTORS = 8


def packet(root: Path, name: str, transcript: Path | None, started: float) -> str:
    """The text to inject. Of a session that the archive knows, the rest is read without a lock or a write."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads costs more than the reader gains.
    with closing(Workspace(root)) as workspace:
        workspace.patience = 0
        deadline = started + _DERIVING_SECONDS
        if transcript and not _stored(workspace, name):
            _archive(workspace, transcript)
            deadline = time.monotonic() + _FIRST_TIME_SECONDS
        gc.disable()  # The process is about to end, and collecting takes a tenth of its time.
        if transcript:
            _archive_ancestors(workspace, name, transcript)
        tail = unarchived(workspace, transcript) if transcript else []
        session = _stored(workspace, name)
        if session is None:
            if not any(event.session == name for event in tail):
                return ""  # excluded from the archive, or a subagent whose transcript was not named
            session = Session(id=name, producer="", cwd=next((event.cwd for event in tail if event.cwd), None))
        own = [event for event in tail if event.session == session.id]
        return workspace.runner.recovering(partial(resume, workspace, session, own, deadline)).text


def _stored(workspace: Workspace, name: str) -> Session | None:
    return workspace.runner.recovering(partial(workspace.store.session, name)) if workspace.exists else None


def _archive(workspace: Workspace, transcript: Path) -> None:
    from sessionmem.pipeline.ingest import ingest

    with suppress(ArchiveBusyError):
        ingest(workspace, [transcript], embed=False, index=False, timeout=_LOCK_SECONDS)


def _archive_ancestors(workspace: Workspace, name: str, transcript: Path) -> None:
    """A Codex fork refers to its parent's files, which were never archived if they are older than the hooks."""
    sessions = next((folder for folder in transcript.parents if folder.name == "sessions"), None)
    for _ in range(_MOST_ANCESTORS):
        if not sessions or not workspace.exists or not (point := workspace.store.fork_point(name)):
            return
        name = point[0]
        if not _stored(workspace, name):
            for folder in (sessions, sessions.with_name("archived_sessions")):
                for path in sorted(path for path in folder.rglob("rollout-*") if name in path.name):
                    _archive(workspace, path)
