"""The sessions that worked on a repository, and which of their paths are its files."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.repository import Repository, Revision
from sessionmem.derive import keys
from sessionmem.derive.work import Action, Edit, Work, paths
from sessionmem.model import Session
from sessionmem.store import Store, projects

CLOCK_SLACK = 2  # seconds: git keeps whole ones
_DAY = 86_400
_LONGEST_COMMAND = 600  # seconds, for a command whose end was not recorded


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


@dataclass(frozen=True)
class SessionWork:
    """A session that may have worked on the repository."""

    id: str
    cwd: str
    work: Work
    store: Store
    top: str  # the repository's folder on this machine

    def names(self, path: str, file: str) -> bool:
        """Whether a path of this session's is that file of the repository.

        The session may have run in a subfolder, above the repository, in a worktree or on another machine.
        """
        if path == file:
            return True
        cwd = paths.normal(self.cwd)
        full = paths.under(cwd, path)
        if not full.endswith(f"/{file}"):
            return False
        root = full[: -len(file) - 1]
        is_checkout = posixpath.basename(root) == posixpath.basename(self.top) or "worktrees/" in root[len(cwd) :]
        return cwd.startswith(f"{root}/") or is_checkout

    def edits(self, files: Collection[str]) -> list[Edit]:
        """The edits of a file that goes by these names, also from before the session moved it."""
        earlier: set[str] = set()
        found = []
        for edit in reversed(self.work.edits):
            if edit.path in earlier or any(self.names(edit.path, file) for file in files):
                found.append(edit)
                earlier.update([edit.source] if edit.change == "move" and edit.source else [])
        return found[::-1]

    def was_running(self, action: Action, instant: int) -> bool:
        """Whether the action's command was running at a time that git recorded."""
        if action.time is None or instant < seconds(action.time) - CLOCK_SLACK:
            return False
        event = self.store.events_by_id([action.event])[action.event]
        ended = seconds(event.ended) if event.ended and not event.pending else seconds(action.time) + _LONGEST_COMMAND
        return instant <= ended + CLOCK_SLACK


def sessions_for(provenance: Provenance, repository: Repository, revision: Revision) -> list[SessionWork]:
    """The sessions of this repository that committed anything, or touched a file named like one of the revision's."""
    store, top, latest = provenance.store, paths.normal(str(repository.top)), revision.committed + _DAY
    begun = [one for one in _of_repository(store, repository) if not one.started or seconds(one.started) < latest]
    files = [keys.file_name(path) for change in revision.changes for path in (change.path, change.old_path)]
    involved = {one.session for one in provenance.touching([*files, *(keys.committing(one.id) for one in begun)])}
    return [SessionWork(s.id, s.cwd or "/", provenance.work(s.id), store, top) for s in begun if s.id in involved]


def _of_repository(store: Store, repository: Repository) -> Iterator[Session]:
    """The sessions with one of its remotes or commits, or run in or above its folder or in one of the same name."""
    top = paths.normal(str(repository.top))
    ours = {projects.of_remote(url) for url in repository.remotes()}
    ours |= projects.matching(store.projects(), str(repository.top))
    sessions = store.sessions()
    known = repository.known(session.commit for session in sessions if session.commit)
    ours |= {session.project for session in sessions if session.commit in known and session.project}
    for session in reversed(sessions):
        cwd = paths.normal(session.cwd) if session.cwd else None
        nested = cwd is not None and (f"{cwd}/".startswith(f"{top}/") or top.startswith(f"{cwd}/"))
        has_remote = bool(session.project) and not paths.is_outside(paths.normal(session.project or ""))
        same_name = cwd is not None and not has_remote and repository.top.name in cwd.split("/")
        if session.project in ours or nested or same_name:
            yield session
