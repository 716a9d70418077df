"""Which of the agent's words no longer hold. They describe the work as it then stood, and later events outdate them."""

import re
from collections import Counter
from functools import cached_property

from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import cues

LAST_WORDS = 2  # messages that say where the agent stands, also if they only narrate
DETAILS_HOLD, GIST_HOLDS = 0.85, 0.4
"""The `survival` from which what was said of a turn's work is given in full, and in brief."""
VERDICT = cues.Cue(r"pass(?:es|ed|ing)?|fail\w*|green|red|errors?|compiles?", "通[过過]|失[败敗]")

_NEXT_MOVE = re.compile(r"(?i)(?:\w+[,!.—-] +)?(?:now|next|first|let me|let['’]s|i need to)\b|.*(?:[讓让]我|^[现現]在)")
_OFFER = cues.Cue(
    r"""if you(?:'d)? (?:want|like|prefer)|want me to|shall i|should i|would you like|let me know|i'd|i would
    i (?:can|could) (?:also|next|now)|next,? i can|ready (?:to|for)|say the word|please|^try""",
    "要不要",
)
_WAITING = cues.Cue(
    r"in progress|waiting|watching|polling|running|working on|it's \w+ing|pending|current state|temporar\w+"
)
_FOR_THE_MOMENT = cues.Cue(
    r"""still|yet|current(?:ly)?|remain\w*|so far|for now|at this point|un(?:committed|staged|pushed)|staged|should
    needs?|next(?: \w+)? steps?|you(?:'ll| can| could| may)|work(?:ing )?tree|(?:is|now) clean
    (?:not|nothing|\w+n't)(?: \w+)? (?:commit|push|merg)\w*""",
    "目前|[还還][没沒未]|尚未|下一步",
)
_GUESS = cues.Cue(
    r"""likely|probably|might|may|maybe|perhaps|could be|seems?|appears?|suspect|looks like|i think|something
    the (?:\w+ )?(?:issue|problem|cause) (?:is|was)""",
    "可能",
)
_OWN_DEED = cues.Cue(r"i(?:'ll|'m|'ve| will| am| have| \w+ed)|let's|so (?:i|we)|改[用成]|[采採]用")
_REMEDY = cues.Cue(r"(?:the|my) (?:\w+ )?(?:fix|approach|solution|plan)(?: is|(?=:))")
_OF_GIT = cues.Cue(r"pr|pull request|branch|base|head|draft")
_HASH = re.compile(r"\b[0-9a-f]{7}")
_FUTURE = cues.Cue(r"will|won't|\w+'ll")
_CODE = re.compile(r"`([^`]{4,})`")
_SUBJECT = 60  # characters, within which a sentence says whom it is about
_NAMES_ITSELF = 5  # terms
_MOVE_LASTS = 16  # events


def moves_on(text: str) -> bool:
    """Whether a sentence only says what the agent does next."""
    return bool(_NEXT_MOVE.match(text) or cues.ROUTINE.search(text[:60])) and not cues.CHOOSE.search(text)


class Staleness:
    def __init__(self, reader: PacketReader) -> None:
        self._reader = reader

    def is_spent(self, line: Line) -> bool:
        """Whether the agent's sentence was only for its moment, or names a hash or a piece of code that is gone."""
        reader, text, event = self._reader, line.text, self._reader.event(line.ref)
        if event.kind != "assistant":
            return False
        age, order = reader.age(line.ref), reader.order(line.ref)
        if not self._rewritten.isdisjoint(_HASH.findall(text)) or (age and self._names_what_is_gone(line)):
            return True
        if event.name == "commentary" and _FUTURE.search(text) and self._was_stopped(age):
            return True
        back = self._last_words.get(line.ref) if not age else None
        if moves_on(text) and (back is None or order < -_MOVE_LASTS):
            return True
        if back == 0:
            return False
        return bool(_OFFER.search(text) or _WAITING.search(text)) or text.endswith(("?", "？")) or " | " in text

    def _was_stopped(self, age: int) -> bool:
        """Whether the user answered that turn with a no."""
        turns = self._reader.turns
        return 0 < age < len(turns) and bool(cues.REFUSE.opens(turns[-age].said))

    def _names_what_is_gone(self, line: Line) -> bool:
        """Whether the last later turn to touch something that the sentence has in backticks only took it out."""
        age = self._reader.age(line.ref)
        for name in _CODE.findall(line.text):
            touching = (one for one in self._changes if one[0] < age and (name in one[1] or name in one[2]))
            if (last := next(touching, None)) and name not in last[1]:
                return True
        return False

    @cached_property
    def _changes(self) -> list[tuple[int, str, str]]:
        """For each turn, newest first: its age, and the lines and paths that it wrote and that it removed."""
        found = []
        for age, edits in grouped(reversed(self._reader.work.edits), lambda edit: self._reader.age(edit.ref)).items():
            added = (row for edit in edits for row in (*edit.added, edit.path * (edit.change != "delete")))
            removed = (row for edit in edits for row in (*edit.removed, edit.path * (edit.change == "delete")))
            found.append((age, "\n".join(added), "\n".join(removed)))
        return found

    def is_overtaken(self, line: Line) -> bool:
        """Whether the agent tells how things stand, or guesses at it, and something has happened since."""
        order, event = self._reader.order(line.ref), self._reader.event(line.ref)
        if event.kind != "assistant":
            return False
        edited, delivered, checked = (last is not None and last > order for last in self._last_actions)
        text, in_passing = _with_context(line), event.name == "commentary"
        if in_passing and self._last_words.get(line.ref) != 0:
            is_deed = _OWN_DEED.search(line.text[:_SUBJECT]) or cues.THEREFORE.search(line.text)
            is_remedy = _REMEDY.opens(text) and line.ref == self._last_remedy
            if _GUESS.search(text) or (edited and not (is_deed or is_remedy)):
                return True
        if (edited or delivered or in_passing) and _FOR_THE_MOMENT.search(text):
            return True
        if not in_passing and (edited or delivered or checked) and _FUTURE.search(text):
            return True
        if delivered and line.order[1] and _OF_GIT.search(text):
            return True
        is_aside = line.order[1] > 0 or len(line.terms) <= _NAMES_ITSELF or in_passing
        return checked and is_aside and bool(VERDICT.search(line.text))

    @cached_property
    def survival(self) -> dict[int, float]:
        """By a turn's age, the share of the lines that it wrote which no later turn has removed."""
        reader, writers = self._reader, dict[str, dict[str, int]]()  # by file and line
        written, removed = Counter[int](), Counter[int]()
        for edit in reader.work.edits:
            age, lines = reader.age(edit.ref), writers.setdefault(edit.path, {})
            gone = (lines.keys() if edit.change in ("write", "delete") else set(edit.removed)) - set(edit.added)
            removed.update(writer for line in gone if (writer := lines.pop(line, age)) != age)
            new = {line for line in edit.added if line not in lines}
            written[age] += len(new)
            if edit.reverted_by and reader.holds(edit.reverted_by) and reader.age(edit.reverted_by) < age:
                removed[age] += len(new)
            else:
                lines |= dict.fromkeys(new, age)
        return {age: 1 - removed[age] / count for age, count in written.items() if count}

    @cached_property
    def _last_actions(self) -> list[int | None]:
        """The order of the last edit, of the last commit or delivery, and of the last check."""
        work, order = self._reader.work, self._reader.order
        lasts = (work.edits[-1:], (*work.commits[-1:], *work.deliveries[-1:]), work.checks[-1:])
        return [max((order(action.ref) for action in own), default=None) for own in lasts]

    @cached_property
    def _last_words(self) -> dict[str, int]:
        """The refs of the messages that say where the agent stands, with how many came after each."""
        latest = self._reader.latest(lambda row: row.kind == "assistant", LAST_WORDS)[::-1]
        is_closed = bool(latest) and latest[0].name != "commentary"
        return {event.ref: back for back, event in enumerate(latest[:1] if is_closed else latest)}

    @cached_property
    def _last_remedy(self) -> str | None:
        """The ref of the last message of this turn in which the agent says how it will go about the request."""
        messages = (event for turn in self._reader.turns[-1:] for event in reversed(turn.messages))
        return next((event.ref for event in messages if _REMEDY.search(event.text)), None)

    @cached_property
    def _rewritten(self) -> set[str]:
        commits = [commit.so_far(self._reader.holds) for commit in self._reader.work.commits]
        old = {name[:7] for commit in commits if commit.rewrites for name in commit.hashes}
        return old - {(commit.rewrites[-1].hash or "")[:7] for commit in commits if commit.rewrites}


def _with_context(line: Line) -> str:
    return f"{_with_context(line.needs)} {line.text}" if line.needs else line.text
