"""What transcripts showed of a project's files of instructions: injected into a session, read, or edited."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sessionmem.answers.advice.lessons import History
from sessionmem.derive.work import Edit, Read, is_outside, paths
from sessionmem.model import StoredEvent
from sessionmem.text import patches

UNNAMED = "the injected instructions"
"""Stands for the path where a transcript does not say which file a text is from."""

_NAME = re.compile(r"(?:^|/)(?:AGENTS(?:\.override)?|CLAUDE|GEMINI|SKILL)\.md$")
_CODEX = re.compile(r"</?(?:INSTRUCTIONS|user_instructions)>")
_PROJECT_DOC = "\n\n--- project-doc ---\n\n"  # Before it stands the user's own file.
_NAMED = re.compile(
    r'^Contents of (\S.{0,500}?\.md)(?: \(.{0,200}\))?:\n\n|^<project_instructions path="(.{1,500}?)">\n', re.MULTILINE
)
_AFTER_FILES = re.compile(r"\n(?:# [a-z]{1,20}[A-Z]\w{1,20}\n| {1,20}IMPORTANT: |</project_instructions>)")
_SKILL = re.compile(r"<path>(.{1,1000}?)</path>\n")
_NUMBERED = re.compile(r"^ *(\d+)[\t→](.*)", re.MULTILINE)
_MOST = 0.8


@dataclass
class Shown:
    """The last text of a file or of a part of it, with the edits since. `more` is all else that it is known to hold."""

    text: str | None = None
    first: int = 1
    is_whole: bool = False
    more: str = ""
    sightings: list[tuple[str | None, str]] = field(default_factory=list)  # times and texts, oldest first

    def see(self, event: StoredEvent, text: str, first: int = 1) -> None:
        """A tool may have read only some lines, so a much shorter text does not replace the last."""
        self.sightings.append((event.time, text))
        if event.kind != "tool":
            self.text, self.first, self.is_whole, self.more = text, 1, True, ""
        elif text.count("\n") >= _MOST * (self.text or "").count("\n"):
            self.more += f"\n{self.text}" if self.text and first > 1 else ""
            self.text, self.first, self.is_whole = text, first, False
        else:
            self.more += f"\n{text}"

    def change(self, event: StoredEvent, edit: Edit) -> None:
        own = [one for one in patches.parse(event.call) if paths.normal(one.path).endswith(edit.path)]
        if edit.change == "delete":
            self.text, self.more = None, ""
        elif own and own[0].action == "add":
            self.see(event, "".join(f"{line}\n" for line in own[0].lines("+")))
        else:
            self.sightings.append((event.time, "\n".join(edit.added)))
            self.more = "\n".join(
                [*(one for one in self.more.split("\n") if one.strip() not in edit.removed), *edit.added]
            )
            for hunk in re.split(r"(?m)^@@.*\n", own[0].body) if own else ():
                old, new = ("".join(f"{x[1:]}\n" for x in hunk.splitlines() if x[:1] != sign) for sign in "+-")
                self.text = self.text and self.text.replace(old, new, bool(old))


def shown(history: History) -> dict[str, Shown]:
    """By path."""
    found: dict[str, Shown] = {}
    for name, work in history.works.items():
        folder = paths.normal(history.sessions[name].cwd or "")
        steps: list[tuple[StoredEvent, str, Edit | tuple[str, int]]] = [
            (event, path, (text, 1))
            for event in history.store.events(name, ("context",))
            for path, text in _injected(event, folder)
        ]
        actions: list[Read | Edit] = [*work.reads, *(edit for edit in work.edits if not edit.reverted_by)]
        for action in actions:
            if _NAME.search(action.path) and (event := history.provenance.event(action.ref)):
                what = action if isinstance(action, Edit) else _read(event)
                steps += [(event, action.path, what)] if what else []
        for event, path, what in sorted(steps, key=lambda step: step[0].id):
            if is_outside(path):
                continue
            if isinstance(what, Edit):
                found.setdefault(path, Shown()).change(event, what)
            else:
                found.setdefault(path, Shown()).see(event, *what)
    return found


def _injected(event: StoredEvent, folder: str) -> Iterator[tuple[str, str]]:
    if event.name == "instructions" and (blocks := _CODEX.split(event.text)[1:]):
        yield "AGENTS.md", _ended(blocks[0].rpartition(_PROJECT_DOC)[2].partition("\n\n## Skills\n")[0])
    elif event.name == "instructions":
        parts = _NAMED.split(event.text)
        for claude, pi, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            yield paths.relative(folder, paths.normal(claude or pi)), _ended(_AFTER_FILES.split(text)[0])
        yield from [] if parts[1:] else [(UNNAMED, event.text)]
    elif event.text.startswith("<skill>") and (skill := _SKILL.search(event.text)):
        yield paths.relative(folder, paths.normal(skill[1])), _ended(event.text[skill.end() :].removesuffix("</skill>"))


def _ended(text: str) -> str:
    return text.strip("\n") + "\n"


def _read(event: StoredEvent) -> tuple[str, int] | None:
    """What a read gave, with the number of its first line. Of a command, only a plain `cat` shows the file alone."""
    if event.ok is False:
        return None
    if event.kind == "tool" and (rows := _NUMBERED.findall(event.output)):
        return "\n".join(line for _, line in rows).removesuffix("\n") + "\n", int(rows[0][0])
    words = event.call.split()
    is_whole = len(words) == 2 and posixpath.basename(words[0]) == "cat"
    return (event.output.rstrip("\n") + "\n", 1) if is_whole else None
