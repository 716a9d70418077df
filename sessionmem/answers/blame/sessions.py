"""The sessions that may have worked on a repository, and which of their paths are its files."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cached_property

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.repository import Repository, Revision, weight
from sessionmem.derive import grouped, keys
from sessionmem.derive.reach import REACH
from sessionmem.derive.work import Action, Commit, Edit, Position, Read, Work, by_place, paths
from sessionmem.model import Session, StoredEvent
from sessionmem.store import Store, marks, projects

CLOCK_SLACK = 2  # seconds: git keeps whole ones
SINGULAR_SUBJECT = 30  # letters and digits; a shorter one, such as "Update dependencies", comes again and again
_DAY = 86_400
_LONGEST_COMMAND = 600  # seconds, for a command whose end was not recorded
_LONGEST_WAIT = 90 * _DAY  # between a commit and a session that is not known to be of its repository
_TELLING_FILES = 3
_DEEPEST = 64  # folders


class Kinship(IntEnum):
    """How sure it is that a session worked on the repository."""

    OTHER_REMOTE = 0
    UNKNOWN = 1
    OURS = 2


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


@dataclass(frozen=True, eq=False)
class SessionWork:
    """A session that may have worked on the repository."""

    id: str
    cwd: str
    work: Work
    store: Store
    kinship: Kinship
    folders: Collection[str]  # those at the repository's top

    def event(self, number: int) -> StoredEvent:
        return self.store.events_by_id([number])[number]

    def names(self, edit: Edit, file: str) -> bool:
        """Whether the edit's path can be that file of the repository.

        The session may have run in a subfolder, above the repository, in a worktree or on another machine.
        """
        if edit.path == file or ("*" in edit.path and paths.covers([edit.path], file)):
            return True
        start = edit.checkout or self.cwd
        full = paths.under(start, edit.path)
        if not full.endswith(f"/{file}"):
            return False
        return paths.holds(full[: -len(file) - 1], start) or edit.path.partition("/")[0] not in self.folders

    @cached_property
    def _by_path(self) -> dict[str, list[Edit]]:
        return grouped(self.work.edits, lambda edit: edit.path)

    @cached_property
    def _by_ending(self) -> dict[str, list[Edit]]:
        """Each edit under every path that `names` may take it for. Those of a glob are under `*`."""
        found: dict[str, list[Edit]] = {}
        for edit in self.work.edits:
            parts = paths.under(edit.checkout or self.cwd, edit.path).split("/")[-_DEEPEST:]
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            for ending in {"*"} if "*" in edit.path else {edit.path, *endings}:
                found.setdefault(ending, []).append(edit)
        return found

    def edits(self, files: Collection[str]) -> list[Edit]:
        """The edits of a file that goes by these names, also from before the session moved or copied it."""
        globs = self._by_ending.get("*", [])[-REACH:]
        alike = (e for file in files for e in (*self._by_ending.get(file, ()), *globs) if self.names(e, file))
        found, taken = list(alike), Counter[str]()  # how many of each path's edits have been added
        for edit in found:
            if edit.source:
                earlier = self._by_path.get(edit.source, [])
                stop = bisect_left(earlier, edit.place, key=by_place)
                found += earlier[taken[edit.source] : stop]
                taken[edit.source] = max(taken[edit.source], stop)
        return sorted(dict.fromkeys(found), key=by_place)

    @cached_property
    def stashes(self) -> set[Position]:
        return {revert.place for revert in self.work.reverts if revert.via == "stash"}

    @cached_property
    def reads(self) -> dict[str, list[Read]]:
        return grouped(self.work.reads, lambda read: read.path)

    def family(self, commit: Commit) -> dict[str, Commit]:
        """The commit and those that it took the place of, by their refs."""
        return {one.ref: one for one, _ in self._rewritten.get(commit.ref, ())} | {commit.ref: commit}

    @cached_property
    def _rewritten(self) -> dict[str, list[tuple[Commit, str]]]:
        return grouped(((one, by.ref) for one in self.work.commits for by in one.rewrites), lambda pair: pair[1])

    def was_running(self, action: Action, instant: int, slack: int = CLOCK_SLACK) -> bool:
        """Whether the action's command was running at a time that git recorded."""
        if action.time is None or not -slack <= instant - seconds(action.time) < _DAY:
            return False
        event = self.event(action.event)
        ended = seconds(event.ended) if event.ended else seconds(action.time) + _LONGEST_COMMAND
        return event.pending or instant <= ended + slack  # One without a result may have waited long for approval.


def sessions_for(
    provenance: Provenance, repository: Repository, revision: Revision, named: Collection[str]
) -> Iterator[SessionWork]:
    """The sessions that are named, were at work at the revision's times, or touched files or subjects like its own."""
    store, ours = provenance.store, projects_of(provenance.store, repository, revision.hash or "HEAD")
    changed = {path for change in revision.changes for path in (change.path, change.old_path)}
    wanted = [*map(keys.file_name, changed), *map(keys.subject, revision.subjects), keys.commit(revision.hash)]
    involved = {*named, *(episode.session for episode in provenance.touching(wanted))}
    tracked = changed.union(repository.files(revision.hash or "HEAD"))
    endings, folders = set(map(_ending, tracked)), {path.partition("/")[0] for path in tracked}
    has_remote = any(projects.is_remote(projects.of_remote(url)) for url in repository.remotes())
    for session in reversed(store.sessions()):
        start, end = (seconds(time) if time else None for time in (session.started, session.ended))
        times = (revision.authored, revision.committed)
        at_work = start and end and any(start <= time <= end + _LONGEST_COMMAND for time in times)
        if not (session.id in involved or at_work) or (start and start > revision.committed + _DAY):
            continue
        is_ours = session.id in named or session.project in ours or _is_nested(session, repository)
        if not is_ours and end and end < min(times) - _LONGEST_WAIT:
            continue
        work = provenance.work(session.id)
        if is_ours or _reached_into(session, work, repository, revision):
            kinship: Kinship | None = Kinship.OURS
        else:
            elsewhere = has_remote and projects.is_remote(session.project or "")
            kinship = _by_files(work, endings, Kinship.OTHER_REMOTE if elsewhere else Kinship.UNKNOWN)
        if kinship is not None:
            yield SessionWork(session.id, paths.normal(session.cwd or "/"), work, store, kinship, folders)


def projects_of(store: Store, repository: Repository, commit: str) -> set[str]:
    """Those that have one of its remotes or its folder, or whose sessions showed one of its commits."""
    known, sessions = store.projects(), store.sessions()
    remotes = {projects.remote_key(projects.of_remote(url)) for url in repository.remotes()}
    ours = {one.project for one in known if projects.remote_key(one.own) in remotes}
    begun_at = repository.known(session.commit for session in sessions if session.commit)
    ours |= {session.project for session in sessions if session.commit in begun_at and session.project}
    shown = marks.projects_showing(store, repository.history(commit))
    return ours | shown | projects.matching(known, str(repository.top))


def _is_nested(session: Session, repository: Repository) -> bool:
    return bool(session.cwd) and paths.holds(paths.normal(str(repository.top)), paths.normal(session.cwd or ""))


def _reached_into(session: Session, work: Work, repository: Repository, revision: Revision) -> bool:
    """Whether a session that ran elsewhere edited in the repository's folder, or made this very commit."""
    top, cwd = paths.normal(str(repository.top)), paths.normal(session.cwd or "")
    edited = (paths.under(edit.checkout or cwd, edit.path) for edit in work.edits)
    return any(paths.holds(top, path) for path in edited) or any(_is_it(commit, revision) for commit in work.commits)


def _is_it(commit: Commit, revision: Revision) -> bool:
    """By its hash, or by a subject that no other repository has at the same minute."""
    singular = commit.subject == revision.subject and weight(commit.subject) >= SINGULAR_SUBJECT
    then = commit.time and -CLOCK_SLACK <= revision.authored - seconds(commit.time) <= _LONGEST_COMMAND
    return commit.is_named(revision.hash) or bool(singular and then)


def _by_files(work: Work, endings: set[str], presumed: Kinship) -> Kinship | None:
    """One step surer if the repository has the files that the session found in folders, and one less if it has none."""
    made = {edit.path for edit in work.edits if edit.change in ("add", "write")}
    touched: list[Edit | Read] = [*work.reads, *work.edits]
    own = (one.path for one in touched if "/" in one.path and one.path not in made and not paths.is_outside(one.path))
    found = [ending in endings for ending in {_ending(path) for path in own if path[0] not in "._"}]
    if sum(found) >= _TELLING_FILES and 2 * sum(found) >= len(found):
        return Kinship(presumed + 1)
    if len(found) >= _TELLING_FILES and not any(found):
        return Kinship.OTHER_REMOTE if presumed else None
    return presumed


def _ending(path: str) -> str:
    return "/".join(path.split("/")[-2:])
