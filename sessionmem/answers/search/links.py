"""Work that belongs to a match though it may share no word with the query: joined to it by a file or an error."""

import re
from collections.abc import Iterator

from sessionmem.model import StoredEvent
from sessionmem.store import Store
from sessionmem.store.event_filter import EventFilter

_NEAREST = 12  # edits and failures on either side of a match, within its episode
_TELLING = 4000  # characters
_FILE_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w*|\.[a-z]{3,}")
_QUOTED = re.compile(r"`([^`\n]{12,})`")


def near(store: Store, event_filter: EventFilter, match: StoredEvent) -> list[int]:
    """The edits and failures around a match that could be linked to it."""
    if match.kind not in ("user", "assistant") and match.ok is not False:
        return []
    episode = store.query(event_filter).in_episode(match.episode)
    ids = {*episode.of_kind("edit").ids(), *episode.failed().ids()} - {match.id}
    return sorted(ids, key=lambda event: (abs(event - match.id), event))[:_NEAREST]


def linked(match: StoredEvent, events: list[StoredEvent]) -> Iterator[StoredEvent]:
    """The edits of a file that the match names, and the failures whose output it quotes."""
    text = (match.output or match.text)[:_TELLING]
    names, quotes = set(_FILE_NAME.findall(text)), _QUOTED.findall(text)
    for event in events:
        if event.ok is False:
            if any(" " in quote and quote in event.output for quote in quotes):
                yield event
        elif any(file.replace("\\", "/").rpartition("/")[2] in names for file in event.files):
            yield event
