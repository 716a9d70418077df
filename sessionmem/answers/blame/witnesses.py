"""The sessions that worked on a repository, with their edits and commits in the repository's own terms."""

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
class Witness:
    session: Session
    work: Work
    store: Store
    top: str  # the repository's folder on this machine

    def names(self, path: str, file: str) -> bool:
        """Whether a path of this session's is that file of the repository.

        The session may have run in a subfolder, above the repository, in a worktree or on another machine.
        """
        if path == file:
            return True
        cwd = paths.normal(self.session.cwd or "/")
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


def witnesses(provenance: Provenance, repository: Repository, revision: Revision) -> list[Witness]:
    """The sessions of this repository that committed anything, or touched a file named like one of the revision's."""
    store = provenance.store
    sessions = {
        session.id: session
        for session in sessions_of(store, repository)
        if not session.started or seconds(session.started) < revision.committed + _DAY
    }
    files = [keys.file_name(path) for change in revision.changes for path in (change.path, change.old_path)]
    involved = provenance.sessions_touching([*files, *map(keys.committing, sessions)])
    top = paths.normal(str(repository.top))
    return [Witness(sessions[name], provenance.work(name), store, top) for name in sessions if name in involved]


def sessions_of(store: Store, repository: Repository) -> Iterator[Session]:
    """Those with one of its remotes, begun at one of its commits, or run in, above or in a namesake of its folder."""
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
        namesake = cwd is not None and not has_remote and repository.top.name in cwd.split("/")
        if session.project in ours or nested or namesake:
            yield session
