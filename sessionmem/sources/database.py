"""An Agents SDK session database as a journal: JSON Lines that tell which rows came and went since the last ingest."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import msgspec
from msgspec.structs import replace

from sessionmem.importers.agents_sdk.rows import MAIN_BRANCH, RowChange
from sessionmem.importers.content import decode, digest
from sessionmem.model import Origin
from sessionmem.sources import rewrites
from sessionmem.sources.snapshot import ERRORS, damaged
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


@dataclass(frozen=True)
class DatabaseJournal:
    origin: Origin
    tables: list[MessageTable]

    def news(self, archived: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for change in self._changes(archived):
                yield json.dumps(msgspec.to_builtins(change), separators=(",", ":")).encode() + b"\n"
        except ERRORS as error:
            raise damaged(error) from error

    def _changes(self, archived: Iterator[bytes]) -> Iterator[RowChange]:
        threads: dict[_ThreadName, _Thread] = defaultdict(_Thread)
        branches = {table.name: table.branches() for table in self.tables}
        for table in self.tables:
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
        for table in self.tables:
            started = table.started()
            for (name, session, branch), thread in threads.items():
                if name == table.name:
                    new = _new_rows(table, branch, thread, branches[name])
                    yield from _difference(thread, new, started.get(session))
            yield from (row for row in table.usage() if digest(msgspec.to_builtins(row)) not in usage)


def _decoded(lines: Iterator[bytes]) -> Iterator[RowChange]:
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
    kept = rewrites.kept([*thread.removed.values(), *gone], new)
    survivors = {row.event for row in kept.values()}
    lost = [row for row in gone if row.event not in survivors]
    last_left = max(thread.archived, default=None)
    rewritten = bool(kept) and last_left is None
    popped = set() if rewritten else rewrites.popped(lost, [r for r in new if r.id not in kept], last_left, started)
    for row in gone:
        yield replace(row, change="popped") if row.id in popped else replace(row, change="removed", message_data="")
    for row in new:
        yield replace(row, change="kept", repeats=kept[row.id].event) if row.id in kept else row
