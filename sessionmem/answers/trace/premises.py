"""What a question takes for granted. Talk about X does not show that X was dropped, or that work switched to it."""

import re
from collections.abc import Iterable, Sequence

from sessionmem.answers.trace.wording import substance
from sessionmem.derive.decisions.types import LinkedDecision
from sessionmem.derive.dialogue import cues
from sessionmem.text import prose

_ENDS = r"(?= (?:from|for|in|on|and|but|when|after|before|instead|rather|as|if|so|at|over)\b|[,?]|$)"
_WE = r"why (?:did|have) \w+ (?:decide to |end up )?"
_DROPPED = re.compile(
    rf"{_WE}(?:remov|drop|delet|disabl|abandon|ditch|(?:stop|stopped) using|(?:get|got) rid of|turn(?:ed)? off)\w* "
    rf"(.+?){_ENDS}|why (?:was|were) (.+?) (?:removed|dropped|deleted|disabled|abandoned|turned off)\b"
)
_SWITCHED = re.compile(rf"{_WE}(?:(?:switch|mov|migrat|renam)\w* (?:.*? )?to|replac\w+ .*? (?:with|by)) (.+?){_ENDS}")
_DROPS = cues.Cue(
    r"""remov\w+|drop\w*|delet\w+|disabl\w+|strip\w*|stop\w*|off|out|gone|rid|without|no|not|\w+n't|skip\w*|unused
    unnecessary|redundant|dead|obsolete|replac\w+|revert\w*"""
)
_SWITCHES = cues.Cue(
    r"switch\w*|mov(?:e[sd]?|ing)|migrat\w+|renam\w+|replac\w+|swap\w*|port(?:ed|ing)?|now (?:us|run)\w+"
)
_NAMED = 0.5  # the share of the thing's words that name it
_NEAR = 50  # characters between the word for the act and the thing


def holds(question: str, decision: LinkedDecision, talk: Sequence[str]) -> bool:
    """Whether the decision shows the act that an English question says took place. True if it names no such act."""
    asked = question.lower().strip()
    texts = [*talk, *(commit.subject for commit in decision.commits)]
    if (match := _DROPPED.match(asked)) and (thing := substance(match[1] or match[2])):
        return _drops(decision, thing) or _tells(texts, thing, _DROPS, cues.GIVE_UP, cues.UNDO)
    if (match := _SWITCHED.match(asked)) and (thing := substance(match[1])):
        return _adopts(decision, thing) or _tells(texts, thing, _SWITCHES, cues.CHOOSE)
    return True


def _drops(decision: LinkedDecision, thing: frozenset[str]) -> bool:
    if decision.choice.rule in ("veto", "withdrawal") or decision.withdrawal or decision.abandoned:
        return True
    passed_over = (quote.text for quote in (*decision.choice.alternatives, *decision.attempts))
    deleted = (edit.path for edit in decision.edits if edit.change == "delete")
    added, removed = _lines(decision)
    return _names(prose.topic(" ".join([*passed_over, *deleted])) | (removed - added), thing)


def _adopts(decision: LinkedDecision, thing: frozenset[str]) -> bool:
    choice = decision.choice
    added, removed = _lines(decision)
    chosen = choice.rule in ("pick", "acceptance", "instruction") or (decision.extracted and choice.alternatives)
    if chosen and _names(prose.topic(f"{choice.text} {choice.made.text}"), thing):
        return True
    return decision.extracted and bool(removed) and thing <= added - removed


def _lines(decision: LinkedDecision) -> tuple[frozenset[str], frozenset[str]]:
    """The words of the lines that the decision added, and of those that it removed."""
    return (
        frozenset().union(*(prose.topic(" ".join(edit.added)) for edit in decision.core)),
        frozenset().union(*(prose.topic(" ".join(edit.removed)) for edit in decision.core)),
    )


def _tells(texts: Iterable[str], thing: frozenset[str], *acts: cues.Cue) -> bool:
    """Whether a sentence names the thing close to a word for the act."""
    return any(
        _names(prose.topic(sentence[max(act.start() - _NEAR, 0) : act.end() + _NEAR]), thing)
        for text in texts
        for sentence in prose.sentences(text)
        for cue in acts
        for act in cue.every(sentence)
        if not cues.INSTEAD_OF.opens(act[0])  # It has a thing on either side, and the alternatives tell which.
    )


def _names(held: frozenset[str], thing: frozenset[str]) -> bool:
    return len(held & thing) > _NAMED * len(thing) or (len(thing) > 3 and len(held & thing) >= 2)
