"""Which edits wrote the lines of a commit. Only content counts: closeness in time proves nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sessionmem.answers.blame.sessions import CLOCK_SLACK, SessionWork, seconds
from sessionmem.answers.repository import Change, Repository, Revision, squeezed, weight
from sessionmem.derive.work import Edit

_DISTINCTIVE = 12  # letters and digits; a shorter line could have been typed by anyone
_SURVIVING = 0.5  # the share of an edit that must be in the file, so that a discarded one is not found by one line


@dataclass(frozen=True)
class MatchedEdit:
    """An edit, and those lines of one file's change that it accounts for."""

    session: SessionWork
    edit: Edit
    change: Change
    lines: frozenset[str]  # squeezed
    whole: bool  # all of the edit is in the change

    def wrote(self, line: str) -> bool:
        """Whether it wrote this squeezed line. A short line counts only if it also wrote the lines beside it."""
        if line not in self.lines:
            return False
        if self.whole or weight(line) >= _DISTINCTIVE:
            return True
        hunks = [hunk for hunk in ({*map(squeezed, hunk)} for hunk in self.change.hunks) if line in hunk]
        return all(sum(map(weight, hunk & self.lines - {line})) >= _DISTINCTIVE for hunk in hunks)


class Writers:
    """The matches between a revision and the sessions' edits, oldest edit first."""

    def __init__(self, repository: Repository, revision: Revision, sessions: Sequence[SessionWork]) -> None:
        self.repository, self.revision = repository, revision
        self._candidates = [
            (session, change, edits)
            for change in revision.changes
            for session in sessions
            if (
                edits := [
                    edit for edit in session.edits({change.path, change.old_path}) if self._was_in_place(session, edit)
                ]
            )
        ]
        found = [match for candidate in self._candidates for match in self._matches(*candidate)]
        self.matches = sorted(found, key=lambda match: (match.edit.time or "", match.edit.place))

    def of_line(self, path: str, line: str) -> MatchedEdit | None:
        """The last edit to write the line."""
        wanted = squeezed(line)
        return next((m for m in reversed(self.matches) if m.change.path == path and m.wrote(wanted)), None)

    def explains(self, matches: Sequence[MatchedEdit]) -> bool:
        """Whether the matches account for every file of the revision, and for each added line that says anything."""
        for change in self.revision.changes:
            own = [match for match in matches if match.change is change]
            written = frozenset().union(*(match.lines for match in own))
            if not own or any(weight(line) > 1 and squeezed(line) not in written for line in change.added):
                return False
        return bool(self.revision.changes)

    def _was_in_place(self, session: SessionWork, edit: Edit) -> bool:
        """Whether the edit had been made, and not taken back, when the revision was."""
        if edit.time and seconds(edit.time) > self.revision.committed + CLOCK_SLACK:
            return False
        if edit.reverted_at is None or edit.committed_in:
            return True
        undoing = session.store.events_by_id([edit.reverted_at[0]])[edit.reverted_at[0]]
        return bool(undoing.time and seconds(undoing.time) > self.revision.committed + CLOCK_SLACK)

    @cached_property
    def _landed(self) -> dict[tuple[str, str], int]:
        """When each line was last added to each file, before this revision."""
        times = [seconds(edit.time) for *_, edits in self._candidates for edit in edits if edit.time]
        files = {path for _, change, _ in self._candidates for path in (change.path, change.old_path)}
        landed: dict[tuple[str, str], int] = {}
        for earlier in self.repository.ancestors(self.revision.parents, files, min(times, default=0) - CLOCK_SLACK):
            for change in earlier.changes:
                for key in ((change.path, squeezed(line)) for line in change.added):
                    landed[key] = max(landed.get(key, 0), earlier.authored)
        return landed

    def _was_committed_before(self, edit: Edit, change: Change, lines: set[str]) -> bool:
        """Whether an earlier commit already took the edit, so that these lines were put there again by someone else."""
        made = int(seconds(edit.time)) if edit.time else 0
        distinctive = [line for line in lines if weight(line) >= _DISTINCTIVE] or lines
        return bool(lines) and all(self._landed.get((change.old_path, line), -1) >= made for line in distinctive)

    def _matches(self, session: SessionWork, change: Change, edits: list[Edit]) -> Iterator[MatchedEdit]:
        added, removed = {*map(squeezed, change.added)} - {""}, {*map(squeezed, change.removed)} - {""}
        text = self.repository.lines(self.revision.hash, change.path) if self.revision.hash else None
        present = added | {*map(squeezed, text or ())}
        for place, edit in enumerate(edits):
            if edit.change in ("delete", "move") and not edit.added:
                if change.status == "deleted" if edit.change == "delete" else change.old_path != change.path:
                    yield MatchedEdit(session, edit, change, frozenset(), whole=True)
                continue
            own, took = {*map(squeezed, edit.added)}, {*map(squeezed, edit.removed)}
            if edit.partial:
                before = removed | {squeezed(line) for earlier in edits[:place] for line in earlier.added}
                lines = _holding(own, added) - before if not took or _holding(took, before) else set()
                whole = fits = bool(lines) and (bool(took) or sum(map(weight, own)) >= _DISTINCTIVE)
            else:
                lines = (own & added) - _seen_before(session, edit, edits[:place])
                reworked = {squeezed(line) for later in edits[place + 1 :] for line in later.removed}
                whole = bool(own or took) and own <= added and bool(took & removed or change.status == "added")
                surviving = sum(map(weight, own & (present | reworked))) >= _SURVIVING * sum(map(weight, own))
                fits = whole or (surviving and sum(map(weight, lines | (took & removed))) >= _DISTINCTIVE)
            if fits and (lines or not own) and not self._was_committed_before(edit, change, lines):
                yield MatchedEdit(session, edit, change, frozenset(lines), whole)


def _holding(pieces: set[str], lines: set[str]) -> set[str]:
    return {line for line in lines if any(piece in line for piece in pieces if weight(piece))}


def _seen_before(session: SessionWork, edit: Edit, earlier: Sequence[Edit]) -> set[str]:
    """For an edit that writes a whole file: the lines that the session had read in it, and so only copied."""
    if edit.change not in ("write", "add"):
        return set()
    reads = [read.event for read in session.work.reads if read.path == edit.path and read.precedes(edit)]
    shown = "\n".join(event.output for event in session.store.events_by_id(reads).values())
    seen = {squeezed(line.lstrip(" 0123456789").lstrip("→")) for line in shown.split("\n")}
    return seen - {squeezed(line) for own in earlier for line in own.added}
