"""What sessions show of their repository: its origin, commits, worktrees and long lines of its files.

Two sessions with one mark may be of one repository, which `grouping` decides. Marks are only ever added, and each rests
on one draft, so neither the order of the drafts nor their split into transactions matters.
"""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from sessionmem.importers.protocol import Draft, SessionDraft
from sessionmem.masking import mask
from sessionmem.store import projects, rows, schema
from sessionmem.store.database import LISTED, Database, listed
from sessionmem.store.reader import Store
from sessionmem.text import patches
from sessionmem.text.decoding import well_formed

_GIT = re.compile(r"\bgit\s")
_FOLDER_CHANGE = re.compile(
    r"""(?:(?:^\s*|[;&|(\n][^\S\n]*)(?:cd|pushd|Set-Location)|\bgit\s+-C)\s+("[^"]*"|'[^']*'|[^\s;&|)]+)"""
)
_ANOTHER_REPOSITORY = re.compile(
    r"\bgit\s+(?:clone|init|submodule|subtree)\b|--git-dir|GIT_DIR|\b(?:ssh|docker|kubectl) "
)
_TRANSFER = re.compile(r"\bgit\s+(?:-C\s+\S+\s+)?(?:push|pull|fetch)\b(?: +-\S+)*(?: +([A-Za-z\"'$./~]\S*))?")
_PEER = re.compile(r"^(?:To|From) (\S+)\r?$", re.MULTILINE)
_ORIGIN = re.compile(r"^origin\s+(\S+) \(fetch\)", re.MULTILINE)
_COMMIT = re.compile(
    r"^(?:\[[^\]\n]+ (?=\w+\])|(?:[*|] )*|commit )([0-9a-f]{7,40})(?:\]? (?:\([^)\n]*\) )?(.+)|\r?$)", re.MULTILINE
)
_LISTED_WORKTREE = re.compile(r"^(\S.*?)(?<! ) +[0-9a-f]{7,40} [\[(]", re.MULTILINE)
_ADDED_WORKTREE = re.compile(r"""\bworktree add(?: +-[bB] +\S+| +-\S+)* +["']?([^\s"';&|$]+)""")
_SHARED_FILES = re.compile(r"(?i)(?:^|/)(?:[._][\w-]+/|node_modules/|vendor/|(?:agents|claude)\.md$|licen[cs]e)|lock")
_LINE_START = " \t0123456789→+-"  # with a line's number, or its sign in a patch
_MOST_COMMITS, _MOST_LINES = 20, 8
_LONG_LINE, _SUBJECT = 40, 32  # characters
_MONTHS = 3  # for which a commit is taken to be one that a session may begin at

_HOLDERS = "FROM marks m CROSS JOIN sessions a ON a.id = m.session JOIN sessions b ON b.id = ?2 WHERE m.mark = ?1"
_IS_NEWLY_SHARED = f"""
SELECT NOT EXISTS (SELECT 1 {_HOLDERS} AND kind = ?3 AND a.id != ?2 AND a.own_project = b.own_project)
   AND EXISTS (SELECT 1 {_HOLDERS} AND a.own_project IS NOT b.own_project)"""
_HAS_TWIN = """SELECT 1 FROM sessions a JOIN sessions b USING (owner, cwd, own_project, project)
               WHERE a.id = ?1 AND b.id != ?1"""


class Kind(IntEnum):
    COMMIT = 0
    FOLDER = 1
    READ = 2
    WRITTEN = 3


class _Mark(NamedTuple):
    kind: Kind
    text: str
    file: str = ""


class GitRun(NamedTuple):
    session: str
    cwd: str | None
    text: str
    output: str
    ok: bool | None
    time: str | None


class LongLines(NamedTuple):
    """For each file, its longest lines, and whether each was written or only read."""

    session: str
    files: tuple[tuple[str, tuple[tuple[str, bool], ...]], ...]


Shown = GitRun | LongLines


def shown(draft: Draft) -> Shown | None:
    """The part of a draft that can give marks. Which it gives depends on the session's folder."""
    if draft.pending:
        return None
    if draft.kind == "command":
        is_git = "git" in draft.text and _GIT.search(draft.text)
        return GitRun(draft.session, draft.cwd, draft.text, draft.output, draft.ok, draft.time) if is_git else None
    if draft.files and draft.kind == "edit":
        return LongLines(draft.session, _patched_lines(draft.text))
    if draft.files and draft.name == "read" and draft.ok:
        return LongLines(draft.session, ((draft.files[0], _long_lines(draft.output, written="")),))
    return None


class Marks:
    """Collects one transaction's marks. `save` must be called before the commit."""

    def __init__(self, database: Database) -> None:
        self._database, self._execute = database, database.execute
        self._found: set[tuple[int, _Mark]] = set()
        self._described: set[int] = set()
        self._folders: dict[int, str] = {}

    def describe(self, session: int, draft: SessionDraft) -> None:
        if draft.cwd or draft.repository or draft.project:
            self._described.add(session)
            self._folders.pop(session, None)
        if draft.cwd:
            self._found.add((session, _Mark(Kind.FOLDER, _checkout(draft.cwd))))
        if draft.commit:
            self._found.update((session, mark) for mark in _commit(draft.commit, "", draft.started, _MONTHS))

    def add(self, session: int, seen: Shown) -> None:
        if not (folder := self._folder(session)):
            return
        if isinstance(seen, LongLines):
            self._found.update((session, mark) for mark in _lines(seen, folder))
        elif _stays_in(folder, seen):
            self._found.update((session, mark) for mark in _printed(seen, folder))
            if remote := _origin(seen):
                sql = "UPDATE sessions SET shown_remote = ?1 WHERE id = ?2 AND coalesce(shown_remote > ?1, 1)"
                self._described.update([session] if self._execute(sql, (remote, session)).rowcount else [])

    def save(self) -> None:
        """Store the marks, and say whether the sessions must be grouped again."""
        is_due = sum(map(self._name, self._described)) > 0
        for session, mark in self._found:
            row = (rows.digest(_bytes(mark.text)), session, mark.kind, crc32(_bytes(mark.file)))
            is_new = self._execute("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)", row).rowcount
            is_due = is_due or bool(is_new and self._database.number(_IS_NEWLY_SHARED, *row[:3]))
        if is_due:
            self._database.set(schema.GROUPED, "")

    def _folder(self, session: int) -> str:
        if session not in self._folders:
            (cwd,) = self._execute("SELECT cwd FROM sessions WHERE id = ?", (session,)).fetchone()
            self._folders[session] = projects.folder_key(cwd) if cwd else ""
        return self._folders[session]

    def _name(self, session: int) -> bool:
        """Give the session its own project, which stands until it is grouped. Returns whether that is due.

        It is not for one more session in a known folder, if its project is called as the session would call it.
        """
        sql = "SELECT repository, shown_remote, given_project, cwd, own_project FROM sessions WHERE id = ?"
        repository, shown, given, cwd, before = self._execute(sql, (session,)).fetchone()
        remote = repository if repository and projects.is_remote(repository) else shown
        own = remote or repository or given or (cwd and projects.of_folder(cwd))
        self._execute("UPDATE sessions SET own_project = ?1, project = ?1 WHERE id = ?2", (own, session))
        return own != given and (before not in (None, own) or not self._database.number(_HAS_TWIN, session))


def projects_showing(store: Store, commits: Iterable[tuple[str, str]]) -> set[str]:
    """The projects whose sessions showed any of the commits, each given by its hash and subject."""
    marks = (mark for name, subject in commits for mark in _commit(name, subject, None, 0))
    sql = f"SELECT DISTINCT project FROM marks CROSS JOIN sessions ON id = session WHERE mark {LISTED} AND owner = ?"
    found = store.database.execute(sql, (listed(rows.digest(_bytes(mark.text)) for mark in marks), store.owner))
    return {project for (project,) in found if project}


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@lru_cache(maxsize=256)
def _checkout(folder: str) -> str:
    return projects.folder_key(projects.of_folder(folder))


def _under(folder: str, path: str) -> str:
    if path.startswith("~/") and folder.endswith(path[1:].rstrip("/")):
        return folder
    return projects.folder_key(path if re.match(r"[/\\~$]|\w:", path) else f"{folder}/{path}")


def _stays_in(folder: str, run: GitRun) -> bool:
    """Whether all of a command line ran in the session's own checkout. Even a subfolder may be another repository."""
    start = projects.folder_key(run.cwd) if run.cwd else folder
    visited = [_under(start, path.strip("\"'")) for path in _FOLDER_CHANGE.findall(run.text)]
    places = visited if _FOLDER_CHANGE.match(run.text) else [start, *visited]
    return {*map(_checkout, places)} == {_checkout(folder)} and not _ANOTHER_REPOSITORY.search(run.text)


def _origin(run: GitRun) -> str | None:
    """The remote that git printed for `origin`, or for a transfer that names none."""
    asked = set(_TRANSFER.findall(run.text))
    shown = _ORIGIN.search(run.output) or (_PEER.search(run.output) if asked and asked <= {"", "origin"} else None)
    remote = mask(well_formed(projects.of_remote(shown[1]))) if shown else ""
    return remote if projects.is_remote(remote) else None


def _printed(run: GitRun, folder: str) -> Iterator[_Mark]:
    if re.search(r"\b(?:log|commit|show|rev-parse)\b", run.text):
        for place, (name, subject) in enumerate(_COMMIT.findall(run.output)[:_MOST_COMMITS]):
            yield from _commit(name, subject, run.time, months=int(place == 0 or "commit" in run.text))
    if "worktree" in run.text:
        added = _ADDED_WORKTREE.findall(run.text) if run.ok else []
        for path in (*added, *_LISTED_WORKTREE.findall(run.output)):
            yield _Mark(Kind.FOLDER, _checkout(_under(folder, path)))


def _commit(name: str, subject: str, time: str | None, months: int) -> Iterator[_Mark]:
    """Seven digits alone would meet by chance in a large archive, so they go with the subject or with the month."""
    if len(set(name)) == 1 or name.isdigit():
        return
    if len(name) >= 40:
        yield _Mark(Kind.COMMIT, name)
    if subject:
        yield _Mark(Kind.COMMIT, f"{name[:7]} {subject[:_SUBJECT].strip()}")
    if time and (date := re.match(r"(\d+)-(\d+)", time)):
        yield from (_Mark(Kind.COMMIT, f"{name[:7]}@{int(date[1]) * 12 + int(date[2]) - ago}") for ago in range(months))


@lru_cache(maxsize=4)  # An edit is drafted again for each of its records.
def _patched_lines(patch: str) -> tuple[tuple[str, tuple[tuple[str, bool], ...]], ...]:
    return tuple((file.path, _long_lines(file.body, written="+")) for file in patches.parse(patch))


def _long_lines(text: str, written: str) -> tuple[tuple[str, bool], ...]:
    longest = sorted(text.split("\n"), key=len, reverse=True)[:_MOST_LINES]
    bare = ((line.lstrip(_LINE_START).rstrip(), line[:1] == written) for line in longest)
    return tuple(line for line in bare if len(line[0]) >= _LONG_LINE)


def _lines(seen: LongLines, folder: str) -> Iterator[_Mark]:
    """The marks of the files in the folder, but for such files as many repositories share."""
    for path, lines in seen.files:
        inside = _under(folder, path).removeprefix(f"{folder}/")
        if not re.match(r"[/~$]|\w:", inside) and not _SHARED_FILES.search(inside):
            file = "/".join(inside.lower().split("/")[-2:])
            yield from (_Mark(Kind.WRITTEN if is_new else Kind.READ, f"{file} {line}", file) for line, is_new in lines)
