"""A task's edits, made again in memory: on the starting commit's files, or on what the transcript shows of them."""

import re
from itertools import groupby

from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals import shell_edits
from sessionmem.answers.export.evals.files import UNSEEN, File, lines_of
from sessionmem.answers.export.evals.recorded import Recorded, recorded
from sessionmem.answers.export.evals.shell_edits import BY_SHELL
from sessionmem.answers.export.evals.span import Span
from sessionmem.answers.export.evals.start import Start
from sessionmem.derive.work import Edit, Position, Read, between, is_outside, is_prose, paths
from sessionmem.derive.work.shell import ShellStep
from sessionmem.masking import MASK
from sessionmem.model import StoredEvent
from sessionmem.text import patches

HIDDEN = re.compile(rf"""{re.escape(MASK)}|["'(]\[data\]["')]""")
"""What an event's text has in place of a secret or a data URL."""

_NUMBERED_LINE = re.compile(r"^ *(\d{1,7})[→\t](.*\n)", re.MULTILINE)
_SHOWING = re.compile(r"cat [^\s|;&<>*-]+|sed -n ['\"]?(\d{1,7}),(\d{1,7})p['\"]? [^\s|;&<>*]+")
_NUMBERING = re.compile(r"(?:nl -ba|cat -n) [^\s|;&<>*]+(?: \| sed -n \S+)?")
_CUT = re.compile(r"(?i)truncated|omitted|output too large")
_CUT_LINE = 2000  # characters, from which an agent's reader shortens a line


class Replay:
    """It can be tried on several commits, and reads the log only once."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self._recorded: dict[str, dict[str, Recorded]] = {}

    def on(self, start: Start) -> list[File]:
        """The files that the edits touched. Documentation that cannot be made again is left out of them."""
        span = self._span
        self._start, self._files, self._lost = start, dict[str, File](), set[str]()
        self._refuse_unseen_changes()
        steps: list[tuple[Position, Edit | Read | ShellStep]] = [(edit.place, edit) for edit in span.edits]
        steps += span.commands.items()
        if start.repository is None:
            edited = {edit.path for edit in span.edits}
            steps += [(read.place, read) for read in span.within(span.work.reads) if read.path in edited]
        for _, step in sorted(steps, key=lambda pair: pair[0]):
            try:
                if isinstance(step, ShellStep):
                    self._command(step)
                elif step.path not in self._lost:
                    self._edit(step) if isinstance(step, Edit) else self._read(step)
            except UnfitError:
                if isinstance(step, ShellStep) or not is_prose(step.path):
                    raise
                self._lost.add(step.path)
        return [file for path, file in sorted(self._files.items()) if path not in self._lost]

    def _refuse_unseen_changes(self) -> None:
        span = self._span
        first = span.edits[0].place
        for place, step in span.commands.items():
            tidies = span.check.kind == "lint" and shell_edits.formats(step.command)
            unseen = shell_edits.writes_unseen(step.command) or (tidies and place > first)
            if unseen and not step.is_elsewhere and step.ok is not False:
                raise UnfitError(BY_SHELL)
        every = between(span.work.edits, (span.task.events[0].id, -1), span.check.place)
        if any(paths.holds(self._start.top(span), edit.path) for edit in every if is_outside(edit.path)):
            raise UnfitError("it changed files above the session's folder")
        if any(commit.stat and commit.stat[0] > len(commit.files) for commit in span.commits):
            raise UnfitError(BY_SHELL)

    def _file(self, path: str) -> File:
        if path not in self._files:
            self._files[path] = self._start.file(path)
        return self._files[path]

    def _command(self, step: ShellStep) -> None:
        words = step.command.words
        if shell_edits.formats(step.command):
            named = [step.path(word) for word in words[1:] if paths.language(word)]
            for path, file in self._files.items():
                file.reformatted |= file.edited and paths.covers(named or None, path)
        elif words[0] == "chmod" and re.fullmatch(r"[ua]?\+x|7\d\d", "".join(words[1:2])):
            for path in self._files.keys() & set(map(step.path, words[2:])):
                self._files[path].mode = "100755"

    def _edit(self, edit: Edit) -> None:
        event = self._span.event(edit)
        if event.kind == "edit":
            for patch in patches.parse(event.call):
                if self._span.path(event, patch.moved_to or patch.path) == edit.path:
                    self._patch(edit, event, patch)
            return
        steps = self._span.steps(event)
        if edit.step >= len(steps) or "*" in edit.path:
            raise UnfitError(BY_SHELL)
        command = steps[edit.step].command
        if edit.via in ("heredoc", "redirect"):
            text, file = shell_edits.written(command, event.call), self._file(edit.path)
            if not file.whole and self._shown_new(edit.path):
                file.begin(None)
            file.write(file.text + text if edit.change == "update" else text)
        elif edit.via == "sed":
            shell_edits.substitute(command, self._file(edit.path))
        elif edit.via == "file" and edit.change == "delete":
            made = [path for path in self._files if paths.covers([edit.path], path)]
            for path in dict.fromkeys([*made, *self._start.files_in(edit.path)]) or [edit.path]:
                self._file(path).write(None)
        elif edit.via == "file" and edit.source and not is_outside(edit.source):
            self._copy(edit.source, edit.path, moves=edit.change == "move")
        else:
            raise UnfitError(BY_SHELL)

    def _patch(self, edit: Edit, event: StoredEvent, patch: patches.FilePatch) -> None:
        if event.ref not in self._recorded:
            self._recorded[event.ref] = recorded(self._span.job.workspace, event)
        known = self._recorded[event.ref].get(paths.under(event.cwd or "", patch.path), Recorded())
        file = self._file(edit.source or edit.path)
        if known.original:
            self._catch_up(file, known.original)
        elif patch.action == "add" and not file.whole:
            read = any(
                one.path == edit.path and one.place < edit.place for one in self._span.within(self._span.work.reads)
            )
            if read or "has been updated" in event.output[:1000]:
                raise UnfitError(UNSEEN)
            file.begin(None)
        if patch.action == "delete":
            file.write(None)
        elif known.content is not None:
            file.write(known.content)
        elif known.diff is not None:
            file.apply_numbered(known.diff)
        elif known.replacements and patch.action == "update":
            for old, new, everywhere in known.replacements:
                whole_lines = not new and not old.endswith("\n") and file.holds(f"{old}\n")  # Its line end goes too.
                file.replace(old + "\n" * whole_lines, new, everywhere=everywhere)
        elif patch.action == "add":
            file.write("".join(f"{line[1:]}\n" for line in patch.body.split("\n") if line.startswith("+")))
        else:
            file.apply(patch.body, first=event.name == "apply_patch")
        if edit.source:
            self._copy(edit.source, edit.path, moves=True)

    def _catch_up(self, file: File, text: str) -> None:
        """Take in the whole file as an edit found it, with what a formatter or a person had done to it meanwhile."""
        if file.edited and file.whole:
            file.write(text)
        else:
            file.see(0, lines_of(text), ends=True)

    def _copy(self, source: str, path: str, *, moves: bool) -> None:
        old, new = self._file(source), self._file(path)
        if not old.exists:
            raise UnfitError(BY_SHELL)
        if not new.whole:
            if not moves:
                raise UnfitError(UNSEEN)
            new.begin(None)
        new.write(old.text)
        new.mode = old.mode
        if moves:
            old.write(None)

    def _shown_new(self, path: str) -> bool:
        """Whether git reported the file as new, when the task's work was committed or while it went on."""
        span = self._span
        events = [*span.task.events, *map(span.event, span.commits)]
        sign = re.compile(rf"(?m)^(?:\?\? | create mode \d+ ){re.escape(path)}$")
        return any(event.kind == "command" and sign.search(event.output) for event in events)

    def _read(self, read: Read) -> None:
        """Learn lines from output that shows one file, and where in it they stand."""
        span = self._span
        for edit in (edit for edit in span.tried if edit.path == read.path and edit.place < read.place):
            away = any(start < read.place < end for start, end in edit.stashed)
            if away or (edit.reverted_at and read.place < edit.reverted_at and edit not in span.edits):
                return
        event, file = span.event(read), self._file(read.path)
        shown = _SHOWING.fullmatch(event.call) if event.kind == "command" else None
        if file.whole or file.reformatted or not event.ok:
            return
        if event.name == "read" or _NUMBERING.fullmatch(event.call):
            numbered = [(int(number) - 1, line) for number, line in _NUMBERED_LINE.findall(event.output)]
            for _, run in groupby(enumerate(numbered), key=lambda pair: pair[1][0] - pair[0]):
                numbers, lines = zip(*(line for _, line in run), strict=True)
                file.see(max(numbers[0], 0), list(map(_true, lines)))
        elif shown and event.output.endswith("\n") and not _CUT.search(event.output):
            text, start = lines_of(event.output), max(int(shown[1] or 1) - 1, 0)
            file.see(start, list(map(_true, text)), ends=not shown[2] or start + len(text) < int(shown[2]))


def _true(line: str) -> str | None:
    return None if HIDDEN.search(line) or len(line) >= _CUT_LINE else line
