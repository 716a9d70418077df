"""Adding lines to a file of instructions, as a diff that `git apply` takes."""

import re
from collections.abc import Iterator, Sequence

from sessionmem.answers.advice.files import File
from sessionmem.derive.work import is_outside

HEADING = "## Lessons from earlier sessions"
_CONTEXT = 3  # lines


def diff(file: File, additions: Sequence[str]) -> str | None:
    """The additions as items under `HEADING`. None if the file is not UTF-8, or lies outside the checkout."""
    if not file.is_utf8 or is_outside(file.path):
        return None
    lines = re.findall(r".*\n|.+", file.text or "")
    end = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    place, added = _insertion(file, lines, [f"- {line}" for line in additions])
    before, after = lines[max(place - _CONTEXT, 0) : place], lines[place : place + _CONTEXT]
    body = [f" {line}" for line in before]
    if before and not before[-1].endswith("\n"):
        body[-1:] = [f"-{before[-1]}", f"+{before[-1]}{end}"]
    body += [*(f"+{line}{end}" for line in added), *(f" {line}" for line in after)]
    start, kept = file.first + place - len(before), len(before) + len(after)
    old, new = (f"{side}/{file.path}" for side in "ab")
    tab = "\t" * (" " in file.path)
    head = [f"diff --git {old} {new}", *["new file mode 100644"] * (file.text is None)]
    head += ["--- /dev/null" if file.text is None else f"--- {old}{tab}", f"+++ {new}{tab}"]
    head += [f"@@ -{start if kept else 0},{kept} +{start},{kept + len(added)} @@"]
    rows = (row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in body)
    return "".join([*(f"{row}\n" for row in head), *rows])


def _insertion(file: File, lines: Sequence[str], items: list[str]) -> tuple[int, list[str]]:
    """Where they go, and with what around them.

    A transcript may not show a file's end, so there a new section goes before the last one seen. Such a diff also
    applies after the rest of the file has changed.
    """
    sections = list(_sections(lines))
    if (own := next((place for place in sections if lines[place].strip() == HEADING), None)) is not None:
        end = next((place for place in sections if place > own), len(lines))
        return max(place for place in range(own, end) if lines[place].strip()) + 1, items
    place = len(lines)
    if file.seen == "transcripts" and lines:
        gaps = [place for place, line in enumerate(lines[:-1], 1) if not line.strip()] if not file.is_whole else []
        place = next((place for place in reversed([*gaps, *sections]) if place), place - (not file.is_whole))
    gap = [""] * bool(place and lines[place - 1].strip())
    return place, [*gap, HEADING, "", *items, *[""] * (place < len(lines))]


def _sections(lines: Sequence[str]) -> Iterator[int]:
    is_code = False
    for place, line in enumerate(lines):
        is_code ^= line.lstrip().startswith(("```", "~~~"))
        if not is_code and line.startswith(("# ", "## ")):
            yield place
