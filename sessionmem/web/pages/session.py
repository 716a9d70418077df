"""The reader: a session's requests and answers, the steps between them, and following it while it grows."""

import os
import shlex
import shutil
from bisect import bisect_right
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import msgspec

from sessionmem.answers.outline import OutlinedTurn
from sessionmem.answers.show import ShownEvent
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.importers.agent import Agent
from sessionmem.model import Event
from sessionmem.sources import agents
from sessionmem.web.visit import Reply, Visit

_TURNS = 20  # on a page
_STEPS = 200  # in each part of a turn
_APPENDING = ("codex", "claude-code", "gemini-cli", "copilot-cli", "pi")
"""The producers that write a session's own file as it goes."""


class Turn(NamedTuple):
    """`number` counts from 1. `opens` is whether an episode begins with it."""

    number: int
    opens: bool
    about: OutlinedTurn


class Part(NamedTuple):
    """At most `_STEPS` of a turn's events, after the `first` so many. `events` is None until they are unfolded."""

    first: int
    last: int
    events: list[ShownEvent] | None

    def runs(self, spoken: list[str]) -> list[list[ShownEvent]]:
        """Each event alone, but injected context together."""
        runs = groupby(self.events or (), lambda one: (one.kind == "context" and one.ref not in spoken) or one.ref)
        return [list(run) for _, run in runs]


def session(visit: Visit) -> Reply:
    """A page of a session. An event is shown in its place: on its page, with the steps around it unfolded."""
    shown = visit.archive.show(visit.name, context=0, outline=True)
    if pin := next((pin for pin in shown.notes if pin.id == shown.focus), None):
        command = visit.command("forget", "--event", pin.id)
        return visit.page("note.html", shown, pin=pin, session=shown.session, command=command)
    if shown.session is None or not shown.outline:
        raise NotFoundError(f"The session {visit.name} has no events.")
    inner = [(turn is episode.turns[0], turn) for episode in shown.outline for turn in episode.turns]
    turns = [Turn(number, *pair) for number, pair in enumerate(inner, 1)]
    pages = -(-len(turns) // _TURNS)
    if shown.position is None:
        focused, own = None, next((turn for turn in turns if not turn.about.inherited), turns[0])
        page = min(max(visit.number("page", _page_of(own)), 1), pages)
    else:
        focused = turns[bisect_right(turns, shown.position, key=lambda turn: turn.about.position) - 1]
        page = _page_of(focused)
    onward = page == pages or bool(visit.text("onward"))  # A page that was the last takes the turns that come.
    end = len(turns) if onward else page * _TURNS
    here = turns[(page - 1) * _TURNS : end]
    parts = None
    if focused and shown.focus not in _spoken(focused.about):
        about = focused.about
        parts = _parts(visit, about.ref, about.events, {0, ((shown.position or 0) - about.position) // _STEPS})
    return visit.page(
        "session.html",
        shown,
        shown=shown,
        session=shown.session,
        parent=visit.session(shown.session.parent),
        turns=turns,
        here=here,
        page=page,
        pages=page if onward else pages,
        page_of=_page_of,
        spoken=_spoken,
        messages=_messages(visit, shown.session.id, here, turns[end].about.ref if turns[end:] else None),
        focused=focused,
        parts=parts,
        again=visit.link("event" if shown.focus else "session", visit.name, page=not focused and page, onward=onward),
    )


def _page_of(turn: Turn) -> int:
    return (turn.number - 1) // _TURNS + 1


def _spoken(turn: OutlinedTurn) -> list[str]:
    """The refs of the request and the answer, which are shown while the rest is folded."""
    return [event.ref for event in (turn.request, turn.answer) if event]


def _messages(visit: Visit, session: str, turns: list[Turn], before: str | None) -> dict[str, Event]:
    """The turns' requests and answers by ref, with their whole texts."""
    said = visit.archive.show(session, start=turns[0].about.ref, before=before, kind=("user", "assistant")).events
    found: dict[str, Event] = {event.ref: event for event in said}
    for ref in (ref for turn in turns for ref in _spoken(turn.about) if ref not in found):  # A subagent's task.
        found[ref] = visit.archive.show(ref, context=0).events[0]
    return found


def _parts(visit: Visit, turn: str, events: int, unfolded: set[int]) -> list[Part]:
    bounds = [(first, min(first + _STEPS, events)) for first in range(0, events, _STEPS)]
    return [_part(visit, turn, *pair) if n in unfolded else Part(*pair, None) for n, pair in enumerate(bounds)]


def _part(visit: Visit, turn: str, first: int, last: int) -> Part:
    return Part(first, last, visit.archive.show(turn, start=turn, offset=first, limit=max(last - first, 1)).events)


def steps(visit: Visit) -> Reply:
    """What a turn unfolds to: its first part with the others folded, or else the part that begins at `first`."""
    first, events = visit.number("first", 0), min(visit.number("events", 1), 1_000_000)
    parts = [_part(visit, visit.name, first, events)] if first else _parts(visit, visit.name, events, {0})
    spoken = (visit.text("spoken") or "").split()
    return visit.page("steps.html", turn=visit.name, parts=parts, spoken=spoken, version=visit.text("version"))


def decided(visit: Visit) -> Reply:
    """The session's decisions, for its margin. They may have to be derived first, so the reader does not wait."""
    found = visit.archive.entities("decision", visit.name, evidence=False)
    read = [one for one in found.entities[::-1] if not one.pin]
    return visit.page("decided.html", found, decisions=sorted(read, key=lambda one: one.transitions[0].time or ""))


def resume(visit: Visit) -> Reply:
    """The commands that pick the session up again. They are only shown: pages run no programs."""
    ways, results = {}, []
    with suppress(UsageError):  # No agent opens a ChatGPT conversation.
        results.append(found := visit.archive.resume(visit.name))
        ways["Open it again"] = visit.command("resume", visit.name)
        if found.cwd_exists and not (found.missing or found.before):
            ways["The same, in its folder"] = shlex.join(found.command)
    for program, agent in startable().items():
        ways[f"Start {agent.title} from its packet"] = visit.command("resume", visit.name, "--in", program, "--fresh")
    return visit.page("resume.html", *results, ways=ways)


def startable() -> dict[str, Agent]:
    """By program, the agents that are installed. All, if none is."""
    known = agents.by_program()
    return {name: known[name] for name in known if shutil.which(name)} or known


def follow(visit: Visit) -> Reply:
    """Archive what the session's file has gained since it was last `seen`, and say whether the session has changed."""
    latest = visit.archive.show(visit.name, limit=-1)
    if latest.session is None:
        raise NotFoundError(f"No session {visit.name!r} is in the archive.")
    path = latest.events[0].source.path if latest.events and latest.session.producer in _APPENDING else ""
    seen, trouble = _stamp(path), None
    if seen and seen != visit.text("seen"):
        try:
            visit.archive.ingest([path], embed=False)
        except OSError as error:
            if visit.text("seen"):  # At the first look, the file may have nothing new.
                trouble = f"Its file has grown, but the archive cannot take that: {error.strerror}."
    news = visit.archive.show(visit.name, cursor=visit.text("cursor") or ".0", limit=1)
    told = {"seen": seen, "cursor": news.cursor, "changed": bool(news.events), "reset": news.reset, "trouble": trouble}
    return Reply(msgspec.json.encode(told).decode(), kind="application/json")


def _stamp(path: str) -> str:
    """What changes when the file does. Empty for one that is gone, packed or on another machine."""
    if not path.endswith(".jsonl") or path.startswith(("\\\\", "//")) or not os.path.isfile(path):
        return ""
    status = os.stat(path)
    return f"{status.st_size}-{status.st_mtime_ns}"
