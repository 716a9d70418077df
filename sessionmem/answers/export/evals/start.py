"""The commit that a task started from, and what lay uncommitted on it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from sessionmem.answers.blame.sessions import CLOCK_SLACK, seconds
from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals.files import File
from sessionmem.answers.export.evals.span import Span
from sessionmem.answers.repository import Repository, squeezed
from sessionmem.derive.work import Edit, between, is_outside, is_prose, paths
from sessionmem.store import projects

NO_START = "the transcript does not show the starting commit, and no repository gives it"
NOT_TEXT = "it changed a file that is not UTF-8 text"

_MODIFIED = re.compile(r"^(?: [MD]|[MAD][ MD]) (\S+)$|^\t(?:modified|deleted): +(\S+)$", re.MULTILINE)
_WHOLE_STATUS = re.compile(r"git status(?: -[sb]+| --short| --branch| --porcelain)*")
_LONGEST_COMMIT = 600  # seconds, with its hooks


@dataclass(frozen=True)
class Start:
    commit: str
    repository: Repository | None = None  # if it holds the commit
    prefix: str = ""  # the path from the repository's top to the span's root
    is_guess: bool = False  # only the time speaks for it

    def path(self, path: str) -> str:
        """A path of the span, from the repository's top."""
        return posixpath.normpath(posixpath.join(self.prefix, path))

    def top(self, span: Span) -> str:
        """The repository's folder as the transcript spells it."""
        return span.root.removesuffix(f"/{self.prefix}")

    def file(self, path: str) -> File:
        file = File(self.path(path))
        if is_outside(file.path) or ".git" in file.path.lower().split("/") or re.search(r'["\\\x00-\x1f]', file.path):
            raise UnfitError("it changed a file whose path a patch cannot hold")
        if self.repository:
            mode, data = self.repository.blob(self.commit, file.path) or (file.mode, None)
            file.begin(None if data is None else as_text(mode, data))
            file.old_mode = file.mode = mode
        return file

    def files_in(self, folder: str) -> list[str]:
        names = self.repository.files(f"{self.commit}:{self.path(folder)}") if self.repository else []
        return [posixpath.join(folder, name) for name in names]


def as_text(mode: str, data: bytes) -> str:
    try:
        if mode.startswith("100") and b"\0" not in data:
            return data.decode()
    except UnicodeError:
        pass
    raise UnfitError(NOT_TEXT)


def shown(span: Span) -> str | None:
    """What the transcript shows HEAD to have been at the first edit."""
    first = span.edits[0].place
    if between(span.history.moves, first, span.check.place, first=1):
        raise UnfitError("its branch was switched, merged or rebased amid the edits")
    end = span.commits[0].place if span.commits else span.check.place
    before, after = span.history.head(first), span.history.head_in_hindsight(first, end)
    if before and after and before[:7] != after[:7]:
        return None  # Someone else committed, and it is not seen when.
    return before or after


def starts(span: Span, repository: Repository | None) -> Iterator[Start]:
    """What the start can be, the likeliest first. Only the edits can tell which of a repository's commits it is."""
    named = shown(span)
    if repository is None:
        if named and _lies_below_the_top(span):
            raise UnfitError("the transcript does not show where the repository's top is, and no repository gives it")
        yield from [Start(named)] if named else []
        return
    at, made = seconds(time) if (time := span.edits[0].time) else None, commits_of(span, repository)
    known = repository.resolve(named) if named else None
    sure = [repository.resolve(f"{made[0]}^") if made else None]
    sure += [repository.head_at(at) if at and _prefix_here(span, repository) is not None else None, known]
    for commit in dict.fromkeys(filter(None, sure)):
        yield Start(commit, repository, _prefix(span, repository, commit))
    branch = span.task.session.branch
    branches = (branch, f"origin/{branch}", None) if branch else (None,)
    for commit in dict.fromkeys(one for name in branches if at for one in repository.commits_before(at, name)):
        if commit not in (*sure, *made) and (not known or repository.is_ancestor(known, commit)):
            yield Start(commit, repository, _prefix(span, repository, commit), is_guess=True)


def _lies_below_the_top(span: Span) -> bool:
    """Whether a folder above the session's bears the repository's name, and nothing shows which is the top."""
    project, folders = span.task.session.project or "", span.root.lower().split("/")
    if span.check.checkout or any(one.top == span.root for one in span.work.checkouts) or "worktree" in span.root:
        return False
    name = project.rpartition("/")[2].lower()
    return (projects.is_remote(project) or paths.holds(project, span.root)) and folders[-1] != name and name in folders


def _prefix_here(span: Span, repository: Repository) -> str | None:
    """The prefix, if the session ran in this very checkout."""
    top = paths.normal(str(repository.top))
    return (
        paths.relative(top, span.root)
        if paths.holds(top, span.root) and "worktree" not in span.root[len(top) :]
        else None
    )


def _prefix(span: Span, repository: Repository, commit: str) -> str:
    """If it ran elsewhere, the end of its folder's path under which the commit has most of the files it touched."""
    if (prefix := _prefix_here(span, repository)) is not None:
        return prefix
    names, parts = set(repository.files(commit)), span.root.split("/")
    found = {edit.path for edit in span.edits} | {read.path for read in span.within(span.work.reads)}
    endings = ("/".join(parts[start:]) for start in range(len(parts), 0, -1))
    return max(endings, key=lambda folder: sum(posixpath.join(folder, path) in names for path in found))


def commits_of(span: Span, repository: Repository) -> list[str]:
    """The commits that took the task's edits, in order. Nothing unless the repository has them all."""
    found = []
    for commit in span.commits:
        if commit.via != "commit" or not commit.time:
            return []
        since, until = seconds(commit.time) - CLOCK_SLACK, seconds(commit.time) + _LONGEST_COMMIT
        found.append(
            repository.resolve(commit.hash) if commit.hash else repository.commit_called(commit.subject, since, until)
        )
    return list(filter(None, found)) if all(found) else []


def uncommitted(span: Span, start: Start) -> list[str]:
    """The files with earlier work that the starting commit lacks: the session's, another's, or what git showed."""
    first = span.edits[0]
    earlier = span.history.standing((span.task.events[0].id, -1), first.place, committed=start.is_guess)
    if not start.is_guess:
        earlier = {path: edit for path, edit in earlier.items() if not _seen_clean(span, edit)}
    for session in span.histories.neighbours(span.task.session, first.time or ""):
        other = span.histories.of(session, span.check.checkout)
        then = other.place_at(first.time or "")
        if (other.head(then) or "")[:7] == start.commit[:7]:
            earlier |= other.standing(then, then)
    found = [path for path, edit in earlier.items() if not _holds(start, edit)]
    return sorted({start.path(path) for path in (*found, *_modified(span))})


def _modified(span: Span) -> Iterator[str]:
    """The files that `git status` showed as changed, though no edit of the task had changed them."""
    first = span.edits[0].place
    touched = {posixpath.basename(path) for edit in span.tried for path in (edit.path, edit.source or "")}
    since = max((commit.place for commit in span.within(span.work.commits) if commit.place < first), default=(0, 0))
    for place, step in span.commands.items():
        if step.command.words[:2] == ("git", "status") and not step.is_elsewhere and place > since:
            names = (short or long for short, long in _MODIFIED.findall(step.output))
            others = (step.path(name) for name in names if place < first or posixpath.basename(name) not in touched)
            yield from (path for path in others if not is_outside(path))


def _seen_clean(span: Span, edit: Edit) -> bool:
    """Whether HEAD moved on after the edit, and a whole `git status` then did not list its file."""
    since = span.history.head_since(span.edits[0].place)
    end = span.commits[0].place if span.commits else span.check.place
    folders = [f"{folder}/\n" for folder in edit.path.split("/")[:-1]]
    for place, step in span.commands.items():
        if edit.place < since < place < end and _WHOLE_STATUS.fullmatch(step.command.text) and step.ok:
            return not any(name in f"{step.output}\n" for name in (posixpath.basename(edit.path), *folders))
    return False


def matters(path: str) -> bool:
    """Whether a check can depend on the file: it is neither documentation nor a tool's settings."""
    return not (is_prose(path) or re.match(r"\.[^/]+/", path))


def _holds(start: Start, edit: Edit) -> bool:
    """Whether someone committed the edit out of the transcript's sight."""
    if start.repository is None:
        return False
    lines = start.repository.lines(f"{start.commit}:{start.path(edit.path)}")
    if lines is None or edit.change == "delete":
        return lines is None and edit.change == "delete"
    text = squeezed("".join(lines))
    if edit.added:
        return all(squeezed(line) in text for line in edit.added)
    return not edit.removed or not all(squeezed(line) in text for line in edit.removed)
