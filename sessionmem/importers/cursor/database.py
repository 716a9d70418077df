"""The rows of `state.vscdb` that are archived: each chat, and each of its events. Only the fields named here are.

`ItemTable` holds the access token, and a chat's own row its encryption keys.
"""

from collections.abc import Collection, Iterable, Iterator
from sqlite3 import Connection

import xxhash

from sessionmem.importers.calls import first
from sessionmem.importers.content import as_dict, as_list, as_str, try_decode
from sessionmem.importers.cursor.turns import Turns
from sessionmem.importers.lines import Json
from sessionmem.importers.protocol import Columns

_TABLES = {"cursorDiskKV": {"key", "value"}, "composerHeaders": {"composerId", "value"}}
_CHAT, _CONTENT = "composerData:", "composer.content."
_RANGE = "FROM cursorDiskKV WHERE key > ?1 || ':' AND key < ?1 || ';'"  # the keys with a prefix, by the index
_OF_CHAT = ("name", "createdAt")
_OF_BUBBLE = ("bubbleId", "createdAt", "tokenCount", "modelInfo")
_OF_CALL = ("name", "toolCallId", "status")
_IN_TEXTS = ("params", "rawArgs", "result", "error")
_PERSON, _SUMMARY = 1, 22  # a bubble's `type`, and its `capabilityType`


class Tables:
    def database_tables(self, columns: Columns) -> Collection[str]:
        found = {table for table, needed in _TABLES.items() if needed.issubset(columns.get(table, ()))}
        return found if "cursorDiskKV" in found else ()

    def conversations(self, database: Connection, columns: Columns) -> Iterable[tuple[str, object]]:
        """Writing a bubble again gives it a new rowid, and the chat's own row is written when a turn ends."""
        for key, value in database.execute(f"SELECT key, CAST(value AS BLOB) {_RANGE}", (_CHAT[:-1],)):
            chat = key.removeprefix(_CHAT)
            count, last = database.execute(f"SELECT count(*), max(rowid) {_RANGE}", (f"bubbleId:{chat}",)).fetchone()
            if count:  # Most chats are empty drafts.
                yield chat, (count, last, xxhash.xxh3_64_intdigest(value or b""))

    def rows(self, database: Connection, columns: Columns, conversation: str) -> Iterator[tuple[str, Json]]:
        chat = as_dict(try_decode(_value(database, _CHAT + conversation) or ""))
        if "composerHeaders" in columns:
            sql = "SELECT CAST(value AS TEXT) FROM composerHeaders WHERE composerId = ?"
            for (header,) in database.execute(sql, (conversation,)):
                chat = as_dict(try_decode(header or "")) | {name: value for name, value in chat.items() if value}
        repository = as_dict(next(iter(as_list(chat.get("trackedGitRepos"))), None))
        uri = as_dict(as_dict(chat.get("workspaceIdentifier")).get("uri"))
        cwd = first(uri, "fsPath", "path") or first(repository, "repoPath")
        parent = first(as_dict(chat.get("subagentInfo")), "parentComposerId")
        model = first(as_dict(chat.get("modelConfig")), "modelName")
        yield "chat", {"chat": _chosen(chat, _OF_CHAT), "cwd": cwd, "parent": parent, "model": model}
        turns = Turns()
        for bubble in _bubbles(database, conversation, chat):
            own = _chosen(bubble, _OF_BUBBLE) | {"folder": cwd} | ({"subagent": True} if parent else {})
            for key, event in _events(database, bubble, turns):
                yield key, own | event | {"order": turns.order()}


def _bubbles(database: Connection, conversation: str, chat: Json) -> Iterator[Json]:
    """One that the chat's headers do not list was taken back. Without any headers, all are taken by their times."""
    prefix = f"bubbleId:{conversation}"
    keys = [f"{prefix}:{as_dict(each).get('bubbleId')}" for each in as_list(chat.get("fullConversationHeadersOnly"))]
    if not keys:
        found = database.execute(f"SELECT key, CAST(value AS TEXT), rowid {_RANGE}", (prefix,))
        times = {key: (first(as_dict(try_decode(text or "")), "createdAt"), rowid) for key, text, rowid in found}
        keys = sorted(times, key=times.__getitem__)
    return (as_dict(try_decode(_value(database, key) or "")) for key in dict.fromkeys(keys))


def _events(database: Connection, bubble: Json, turns: Turns) -> Iterator[tuple[str, Json]]:
    """A bubble can hold a thought, a text and a call."""
    text, call = as_str(bubble.get("text")).strip(), as_dict(bubble.get("toolFormerData"))
    if bubble.get("type") == _PERSON:
        if text and bubble.get("isSimulatedMsg"):
            yield turns.next("context"), {"notice": text}
        elif text:
            yield turns.begin(text), {"prompt": text}
        return
    if bubble.get("capabilityType") == _SUMMARY:
        yield turns.next("compaction"), {"summary": text}
        return
    if thought := first(as_dict(bubble.get("thinking")), "text").strip():
        yield turns.next("thought"), {"thinking": thought}
    if text:
        yield turns.next("reply"), {"text": text}
    if call.get("name"):
        fields = _chosen(call, _OF_CALL) | {name: _inner(value) for name, value in _chosen(call, _IN_TEXTS).items()}
        for version in ("before", "after"):
            key = first(as_dict(fields.get("result")), f"{version}ContentId")
            if key.startswith(_CONTENT) and (content := _value(database, key)) is not None:
                fields[version] = content
        yield turns.next("call"), {"toolFormerData": fields}


def _value(database: Connection, key: str) -> str | None:
    sql = "SELECT max(CAST(value AS TEXT)) FROM cursorDiskKV WHERE key = ?"
    return database.execute(sql, (key,)).fetchone()[0]  # type: ignore[no-any-return]


def _chosen(fields: Json, names: tuple[str, ...]) -> Json:
    return {name: fields[name] for name in names if fields.get(name)}


def _inner(value: object) -> object:
    """Arguments and results are JSON inside a string."""
    return as_dict(try_decode(value)) or value if isinstance(value, str) else value
