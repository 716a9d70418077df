"""The statements of one message. The network, and numpy with it, is loaded when the first is read."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sessionmem.derive.facts.comparing import denies, is_bare
from sessionmem.derive.facts.statements import Assertion, Clause, FactKind, Statement, statement_id, with_question
from sessionmem.masking import MASK
from sessionmem.model import StoredEvent
from sessionmem.text.periods import MONTHS

if TYPE_CHECKING:
    from sessionmem.derive.facts.network import Network

_LIKELY = 0.5
_LONGEST_AMENDMENT = 200  # characters
_MOST_OF_IT = 0.6
_AMENDMENT = re.compile(
    r"\W*(?:\w+\W+){0,3}?(?:I meant?|make (?:that|it)|that should (?:be|say)) "
    r"(?-i:(?P<name>[A-Z]\w+(?: [A-Z]\w+)?)|(?P<number>[$£€]?\d(?:[\d,.:]{0,12}\d)?))(?:, not .{1,40})?[.!]?$",
    re.IGNORECASE,
)
_VALUES = {"name": r"(?<=\w )[A-Z]\w+(?: [A-Z]\w+)*", "number": r"[$£€]?\d(?:[\d,.:]{0,12}\d)?"}
_MANNERS = ("style", "language", "name", "pronouns")
_ORDER = re.compile(r"(?:please |can you |could you )?(?:always|never|don['’]?t|do not)\b|.*\bfrom now on", re.I)


class Message(NamedTuple):
    """A message, and who may see it."""

    event: StoredEvent
    audience: str = ""


class Reading(NamedTuple):
    statements: list[Statement]
    clauses: list[Clause]
    """All that the user says in their own voice, lasting or not."""


def read(message: Message, earlier: Sequence[Message] = (), reader: "Network | None" = None) -> Reading:
    """What a user's message states, or confirms of the message before it. `earlier` ends with that message."""
    from sessionmem.derive.facts.spans import Scores, Sheet

    event = message.event
    if event.kind != "user" or not event.is_evidence:
        return Reading([], [])
    context = [before.event for before in earlier[-2:] if before.audience in ("", message.audience)]
    assistant = context[-1] if context and context[-1].kind == "assistant" else None
    if amended := _amended(message, context, reader):
        return amended
    sheet = Sheet(event.text, assistant.text if assistant else "")
    if not sheet.words:
        return Reading([], [])
    scores, statements = Scores(sheet, reader), []
    for clause in scores.statements():
        text = value = event.text[clause.start : clause.end]
        quotes = [(event.ref, text)]
        if assistant and sheet.question and (clause.answers >= _LIKELY or is_bare(text)):
            quotes.append((assistant.ref, sheet.question))
            text, value = with_question(text, sheet.question), f"{text} {sheet.question}" if is_bare(text) else text
        if MASK not in text and (len(quotes) > 1 or not _is_assent(text)):
            statements.append(_statement(message, _assertion(clause, value), text, tuple(quotes)))
    return Reading(statements, list(scores.clauses()))


def asked(query: str) -> dict[str, float]:
    """The subjects that a request calls for, the likeliest first, with chances that add up to at most 1."""
    from sessionmem.derive.facts.spans import called_for

    return called_for(query)


def remembered(text: str, subject: str = "") -> Assertion:
    """What words assert that are known to be a fact. `subject` names a slot that holds one value."""
    from sessionmem.derive.facts.spans import Scores, Sheet

    claim = _assertion(Scores(sheet).whole()._replace(lasting=1), text) if (sheet := Sheet(text)).words else None
    claim = claim or Assertion(kind="fact", slot="other", value=text)
    return replace(claim, slot=f"about {subject.lower()}", single=True, positive=True) if subject else claim


def interpret(message: Message, quote: str, kind: FactKind, subject: str = "") -> Statement:
    """A statement for words that another extractor picked out."""
    return _statement(message, replace(remembered(quote, subject), kind=kind), quote, ((message.event.ref, quote),))


def refreshed(statement: Statement) -> Statement:
    """A stored statement, with what this reader needs to compare it. What its author decided stays."""
    old, new = statement.claim, remembered(statement.text)
    fields = {name: getattr(new, name) for name in ("always", "subjects", "chances", "manner", "sketch")}
    return replace(statement, claim=replace(old, **fields))


def _amended(message: Message, context: Sequence[StoredEvent], reader: "Network | None") -> Reading | None:
    """An amendment, such as "Sorry, I meant Porto", puts a name or a number in place of the only one before it.

    The user's last message must be little more than one statement, and no reply may have offered another value.
    """
    event, last = message.event, next((before for before in reversed(context) if before.kind == "user"), None)
    if not (last and (match := _AMENDMENT.match(event.text[:_LONGEST_AMENDMENT])) and (shape := match.lastgroup)):
        return None
    stated = read(Message(last), reader=reader).statements
    if len(stated) != 1 or len(stated[0].text) < _MOST_OF_IT * len(last.text):
        return None
    values = {value for before in context[context.index(last) :] for value in re.findall(_VALUES[shape], before.text)}
    if len(values) != 1 or (old := values.pop()) not in stated[0].text or _is_date(old) != _is_date(match[shape]):
        return None
    text = stated[0].text.replace(old, match[shape])
    claim = replace(remembered(text), corrects=True)
    statement = replace(_statement(message, claim, text, ((event.ref, match[shape]),)), supersedes=(stated[0].id,))
    subjects = dict(zip(claim.subjects, claim.chances, strict=True))
    chances = {"lasting": 1, "always": claim.always, "corrects": 1, "adds": 0, "repeats": 0, "answers": 0, "single": 1}
    return Reading([statement], [Clause(0, match.end(), kind=claim.kind, subjects=subjects, **chances)])


def _is_date(name: str) -> bool:
    return name.lower() in MONTHS or name.endswith(("day", "days"))


def _is_assent(text: str) -> bool:
    """One word that names nothing is no fact without a question."""
    return is_bare(text) and len(text.split()) < 2


def _assertion(clause: Clause, value: str) -> Assertion:
    from sessionmem.derive.facts.vocabulary import sketch

    subject, always = next(iter(clause.subjects), "other"), clause.always >= _LIKELY
    return Assertion(
        kind=clause.kind,
        slot=subject,
        value=value,
        positive=not denies(value),
        corrects=clause.corrects >= _LIKELY,
        is_instruction=(always and subject in _MANNERS) or (clause.kind != "fact" and bool(_ORDER.match(value))),
        always=always or subject == "allergy",
        subjects=tuple(clause.subjects),
        chances=tuple(clause.subjects.values()),
        manner=(clause.lasting, clause.single, clause.corrects, clause.adds, clause.repeats),
        sketch=sketch(value),
    )


def _statement(message: Message, claim: Assertion, text: str, quotes: tuple[tuple[str, str], ...]) -> Statement:
    event = message.event
    return Statement(
        id=statement_id(event.ref, text),
        claim=claim,
        text=text,
        quotes=quotes,
        session=event.session,
        time=event.time,
        audience=message.audience,
    )
