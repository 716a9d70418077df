"""What a message's phrasing shows: whether it asks, was pasted or reports success, and which words are the user's."""

import re
from functools import lru_cache

from sessionmem.derive.dialogue import cues
from sessionmem.text.prose import LONGEST_MESSAGE, sentences, topic, without_code

_PASTE_LENGTH = 700
_MACHINE_LINE = re.compile(
    r"\s*(?:[>$❯⎿⏺]\s|at \S+[ (:]|File \"|Traceback|\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[ T]|[{}\[\]|<]"
    r"|(?:[\d.]+ )?npm (?:error|ERR!|warn|WARN) |#\d+ [\d.]+ )"
)
_TAG = re.compile(r"\s*<([a-z]+[_-][\w-]+)>")
_LAYOUT = re.compile(r"^[^\S\n]*(?:#{1,4} |\*\*|\d+\. |[-*] )|\w\.\w{1,4}:\d+", re.M)
_QUESTION_WORD = cues.Cue(
    r"(?:what|why|how|where|which|who)(?! i | we )|(?:is|are|does|do|did) (?:there|we|you|it|this)"
)
_PLACES = (
    r"last|latter|últim[ao]|derni[eè]re?|letzte\w?|последн\w+|最后|最後",
    r"first|1st|former|primer[ao]?|primeir[ao]|premi[eè]re?|erste\w?|перв\w+|第一|一つ目",
    r"second|2nd|segund[ao]|deuxième|zweite\w?|втор\w+|第二|二つ目",
    r"third|3rd|tercer[ao]?|terceir[ao]|troisième|dritte\w?|трет\w+|第三|三つ目",
    r"fourth|4th|cuart[ao]|quart[ao]|quatrième|vierte\w?|第四|四つ目",
)
_LABEL = re.compile(r"(?<![A-Za-z0-9.'’/_-])(?:[1-9A-Fb-f]|a(?! \w))(?![A-Za-z0-9'’%/_]|\.\d)")


def is_question(sentence: str) -> bool:
    return sentence.rstrip(" .!)").endswith(("?", "？")) or "¿" in sentence or bool(_QUESTION_WORD.opens(sentence))


def reports_success(message: str) -> bool:
    """Whether an agent's message opens by saying that the work is done."""
    return any(cues.FINISHED.search(first) and not cues.FAILED.search(first) for first in sentences(message)[:1])


def is_document(message: str) -> bool:
    """Whether a user's message is laid out like a report or a plan, and so was probably not typed here."""
    return len(message) > _PASTE_LENGTH and len(_LAYOUT.findall(message[:LONGEST_MESSAGE])) >= 3


def is_review(message: str) -> bool:
    """Whether a user's message passes on somebody's review."""
    laid_out = is_document(message) or (len(message) > _PASTE_LENGTH // 3 and "\n" in message.strip())
    return laid_out and any(match.start() < 200 for match in cues.REVIEW.every(message[:220]))


def is_machine_line(line: str) -> bool:
    """Whether a line of a user's message was pasted from a terminal, a log or another message."""
    return _MACHINE_LINE.match(line) is not None


def unwrapped(message: str) -> str:
    """A user's message without the tagged instructions that some front ends put before it."""
    while (tag := _TAG.match(message)) and (rest := message.partition(f"</{tag[1]}>")[2].strip()):
        message = rest
    return message


def own_words(message: str) -> str:
    """What the user wrote themselves: no fenced or quoted text, no logs, and of a review only its first line."""
    message = unwrapped(message)
    lines = [line for line in without_code(message).strip().splitlines() if not is_machine_line(line)]
    return "\n".join(lines[:1] if is_review(message) else lines).strip()


def after_filler(text: str) -> str:
    """The text from its first word that is more than "ok", "cool" or "hmm"."""
    while match := cues.FILLER.opens(text):
        text = text[match.end() :]
    return text.lstrip(" \t\n,.!:;-…，。")


@lru_cache(maxsize=512)
def substance(text: str) -> frozenset[str]:
    """What a message says beyond agreeing, urging on and thanking."""
    for cue in (cues.AGREE, cues.GO_ON, cues.FILLER):
        text = cue.without(text)
    return topic(text)


def places_named(text: str) -> list[int]:
    """The places in a list that a text's opening names by number, letter or ordinal. 0 stands for the last."""
    opening = text[:80]
    labels = [int(label) if label.isdigit() else ord(label.lower()) - ord("a") + 1 for label in _LABEL.findall(opening)]
    return labels or [place for place, names in enumerate(_PLACES) if re.search(f"(?<![a-z])(?i:{names})", opening)]
