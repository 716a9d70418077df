"""Which source files the archive holds in full, so that their owner may delete them. sessionmem never does."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from sessionmem import sources
from sessionmem.errors import InputError
from sessionmem.model import Problem
from sessionmem.pipeline.matching import longer, on_disk, shared_length
from sessionmem.pipeline.workspace import Workspace
from sessionmem.progress import Progress
from sessionmem.sources import Journal, Skipped
from sessionmem.store.streams import Catalogue, File

State = Literal["archived", "changed", "partial", "gone"]


class SourceFile(Struct, frozen=True):
    """`archived`: every byte was just compared. `changed`: ingest it again. `gone`: only the archive has it now.

    `partial`: a zip or database that holds more than transcripts, or a file from which something was forgotten.
    """

    path: str
    state: State
    safe_to_delete: bool
    bytes: int


def coverage(workspace: Workspace, progress: Progress) -> list[SourceFile]:
    catalogue = Catalogue(workspace.store.database)
    latest = {
        on_disk(f.origin.path) or Path(f.origin.path): f
        for f in catalogue.files(workspace.scope)
        if not f.origin.appended
    }
    found = []
    for done, (path, file) in enumerate(sorted(latest.items()), 1):
        state = _state(workspace, catalogue, path, file)
        found.append(SourceFile(str(path), state, state == "archived", 0 if state == "gone" else path.stat().st_size))
        progress("Comparing sources", done, len(latest))
    return found


def _state(workspace: Workspace, catalogue: Catalogue, path: Path, file: File) -> State:
    if not path.is_file():
        return "gone"
    if file.origin.partial or any(span.redacted for span in catalogue.spans(file.stream.id)):
        return "partial"
    state: State = "changed"
    try:
        found = next(sources.discover([path]))
        for feed in sources.feeds(found, lambda importer: catalogue.origins(workspace.scope, importer), None):
            if isinstance(feed, Problem | Skipped | Journal):
                return "changed"
            length = shared_length(workspace, feed, file.stream)
            state = "archived" if length is not None and not longer(feed, length) else "changed"
    except (InputError, OSError, StopIteration):
        return "changed"
    return state
