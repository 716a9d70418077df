"""What an attempt was, in words. A sentence is quoted only if it describes the attempt's own edits."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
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

PICKS = ("pick", "acceptance")
_LONGEST = 560
_SHARE = 0.5  # of a sentence's words that a large change must hold
_NEARBY_RUNS = 6  # commands after the last edit. After more, the closing words may be about those
_BRIEF_IDEA = 30  # words
_BRIEF = 5  # words of a sentence that needs the one before it, or sentences of a message
_SUMMARY = 8  # sentences of a closing message. Later ones are details
_MOST_CLOSING = 2  # sentences
_VERBS = (
    "add|remov|replac|switch|mov|renam|bump|updat|pinn?|dropp?|delet|extract|wrapp?|guard|rais|lower|implement|creat"
    "|refactor|restructur|convert|introduc|filter|exclud|rewrit|tighten|wir|revert|swapp?|mak|chang|simplif[iy]|fix"
)
_CHANGES = cues.Cue(
    rf"""(?:^|\S+ ?[—:-] |(?:i|i'?ll|i'?m|i'?ve|i have|me|we|to|and|also|then|now) )(?:{_VERBS})(?:e|ed|ing)?
    split|made|rewrote|the fix is|(?<=\w )now|(?<=' )now|i'?ll (?:use|put|set)
    ahora|agora|maintenant|désormais|jetzt|теперь""",
    "现在|現在|改為|改为|改成|改用|新增|加入|加上|移除|修法|修正|ました",
)
"""Words with which a change is announced or reported, unlike a finding or an aside."""
_UNDONE = re.compile(r"(?i)\b(?:(?:did|have|is|was)(?:n['’]t| not)|(?:not|never) \w+ed|could|would|you['’]ll)\b")
_INTRODUCTION = 200  # characters before a list
_CHANGE_WITHIN = 70  # characters from the sentence's start
_OPTION = re.compile(r"^(?:[-*] )?\**\(?[1-9a-fA-F][.)]\** +(.+)", re.MULTILINE)


def commits(task: Task, edits: Sequence[Edit]) -> list[Citation]:
    """The subjects of the commits that took the edits. One that also took another task's code may be about that."""
    committed = {edit.committed_in for edit in edits}
    taking = (commit for commit in between(task.work.commits, (task.start, -1)) if commit.ref in committed)
    return [Citation(c.ref, c.subject) for c in taking if c.subject and c.via == "commit" and task.fills(c)]


def _holds(about: frozenset[str], sentence: str) -> bool:
    words = prose.topic(sentence)
    return len(words & about) >= max(2, _SHARE * len(words))


class Approach:
    """The words for some rounds. Beside a small change, what is said is taken to be about it; a large one must hold it.

    `problem` is the ref of the request that set the task.
    """

    def __init__(self, task: Task, rounds: Sequence[Round], problem: str) -> None:
        self._task, self._first, self._problem = task, rounds[0], problem
        edits = [edit for one in rounds for edit in one.edits]
        code = [edit for edit in edits if not is_prose(edit.path)] or edits
        self._changes = [edit for edit in code if not is_test(edit.path)] or code
        self._end = code[-1]
        self._about = topic_of(replace(edit, path=PurePosixPath(edit.path).stem) for edit in self._changes)
        self._focused = is_focused(self._changes)

    def given_up(self, report: StoredEvent | None) -> tuple[str, list[Citation]]:
        """The words for an attempt that was not the last, and their sources. The agent's `report` may name it."""
        known = self._about | prose.topic(" ".join(plan.passage for plan in self._plan))
        for sentence in wording.content(report) if report and self._focused else ():
            about = prose.topic(cues.FAILED.without(sentence))
            if report and (about & known or len(about) >= 3):
                named = [] if cues.COMMIT_TO.search(sentence) else [Citation(report.ref, sentence)]
                return self._told([*self._plan, *named])
        return self._told([*self._plan, *([] if self._first.error else self._closing())])

    def last(self, spent: str) -> tuple[str, list[Citation]]:
        """The same for the attempt that the task ended with. `spent` is what was quoted for the others."""
        subjects = commits(self._task, self._changes)
        if self._focused and (self._task.is_repair or not subjects):
            said = [*self._plan, *self._closing(), *subjects] if len(subjects) < 2 else subjects
        else:
            named = prose.topic(subjects[0].passage) if len(subjects) == 1 else frozenset()
            more = [one for one in self._closing() if not subjects or len(named & prose.topic(one.passage)) > 1]
            said = [*subjects, *more] or self._plan
        return self._told([citation for citation in said if citation.passage not in spent])

    def _told(self, said: Sequence[Citation]) -> tuple[str, list[Citation]]:
        """Where nothing that was said names what was written, or it may name only a part, the files are listed."""
        sentences = [citation.passage for citation in said]
        whole = self._focused or any(citation.ref == edit.committed_in for citation in said for edit in self._changes)
        if not (whole and self._new & prose.topic(" ".join(sentences))):
            sentences.append(wording.edited(self._changes))
        return wording.joined(sentences, _LONGEST), [*said]

    @cached_property
    def _new(self) -> frozenset[str]:
        """The words that the change brought in, or else all of its words."""
        added = prose.topic(" ".join(line for edit in self._changes for line in edit.added[:30]))
        removed = prose.topic(" ".join(line for edit in self._changes for line in edit.removed[:30]))
        return added - removed or self._about

    @cached_property
    def _asked(self) -> StoredEvent | None:
        """The user's last message since the round before."""
        return next(reversed(self._task.said("user", self._first.after, self._first.start)), None)

    @cached_property
    def _plan(self) -> list[Citation]:
        """What it set out to do: the option that was picked or the user's idea, and the agent's announcement."""
        if picked := self._picked():
            return [*picked, *(one for one in self._announcement() if self._describes(one.passage))]
        found = [*self._idea(), *self._announcement()]
        if self._focused and not self._new & prose.topic(" ".join(citation.passage for citation in found)):
            return [*self._proposal(), *found]
        return found

    def _picked(self) -> list[Citation]:
        task, asked = self._task, self._asked
        offer = next(reversed(task.said("assistant", before=asked.id)), None) if asked else None
        if not (asked and offer) or asked.ref == self._problem:
            return []
        listed = [*_OPTION.finditer(text := prose.without_code(offer.text))]
        offers = listed and cues.OPTIONS.search(text[: listed[0].start()][-_INTRODUCTION:] + text[listed[-1].end() :])
        options = [prose.tidy(option[1]) for option in listed if offers or self._task.is_repair]
        places = phrasing.places_named(next(iter(prose.sentences(asked.text)), ""))
        brief = prose.length(asked.text) <= _BRIEF_IDEA and not phrasing.is_question(asked.text)
        option = options[places[0] - 1] if brief and len(places) == 1 and 1 < len(options) >= places[0] else ""
        if option and (self._is_terse([]) or _holds(self._new, option) or self._describes(option)):
            return [Citation(offer.ref, option)]
        picks = (c for c in task.dialogue.decisions if c.made.event == asked.id and c.rule in PICKS)
        return [Citation(c.what.ref, c.text) for c in picks if not c.deferred and self._names(c.text)][-1:]

    def _names(self, sentence: str) -> bool:
        named = self._about & phrasing.substance(cues.WRAP_UP.without(sentence))
        return self._describes(sentence) or (self._is_terse([sentence]) and bool(named))

    def _idea(self) -> Iterator[Citation]:
        asked = self._asked
        if not asked or asked.ref == self._problem or prose.length(asked.text) > _BRIEF_IDEA:
            return
        answers = self._task.objections(asked.id - 1, asked.id + 1) or cues.AGREE.opens(asked.text)
        said = prose.sentences(phrasing.own_words(asked.text))
        if self._is_terse(said) and not answers:
            yield from (Citation(asked.ref, one) for one in said if self._names(one) and not cues.UNDO.search(one))

    def _describes(self, sentence: str) -> bool:
        """Whether the sentence tells of a change, and of this one."""
        shared = self._about & prose.topic(sentence)
        fits = _holds(self._about, sentence) or (self._focused and len(shared) > 1 and bool(shared & self._new))
        tells = _CHANGES.search(sentence[:_CHANGE_WITHIN]) and not _UNDONE.search(sentence)
        return fits and bool(tells) and not sentence.endswith((":", "："))

    def _is_terse(self, sentences: Sequence[str]) -> bool:
        """Whether a message can hardly be about anything else: a few words on a small change, amid failures."""
        return self._focused and len(sentences) <= _BRIEF and (self._task.is_repair or self._first.failed)

    def _announcement(self) -> list[Citation]:
        """The agent's last words before the first edit, or else its last sentence that describes the change."""
        since = self._asked.id if self._asked else self._first.after
        messages = self._task.said("assistant", since, self._first.start)[-3:]
        said = [(event, own) for event in messages if (own := wording.content(event))]
        if said and self._is_terse(said[-1][1]):
            event, sentences = said[-1]
            plans = [one for one in sentences if cues.COMMIT_TO.search(one)]
            last = plans[-1:] or sentences[-2 if prose.length(sentences[-1]) <= _BRIEF else -1 :]
            directly = not between(self._task.work.runs, (event.id, 0), (self._first.start, -1))[1:]
            if directly or self._about & prose.topic(" ".join(last)):
                return [Citation(event.ref, one) for one in last]
        return [Citation(event.ref, one) for event, own in said for one in own if self._describes(one)][-1:]

    def _proposal(self) -> list[Citation]:
        """The recent sentence that names most of what was written."""
        task, first = self._task, self._first
        objections = task.objections(first.after, first.start)
        earlier = task.said("assistant", objections[-1].event if objections else first.after, first.start)[-2:]
        options = (Citation(event.ref, one) for event in earlier[::-1] for one in wording.content(event))
        options = (one for one in options if task.is_repair or self._describes(one.passage))
        best = max(options, key=lambda option: len(self._new & prose.topic(option.passage)), default=None)
        return [best] if best and self._new & prose.topic(best.passage) else []

    def _closing(self) -> list[Citation]:
        """What the turn's last message says of the change, up to what it leaves for later."""
        task, end = self._task, self._end
        until = next((event.id for event in task.said("user", end.event)), task.stop)
        for event in reversed(task.said("assistant", end.event, until)[-2:]):
            said = wording.content(event)
            done = [*said[:1], *takewhile(lambda s: not (cues.STILL_OPEN.search(s) or cues.LATER.opens(s)), said[1:])]
            near = len(between(task.work.runs, end.place, (event.id, 0))) <= _NEARBY_RUNS and self._is_terse(said)
            found: list[Citation] = []
            for one in done[:_SUMMARY]:
                shared = len(self._about & prose.topic(one)) + bool(one is said[0] and cues.FINISHED.search(one))
                if (self._describes(one) or (near and shared > len(found[:1]))) and not cues.COMMIT_TO.opens(one):
                    found.append(Citation(event.ref, one))
            if found:
                return found[:_MOST_CLOSING]
        return []
