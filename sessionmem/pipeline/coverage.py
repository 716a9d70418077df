"""`check --sources`: which files the log holds in full, so that their owner may delete them. sessionmem never does."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sessionmem import sources
from sessionmem.errors import InputError
from sessionmem.log.entries import StreamKey, source_digest
from sessionmem.model import Scope
from sessionmem.pipeline.listing import File, Listing
from sessionmem.pipeline.workspace import Workspace
from sessionmem.progress import Progress
from sessionmem.sources.discovery import everything_in, folder_of, is_from_folder, tree_of

State = Literal["archived", "changed", "partial", "gone", "unarchived", "damaged"]


class SourceFile(Struct, frozen=True):
    """`archived`: every byte was just compared. `changed`: ingest it again. `gone`: only the archive has it now.

    `partial`: a zip or database that holds more than transcripts, or a file from which something was forgotten.
    `unarchived`: it is new, excluded or no transcript. `damaged`: the log has lost some of it.
    `only_copy`: without this file, no other source that the archive knows of has its content.
    """

    path: str
    state: State
    safe_to_delete: bool
    bytes: int
    only_copy: bool = False


def coverage(
    workspace: Workspace, listing: Listing, gapped: Collection[StreamKey], sound: bool, progress: Progress
) -> list[SourceFile]:
    """The caller has just proved the log's records by their digests. No file is safe unless the log's is `sound`."""
    files = [file for file in listing.files(workspace.scope) if not file.origin.appended]
    latest = {sources.on_disk(file.origin.path) or Path(file.origin.path): file for file in files}
    states: dict[Path, State] = {}
    for done, (path, file) in enumerate(latest.items(), 1):
        states[path] = "damaged" if file.stream in gapped else _state(listing, path, file)
        progress("Comparing sources", done, len(latest))
    copies = Counter(file.stream for path, file in latest.items() if states[path] == "archived" and file.is_whole)
    found = []
    for path in sorted({*latest, *_neighbours(workspace, files)}):
        state, size = states.get(path, "unarchived"), 0
        with suppress(OSError):
            size = path.stat().st_size
        others = path in latest and copies[latest[path].stream] - (state == "archived" and latest[path].is_whole)
        alone = state in ("archived", "gone") and not others
        name = str(path).encode(errors="backslashreplace").decode()
        found.append(SourceFile(name, state, sound and state == "archived", size, alone))
    return found


def _neighbours(workspace: Workspace, files: Sequence[File]) -> Iterator[Path]:
    """All that is in the agents' folders and those that were ingested; and beside a file that was named, its like."""
    folders = {str(path.resolve()) for path in sources.default_paths()} if workspace.scope == Scope() else set()
    beside = set()
    for origin in (origin for file in files for origin in (file.entries[0].origin, file.origin)):
        if is_from_folder(origin):
            folders.add(folder_of(origin))
        elif path := sources.on_disk(origin.path):
            folders.add(str(path.with_suffix("")))
            beside.add((path.parent, path.suffix))
        folders.add(tree_of(origin.path))
    found = list(everything_in(sorted(filter(None, folders))))
    for folder, suffix in beside:
        with suppress(OSError):
            found += [path for path in folder.iterdir() if path.suffix == suffix and os.path.isfile(path)]
    return (path for path in found if not path.is_relative_to(workspace.root.resolve()))


def _state(listing: Listing, path: Path, file: File) -> State:
    if not path.is_file():
        return "gone"
    if file.origin.partial or any(entry.redacted for entry in file.entries):
        return "partial"
    with suppress(InputError, OSError):
        for feed in sources.feeds(next(sources.discover([path])), listing.origins, None):
            if isinstance(feed, sources.Feed) and _begins(listing, file, feed):
                return "archived"
    return "changed"


def _begins(listing: Listing, file: File, feed: sources.Feed) -> bool:
    """Whether the feed is the file's stream, or its beginning."""
    with feed.open() as source:
        for entry in file.entries:
            if len(data := source.read(entry.size)) < entry.size:
                return b"".join(next(listing.chunks([entry])).records).startswith(data) and not source.read(1)
            if source_digest([data]) != entry.digest:
                return False
        return not source.read(1)
