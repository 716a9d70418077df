"""`annotate --of advice`: one request for each project, with what its user typed, to find what they keep repeating."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from sessionmem.answers.advice.lessons import OFTEN, History
from sessionmem.answers.annotate.prompt import ADVICE_INSTRUCTIONS, ADVICE_SCHEMA
from sessionmem.answers.annotate.requests import Request
from sessionmem.answers.annotate.script import Entry, written
from sessionmem.answers.provenance import Provenance
from sessionmem.derive import grouped
from sessionmem.derive.work import Work
from sessionmem.llm import Prompt

_ID = re.compile(r"advice-([0-9a-z]{12})-([0-9a-z]{12})-[0-9a-f]{8}")


@dataclass(frozen=True)
class ProjectRequest(Request):
    """Consecutive messages of one project's user. Its `session` is that of the last."""

    sessions: Mapping[str, str]  # of each entry, by its ref

    @property
    def id(self) -> str:
        digest = hashlib.sha256(self._text.encode(errors="replace")).hexdigest()[:8]
        return f"advice-{self.entries[0].ref}-{self.entries[-1].ref}-{digest}"

    @property
    def episodes(self) -> set[tuple[str, int]]:
        return {(self.sessions[entry.ref], entry.episode) for entry in self.entries}

    @cached_property
    def prompt(self) -> Prompt:
        return Prompt(self.id, ADVICE_INSTRUCTIONS, f"{self._text}\n\nAnswer with the JSON object.", ADVICE_SCHEMA)

    @cached_property
    def _text(self) -> str:
        sessions = grouped(self.entries, lambda entry: self.sessions[entry.ref]).values()
        return "\n\n".join(f"SESSION {number}\n{written(own)}" for number, own in enumerate(sessions, 1))


def latest(provenance: Provenance, project: str, size: int) -> ProjectRequest | None:
    """With as many of the latest messages in the filter's time as fit. None if they are too few to repeat anything."""
    kept = []
    for session, entry in _messages(provenance, project):
        if (size := size - entry.tokens) < 0:
            break
        kept.append((session, entry))
    return _request(kept) if len(kept) >= OFTEN else None


def find(provenance: Provenance, name: str) -> ProjectRequest | None:
    """The request of this id, unless what it showed has changed or been forgotten since."""
    last = provenance.event(ends[2]) if (ends := _ID.fullmatch(name)) else None
    if not (ends and last and (project := provenance.sessions[last.session].project)):
        return None
    kept: list[tuple[str, Entry]] = []
    for session, entry in _messages(provenance, project):
        kept += [(session, entry)] if kept or entry.ref == last.ref else []
        if kept and entry.ref == ends[1]:
            return found if (found := _request(kept)).id == name else None
    return None


def _messages(provenance: Provenance, project: str) -> Iterator[tuple[str, Entry]]:
    """The newest first, each with its session."""
    history = History(provenance, project, [one for one in provenance.chosen.values() if one.project == project])
    passages = cache(lambda session: grouped(provenance.passages(session), lambda passage: passage.ref))
    for event in (typed.event for typed in reversed(history.typed)):
        if provenance.event_filter.overlaps(event.time) and (own := passages(event.session).get(event.ref)):
            yield event.session, Entry(event.ref, event.id, event.episode, own, Work())


def _request(newest_first: Sequence[tuple[str, Entry]]) -> ProjectRequest:
    sessions = {entry.ref: session for session, entry in newest_first}
    return ProjectRequest(newest_first[0][0], (), [entry for _, entry in reversed(newest_first)], sessions)
