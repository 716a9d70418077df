"""What a transcript shows of a checkout's history: which commit was HEAD when, and which edits lay uncommitted."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from sessionmem.answers.export.job import Job
from sessionmem.answers.provenance import read_provenance
from sessionmem.derive import grouped
from sessionmem.derive.work import Commit, Edit, Position, Run, Sighting, Work, between, by_place, is_outside, paths
from sessionmem.model import Session

END = (1 << 62, 0)

_MOVES_HEAD = {"git pull", "git rebase", "git merge", "git checkout", "git switch", "git reset", "git am", "gh pr"}
_REVISION = re.compile(r"[~^]|^origin/|^[0-9a-f]{7,}$|^(?:main|master)$")
_REACH = 500  # edits or sightings that are looked at
_MOST_NEIGHBOURS = 8


class History:
    def __init__(self, session: Session, work: Work, checkout: str) -> None:
        self._work, self._checkout = work, checkout
        reverts = {revert.place for revert in work.reverts if revert.via == "checkout"}
        self.moves = [run for run in work.runs if _moves_head(run) and run.place not in reverts]
        self._commits = {commit.ref: commit for commit in work.commits}
        self._sightings = [seen for seen in work.sightings if seen.tip and not seen.branch and self._is_here(seen)]
        self._changes = sorted([*filter(self._is_here, work.commits), *self.moves], key=by_place)
        is_own = not checkout or paths.holds(checkout, paths.normal(session.cwd or ""))
        self._heads = [((0, 0), session.commit if is_own else None)]
        for one in sorted([*self._changes, *self._sightings], key=by_place):
            head = one.hash if isinstance(one, Commit) else one.tip if isinstance(one, Sighting) else None
            if not (head and (self._heads[-1][1] or "").startswith(head)):
                self._heads.append((one.place, head))

    def head(self, place: Position) -> str | None:
        """The last commit that was made or seen as HEAD before a place, unless something moved HEAD since."""
        return self._head(place)[1]

    def head_since(self, place: Position) -> Position:
        """Where that commit was made or first seen."""
        return self._head(place)[0]

    def head_in_hindsight(self, place: Position, end: Position) -> str | None:
        """HEAD at a place as later output shows it: seen before `end`, or the parent of the next commit."""
        following = next(iter(between(self._changes, place, first=1)), None)
        made = following.hash if isinstance(following, Commit) and following.via == "commit" else None
        for seen in between(self._sightings, place, first=_REACH):
            if seen.place < min(end, following.place if following else END):
                return seen.tip
            for child, parent in pairwise(seen.commits):
                if made and child.hash[:7] == made[:7]:
                    return parent.hash
        return None

    def commits_of(self, edits: Sequence[Edit]) -> list[Commit]:
        made = {self._commits[edit.committed_in] for edit in edits if edit.committed_in in self._commits}
        return sorted(made, key=by_place)

    def standing(self, before: Position, at: Position, *, committed: bool = False) -> dict[str, Edit]:
        """Each file's last edit before a place, if at another it was not taken back, nor committed unless asked for."""
        edits = (edit for edit in between(self._work.edits, (0, 0), before, last=_REACH) if self._is_here(edit))
        last = {edit.path: edit for edit in edits if not (is_outside(edit.path) or (edit.reverted_at or END) < at)}
        done = {commit.ref for commit in self.commits_of(list(last.values())) if commit.place < at}
        return {path: edit for path, edit in last.items() if committed or edit.committed_in not in done}

    def place_at(self, time: str) -> Position:
        """That of the first edit or commit after a time."""
        places = [END]
        for actions in (self._work.edits, self._work.commits):
            first = bisect_left(actions, time, key=lambda one: one.time or "")
            places += [one.place for one in actions[first : first + 1]]
        return min(places)

    def _head(self, place: Position) -> tuple[Position, str | None]:
        return self._heads[max(bisect_left(self._heads, place, key=lambda pair: pair[0]) - 1, 0)]

    def _is_here(self, action: Commit | Sighting | Edit) -> bool:
        return action.checkout == self._checkout and not is_outside(getattr(action, "folder", ""))


class Histories:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.of = lru_cache(maxsize=2 * _MOST_NEIGHBOURS)(self._of)

    def _of(self, session: Session, checkout: str) -> History:
        return History(session, read_provenance(self._job.workspace).work(session.id), checkout)

    def neighbours(self, session: Session, time: str) -> list[Session]:
        """The last other sessions that began in its folder before a time."""
        beside = self._by_folder.get(session.cwd, []) if session.cwd else []
        stop = bisect_left(beside, time, key=lambda one: one.started or "")
        return [one for one in beside[max(stop - _MOST_NEIGHBOURS, 0) : stop] if one.id != session.id]

    @cached_property
    def _by_folder(self) -> dict[str | None, list[Session]]:
        own = (one for one in self._job.store.sessions() if one.started and one.relation != "subagent")
        return grouped(sorted(own, key=lambda one: one.started or ""), lambda one: one.cwd)


def _moves_head(run: Run) -> bool:
    words = set(run.words) - {"-q"}
    if run.name not in _MOVES_HEAD or run.ok is False or words & {"--", "--abort"}:
        return False
    if run.name == "gh pr":
        return bool(words & {"checkout", "merge"})
    if run.name == "git reset":
        return any(map(_REVISION.search, words))
    only_branches = words & {"-b", "-c"} and len(words) == 4
    return not only_branches
