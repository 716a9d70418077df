"""`blame`: the session behind a commit or a line, found after the fact from transcripts and read-only git."""

import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.blame.credit import MatchedEdit, Writers, makers
from sessionmem.answers.blame.sessions import seconds, sessions_for
from sessionmem.answers.provenance import read_provenance
from sessionmem.answers.repository import Change, Repository, Revision, squeezed, weight
from sessionmem.answers.trace.answer import decision_for
from sessionmem.answers.trace.story import Decision
from sessionmem.derive.dialogue import Dialogue
from sessionmem.derive.work import Action, Commit, between, is_prose, is_test, runners
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.masking import mask
from sessionmem.model import Event, Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text.passages import passage
from sessionmem.times import iso

_MOST_EVIDENCE = 8
_MOST_LEADS = 3


class GitCommit(Struct, frozen=True):
    """A commit as the repository has it. `session` ran the command that made it."""

    hash: str
    author: str
    time: str | None
    subject: str
    session: str | None


class Blame(Result, frozen=True, kw_only=True):
    """Who made a commit, or wrote a line. `session` is null if no archived session is shown to have."""

    target: str
    session: str | None
    contributors: tuple[str, ...] = ()  # the sessions whose edits are in it, the largest share first
    evidence: tuple[Event, ...] = ()
    rule: str  # what the answer rests on
    commit: GitCommit | None = None  # null for a line that is not committed
    line: str | None = None
    request: Event | None = None  # what the user had asked for
    decision: Decision | None = None
    leads: tuple[Event, ...] = ()  # without any credit: earlier edits of the same files, which prove nothing


def blame(workspace: Workspace, target: str, repo: str | os.PathLike[str] = ".") -> Blame:
    """Blame `FILE:LINE`, or any name that git has for a commit."""
    target = target.strip()
    if not target or "\0" in target:
        raise UsageError("Give a commit, or a line as FILE:LINE.")
    repository = Repository(repo)
    if place := re.fullmatch(r"(.+?):(\d+)(?::\d+)?", target):
        return _line(workspace, repository, target, _inside(repository, Path(repo), place[1]), int(place[2]))
    if revision := repository.revision(target):
        return _commit(_Blamed(workspace, repository, revision), target)
    if (Path(repo) / target).is_file():
        raise UsageError(f"Give a line of the file, as in {target}:1, or run `sessionmem trace {target}`.")
    raise NotFoundError(f"{repository.top} has no commit {target!r}. Fetch it, or name another repository with --repo.")


class _Blamed:
    """One revision, and what the archive holds on it."""

    def __init__(self, workspace: Workspace, repository: Repository, revision: Revision) -> None:
        self.provenance, self.revision = read_provenance(workspace), revision
        self.sessions = sessions_for(self.provenance, repository, revision)
        self.writers = Writers(repository, revision, self.sessions)
        self.maker = next(makers(self.sessions, self.writers), None) if revision.hash else None

    def answer(self, target: str, who: str | None, rule: str, shown: list[Action], line: str | None = None) -> Blame:
        """The result. The request and the decision are those behind the first action that is no commit."""
        revision = self.revision
        made_by = self.maker.session.id if self.maker else None
        commit = GitCommit(revision.hash, revision.author, iso(revision.authored), mask(revision.subject), made_by)
        focus = next((action for action in shown if not isinstance(action, Commit)), next(iter(shown), None))
        return Blame(
            target=target,
            session=who,
            evidence=self._cite(shown[:_MOST_EVIDENCE], line or ""),
            rule=rule,
            commit=commit if revision.hash else None,
            line=None if line is None else mask(line),
            request=self._request(focus) if focus else None,
            decision=decision_for(self.provenance, focus.ref) if focus else None,
            leads=() if shown else self._cite(self._leads(), line or ""),
        )

    def _cite(self, actions: Sequence[Action], about: str) -> tuple[Event, ...]:
        events = self.provenance.store.events_by_id(action.event for action in actions)
        return tuple(events[id].cite(passage(events[id].text, about)) for id in dict.fromkeys(a.event for a in actions))

    def _request(self, action: Action) -> Event | None:
        store = self.provenance.store
        episode = store.events_by_id([action.event])[action.event].episode
        dialogue = derived.dialogue if (derived := self.provenance.episode(episode)) else Dialogue()
        asked = dialogue.goal or next((quote for quote in dialogue.requests if quote.event < action.event), None)
        if asked and (event := store.event(asked.ref)):
            return event.cite(asked.text)
        tasks = (event for event in store.episode_events(episode) if (event.kind, event.name) == ("context", "task"))
        return next((task.cite(passage(task.text, "")) for task in tasks), None)  # A subagent is asked by its parent.

    def _leads(self) -> list[Action]:
        files = {change.path for change in self.revision.changes}
        edits = [edit for session in self.sessions for edit in session.edits(files)]
        earlier = [edit for edit in edits if edit.time and seconds(edit.time) <= self.revision.committed]
        return [*sorted(earlier, key=lambda edit: edit.time or "", reverse=True)[:_MOST_LEADS]]


def _commit(blamed: _Blamed, target: str) -> Blame:
    matches = sorted(blamed.writers.matches, key=_share, reverse=True)
    shares = Counter[str]()
    for match in matches:
        shares[match.edit.session] += _share(match)
    # Tests and documentation come last, since the reason for a change is found at its code.
    edits: list[Action] = [*sorted((m.edit for m in matches), key=lambda e: is_test(e.path) or is_prose(e.path))]
    if made := blamed.maker:
        result = blamed.answer(target, made.session.id, made.rule, [made.action, *edits])
    elif matches:
        result = blamed.answer(target, None, "no session ran the command that made it, but it holds their edits", edits)
    else:
        result = blamed.answer(target, None, "no session's command made it, and no session's edit is in it", [])
    return replace(result, contributors=tuple(session for session, _ in shares.most_common()))


def _share(match: MatchedEdit) -> int:
    return sum(map(weight, match.lines))


def _inside(repository: Repository, start: Path, name: str) -> str:
    """A file's path from the top of the repository. It may be given from `start` or from the top."""
    for base in (start.expanduser(), repository.top):
        file = base / name
        file = file.parent.resolve() / file.name
        if os.path.lexists(file):
            if not file.is_relative_to(repository.top):
                raise UsageError(f"{name} lies outside {repository.top}. Name its repository with --repo.")
            return file.relative_to(repository.top).as_posix()
    raise NotFoundError(f"There is no file {name} in {repository.top}. For a deleted file, blame the commit.")


def _line(workspace: Workspace, repository: Repository, target: str, path: str, number: int) -> Blame:
    lines = repository.working_lines(path)
    if not 1 <= number <= len(lines):
        raise UsageError(f"{path} has {len(lines)} lines, so there is no line {number}.")
    text = lines[number - 1]
    revision, path = _last_change(repository, path, lines, number - 1)
    blamed = _Blamed(workspace, repository, revision)
    committing: list[Action] = [blamed.maker.action] if blamed.maker else []
    change = next((change for change in revision.changes if change.path == path), None)
    match = _writer(blamed.writers, change, text, lines[max(number - 2, 0) : number + 1]) if change else None
    found = (match.edit, "the session's edit wrote this line") if match else change and _generator(blamed, change, text)
    if not found:
        rule = "no session's edit wrote this line" + (", though a session committed it" if blamed.maker else "")
        return blamed.answer(target, None, rule, [], text)
    writer, rule = found
    result = blamed.answer(target, writer.session, rule, [writer, *committing], text)
    return replace(result, contributors=(writer.session,))


def _writer(writers: Writers, change: Change, text: str, around: list[str]) -> MatchedEdit | None:
    """The edit that wrote the line. A blank one belongs to the edit that wrote the lines on both sides of it."""
    if text.strip():
        return writers.of_line(change.path, text)
    sides = [writers.of_line(change.path, line) for line in around if line.strip()]
    return sides[0] if sides and all(side and sides[0] and side.edit is sides[0].edit for side in sides) else None


def _last_change(repository: Repository, path: str, lines: list[str], index: int) -> tuple[Revision, str]:
    """The commit that last changed a line, and the file's path in it. What is not committed has an empty hash."""
    head = repository.revision("HEAD")
    committed = repository.lines(head.hash, path) if head else None
    old = committed or []
    blocks = SequenceMatcher(None, [*map(squeezed, old)], [*map(squeezed, lines)]).get_opcodes()
    for tag, start, _, first, stop in blocks:
        if tag == "equal" and first <= index < stop:
            name, earlier_path = repository.origin(path, start + index - first + 1)
            if revision := repository.revision(name):
                return revision, earlier_path
    changed = [block for block in blocks if block[0] != "equal"]
    change = Change(
        path,
        path,
        "added" if committed is None else "changed",
        tuple(tuple(lines[first:stop]) for *_, first, stop in changed),
        tuple(line for _, start, end, *_ in changed for line in old[start:end]),
    )
    now = int(time.time())
    return Revision("", (head.hash,) if head else (), "", now, now, "", (change,)), path


def _generator(blamed: _Blamed, change: Change, text: str) -> tuple[Action, str] | None:
    """The command that wrote a line which no edit shows. It counts only if its session also made the commit."""
    made = blamed.maker
    if made is None or not isinstance(made.action, Commit):
        return None
    if made.action.via == "revert":
        return made.action, "the session's `git revert` brought this line back"
    for edit in reversed(made.session.edits({change.path})):
        unseen = not edit.added and not edit.removed and edit.change in ("write", "update")
        if unseen and edit.committed_in == made.action.ref:
            return edit, "the session's command wrote the file, and the session committed it"
    work = made.session.work
    before = max((commit.place for commit in work.commits if commit.precedes(made.action)), default=(0, 0))
    for run in reversed(between(work.runs, before, made.action.place)):
        given = [word for word in run.words[1:] if weight(word) > 1 and not word.startswith("-")]
        new = [word for word in given if _has(text, word) and not any(_has(old, word) for old in change.removed)]
        may_write = run.ok is not False and not run.name.startswith(("git ", "gh "))
        if new and may_write and not runners.recognise(run.words):
            return run, "the session gave the line's new value to a command, and then committed the result"
    return None


def _has(line: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w])", line))
