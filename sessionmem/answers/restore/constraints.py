"""The user's rules. The reader nominates them; one is called a constraint only if it is worded as one, and stands."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import filterfalse

from sessionmem.answers.restore.history import History
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import fading, statements
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_MOST = 200
_MOST_CORRECTIONS = 60
_INSTRUCTION_FILES = 3
_WRITTEN_RULES = 12
_LONGEST = 30  # words
_UNLABELLED = 0.7
_UPHELD = 120
_EMPHATIC = re.compile(r"\b(?:NEVER|ALWAYS|MUST|NOT|DON'T|IMPORTANT|CRITICAL)\b")
_ABSOLUTE = cues.Cue(
    r"never|always|ever|must(?:n'?t)?|do not|don'?t|nunca|siempre|jamais|toujours|niemals", "必须|禁止|不要"
)
_ORDER = cues.Cue(
    r"""never(?! ?mind)|always|(?:do not|don'?t)(?! (?:know|think|understand|see|get|worry|care|have|need|like))
    no \S++(?: \S++)?\W*$|(?:\S+ ){0,5}must(?:n'?t)?(?! (?:be|have))|nunca|siempre|jamais|niemals|nada de|никогда""",
    "必须|禁止|不要",
)
"""Opens a clause that lays something down."""
_ASIDE = cues.Cue(r"fyi|btw|also|but|y|e|et|und")
_FOR_ONE_TURN = cues.Cue(
    r"""(?:don'?t|do not|without) (?:chang|edit|touch|modify|writ|implement|fix)\w* (?:anything|any (?:code|files)){0}
    no (?:code )?(?:changes|edits){0}|^read.only{0}|no (?:toques|cambies) nada{0}""".format("(?= *(?:$|[.,;]|yet))")
)
"""A ban on all changes. It lapsed if a later request led to one."""
_HEDGE = cues.Cue(r"i (?:think|thought|guess|feel|wonder|meant)|maybe|perhaps|might|for now|yet|until|this time", "先")


def lines(history: History) -> Iterator[Line]:
    reader = history.reader
    yield from _stated(history)
    yield from _written(reader)
    for said in filterfalse(reader.quotes_the_agent, reader.dialogue.corrections[-_MOST_CORRECTIONS:]):
        yield from history.plain(said, 30 * fading(reader.age(said.ref), 15, 0.4))


def _stated(history: History) -> Iterator[Line]:
    """Rules hardly age. Many in one message are a specification, where each weighs less."""
    reader, rules, seen = history.reader, history.reader.dialogue.constraints, Counter[str]()
    if len(rules) > _MOST:
        rules = rules[: _MOST // 2] + rules[-_MOST // 2 :]
    for rule in filterfalse(reader.quotes_the_agent, rules):
        age = reader.age(rule.ref)
        value = (90.0 if _ABSOLUTE.search(rule.text) else 70.0) * fading(seen[rule.ref], 4) * fading(age, 20, 0.5)
        seen[rule.ref] += 1
        if reader.is_upheld("constraint", rule):
            yield from history.quoter.quote("constraints", rule, _UPHELD, "")
            continue
        if _FOR_ONE_TURN.search(rule.text) and min(reader.worked, default=age) < age:
            yield from history.plain(rule, 0)
            continue
        for line in history.plain(rule, _UNLABELLED * value):
            if orders := _orders(reader.event(rule.ref), line.text):
                if later := _revisited(reader, rule.ref, orders):
                    line.needs = next(iter(history.plain(later, 1)), None)
                else:
                    line.heading, line.lead, line.value, line.needs = "constraints", "", value, None
            yield line


def _orders(event: StoredEvent, sentence: str) -> list[str]:
    """The clauses that lay something down. None in a long brief or a hedge, which may not outlast its task."""
    if phrasing.is_document(event.text) or event.name == "slash_command" or prose.length(sentence) > _LONGEST:
        return []
    if phrasing.is_question(sentence) or _HEDGE.search(sentence) or cues.LATER.search(sentence):
        return []
    clauses = (phrasing.after_filler(_ASIDE.without(clause)) for clause in prose.clauses(sentence))
    return [clause for clause in clauses if _ORDER.opens(clause)]


def _revisited(reader: PacketReader, ref: str, orders: list[str]) -> Quote | None:
    """The user's last later sentence on the subject of a rule, unless it is a rule too. It may have lifted it."""
    subjects = [subject for order in orders if (subject := prose.topic(cues.RULE.without(order)) or prose.topic(order))]
    for turn in reversed(reader.turns):
        if not turn.request or reader.order(turn.request.ref) <= reader.order(ref):
            break
        for text in reversed(prose.sentences(turn.said)):
            if any(len(subject & prose.topic(text)) >= min(len(subject), 2) for subject in subjects):
                return None if _orders(turn.request, text) else Quote(turn.request.ref, text, "user")
    return None


def _written(reader: PacketReader) -> Iterator[Line]:
    """The firmest rules of AGENTS.md and its like. Agents load those files again, so only a few are worth room."""
    files = reader.latest(lambda row: row.kind == "context" and row.name == "instructions", _INSTRUCTION_FILES)
    done = frozenset().union(*(prose.topic(run.name) for run in reader.work.runs))
    found: dict[str, tuple[float, int, str]] = {}
    for event in files:
        for place, statement in enumerate(statements(event.text)):
            if not statement.introduces and (cues.RULE.search(statement.text) or _EMPHATIC.search(statement.text)):
                weight = 1.0 + bool(_EMPHATIC.search(statement.text)) + bool(_ABSOLUTE.search(statement.text))
                weight += min(len(prose.topic(statement.text) & done), 2)
                found[statement.text] = (weight * fading(place, 100), place, event.ref)
    firmest = sorted(found.items(), key=lambda item: -item[1][0])[:_WRITTEN_RULES]
    for rank, (text, (weight, place, ref)) in enumerate(firmest):
        value = 4.5 * weight * fading(rank, 4)
        yield Line("constraints", text, ref, value, (reader.order(ref), place), "instructions file:")
