"""Naming what damage has taken out of the log."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate

from msgspec import Struct

from sessionmem.log.entries import Chunk, Entry, line_ends
from sessionmem.pipeline.runner import Runner
from sessionmem.store import inspection

HEALING = "`sessionmem ingest --thorough [BACKUP]` heals it, from the sources or a backup"
_RANGES_SHOWN = 8


class Damage(Struct, frozen=True):
    """A fault in the log's file; or a gap, which has the source, the lines and the sessions that it touches."""

    message: str
    path: str | None = None
    lines: tuple[int, int] | None = None
    sessions: tuple[str, ...] = ()


def gaps_in(chunk: Chunk, runner: Runner | None = None) -> list[Damage]:
    """With a `runner`, its store names the sessions."""
    entry = chunk.entry
    if not entry.lost:
        return []
    lines = list(accumulate(map(line_ends, chunk.records), initial=entry.line))
    lines[-1] = entry.line + entry.lines
    sessions = runner.if_sound(partial(inspection.sessions_in, runner.database, entry), checked=False) if runner else []
    sessions = sessions or [entry.origin.attrs[name] for name in entry.origin.attrs.keys() & {"session"}]
    return [
        Damage(
            "records are lost", entry.origin.path, (lines[start] + 1, max(lines[stop], lines[start] + 1)), (*sessions,)
        )
        for start, stop in entry.lost
    ]


def only_in_store(runner: Runner, entries: Sequence[Entry]) -> bool:
    """Whether the store has the last readable copy of something that these entries have lost."""
    gapped = [entry for entry in entries if entry.lost]
    return bool(gapped) and any(runner.if_sound(lambda: [inspection.holds_lost(runner.database, e) for e in gapped]))


def by_source(gaps: Iterable[Damage]) -> dict[str, str]:
    """The lines that each source lacks, in words."""
    ranges: dict[str, list[tuple[int, int]]] = {}
    for gap in gaps:
        if gap.path and gap.lines:
            own = ranges.setdefault(gap.path, [])
            own.append((own.pop()[0], gap.lines[1]) if own and own[-1][1] + 1 == gap.lines[0] else gap.lines)
    return {path: _in_words(own) for path, own in ranges.items()}


def described(faults: Sequence[str], gaps: Sequence[Damage]) -> list[str]:
    """The warnings of a command that has carried on past damage."""
    lost = [f"{path}: lost to damage: {lines}." for path, lines in by_source(gaps).items()]
    return [*lost, f"The log is damaged ({'; '.join(faults) or 'it has gaps'}). {HEALING}."] if faults or gaps else []


def _in_words(ranges: Sequence[tuple[int, int]]) -> str:
    shown = [str(first) if first == last else f"{first} to {last}" for first, last in ranges[:_RANGES_SHOWN]]
    more = f" and {len(ranges) - len(shown):,} more places" if len(ranges) > len(shown) else ""
    return f"{'line' if ranges == [(ranges[0][0],) * 2] else 'lines'} {', '.join(shown)}{more}"
