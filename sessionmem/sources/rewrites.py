"""What happened to a conversation between two looks at its database, which keeps no trace of deleted rows."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from sessionmem.importers.agents_sdk.rows import MAIN_BRANCH, RowChange
from sessionmem.importers.content import as_dict, try_decode


def kept(deleted: Sequence[RowChange], new: Sequence[RowChange]) -> dict[int, RowChange]:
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


def popped(gone: Sequence[RowChange], new: Sequence[RowChange], last_left: int | None, started: str | None) -> set[int]:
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
