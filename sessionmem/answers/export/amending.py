"""Folding later patches into the earlier ones that they correct, so that the result applies where those did."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from sessionmem.text import patches

_WORD = re.compile(r"\w")
_MOST_COMPARISONS = 1_000_000


class TangledError(Exception):
    """The patches do not show how a later hunk lies over an earlier one."""


@dataclass
class _Hunk:
    header: str
    old: list[str]
    new: list[str]
    written: str | None  # as it was, until it is amended

    @property
    def text(self) -> str:
        return self.written or "\n".join([self.header, *_signed(self.old, self.new)]).strip("\n")


@dataclass
class _File:
    action: patches.Action
    path: str
    hunks: list[_Hunk]


def amended(first: Sequence[str], later: Sequence[str]) -> list[str]:
    """For each patch of both lists what is left of it, which may be nothing.

    A later hunk that changes lines of an earlier one becomes part of that.
    """
    made = [list(map(_file, patches.parse(patch))) for patch in first]
    for patch in later:
        before = [file for files in made for file in files]
        made.append([_fold(_file(file), before) for file in patches.parse(patch)])
    return list(map(_written, made))


def _file(file: patches.FilePatch) -> _File:
    if file.moved_to:
        raise TangledError
    hunks = []
    for text in filter(None, (text.strip("\n") for text in re.split(r"(?m)^(?=@@)", file.body))):
        lines = [line or " " for line in text.split("\n")]
        old, new = ([line[1:] for line in lines if line[0] in signs] for signs in (" -", " +"))
        hunks.append(_Hunk(lines[0] if text.startswith("@@") else "", old, new, text))
    return _File(file.action, file.path, hunks)


def _fold(file: _File, before: list[_File]) -> _File:
    """What is left of a file's patch once the earlier ones have taken their part."""
    same = [earlier for earlier in before if earlier.path == file.path]
    if file.action != "update":
        if file.action == "delete" and same and same[0].action == "add":
            file.action = "update"  # It was never there.
        for earlier in same:
            earlier.action, earlier.hunks = "update", []
        return file
    hunks = [hunk for earlier in same for hunk in earlier.hunks][::-1]
    file.hunks = [hunk for hunk in file.hunks if not _is_absorbed(hunk, hunks)]
    return file


def _is_absorbed(later: _Hunk, hunks: Sequence[_Hunk]) -> bool:
    """Amend the one of the hunks, which come latest first, whose lines the later one changes or rests on."""
    touched = False  # It shares context with a hunk in between, which it might break.
    for earlier in hunks:
        own, overlaps = set(earlier.new).difference(earlier.old), _overlaps(earlier.new, later.old)
        shifts = [shift for shift, lines in overlaps.items() if any(n in own or n not in later.new for n in lines)]
        if shifts:
            if touched or shifts[1:]:
                raise TangledError
            _amend(earlier, later, shifts[0])
            return True
        touched |= bool(overlaps)
    return False


def _overlaps(lower: list[str], upper: list[str]) -> dict[int, list[str]]:
    """For each line of `lower` at which `upper` can begin, even before its start, the shared lines that hold a word."""
    if len(lower) * len(upper) > _MOST_COMPARISONS:
        raise TangledError
    shared = ((shift, lower[max(shift, 0) : shift + len(upper)]) for shift in range(1 - len(upper), len(lower)))
    same = ((shift, lines) for shift, lines in shared if lines == upper[max(-shift, 0) : len(lower) - shift])
    return {shift: telling for shift, lines in same if (telling := list(filter(_WORD.search, lines)))}


def _amend(earlier: _Hunk, later: _Hunk, shift: int) -> None:
    head, tail = later.old[: max(-shift, 0)], later.old[len(earlier.new) - shift :]
    earlier.old = [*head, *earlier.old, *tail]
    earlier.new = [*earlier.new[: max(shift, 0)], *later.new, *earlier.new[shift + len(later.old) :]]
    earlier.header, earlier.written = earlier.header and ("@@" if head else earlier.header), None


def _signed(old: list[str], new: list[str]) -> Iterator[str]:
    for action, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        yield from ((" " if action == "equal" else "-") + line for line in old[old_start:old_end])
        yield from (f"+{line}" for line in new[new_start:new_end] if action != "equal")


def _written(files: Iterable[_File]) -> str:
    """A hunk that changes nothing stays if it was written so: it says where the next one lies."""
    kept = []
    for file in files:
        hunks = [hunk for hunk in file.hunks if hunk.written or hunk.old != hunk.new]
        if file.action != "update" or any(hunk.old != hunk.new for hunk in hunks):
            kept.append(patches.FilePatch(file.action, file.path, "\n".join(hunk.text for hunk in hunks)))
    return patches.write(kept) if kept else ""
