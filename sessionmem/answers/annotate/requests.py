"""Cutting what is not annotated yet into requests that a model can take, and finding a request again by its id."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from sessionmem.answers import recall
from sessionmem.answers.annotate.prompt import INSTRUCTIONS, SCHEMA
from sessionmem.answers.annotate.script import Entry, written
from sessionmem.llm import Prompt

_ID = re.compile(r"(?:[0-9a-z]{12}-){4}[0-9a-f]{8}")
_CONTEXT = 0.12  # of a request's size
_FULL = 0.6  # the share of its size from which a request may end, where an episode or a turn does


@dataclass(frozen=True)
class Request:
    """Consecutive entries of one session, after a few that they may refer back to."""

    session: str
    context: Sequence[Entry]
    entries: Sequence[Entry]

    @property
    def id(self) -> str:
        """It names what was shown, so that an answer can be checked without any record of the request."""
        shown = [*self.context, *self.entries]
        said = "\n".join(f"{passage.ref} {passage.text}" for entry in self.entries for passage in entry.passages)
        digest = hashlib.sha256(said.encode(errors="replace")).hexdigest()[:8]
        speaking = next(entry for entry in self.entries if entry.passages)  # Another may be a subagent's.
        return "-".join([speaking.ref, shown[0].ref, self.entries[0].ref, shown[-1].ref, digest])

    @property
    def refs(self) -> set[str]:
        return {entry.ref for entry in self.entries}

    @property
    def episodes(self) -> set[tuple[str, int]]:
        return {(self.session, entry.episode) for entry in self.entries}

    @cached_property
    def prompt(self) -> Prompt:
        earlier = f"Earlier, for context. List what it holds only if it is settled below.\n{written(self.context)}\n\n"
        text = f"The transcript:\n{written(self.entries)}\n\nAnswer with the JSON object."
        return Prompt(self.id, INSTRUCTIONS, earlier + text if self.context else text, SCHEMA)

    @property
    def tokens(self) -> int:
        return recall.tokens(self.prompt.with_schema()) + recall.tokens(self.prompt.text)


def requests(
    session: str, entries: Sequence[Entry], is_wanted: Callable[[Entry], bool], size: int
) -> Iterator[Request]:
    """For the wanted entries, each with about `size` tokens of them at most. Actions with no word said make none."""
    place = 0
    for wanted, group in groupby(entries, is_wanted):
        for part in _parts(list(group), size):
            if wanted and any(entry.passages for entry in part):
                yield Request(session, _context(entries, place, int(size * _CONTEXT)), part)
            place += len(part)


def speaking_ref(name: str) -> str | None:
    """An event of the session that the request of this id is about. None if it is no such id."""
    return name.partition("-")[0] if _ID.fullmatch(name) else None


def find(name: str, session: str, entries: Sequence[Entry]) -> Request | None:
    """The request of this id, unless what it showed has changed or been forgotten since."""
    places = {entry.ref: place for place, entry in enumerate(entries)}
    ends = [places.get(ref) for ref in name.split("-")[1:4]]
    match ends:
        case [int(start), int(first), int(last)] if any(entry.passages for entry in entries[first : last + 1]):
            found = Request(session, entries[start:first], entries[first : last + 1])
            return found if found.id == name else None
    return None


def _parts(entries: list[Entry], size: int) -> Iterator[list[Entry]]:
    """Of about equal size, each ending before an episode, or else a turn, where one begins late enough."""
    left = sum(entry.tokens for entry in entries)
    start = 0
    while start < len(entries):
        end, used, cuts = start, 0, []
        while end < len(entries) and (end == start or used + entries[end].tokens <= size):
            used, end = used + entries[end].tokens, end + 1
            if end < len(entries) and used >= _FULL * min(size, left / 2):
                following = entries[end]
                cuts.append((following.episode != entries[end - 1].episode, following.is_request, end))
        end = max(cuts)[-1] if cuts and end < len(entries) else end
        yield entries[start:end]
        left -= sum(entry.tokens for entry in entries[start:end])
        start = end


def _context(entries: Sequence[Entry], place: int, size: int) -> list[Entry]:
    """What comes just before a place. Of a message that is too long, the end."""
    start = place
    while start and entries[start - 1].tokens <= size and not (start < place and entries[start].is_request):
        start, size = start - 1, size - entries[start - 1].tokens
    if start and start == place:
        last = entries[start - 1]
        kept = last.passages[len(last.passages) - len(last.passages) * size // last.tokens :]
        return [replace(last, passages=kept)] if kept else []
    return list(entries[start:place])
