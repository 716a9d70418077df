"""What Cursor's two stores share, so that a chat which is in both has each of its events once.

A transcript has no ids, and its last line can change. So an event is known by its turn's prompt, by how often that
prompt came before, and by its place among the turn's events of its sort.
"""

from collections.abc import Iterator

from msgspec import Struct

from sessionmem.importers import calls
from sessionmem.importers.calls import Place
from sessionmem.importers.content import as_dict, as_str, digest
from sessionmem.importers.lines import Json
from sessionmem.importers.protocol import Draft
from sessionmem.importers.wrappers import unwrap

PRODUCER = "cursor"

TOOLS: calls.Tools = {
    **dict.fromkeys(("Shell", "run_terminal_command_v2", "run_terminal_cmd"), "shell"),
    **dict.fromkeys(("StrReplace", "EditNotebook", "edit_file_v2", "search_replace"), "replace"),
    **dict.fromkeys(("Write", "write"), "write"),
    **dict.fromkeys(("Delete", "delete_file"), "delete"),
    **dict.fromkeys(("ApplyPatch", "apply_patch"), "patch"),
    **dict.fromkeys(("Read", "ReadFile", "read_file_v2", "read_file"), "read"),
    **dict.fromkeys(("TodoWrite", "todo_write"), "plan"),
    **dict.fromkeys(("Task", "Subagent", "task_v2"), "task"),
}
_PATH = ("relativeWorkspacePath", "targetFile", "target_file", "target_notebook")


class Turns(Struct):
    """Gives out the keys of one chat's events: `PROMPT.TIMES` for a turn, and `PROMPT.TIMES:SORT.COUNT` in it."""

    turn: str = "start"
    count: int = 0  # of turns
    prompts: dict[str, int] = {}
    sorts: dict[str, int] = {}

    def begin(self, prompt: str) -> str:
        return self._begin(name_of(prompt))

    def next(self, sort: str) -> str:
        self.sorts[sort] = self.sorts.get(sort, 0) + 1
        return f"{self.turn}:{sort}.{self.sorts[sort]}"

    def order(self) -> str:
        """The `part` of the last key's event. What only the database has then falls in among a transcript's events."""
        return f"{self.count:06}.{self.turn}.{self.sorts.get('reply', 0):06}.{self.sorts.get('call', 0):06}"

    def pass_over(self, value: Json) -> bool:
        """Whether `forget` has left the value in an event's place. It counts as that event did."""
        if key := as_str(value.get("forgotten")):
            turn, _, inner = key.partition(":")
            sort, is_counted, _ = inner.partition(".")
            self.next(sort) if is_counted else self._begin(turn.partition(".")[0])
        return bool(key)

    def _begin(self, name: str) -> str:
        self.prompts[name] = self.prompts.get(name, 0) + 1
        self.turn, self.count, self.sorts = f"{name}.{self.prompts[name]}", self.count + 1, {}
        return self.turn


def name_of(prompt: str) -> str:
    return digest(prompt.split())[:8]


def prompt_of(at: Place, key: str, text: str, *, is_task: bool) -> Iterator[Draft]:
    wrappers, typed = unwrap(text)
    if typed:
        yield at.draft(key, "context", typed, "task") if is_task else at.draft(key, "user", typed)
    for number, (name, body) in enumerate(wrappers):
        yield at.draft(f"{key}:wrapper{number}", "context", body, name)


def call_of(at: Place, key: str, tool: str, arguments: object) -> Draft:
    fields = as_dict(arguments)
    if tool == "CallMcpTool" and (server := as_str(fields.get("server"))) and (name := as_str(fields.get("toolName"))):
        tool, arguments = f"mcp__{server}__{name}", fields.get("arguments")
    elif path := calls.first(fields, *_PATH):
        arguments = {"path": path} | fields
    return at.call(key, tool, arguments, TOOLS)
