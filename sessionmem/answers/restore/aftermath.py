"""What the record shows after something was said or written. It decides which of the agent's words are quoted."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from sessionmem.answers.restore.reader import PacketReader
from sessionmem.derive import grouped
from sessionmem.derive.work import Action, Edit
from sessionmem.model import StoredEvent


class Aftermath:
    def __init__(self, reader: PacketReader) -> None:
        self._reader = reader

    def since(self, message: StoredEvent) -> str:
        """The weightiest sort of thing that was done after the message. Empty if there was nothing but looking."""
        reader, order = self._reader, self._reader.order(message.ref)
        for name, actions in self._latest.items():
            if any(self._follows(one, message) for one in actions):
                return name
        if reader.delegated_after(message.ref):
            return "work of subagents"
        return "notices" * any(reader.order(notice.ref) > order for notice in self._last_notice)

    def lead(self, message: StoredEvent, *words: str) -> str:
        """The words, and what has happened since the message."""
        since = self.since(message)
        lead = ", ".join(filter(None, (*words, since and f"before later {since}")))
        return lead and f"{lead}:"

    def edits_before(self, message: StoredEvent) -> list[Edit]:
        """Those of the message's turn."""
        return [edit for edit in self._edits.get(self._reader.age(message.ref), ()) if not self._follows(edit, message)]

    def was_undone(self, edit: Edit, message: StoredEvent) -> bool:
        """Whether it had been taken back by the time of the message."""
        reader, by = self._reader, edit.reverted_by or ""
        return reader.holds(by) and reader.order(by) < reader.order(message.ref)

    def stands(self, edits: Sequence[Edit], said: str) -> bool:
        """Whether there are edits, none was taken back, and none has lost a line since the message with that ref."""
        reader = self._reader
        removals = (self._removals[edit.identity] for edit in edits if edit.identity in self._removals)
        undone = any(edit.reverted_by and reader.holds(edit.reverted_by) for edit in edits)
        return bool(edits) and not undone and all(reader.order(ref) < reader.order(said) for ref in removals)

    def _follows(self, action: Action, message: StoredEvent) -> bool:
        """A subagent goes on while the agent speaks, so only the clock orders the two."""
        if action.subagent and action.time and message.time:
            return action.time > message.time
        return self._reader.order(action.ref) > self._reader.order(message.ref)

    @cached_property
    def _edits(self) -> dict[int, list[Edit]]:
        return grouped(self._reader.work.edits, lambda edit: self._reader.age(edit.ref))

    @cached_property
    def _last_notice(self) -> list[StoredEvent]:
        """It may have brought what the agent was waiting for."""
        return self._reader.latest(lambda row: row.name == "notification", 1)

    @cached_property
    def _latest(self) -> dict[str, Sequence[Action]]:
        work = self._reader.work
        calls = [call for call in work.tools if call.name.startswith("mcp__")]
        return {
            "edits": (*work.edits[-1:], *work.reverts[-1:]),
            "commits": work.commits[-1:],
            "checks": work.checks[-1:],
            "commands": (*work.runs[-1:], *calls[-1:]),
        }

    @cached_property
    def _removals(self) -> dict[object, str]:
        """By the identity of an edit, the ref of the last edit that removed a line of it, or may have."""
        writers, found = defaultdict[str, dict[str, object]](dict), dict[object, str]()
        for edit in self._reader.work.edits:
            lines = writers[edit.path]
            is_shown = edit.change not in ("write", "delete") and not edit.partial and (edit.added or edit.removed)
            gone = lines.keys() & edit.removed if is_shown else lines.keys()
            for line in gone - set(edit.added):
                found[lines.pop(line)] = edit.ref
            lines |= {line: edit.identity for line in edit.added if line not in lines}
        return found
