"""OpenCode: its database, its exports and its oldest tree of JSON files. docs/opencode.md says what is kept."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from sessionmem.importers.content import as_dict, as_list, as_str, as_time, decode
from sessionmem.importers.lines import Json, ResumableReader, integer
from sessionmem.importers.opencode import tree
from sessionmem.importers.opencode.database import Tables
from sessionmem.importers.opencode.messages import Message, State
from sessionmem.importers.opencode.settings import Setting, folder, is_fork, settings
from sessionmem.importers.opencode.tools import TOOLS
from sessionmem.importers.protocol import Fault, Identity, Item, Reader, Record, Row, SessionDraft
from sessionmem.model import Origin

PRODUCER = "opencode"

_UNTITLED = re.compile(r"(?:New|Child) session - [\d:.TZ-]+(?: \(fork #\d+\))?")
_LATER = 2**-40  # What a later line of a journal outranks an earlier one by. Any line outranks an export.


class OpenCodeImporter(Tables):
    name = PRODUCER
    version = 1
    renamed_tools = frozenset(TOOLS)

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        value = as_dict(head[0])
        info = as_dict(value.get("info")) if isinstance(value.get("messages"), list) else value
        if not (as_str(info.get("id")).startswith("ses_") and "time" in info and (folder(info) or "version" in info)):
            return tree.identify(path, value)
        attrs = {"session": info["id"], "parent": as_str(info.get("parentID")), "cwd": folder(info)}
        key = f"{PRODUCER}:{info['id']}" + ("/info" if info is value else "")
        return Identity(key=key, attrs={name: text for name, text in attrs.items() if text})

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, State())


class _Reader(ResumableReader[State]):
    def read(self, record: Record) -> Iterator[Item]:
        try:
            value = as_dict(decode(record.data))
            if row := Row.of(value):
                yield from self._row(record, row)
            elif "setting" in self._origin.attrs:
                yield from tree.read(self._origin.attrs, value, record, self._state)
            elif "messages" in value:
                yield from self._export(record, as_dict(value.get("info")), as_list(value["messages"]))
            else:
                yield _session(value, self._origin.attrs.get("repository"))
        except ValueError as error:
            yield Fault(str(error))

    def _row(self, record: Record, row: Row) -> Iterator[Item]:
        if "info" in row.row:
            yield _session(as_dict(row.row["info"]), as_str(row.row.get("repository")))
        elif "message" in row.row:
            setting = msgspec.convert(row.row.get("setting", {}), Setting)
            setting.undone |= row.change == "deleted"
            yield SessionDraft(id=row.conversation_id, producer=PRODUCER)
            message = Message(record, row.conversation_id, setting, "/row/message", self._state)
            yield from message.read(row.row["message"], (record.index + 1) * _LATER)

    def _export(self, record: Record, info: Json, values: list[Any]) -> Iterator[Item]:
        yield (session := _session(info, self._origin.attrs.get("repository")))
        diffs = None
        for number, (value, setting) in enumerate(settings(info, map(as_dict, values))):
            if as_dict(value.get("info")).get("role") == "user":
                diffs = f"/messages/{number}/info/summary"
            yield from Message(record, session.id, setting, f"/messages/{number}", self._state, diffs).read(value)


def _session(info: Json, repository: str | None) -> SessionDraft:
    if not as_str(info.get("id")):
        raise ValueError("not a session of OpenCode: it has no id")
    time, title, sender = as_dict(info.get("time")), as_str(info.get("title")), as_str(info.get("parentID"))
    return SessionDraft(
        id=info["id"],
        producer=PRODUCER,
        parent=sender or as_str(as_dict(info.get("fork")).get("sessionID")) or None,
        relation="subagent" if sender else "fork" if is_fork(info) else None,
        title=None if _UNTITLED.fullmatch(title) else title or None,
        started=as_time(time.get("created")),
        cwd=folder(info) or None,
        repository=repository or None,
        revision=integer(time.get("updated")) or 0,
    )
