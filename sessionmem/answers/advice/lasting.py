"""Which of a user's words may be meant for good, and how they are put into a line."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sessionmem.answers.advice.lessons import Typed
from sessionmem.derive.dialogue import cues
from sessionmem.text import prose, words

_LONGEST_SENTENCE = 40  # words
_RESENT = 200  # characters from which the same message is a template, and counts once
_FOR_NOW = cues.Cue(r"for now|yet|this time|right now|today|in this case|these|those|this (?:one|file|pr|branch)", "先")
CHORES = prose.topic(
    "address anything check ci close conflict feedback fix implement issue merge new open plan rebase resolve review "
    "start update work"
)
_INSTRUCTIONS = re.compile(r"(?i)\b(?:agents|claude|gemini)\.md\b")  # Then the agent was told to write it down.
_PASTED = re.compile(r"(?i)(?:error|fatal|warning|exception):")
DELIVERY = prose.topic("commit push pr amend squash")


def distinct(messages: Sequence[Typed]) -> Iterator[Typed]:
    """Without a long message that was sent before, or one that was sent again at once."""
    seen, last = set[str](), ("", "")
    for typed in messages:
        if (typed.event.session, typed.text) != last and (len(typed.text) < _RESENT or typed.text not in seen):
            yield typed
        seen.add(typed.text)
        last = typed.event.session, typed.text


def may_last(sentence: str) -> bool:
    """Whether it is short, is not meant for the moment, and is no pasted error."""
    is_passing = _FOR_NOW.search(sentence) or cues.LATER.search(sentence) or _INSTRUCTIONS.search(sentence)
    return prose.length(sentence) <= _LONGEST_SENTENCE and not (is_passing or _PASTED.search(sentence))


def as_sentence(text: str) -> str:
    first = text.partition(" ")[0]
    text = text[0].upper() + text[1:] if first.replace("'", "").isalpha() else text
    return text + ("。" if words.is_unspaced(text[-1]) else ".")


def skill_of(messages: Iterable[Typed]) -> str | None:
    """The skill that all of them were said to."""
    skill, *others = {one.skill for one in messages}
    return None if others else skill
