"""An Agents SDK session database as a journal: JSON Lines that tell which rows came and went since the last ingest.

The database keeps no trace of a deleted row, so whether it was popped, cleared or kept by a rewrite is inferred.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import chain

import msgspec
from msgspec.structs import replace

from sessionmem.importers.agents_sdk.rows import MAIN_BRANCH, RowChange
from sessionmem.importers.content import as_dict, decode, digest, try_decode
from sessionmem.sources.connections import ERRORS, damaged
from sessionmem.sources.tables import MessageTable

_MARKED_ROWS = 8

_ThreadName = tuple[str, str, str]  # table, session, branch


def marks(tables: list[MessageTable]) -> list[str]:
    """Hashes of the first and last rows, with their ids and times, by which the database is known after a move."""
    ends = [table.rows(f"ORDER BY id {order} LIMIT {_MARKED_ROWS}") for table in tables for order in ("ASC", "DESC")]
    return sorted({row.key for row in chain(*ends)})


def shares(tables: list[MessageTable], marked: list[str]) -> bool:
    """Whether the marked rows that are still there are, for the most part, the same rows."""
    numbers = json.dumps([int(number) for mark in marked if (number := mark.rpartition("-")[0]).isdecimal()])
    rows = [row for table in tables for row in table.rows("AND id IN (SELECT value FROM json_each(?))", numbers)]
    return 2 * sum(row.key in marked for row in rows) > len(rows)


@dataclass
class _Thread:
    """One branch of one session: what the database holds now, and how the archive differs."""

    present: dict[int, str] = field(default_factory=dict)  # the digest of each row, by id, in the branch's order
    archived: set[int] = field(default_factory=set)  # those of them that the archive holds
    gone: dict[int, RowChange] = field(default_factory=dict)  # in the archive, and no longer present
    removed: dict[str, RowChange] = field(default_factory=dict)  # found gone earlier, and not popped; by event

    def replay(self, line: RowChange) -> None:
        if line.change in ("added", "kept"):
            self.removed.pop(line.event, None)
            if self.present.get(line.id) == line.digest:
                self.archived.add(line.id)
            else:
                self.gone[line.id] = line
            return
        self.archived.discard(line.id)
        row = self.gone.pop(line.id, None)
        if row and line.change == "removed":
            self.removed[row.event] = row


def news(tables: list[MessageTable], archived: Iterable[bytes]) -> Iterator[bytes]:
    """See `Journal.news`."""
    try:
        for change in _changes(tables, archived):
            yield json.dumps(msgspec.to_builtins(change), separators=(",", ":")).encode() + b"\n"
    except ERRORS as error:
        raise damaged(error) from error


def _changes(tables: list[MessageTable], archived: Iterable[bytes]) -> Iterator[RowChange]:
    threads: dict[_ThreadName, _Thread] = defaultdict(_Thread)
    branches = {table.name: table.branches() for table in tables}
    for table in tables:
        _look(table, branches[table.name], threads)
    usage: set[str] = set()
    for line in _decoded(archived):
        if line.change == "usage":
            usage.add(digest(msgspec.to_builtins(line)))
            continue
        threads[line.table, line.session_id, line.branch].replay(line)
        if line.branch != MAIN_BRANCH and not line.shared and line.id not in branches.get(line.table, ()):
            # Deleting a branch can leave its rows behind without structure. They never were part of main.
            main = threads[line.table, line.session_id, MAIN_BRANCH]
            if main.present.get(line.id) == line.digest and line.id not in main.archived:
                del main.present[line.id]
    for table in tables:
        started = table.started()
        for (name, session, branch), thread in threads.items():
            if name == table.name:
                new = _new_rows(table, branch, thread, branches[name])
                yield from _difference(thread, new, started.get(session))
        yield from (row for row in table.usage() if digest(msgspec.to_builtins(row)) not in usage)


def _decoded(lines: Iterable[bytes]) -> Iterator[RowChange]:
    for line in lines:
        try:
            yield msgspec.convert(decode(line), RowChange)
        except ValueError:  # a line that `forget` blanked
            continue


def _look(table: MessageTable, branches: dict[int, dict[str, int]], threads: dict[_ThreadName, _Thread]) -> None:
    """Note the rows that are there now. One without structure was written by a plain session, and belongs to main."""
    entries = [
        (row.session_id, branch, row.id if branch == MAIN_BRANCH else place, row.id, row.digest)
        for row in table.rows()
        for branch, place in branches.get(row.id, {MAIN_BRANCH: 0}).items()
    ]
    for session, branch, *_ in entries:  # conversations in the order of their first rows
        threads.setdefault((table.name, session, branch), _Thread())
    for session, branch, _, number, row_digest in sorted(entries):
        threads[table.name, session, branch].present[number] = row_digest


def _new_rows(
    table: MessageTable, branch: str, thread: _Thread, branches: dict[int, dict[str, int]]
) -> Iterator[RowChange]:
    """A branch's parent is the one that its last shared row was written on."""
    homes = {number: next(iter(branches.get(number, [MAIN_BRANCH]))) for number in thread.present}
    parent = next((home for home in reversed(homes.values()) if home != branch), MAIN_BRANCH)
    for number, home in homes.items():
        if number not in thread.archived:
            row = table.row(number)
            if branch != MAIN_BRANCH:
                row = replace(row, branch=branch, shared=home != branch)
                row.parent_branch = None if thread.archived else parent
            yield row


def _difference(thread: _Thread, rows: Iterator[RowChange], started: str | None) -> Iterator[RowChange]:
    if not thread.gone and not thread.removed:
        yield from rows
        return
    new, gone = list(rows), list(thread.gone.values())
    kept = _kept([*thread.removed.values(), *gone], new)
    survivors = {row.event for row in kept.values()}
    lost = [row for row in gone if row.event not in survivors]
    last_left = max(thread.archived, default=None)
    rewritten = bool(kept) and last_left is None
    popped = set() if rewritten else _popped(lost, [r for r in new if r.id not in kept], last_left, started)
    for row in gone:
        yield replace(row, change="popped") if row.id in popped else replace(row, change="removed", message_data="")
    for row in new:
        yield replace(row, change="kept", repeats=kept[row.id].event) if row.id in kept else row


def _kept(deleted: list[RowChange], new: list[RowChange]) -> dict[int, RowChange]:
    """The deleted row that each new one repeats, by the new one's id.

    Equal words are not enough, since people repeat themselves. A row must also come before a new compaction item, be
    one of a run of repeated rows, or keep its row's or its item's id.
    """
    if not deleted or not new:
        return {}
    old_prints, new_prints = list(map(_fingerprint, deleted)), list(map(_fingerprint, new))
    pairs: dict[int, int] = {}
    compacted = max((at for at, row in enumerate(new) if _holds(row, "compaction")), default=0)
    unused: dict[tuple[str, ...], list[int]] = {}
    for at, fingerprint in enumerate(old_prints):
        unused.setdefault(fingerprint, []).append(at)
    for at in reversed(range(compacted)):  # a compaction keeps the latest messages
        if unused.get(new_prints[at]):
            pairs[at] = unused[new_prints[at]].pop()
    taken = set(pairs.values())
    for old_start, start, size in SequenceMatcher(None, old_prints, new_prints[compacted:]).get_matching_blocks():
        for offset in range(size):
            old, at = old_start + offset, compacted + start + offset
            if old not in taken and (size > 1 or _same_id(deleted[old], new[at])):
                pairs[at] = old
    return {new[at].id: deleted[old] for at, old in pairs.items()}


def _popped(gone: list[RowChange], new: list[RowChange], last_left: int | None, started: str | None) -> set[int]:
    """The ids of the `gone` rows that were taken back, as opposed to cleared, compacted or trimmed.

    `gone` and `new` leave out what a rewrite kept. `last_left` is the highest id that is still there, and `started`
    is the time in the session's own row, which `clear_session` deletes and `pop_item` does not.
    """
    if not gone or any(_holds(row, "compaction") for row in new):
        return set()
    if last_left is not None:
        return {row.id for row in gone if row.id > last_left}
    if started is None or started > (gone[0].created_at or "") or (new and started >= (new[0].created_at or "")):
        return set()
    is_short = sum(_holds(row, "user") for row in gone) <= 1  # more than a turn at once is someone tidying up
    return {row.id for row in gone} if is_short or gone[0].branch != MAIN_BRANCH else set()


def _fingerprint(row: RowChange) -> tuple[str, ...]:
    return tuple(step.fingerprint for step in row.steps()) or (row.message_data,)


def _holds(row: RowChange, kind: str) -> bool:
    return any(step.kind == kind for step in row.steps())


def _same_id(old: RowChange, new: RowChange) -> bool:
    before, after = as_dict(try_decode(old.message_data)), as_dict(try_decode(new.message_data))
    same_row = (old.id, old.created_at) == (new.id, new.created_at)
    return same_row or any(before.get(field) and before[field] == after.get(field) for field in ("id", "call_id"))
