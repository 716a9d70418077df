"""The worker that keeps the word index caught up while a large ingest stores events. See `workers`."""

import gc
import os
import sys
import threading
from collections.abc import Iterator

from sessionmem.indexes.exact import ExactIndex
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Changes, Store

_POLL_SECONDS = 0.01
_NICENESS = 5  # It waits for the two other processes, which should have the cores first.


class _Growing(Store):
    """A store whose changes end only when the ingest does, so that an index commits by size and not at each pause."""

    ended = threading.Event()

    def changes(self, after: int) -> Iterator[Changes]:
        while True:
            # An erasure that the ingest merges in waits for this index's lock.
            last = self.ended.is_set() or self.database.get("settled") is None
            for changes in super().changes(after):
                yield changes
                after = changes.cursor
            if last:
                return
            self.ended.wait(_POLL_SECONDS)


def _follow(root: str) -> None:
    def wait_for_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        _Growing.ended.set()

    gc.set_threshold(100_000)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    threading.Thread(target=wait_for_parent, daemon=True).start()
    workspace = Workspace(root)
    workspace.store = _Growing(workspace.store.database, workspace.scope)
    while not workspace.projection(ExactIndex).behind(workspace.store) and not _Growing.ended.wait(_POLL_SECONDS):
        pass
    workspace.follow(ExactIndex)
    workspace.close()
    os._exit(0)  # The ingest is waiting, and there is nothing left worth tidying.


if __name__ == "__main__":
    _follow(sys.argv[1])
