"""Approaches that failed. The agent's word on one has the heading only if a check failed and the edit was undone."""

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
_NAMES_ITSELF = 5  # terms


def lines(history: History) -> Iterator[Line]:
    reader, quoter = history.reader, history.quoter
    reports = {quote.ref: quote for quote in reader.dialogue.failures[-_MOST:]}
    undone, closing = _after_failed_checks(reader, undone=True), _after_failed_checks(reader, undone=False)
    latest_first = sorted((closing | undone | reports).values(), key=lambda quote: -reader.order(quote.ref))
    for rank, report in enumerate(latest_first):
        value = 85 * fading(reader.age(report.ref), 10, 0.2) * fading(rank, 8)
        if report.ref in undone:
            found = quoter.quote("failed", report, value, "")
        elif report.ref in closing or len(prose.topic(report.text)) >= _NAMES_ITSELF:
            found = history.plain(report, value * (0.9 if report.ref in closing else 0.5))
        else:
            continue
        yield from found
        if found and sum(len(line.terms) for line in found) < _NAMES_ITSELF:  # "Still wrong" names no attempt.
            last = found[-1]
            whole = quoter.message(last.heading, reader.event(report.ref), lambda *_: 1, last.lead)
            for following in whole[last.order[1] + 1 :][:1]:
                following.value, following.needs = 0.8 * last.value, last
                yield following


def _after_failed_checks(reader: PacketReader, *, undone: bool) -> dict[str, Quote]:
    """How the agent's next message opens after an edit failed its check, if that was undone or else ended the turn."""
    work, order, found = reader.work, reader.order, {}
    messages = [event for turn in reader.turns for event in turn.messages]
    edits = [e for e in work.edits if bool(e.reverted_at) == undone and not (is_outside(e.path) or is_test(e.path))]
    said, edited = [order(event.ref) for event in messages], [order(edit.ref) for edit in edits]
    passes = [order(check.ref) for check in work.checks if check.passed]
    for check in (check for check in work.checks if check.outcome == "failed"):
        before, after = bisect_right(edited, order(check.ref)), bisect_right(said, order(check.ref))
        if not before or after == len(messages):
            continue
        edit, message = edits[before - 1], messages[after]
        recovered = bisect_right(passes, order(check.ref)) < bisect_right(passes, said[after])
        ended = check.place < edit.reverted_at if edit.reverted_at else message.name != "commentary"
        if ended and not recovered and reader.age(edit.ref) == reader.age(message.ref):
            found[message.ref] = Quote(message.ref, "".join(prose.sentences(message.text)[:1]), "agent")
    return found
