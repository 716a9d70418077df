"""Files that agents keep looking for in the wrong place."""

import posixpath
import re
from collections.abc import Iterator

from sessionmem.answers.advice.lessons import Gist, History, Lesson, Occasion, Point, is_spread
from sessionmem.derive import grouped
from sessionmem.derive.reach import REACH
from sessionmem.derive.work import Edit, Read, between, is_outside, paths
from sessionmem.text import prose

_ABSENT = re.compile(r"^\w+: (?P<path>[\w./@-]+\.\w+): No such file or directory|^File does not exist")


def lessons(history: History) -> Iterator[Lesson]:
    """For a path that was missed in two sessions and never was there, if one file of its name was then opened."""
    works = history.works.values()
    there = {one.path for work in works for one in work.edits} | {one.path for work in works for one in work.reads}
    for path, own in grouped(_missed(history), lambda one: one[0]).items():
        met, found = [one for _, one, _ in own], {one.path: one for _, _, others in own for one in others}
        if path not in there and is_spread(one.event for one in met) and len(found) == 1:
            [(right, opened)] = found.items()
            point = Point(f"There is no `{path}`. That file is `{right}`.", (Gist(prose.topic(right)),))
            shown = tuple(Occasion(event, right) for event in [history.provenance.event(opened.ref)] if event)
            yield Lesson("error", (point,), tuple(met), shown)


def _missed(history: History) -> Iterator[tuple[str, Occasion, list[Read | Edit]]]:
    """Each with the files of that name that the session went on to read or change."""
    for name, work in history.works.items():
        top = paths.normal(history.sessions[name].cwd or "")
        for error in work.errors:
            if (said := _ABSENT.match(error.message)) and (event := history.provenance.event(error.ref)):
                typed = said["path"] or next(iter(event.files), "")
                path = paths.relative(top, paths.under(paths.normal(event.cwd or top), typed))
                later: list[Read | Edit] = [*between(work.reads, error.place, first=REACH)]
                later += (one for one in between(work.edits, error.place, first=REACH) if one.change == "update")
                if typed and not is_outside(path):
                    yield path, Occasion(event, error.message), [one for one in later if _is_meant(path, one.path)]


def _is_meant(missed: str, path: str) -> bool:
    """Whether it has the same name in another folder, or another ending in the same."""
    is_alike = path.endswith(f"/{posixpath.basename(missed)}") or path.rpartition(".")[0] == missed.rpartition(".")[0]
    return is_alike and path != missed and not is_outside(path)
