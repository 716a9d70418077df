"""Deleting a tenant, a user, a conversation, a fact or an experience: deciding what goes, for the one erasure."""

import re
from collections.abc import Iterator, Sequence

from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.labels import NOTE_KIND as LABEL
from sessionmem.derive.experience import IMPORTED, RECORDED
from sessionmem.derive.facts import Belief, Message, Statement, gist, interpret
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.indexes.memory import EXTRACTED, KEPT, REMEMBERED, VETO, MemoryIndex
from sessionmem.memory.facts import named_belief, repetitions
from sessionmem.memory.history import Histories, Seen
from sessionmem.memory.later import Later
from sessionmem.memory.page import Line
from sessionmem.memory.results import Erased
from sessionmem.memory.weighing import PROBABLE
from sessionmem.model import Scope, StoredEvent
from sessionmem.pipeline.erasure import forget, forget_owners
from sessionmem.pipeline.privacy.selection import Selection
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import add_notes
from sessionmem.store import Store
from sessionmem.store.inspection import users
from sessionmem.text.words import terms

_SHORTEST_TEXT = 6
_KEPT_SUBJECT = "kept"  # not the conversation's id, whose notes go with it


def tenant(workspace: Workspace) -> Erased:
    scopes = [Scope(workspace.scope.tenant, name) for name in users(workspace.store)]
    parts = [_all_of(workspace.scoped(scope)) for scope in scopes]
    if scopes:
        forget_owners(workspace, scopes)
    return Erased(
        users=tuple(scope.user for scope in scopes if scope.user),
        sessions=tuple(name for part in parts for name in part.sessions),
        events=sum(part.events for part in parts),
        facts=tuple(name for part in parts for name in part.facts),
        experiences=sum(part.experiences for part in parts),
    )


def user(workspace: Workspace) -> Erased:
    erased = _all_of(workspace)
    if workspace.store.owner:
        forget(workspace, Selection(user=True))
    return erased


def _all_of(workspace: Workspace) -> Erased:
    sessions = workspace.store.sessions()
    return Erased(
        sessions=tuple(sorted(session.id for session in sessions)),
        events=sum(session.events for session in sessions),
        facts=tuple(belief.id for belief in _seen(workspace).beliefs.all),
        experiences=len(workspace.store.notes(RECORDED)),
    )


def experience(workspace: Workspace, name: str) -> Erased:
    """What reviewers said of it goes too."""
    store = workspace.store
    if not (store.notes(RECORDED, name) or store.notes(IMPORTED, name)):
        if store.owner and (derived := ExperienceReader(workspace).get(name)):
            raise UsageError(f"{name} is derived from the conversation {derived.session!r}. Forget that instead.")
        whose, hint = ("user", "A shared one takes no") if store.scope.user else ("tenant", "A user's own needs its")
        raise NotFoundError(f"This {whose} has no experience {name!r}. {hint} user_id.")
    forget(workspace, Selection(notes=(name, *(note.id for note in store.notes(LABEL, name)))))
    return Erased(experiences=1)


def conversation(workspace: Workspace, name: str, *, keep_facts: bool) -> Erased:
    """Facts that were also stated elsewhere remain in any case."""
    session, seen = workspace.store.session(name), _seen(workspace)
    before = seen.beliefs.all
    durable = _durable(workspace.store, seen, name) if keep_facts else []
    held = {note.body["id"]: note for note in workspace.store.notes(KEPT)}
    if new := [said for said in durable if said.id not in held]:
        # An erasure knows a note by its id alone, and an extractor's or an application's has that of its statement.
        add_notes(workspace, [(KEPT, _KEPT_SUBJECT, said, f"kept-{said.id}") for said in new], author="memory")
    notes = [] if keep_facts else [note.id for note in held.values() if note.body["session"] == name]
    notes += [] if session else [note.id for note in workspace.store.notes(REMEMBERED, name)]
    experiences = len(workspace.store.notes(RECORDED))
    if session or notes:
        forget(workspace, Selection(sessions=(name,) if session else (), notes=(*notes, *_unfounded(workspace))))
    kept = {statement.id for statement in durable}
    return Erased(
        sessions=(name,) if session else (),
        events=session.events if session else 0,
        facts=_gone(workspace, before),
        experiences=experiences - len(workspace.store.notes(RECORDED)),
        kept=tuple(belief.id for belief in before if any(said.id in kept for said in belief.statements)),
    )


def _durable(store: Store, seen: Seen, session: str) -> list[Statement]:
    """What outlives a conversation, oldest first: its facts and vetoes, and its other words that probably correct one.

    Without those, a value that the user took back would be recalled alone.
    """
    entries, later = seen.history.entries, Later(seen)
    found = {
        row: entry.statement
        for row, entry in enumerate(entries)
        if entry.statement and entry.statement.session == session and (entry.kind == VETO or seen.belief(row))
    }
    for belief in (belief for belief in seen.beliefs.all if not belief.successor):
        _, lines = next(later.chain(Line.of(seen, belief), PROBABLE, 1, PROBABLE))
        for line in (line for line in lines if not line.belief and entries[line.row].session == session):
            event, words = store.event(entries[line.row].ref), line.text.strip("… ")
            if event and words in event.text and not seen.statements(event.ref):
                found[line.row] = interpret(Message(event, entries[line.row].audience), words, "fact")
    rows = sorted(found, key=lambda row: entries[row].order)
    return [found[row] for row in rows if not found[row].audience.startswith("session:")]


def fact(workspace: Workspace, name: str) -> Erased:
    """Erase the words that stated the fact or said it back, and the values that it superseded, lest they return."""
    seen = _seen(workspace)
    before = seen.beliefs.all
    if (target := named_belief(workspace.store, seen, name, None)) is None:
        raise NotFoundError(
            f"This user has no fact {name!r}, so nothing was erased. `Memory.facts` lists them. "
            "Words that are no longer read as a fact go with their conversation."
        )
    audiences = {statement.audience for statement in target.statements}
    doomed = [
        statement
        for belief in before
        if _leads_to(belief, target)
        for statement in belief.statements
        if "" in audiences or statement.audience in audiences
    ]
    events = sorted(workspace.store.query().events("session"), key=lambda event: event.session_id)
    texts, refs = _Words(doomed, events).selection()
    names = {statement.id for statement in doomed}
    notes = (*names, *(f"kept-{name}" for name in names), *_unfounded(workspace))
    forget(workspace, Selection(texts=texts, events=refs, notes=notes))
    # A quote in which a secret was masked differs from the log's words, and is not found there.
    if left := {said.ref for belief in _seen(workspace).beliefs.all for said in belief.statements if said.id in names}:
        forget(workspace, Selection(events=tuple(left)))
    after = {event.ref: event.digest for event in workspace.store.query().events()}
    return Erased(
        events=sum(event.ref not in after for event in events),
        redacted=sum(after.get(event.ref, event.digest) != event.digest for event in events),
        facts=_gone(workspace, before),
    )


class _Words:
    """Where some statements stand in a user's events."""

    def __init__(self, statements: Sequence[Statement], events: Sequence[StoredEvent]) -> None:
        self._statements, self._events = statements, events
        self._texts: set[str] = set()
        self._refs: set[str] = set()

    def selection(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The texts to erase wherever they stand, longest first, and the events to erase whole."""
        by_ref = {event.ref: event for event in self._events}
        for statement in self._statements:
            self._erase(statement.text, None)
            for ref, quote in statement.quotes:
                self._erase(quote, by_ref.get(ref))
        for event, answered in self._replies():
            if event.kind == "assistant":
                said_back = repetitions(event.text, answered, is_reply=True)
                for sentence in {*said_back, *repetitions(event.text, self._statements, is_reply=False)}:
                    self._erase(sentence, event)
            elif any(gist(said.claim.value) <= set(terms(event.text)) for said in answered) or self._remembers(event):
                self._refs.add(event.ref)
        return tuple(sorted(self._texts, key=lambda text: (-len(text), text))), tuple(sorted(self._refs))

    def _remembers(self, event: StoredEvent) -> bool:
        """Whether it is the call with which a model had one of the facts remembered."""
        return event.name == "remember" and any(said.text in event.call for said in self._statements)

    def _erase(self, words: str, event: StoredEvent | None) -> None:
        """A lone word, or the beginning of another sentence, is too common to be erased everywhere."""
        goes_on = re.compile(re.escape(words) + r"(?<![.!?])(?:\w| (?!and |but |so |because )\w)")
        telling = len(words.split()) > 1 and len(words) >= _SHORTEST_TEXT
        if telling and not any(goes_on.search(other.text) for other in self._events if other is not event):
            self._texts.add(words)
        elif event is not None:
            closed = re.search(re.escape(words) + r"[.,;!?]", event.text)
            if closed and telling:
                self._texts.add(closed[0])
            else:
                self._refs.add(event.ref)

    def _replies(self) -> Iterator[tuple[StoredEvent, list[Statement]]]:
        """Each event that is not the user's, with the statements of the message that it responds to."""
        answered: list[Statement] = []
        for event in self._events:
            if event.kind == "user":
                answered = [statement for statement in self._statements if statement.ref == event.ref]
            else:
                yield event, [statement for statement in answered if statement.session == event.session]


def _seen(workspace: Workspace) -> Seen:
    def read() -> Seen:
        with Histories().open(workspace.follow(MemoryIndex, wait=True), workspace.scope) as history:
            return history.seen_by(None)

    return workspace.runner.recovering(read)


def _unfounded(workspace: Workspace) -> Iterator[str]:
    """The ids of an extractor's findings whose quote is not the user's words: it stood in a recall block."""
    for note in workspace.store.notes(EXTRACTED):
        ref, quote = note.body["quotes"][0]
        if (event := workspace.store.event(ref)) and quote not in event.text:
            yield note.id


def _gone(workspace: Workspace, before: Sequence[Belief]) -> tuple[str, ...]:
    left = {statement.id for belief in _seen(workspace).beliefs.all for statement in belief.statements}
    return tuple(belief.id for belief in before if left.isdisjoint(said.id for said in belief.statements))


def _leads_to(belief: Belief | None, target: Belief) -> bool:
    while belief and belief is not target:
        belief = belief.successor
    return belief is target
