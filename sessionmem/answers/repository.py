"""Reading a git repository and its working tree. Nothing here writes, locks, fetches or runs a configured program."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sessionmem.derive.work import Edit, is_outside
from sessionmem.errors import InputError, NotFoundError
from sessionmem.text import patches

_SETTINGS = (
    "core.fsmonitor=false", "core.quotePath=false", "log.showSignature=false", "log.showRoot=true", "color.ui=false",
    "protocol.allow=never", "i18n.logOutputEncoding=UTF-8", "diff.relative=false", "diff.interHunkContext=0",
)  # fmt: skip
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
_REDIRECTING = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_DIFF_OPTS"})
_LOG = (
    "log", "--format=%x00%H%x00%P%x00%an%x00%at%x00%ct%x00%s%x00%b%x00", "--patch", "--unified=0", "--find-renames",
    "--no-ext-diff", "--no-textconv", "--no-follow", "--submodule=short",
    "--src-prefix=a://", "--dst-prefix=b://",  # With `b/`, a folder called "plan b" would be taken for the second path.
)  # fmt: skip
_FIELDS = 8
_MOST_ANCESTORS = 2000
_MOST_RECENT = 5
_LARGEST_FILE = 8_000_000


class Change(Struct, frozen=True):
    """What a commit did to one file."""

    path: str
    old_path: str  # the same, unless it was renamed
    status: Literal["added", "deleted", "changed"]
    hunks: tuple[tuple[str, ...], ...]  # the lines added in each place
    removed: tuple[str, ...]
    starts: tuple[int, ...]  # how many lines of the new file lie before each hunk

    @property
    def places(self) -> list[range]:
        return [range(start, start + len(hunk)) for start, hunk in zip(self.starts, self.hunks, strict=True)]

    @property
    def added(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk]


class Revision(Struct, frozen=True):
    """A commit in the repository. Times are epoch seconds. A merge has no changes of its own."""

    hash: str
    parents: tuple[str, ...]
    author: str
    authored: int
    committed: int
    subject: str
    body: str
    changes: tuple[Change, ...]

    @property
    def subjects(self) -> list[str]:
        """Its own, also without a pull request's number, and those that a squash lists."""
        return [self.subject, re.sub(r" \(#\d+\)$", "", self.subject), *re.findall(r"(?m)^\* (.*\S)", self.body)]

    @property
    def stat(self) -> tuple[int, int, int]:
        """Files, insertions and deletions."""
        return len(self.changes), sum(len(c.added) for c in self.changes), sum(len(c.removed) for c in self.changes)


class Repository:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        """Open the repository that holds `folder`. Raises `InputError` if there is none, or no git."""
        self.top = Path(folder).expanduser()
        if not self.top.is_dir():
            raise InputError(f"{folder} is not a folder. Name the repository with --repo.")
        try:
            self.top = Path(self._git("rev-parse", "--show-toplevel").rstrip("\n")).resolve()
        except _GitError as error:
            raise InputError(
                f"{self.top.resolve()} is not in a git working tree ({error.reason}). Name one with --repo."
            ) from None

    def remotes(self) -> list[str]:
        return [line.split()[1] for line in self._git("remote", "-v").splitlines() if len(line.split()) > 1]

    def known(self, names: Iterable[str]) -> set[str]:
        """Those of the hashes that name a commit here."""
        asked = [name for name in dict.fromkeys(names) if re.fullmatch(r"[0-9a-f]{7,64}", name)]
        answers = self._git("cat-file", "--batch-check", stdin="".join(f"{name}\n" for name in asked)).splitlines()
        return {name for name, answer in zip(asked, answers, strict=False) if " commit " in answer}

    def revision(self, name: str, *, whole_merge: bool = False) -> Revision | None:
        """The commit that a hash, branch, tag or expression such as `HEAD~2` names.

        With `whole_merge`, a merge has all that it changes in its first parent.
        """
        found = self.resolve(name)
        merges = ("-m", "--first-parent") if whole_merge else ()
        return next(_revisions(self._git(*_LOG, *merges, "-1", found, "--")), None) if found else None

    def resolve(self, name: str) -> str | None:
        """The whole hash of the commit that it names."""
        found = self._if_there("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}").strip()
        return found if found.isalnum() else None

    def commit_called(self, subject: str, since: float, until: float) -> str | None:
        """The first commit with this subject that was made between two times."""
        limits = (f"--max-age={int(since)}", f"--min-age={int(until)}")
        log = self._if_there("log", "--all", "--reflog", "--reverse", "--format=%H %s", *limits, "--")
        return next((name for name, own in re.findall(r"(?m)^(\w+) (.*)", log) if own == subject), None)

    def commits_before(self, time: float, branch: str | None = None) -> list[str]:
        """The last commits that a branch had by then, or that any had, the newest first."""
        starts = ("--end-of-options", branch) if branch else ("--branches", "--remotes", "--tags", "HEAD")
        return self._if_there(
            "rev-list", f"--min-age={int(time)}", f"--max-count={_MOST_RECENT}", *starts, "--"
        ).split()

    def head_at(self, time: float) -> str | None:
        """What was checked out then, if the reflog reaches back so far."""
        log = self._if_there("log", "--walk-reflogs", "--date=unix", "--format=%H %gd", "HEAD", "--")
        return next((name for name, at in re.findall(r"(?m)^(\w+) HEAD@\{(\d+)\}", log) if int(at) < time), None)

    def changed(self, earlier: str, later: str) -> list[str]:
        return self._git("diff-tree", "-r", "-z", "--name-only", "--no-renames", earlier, later).split("\0")[:-1]

    def blob(self, commit: str, path: str) -> tuple[str, bytes] | None:
        """The mode and the bytes of what a commit has at a path. What is no file has no bytes."""
        entry = self._git("ls-tree", "-z", commit, "--", path).split(maxsplit=3)
        return (entry[0], self._bytes("cat-file", "blob", entry[2]) if entry[1] == "blob" else b"") if entry else None

    def git_folder(self) -> Path:
        """Where its commits are kept, which for a worktree is outside `top`."""
        return (self.top / self._git("rev-parse", "--git-common-dir").rstrip("\n")).resolve()

    def history(self, start: str) -> list[tuple[str, str]]:
        """The hashes and subjects of the latest commits at or behind `start`."""
        log = self._if_there("log", "--format=%H %s", f"--max-count={_MOST_ANCESTORS}", start, "--")
        return re.findall(r"(?m)^(\w+) (.*)", log)

    def was_rebased(self, revision: Revision) -> bool:
        """Whether it lies on a commit that did not exist when it was first made."""
        time = self._if_there("log", "-1", "--format=%ct", revision.parents[0], "--") if revision.parents else ""
        return int(time or 0) > revision.authored

    def refs(self, pattern: str) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname)", pattern).split()

    def files(self, tree: str) -> list[str]:
        """The paths in a commit, or in a folder of one; none if there is no such thing."""
        return self._if_there("ls-tree", "-r", "-z", "--name-only", tree).split("\0")[:-1]

    def ancestors(self, starts: Sequence[str], paths: Iterable[str], since: float) -> list[Revision]:
        """The commits since then, at or behind `starts`, with what they did to these files."""
        names = sorted(set(paths))
        if not starts or not names:
            return []
        request = "\n".join([*starts, "--", *names]) + "\n"
        limits = (f"--max-count={_MOST_ANCESTORS}", f"--max-age={max(int(since), 0)}")
        return list(_revisions(self._git(*_LOG, *limits, "--stdin", stdin=request)))

    def is_ancestor(self, earlier: str, later: str) -> bool:
        try:
            self._git("merge-base", "--is-ancestor", earlier, later)
        except _GitError:
            return False
        return True

    def lines(self, place: str) -> list[str] | None:
        """The file that `COMMIT:PATH` names; None if the commit has no such file."""
        try:
            return _split(self._git("cat-file", "blob", place))
        except _GitError:
            return None

    def text_after(self, revision: Revision, change: Change) -> list[str]:
        """The file as the change left it. What is not committed is read from the disk."""
        if change.status == "added":
            return change.added
        return (
            (self.lines(f"{revision.hash}:{change.path}") or []) if revision.hash else self.working_lines(change.path)
        )

    def working_lines(self, path: str) -> list[str]:
        """A file as it is on disk. Git is not asked, because it would run the file's filters."""
        if (text := _read(self.top / path)) is None:
            raise NotFoundError(f"There is no readable file {path} in {self.top}. Give a path from there.")
        return _split(text)

    def origin(self, start: str, path: str, line: int) -> tuple[str, str, int]:
        """The commit at or behind `start` that last changed more than a line's spacing, with its path and line."""
        answer = self._git("blame", "--porcelain", "-w", "--no-textconv", f"-L{line},{line}", start, "--", path)
        name, (commit, number, _) = re.search(r"(?m)^filename (.+)$", answer), answer.split(" ", 2)
        return commit, patches.unquoted(name[1]) if name else path, int(number)

    def _if_there(self, *arguments: str) -> str:
        """Nothing if git lacks what is asked for, as in a shallow clone or before the first commit."""
        try:
            return self._git(*arguments)
        except _GitError:
            return ""

    def _git(self, *arguments: str, stdin: str = "") -> str:
        return self._bytes(*arguments, stdin=stdin).decode(errors="replace")

    def _bytes(self, *arguments: str, stdin: str = "") -> bytes:
        command, environment = git_line(str(self.top), *arguments)
        try:
            done = subprocess.run(
                command,
                input=stdin.encode(errors="replace"),
                capture_output=True,
                env=environment,
                check=False,
            )
        except FileNotFoundError:
            raise InputError("git is not installed, or not on the PATH. It is needed to read commits.") from None
        if done.returncode:
            raise _GitError(arguments[0], self.top, done.stderr.decode(errors="replace"))
        return done.stdout


def git_line(folder: str, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment with which git only reads."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING} | _ENVIRONMENT
    return ["git", "--no-pager", "-C", folder, *settings, *arguments], environment


class _GitError(InputError):
    def __init__(self, verb: str, folder: Path, complaint: str) -> None:
        self.reason = complaint.strip().partition("\n")[0].removeprefix("fatal: ")
        super().__init__(f"git {verb} failed in {folder}: {self.reason}. Check the repository with `git fsck`.")


def _split(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode(errors="replace") if path.is_file() else None
    except (OSError, ValueError):
        return None


def _revisions(log: str) -> Iterator[Revision]:
    for entry in re.split(r"(?m)^\x00(?=[0-9a-f]{40,64}\x00)", log)[1:]:
        name, parents, author, authored, committed, subject, body, patch = entry.split("\0", _FIELDS - 1)
        changes = tuple(map(_change, patches.parse_unified(patch)))
        times = int(authored or 0), int(committed or 0)
        yield Revision(name, tuple(parents.split()), author, *times, subject, body, changes)


def _change(file: patches.FilePatch) -> Change:
    return Change(
        path=file.moved_to or file.path,
        old_path=file.path,
        status="added" if file.action == "add" else "deleted" if file.action == "delete" else "changed",
        hunks=tuple(map(tuple, file.hunks("+"))),
        removed=tuple(file.lines("-")),
        starts=tuple(int(start) - 1 for start in re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,[1-9]\d*)? @@", file.body)),
    )


def squeezed(line: str) -> str:
    """A line without its spacing, which formatters change."""
    return "".join(line.split())


def weight(line: str) -> int:
    """How much a line says: `});` nothing, `return None` little."""
    return sum(map(str.isalnum, line))


class ChangeStatus(Struct, frozen=True):
    """Whether a change is in the working tree today. This is read from the files, not from a transcript."""

    state: Literal["present", "partly", "gone"]
    found: int  # of the lines that it added and the files that it deleted, how many are still so
    total: int
    folder: str
    summary: str


def change_status(folder: str, edits: Sequence[Edit]) -> ChangeStatus | None:
    """What is left of the edits under `folder`. None if it is not on this machine, or the edits show no lines."""
    root = Path(folder)
    if folder.startswith(("\\\\", "//")) or not (root.is_absolute() and os.path.isdir(root)):
        return None
    wanted: dict[str, set[str] | None] = {}  # None for a file that was deleted
    for edit in edits:
        if is_outside(edit.path) or ".." in edit.path.split("/"):
            continue
        kept = wanted.pop(edit.source or "", None) if edit.change == "move" else wanted.get(edit.path)
        gone = set(map(squeezed, edit.removed))
        kept = {line for line in kept or () if not (any(g in line for g in gone) if edit.partial else line in gone)}
        added = {squeezed(line) for line in edit.added if weight(line) > 1}
        wanted[edit.path] = None if edit.change == "delete" else added if edit.change == "write" else kept | added
    results = [result for path, lines in wanted.items() for result in _still_there(root, path, lines)]
    if not results:
        return None
    found, total = sum(results), len(results)
    if found == total:
        return ChangeStatus("present", found, total, folder, f"The change is still there in {folder}.")
    if not found:
        return ChangeStatus("gone", found, total, folder, f"The change is no longer there in {folder}.")
    return ChangeStatus("partly", found, total, folder, f"{found} of its {total} lines are still there in {folder}.")


def _still_there(root: Path, path: str, lines: set[str] | None) -> list[bool]:
    file = root / path
    if lines is None:
        return [not os.path.lexists(file)]
    if os.path.isfile(file) and os.path.getsize(file) > _LARGEST_FILE:
        return []
    text = squeezed(_read(file) or "")
    return [line in text for line in lines]
