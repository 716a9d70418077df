"""The statements of one message. A short reply is read as the whole sentence that it stands for."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.derive.facts import rules
from sessionmem.derive.facts.beliefs import Assertion, FactKind, Statement
from sessionmem.derive.facts.clauses import asserted
from sessionmem.model import StoredEvent
from sessionmem.text.prose import split

_LONGEST_MESSAGE = 4000  # characters; a longer one is mostly pasted, so only its first paragraph is read
_AMENDMENT = re.compile(
    r"\W*(?:(?:sorry|oops|no|wait|actually|correction|typo)\W+)*(?:I meant?|make (?:that|it)|(?<=\w\W )it['’]?s"
    r"|that should (?:be|say)) (?!that\b|to\b|not\b|fine|ok)([^,.!?]{1,40}(?:[.,]\w[^,.!?]{0,20})*)(?:, not .+)?[.!]?$",
    re.IGNORECASE,
)

_Found = tuple[Assertion, str, tuple[tuple[str, str], ...]]
_LONGEST_ANSWER = 6  # words
_LONGEST_QUESTION = 600  # characters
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


class Message(NamedTuple):
    """A message, and who may see it."""

    event: StoredEvent
    audience: str = ""


def extract(message: Message, earlier: Sequence[Message] = ()) -> list[Statement]:
    """What a user's message states, or confirms of the message before it. `earlier` ends with that message."""
    event = message.event
    if event.kind != "user" or not event.is_evidence:
        return []
    context = [before.event for before in earlier[-2:] if before.audience in ("", message.audience)]
    found = list(_stated(event))
    answers = [*_answered(event, context), *_amended(event, context)]
    slots = {assertion.slot for assertion, _, _ in found}
    return [_statement(message, *each) for each in [*(each for each in answers if each[0].slot not in slots), *found]]


def interpret(message: Message, quote: str, kind: FactKind, subject: str = "") -> Statement:
    """A statement for words that another extractor picked out. `subject` names a slot that holds one value."""
    return _statement(message, replace(remembered(quote, subject), kind=kind), quote, ((message.event.ref, quote),))


def remembered(text: str, subject: str = "") -> Assertion:
    """What a sentence asserts that is known to be a fact, such as an application's."""
    assertions = [assertion for clause in asserted(text) if (assertion := rules.read(clause.words, clause.corrects))]
    slot = f"about {subject.lower()}" if subject else "said"
    return (
        assertions[0] if len(assertions) == 1 else Assertion(kind="fact", slot=slot, value=text, single=bool(subject))
    )


def _statement(message: Message, assertion: Assertion, text: str, quotes: tuple[tuple[str, str], ...]) -> Statement:
    event = message.event
    return Statement(
        id="f-" + hashlib.sha256(f"{event.ref}\0{text}".encode()).hexdigest()[:12],
        claim=assertion,
        text=text,
        quotes=quotes,
        session=event.session,
        time=event.time,
        audience=message.audience,
    )


def _stated(event: StoredEvent) -> Iterator[_Found]:
    own = event.text if len(event.text) <= _LONGEST_MESSAGE else event.text.partition("\n\n")[0][:_LONGEST_MESSAGE]
    for clause in asserted(own):
        text = f"{clause.subject} {clause.words}".strip()
        if assertion := rules.read(text, clause.corrects, clause.marked):
            yield assertion, text, ((event.ref, clause.words),)


def _answered(event: StoredEvent, context: Sequence[StoredEvent]) -> Iterator[_Found]:
    if not context or context[-1].kind != "assistant":
        return
    asked = question(context[-1].text)
    if not 0 < len(asked) <= _LONGEST_QUESTION or not (completion := completed(asked, event.text)):
        return
    answer, sentence = completion
    for clause in asserted(sentence):
        if assertion := rules.read(f"{clause.subject} {clause.words}".strip()):
            yield assertion, f"{answer} (asked: {asked})", ((event.ref, answer), (context[-1].ref, asked))
            return


def _amended(event: StoredEvent, context: Sequence[StoredEvent]) -> Iterator[_Found]:
    """An amendment such as "Sorry, I meant Porto" revises the one statement of the user's last message."""
    match = _AMENDMENT.match(event.text)
    previous = next((before for before in reversed(context) if before.kind == "user"), None)
    stated = list(_stated(previous)) if match and previous else []
    if match and len(stated) == 1:
        (assertion, text, _), value = stated[0], match[1].strip()
        alike = (
            value[0].isupper() == assertion.value[0].isupper() and value[0].isdigit() == assertion.value[0].isdigit()
        )
        if alike and assertion.value in text and len(value.split()) <= len(assertion.value.split()) + 1:
            amended = replace(assertion, value=value, replaces=assertion.value, corrects=True)
            yield amended, text.replace(assertion.value, value), ((event.ref, value),)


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
