"""The rows of `opencode.db` that are archived: each session, and each message as OpenCode's export would print it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from sessionmem.importers.content import as_dict, try_decode
from sessionmem.importers.lines import Json, integer
from sessionmem.importers.opencode.settings import Setting, created, head, settings
from sessionmem.importers.protocol import Columns

_SESSION = {"id", "parent_id", "directory", "title", "version", "revert", "time_created", "time_updated"}
_ROW = {"session_id", "time_created", "time_updated", "data"}
_TABLES = {
    "session": _SESSION,
    "message": _ROW | {"id"},
    "part": _ROW | {"id", "message_id"},
    "session_v2": _SESSION,
    "session_message": _ROW | {"id", "type", "seq"},
    "session_part": _ROW | {"message_id", "ordinal"},
}
_SESSIONS = ("session", "session_v2")


class Tables:
    """An upgrade leaves the old tables, and version 1 can go on writing to them, so both families are read."""

    def database_tables(self, columns: Columns) -> Collection[str]:
        found = {table for table, needed in _TABLES.items() if needed.issubset(columns.get(table, ()))}
        if not found >= {"message", "part"}:
            found -= {"message", "part"}
        return found if found & {*_SESSIONS} and found & {"message", "session_message"} else ()

    def conversations(self, database: Connection, columns: Columns) -> Iterable[tuple[str, object]]:
        """A session's own time does not always move with its rows."""
        stamps: dict[str, list[object]] = defaultdict(list)
        for table in (table for table in _SESSIONS if table in columns):
            for name, *stamp in database.execute(f"SELECT id, title, directory, revert, time_updated FROM {table}"):
                stamps[name].append(stamp)
        for table in sorted(columns.keys() - _SESSIONS):
            sql = f"SELECT session_id, count(*), total(time_updated % 1000000007) FROM {table} GROUP BY session_id"
            for name, *stamp in database.execute(sql):
                stamps[name].append([table, *stamp])
        return [(name, stamp) for name, stamp in stamps.items() if isinstance(name, str)]

    def rows(self, database: Connection, columns: Columns, conversation: str) -> Iterator[tuple[str, Json]]:
        old, new = (_info(database, table, conversation) if table in columns else {} for table in _SESSIONS)
        info = new or old or {"id": conversation}
        if "message" in columns and old and (parent := _forked_from(database, old)):
            info["fork"] = {"sessionID": parent}
        yield "session", {"info": {name: info[name] for name in info if name != "revert"}, "cwd": info.get("directory")}
        ids = "SELECT id FROM session_message WHERE session_id = ?"
        kept = {name for (name,) in database.execute(ids, (conversation,))} if "session_message" in columns else set()
        older, is_abandoned = set(), False
        for message, setting in settings(info, _messages(database, conversation) if "message" in columns else ()):
            older.add(name := head(message)["id"])
            if name in kept or _is_prompt(message):  # Version 2 takes a turn back in its own tables only.
                went_on = integer(as_dict(new.get("time")).get("updated")) or 0
                is_abandoned = bool(kept) and name not in kept and created(head(message)) < went_on
            yield _row("message", message, replace(setting, undone=setting.undone or is_abandoned))
        for message, setting in settings(info, _flat_messages(database, columns, conversation) if kept else ()):
            yield _row("session_message", message, replace(setting, upgraded=message["id"] in older))


def _row(table: str, message: Json, setting: Setting) -> tuple[str, Json]:
    return f"{table}/{head(message)['id']}", {"message": message, "setting": setting}


def _is_prompt(message: Json) -> bool:
    is_typed = (part.get("type") == "text" and not part.get("ignored") for part in message["parts"])
    return head(message).get("role") == "user" and any(is_typed)


def _info(database: Connection, table: str, session: str) -> Json:
    """Only these columns: another holds the address under which the session is shared."""
    cursor = database.execute(f"SELECT * FROM {table} WHERE id = ?", (session,))
    if not (values := cursor.fetchone()):
        return {}
    row = {column[0]: value for column, value in zip(cursor.description, values, strict=True)}
    info = {name: row[name] for name in ("id", "directory", "title", "version")} | {
        "parentID": row["parent_id"],
        "fork": row.get("fork_session_id") and {"sessionID": row["fork_session_id"]},
        "time": {"created": row["time_created"], "updated": row["time_updated"]},
        "revert": row["revert"] and _json(row["revert"]),
    }
    return {name: value for name, value in info.items() if value}


def _forked_from(database: Connection, info: Json) -> str | None:
    """Version 1 does not say. It is the session that first wrote the last of the messages that are older than this."""
    sql = "SELECT max(time_created) FROM message WHERE session_id = ? AND time_created < ?"
    (last,) = database.execute(sql, (info["id"], created(info))).fetchone()
    sql = """SELECT max(s.id) FROM session s CROSS JOIN message m ON m.session_id = s.id
             WHERE m.time_created = ?1 AND s.time_created <= ?1"""
    return database.execute(sql, (last,)).fetchone()[0] if last else None


def _messages(database: Connection, session: str) -> Iterator[Json]:
    """A prompt's `summary` repeats the edits of its turn, often as whole files, and is written again at each step."""
    sql = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for name, data in database.execute(sql, (session,)):
        info = _json(data) | {"id": name}
        if isinstance(info.get("summary"), dict):
            del info["summary"]
        parts = database.execute("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", (name,))
        yield {"info": info, "parts": [_json(data) | {"id": part} for part, data in parts]}


def _flat_messages(database: Connection, columns: Columns, session: str) -> Iterator[Json]:
    sql = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq"
    for name, kind, data in database.execute(sql, (session,)):
        message = _json(data) | {"id": name, "type": kind}
        if kind == "assistant" and "session_part" in columns:
            parts = database.execute("SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal", (name,))
            message["content"] = [_json(data) for (data,) in parts] or message.get("content", [])
        yield message


def _json(data: Any) -> Json:
    """A column that holds no object is kept as its text."""
    text = data.decode(errors="replace") if isinstance(data, bytes) else str(data)
    return as_dict(try_decode(text)) or {"unreadable": text}
