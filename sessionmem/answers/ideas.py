"""The inbox of ideas: listing them, marking one, and handing one to an agent. Their states are the stored ones."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers import notes, recall
from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.derive import grouped
from sessionmem.derive.corrections import CORRECTED, NOTE_KIND
from sessionmem.derive.echoes import HANDOVER_MARK
from sessionmem.derive.entities import Lifecycle
from sessionmem.derive.ideas import DISMISSED, DONE, OPEN, idea_id
from sessionmem.derive.work import Transition
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.model import Event, Session
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.pins import Pin
from sessionmem.text import prose
from sessionmem.text.passages import passage

if TYPE_CHECKING:
    from sessionmem.answers.resume import Resumption

STATES = {"open": OPEN, DONE: DONE, DISMISSED: DISMISSED}
"""The inbox's words, with the entity's state for each."""

_QUOTED, _PASSAGE = 4, 400
_REPEATS = 3
_HANDOVER = (
    f"<{HANDOVER_MARK}>sessionmem began this session, because the user picked up the idea above. See whether it still "
    f"fits the code as it is now, say in a few lines how you would do it, and wait for the user.</{HANDOVER_MARK}>"
)


class Idea(Struct, frozen=True, kw_only=True):
    """Something that was raised for later, however often. `text` is from the first time."""

    id: str
    text: str
    state: Literal["open", "done", "dismissed"]
    project: str | None
    topic: str | None  # a name that it shares with other ideas, else the title of its session
    raised: str | None
    last_raised: str | None
    count: int
    sessions: tuple[str, ...]
    origin: str  # who raised it first, and how
    lead: bool  # it may be no idea, or make no sense outside its conversation
    evidence: tuple[Event, ...]
    closed_by: Literal["work", "user"] | None = None
    closing: Transition | None = None
    closing_evidence: tuple[Event, ...] = ()  # the work that did it


class Inbox:
    """The ideas that were raised in some sessions, or pinned, within a time."""

    def __init__(self, provenance: Provenance, filters: Filters) -> None:
        self._provenance = provenance
        self._pins = {pin.id: pin for pin in notes.passing(provenance.store, filters) if pin.kind == "idea"}
        found = [*notes.lifecycles(provenance, self._pins.values()), *provenance.lifecycles(["idea"])]
        raised = (one for one in found if provenance.event_filter.overlaps(one.transitions[0].time))
        self._mentions = grouped(sorted(raised, key=lambda one: one.transitions[0].time or ""), lambda one: one.key)

    def ideas(self, state: str | None = "open", topic: str | None = None, *, leads: bool = False) -> list[Idea]:
        """By project and topic, the one with the latest idea first; within a topic, the newest first.

        Leads are left out while they are open.
        """
        if state is not None and state not in STATES:
            raise UsageError(f"{state!r} is no state of an idea. Choose from {', '.join(STATES)} and any.")
        wanted = (own for own in self._mentions.values() if state is None or own[0].current == STATES[state])
        wanted = (own for own in wanted if leads or not own[0].is_lead or own[0].current != OPEN)
        found = [self._idea(own) for own in wanted if not topic or _is_about(own, topic)]
        projects = grouped(sorted(found, key=lambda one: one.last_raised or "", reverse=True), lambda one: one.project)
        return [one for own in projects.values() for same in grouped(own, lambda i: i.topic).values() for one in same]

    def idea(self, name: str) -> Idea:
        return self._idea(self.mentions(name))

    def mentions(self, name: str) -> list[Lifecycle]:
        """By the id that any of them would have alone, since ideas merge as more is known; or by a pin's id."""
        for own in self._mentions.values():
            if any(name in (idea_id(one.refs[0], one.name), one.key, self._pin_of(one)) for one in own):
                return own
        raise NotFoundError(f"No idea {name!r} is in the archive. `review --of idea --state any` shows their ids.")

    def pin(self, mention: Lifecycle) -> Pin | None:
        return self._pins.get(mention.refs[0])

    def _pin_of(self, mention: Lifecycle) -> str | None:
        return pin.id if (pin := self.pin(mention)) else None

    def _idea(self, mentions: Sequence[Lifecycle]) -> Idea:
        first, last = mentions[0], mentions[-1]
        closing = first.transitions[-1] if first.current != OPEN else None
        by_work = closing if closing and closing.rule != CORRECTED else None
        return Idea(
            id=first.key,
            text=first.name,
            state="open" if not closing else "done" if closing.state == DONE else "dismissed",
            project=first.project,
            topic=first.detail,
            raised=first.transitions[0].time,
            last_raised=last.transitions[0].time,
            count=len(mentions),
            sessions=tuple(dict.fromkeys(name for one in mentions for name in one.sessions)),
            origin=first.transitions[0].rule,
            lead=first.is_lead,
            evidence=tuple(event for one in mentions[:_QUOTED] for event in self._quote(one.refs[:1], one.name)),
            closed_by="work" if by_work else "user" if closing else None,
            closing=closing,
            closing_evidence=tuple(self._quote(by_work.refs, first.name)) if by_work else (),
        )

    def _quote(self, refs: Sequence[str], words: str) -> Iterator[Event]:
        for ref in refs:
            if pin := self._pins.get(ref):
                yield pin.cite()
            elif event := self._provenance.event(ref):
                yield event.cite(passage(event.text, words, _PASSAGE))


def _is_about(mentions: Sequence[Lifecycle], topic: str) -> bool:
    text = " ".join([mentions[0].detail or "", *(one.name for one in mentions)])
    return topic.casefold() in text.casefold() or frozenset() < prose.topic(topic) <= prose.topic(text)


def inbox(workspace: Workspace, filters: Filters | None = None) -> Inbox:
    return Inbox(read_provenance(workspace, filters), filters or Filters())


def check_state(state: str) -> None:
    if state not in STATES:
        raise UsageError(f"{state!r} is no state of an idea. Choose from {', '.join(STATES)}.")


def mark(workspace: Workspace, names: Sequence[str], state: str, by: str | None) -> None:
    """Put the user's word on each mention into the log, as a correction. That finds its subject under any later rules.

    A pin's words are not repeated there, so that forgetting the pin leaves none.
    """
    from sessionmem.pipeline.writing import add_notes, login

    check_state(state)
    found, said = inbox(workspace), {"kind": "idea", "judgement": "corrected", "state": STATES[state]}
    mentions = [one for name in names for one in found.mentions(name)]
    bodies = [(one.refs[0], said | {"name": None if found.pin(one) else one.name}) for one in mentions]
    add_notes(workspace, [(NOTE_KIND, ref, body, None) for ref, body in bodies], author=by or login())


def pick_up(workspace: Workspace, name: str, *, agent: str | None, cwd: str | None, budget: int) -> "Resumption":
    """A new session in the idea's folder and agent. Those of a pin without a session are its project's latest."""
    from sessionmem.answers.resume import hand_over

    idea, store = inbox(workspace).idea(name), workspace.store
    known = [*map(store.session, idea.sessions[:1]), *(store.sessions([idea.project]) if idea.project else ())]
    if not (session := next(filter(None, known), None)) and not agent:
        raise UsageError("No session of this idea's project is archived. Name the agent to start with --in.")
    session = session or Session(
        id="", producer="", cwd=idea.project if idea.project and idea.project[0] == "/" else None
    )
    result = hand_over(session, agent, cwd, budget, partial(_prompt, workspace, idea))
    notes = [f"This idea is {idea.state}. `review {idea.id} --reopen` opens it again."] * (idea.state != "open")
    return replace(result, warnings=(*result.warnings, *notes))


def _prompt(workspace: Workspace, idea: Idea, budget: int) -> str:
    """Half of the budget is for the idea and the exchange that raised it, and the rest for that moment's packet."""
    from sessionmem.answers.restore import restore

    store, first = workspace.store, idea.evidence[0]
    lines = [f"The idea ({idea.origin}, {(idea.raised or 'undated')[:10]}): {idea.text} [{first.ref}]"]
    lines += [
        f"Raised again: {recall.shorten(one.text, budget // 20)} [{one.ref}]" for one in idea.evidence[1:][:_REPEATS]
    ]
    if event := store.event(first.ref):
        messages = store.query().in_session(event.session).of_kind("user", "assistant").own()
        asked = messages.of_kind("user").before(event).first("session reversed") if event.kind != "user" else None
        replies = messages.starting_at(event).events("session", 2) if event.kind == "user" else ()
        for one in (*filter(None, [asked]), event, *(reply for reply in replies if reply.kind == "assistant")):
            text = passage(one.text, idea.text, budget if one is event else budget // 3)
            lines.append(f"{'The user' if one.kind == 'user' else 'The agent'} wrote [{one.ref}]:\n{text}")
    block = recall.block("idea", recall.shorten("\n\n".join(lines), max(budget // 2, 60)))
    room = budget - recall.tokens(block)
    packet = restore(workspace, event.session, room, at=event.ref, query=idea.text).text if event and room > 0 else ""
    return "\n".join(filter(None, (block, packet, _HANDOVER)))
