"""Where one piece of work ends and the next begins."""

import re

from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.text import prose, words

_READ = 1500  # characters of a message: its beginning says how it relates to what went before
_REPLY_HEAD, _REPLY_TAIL = 800, 2400
_BRIEF = 12  # words
_TERSE = 3
_LEAD_IN = 80  # characters before a list
_SHARED_TOPIC = 0.5
_ITEM = re.compile(r"^[ #*|]*(?:\w+ )?\(?[1-9a-f][.):：、].*|^ *[-*•|] .*", re.I | re.M)


def opens_episode(message: str, *, request: str, reply: str) -> bool:
    """Whether a user's `message` asks for new work, given the episode's `request` and the agent's last `reply`.

    `reply` is empty when the agent has said nothing since the user last spoke.
    """
    said = phrasing.own_words(message[:_READ]) or message[:_READ]
    start = phrasing.after_filler(said)
    if not start or _responds(start) or phrasing.is_review(message):
        return False
    # This runs for every user message of an ingest, so the reply is taken apart last, and only in part.
    reply = _ends(reply)
    announced = bool(cues.NEW_TOPIC.opens(start))
    if not announced:
        topic = phrasing.substance(cues.WRAP_UP.without(said))
        if not topic or cues.IN_THAT_CASE.opens(said) or (len(topic) <= 3 and cues.WRAP_UP.search(said)):
            return False
        if not reply:
            return False  # an interruption or an afterthought
        announced = any(cues.NEW_TOPIC.opens(sentence) for sentence in prose.sentences(said)[1:3])
        if not announced and (_takes_up(said, topic, request[:_READ], reply) or _is_awaited(said, reply)):
            return False
    return not _picks(said, reply)


def _ends(reply: str) -> str:
    """A long reply gives its outcome at the beginning, and what it offers or asks at the end."""
    reply = prose.without_code(reply)
    if len(reply) <= _REPLY_HEAD + _REPLY_TAIL:
        return reply
    return reply[: reply.rfind(" ", 0, _REPLY_HEAD) + 1] + "\n\n" + reply[-_REPLY_TAIL:].partition(" ")[2]


def _takes_up(said: str, topic: frozenset[str], *earlier: str) -> bool:
    """Whether a message goes on with the subject of what was said before."""
    needed = len(topic) * (_SHARED_TOPIC if len(topic) >= 3 else 1)
    if prose.length(said) <= _BRIEF and cues.REFERS_BACK.search(said):
        needed = 0 if len(topic) <= 2 else 1
    # Stemming is the dear part, and is spared if too few of the stems' beginnings occur at all.
    folded = words.fold(" ".join(earlier))
    if sum(any(root in folded for root in words.roots(stem)) for stem in topic) < needed:
        return False
    return len(topic & frozenset().union(*map(prose.topic, earlier))) >= needed


def _responds(start: str) -> bool:
    """Whether the words agree, refuse, urge on, complain or take something back."""
    opening = start[:120]
    if cues.CORRECT.search(opening) or cues.UNDO.search(opening[:60]):
        return True
    return any(cue.opens(opening) for cue in (cues.AGREE, cues.REFUSE, cues.GO_ON, cues.WRAP_UP))


def _is_awaited(answer: str, reply: str) -> bool:
    """Whether the agent left the work unfinished: it asked, offered a choice, or reported a failure or a diagnosis."""
    said = prose.sentences(reply)
    if not said:
        return False
    finished = any(cues.FINISHED.search(sentence) for sentence in said[:3])
    if cues.FAILED.search(said[0]) or (not finished and (phrasing.is_question(said[-1]) or len(said) <= 4)):
        return True
    if not (first_item := _ITEM.search(reply)):
        return any(cues.OPTIONS.search(sentence) and " or " in sentence for sentence in said[-3:])
    terse = any(
        prose.length(first) <= _TERSE and not phrasing.is_question(first) for first in prose.sentences(answer)[:1]
    )
    offers = cues.OPTIONS.search(reply[max(first_item.start() - _LEAD_IN, 0) : first_item.start() + _LEAD_IN // 4])
    return bool(offers) or (terse and not phrasing.reports_success(reply))


def _picks(said: str, reply: str) -> bool:
    """Whether a message opens by taking an item of a list in the reply: by its place, or briefly by its words."""
    first, items = "".join(prose.sentences(said)[:1]), _ITEM.findall(reply)
    if len(items) < 2 or phrasing.is_question(first) or prose.length(first) > _BRIEF:
        return False
    named = phrasing.substance(cues.CHOOSE.without(cues.NEW_TOPIC.without(first)))
    by_place = bool(phrasing.places_named(first)) and len(named) <= _TERSE
    return by_place or any(named and named <= prose.topic(item) for item in items)
