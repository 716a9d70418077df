"""The command that wrote a line which no edit shows. It counts only if its session also made the commit."""

import re

from sessionmem.answers.blame.makers import Maker
from sessionmem.answers.repository import Change, weight
from sessionmem.derive.work import Action, Commit, between, runners

_SUBSTITUTING = re.compile(r"\b(?:g?sed|perl) +(?:-\w+ +){0,20}-\w*i")


def writing(made: Maker, change: Change, text: str) -> tuple[Action, str] | None:
    """The command, and the rule that it meets."""
    session, commit = made.session, made.action
    if not isinstance(commit, Commit):
        return None
    if commit.via == "revert":
        return commit, "the session's `git revert` brought this line back"
    for edit in reversed(session.edits({change.path})):
        unseen = not edit.added and not edit.removed and edit.change in ("write", "update")
        if unseen and edit.committed_in == commit.ref:
            return edit, "the session's command wrote the file, and the session committed it"
    earlier = (one.place for one in session.work.commits if one.precedes(commit) and not one.replaced)
    since = max(earlier, default=(0, 0))
    for run in reversed(between(session.work.runs, since, commit.place)):
        given = [word for word in run.words[1:] if weight(word) > 1 and not word.startswith("-")]
        new = [word for word in given if _has(text, word) and not any(_has(old, word) for old in change.removed)]
        may_write = run.ok is not False and not run.name.startswith(("git ", "gh "))
        if new and may_write and not runners.recognise(run.words):
            return run, "the session gave the line's new value to a command, and then committed the result"
    fresh = _words(text) - _words(" ".join(change.removed)) if change.removed else set()
    commands = session.store.query().in_session(session.id).between(since[0], commit.event).of_kind("command").own()
    for event in commands.events("id reversed") if fresh else ():
        if event.ok is not False and _SUBSTITUTING.search(event.call) and fresh <= _words(event.call):
            action = Action(ref=event.ref, session=session.id, event=event.id, time=event.time)
            return action, "the session's substitution put in the line's new words, and the session committed it"
    return None


def _has(line: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w])", line))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
