"""Cutting a message into the clauses that its author asserts in their own voice."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sessionmem.derive.facts import lexicon
from sessionmem.text.prose import split

_LONGEST_CLAUSE = 300
_ERASED = "[forgotten]"  # what an erasure leaves in place of a text
_GAP = "\0"  # stands in for each character that is somebody else's, or was erased

_FOREIGN = re.compile(
    r"""```.*?(?:```|\Z) | ^[ \t]*>[^\n]* | <(\w[\w-]*+)[^<>\n]*>.*?</\1>
      | "[^"]*" | “[^”]*” | «[^»]*» | (?<!\w)['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w))*['’](?!\w)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_FIRST_PERSON = re.compile(r"\b(?:I|me|my|we|our)\b", re.IGNORECASE)
_NAME_WORDS = 4  # a quotation this short, and not in the first person, is a name or a title

# From here to the end of the message, the words are a part played or a text to work on.
_FRAME = re.compile(
    r"""\b(?:pretend(?:ing)?|role-?\ ?play\w*|imagine|suppose|hypothetical\w*|let['’]?s\ (?:say|assume)|assum(?:e|ing)
      |in\ character|for\ (?:example|instance)(?=,?\ (?:if|say|I|we)\b)
      |in\ my\ (?:novel|story|script|game|dream)|for\ the\ sake\ of\ argument|what\ if)\b
      | ^[^\w\n]*say\ (?:I|we|my)\b
      | \b(?:translate|proofread|rewrite|rephrase|paraphrase|summari[sz]e|correct|fix|edit|check|improve|classify|write
          |draft|wrote|writes|says?|said|reads?|sent|posted|forward\w*|e-?mail|message|letter|review|note\ from|ticket
          |lyrics?|quote|example|sample|template|sentence|text|story|poem|novel|character|line|bio|transcript)\b
        (?:(?!\bcorrection)[^.!?:\n]){0,80}(?<!me\ if\ I'm\ wrong):(?=\s)
      | ^[^\w\n]*(?:from|subject|dear)\b[^\n]{0,60}[:,][^\n]*\n""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_JOKE = re.compile(
    r"\b(?:just kidding|only joking|just joking|jk|yeah,? right|as if)\b\W*(?:$|[,.!])|\s/s\b|^oh,? great\b", re.I
)

_SUBJECT = r"(?:I|we|my|our)\b"
_ASKING = r"""(?:what|which|where|when|who|why|how|can|could|would|will|should|shall|do(?!\ not)|does|did|is|are|am
    |was|any|anything|got\ any)\b(?!['’]t)"""
_ORDER = r"(?:please|never|always|don['’]?t|do\ not|keep|use|avoid|call\ me)\b"
_JOINT = r"(?:and|but|so|because|since|as|though|although|plus|yet|however|which\ is\ why)"
_BREAK = re.compile(
    rf"""(?!(?<=\s)\s)(?:\s*(?:[;:]|\.\.\.)\s+ | \s+[-–]+\s+ | \s*—\s*
      | ,?\s+(?={_JOINT},?\s+(?:(?:now|also|actually|then)\s+)?(?:{_SUBJECT}|{_ORDER}))
        (?<!wife\ )(?<!band\ )(?<!tner\ )
      | ,\s+(?={_SUBJECT}|{_ORDER}|{_ASKING}|so\b|but\b|if\b|(?:and\ )?(?:it|that|he|she|they)\b)
      | \s+(?=so\s+(?:{_ASKING}|no\b|it\b|that\b))
      | ,?\s+(?=(?:and|but)\s+(?:{_ASKING}|it\b|that\b|he\b|she\b|they\b|need\b|want\b|looking\b))
      | ,?\s+(?P<shared>and|but)\s+(?=(?:(?:also|now|still|only|really|usually)\s+)?(?:{lexicon.JOINED_VERBS})\b))""",
    re.IGNORECASE | re.VERBOSE,
)
_LEAD_IN = re.compile(
    rf"""(?:[^\w\0]*(?:{_JOINT}(?!\ an?\b)|given(?:\ that)?|also|oh|ah|well|hi|hello|hey|ok(?:ay)?|yes|yeah|yep|nope
      |no(?=\s*[,.!]|\ I\b|\ wait)|nah|thanks|thank\ you|sorry|oops|wait|actually|honestly|personally|btw|by\ the\ way
      |fyi|anyway|unfortunately|luckily|sadly|now(?!\ on)|then|these\ days|nowadays|lately|usually|generally|normally
      |in\ general|(?:just\ )?so\ you\ know|for\ (?:the\ record|context|reference|future\ reference)|to\ be\ clear
      |(?:just\ a\ )?heads[- ]up|correction|(?:quick\ |an\ )?update(?=\s*[:,])|scratch\ that|on\ second\ thoughts?
      |I(?:['’]ve|\ have)?\ changed\ my\ mind|(?:I\ told\ you|I\ should\ (?:mention|say)|as\ I\ said)(?:\ that)?
      |(?:please\ )?(?:remember(?!\ to\b)|note|keep\ in\ mind|bear\ in\ mind|don['’]?t\ forget(?!\ to\b))(?:\ that)?)
      \b(?![-'’]))*[^\w\0]*""",
    re.IGNORECASE | re.VERBOSE,
)
_CHANGE = re.compile(
    r"\b(?:actually|correction|instead|now|nowadays|these days|scratch that|second thoughts?|changed my mind|update"
    r"|oops|sorry|wait)\b",
    re.IGNORECASE,
)
_REMEMBER = re.compile(r"\b(?:remember|note|keep in mind|bear in mind|future reference|the record)\b", re.IGNORECASE)
_QUESTION = re.compile(_ASKING, re.IGNORECASE | re.VERBOSE)
_POLITE_ORDER = re.compile(r"(?:can|could|would|will) you (?:please )?(?:always|never|stop) ", re.IGNORECASE)
_REASON = re.compile(r"\W*(?:because|since|given)\b", re.IGNORECASE)
_CONDITION = re.compile(r"(?:if|unless|in case|once|supposing|were I|had I|maybe|perhaps)\b(?! you\b)", re.IGNORECASE)
_HEARSAY = re.compile(
    r"(?<!\bI )\b(?:says?|said|saying|thinks?|thought|claims?|claimed|told|tells|wrote|insists?|believes?|reckons?"
    r"|assumes?|assumed|according to|apparently)\b|\bI (?:never|didn['’]?t) sa(?:y|id)\b|\bnot true\b",
    re.IGNORECASE,
)
_COMPANION = re.compile(r"(?:my|our) \w+$", re.IGNORECASE)


class Clause(NamedTuple):
    """`subject` is the earlier clause's, where this one shares it: "I live in Oslo and *work at Acme*"."""

    words: str
    subject: str = ""
    corrects: bool = False
    marked: bool = False  # the author asked to have it remembered


def asserted(text: str) -> Iterator[Clause]:
    """The message's clauses, less quotations, questions, suppositions, hearsay and jokes."""
    own = _FOREIGN.sub(_blank, text).replace(_ERASED, f"{_GAP};")
    if frame := _FRAME.search(own):
        own = own[: frame.start()]
    found = split(own)
    changed = False
    for sentence, following in zip(found, [*found[1:], ""], strict=False):
        if not (_JOKE.search(sentence) or _JOKE.match(following)):
            yield from _clauses(sentence, changed)
        changed = bool(_LEAD_IN.fullmatch(sentence) and _CHANGE.search(sentence))


def _blank(match: re.Match[str]) -> str:
    span = match[0]
    is_name = span[0] not in "`<> \t" and len(span.split()) <= _NAME_WORDS and not _FIRST_PERSON.search(span)
    return span if is_name and not re.search(r"[.!?]|always|never", span, re.IGNORECASE) else _GAP * len(span)


def _clauses(sentence: str, corrects: bool) -> Iterator[Clause]:
    parts = list(_parts(sentence))
    subject, words, asking, marked = "", "", False, False
    for index, (part, shares_subject) in enumerate(parts):
        lead_in = _LEAD_IN.match(part)
        previous, words = words, part[lead_in.end() if lead_in else 0 :].rstrip(" .,!?;:")
        corrects = corrects or bool(_CHANGE.search(part))
        marked = bool(lead_in and _REMEMBER.search(lead_in[0])) or (marked and not previous)
        if _CONDITION.match(words) or _HEARSAY.search(words):
            return
        in_question = sentence.endswith("?") and (index == len(parts) - 1 or bool(_QUESTION.match(words)))
        asking = (asking or in_question) and not (_REASON.match(part) or _POLITE_ORDER.match(words))
        if not shares_subject:
            opening = re.match(r"(?:I|we)\b", words, re.IGNORECASE)
            subject = opening[0] if opening else ""
        if asking or _GAP in words or not 0 < len(words) <= _LONGEST_CLAUSE or (shares_subject and not subject):
            continue
        yield Clause(words, subject if shares_subject else "", corrects, marked)


def _parts(sentence: str) -> Iterator[tuple[str, bool]]:
    start, shared = 0, False
    for match in _BREAK.finditer(sentence):
        part = sentence[start : match.start()]
        if _COMPANION.fullmatch(part) or re.fullmatch(r"(?:if|when|whenever) you [^,]+", part, re.IGNORECASE):
            continue  # "My sister and I …", "When you write code, …"
        yield part, shared
        start, shared = match.end(), bool(match["shared"])
    yield sentence[start:], shared
