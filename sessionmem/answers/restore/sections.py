"""What still holds from the talk: constraints, decisions, approaches that failed, and what was put off."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import filterfalse

from sessionmem.answers.restore.history import History
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import Quoter, fading, statements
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


def lines(history: History, quoter: Quoter) -> Iterator[Line]:
    yield from _constraints(history, quoter)
    yield from _written_rules(history, quoter)
    yield from _decisions(history, quoter)
    yield from _failures(history, quoter)
    yield from _put_off(history, quoter)


def _constraints(history: History, quoter: Quoter) -> Iterator[Line]:
    """The user's rules hardly age. Many in one message are a specification, where each weighs less."""
    last_edit = min((history.place(edit.ref).age for edit in history.work.edits), default=math.inf)
    rules = [
        rule
        for rule in history.quotes(lambda talk: talk.constraints)
        if history.place(rule.ref).age <= last_edit or not _FOR_ONE_TURN.search(rule.text)
    ]
    if len(rules) > _MOST_CONSTRAINTS:
        rules = rules[: _MOST_CONSTRAINTS // 2] + rules[-_MOST_CONSTRAINTS // 2 :]
    picks = {c.ref for talk in history.dialogues for c in talk.decisions if c.rule in ("pick", "veto")}
    before, place = None, 0
    for quote in filterfalse(history.quotes_the_agent, rules):
        before, place = quote.ref, place + 1 if quote.ref == before else 0
        value = (90.0 if _ABSOLUTE.search(quote.text) else 70.0) * fading(place, 4)
        value *= (
            0.2 if quote.ref in picks and len(phrasing.substance(quote.text)) < 3 else 1
        )  # the choice says it better
        yield quoter.quote("constraints", quote, value * fading(history.place(quote.ref).age, 20, 0.5), place=place)
    for quote in history.quotes(lambda talk: talk.corrections)[-_MOST:]:
        if (age := history.place(quote.ref).age) and not history.quotes_the_agent(quote):
            yield quoter.quote("constraints", quote, 30 * fading(age, 15, 0.4), "correction:")


def _written_rules(history: History, quoter: Quoter) -> Iterator[Line]:
    """The firmest rules of AGENTS.md and its like. Agents load those files again, so only a few are worth room."""
    files = history.latest(lambda row: row.kind == "context" and row.name == "instructions", _INSTRUCTION_FILES)
    done = frozenset().union(*(prose.topic(run.name) for run in history.work.runs))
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


def _decisions(history: History, quoter: Quoter) -> Iterator[Line]:
    """The user's choices count for more than the agent's, and those count when they come with a reason."""
    choices = [c for talk in history.dialogues for c in talk.decisions if history.holds(c.what.ref)]
    seen: Counter[str] = Counter()
    for choice in reversed([c for c in choices if not c.deferred and c.rule != "suggestion"][-_MOST:]):
        standing = history.standing(choice)
        weight = fading(history.place(choice.ref).age, 12, 0.2)
        if choice.rule == "withdrawal" or standing == "rejected" or (choice.rule, standing) == ("veto", "current"):
            yield quoter.quote("failed", choice.what, 18 * weight, "turned down:")
        elif standing == "reverted":
            yield quoter.quote("failed", choice.what, 24 * weight, "undone:")
        elif standing == "current" and not history.quotes_the_agent(choice.what):
            value = _DECISION_VALUES.get(choice.rule, 10) * weight
            if choice.rule == "announcement":
                value *= (1.6 if choice.alternatives else 1.2 if choice.reason else 0.6) * fading(seen[choice.rule], 8)
            elif choice.rule == "acceptance":
                value *= fading(seen[choice.rule], 3) * (0.4 if cues.HOLLOW.opens(choice.text) else 1)
            value *= 0.3 if phrasing.is_question(choice.text) else 1
            seen[choice.rule] += 1
            what = quoter.quote("decisions", choice.what, value)
            yield what
            if choice.reason and choice.reason.ref == choice.what.ref and choice.reason.text not in choice.text:
                reason = quoter.quote("decisions", choice.reason, value * 0.4, place=2)
                reason.needs = what
                yield reason


def _failures(history: History, quoter: Quoter) -> Iterator[Line]:
    """Approaches that the agent said had failed, or that its record shows: an edit, a failed check, a revert."""
    messages = [event for turn in history.turns for event in turn.messages]
    orders = [history.place(event.ref).order for event in messages]
    reports = {quote.ref: quote for quote in history.quotes(lambda talk: talk.failures)[-_MOST:]}
    passes = [history.place(check.ref).order for check in history.work.checks if check.passed]
    for failure in map(history.place, _dead_ends(history)):
        for message in messages[bisect_right(orders, failure.order) :][:1]:
            said = history.place(message.ref)
            if said.age == failure.age and not any(failure.order < order < said.order for order in passes):
                for sentence in prose.sentences(message.text)[:1]:
                    reports.setdefault(message.ref, Quote(message.ref, sentence, "agent"))
    for rank, report in enumerate(sorted(reports.values(), key=lambda quote: -history.place(quote.ref).order)):
        line = quoter.quote("failed", report, 85 * fading(history.place(report.ref).age, 10, 0.2) * fading(rank, 8))
        yield line
        if len(line.terms) < _NAMES_ITSELF:  # "Still wrong" says nothing of what was tried; the next sentence does.
            for extra in quoter.message("failed", history.event(report.ref), lambda *_: 1, _MOST):
                if extra.text not in line.text and extra.order > line.order:
                    extra.value, extra.needs = 0.8 * line.value, line
                    yield extra
                    break


def _dead_ends(history: History) -> Iterator[str]:
    """The refs of checks that failed on edits which were then taken back."""
    failed = [check for check in history.work.checks if check.outcome == "failed"]
    for edit in history.work.edits:
        if edit.reverted_at and not is_outside(edit.path):
            tried = [c for c in failed if c.session == edit.session and edit.place < c.place < edit.reverted_at]
            yield from (check.ref for check in tried[-1:])


def _put_off(history: History, quoter: Quoter) -> Iterator[Line]:
    put_off = history.quotes(lambda talk: talk.deferred)[-_MOST:]
    reports = [(commit.ref, prose.topic(commit.subject)) for commit in history.work.commits]
    for turn in history.turns if put_off else ():
        opening = prose.sentences(turn.reply.text)[:2] if turn.reply else ()
        claims = [text for text in opening if cues.FINISHED.search(text) and not cues.NEGATION.search(text)]
        reports += [(turn.reply.ref, prose.topic(text)) for text in claims if turn.reply]
    offered = {option.text for talk in history.dialogues for offer in talk.offers for option in offer.options}
    for place, quote in enumerate(put_off):
        said, terms = history.place(quote.ref), prose.topic(cues.STILL_OPEN.without(quote.text))
        later = [words for ref, words in reports if history.place(ref).age < said.age]
        done = any(len(terms & words) >= _DONE * len(terms) for words in later)
        if terms and not done and not (said.age and quote.text in offered):
            yield quoter.quote("open", quote, 70 * 0.85**said.age + (8 if quote.by == "user" else 2), place=place)
    if history.dialogues and (question := history.dialogues[-1].question):
        yield quoter.quote("open", question, 40, "agent asked:")
