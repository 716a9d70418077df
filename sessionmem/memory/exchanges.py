"""What an application hands over: who is asking and what they may see, and messages as lines of the log and back."""

import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, get_args
from uuid import UUID

import msgspec
from msgspec import Struct

from sessionmem.errors import UsageError
from sessionmem.importers import application
from sessionmem.importers.application import Added, AnyLine, Visibility, audience
from sessionmem.importers.content import as_dict, as_str, decode, text_of
from sessionmem.importers.items import Thread, steps
from sessionmem.importers.recalls import without_recalls
from sessionmem.masking import mask
from sessionmem.model import Event, Origin, Scope
from sessionmem.store import rows
from sessionmem.times import iso, now

Id = str | int | UUID

Redactor = Callable[[str], str]
Item = dict[str, Any]

# Fields whose values give an item its shape or tie it to another, and which a redactor therefore never sees.
_STRUCTURE = frozenset({"type", "role", "id", "call_id", "tool_call_id", "status", "phase", "encrypted_content"})
_PART = re.compile("text|refusal|tool|thinking|reasoning")  # in the type of a part that may have no words


def required(name: str, value: Id | None) -> str:
    """An id as text. A blank one is refused, since it would name somebody else's scope."""
    text = str(value) if isinstance(value, str | int | UUID) and not isinstance(value, bool) else ""
    if not text.strip() or not text.isprintable():
        raise UsageError(f"{name} must be printable text that is not blank, a number or a UUID. It was {value!r}.")
    return text


def optional(name: str, value: Id | None) -> str:
    return "" if value is None else required(name, value)


class View(Struct, frozen=True):
    """A user, as one agent sees them from one project and conversation."""

    scope: Scope
    project: str = ""
    session: str = ""

    @classmethod
    def of(cls, tenant: str, user: Id, agent: Id | None, project: Id | None, session: Id | None) -> "View":
        scope = Scope(tenant, required("user_id", user), optional("agent_id", agent))
        return cls(scope, optional("project", project), optional("session_id", session))

    @property
    def audiences(self) -> frozenset[str]:
        holders = {"agent": self.scope.agent, "project": self.project, "session": self.session}
        return frozenset(["", *(f"{kind}:{name}" for kind, name in holders.items() if name)])

    def sees(self, event: Event) -> bool:
        return audience(event) in self.audiences


class Conversation(Struct, frozen=True):
    """Where lines go, and who may see them."""

    view: View
    visibility: Visibility = "user"

    def __post_init__(self) -> None:
        if self.visibility not in get_args(Visibility):
            raise UsageError(
                f"visibility must be one of {', '.join(get_args(Visibility))}. It was {self.visibility!r}."
            )
        if self.visibility == "agent" and not self.view.scope.agent:
            raise UsageError('visibility="agent" needs the agent_id that it is private to.')
        if self.visibility == "session" and not self.view.session:
            raise UsageError('visibility="session" needs the session_id that it is kept to.')
        if self.visibility == "project" and not self.view.project:
            raise UsageError('visibility="project" needs the project that it is kept to.')

    @property
    def audience(self) -> str:
        return application.Line(**self.header()).audience

    @property
    def origin(self) -> Origin:
        return application.origin(self.view.session, self.view.scope.agent)

    def header(self, name: str | None = None, time: str | None = None) -> dict[str, Any]:
        """The fields that every line has."""
        view = self.view
        place = {"session": view.session, "agent": view.scope.agent, "project": view.project}
        return {"id": name or new_id(), "time": time or now(), "visibility": self.visibility, **place}


class Exchange(Struct, frozen=True):
    """The checked arguments of one `add`, or of one write of a framework's session."""

    conversation: Conversation
    lines: Sequence[AnyLine]
    admitted: tuple[str, ...] = ()
    """The refs of the earlier input that the lines answer."""

    @classmethod
    def of(
        cls,
        tenant: str,
        *,
        user_id: Id,
        messages: Iterable[object],
        session_id: Id | None = None,
        agent_id: Id | None = None,
        project: Id | None = None,
        visibility: Visibility = "user",
        exchange_id: Id | None = None,
        time: datetime | str | None = None,
    ) -> "Exchange":
        if visibility == "session" and session_id is None:
            raise UsageError('visibility="session" needs the session_id that it is kept to.')
        if time is not None and iso(time) is None:
            raise UsageError(f"time must be a datetime or ISO 8601 text. It was {time!r}.")
        name = optional("exchange_id", exchange_id) or new_id()
        view = View.of(tenant, user_id, agent_id, project, _hash(name) if session_id is None else session_id)
        return cls.within(Conversation(view, visibility), messages, name, iso(time))

    @classmethod
    def within(
        cls, conversation: Conversation, messages: Iterable[object], name: str | None = None, time: str | None = None
    ) -> "Exchange":
        """The same `name` gives the same ids, and so the same events."""
        prefix, time = f"{conversation.view.scope.agent}\0{name or new_id()}", time or now()
        lines = [
            Added(item=item, **conversation.header(_hash(f"{prefix}\0{number}"), time))
            for number, item in enumerate(plain_items(messages))
        ]
        return cls(conversation, lines)

    @property
    def refs(self) -> list[str]:
        """The events that the items start. A tool's result joins its call, and has no ref of its own."""
        view = self.conversation.view
        return [
            rows.ref_text(
                rows.ref_number(view.scope.tenant, view.scope.user, view.session, Thread.step_key(line.id, n))
            )
            for line in self.lines
            if isinstance(line, Added)
            for n in range(len(steps(line.item)))
        ]


def new_id() -> str:
    return os.urandom(12).hex()


def plain_items(messages: Iterable[object]) -> list[Item]:
    """Copies of the messages as plain JSON. Each is a mapping, or an object of the `openai` package."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise UsageError('messages must be a list, such as [{"role": "user", "content": "..."}].')
    items = []
    for number, message in enumerate(messages):
        try:
            item = _with_text(decode(json.dumps(message, default=_plain)))
            steps(item if isinstance(item, dict) else {})
        except (TypeError, ValueError, RecursionError) as error:
            raise UsageError(f"messages[{number}] cannot be saved: {error}. Give a role and content.") from None
        items.append(item)
    return items


def _with_text(item: Any) -> Any:
    """A message whose content is a structured output gets that as JSON text, as the model wrote it."""
    content = as_dict(item).get("content")
    if content in (None, []) or item.get("role") not in ("user", "assistant"):
        return item
    if any(map(_is_part, content if isinstance(content, list) else [content])):
        return item
    return item | {"content": json.dumps(content, ensure_ascii=False)}


def _is_part(value: object) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str)
    kind = as_str(value.get("type") or value.get("content_type"))
    return bool(_PART.search(kind) or (text_of(value) and (kind or len(value) == 1)))


def redacted(value: Any, redact: Redactor | None) -> Any:
    """A JSON value as it is saved: without recall blocks, and with `redact` applied to each of its texts."""
    return _redacted(without_recalls(value), redact)


def _redacted(value: Any, redact: Redactor | None) -> Any:
    if redact is None:
        return value
    if isinstance(value, dict):
        return {k: v if k in _STRUCTURE and isinstance(v, str) else _redacted(v, redact) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(each, redact) for each in value]
    if not isinstance(value, str):
        return value
    result: object = redact(value)
    if not isinstance(result, str):
        raise TypeError(f"redact must return text, and returned {type(result).__name__}")
    return result


def encode(line: AnyLine, redact: Redactor | None) -> bytes:
    return application.with_content(msgspec.to_builtins(line), lambda content: redacted(content, redact))


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return msgspec.to_builtins(value, enc_hook=_plain)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime):
        return iso(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def texts(messages: Iterable[object], redact: Redactor | None) -> list[str]:
    """Each message, and each call with its result, worded as the archive has them."""
    found, calls = [], {}
    for message in messages:
        try:
            item = _redacted(plain_items([message])[0], redact)
        except UsageError:
            continue
        for step in steps(item):
            if step.stage == "call":
                calls[step.call_id] = step.text
            call = calls.get(step.call_id, "") if step.stage == "result" else step.text
            found.append(mask(f"{call}\n{step.output}"))
    return found
