"""The archived rows of the editor's database as events. They have results, and so outrank a transcript's."""

from collections.abc import Iterator

from sessionmem.importers.calls import Place, first, total, with_versions
from sessionmem.importers.content import as_dict, as_str, as_time
from sessionmem.importers.cursor.turns import PRODUCER, call_of, name_of, prompt_of
from sessionmem.importers.lines import Json, integer, readable
from sessionmem.importers.protocol import Draft, Item, Record, Row, SessionDraft, Usage
from sessionmem.model import Kind
from sessionmem.text import patches

_SAID: dict[str, tuple[Kind, str | None]] = {
    "text": ("assistant", None),
    "thinking": ("reasoning", None),
    "notice": ("context", "notification"),
    "summary": ("compaction", None),
}


def read(record: Record, change: Row, renamed: dict[str, str]) -> Iterator[Item]:
    """`renamed` has the names of the prompts that `forget` cut words from, as a transcript now has them too."""
    session, row = change.conversation_id, change.row
    if "chat" in row:
        yield _session(session, row, record.index + 1)
    if "chat" in row or not row:
        return
    name, prompt = change.id.partition(".")[0], first(row, "prompt")
    if prompt and name_of(prompt) != name:
        renamed[name] = name_of(prompt)
    key = change.id.replace(name, renamed.get(name, name))
    at = Place(record=record, session=session, revision=record.index + 1, undone=change.change == "deleted")
    at.time, at.cwd, at.locator = as_time(row.get("createdAt")), first(row, "folder") or None, first(row, "bubbleId")
    yield SessionDraft(id=session, producer=PRODUCER)
    for draft in _events(at, key, row):
        draft.part = first(row, "order").replace(name, renamed.get(name, name))
        yield draft
    tokens = as_dict(row.get("tokenCount"))
    if total(tokens, "inputTokens", "outputTokens"):
        model = first(as_dict(row.get("modelInfo")), "modelName") or None
        usage = Usage(session=session, key=at.locator or key, time=at.time, model=model)
        usage.input, usage.output = total(tokens, "inputTokens"), total(tokens, "outputTokens")
        yield usage


def _events(at: Place, key: str, row: Json) -> Iterator[Draft]:
    if prompt := first(row, "prompt"):
        yield from prompt_of(at, key, prompt, is_task=bool(row.get("subagent")))
    elif call := as_dict(row.get("toolFormerData")):
        yield _call(at, key, call)
    elif field := next((field for field in _SAID if field in row), None):
        yield at.draft(key, _SAID[field][0], as_str(row[field]), _SAID[field][1])


def _session(session: str, row: Json, revision: int) -> SessionDraft:
    chat, parent = as_dict(row["chat"]), first(row, "parent")
    return SessionDraft(
        id=session,
        producer=PRODUCER,
        parent=parent or None,
        relation="subagent" if parent else None,
        title=first(chat, "name") or None,
        started=as_time(chat.get("createdAt")),
        cwd=first(row, "cwd") or None,
        repository=first(row, "repository") or None,
        model=first(row, "model") or None,
        revision=revision,
    )


def _call(at: Place, key: str, fields: Json) -> Draft:
    """A command that failed is `completed` all the same. No exit code is written for a success, so none is sure."""
    status, result = fields.get("status"), as_dict(fields.get("result"))
    arguments = as_dict(fields.get("params")) | as_dict(fields.get("rawArgs"))
    if "finalTodos" in result:  # The call may give only what changed.
        arguments = {"todos": result["finalTodos"]}
    call = call_of(at, key, first(fields, "name"), arguments or fields.get("rawArgs"))
    if call.kind == "edit" and (after := first(fields, "after")) and fields.get("before") == "":
        call.text = patches.write([patches.addition(call.files[0], after)])
    elif "after" in fields:
        with_versions(call, first(fields, "before"), first(fields, "after"))
    if result.get("rejected") is True:
        return at.finish(call, "Tool call rejected", False)
    if status == "error":
        return at.finish(call, first(as_dict(fields.get("error")), "modelVisibleErrorMessage") or _shown(fields), False)
    if status == "cancelled":
        return at.finish(call, "User cancelled", False)
    if status == "completed" and call.kind == "command":
        return at.finish(call, first(result, "output"), None, integer(result.get("exitCode")))
    if status == "completed":
        return at.finish(call, "" if call.kind == "edit" else first(result, "contents") or _shown(fields), True)
    return call


def _shown(fields: Json) -> str:
    return readable(fields.get("error") or fields.get("result"))
