"""`blame`: the session behind a commit or a line, found after the fact from transcripts and read-only git."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.blame import commands, edits, trailers
from sessionmem.answers.blame.credit import Credit
from sessionmem.answers.blame.makers import Makers, request_number
from sessionmem.answers.blame.places import Place, before_formatting, last_change
from sessionmem.answers.blame.sessions import SINGULAR_SUBJECT, Kinship, seconds, sessions_for
from sessionmem.answers.blame.text import ChangedFile
from sessionmem.answers.provenance import read_provenance
from sessionmem.answers.repository import Repository, Revision, weight
from sessionmem.answers.trace.answer import decision_for
from sessionmem.answers.trace.story import Decision
from sessionmem.derive.dialogue import Dialogue
from sessionmem.derive.work import Action, Commit, is_prose, is_test
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.masking import mask
from sessionmem.model import Event, Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text.passages import passage
from sessionmem.times import iso

_MOST_EVIDENCE = 8
_MOST_LEADS = 3
_MOST_LAYOUTS = 3  # that a line is followed back through
_LONGEST_REVIEW = 30 * 86_400  # seconds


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
    contributors: tuple[str, ...] = ()  # whose edits are in it, the largest share first; then whom its message names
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
        self.named = trailers.named_sessions(repository, revision, self.provenance.sessions)
        self.sessions = list(sessions_for(self.provenance, repository, revision, self.named))
        self.named += self._sharing_a_trailer()
        self.files = {
            change.path: ChangedFile(change, repository.text_after(revision, change))
            for change in revision.changes
            if any(session.edits({change.path, change.old_path}) for session in self.sessions)
        }
        matches = edits.matches(repository, revision, list(self.files.values()), self.sessions)
        self.maker = next(iter(Makers(repository, revision, self.sessions, matches)), None) if revision.hash else None
        self.credit = Credit(revision, matches, [*self.named, *([self.maker.session.id] if self.maker else [])])

    def _sharing_a_trailer(self) -> list[str]:
        """A link to a session on the web names no transcript, but the session that it stands for typed it."""
        typists = (
            {one.id for one in self.sessions for commit in one.work.commits if value in commit.message}
            for value in trailers.session_trailers(self.revision)
        )
        return [name for names in typists if len(names) == 1 for name in names]

    def squashed(self) -> list[Commit]:
        """The sessions' commits that a forge squashed into it, and whose changes no edit shows."""
        revision, number = self.revision, request_number(self.revision)
        return [
            commit
            for session in self.sessions
            if number and revision.changes and session.kinship is Kinship.OURS
            for commit in session.work.commits
            if not commit.files and commit.subject in revision.subjects and commit.time
            if 0 <= revision.committed - seconds(commit.time) < _LONGEST_REVIEW
            if commit.pull == f"#{number}" or weight(commit.subject) >= SINGULAR_SUBJECT
        ]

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
        own = [edit for one in self.sessions if one.kinship is Kinship.OURS for edit in one.edits(files)]
        earlier = [edit for edit in own if edit.time and seconds(edit.time) <= self.revision.committed]
        return [*sorted(earlier, key=lambda edit: edit.time or "", reverse=True)[:_MOST_LEADS]]


def _commit(blamed: _Blamed, target: str) -> Blame:
    by_edit, shares = blamed.credit.shares, Counter[str]()
    for match, share in by_edit.items():
        shares[match.session.id] += share
    # Tests and documentation come last, since the reason for a change is found at its code.
    order = sorted(by_edit, key=lambda m: (is_test(m.edit.path) or is_prose(m.edit.path), -by_edit[m]))
    squashed = blamed.squashed()
    shown: list[Action] = [*(match.edit for match in order), *squashed]
    if made := blamed.maker:
        who, rule, shown = made.session.id, made.rule, [made.action, *shown]
    elif shown:
        held = "edits" if order else "commits"
        who, rule = None, f"no session ran the command that made it, but it holds their {held}"
    elif blamed.named:
        who, rule = None, "a trailer names the session, though none of its edits is seen in it"
    elif len(blamed.revision.parents) > 1:
        who, rule = None, "no session's command made this merge; blame the commits that it brings in"
    else:
        who, rule = None, "no session's command made it, and no session's edit is in it"
    contributors = [*(name for name, _ in shares.most_common()), *(one.session for one in squashed), *blamed.named]
    return replace(blamed.answer(target, who, rule, shown), contributors=tuple(dict.fromkeys(contributors)))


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
    text, found = lines[number - 1], None
    place: Place | None = last_change(repository, path, lines, number - 1)
    tried: list[_Blamed] = []
    while place and len(tried) < _MOST_LAYOUTS:
        tried.append(blamed := _Blamed(workspace, repository, place.revision))
        found = _writer(blamed, place, text)
        place = None if found else before_formatting(repository, place)
    if not found:
        rule = "no session's edit wrote this line" + (", though a session committed it" if tried[0].maker else "")
        return tried[0].answer(target, None, rule, [], text)
    writer, rule = found
    committing = [blamed.maker.action] if blamed.maker else []
    result = blamed.answer(target, writer.session, rule, [writer, *committing], text)
    return replace(result, contributors=(writer.session,))


def _writer(blamed: _Blamed, place: Place, text: str) -> tuple[Action, str] | None:
    file = blamed.files.get(place.path)
    if file and place.offset < len(file.lines) and (match := blamed.credit.of_line(file, place.offset)):
        return match.edit, "the session's edit wrote this line"
    return commands.writing(blamed.maker, place.change, text) if blamed.maker and place.change else None
