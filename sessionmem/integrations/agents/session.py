"""The session that archives a run's items, and deleting a user from it."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakKeyDictionary

import agents
from agents import Session, SessionSettings, TResponseInputItem
from agents.memory import OpenAIConversationsSession
from msgspec.structs import replace

from sessionmem.errors import SessionmemError, UsageError
from sessionmem.importers.application import Added, Visibility
from sessionmem.importers.content import as_dict, as_str
from sessionmem.integrations.agents import failures, stores
from sessionmem.integrations.agents.stores import Context, Items
from sessionmem.memory import AsyncMemory, Erased, Memory, Receipt
from sessionmem.memory.exchanges import Id
from sessionmem.memory.transcript import Transcript
from sessionmem.memory.worker import describe, logger, unsaved

# What the Runner looks for on a session that compacts. Forwarding anything else could bypass the archive.
_FORWARDED = {
    "run_compaction",
    "_defer_compaction",
    "_get_deferred_compaction_response_id",
    "_get_items_with_generation",
    "_add_items_with_generation",
}


@dataclass
class _Run:
    """The Runner saves its input before the guardrails have judged it, and saves an answer only after."""

    held: list[Added] = field(default_factory=list)
    deferred: list[Callable[[], object]] = field(default_factory=list)  # what the model asked to remember meanwhile


class MemorySession:
    """Archives a conversation. Another session keeps its history, or else the archive itself does.

    If the archive is unavailable the run goes on, and `receipt` says that the last items are not saved yet.
    """

    def __init__(
        self,
        memory: Memory | AsyncMemory,
        *,
        user_id: Id,
        session_id: Id | None = None,
        open_session: Callable[[str], Session] | None = None,
        wraps: Session | None = None,
        shared: bool = False,
        agent_id: Id | None = None,
        project: Id | None = None,
        visibility: Visibility = "user",
        session_settings: SessionSettings | Mapping[str, Any] | None = None,
    ) -> None:
        """`open_session` makes the session that keeps the history, from an id that no other user has.

        `wraps` is such a session under an id of your own, which is then the default `session_id`. It is left alone if
        it holds another user's turns, unless it is meant to be `shared`. The scope is as for `Memory.add`.
        """
        if (open_session and wraps is not None) or (shared and wraps is None):
            raise UsageError("Give open_session or wraps, not both; shared goes with wraps.")
        if session_id is None:
            try:
                session_id = cast(Session, wraps).session_id
            except (AttributeError, ValueError):  # A hosted conversation has no id until it is first used.
                raise UsageError("Give a session_id, or a session to wrap that has one.") from None
        self.memory = memory.sync if isinstance(memory, AsyncMemory) else memory
        self._transcript = Transcript(self.memory, user_id, session_id, agent_id, project, visibility)
        self._visibility, self._open_session = visibility, open_session
        self._key = stores.key_of(self._transcript.view) if open_session else None  # what the archive is told
        self.wraps = open_session(self._key) if open_session and self._key else wraps
        self._is_guarded, self._is_settled = wraps is not None and not shared, False
        self._has_read = False  # since the last write, as the Runner has before it saves its input
        self._gets_context = False  # from the Runner. A session around this one hides it.
        self._runs: WeakKeyDictionary[object, _Run] = WeakKeyDictionary()
        self.receipt: Receipt | None = None
        self.session_id = self._transcript.view.session
        self.session_settings = _settings(session_settings or getattr(self.wraps, "session_settings", None))
        self._ignore_ids_for_matching = getattr(self.wraps, "_ignore_ids_for_matching", False)

    @property
    def scope(self) -> dict[str, Any]:
        """The arguments that make `Memory.search`, `trace` and `facts` see what this session sees."""
        view = self._transcript.view
        names = {"agent_id": view.scope.agent or None, "project": view.project or None}
        return {"user_id": view.scope.user, "session_id": view.session, **names}

    async def get_items(self, limit: int | None = None, *, wrapper: Context = None) -> Items:
        failures.attach(self._transcript)
        self._has_read = True
        return await self._history(limit, wrapper)

    async def add_items(self, items: Items, *, wrapper: Context = None) -> None:
        """A run's input enters memory once the run has answered it, and so never if a guardrail blocks it."""
        failures.attach(self._transcript)
        if (store := await self._settled(wrapper)) is not None:
            await stores.call(store.add_items, wrapper, stores.without_recalled(items))
        try:
            self.receipt = await asyncio.to_thread(self._archiving(items, wrapper))
        except UsageError as error:
            if store is None:
                raise
            self.receipt = unsaved(error)
        if self.receipt.saved and self._key is not None:
            await _quietly(self._transcript.note_key, self._key)

    async def pop_item(self, *, wrapper: Context = None) -> TResponseInputItem | None:
        """The item leaves the history and recall. The archive keeps it, marked as undone."""
        if (store := await self._settled(wrapper)) is None:
            return cast(TResponseInputItem | None, await asyncio.to_thread(self._transcript.pop))
        item: TResponseInputItem | None = await stores.call(store.pop_item, wrapper)
        if item is not None:
            await _quietly(self._transcript.pop, item)
        return item

    async def clear_session(self, *, wrapper: Context = None) -> None:
        """Erase the conversation from both stores, and keep the user's durable facts. Raises if it cannot erase."""
        if self.wraps is not None and self._is_guarded:
            await stores.withdraw(self._transcript, self.wraps, wrapper)
        elif (store := await self._settled(wrapper)) is not None:
            await stores.call(store.clear_session, wrapper)
        self._transcript.reset()
        user = self._transcript.view.scope.user
        await asyncio.to_thread(self.memory.forget, user_id=user, session_id=self.session_id, keep_facts=True)

    async def _atomic_replace_items(self, items: Items) -> bool:
        """How a compaction session around this one replaces the history. It would otherwise call `clear_session`."""
        store = await self._settled(None)
        await asyncio.to_thread(self._transcript.compact, items)
        if store is not None:
            await stores.replace(store, await stores.read_all(store), stores.without_recalled(items))
        return True

    def __getattr__(self, name: str) -> Any:
        if name in _FORWARDED and self._store is not None:
            return getattr(self._store, name)
        raise AttributeError(f"{type(self).__name__!r} has no attribute {name!r}")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The Runner asks `isinstance` whether a conversation is hosted, and then cleans the items' ids."""
        is_hosted = isinstance(vars(self).get("wraps"), OpenAIConversationsSession)
        return OpenAIConversationsSession if is_hosted else type(self)

    # Who keeps the history

    @property
    def _store(self) -> Session | None:
        return None if self._key == "" else self.wraps

    async def _history(self, limit: int | None = None, wrapper: Context = None) -> Items:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        if (store := self._store if self._is_guarded else await self._settled(wrapper)) is not None:
            items: Items = await stores.call(store.get_items, wrapper, limit)
            if not self._is_guarded or await self._may_use(store, items):
                return stores.without_recalled(items)
        items = cast(Items, await asyncio.to_thread(self._transcript.items))
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def _settled(self, wrapper: Context) -> Session | None:
        """The session that keeps the history, once it is known to be this conversation's."""
        if not self._is_settled and (store := self._store) is not None:
            if self._is_guarded:
                await self._may_use(store, await stores.read_all(store, wrapper))
            elif self._open_session and await _quietly(self._is_older):
                await self._adopt(self._open_session(self.session_id), store, wrapper)
            self._is_settled = True
        return self._store

    async def _may_use(self, store: Session, items: Items) -> bool:
        """Once the wrapped session has held another user's turns, the archive keeps the history for good."""
        if await _quietly(lambda: not stores.is_own(self._transcript, store, items)):
            self._key = ""
            logger.warning(
                "The wrapped session %r holds another user's turns, so the archive keeps this user's history. "
                "Give open_session in place of wraps, or shared=True if they are meant to share it.",
                store.session_id,
            )
        self._is_settled = True
        return self._key != ""

    def _is_older(self) -> bool:
        """Whether the conversation began before its session was opened by key."""
        transcript = self._transcript
        return not any(transcript.noted_keys()) and transcript.exists() and not stores.is_key(self.session_id)

    async def _adopt(self, old: Session, new: Session, wrapper: Context) -> None:
        """Move its history from under its plain id. If that is empty or not its own, the archive has it."""
        if await stores.call(new.get_items, wrapper, 1):
            return
        items = await stores.read_all(old, wrapper)
        was_used = await asyncio.to_thread(stores.has_own, self._transcript, items)
        if not (was_used and await asyncio.to_thread(stores.is_own, self._transcript, old, items)):
            items = cast(Items, await asyncio.to_thread(self._transcript.items))
        await stores.call(new.add_items, wrapper, stores.without_recalled(items))
        if was_used:
            await stores.withdraw(self._transcript, old, wrapper)

    # Holding input back

    def _archiving(self, items: Items, wrapper: Context) -> Callable[[], Receipt]:
        """What to do with the items, in another thread."""
        has_read, self._has_read = self._has_read, False
        trace, transcript = agents.get_current_trace(), self._transcript
        is_input = any(as_dict(item).get("role") == "user" for item in items)
        self._gets_context |= wrapper is not None
        by_runner = wrapper if self._gets_context else agents.get_current_span() or (trace and has_read and is_input)
        if not (items and by_runner):
            return lambda: transcript.add(items)
        is_resumed = (key := trace or self) not in self._runs
        run = self._runs[key] = _Run() if is_resumed or (is_input and has_read) else self._runs[key]

        def hold() -> Receipt:
            receipt, lines = transcript.hold(items)
            run.held += lines
            return receipt

        def answer() -> Receipt:
            # A run that paused for an approval may have kept its first answer back until now.
            is_first = is_resumed and not as_str(as_dict(items[0]).get("type")).endswith(("_output", "_response"))
            receipt = transcript.add(items, transcript.unanswered() if is_first else run.held)
            deferred, run.held, run.deferred = run.deferred, [], []
            for remember in deferred:
                try:
                    remember()
                except (SessionmemError, OSError) as error:
                    warning = f"A fact that the model gave was not remembered. {describe(error)}"
                    logger.warning("%s", warning)
                    receipt = replace(receipt, warnings=(*receipt.warnings, warning))
            return receipt

        return hold if is_input else answer

    async def _once_admitted(self, remember: Callable[[], object]) -> None:
        """A tool can run while a guardrail is still judging the input."""
        if (run := self._runs.get(agents.get_current_trace() or self)) and run.held:
            run.deferred.append(remember)
        else:
            await asyncio.to_thread(remember)


async def forget_user(
    memory: Memory | AsyncMemory, *, user_id: Id, open_session: Callable[[str], Session] | None = None
) -> Erased:
    """Erase a user from the archive, and from the sessions that `open_session` gives for their ids.

    The archive goes last, since it lists the conversations: if a session fails, the call can be repeated.
    """
    own = memory.sync if isinstance(memory, AsyncMemory) else memory
    if open_session is not None:
        await asyncio.to_thread(own._engine.outbox.flush)
        for name in await asyncio.to_thread(own.sessions, user_id=user_id):
            transcript = Transcript(own, user_id, name, None, None, "user")
            keys = sorted(filter(None, await asyncio.to_thread(transcript.noted_keys)))
            for key in keys:
                await open_session(key).clear_session()
            if not keys and not stores.is_key(name):
                await stores.withdraw(transcript, open_session(name))
    return await asyncio.to_thread(own.forget, user_id=user_id)


def _settings(given: SessionSettings | Mapping[str, Any] | None) -> SessionSettings | None:
    if not isinstance(given, Mapping):
        return given
    try:
        return SessionSettings().resolve(dict(given))
    except (TypeError, ValueError) as error:
        raise UsageError(f'session_settings must be like {{"limit": 20}}: {error}') from None


async def _quietly(ask: Callable[..., object], *arguments: object) -> bool:
    """A run goes on while the archive is unavailable."""
    try:
        return bool(await asyncio.to_thread(ask, *arguments))
    except Exception as error:
        logger.warning("Memory is unavailable: %s", describe(error))
        return False
