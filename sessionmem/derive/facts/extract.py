"""The statements of one message."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.derive.facts import replies, rules
from sessionmem.derive.facts.beliefs import Assertion, FactKind, Statement
from sessionmem.derive.facts.clauses import asserted
from sessionmem.model import StoredEvent

_LONGEST_MESSAGE = 4000  # characters; a longer one is mostly pasted, so only its first paragraph is read
_AMENDMENT = re.compile(
    r"\W*(?:(?:sorry|oops|no|wait|actually|correction|typo)\W+)*(?:I meant?|make (?:that|it)|(?<=\w\W )it['’]?s"
    r"|that should (?:be|say)) (?!that\b|to\b|not\b|fine|ok)([^,.!?]{1,40}(?:[.,]\w[^,.!?]{0,20})*)(?:, not .+)?[.!]?$",
    re.IGNORECASE,
)

_Found = tuple[Assertion, str, tuple[tuple[str, str], ...]]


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
    assertions = [assertion for clause in asserted(quote) if (assertion := rules.read(clause.words, clause.corrects))]
    slot = f"about {subject.lower()}" if subject else "said"
    assertion = (
        assertions[0] if len(assertions) == 1 else Assertion(kind=kind, slot=slot, value=quote, single=bool(subject))
    )
    return _statement(message, replace(assertion, kind=kind), quote, ((message.event.ref, quote),))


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
    asked = replies.question(context[-1].text)
    if not asked or not (completion := replies.completed(asked, event.text)):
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
