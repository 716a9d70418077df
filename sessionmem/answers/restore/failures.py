"""Approaches that failed. The agent's word on one has the heading only if a check failed and the edit was undone."""

import math
from bisect import bisect_right
from collections.abc import Iterator

from sessionmem.answers.restore.history import History
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import fading
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive.dialogue import Quote
from sessionmem.derive.work import is_outside, is_test
from sessionmem.text import prose

_MOST = 60  # the latest
_NEAR = 3  # events
_NAMES_ITSELF = 5  # terms
_FAILED_CHECK = "after a failed check"


def lines(history: History) -> Iterator[Line]:
    reader, quoter = history.reader, history.quoter
    reports = {quote.ref: quote for quote in reader.dialogue.failures[-_MOST:] if " if " not in quote.text}
    setbacks = list(_setbacks(reader))
    after_checks = {quote.ref: quote for quote, _ in setbacks}
    undone = {quote.ref for quote, is_undone in setbacks if is_undone}
    latest_first = sorted((after_checks | reports).values(), key=lambda quote: -reader.order(quote.ref))
    for rank, report in enumerate(latest_first):
        value = 85 * fading(reader.age(report.ref), 10, 0.2) * fading(rank, 8)
        names_itself = report.ref in reports and len(prose.topic(report.text)) >= _NAMES_ITSELF
        is_closing = reader.event(report.ref).name != "commentary"
        if report.ref in undone and (is_closing or names_itself):
            found = quoter.quote("failed", report, value, "")
        elif not (is_closing or names_itself) or _is_passing(history, report):
            continue
        elif report.ref in after_checks:
            found = history.plain(report, 0.9 * value, _FAILED_CHECK)
        elif occasion := _occasion(reader, report):
            found = history.plain(report, 0.5 * value, occasion)
        else:
            continue
        yield from found
        if found and sum(len(line.terms) for line in found) < _NAMES_ITSELF:  # "Still wrong" names no attempt.
            last = found[-1]
            whole = quoter.message(last.heading, reader.event(report.ref), lambda *_: 1, last.lead)
            for following in whole[last.order[1] + 1 :][:1]:
                following.value, following.needs = 0.8 * last.value, last
                yield following


def _is_passing(history: History, report: Quote) -> bool:
    """Whether the work went on from there, and kept the edits that came before. Then no approach was given up."""
    aftermath, message = history.aftermath, history.reader.event(report.ref)
    tried = aftermath.edits_before(message)
    return bool(aftermath.since(message)) and (not tried or aftermath.stands(tried, report.ref))


def _occasion(reader: PacketReader, report: Quote) -> str:
    """What the record shows of a reported failure. Empty if it shows nothing."""
    order, age = reader.order(report.ref), reader.age(report.ref)
    if any(0 < order - reader.order(check.ref) <= _NEAR for check in reader.work.checks if check.outcome == "failed"):
        return _FAILED_CHECK
    undone = (edit.ref for edit in reader.work.edits if edit.reverted_by)
    return "after an edit that was undone" * any(reader.age(ref) == age and reader.order(ref) < order for ref in undone)


def _setbacks(reader: PacketReader) -> Iterator[tuple[Quote, bool]]:
    """How the agent's next message opens when an edit failed its check, and was undone or ended the turn so."""
    work, order = reader.work, reader.order
    messages = [event for turn in reader.turns for event in turn.messages]
    edits = [edit for edit in work.edits if not (is_outside(edit.path) or is_test(edit.path))]
    said, edited = [order(event.ref) for event in messages], [order(edit.ref) for edit in edits]
    claiming = {claim.ref for claim in work.claims}
    passes = [order(check.ref) for check in work.checks if check.passed]
    for check in (check for check in work.checks if check.outcome == "failed"):
        failed = order(check.ref)
        before, after = bisect_right(edited, failed), bisect_right(said, failed)
        if not before or after == len(messages):
            continue
        edit, message = edits[before - 1], messages[after]
        recovered = next(iter(passes[bisect_right(passes, failed) :][:1]), math.inf)
        if recovered < said[after] or reader.age(edit.ref) != reader.age(message.ref):
            continue
        by, is_closing = edit.reverted_by or "", message.name != "commentary"
        is_undone = reader.holds(by) and failed < order(by) < recovered
        is_undone = is_undone and reader.age(by) >= reader.age(message.ref) - is_closing
        if is_undone or (is_closing and message.ref not in claiming):
            yield Quote(message.ref, "".join(prose.sentences(message.text)[:1]), "agent"), is_undone
