"""A source for all that the agent goes by in an example: there already, or quoted from earlier in the session."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import cached_property

from sessionmem.answers.export import excerpts
from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.history import CALLS, History
from sessionmem.model import StoredEvent

_MOST_SOURCES = 8
_RECENT = 20  # of the events that show a line or a word
_MASKED = re.compile(r"\[(?:secret|email)\]|REDACTED|/~-")
_QUOTED_HOME = re.compile("['\"]~/")  # A shell does not expand it.


class Sources:
    """The events of a session that an example may quote, masked."""

    def __init__(self, history: History) -> None:
        self._history = history

    def best(self, keys: Iterable[str], before: int) -> StoredEvent | None:
        """The event before a row number that shows most of the lines or words, and of those the latest."""
        showing = (self._showing.get(key, []) for key in keys)
        recent = (rows[max(stop - _RECENT, 0) : stop] for rows in showing for stop in [bisect_left(rows, before)])
        counts = Counter(row for rows in recent for row in rows)
        return self._by_row[max(counts, key=lambda row: (counts[row], row))] if counts else None

    @cached_property
    def _by_row(self) -> dict[int, StoredEvent]:
        events = (event for event in self._history.events if event.kind in ("user", "assistant", *CALLS))
        told = (event for event in events if event.name != "commentary" and not _is_refused(event))
        return {event.id: event for event in self._history.usable(told)}

    @cached_property
    def _showing(self) -> dict[str, list[int]]:
        """For each line or word that the agent goes by somewhere, the row numbers of the events that show it."""
        events = self._by_row.values()
        wanted = {key for event in events for keys in (*excerpts.anchors(event), *excerpts.used(event)) for key in keys}
        found: dict[str, list[int]] = {}
        for event in events:
            for key in wanted.intersection(excerpts.shown(event.text)):
                found.setdefault(key, []).append(event.id)
        return found


class Ground:
    """What an example has shown so far. It starts with the `known` texts, at the row number `start`."""

    def __init__(self, sources: Sources, known: Sequence[str], start: int) -> None:
        self._sources, self._start = sources, start
        self._seen = excerpts.shown("\n".join(known))
        self.quoted: dict[str, StoredEvent] = {}
        self.needed: set[str] = set()  # the lines that no cut may take

    def holds(self, step: StoredEvent) -> bool:
        """Whether a step follows from what was shown, once its earlier sources are quoted."""
        hunks, (certain, likely) = list(excerpts.anchors(step)), excerpts.used(step)
        certain = certain.union(*hunks)
        keys = certain | likely
        while source := self._sources.best(self._missing(keys), self._start):
            self.quoted[source.ref] = source
            if len(self.quoted) > _MOST_SOURCES:
                raise UnfitError("it rests on too much earlier work")
            shown = excerpts.shown(source.text)
            self._add({key: shown[key] for key in keys & shown.keys()} if source.kind in CALLS else shown)
        self.needed.update(self._seen[key] for key in keys if key in self._seen)
        is_masked = _MASKED.search(step.call) or (step.kind == "command" and _QUOTED_HOME.search(step.call))
        return all(hunks) and not (self._missing(certain) or is_masked)

    def show(self, event: StoredEvent) -> None:
        self._add(excerpts.shown(event.output if _is_refused(event) else event.text))

    def _add(self, shown: dict[str, str]) -> None:
        self._seen.update({key: line for key, line in shown.items() if key not in self._seen})

    def _missing(self, keys: Set[str]) -> set[str]:
        return {key for key in keys if key not in self._seen}


def is_hindsight(step: StoredEvent, known: Iterable[str], later: Iterable[StoredEvent]) -> bool:
    """Whether a step uses a rare word that the `known` texts lack, and that the result of a `later` one showed."""
    _, likely = excerpts.used(step)
    shown = excerpts.shown("\n".join(event.output for event in later if event.kind != "edit"))
    return bool((likely & shown.keys()) - excerpts.shown("\n".join(known)).keys())


def _is_refused(event: StoredEvent) -> bool:
    """Whether it is a patch that did not apply, and so does not show the code as it was."""
    return event.kind == "edit" and event.ok is False
