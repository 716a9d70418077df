"""Making the events of a coding agent's transcript: its messages, and its tool calls joined to their results.

Agents name their tools differently but give them much the same arguments. So an importer only says of which `Sort`
each of its tools is, and the call gets the kind, name and text that docs/importers.md lists.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from msgspec import Struct

from sessionmem.importers.content import as_dict, as_list, as_str
from sessionmem.importers.lines import Json, absolute, attach, integer, plan_text, readable, trim, without_base64
from sessionmem.importers.protocol import Draft, Record
from sessionmem.importers.wrappers import unwrap
from sessionmem.model import Kind
from sessionmem.text import patches

Sort = Literal["shell", "replace", "write", "delete", "patch", "read", "plan", "skill", "task", "form", "proposal"]
Tools = Mapping[str, Sort]

MAX_OPEN = 96
"""How many calls can wait for their results at once."""

_PATH = ("file_path", "filePath", "path", "absolute_path")
_FOLDER = ("workdir", "working_directory", "dir_path", "directory", "cwd")
_OLD = ("old_string", "oldString", "old_str", "oldText")
_NEW = ("new_string", "newString", "new_str", "newText")
_CONTENT = ("content", "contents", "file_text")
_HUNK = re.compile(r"^@@ .*", re.MULTILINE)
_OFFERED_SKILL = re.compile(r"<name>([^<]*)</name>\s*<description>([^<]*)(?:</description>\s*<location>([^<]*))?")


class Place(Struct, kw_only=True):
    """The record being read, and what its events have in common. The fields are those of `Draft`."""

    record: Record
    pointer: str | None = None
    """To the value being read, if the record can hold several events. It becomes one of its event's `pieces`."""
    session: str
    time: str | None = None
    cwd: str | None = None
    locator: str | None = None
    speaker: str | None = None
    ordinal: int = 0
    revision: float = 0
    inherited: bool = False
    undone: bool = False

    def draft(self, key: str, kind: Kind, text: str, name: str | None = None) -> Draft:
        common = {field: getattr(self, field) for field in self.__struct_fields__[2:]}
        return self.attach(Draft(key=key, kind=kind, text=without_base64(text), name=name, **common))

    def prompt(self, key: str, text: str, name: str | None = None) -> Iterator[Draft]:
        """What a person sent, after the context that was wrapped around it."""
        wrappers, typed = unwrap(text)
        for number, (sort, body) in enumerate(wrappers):
            yield self.draft(f"{key}:{number}", "context", body, sort)
        if typed.strip():
            yield self.draft(key, "user", typed.strip(), name)

    def call(self, key: str, tool: str, arguments: object, tools: Tools) -> Draft:
        """A pending call. One whose tool is not in `tools`, or whose arguments do not fit its sort, is a plain tool."""
        draft = self.draft(key, "tool", "", tool or "tool")
        if sort := tools.get(tool):
            _DESCRIBERS[sort](draft, {"input": arguments} if isinstance(arguments, str) else as_dict(arguments))
        draft.text = without_base64(draft.text) or f"{tool or 'tool'} {readable(arguments or None)}".rstrip()
        draft.pending = True
        return draft

    def finish(self, call: Draft, output: str, ok: bool | None, exit_code: int | None = None) -> Draft:
        """Give a call the result that this record holds. A command's exit code counts for more than `ok`."""
        call.output, call.ok, call.ended, call.pending = without_base64(output), ok, self.time, False
        if exit_code is not None and call.kind == "command":
            call.exit_code, call.ok = exit_code, exit_code == 0
        return self.attach(call)

    def attach(self, draft: Draft) -> Draft:
        """Count the record, and the value being read, among the draft's own."""
        if self.pointer is not None:
            draft.pieces.append((self.record.index, self.pointer))
        return attach(draft, self.record)


def wait(calls: dict[str, Draft], call_id: str, call: Draft) -> Draft:
    """Keep a call among those that wait for their results."""
    calls[call_id] = call
    trim(calls, MAX_OPEN)
    return call


def first(fields: Json, *names: str) -> str:
    """The first of these fields that holds a text."""
    return next(filter(None, (as_str(fields.get(name)) for name in names)), "")


def total(fields: Json, *names: str) -> int:
    """The sum of those of these fields that hold a whole number."""
    return sum(integer(fields.get(name)) or 0 for name in names)


def with_versions(edit: Draft, before: str, after: str) -> None:
    """Restate an edit of one file from both its whole versions, so that it has whole lines and only what changed."""
    if edit.kind == "edit" and len(edit.files) == 1 and before:
        edit.text = without_base64(patches.write([patches.update(edit.files[0], [(before, after)])]))


def with_diff(edit: Draft, diff: str) -> None:
    """The same from the file's unified diff."""
    hunk = _HUNK.search(diff)
    if edit.kind == "edit" and len(edit.files) == 1 and hunk and not hunk[0].startswith("@@ -0,0 "):
        lines = _HUNK.sub("@@", diff[hunk.start() :]).split("\n")
        body = "\n".join(line for line in lines if line.startswith(("@@", "+", "-", " ")))
        edit.text = without_base64(patches.write([patches.FilePatch("update", edit.files[0], body)]))


def skill_text(name: str, path: str, body: str) -> str:
    """The text of the `context` event that holds a skill's body."""
    return f"<skill>\n<name>{name}</name>\n<path>{path}</path>\n{body.strip()}\n</skill>"


def offered_skills(prompt: str) -> str:
    """The text of the `context` event for the skills that a system prompt lists in `<available_skills>`."""
    listed = prompt.rpartition("<available_skills>")[2] if "<available_skills>" in prompt else ""
    return "\n".join(
        f"- {name}: {' '.join(about.split())}" + (f" (file: {path})" if path.endswith(".md") else "")
        for name, about, path in _OFFERED_SKILL.findall(listed)
    )


def _shell(draft: Draft, fields: Json) -> None:
    if command := first(fields, "command"):
        draft.kind, draft.name, draft.text = "command", "shell", command
        if folder := first(fields, *_FOLDER):
            draft.cwd = absolute(folder, draft.cwd)


def _edit(draft: Draft, fields: Json, patch: Callable[[str], patches.FilePatch]) -> None:
    if path := first(fields, *_PATH):
        draft.kind, draft.files = "edit", [absolute(path, draft.cwd)]
        draft.text = patches.write([patch(draft.files[0])])


def _replace(draft: Draft, fields: Json) -> None:
    """Replacing nothing makes a new file."""
    edits = map(as_dict, as_list(fields.get("edits")) or [fields])
    versions = [(first(edit, *_OLD), first(edit, *_NEW)) for edit in edits]
    if len(versions) == 1 and not versions[0][0] and versions[0][1]:
        _edit(draft, fields, lambda path: patches.addition(path, versions[0][1]))
    else:
        _edit(draft, fields, lambda path: patches.update(path, versions))


def _write(draft: Draft, fields: Json) -> None:
    _edit(draft, fields, lambda path: patches.addition(path, first(fields, *_CONTENT)))


def _delete(draft: Draft, fields: Json) -> None:
    _edit(draft, fields, lambda path: patches.FilePatch("delete", path))


def _patch(draft: Draft, fields: Json) -> None:
    patch = first(fields, "patchText", "patch", "input").strip()
    if files := patches.parse(patch):
        draft.kind, draft.text = "edit", patch
        draft.files = [absolute(path, draft.cwd) for file in files for path in (file.path, file.moved_to) if path]


def _read(draft: Draft, fields: Json) -> None:
    if path := first(fields, *_PATH):
        draft.name, draft.text, draft.files = "read", f"{draft.name} {path}", [absolute(path, draft.cwd)]


def _plan(draft: Draft, fields: Json) -> None:
    steps = [as_dict(step) for step in as_list(fields.get("todos"))]
    worded = [step | {"step": words} for step in steps if (words := first(step, "content", "description"))]
    if worded:
        draft.name, draft.text = "plan", plan_text(worded, "step")


def _skill(draft: Draft, fields: Json) -> None:
    if skill := first(fields, "skill", "name"):
        draft.name, draft.text = "skill", skill


def _task(draft: Draft, fields: Json) -> None:
    if prompt := first(fields, "prompt", "objective", "request"):
        draft.text = f"{draft.name} {first(fields, 'description', 'agent_name')}".rstrip() + f"\n{prompt}"
        draft.name = "Task"


def _form(draft: Draft, fields: Json) -> None:
    if question := first(fields, "question"):
        options = [{"label": choice} for choice in as_list(fields.get("choices"))]
        draft.text = f"{draft.name} {readable({'questions': [{'question': question, 'options': options}]})}"
    if question or as_list(fields.get("questions")):
        draft.name = "AskUserQuestion"


def _proposal(draft: Draft, fields: Json) -> None:
    """A plan that the person is asked to approve."""
    if plan := first(fields, "plan", "summary"):
        draft.name, draft.text = "ExitPlanMode", f"{draft.name}\n{plan}"


_DESCRIBERS: dict[Sort, Callable[[Draft, Json], None]] = {
    "shell": _shell,
    "replace": _replace,
    "write": _write,
    "delete": _delete,
    "patch": _patch,
    "read": _read,
    "plan": _plan,
    "skill": _skill,
    "task": _task,
    "form": _form,
    "proposal": _proposal,
}
