"""Literal and regex search. The index only rules texts out, so the hits are those of reading every event."""

import re
from collections.abc import Iterator
from itertools import islice
from re import _parser  # type: ignore[attr-defined]  # See `required_strings`.
from typing import Any
from unicodedata import normalize

from sessionmem.answers.filters import as_known
from sessionmem.answers.search.ranked import is_lookup
from sessionmem.errors import UsageError
from sessionmem.indexes.exact.reader import PossibleTexts, Reader
from sessionmem.model import StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_query import EventFilter, EventQuery
from sessionmem.text.decoding import well_formed

_PAGE = 32
_MOST_REQUIRED = 8


def compiled(query: str) -> re.Pattern[str]:
    """A regular expression in Python's syntax, in which `^` and `$` match at each line."""
    try:
        return re.compile(query, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{query!r} is no regular expression: {error}. For plain text, use literal mode.") from error


def spaced_anyhow(text: str) -> re.Pattern[str]:
    """A pattern that finds the text in any case, however it is spaced or wrapped, and its accents are written."""
    flags = re.IGNORECASE if text.lower() != text.upper() else re.NOFLAG  # Without it, `re` is many times faster.
    return re.compile(r"\s+".join(map(_in_any_form, text.split())) or re.escape(text), flags)


def _in_any_form(word: str) -> str:
    """A pattern for the text with its accents composed or decomposed."""
    forms = dict.fromkeys(map(re.escape, (word, normalize("NFC", word), normalize("NFD", word))))
    return f"(?:{'|'.join(forms)})" if len(forms) > 1 else re.escape(word)


def to_mark(query: str, mode: str, asked: str | None) -> str | re.Pattern[str]:
    """What `highlights` takes for a search that ran in `mode`. Quotes count only if literal mode was `asked` for."""
    if mode == "literal":
        return spaced_anyhow(query if asked == "literal" else query.strip("\"'`“” "))
    return compiled(query) if mode == "regex" else query


def scan(
    store: Store, reader: Reader | None, pattern: re.Pattern[str], event_filter: EventFilter
) -> Iterator[tuple[StoredEvent, re.Match[str]]]:
    """Every event that passes and matches, newest first: originals, then searches for the text, then copies."""
    possible = reader.may_hold(event_filter.owner, required_strings(pattern)) if reader else None
    matches: dict[int, bool] = {}  # for each text that was read
    originals, copies = store.query(event_filter).split_by_originality()
    for candidates in (_newest_apart(originals, possible), _listed(copies, possible)):
        lookups = []
        while page := dict(islice(candidates, _PAGE)):
            if not event_filter.as_of:  # With it, an event may have only a part of its text.
                unread = store.texts({text for text in page.values() if text not in matches})
                matches |= {number: pattern.search(text) is not None for number, text in unread}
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


def _newest_apart(query: EventQuery, possible: PossibleTexts | None) -> Iterator[tuple[int, int]]:
    """As `_listed`, but in two steps: listing all takes long for a common text, and the newest are often enough."""
    if newest := possible and possible.newest():
        time, digests = newest
        later, query = query.split_by_time(time)
        yield from later.with_any_text(digests).text_ids("newest first")
    yield from _listed(query, possible)


def _listed(query: EventQuery, possible: PossibleTexts | None) -> Iterator[tuple[int, int]]:
    """The ids of the events that could match and of their texts, newest first. Nothing is read until they are used."""
    yield from (query.with_any_text(possible.digests()) if possible else query).text_ids("newest first")


def required_strings(pattern: re.Pattern[str]) -> list[list[str]]:
    """Lists of strings, such that every match has one string of each list. Those for any case are in lower case.

    This reads the tree of `re._parser`, which is private. Python has no public parser of patterns, and a second one
    that read some pattern differently would lose hits. The tests of this module fail if that tree changes.
    """
    required = _required_in(_parser.parse(pattern.pattern, pattern.flags), bool(pattern.flags & re.IGNORECASE))
    return sorted(required, key=lambda choice: -min(map(len, choice)))[:_MOST_REQUIRED]


def _required_in(items: Any, any_case: bool) -> list[list[str]]:
    required: list[list[str]] = []
    run = ""
    steps: list[tuple[object, Any]] = [*items, (None, None)]
    for operation, value in steps:
        if operation is _parser.LITERAL and (value < 128 or not any_case):  # Beyond ASCII, `re` folds case its own way.
            run += chr(value)
            continue
        if run:
            required.append([run.lower() if any_case else well_formed(run)])
            run = ""
        if operation is _parser.SUBPATTERN:
            required += _required_in(value[3], any_case or bool(value[1] & re.IGNORECASE))
        elif operation in (_parser.MAX_REPEAT, _parser.MIN_REPEAT) and value[0] > 0:
            required += _required_in(value[2], any_case)
        elif operation is _parser.BRANCH:
            branches = [_required_in(branch, any_case) for branch in value[1]]
            if all(branches):
                longest = [max(branch, key=lambda choice: min(map(len, choice))) for branch in branches]
                required.append([text for choice in longest for text in choice])
    return required
