"""What an attempt was: its commits' subjects, the agent's report after the edits, and the files.

What was said before the edits may never have been done. Where it is quoted, it is marked as such.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from msgspec.structs import replace

from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.experience import Citation, wording
from sessionmem.derive.experience.rounds import Round, is_focused
from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.work import Edit, between, is_prose, is_test, topic_of
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_LONGEST = 560
_SHARE = 0.5  # of a sentence's words that the edits must hold
_NEARBY_RUNS = 6  # commands after the last edit. After more, the closing words may be about those
_BRIEF = 5  # words of a sentence that needs the one before it, or sentences of a message
_SUMMARY = 8  # sentences of a closing message. Later ones are details
_DONE = cues.Cue(
    r"""(?:^|\S+ ?[—:-] |(?:i|i'?ve|i have|also) )(?:\w{2,}[^e ]ed|split|made|rewrote)
    (?<=\w )now|(?<=' )now|ahora|agora|maintenant|désormais|jetzt|теперь""",
    "现在|現在|改為|改为|改成|ました",
)
"""Words with which a change is reported, unlike a finding or an aside."""
_DONE_WITHIN = 70  # characters from the sentence's start
_NOT_DONE = re.compile(r"(?i)\b(?:(?:did|have|is|was)(?:n['’]t| not)|(?:not|never) \w+ed|could|would|you['’]ll)\b")
_OPTION = re.compile(r"^(?:[-*] )?\**\(?[1-9a-fA-F][.)]\** +(.+)", re.MULTILINE)


def commits(task: Task, edits: Sequence[Edit]) -> list[Citation]:
    """The subjects of the commits that took the edits. One that also took another task's code may be about that."""
    committed = {edit.committed_in for edit in edits}
    taking = (commit for commit in between(task.work.commits, (task.start, -1)) if commit.ref in committed)
    return [Citation(c.ref, c.subject) for c in taking if c.subject and c.via == "commit" and task.fills(c)]


def changes(edits: Sequence[Edit]) -> list[Edit]:
    """The edits without documents and tests, unless those are all."""
    code = [edit for edit in edits if not is_prose(edit.path)] or [*edits]
    return [edit for edit in code if not is_test(edit.path)] or code


class Approach:
    """The words for some rounds. `problem` is the ref of the request that set the task."""

    def __init__(self, task: Task, rounds: Sequence[Round], problem: str) -> None:
        self._task, self._first, self._problem = task, rounds[0], problem
        self._changes = changes([edit for one in rounds for edit in one.edits])
        self._about = topic_of(replace(edit, path=PurePosixPath(edit.path).stem) for edit in self._changes)
        added = prose.topic(" ".join(line for edit in self._changes for line in edit.added[:30]))
        removed = prose.topic(" ".join(line for edit in self._changes for line in edit.removed[:30]))
        self._new = added - removed or self._about
        self._focused = is_focused(self._changes)
        self._experiment = self._focused and (task.is_repair or self._first.failed)  # a small change amid failures

    def given_up(self, report: StoredEvent | None) -> tuple[str, list[Citation]]:
        """The words for an attempt that was not the last, and their sources. The agent's `report` may name it."""
        plan = self._plan()
        known = self._about | prose.topic(" ".join(one.passage for one in plan))
        for sentence in wording.content(report) if report and self._focused else ():
            about = prose.topic(cues.FAILED.without(sentence))
            if report and (about & known or len(about) >= 3):
                return self._told([] if wording.intends(sentence) else [Citation(report.ref, sentence)], plan)
        return self._told([] if self._first.error else self._report(), plan)

    def last(self) -> tuple[str, list[Citation]]:
        """The same for the attempt that the task ended with."""
        subjects = commits(self._task, self._changes)
        enough = subjects[1:] or (subjects and not self._experiment)
        return self._told(subjects if enough else [*self._report(), *subjects], self._plan())

    def _told(self, done: Sequence[Citation], plan: Sequence[Citation]) -> tuple[str, list[Citation]]:
        """The files are listed unless a commit or a report names what was written."""
        sentences = [citation.passage for citation in done]
        whole = self._focused or any(citation.ref == edit.committed_in for citation in done for edit in self._changes)
        if not (whole and self._new & prose.topic(" ".join(sentences))):
            sentences.append(wording.edited(self._changes))
        planned = wording.beforehand(plan)
        return wording.joined(sentences, _LONGEST - len(planned)) + planned, [*done, *plan]

    def _plan(self) -> list[Citation]:
        """The option that was picked. For an experiment, else the agent's last words before it, or the user's idea."""
        task, first = self._task, self._first
        asked = next(reversed(task.said("user", first.after, first.start)), None)
        offer = next(reversed(task.said("assistant", before=asked.id)), None) if asked else None
        if asked and offer and asked.ref != self._problem and (picked := _picked(asked, offer)):
            return [picked] if self._experiment or len(self._new & prose.topic(picked.passage)) > 1 else []
        if not self._experiment:
            return []
        for event in task.said("assistant", asked.id if asked else first.after, first.start)[-1:]:
            if 0 < len(said := wording.content(event)) <= _BRIEF and not said[-1].endswith((":", "：")):
                last = said[-2 if prose.length(said[-1]) <= _BRIEF else -1 :]
                return [Citation(event.ref, one) for one in [*filter(wording.intends, said)][-1:] or last]
        if not asked or asked.ref == self._problem or task.objections(asked.id - 1, asked.id + 1):
            return []
        ideas = [(event.ref, prose.sentences(phrasing.own_words(event.text))) for event in (asked, offer) if event]
        naming = (Citation(ref, one) for ref, said in ideas if len(said) <= _BRIEF for one in reversed(said))
        return [one for one in naming if self._new & prose.topic(one.passage) and not cues.UNDO.search(one.passage)][:1]

    def _report(self) -> list[Citation]:
        """What the turn's last message says was done, up to what it leaves for later."""
        task, end = self._task, self._changes[-1]
        until = next((event.id for event in task.said("user", end.event)), task.stop)
        until = min(until, self._first.before) if self._first.is_over else until
        for event in task.said("assistant", end.event, until)[-1:]:
            said = wording.content(event)
            done = [*said[:1], *takewhile(lambda s: not (cues.STILL_OPEN.search(s) or cues.LATER.opens(s)), said[1:])]
            near = len(between(task.work.runs, end.place, (event.id, 0))) <= _NEARBY_RUNS
            terse = self._experiment and near and len(said) <= _BRIEF
            found = [s for s in done[:_SUMMARY] if self._reports(s, near=near) or (terse and self._closes(s, said))]
            return [Citation(event.ref, one) for one in found if not wording.intends(one)][:2]
        return []

    def _reports(self, sentence: str, *, near: bool) -> bool:
        """Whether the sentence tells of a change that was made, and of this one."""
        words = prose.topic(sentence)
        enough = 2 if self._focused and near else max(2, _SHARE * len(words))
        fits = len(words & self._about) >= enough and words & self._new
        tells = _DONE.search(sentence[:_DONE_WITHIN]) and not _NOT_DONE.search(sentence)
        return bool(fits and tells) and not sentence.endswith((":", "："))

    def _closes(self, sentence: str, said: Sequence[str]) -> bool:
        """A few words that end an experiment can hardly be about anything else."""
        opens = sentence is said[0]
        return len(self._about & prose.topic(sentence)) + bool(opens and cues.FINISHED.search(sentence)) > (not opens)


def _picked(answer: StoredEvent, offer: StoredEvent) -> Citation | None:
    """The option of a list that a short answer names by its place."""
    options = _OPTION.findall(prose.without_code(offer.text))
    places = phrasing.places_named(next(iter(prose.sentences(answer.text)), ""))
    brief = prose.length(answer.text) <= wording.BRIEF_ANSWER and not phrasing.is_question(answer.text)
    named = brief and len(places) == 1 and 1 < len(options) >= places[0]
    return Citation(offer.ref, prose.tidy(options[places[0] - 1])) if named else None
