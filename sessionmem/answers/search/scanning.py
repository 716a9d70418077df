"""Literal and regex search. The index only rules texts out, so the hits are those of reading every event."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from sessionmem.answers.filters import as_known
from sessionmem.answers.search.standing import is_lookup
from sessionmem.errors import UsageError
from sessionmem.indexes.exact.reader import Holders, Reader
from sessionmem.model import StoredEvent
from sessionmem.store import Store, rows
from sessionmem.store.event_filter import EventFilter

_PAGE = 32
_MOST_NEEDLES = 8
_SECOND_HAND = "(e.inherited OR e.undone OR e.echo OR e.kind IN ('context', 'compaction'))"


def compiled(query: str) -> re.Pattern[str]:
    """A regular expression in Python's syntax, in which `^` and `$` match at each line."""
    try:
        return re.compile(query, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{query!r} is no regular expression: {error}. For plain text, use literal mode.") from error


def spaced_anyhow(text: str) -> re.Pattern[str]:
    """Finds the text in any case, however it is spaced or wrapped."""
    flags = re.IGNORECASE if text.lower() != text.upper() else re.NOFLAG  # Without it, `re` is many times faster.
    return re.compile(r"\s+".join(map(re.escape, text.split())) or re.escape(text), flags)


def scan(
    store: Store, reader: Reader | None, pattern: re.Pattern[str], event_filter: EventFilter
) -> Iterator[tuple[StoredEvent, re.Match[str]]]:
    """Every event that passes and matches, newest first: originals, then searches for the text, then copies."""
    holders = reader.may_hold(event_filter.owner, _needs(pattern)) if reader else None
    matches: dict[int, bool] = {}  # for each text that was read
    for candidates in (_first_hand(store, event_filter, holders), _listed(store, event_filter, _SECOND_HAND, holders)):
        lookups = []
        while page := dict(islice(candidates, _PAGE)):
            if not event_filter.as_of:  # With it, an event may have only a part of its text.
                matches |= _matching(store, {text for text in page.values() if text not in matches}, pattern)
            wanted = [event for event, text in page.items() if matches.get(text, True)]
            events = store.events_by_id(wanted) if wanted else {}
            for event in (as_known(events[number], event_filter) for number in wanted if number in events):
                match = pattern.search(event.text)
                if match is None or (event_filter.failed and event.ok is not False):
                    continue
                if match.start() < event.call_length and is_lookup(event):
                    lookups.append((event, match))
                else:
                    yield event, match
        yield from lookups


def _matching(store: Store, texts: set[int], pattern: re.Pattern[str]) -> dict[int, bool]:
    sql = "SELECT id, body FROM texts WHERE id IN (SELECT value FROM json_each(?))"
    found = store.database.execute(sql, (json.dumps(list(texts)),))
    return {text: pattern.search(rows.unpack_text(body)) is not None for text, body in found}


def _first_hand(store: Store, event_filter: EventFilter, holders: Holders | None) -> Iterator[tuple[int, int]]:
    """The newest are listed apart, since listing all takes long for a common text and is seldom needed."""
    condition = f"NOT {_SECOND_HAND}"
    if newest := holders and holders.newest():
        time, digests = newest
        yield from _listed(store, event_filter, f"{condition} AND e.time > '{time}'", digests)
        condition += f" AND coalesce(e.time <= '{time}', 1)"
    yield from _listed(store, event_filter, condition, holders)


def _listed(
    store: Store, event_filter: EventFilter, condition: str, texts: Holders | set[int] | None
) -> Iterator[tuple[int, int]]:
    """The row numbers of events and their texts, newest first."""
    where, parameters = event_filter.sql()
    if texts is not None:
        where += " AND e.text IN (SELECT id FROM texts WHERE digest IN (SELECT value FROM json_each(?)))"
        parameters.append(json.dumps(list(texts.digests() if isinstance(texts, Holders) else texts)))
    sql = f"""SELECT e.id, e.text FROM events e CROSS JOIN sessions s ON s.id = e.session
              WHERE s.owner = ? AND {where} AND {condition} ORDER BY e.time DESC, e.ref"""
    yield from store.database.execute(sql, (event_filter.owner, *parameters)).fetchall()


def _needs(pattern: re.Pattern[str]) -> list[list[str]]:
    """Lists of strings, such that every match holds one string of each list. Those for any case are in lower case."""
    needs = _sequence_needs(_parser.parse(pattern.pattern, pattern.flags), bool(pattern.flags & re.IGNORECASE))
    return sorted(needs, key=lambda choice: -min(map(len, choice)))[:_MOST_NEEDLES]


def _sequence_needs(items: Any, any_case: bool) -> list[list[str]]:
    needs: list[list[str]] = []
    run = ""
    steps: list[tuple[object, Any]] = [*items, (None, None)]
    for operation, value in steps:
        if operation is _parser.LITERAL and (value < 128 or not any_case):  # Beyond ASCII, `re` folds case its own way.
            run += chr(value)
            continue
        if run:
            needs.append([run.lower() if any_case else run.encode(errors="replace").decode()])
            run = ""
        if operation is _parser.SUBPATTERN:
            needs += _sequence_needs(value[3], any_case or bool(value[1] & re.IGNORECASE))
        elif operation in (_parser.MAX_REPEAT, _parser.MIN_REPEAT) and value[0] > 0:
            needs += _sequence_needs(value[2], any_case)
        elif operation is _parser.BRANCH:
            branches = [_sequence_needs(branch, any_case) for branch in value[1]]
            if all(branches):
                longest = [max(branch, key=lambda choice: min(map(len, choice))) for branch in branches]
                needs.append([needle for choice in longest for needle in choice])
    return needs
