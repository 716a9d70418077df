"""The choices that an agent makes by itself, and how a passage gives its reason and what it passed over."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.derive.dialogue import Choice, Quote, cues, offers, phrasing
from sessionmem.derive.dialogue.turns import Turn, is_change, quote
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_READ_SENTENCES = 12
_FEWEST_TOPICS = 3


class Rationale(NamedTuple):
    reason: str
    alternatives: tuple[str, ...]


def rationale(sentence: str, neighbours: Sequence[str] = ()) -> Rationale:
    """Why a sentence chooses what it does, and over what. A neighbour can supply either."""
    reason, alternatives = "", []
    if (so := cues.THEREFORE.search(sentence)) and prose.length(premise := sentence[: so.start()].strip(" ,;—")) > 2:
        sequel = sentence[so.end() :]
        aims = cues.COMMIT_TO.search(premise) or (cues.PURPOSE.search(sequel) and not cues.HYPOTHETICAL.search(premise))
        if aims and not cues.COMMIT_TO.search(sequel):
            reason = sentence[so.start() :]  # "I'm doing this so that it can": a purpose, not a premise
        else:
            reason = premise
            alternatives += [premise] if _passes_over(premise, lenient=True) else []
    elif because := cues.BECAUSE.search(sentence):
        reason = sentence[because.start() :]
    commits = cues.COMMIT_TO.search(sentence)
    for other in cues.INSTEAD_OF.every(sentence):
        if other[0] != "not" or not commits or commits.start() < other.start():
            alternatives += prose.clauses(sentence[other.end() :].strip(" ."))[:1]
    if not alternatives:
        ways = [part for part in sentence.split("; ") if cues.HYPOTHETICAL.search(part)]
        alternatives += ways if len(ways) <= sentence.count("; ") else []
    for neighbour in neighbours:
        if neighbour == sentence:
            continue
        if (
            _passes_over(neighbour, lenient=len(neighbours) == 1)
            and not cues.PROPOSE.opens(neighbour)
            and "?" not in neighbour
        ):
            alternatives.append(neighbour)
            reason = reason or neighbour
        elif not reason and cues.BECAUSE.opens(neighbour):
            reason = neighbour
    return Rationale(reason.strip(), tuple(text for text in alternatives if prose.topic(text)))


def _passes_over(text: str, *, lenient: bool) -> bool:
    """Whether a text weighs another way. If `lenient`, a mere drawback does, unless its subject is a known thing.

    "A thread can't be killed" names a way not taken; "The thread can't be killed" reports a finding.
    """
    if offers.names_a_way(text):
        return True
    finding = cues.KNOWN_THING.opens(text) or ": " in text or " still " in text
    return lenient and not finding and bool(cues.DRAWBACK.search(text) or cues.HYPOTHETICAL.search(text))


def stated(message: StoredEvent, place: int) -> Choice:
    """A sentence of a message, read as a choice."""
    said = prose.sentences(message.text)
    why = rationale(said[place], [*said[max(place - 1, 0) : place], *said[place + 1 : place + 2]])
    what = quote(message, prose.in_full(said, place))
    return Choice(
        rule="announcement" if what.by == "agent" else "instruction",
        what=what,
        made=what,
        reason=quote(message, why.reason) if why.reason else None,
        alternatives=tuple(quote(message, text) for text in why.alternatives),
    )


def announced(turn: Turn, *, settled: bool) -> Iterator[Choice]:
    """The agent's choices in a turn. `settled` says that the user has just chosen what the turn will do.

    A message is a choice if it commits to something with a reason or an alternative. Right before the turn's
    first change, any statement of substance is.
    """
    first = not settled
    for place, event in enumerate(turn.events):
        if event.kind != "assistant":
            continue
        after = next((e for e in turn.events[place + 1 :] if e.kind == "assistant" or is_change(e)), None)
        acts = after is not None and after.kind != "assistant"
        said = prose.sentences(event.text)[:_READ_SENTENCES]
        weights = [_weight(event, n, acts=acts) for n in range(len(said))]
        if weights and max(weights) >= (1 if acts and first else 3):
            choice = stated(event, max(reversed(range(len(said))), key=weights.__getitem__))
            yield replace(choice, alternatives=choice.alternatives + _posed(turn, choice)) if first else choice
            first = first and not acts


def _posed(turn: Turn, choice: Choice) -> tuple[Quote, ...]:
    """The options of a user's "this or that?" that the agent's choice leaves aside."""
    posed = [menu.items for menu in offers.in_prose(turn.said)][-1:]
    if not turn.request or not posed or "?" not in turn.said:
        return ()
    return tuple(quote(turn.request, item) for item in posed[0] if not prose.topic(item) <= prose.topic(choice.text))


def _weight(message: StoredEvent, place: int, *, acts: bool) -> int:
    """How clearly a sentence states a choice: 0 for narration, 1 for a bare statement, 3 or more with a reason."""
    sentence = prose.sentences(message.text)[place]
    commits = cues.COMMIT_TO.search(sentence)
    weighs = cues.THEREFORE.search(sentence) and cues.HYPOTHETICAL.search(sentence) and message.name == "commentary"
    if not (acts or commits or weighs) or phrasing.is_question(sentence) or len(prose.topic(sentence)) < _FEWEST_TOPICS:
        return 0
    routine = cues.ROUTINE.search(sentence if commits else message.text[:600])
    if routine and commits and routine.start() <= commits.start():
        return 0
    if not commits and cues.HYPOTHETICAL.search(sentence.rpartition("; ")[2]) and not cues.THEREFORE.search(sentence):
        return 0  # the road not taken, not the one taken
    choice = stated(message, place)
    if not (choice.reason or choice.alternatives) and (sentence.endswith(":") or cues.NARRATION.opens(sentence)):
        return 0
    if not acts and cues.WRAP_UP.search(sentence):
        return 0
    if not acts:
        return 3 if choice.alternatives or (choice.reason and cues.REFRAIN.search(sentence)) else 0
    if not commits and not (choice.alternatives and cues.THEREFORE.search(sentence)):
        return 0 if routine else 1 + bool(choice.reason or choice.alternatives)
    return 1 + bool(commits) + 2 * bool(choice.alternatives) + (2 if choice.reason else 0)
