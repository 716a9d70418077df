"""Deleting a user, a conversation or a fact: deciding what goes, for the archive's one erasure to carry out."""

import re
from collections.abc import Iterator, Sequence

from sessionmem.derive.experience import RECORDED
from sessionmem.derive.facts import Belief, Statement, resolve
from sessionmem.derive.facts.beliefs import gist
from sessionmem.errors import NotFoundError
from sessionmem.indexes.memory import EXTRACTED, KEPT, MemoryIndex
from sessionmem.memory.facts import named_belief, repetitions
from sessionmem.memory.results import Erased
from sessionmem.model import StoredEvent
from sessionmem.pipeline.erasure import forget
from sessionmem.pipeline.privacy.selection import Selection
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import add_notes
from sessionmem.text.words import terms

_SHORTEST_TEXT = 6
_KEPT_SUBJECT = "kept"  # not the conversation's id, whose notes go with it


def user(workspace: Workspace) -> Erased:
    sessions = workspace.store.sessions()
    erased = Erased(
        sessions=tuple(sorted(session.id for session in sessions)),
        events=sum(session.events for session in sessions),
        facts=tuple(belief.id for belief in _beliefs(workspace)),
        experiences=len(workspace.store.notes(RECORDED)),
    )
    if workspace.store.owner:
        forget(workspace, Selection(user=True))
    return erased


def conversation(workspace: Workspace, name: str, *, keep_facts: bool) -> Erased:
    """Facts that were also stated elsewhere remain in any case."""
    session, before = workspace.store.session(name), _beliefs(workspace)
    durable = [
        statement
        for belief in before
        for statement in belief.statements
        if keep_facts and statement.session == name and not statement.audience.startswith("session:")
    ]
    held = {note.id: note.body["session"] for note in workspace.store.notes(KEPT)}
    if new := sorted((said for said in durable if said.id not in held), key=lambda said: said.time or ""):
        add_notes(workspace, [(KEPT, _KEPT_SUBJECT, statement, statement.id) for statement in new], author="memory")
    notes = [] if keep_facts else [note for note, source in held.items() if source == name]
    experiences = len(workspace.store.notes(RECORDED))
    if session or notes:
        forget(workspace, Selection(sessions=(name,) if session else (), notes=tuple(notes)))
    kept = {statement.id for statement in durable}
    return Erased(
        sessions=(name,) if session else (),
        events=session.events if session else 0,
        facts=_gone(workspace, before),
        experiences=experiences - len(workspace.store.notes(RECORDED)),
        kept=tuple(belief.id for belief in before if any(said.id in kept for said in belief.statements)),
    )


def fact(workspace: Workspace, name: str) -> Erased:
    """Erase the words that stated the fact or said it back, and the values that it superseded, lest they return."""
    before = _beliefs(workspace)
    if (target := named_belief(before, name)) is None:
        raise NotFoundError(f"This user has no fact {name!r}. `Memory.facts` lists them.")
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
    notes = [note.id for kind in (KEPT, EXTRACTED) for note in workspace.store.notes(kind) if note.id in names]
    forget(workspace, Selection(texts=texts, events=refs, notes=tuple(notes)))
    # A quote in which a secret was masked differs from the log's words, and is not found there.
    if left := {said.ref for belief in _beliefs(workspace) for said in belief.statements if said.id in names}:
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
            elif any(gist(said.claim.value) <= set(terms(event.text)) for said in answered):
                self._refs.add(event.ref)
        return tuple(sorted(self._texts, key=lambda text: (-len(text), text))), tuple(sorted(self._refs))

    def _erase(self, words: str, event: StoredEvent | None) -> None:
        """A lone word, or the beginning of another sentence, is too common to be erased everywhere."""
        goes_on = re.compile(re.escape(words) + r"(?<![.!?])(?:\w| (?!and |but |so |because )\w)")
        telling = len(words.split()) > 1 and len(words) >= _SHORTEST_TEXT
        if telling and not any(goes_on.search(other.text) for other in self._events if other is not event):
            self._texts.add(words)
        elif event is not None:
            closed = re.search(re.escape(words) + r"[.,;!?]", event.text)
            if closed and telling:
                self._texts.update((closed[0], f"{words} ["))  # The second is how a recall shows it.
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


def _beliefs(workspace: Workspace) -> list[Belief]:
    return resolve(workspace.follow(MemoryIndex, wait=True).statements(workspace.scope, None).values())


def _gone(workspace: Workspace, before: Sequence[Belief]) -> tuple[str, ...]:
    left = {statement.id for belief in _beliefs(workspace) for statement in belief.statements}
    return tuple(belief.id for belief in before if left.isdisjoint(said.id for said in belief.statements))


def _leads_to(belief: Belief | None, target: Belief) -> bool:
    while belief and belief is not target:
        belief = belief.successor
    return belief is target
