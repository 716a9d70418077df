"""Following a line back to the revision that brought it."""

import time
from difflib import SequenceMatcher
from typing import NamedTuple

from sessionmem.answers.blame.text import ChangedFile, bare, bared
from sessionmem.answers.repository import Change, Repository, Revision, squeezed


class Place(NamedTuple):
    """A line in the revision that brought it. What is not committed has an empty hash."""

    revision: Revision
    path: str
    offset: int  # from the file's first line

    @property
    def change(self) -> Change | None:
        return next((change for change in self.revision.changes if change.path == self.path), None)


def last_change(repository: Repository, path: str, lines: list[str], index: int) -> Place:
    """Where a line of a file on disk came from."""
    head = repository.revision("HEAD")
    committed = repository.lines(f"{head.hash}:{path}") if head else None
    old = committed or []
    blocks = SequenceMatcher(None, [*map(squeezed, old)], [*map(squeezed, lines)]).get_opcodes()
    for tag, start, _, first, stop in blocks:
        if (
            tag == "equal"
            and first <= index < stop
            and (place := _origin(repository, "HEAD", path, start + index - first))
        ):
            return place
    changed = [block for block in blocks if block[0] != "equal"]
    change = Change(
        path,
        path,
        "added" if committed is None else "changed",
        tuple(tuple(lines[first:stop]) for *_, first, stop in changed),
        tuple(line for _, start, end, *_ in changed for line in old[start:end]),
        tuple(first for *_, first, _ in changed),
    )
    now = int(time.time())
    return Place(Revision("", (head.hash,) if head else (), "", now, now, "", "", (change,)), path, index)


def before_formatting(repository: Repository, place: Place) -> Place | None:
    """Where the line came from, if the revision only wrapped it, joined it or changed its quotes."""
    revision, change = place.revision, place.change
    if not change or not change.removed or not revision.parents:
        return None
    parent, text = revision.parents[0], repository.text_after(revision, change)
    before = repository.lines(f"{parent}:{change.old_path}") or []
    offsets, old, new = [offset for offset, line in enumerate(before) if bare(line)], bared(before), bared(text)
    if not bared(text[place.offset : place.offset + 1]):
        return None
    index = len(bared(text[: place.offset]))
    blocks = SequenceMatcher(None, old, new).get_opcodes()
    tag, start, end, first, stop = next(block for block in blocks if block[3] <= index < block[4])
    runs = ChangedFile(change, new[first:stop]).laid_out(old[start:end])
    sources = (old.index(run[0], start) for run, now in runs if new[index] in now)
    source = start + index - first if tag == "equal" else next(sources, None)
    return None if source is None else _origin(repository, parent, change.old_path, offsets[source])


def _origin(repository: Repository, start: str, path: str, offset: int) -> Place | None:
    name, earlier_path, line = repository.origin(start, path, offset + 1)
    revision = repository.revision(name, whole_merge=True)
    return Place(revision, earlier_path, line - 1) if revision else None
