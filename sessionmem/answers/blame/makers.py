"""Which session ran the command that made a commit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sessionmem.answers.blame.sessions import CLOCK_SLACK, SessionWork, seconds
from sessionmem.answers.blame.writers import Writers
from sessionmem.answers.repository import Revision, squeezed
from sessionmem.derive.work import Action, Commit

_REWRITING = frozenset({"git rebase", "git pull", "gh pr merge"})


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
