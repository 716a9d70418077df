"""Cutting a message into the pieces that can be quoted: sentences, clauses, and the writer's own words."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from sessionmem.derive.dialogue import cues
from sessionmem.text import words

LONGEST_QUOTE = 320
_LONGEST_MESSAGE = 12_000
_PASTE_LENGTH = 700
_LISTED_ITEMS = 4
_FULL_STOPS = (".", "!", "?", "。", "…")

_WORD = re.compile(r"\w")
_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.M | re.S)
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\((?:[^()\s]|\([^()\s]*\)){1,400}\)")
_MARKER = re.compile(r"^[ \t]*(?:#{1,6} |[-*•+] |\d{1,2}[.)] )+")
_SENTENCE_END = re.compile(r"[.!?。！？](?:(?<![.!?])|(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\.\.\.)[\"”’)]?\s+)")
_CLAUSE_END = re.compile(r"[,;:]\s+|\s+[—–-]\s+|[，；、]")
_MACHINE_LINE = re.compile(
    r"\s*(?:[>$❯⎿⏺]\s|at \S+[ (:]|File \"|Traceback|\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[ T]|[{}\[\]|<]"
    r"|(?:[\d.]+ )?npm (?:error|ERR!|warn|WARN) |#\d+ [\d.]+ )"
)
_CONTRACTION = re.compile(r"\b(?:let['’]?s|dont|cant|wont|doesnt|didnt|isnt|thats|im|ive)\b", re.I)
_LAYOUT = re.compile(r"^\s*(?:#{1,4} |\*\*|\d+\. |[-*] )|\w\.\w{1,4}:\d+", re.M)
_QUESTION_WORD = cues.Cue(
    r"(?:what|why|how|where|which|who)(?! i | we )|(?:is|are|does|do|did) (?:there|we|you|it|this)"
)


def without_code(text: str) -> str:
    """The beginning of a message without its fenced blocks."""
    text = text[:_LONGEST_MESSAGE]
    return _FENCE.sub("", text) if "```" in text or "~~~" in text else text


def tidy(text: str, limit: int = LONGEST_QUOTE) -> str:
    """Markdown as one plain line, cut between words."""
    text = text[: limit * 8]
    if marker := _MARKER.match(text):
        text = text[marker.end() :]
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    text = " ".join(text.replace("**", "").split())
    if len(text) <= limit:
        return text
    return (text[:limit].rpartition(" ")[0] or text[: limit - 1]) + "…"


@lru_cache(maxsize=256)
def sentences(text: str) -> tuple[str, ...]:
    """The message's sentences and list items, each on one plain line."""
    lines = (tidy(line, _LONGEST_MESSAGE) for line in without_code(text).splitlines() if _WORD.search(line))
    parts = (part for line in lines for part in _parts(line) if part.strip())
    return tuple(part if part[0].isalpha() and len(part) <= LONGEST_QUOTE else tidy(part) for part in parts)


def _parts(line: str) -> Iterator[str]:
    start = 0
    for end in _SENTENCE_END.finditer(line):
        yield line[start : end.start() + 1]
        start = end.end()
    yield line[start:]


def in_full(said: Sequence[str], place: int) -> str:
    """A sentence that can be read alone: a lead-in comes with its list, and a short list item with its lead-in."""
    sentence = said[place]
    if sentence.endswith((":", "：")):
        items = takewhile(lambda item: not item.endswith((":", "：")), said[place + 1 : place + 1 + _LISTED_ITEMS])
        return tidy(f"{sentence} {'; '.join(item.rstrip('.') for item in items)}")
    if not sentence.endswith(_FULL_STOPS):
        for earlier in reversed(said[max(place - 2 * _LISTED_ITEMS, 0) : place]):
            if earlier.endswith((":", "：")):
                return tidy(f"{earlier} {'' if earlier is said[place - 1] else '… '}{sentence}")
            if earlier.endswith(_FULL_STOPS):
                break
    return sentence


def clauses(sentence: str) -> list[str]:
    return [part for part in _CLAUSE_END.split(sentence) if part.strip()]


def is_question(sentence: str) -> bool:
    return sentence.rstrip(" .!)").endswith(("?", "？")) or "¿" in sentence or bool(_QUESTION_WORD.opens(sentence))


def length(text: str) -> int:
    """A text's length in words, counting two characters as one where the script has no spaces."""
    return len(re.findall(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+", text))


@lru_cache(maxsize=2048)
def topic(text: str) -> frozenset[str]:
    """The stems of the words that say what a text is about."""
    return frozenset().union(*map(_terms, text[:_LONGEST_MESSAGE].split()))


@lru_cache(maxsize=32768)
def _terms(token: str) -> tuple[str, ...]:
    return tuple(words.terms(_CONTRACTION.sub(" ", token)))


def subject(text: str) -> frozenset[str]:
    """What the very first word of a text names, if anything."""
    return topic(" ".join(after_filler(text).split()[:1]))


def reports_success(message: str) -> bool:
    """Whether an agent's message opens by saying that the work is done."""
    return any(cues.FINISHED.search(first) and not cues.FAILED.search(first) for first in sentences(message)[:1])


def is_document(message: str) -> bool:
    """Whether a user's message is laid out like a report or a plan, and so was probably not typed here."""
    return len(message) > _PASTE_LENGTH and len(_LAYOUT.findall(message[:_LONGEST_MESSAGE])) >= 3


def is_review(message: str) -> bool:
    """Whether a user's message passes on somebody's review."""
    laid_out = is_document(message) or (len(message) > _PASTE_LENGTH // 3 and "\n" in message.strip())
    return laid_out and any(match.start() < 200 for match in cues.REVIEW.every(message[:220]))


def is_pasted(message: str) -> bool:
    return is_document(message) or is_review(message)


def own_words(message: str) -> str:
    """What the user wrote themselves: no fenced or quoted text, no logs, and of a review only its first line."""
    lines = [line for line in without_code(message).strip().splitlines() if not _MACHINE_LINE.match(line)]
    return "\n".join(lines[:1] if is_review(message) else lines).strip()


def after_filler(text: str) -> str:
    """The text from its first word that is more than "ok", "cool" or "hmm"."""
    while match := cues.FILLER.opens(text):
        text = text[match.end() :]
    return text.lstrip(" \t\n,.!:;-…，。")


def substance(text: str) -> frozenset[str]:
    """What a message says beyond agreeing, urging on and thanking."""
    for cue in (cues.AGREE, cues.GO_ON, cues.FILLER):
        text = cue.without(text)
    return topic(text)
