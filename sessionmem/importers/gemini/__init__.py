"""Gemini CLI: a session as one JSON object, or as a journal of changes to it. docs/gemini-cli.md says what is kept."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from sessionmem.importers.calls import Place, first, total
from sessionmem.importers.content import as_dict, as_id, as_list, as_time, digest, text_of
from sessionmem.importers.gemini import folders, messages
from sessionmem.importers.lines import Json, ObjectReader, seconds, trim
from sessionmem.importers.protocol import Draft, Drop, Identity, Item, Reader, Record, SessionDraft, Undo, Usage
from sessionmem.model import Origin

PRODUCER = "gemini-cli"
MAX_MESSAGES = 10_000
"""How far back a rewind can reach."""
MAX_VERSIONS = 100
"""How many lines that repeat one message an event cites."""

_JOURNAL = 2.0**40  # the revision of a journal's events. It takes over from the object, whose revision is its time
_BURST = 0.1  # Seconds between two messages that were written in one go.
_SUBAGENT = re.compile(r"[\\/]chats[\\/]([^\\/]+)[\\/][^\\/]+$")


class GeminiImporter:
    name = PRODUCER
    version = 1
    renamed_tools = frozenset(messages.TOOLS)

    def identify(self, path: str, head: Sequence[Any]) -> Identity | None:
        values = [as_dict(value) for value in head]
        header = next((value for value in values if first(value, "sessionId") and first(value, "projectHash")), None)
        if not header:
            return None
        session, started = header["sessionId"], as_time(header.get("startTime")) or ""
        attrs = {"session": session, "project_hash": header["projectHash"], "started": started}
        if header.get("kind") == "subagent":
            attrs["kind"] = "subagent"
            attrs |= {"parent": folder[1]} if (folder := _SUBAGENT.search(path)) else {}
        attrs |= {"cwd": cwd} if (cwd := folders.working_directory(path, header, values)) else {}
        shape = "object" if "messages" in header else "journal"
        return Identity(key=f"{PRODUCER}:{session}:{started}:{shape}", attrs=attrs)

    def reader(self, origin: Origin, state: bytes | None) -> Reader:
        return _Reader(origin, state, _State())


class _State(Struct):
    count: int = 0
    ordinals: dict[str, int] = {}  # of each message, by its id
    prompts: dict[str, int] = {}  # the ordinal of each prompt, by a hash of its words
    last: str = ""  # the last message, which is the one that can come again
    sources: dict[str, tuple[list[int], list[int], list[tuple[int, str]]]] = {}  # where its events have stood so far
    asked: float = 0  # its time, if it has the user's role
    copied: float = 0  # the time of the last message, while the history is being written again
    summary: str = ""  # a hash of the last compaction's
    rewound: tuple[int, int] | None = None  # by the line before
    model: str = ""


class _Reader(ObjectReader[_State]):
    opening = re.compile(r'\{"(?:id":"[^"]*","timestamp|\$set|\$rewindTo|\$patch)"')

    def _read(self, record: Record, value: Json) -> Iterator[Item]:
        state, attrs = self._state, self._origin.attrs
        at = Place(record=record, session=attrs["session"], cwd=attrs.get("cwd"), revision=_JOURNAL)
        change, rewound, state.rewound = as_dict(value.get("$set")), state.rewound, None
        if "projectHash" in value:
            yield from self._header(at, value)
        elif "id" in value:
            yield from self._message(at, "", value)
        elif "messages" in change:
            yield from self._history(at, as_list(change["messages"]))
        elif first(change, "summary") and "kind" not in attrs:  # That of a subagent is its result.
            yield SessionDraft(id=at.session, title=change["summary"], revision=at.revision)
        elif start := state.ordinals.get(as_id(value.get("$rewindTo"))):
            state.rewound = start, state.count + 1
            yield Undo(session=at.session, start=start, stop=state.count + 1)
        elif rewound and change.keys() == {"lastUpdated"}:
            # It was not the person. Gemini CLI keeps a cancelled turn from the model, but what that did stays done.
            yield Undo(session=at.session, start=rewound[0], stop=rewound[1], redo=True)
        if "$patch" in value or "messages" in change:
            state.copied = 0

    def _header(self, at: Place, header: Json) -> Iterator[Item]:
        """Its `startTime` is only this file's. A resume can leave another file with the session's id."""
        attrs, listed = self._origin.attrs, as_list(header.get("messages"))
        if "messages" in header:
            times = [header.get("lastUpdated"), *(as_dict(message).get("timestamp") for message in listed)]
            at.revision = max(map(seconds, times))
        yield SessionDraft(
            id=at.session,
            producer=PRODUCER,
            parent=attrs.get("parent"),
            relation="subagent" if "kind" in attrs else None,
            title=None if "kind" in attrs else first(header, "summary") or None,
            cwd=at.cwd,
            repository=attrs.get("repository"),
            revision=at.revision,
        )
        masked = []
        for number, message in enumerate(map(as_dict, listed)):
            at.locator = f"/messages/{number}"
            for item in self._message(at, at.locator, message):
                if isinstance(item, Draft):
                    item.lines = []
                    masked += [item.key] if item.revision < at.revision else []
                yield item
        if listed and (updated := as_time(at.revision)):  # A rewind takes messages out of the object.
            yield Undo(session=at.session, part=attrs["started"], before=updated, revision=at.revision, keys=masked)

    def _history(self, at: Place, listed: list[Any]) -> Iterator[Item]:
        """All that the model sees from now on. What is known already may be cut or masked in there."""
        for number, message in enumerate(map(as_dict, listed)):
            if as_id(message.get("id")) not in self._state.ordinals:
                yield from self._message(at, f"/$set/messages/{number}", message)

    def _message(self, at: Place, pointer: str, message: Json) -> Iterator[Item]:
        state, attrs = self._state, self._origin.attrs
        key = as_id(message.get("id")) or digest(message.get("timestamp"), message.get("type"))
        at.time = as_time(message.get("timestamp"))
        if key not in state.ordinals:
            state.count += 1
            state.ordinals[key] = state.count
            trim(state.ordinals, MAX_MESSAGES)
        elif message.get("type") == "user":  # The session's context comes again after a compaction.
            return
        at.ordinal = state.ordinals[key]
        is_context = text_of(message.get("content")).startswith(
            "<session_context>"
        )  # Each file has the same id for it.
        own = f"{key}@{attrs['started']}" if is_context else key
        drafts = list(messages.drafts(at, pointer, own, message, is_task="kind" in attrs))
        if is_context and state.prompts:  # The history is written again from its start.
            state.copied = seconds(at.time)
        words = [digest(draft.text) for draft in drafts if draft.kind == "user"]
        yield from self._retract(at, message)
        if self._is_copy(message, drafts):
            # A rewind to a copy goes back to its original.
            state.ordinals[key] = state.prompts.get(words[-1], at.ordinal) if words else at.ordinal
            return
        state.prompts |= dict.fromkeys(words, at.ordinal)
        trim(state.prompts, MAX_MESSAGES)
        sources = state.sources if key == state.last else {}
        for draft in drafts:
            records, lines, pieces = sources.get(draft.key, ([], [], []))
            if at.record.index not in records and len(records) < MAX_VERSIONS:
                draft.records[:0], draft.lines[:0], draft.pieces[:0] = records, lines, pieces
            draft.part = attrs["started"]
            draft.ordinal = 0 if draft.kind == "compaction" else draft.ordinal  # No rewind takes it back.
            yield draft
        state.last, state.sources = key, {draft.key: (draft.records, draft.lines, draft.pieces) for draft in drafts}
        state.asked = seconds(at.time) if message.get("type") == "user" else 0
        yield from self._facts(at, key, message)

    def _retract(self, at: Place, message: Json) -> Iterator[Drop]:
        """A reply that no model gave, written in one go with the prompt before it, shows both to be copies."""
        state, time = self._state, seconds(at.time)
        is_made_up = message.get("type") == "gemini" and as_list(message.get("content")) and not message.get("model")
        if is_made_up and state.asked and not state.copied and 0 <= time - state.asked <= _BURST:
            state.copied, state.asked = time, 0
            yield from (Drop(at.session, key) for key in state.sources)

    def _is_copy(self, message: Json, drafts: list[Draft]) -> bool:
        """After a summary, a refusal or `/chat resume`, Gemini CLI writes earlier turns again under new ids."""
        state, time = self._state, seconds(message.get("timestamp"))
        is_copy = bool(state.copied) and abs(time - state.copied) <= 10 * _BURST and not message.get("model")
        if summary := next((digest(draft.text) for draft in drafts if draft.kind == "compaction"), None):
            is_copy, state.summary, state.copied = summary == state.summary, summary, time
        else:
            state.copied = time if is_copy else 0
        return is_copy

    def _facts(self, at: Place, key: str, message: Json) -> Iterator[Item]:
        model, tokens = first(message, "model"), as_dict(message.get("tokens"))
        if model and model != self._state.model:
            self._state.model = model
            yield SessionDraft(id=at.session, model=model, revision=at.revision)
        for call in map(as_dict, as_list(message.get("toolCalls"))):
            if (agent := first(call, "agentId")) and agent != at.session:
                yield SessionDraft(id=agent, parent=at.session, relation="subagent")
        usage = Usage(session=at.session, key=key, time=at.time, model=model or None, cached=total(tokens, "cached"))
        usage.input, usage.output = total(tokens, "input", "tool"), total(tokens, "output", "thoughts")
        if usage.input or usage.output:
            yield usage
