"""Turning a short reply and the assistant's question into the whole sentence that the reply stands for."""

import re

from sessionmem.text.prose import split

_LONGEST_ANSWER = 6  # words
_YES = re.compile(
    r"(?:yes|yeah|yep|yup|correct|exactly|right|indeed|absolutely|sure (?:do|am)"
    r"|that['’]?s (?:right|correct)|I (?:do|am)(?=[.!]|$))\b"
    r"(?![^.!]*\b(?:but|not|no|right|maybe|if|think|guess)\b(?<!s right))(?![^.!]*\?)",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    r"\b(?:no|nope|not|none|nothing|nowhere|never|neither|either|both|yes|yeah|ok|okay|sure|thanks|maybe|dunno|why|what"
    r"|whatever|whichever|any|anything|I|you|my|skip|pass|private|depends|idk|hmm+|later|wait|hold|cancel|stop|help"
    r"|hi|hello|guess|sorry)\b|n['’]t\b|\?",
    re.IGNORECASE,
)
_CHECK = re.compile(
    r"(?:,? ?(?:is that|did I get that|do I have that) )?,? ?(?:right|correct|(?<=, )ok(?:ay)?)\?$", re.IGNORECASE
)
_OPENING = re.compile(
    r"(?:(?:so|and|ok|okay|great|thanks|got it|sure|also|first|just to (?:confirm|check|be sure)|to confirm"
    r"|it (?:sounds|looks|seems) like|I (?:take it|gather|see|understand)(?: that)?|am I right that|can you confirm"
    r"|(?:shall|should|can) I (?:remember|note|save|record)|that)\b[,:!\s—-]*)*",
    re.IGNORECASE,
)
# The assistant's yes-or-no question, and what agreeing to it says.
_PROPOSALS = [
    (r"(?:do|would) you (?:still )?(?!want|need|like (?:me|to|a|an|some|more)\b|have any)(.+)", r"you \1"),
    (r"are you (?:still )?(.+)", r"you are \1"),
    (r"is (your [\w ]+?) (?:still )?(\S+|(?-i:[A-Z\d]).*)", r"\1 is \2"),
    (r"(?:should I|shall I|(?:do you want|would you like) me to) (.+)", r"\1"),
    (r"you seem to (.+)", r"you \1"),
    (r"(?:I['’]ll|I will|shall I|should I) (?:put|note|mark) you (?:down )?as (.+)", r"you are \1"),
    (r"(your?\b.+)", r"\1"),
]
# The assistant's open question, and the beginning of a whole answer.
_QUESTIONS = [
    (r"what(?:['’]s| is| are) (your [\w' -]+)", r"\1 is"),
    (r"(?:may|can|could) I (?:have|get|take) (your [\w' -]+?)(?:,? please)?", r"\1 is"),
    (r"(?:what|how) (?:should|shall|can|do) I (?:call|address) you", "call you"),
    (
        r"(?:where|(?:which|what) (?:city|town|country)) (?:do you live|are you (?:based|located))(?: in)?",
        "you live in",
    ),
    (r"where are you from", "you are from"),
    (r"(?:where|who) do you work(?: for)?", "you work at"),
    (r"what do you do(?: for (?:a living|work))?", "you work as"),
    (r"how old are you", "you are"),
    (r"(?:do you have )?any (?:food )?allergies.*|are you allergic to anything", "you are allergic to"),
    (r"(?:do you have )?any dietary .*", "you are"),
    (r"(?:(?:which|what|how)[\w ]* )?(?:do|would) you (?:usually |generally )?prefer\b.*", "you prefer"),
    (r"how (?:would you like|should we|should I) (?:to be contacted|contact you|reach you)", "you prefer"),
    (r"do you have any (?:pets|kids|children|siblings|(?:medical|health) conditions)", "you have"),
    (r"how many (\w+) do you have", r"your number of \1 is"),
    (r"how often do you ([\w ]+)", r"you \1"),
    (r"(?:which|what)(?: [\w ]+)? do you (?!want|need|mean|see)([\w ]+)", r"you \1"),
]
_PERSONS = {"you are": "I am", "you're": "I am", "you’re": "I am", "your": "my", "you": "me"}


def question(message: str) -> str:
    """The one question that an assistant's message asks, verbatim; "" if it asks none or several."""
    found = split(message)
    asked = [index for index, sentence in enumerate(found) if sentence.endswith("?")]
    if len(asked) != 1:
        return ""
    sentence = found[asked[0]]
    if asked[0] and _CHECK.fullmatch(sentence):  # "You live in Oslo. Is that right?"
        start = message.rindex(found[asked[0] - 1])
        return message[start : message.index(sentence, start) + len(sentence)]
    return sentence


def completed(asked: str, reply: str) -> tuple[str, str] | None:
    """The words of the reply that answer the question, and the whole sentence that they stand for."""
    opening = _OPENING.match(asked)
    core = _CHECK.sub("", asked[opening.end() if opening else 0 :]).rstrip(" .?")
    first = next(iter(split(reply)), "")
    if agreement := _YES.match(first):
        whole = "" if re.search(r"\bor\b", core) else _rewrite(_PROPOSALS, core)
        return (agreement[0], _first_person(whole)) if whole else None
    answer = re.sub(r"^(?:it['’]?s|in|at|from|just|only) |,? (?:please|thanks)$", "", first.rstrip(".!"), flags=re.I)
    if not 0 < len(answer.split()) <= _LONGEST_ANSWER or _NO_ANSWER.search(answer):
        return None
    beginning = _rewrite(_QUESTIONS, core)
    return (answer, f"{_first_person(beginning)} {answer}") if beginning else None


def _rewrite(table: list[tuple[str, str]], text: str) -> str:
    matches = ((re.fullmatch(pattern, text, re.IGNORECASE), template) for pattern, template in table)
    return next((match.expand(template) for match, template in matches if match), "")


def _first_person(text: str) -> str:
    text = re.sub(r"\b(?:you are|you['’]re|your|you)\b", lambda match: _PERSONS[match[0].lower()], text, flags=re.I)
    return re.sub(r"(^|\b(?:and|but|that) )me\b", r"\1I", text)
