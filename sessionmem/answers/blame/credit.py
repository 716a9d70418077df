"""Who gets the credit: the edits that wrote a commit's lines, and the session whose command made it.

For a line only content counts: closeness in time proves nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sessionmem.answers.blame.sessions import CLOCK_SLACK, SessionWork, seconds
from sessionmem.answers.repository import Change, Repository, Revision, squeezed, weight
from sessionmem.derive.work import Action, Commit, Edit

_DISTINCTIVE = 12  # letters and digits; a shorter line could have been typed by anyone
_SURVIVING = 0.5  # the share of an edit that must be in the file, so that a discarded one is not found by one line
_REWRITING = frozenset({"git rebase", "git pull", "gh pr merge"})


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


class Maker(NamedTuple):
    session: SessionWork
    action: Action
    rule: str


def makers(sessions: Sequence[SessionWork], writers: Writers) -> Iterator[Maker]:
    """The sessions that may have made the revision, by the strongest rule first. If there is none, a person did."""
    revision = writers.revision
    commits = [(session, commit) for session in sessions for commit in session.work.commits]
    commits.sort(key=lambda pair: (pair[1].time or "", pair[1].place), reverse=True)
    for session, commit in commits:
        if commit.hash and revision.hash.startswith(commit.hash):
            yield Maker(session, commit, "git printed this hash for the session's command")
    for session, commit in commits:
        if not commit.hash and _made_quietly(session, commit, writers):
            yield Maker(session, commit, "a quiet commit of the session was running at its time, and fits it")
    same_subject = [(session, commit) for session, commit in commits if _has_subject(commit, revision)]
    for session, commit in same_subject:
        if _was_copied(session, commit, writers):
            yield Maker(session, commit, "it has the subject and the changes of a commit that the session made")
    for session in sessions:
        own = [match for match in writers.matches if match.session is session]
        originals = [commit for each, commit in same_subject if each is session]
        for run in session.work.runs:
            if run.name not in _REWRITING or run.ok is False or not session.was_running(run, revision.committed):
                continue
            if run.name == "gh pr merge" and writers.explains(own):
                yield Maker(session, run, "the session's merge of a pull request made it from the session's edits")
            elif any(session.was_running(commit, revision.authored) for commit in originals if commit.precedes(run)):
                yield Maker(session, run, "the session's rebase made it from the session's own commits")


def _has_subject(commit: Commit, revision: Revision) -> bool:
    """Git joins the lines of a message's first paragraph into its subject."""
    return bool(commit.message) and squeezed(commit.message.partition("\n\n")[0]) == squeezed(revision.subject)


def _made_quietly(session: SessionWork, commit: Commit, writers: Writers) -> bool:
    """Whether a commit command that printed no hash made the revision."""
    revision = writers.revision
    if not session.was_running(commit, revision.committed):
        return False
    if commit.via in ("commit", "revert") and not session.was_running(commit, revision.authored):
        return False
    if commit.message and "$" not in commit.subject:
        # A person's amend, seconds later, keeps the subject and the author's time.
        amended = commit.via == "commit" and revision.committed != revision.authored
        return _has_subject(commit, revision) and not (amended and not _accounts_for_all(session, commit, writers))
    if commit.via == "merge":
        return len(revision.parents) > 1
    if commit.via == "revert":
        return commit.certain and revision.subject.startswith("Revert ")
    return commit.certain and any(m.session is session and m.edit.committed_in == commit.ref for m in writers.matches)


def _accounts_for_all(session: SessionWork, commit: Commit, writers: Writers) -> bool:
    """Whether the edits that went into the session's commit, or into those that it amends, are all of the revision."""
    refs = {commit.ref}
    earlier = [each for each in session.work.commits if each.precedes(commit)]
    while commit.via == "amend" and earlier:
        commit = earlier.pop()
        refs.add(commit.ref)
    return writers.explains([m for m in writers.matches if m.session is session and m.edit.committed_in in refs])


def _was_copied(session: SessionWork, commit: Commit, writers: Writers) -> bool:
    """Whether the revision is the session's commit under another hash, as after a rebase."""
    repository, revision = writers.repository, writers.revision
    if commit.time and seconds(commit.time) > revision.committed + CLOCK_SLACK:
        return False
    if commit.hash and (original := repository.revision(commit.hash)):
        # Git still has the original. If that is an ancestor, the revision is a later commit of the same change.
        return _patch(original) == _patch(revision) and not repository.is_ancestor(original.hash, revision.hash)
    begun_then = session.was_running(commit, revision.authored)
    if commit.stat and commit.stat != revision.stat:
        return False
    if commit.stat and begun_then and not commit.files:
        return True  # No edit shows its changes, but git's counts and the author's time fit.
    return (commit.certain or begun_then) and _accounts_for_all(session, commit, writers)


def _patch(revision: Revision) -> list[tuple[str, list[str], tuple[str, ...]]]:
    return [(change.path, change.added, change.removed) for change in revision.changes]
