"""What was chosen. Only an option that the user picked has a heading; the reader's decisions are plain quotations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from sessionmem.answers.restore.history import History, is_lasting
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import fading
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.requests import picked
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.work import Edit
from sessionmem.text import prose

_MOST = 60  # the latest
_PICK = 80
_SUBJECT = 60  # characters, within which a sentence says whom it is about
_OWN_CHOICE = cues.Cue(
    r"i(?:'ll|'m|'ve| will| am| have)|let's|(?:the|my) (?:\w+ )?(?:fix|approach|solution)(?: is|(?=:))",
    "改[用成]|[采採]用",
)
_VALUES = {"pick": 50, "acceptance": 24, "instruction": 30, "announcement": 16, "veto": 30, "withdrawal": 30}


def lines(history: History) -> Iterator[Line]:
    yield from _picks(history)
    yield from _decisions(history)


def _picks(history: History) -> Iterator[Line]:
    """The items of the agent's lists that the user took. "The second one" then need not be quoted."""
    reader, quoter = history.reader, history.quoter
    picks = (choice for choice in reader.dialogue.decisions[-_MOST:] if choice.rule == "pick")
    ended = {choice.ref for choice in picks if choice.deferred or reader.standing(choice)[0] != "current"}
    for before, turn in pairwise(reader.turns):
        if not turn.request or not before.reply or turn.request.ref in ended:
            continue
        if history.requests.form(turn.request) or not (places := picked(turn.said, quoter, before.reply)):
            continue
        value = _PICK * fading(reader.age(turn.request.ref), 8, 0.1)
        options = quoter.message("decisions", before.reply, lambda *_: 1, "")
        yield from (replace(line, value=value, needs=None) for line in options if line.order[1] in places)
        opening = prose.sentences(turn.said)[0]
        if len(phrasing.substance(opening)) < 3 and not cues.RULE.search(opening):
            yield from history.plain(Quote(turn.request.ref, opening, "user"), 0)


def _decisions(history: History) -> Iterator[Line]:
    """The user's choices count for more than the agent's. The agent's words need edits that stand."""
    reader, seen = history.reader, Counter[str]()
    for choice in reversed([choice for choice in reader.dialogue.decisions if choice.rule in _VALUES][-_MOST:]):
        standing, edits = reader.standing(choice)
        value = _VALUES[choice.rule] * fading(reader.age(choice.ref), 12, 0.2)
        if choice.rule in ("withdrawal", "veto"):
            yield from history.plain(choice.made, value)
        elif standing != "current":
            gone = (said for said in choice.stated if said.by == "agent" or standing == "superseded")
            yield from (line for said in gone for line in history.plain(said, 0))
            if standing == "reverted" and _was_discarded(reader, choice.made):
                yield from history.quoter.quote("failed", choice.made, 1.5 * value, "undone:")
        elif not reader.quotes_the_agent(choice.what):
            if choice.rule == "announcement":
                value *= 1.6 if choice.alternatives else 1.2 if choice.reason else 0.6
            if choice.rule in ("announcement", "acceptance"):
                value *= fading(seen[choice.rule], 6)
            seen[choice.rule] += 1
            stated = (said for said in (choice.what, *choice.stated) if _holds(history, said, edits))
            spoken = next(filter(None, (history.plain(said, value) for said in stated)), [])
            yield from (line for line in spoken if not (line.narration and line.quoted) or _chooses(line.text))


def _holds(history: History, said: Quote, edits: Sequence[Edit]) -> bool:
    return said.by == "user" or history.aftermath.stands(edits, said.ref)


def _chooses(sentence: str) -> bool:
    """Whether the agent says what it does. The sentences around that one describe the code before the change."""
    return bool(_OWN_CHOICE.search(sentence[:_SUBJECT]) or cues.THEREFORE.search(sentence)) and is_lasting(sentence)


def _was_discarded(reader: PacketReader, said: Quote) -> bool:
    """Whether the agent announced its next edit in these words, and git then threw that edit away for good."""
    edits, order = reader.work.edits, reader.order(said.ref)
    edit = next((edit for edit in edits if reader.order(edit.ref) > order), None)
    if said.by != "agent" or not cues.COMMIT_TO.search(said.text) or not edit or not edit.added:
        return False
    discarding = {revert.ref for revert in reader.work.reverts if revert.via != "stash"}
    again = any(not other.reverted_by and edit.added[0] in other.added for other in edits if other.path == edit.path)
    return edit.reverted_by in discarding and reader.age(edit.ref) == reader.age(said.ref) and not again
