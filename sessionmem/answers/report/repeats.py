"""What had to be said or done again: the user's corrections, and work after a compaction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sessionmem.answers.advice.types import Advice
from sessionmem.answers.report.reader import Cited, ReportReader
from sessionmem.answers.report.types import Finding, Section
from sessionmem.derive import grouped
from sessionmem.derive.work import Work
from sessionmem.model import StoredEvent
from sessionmem.terminal import clip, count

_FEWEST_LINES = 5
_SHORTEST_LINE = 12
_SEEN_BEFORE = 0.7


def repeated_corrections(reader: ReportReader, advice: Sequence[Advice]) -> Section:
    """The advice that comes from the user's words, as findings."""
    said = [one for one in advice if one.source != "error"]
    messages = reader.store.query(reader.event_filter).of_kind("user").own().count()
    return reader.section(said, _correction, messages)


def _correction(_: ReportReader, advice: Advice) -> Finding:
    status = "candidate for AGENTS.md" if advice.status == "proposed" else "already in the instructions"
    same = {name: getattr(advice, name) for name in ("count", "sessions", "project", "time", "evidence")}
    return Finding(text=advice.line, status=status, detail=advice.written, **same)


def redone_work(reader: ReportReader) -> Section:
    """For each compaction, the calls after it that brought back what the agent had already seen or written."""
    found, total = [], 0
    for session, work in reader.works.items():
        compactions = reader.store.events(session, ("compaction",))
        own = [event for event in compactions if not event.inherited and reader.event_filter.overlaps(event.time)]
        total += len(own)
        repeats = _repeats(reader, session, work) if own else {}
        found += [(event, repeats[event.ref]) for event in own if repeats.get(event.ref)]
    return reader.section(sorted(found, key=lambda pair: len(pair[1]), reverse=True), _redone, total)


class _Repeat(NamedTuple):
    how: str  # read, ran or wrote
    what: str
    ref: str
    original: str


def _repeats(reader: ReportReader, session: str, work: Work) -> dict[str, list[_Repeat]]:
    """By the ref of the compaction that they follow. A file that was changed in between is not counted."""
    reads = {read.ref: read.path for read in work.reads}
    acted = {action.ref for action in (*work.checks, *work.runs, *work.edits)}
    edits = grouped(work.edits, lambda edit: edit.ref)
    found: defaultdict[str, list[_Repeat]] = defaultdict(list)
    forgotten: dict[object, StoredEvent] = {}  # what was seen before the last compaction, and where
    known: dict[object, StoredEvent] = {}
    changed: dict[str, int] = {}
    compaction = ""
    for event in reader.store.events(session, ("command", "edit", "tool", "compaction")):
        if event.kind == "compaction":
            forgotten |= known
            known, compaction = {}, event.ref
        if not event.is_evidence or event.ok is False or event.name == "script":
            continue
        keys: list[object] = []
        if event.ref in edits:
            keys = [(e.path, e.added, e.removed) for e in edits[event.ref] if len(e.added) > 1]
            how, what, enough = "wrote", edits[event.ref][0].path, 1
            changed |= {edit.path: event.id for edit in edits[event.ref]}
        elif event.ref in reads:
            keys = [(reads[event.ref], line) for line in _lines(event.output)]
            how, what, enough = "read", reads[event.ref], _FEWEST_LINES
        elif event.ref not in acted and len(_lines(event.output)) >= _FEWEST_LINES:
            keys, how, what, enough = [event.digest], "ran", clip(event.call, 60), 1
        again = [forgotten[key] for key in keys if key in forgotten and key not in known]
        if again and len(again) >= max(enough, _SEEN_BEFORE * len(keys)):
            original = max(again, key=lambda earlier: earlier.id)
            if how != "read" or changed.get(what, 0) < original.id:
                found[compaction].append(_Repeat(how, what, event.ref, original.ref))
        known |= dict.fromkeys(keys, event)
    return found


def _lines(output: str) -> set[str]:
    """The lines of substance, without the numbers that readers put before them."""
    lines = (line.lstrip(" \t0123456789→:|").strip() for line in output.splitlines())
    return {line for line in lines if len(line) >= _SHORTEST_LINE}


def _redone(reader: ReportReader, found: tuple[StoredEvent, Sequence[_Repeat]]) -> Finding:
    compaction, repeats = found
    things = {how: list(dict.fromkeys(r.what for r in repeats if r.how == how)) for how in ("wrote", "read", "ran")}
    nouns = {"wrote": "change", "read": "file", "ran": "look-up"}
    parts = [f"{how} {count(len(names), nouns[how])}" for how, names in things.items() if names]
    cited: list[Cited] = [(ref, "") for repeat in repeats for ref in (repeat.ref, repeat.original)]
    return reader.finding(
        [compaction.session],
        [*cited[:4], (compaction.ref, "")],
        text=f"After a compaction, the agent {' and '.join(parts)} again",
        status="rewritten" if things["wrote"] else "looked up again",
        detail=clip(", ".join(name for names in things.values() for name in names), 240),
        count=len(repeats),
        time=compaction.time,
        decision=reader.decision_behind(repeat.ref for repeat in repeats if repeat.how == "wrote"),
    )
