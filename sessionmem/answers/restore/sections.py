"""The lines from the dialogue: constraints, decisions, approaches that failed, and what was put off."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import filterfalse

from sessionmem.answers.restore.packet import Line, Quoter, fading, statements
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.work import is_outside
from sessionmem.text import prose

_MOST = 60  # of each sort, the latest
_MOST_CONSTRAINTS = 200
_INSTRUCTION_FILES = 3
_EMPHATIC = re.compile(r"\b(?:NEVER|ALWAYS|MUST|NOT|DON'T|IMPORTANT|CRITICAL)\b")
_ABSOLUTE = cues.Cue(
    r"never|always|ever|must(?:n'?t)?|do not|don'?t|nunca|siempre|jamais|toujours|niemals", "必须|禁止|不要"
)
_FOR_ONE_TURN = cues.Cue(
    r"""(?:don'?t|do not|without) (?:chang|edit|touch|modify|writ|implement|fix)\w* (?:anything|any (?:code|files)){0}
    no (?:code )?(?:changes|edits){0}|^read.only{0}|no (?:toques|cambies) nada{0}""".format("(?= *(?:$|[.,;]|yet))")
)
"""A ban on all changes. It lapsed if a later request led to one."""
_DECISION_VALUES = {"pick": 70, "acceptance": 24, "instruction": 30, "announcement": 16}
_NAMES_ITSELF = 5  # terms
_DONE = 0.6  # the share of an open item's words that a later report of success has to hold


def lines(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    yield from _constraints(reader, quoter)
    yield from _written_rules(reader, quoter)
    yield from _decisions(reader, quoter)
    yield from _failures(reader, quoter)
    yield from _put_off(reader, quoter)


def _constraints(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    """The user's rules hardly age. Many in one message are a specification, where each weighs less."""
    last_edit = min((reader.age(edit.ref) for edit in reader.work.edits), default=math.inf)
    rules = [
        rule
        for rule in reader.dialogue.constraints
        if reader.age(rule.ref) <= last_edit or not _FOR_ONE_TURN.search(rule.text)
    ]
    if len(rules) > _MOST_CONSTRAINTS:
        rules = rules[: _MOST_CONSTRAINTS // 2] + rules[-_MOST_CONSTRAINTS // 2 :]
    picks = {c.ref for c in reader.dialogue.decisions if c.rule in ("pick", "veto")}
    before, place = None, 0
    for quote in filterfalse(reader.quotes_the_agent, rules):
        before, place = quote.ref, place + 1 if quote.ref == before else 0
        value = (90.0 if _ABSOLUTE.search(quote.text) else 70.0) * fading(place, 4)
        if quote.ref in picks and len(phrasing.substance(quote.text)) < 3:
            value *= 0.2  # The decision's own line says it better.
        yield quoter.quote("constraints", quote, value * fading(reader.age(quote.ref), 20, 0.5), place=place)
    for quote in reader.dialogue.corrections[-_MOST:]:
        if (age := reader.age(quote.ref)) and not reader.quotes_the_agent(quote):
            yield quoter.quote("constraints", quote, 30 * fading(age, 15, 0.4), "correction:")


def _written_rules(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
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
    for rank, (text, (weight, place, ref)) in enumerate(sorted(found.items(), key=lambda item: -item[1][0])[:12]):
        value = 4.5 * weight * fading(rank, 4)
        yield quoter.quote("constraints", Quote(ref, text, "user"), value, "instructions file:", place)


def _decisions(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    """The user's choices count for more than the agent's, and those count when they come with a reason."""
    choices = reader.dialogue.decisions
    seen: Counter[str] = Counter()
    for choice in reversed([c for c in choices if not c.deferred and c.rule != "suggestion"][-_MOST:]):
        standing = reader.standing(choice)
        weight = fading(reader.age(choice.ref), 12, 0.2)
        if choice.rule == "withdrawal" or standing == "rejected" or (choice.rule, standing) == ("veto", "current"):
            yield quoter.quote("failed", choice.what, 18 * weight, "turned down:")
        elif standing == "reverted":
            yield quoter.quote("failed", choice.what, 24 * weight, "undone:")
        elif standing == "current" and not reader.quotes_the_agent(choice.what):
            value = _DECISION_VALUES.get(choice.rule, 10) * weight
            if choice.rule == "announcement":
                value *= (1.6 if choice.alternatives else 1.2 if choice.reason else 0.6) * fading(seen[choice.rule], 8)
            elif choice.rule == "acceptance":
                value *= fading(seen[choice.rule], 3)
            seen[choice.rule] += 1
            what = quoter.quote("decisions", choice.what, value)
            yield what
            if choice.reason and choice.reason.ref == choice.what.ref and choice.reason.text not in choice.text:
                reason = quoter.quote("decisions", choice.reason, value * 0.4, place=2)
                reason.needs = what
                yield reason


def _failures(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    """Approaches that the agent said had failed, or that its record shows: an edit, a failed check, a revert."""
    messages = [event for turn in reader.turns for event in turn.messages]
    orders = [reader.order(event.ref) for event in messages]
    reports = {quote.ref: quote for quote in reader.dialogue.failures[-_MOST:]}
    passes = [reader.order(check.ref) for check in reader.work.checks if check.passed]
    for failure in _failed_then_undone(reader):
        failed = reader.order(failure)
        for message in messages[bisect_right(orders, failed) :][:1]:
            passed = any(failed < order < reader.order(message.ref) for order in passes)
            if reader.age(message.ref) == reader.age(failure) and not passed:
                for sentence in prose.sentences(message.text)[:1]:
                    reports.setdefault(message.ref, Quote(message.ref, sentence, "agent"))
    for rank, report in enumerate(sorted(reports.values(), key=lambda quote: -reader.order(quote.ref))):
        line = quoter.quote("failed", report, 85 * fading(reader.age(report.ref), 10, 0.2) * fading(rank, 8))
        yield line
        if len(line.terms) < _NAMES_ITSELF:  # "Still wrong" says nothing of what was tried; the next sentence does.
            for extra in quoter.message("failed", reader.event(report.ref), lambda *_: 1, _MOST):
                if extra.text not in line.text and extra.order > line.order:
                    extra.value, extra.needs = 0.8 * line.value, line
                    yield extra
                    break


def _failed_then_undone(reader: PacketReader) -> Iterator[str]:
    """The refs of checks that failed on edits which were then taken back."""
    failed = [check for check in reader.work.checks if check.outcome == "failed"]
    for edit in reader.work.edits:
        if edit.reverted_at and not is_outside(edit.path):
            tried = [c for c in failed if c.session == edit.session and edit.place < c.place < edit.reverted_at]
            yield from (check.ref for check in tried[-1:])


def _put_off(reader: PacketReader, quoter: Quoter) -> Iterator[Line]:
    put_off = reader.dialogue.deferred[-_MOST:]
    reports = [(commit.ref, prose.topic(commit.subject)) for commit in reader.work.commits]
    for turn in reader.turns if put_off else ():
        opening = prose.sentences(turn.reply.text)[:2] if turn.reply else ()
        claims = [text for text in opening if cues.FINISHED.search(text) and not cues.NEGATION.search(text)]
        reports += [(turn.reply.ref, prose.topic(text)) for text in claims if turn.reply]
    for place, quote in enumerate(put_off):
        age, terms = reader.age(quote.ref), prose.topic(cues.STILL_OPEN.without(quote.text))
        later = [words for ref, words in reports if reader.age(ref) < age]
        done = any(len(terms & words) >= _DONE * len(terms) for words in later)
        if terms and not done:
            yield quoter.quote("open", quote, 70 * 0.85**age + (8 if quote.by == "user" else 2), place=place)
    if question := reader.dialogue.question:
        yield quoter.quote("open", question, 40, "agent asked:")
