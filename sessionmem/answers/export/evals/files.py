"""A file before and after a task, as far as its lines are known, and the git diff between the two."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from sessionmem.answers.export.datasets import UnfitError

UNSEEN = "the transcript does not hold enough of a file, and no repository gives it"
DIFFERS = "a file was not as the starting commit and the edits leave it"

_NO_NEWLINE = "\\ No newline at end of file\n"
_NUMBERED = re.compile(r"^@@ -(\d{1,9})(,0)?\S* \+.*\n", re.MULTILINE)
_MOST_LINES = 200_000
_MOST_COMPARISONS = 250_000


@dataclass(eq=False, slots=True)
class _Line:
    text: str | None = None  # with its line end; None until something shows it


def lines_of(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


class File:
    """Both versions share the lines that no edit touched, so what is learnt of such a line holds for both."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.existed = self.exists = True
        self.old_mode = self.mode = "100644"
        self.whole = False  # it is known where it ends
        self.edited = False
        self.reformatted = False  # a line that shows now may not be the starting commit's
        self._crlf = False
        self._before: list[_Line] = []
        self._now: list[_Line] = []

    def begin(self, text: str | None) -> None:
        """Give its whole text before the task, or None if it did not exist."""
        self._crlf = bool(text and "\r\n" in text and text.count("\n") == text.count("\r\n"))
        self._before = [_Line(line) for line in self._lines(text or "")]
        self._now, self.whole = list(self._before), True
        self.existed = self.exists = text is not None

    @property
    def text(self) -> str:
        if not self.whole or any(line.text is None for line in self._now):
            raise UnfitError(UNSEEN)
        return "".join(line.text or "" for line in self._now)

    def holds(self, text: str) -> bool:
        return text in "".join(line.text or "\0" for line in self._now)

    def see(self, start: int, lines: Sequence[str | None], *, ends: bool = False) -> None:
        """Learn what stands there now, counted from 0. With `ends`, nothing follows."""
        stop = start + len(lines)
        if not self.exists or stop > _MOST_LINES or (len(self._now) < stop and self.whole):
            raise UnfitError(DIFFERS)
        if len(self._now) > stop and ends:
            raise UnfitError(DIFFERS)
        more = [_Line() for _ in range(stop - len(self._now))]
        self._before += more
        self._now += more
        for line, text in zip(self._now[start:stop], lines, strict=True):
            shown = text and self._lines(text)[0]
            if line.text is None and not self.reformatted:
                line.text = shown
            elif shown not in (None, line.text):
                raise UnfitError(DIFFERS)
        self.whole |= ends

    def write(self, text: str | None) -> None:
        """Replace all of it, or with None delete it."""
        _ = self.text  # The diff has to name every line that goes.
        self._now = [_Line(line) for line in self._lines(text or "")]
        self.exists, self.edited = text is not None, True

    def replace(self, old: str, new: str, *, everywhere: bool = False) -> None:
        """Replace a piece of text that stands there once, or `everywhere`."""
        old, new = ("".join(self._lines(text)) for text in (old, new))
        if everywhere and old in self.text:
            return self.write(self.text.replace(old, new))
        texts = [line.text or "\0" for line in self._now]
        text = "".join(texts)
        if not old or text.count(old) != 1:
            raise UnfitError(DIFFERS if self.whole else UNSEEN)
        begins = text.index(old)
        ends = list(accumulate(map(len, texts)))
        start = sum(end <= begins for end in ends)
        stop = sum(end < begins + len(old) for end in ends) + 1
        changed = "".join(texts[start:stop]).replace(old, new, 1)
        if changed[-1:] not in ("", "\n") and stop < len(texts):  # It joins the next line.
            changed, stop = changed + texts[stop], stop + 1
        if "\0" in changed:
            raise UnfitError(UNSEEN)
        return self._splice(start, stop, lines_of(changed))

    def apply_numbered(self, diff: str) -> None:
        """Apply the hunks of a unified diff. One that has no context after it reaches the end of the file."""
        parts, shift = _NUMBERED.split(diff), 0
        for number, empty, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            marked = lines_of(body.replace(f"\n{_NO_NEWLINE}", "\0\n"))
            old, new = ([line[1:].removesuffix("\0\n") for line in marked if line[0] in (" ", s)] for s in "-+")
            start = max(int(number) - (not empty) + shift, 0)
            self.see(start, old, ends=not marked[-1].startswith(" ") if marked else False)
            self._splice(start, start + len(old), self._lines("".join(new)))
            shift += len(new) - len(old)

    def apply(self, hunks: str, *, first: bool) -> None:
        """Apply hunks of the `*** Begin Patch` form. Each must fit one place, or with `first` goes to the first."""
        cursor = 0
        for anchor, body in re.findall(r"(?m)(?:^@@ ?(.*)\n|\A)((?:(?!@@).*\n)*)", f"{hunks}\n"):
            if anchor.strip():
                cursor = next((place + 1 for place in self._places([anchor], cursor)), cursor)
            at_end = "*** End of File\n" in body
            marked = [line if line != "\n" else " \n" for line in lines_of(body) if line[0] in " +-\n"]
            old, new = ([line[1:] for line in marked if line[0] in (" ", sign)] for sign in "-+")
            if old == new:
                continue
            if not old and first:
                self.write(self.text + "".join(new))
                continue
            places = self._places(old, max(len(self._now) - len(old), 0) if at_end else cursor) if old else []
            if len(places) == 1 or (places and first and self.whole):
                found = (line.text or "" for line in self._now[places[0] :])
                kept = ((mark[0], mark[1:] if mark[0] == "+" else next(found)) for mark in marked)
                new = [text if text.endswith("\n") else f"{text}\n" for sign, text in kept if sign != "-"]
                self._splice(places[0], places[0] + len(old), self._lines("".join(new)))
                cursor = places[0] + len(new)
            else:  # An agent's strings may begin and end within lines.
                self.replace("".join(old)[:-1], "".join(new)[:-1])

    def diff(self, context: int) -> str:
        """Empty if it is as it was."""
        hunks = "".join(self._hunks(context))
        if not hunks and self.existed == self.exists and (self.mode == self.old_mode or not self.exists):
            return ""
        old, new = f"a/{self.path}", f"b/{self.path}"
        head = f"diff --git {old} {new}\n"
        if self.existed != self.exists:
            head += f"new file mode {self.mode}\n" if self.exists else f"deleted file mode {self.old_mode}\n"
        elif self.mode != self.old_mode:
            head += f"old mode {self.old_mode}\nnew mode {self.mode}\n"
        end = "\t" * (" " in self.path)
        old, new = old + end if self.existed else "/dev/null", new + end if self.exists else "/dev/null"
        return f"{head}--- {old}\n+++ {new}\n{hunks}" if hunks else head

    def _lines(self, text: str) -> list[str]:
        return lines_of(text.replace("\r\n", "\n") if self._crlf else text)

    def _places(self, lines: Sequence[str], start: int) -> list[int]:
        """Where these lines stand, exactly or else but for their spacing."""
        for tidy in (lambda text: text.removesuffix("\n"), str.strip):
            wanted, have = list(map(tidy, lines)), [line.text and tidy(line.text) for line in self._now]
            starts = (place for place in range(start, len(have)) if have[place] == wanted[0])
            if found := [place for place in starts if have[place : place + len(wanted)] == wanted]:
                return found
        return []

    def _splice(self, start: int, stop: int, lines: Sequence[str]) -> None:
        self._now[start:stop], self.edited = map(_Line, lines), True

    def _hunks(self, context: int) -> Iterator[str]:
        """No edit crosses an unknown line, so the stretches between those are compared in pairs."""
        pairs = list(zip(_stretches(self._before), _stretches(self._now), strict=True))
        for number, ((old_start, old), (new_start, new)) in enumerate(pairs, 1):
            if old == new:
                continue
            # Git takes a hunk with no context after it for the end of the file.
            last = [] if self.whole and number == len(pairs) else old[-1:]
            if (last or not self.whole or number < len(pairs)) and not (last and new[-1:] == last):
                raise UnfitError(UNSEEN)
            for group in _groups(old[: len(old) - len(last)], new[: len(new) - len(last)], context):
                (_, old_first, _, new_first, _), (tag, _, old_stop, _, new_stop) = group[0], group[-1]
                marked = [
                    sign + line
                    for action, a, b, c, d in group
                    for sign, lines in ([(" ", old[a:b])] if action == "equal" else [("-", old[a:b]), ("+", new[c:d])])
                    for line in lines
                ]
                after = [f" {line}" for line in last if tag != "equal"]
                old_range = _range(old_start + old_first, old_stop - old_first + len(after))
                yield f"@@ -{old_range} +{_range(new_start + new_first, new_stop - new_first + len(after))} @@\n"
                for line in (*marked, *after):
                    ended = line.replace("\n", "\r\n") if self._crlf else line
                    yield ended if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}"


def _stretches(lines: Sequence[_Line]) -> list[tuple[int, list[str]]]:
    """The known lines before, between and after the unknown ones, each stretch with its place."""
    found: list[tuple[int, list[str]]] = [(0, [])]
    for place, line in enumerate(lines, 1):
        if line.text is None:
            found.append((place, []))
        else:
            found[-1][1].append(line.text)
    return found


def _groups(old: list[str], new: list[str], context: int) -> Iterable[Sequence[tuple[str, int, int, int, int]]]:
    # With `autojunk`, lines that are common in a long file begin no match, which keeps the time near linear.
    return SequenceMatcher(None, old, new, len(old) * len(new) > _MOST_COMPARISONS).get_grouped_opcodes(context)


def _range(start: int, length: int) -> str:
    return f"{start + bool(length)},{length}"
