"""`export raw`: the source files again, in their own tree. It needs the log, and no derived data."""

import codecs
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sessionmem.errors import UsageError
from sessionmem.log.entries import StreamKey
from sessionmem.model import Origin
from sessionmem.pipeline.gaps import Damage, described, gaps_in
from sessionmem.pipeline.listing import File, Listing
from sessionmem.pipeline.reading import NOTES
from sessionmem.pipeline.workspace import Workspace
from sessionmem.sources.discovery import folder_of, is_from_folder, tree_of
from sessionmem.store.streams import Catalogue


class Written(NamedTuple):
    paths: list[Path]
    gaps: list[Damage]
    warnings: list[str]


def export_raw(
    workspace: Workspace,
    folder: str | os.PathLike[str],
    versions: bool = False,
    sessions: Collection[str] | None = None,
) -> Written:
    """Write the sources again under their own names. Earlier versions, if asked for, go under `earlier-versions/`.

    With `sessions`, only their files are written, and those of the sessions that they were forked from.
    A file that is already there is left alone if it is the same, and is an error if it is not.
    Lost records are left out.
    """
    workspace.require()
    listing = Listing(workspace.salvaging)
    files = [file for file in listing.files(workspace.scope) if file.origin.importer != NOTES]
    roots = {folder_of(entry.origin) for entry in listing.entries if is_from_folder(entry.origin)}
    if sessions is not None:
        held = _streams_of(workspace, sessions)
        files = [file for file in files if file.stream in held]
    named = _name_files(files, roots, versions)
    gaps: list[Damage] = []

    def content(file: File) -> Iterator[bytes]:
        decoder, encoding = codecs.getincrementaldecoder("utf-8")("surrogatepass"), file.origin.encoding
        for chunk in listing.chunks(entry for entry in file.entries if entry.offset < file.size):
            gaps.extend(gaps_in(chunk, workspace.runner))
            cut = file.size - chunk.entry.offset
            for data in chunk.readable if cut >= chunk.entry.size else [b"".join(chunk.readable)[:cut]]:
                yield data if encoding == "utf-8" else decoder.decode(data).encode(encoding, "surrogatepass")

    for name, file in sorted(named.items(), key=lambda pair: pair[1].entries[0].seq):
        _write(Path(folder, name), content(file))
    return Written(sorted(Path(folder, name) for name in named), gaps, described(listing.faults, gaps))


def _streams_of(workspace: Workspace, sessions: Collection[str]) -> set[StreamKey]:
    store, names = workspace.store, list(sessions)
    for name in names:
        if (fork := store.fork_point(name)) and fork[0] not in names:
            names.append(fork[0])
    return Catalogue(store.database).holding(store.scope, names)


def _name_files(files: Sequence[File], roots: Collection[str], versions: bool) -> dict[str, File]:
    """A path for each file. Unrelated sources of one name, such as two exports, go into numbered folders."""
    latest: dict[tuple[str, str], File] = {}
    for file in {(file.origin.path, file.origin.key): file for file in files}.values():
        place = _name(file.origin, roots), file.origin.key
        if place not in latest or (latest[place].stream, latest[place].size) < (file.stream, file.size):
            latest[place] = file
    wanted = [(name, file) for (name, _), file in latest.items()]
    whole = {file.stream for file in latest.values() if file.is_whole}
    for file in files if versions else ():
        if file.stream not in whole and file.is_whole:
            whole.add(file.stream)
            wanted.append((f"earlier-versions/{file.stream[-1]}/{_name(file.origin, roots)}", file))
    named: dict[str, File] = {}
    taken: set[str] = set()
    folders: set[str] = set()
    numbers: dict[str, int] = {}
    for name, file in wanted:
        while True:
            number = numbers[name] = numbers.get(name, 0) + 1
            free = name if number == 1 else f"{number}/{name}"
            own, *above = map(str, (path := PurePosixPath(free.casefold()), *path.parents))
            if own not in taken and own not in folders and taken.isdisjoint(above):
                break
        taken.add(own)
        folders.update(above)
        named[free] = file
    return named


def _name(origin: Origin, roots: Collection[str]) -> str:
    """The path below the outermost folder that was ingested or is an agent's own. It cannot leave the export."""
    name, folder = origin.name.replace("\\", "/"), folder_of(origin)
    tops = [folder[: cut.start()] for cut in re.finditer("/", folder) if folder[: cut.start()] in roots]
    top = min([*tops, tree_of(origin.path) or folder, folder], key=len)
    parts = [part for part in f"{folder[len(top) :]}/{name}".split("/") if part.strip(". ")]
    return "/".join(part.replace(":", "_") if os.name == "nt" else part for part in parts) or "unnamed"


def _write(target: Path, content: Iterator[bytes]) -> None:
    if target.is_file():
        with target.open("rb") as existing:
            if all(existing.read(len(data)) == data for data in content) and not existing.read(1):
                return
    if target.exists() or any(above.is_file() for above in target.parents):
        raise UsageError(f"{target} exists with other content, and was left as it is. Export into an empty folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(".partial", dir=target.parent)
    try:
        with open(handle, "wb") as output:
            output.writelines(content)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)
