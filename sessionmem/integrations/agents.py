"""Memory for the OpenAI Agents SDK: a session, bounded recall, function tools and a trace processor."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

from sessionmem.errors import UsageError
from sessionmem.importers.application import Visibility
from sessionmem.importers.content import as_dict, compact, text_of
from sessionmem.memory import AsyncMemory, Erased, Memory, Recall, Receipt
from sessionmem.memory.engine import unsaved
from sessionmem.memory.exchanges import Id
from sessionmem.memory.facade import DEFAULT_BUDGET
from sessionmem.memory.transcript import Transcript

try:
    import agents
    from agents import FunctionSpanData, Session, SessionSettings, Span, Trace, TResponseInputItem
    from agents.memory import OpenAIConversationsSession
    from agents.run_config import CallModelData, ModelInputData
except ModuleNotFoundError as error:
    raise ImportError("The Agents SDK integration needs: pip install 'sessionmem[agents]'") from error

__all__ = ["MemorySession", "ToolFailureProcessor", "forget_user", "memory_tools", "recall_filter"]

Context = agents.RunContextWrapper[Any] | None

# What the Runner looks for on a session that compacts. Forwarding anything else could bypass the archive.
_FORWARDED = {
    "run_compaction",
    "_defer_compaction",
    "_get_deferred_compaction_response_id",
    "_get_items_with_generation",
    "_add_items_with_generation",
}


_Failure = tuple[str, str, str, str]  # the arguments of `Transcript.fail`

_spans: WeakValueDictionary[str, Span[Any]] = WeakValueDictionary()
_transcripts: WeakKeyDictionary[Span[Any], Transcript] = WeakKeyDictionary()
_early: WeakKeyDictionary[Span[Any], list[_Failure]] = WeakKeyDictionary()


class MemorySession:
    """Wraps any other session, which then keeps the history, or keeps the history in the archive itself.

    If the archive is unavailable the run goes on, and `receipt` says that the last items were not saved.
    """

    def __init__(
        self,
        memory: Memory | AsyncMemory,
        *,
        user_id: Id,
        session_id: Id | None = None,
        wraps: Session | None = None,
        agent_id: Id | None = None,
        project: Id | None = None,
        visibility: Visibility = "user",
        session_settings: SessionSettings | None = None,
    ) -> None:
        """`session_id` and `session_settings` default to those of `wraps`. The scope is as for `Memory.add`."""
        if session_id is None:
            try:
                session_id = cast(Session, wraps).session_id
            except (AttributeError, ValueError):  # A hosted conversation has no id until it is first used.
                raise UsageError("Give a session_id, or a session to wrap that has one.") from None
        self.memory = memory.sync if isinstance(memory, AsyncMemory) else memory
        self.wraps = wraps
        self.receipt: Receipt | None = None
        self._transcript = Transcript(self.memory, user_id, session_id, agent_id, project, visibility)
        self.session_id = self._transcript.view.session
        self.session_settings = session_settings or getattr(wraps, "session_settings", None)
        self._ignore_ids_for_matching = isinstance(wraps, OpenAIConversationsSession) or getattr(
            wraps, "_ignore_ids_for_matching", False
        )

    @property
    def scope(self) -> dict[str, Any]:
        """The arguments that make `Memory.search`, `trace` and `facts` see what this session sees."""
        view = self._transcript.view
        names = {"agent_id": view.scope.agent or None, "project": view.project or None}
        return {"user_id": view.scope.user, "session_id": view.session, **names}

    async def get_items(self, limit: int | None = None, *, wrapper: Context = None) -> list[TResponseInputItem]:
        _attach(self._transcript)
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        if self.wraps is not None:
            return cast(list[TResponseInputItem], await _call(self.wraps.get_items, wrapper, limit))
        items = cast(list[TResponseInputItem], await asyncio.to_thread(self._transcript.items))
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: Context = None) -> None:
        _attach(self._transcript)
        if self.wraps is not None:
            await _call(self.wraps.add_items, wrapper, items)
        try:
            self.receipt = await asyncio.to_thread(self._transcript.add, items)
        except UsageError as error:
            if self.wraps is None:
                raise
            self.receipt = unsaved(error)

    async def pop_item(self, *, wrapper: Context = None) -> TResponseInputItem | None:
        """The item leaves the history and recall. The archive keeps it, marked as undone."""
        if self.wraps is None:
            return cast(TResponseInputItem | None, await asyncio.to_thread(self._transcript.pop))
        item: TResponseInputItem | None = await _call(self.wraps.pop_item, wrapper)
        if item is not None:
            await asyncio.to_thread(self._transcript.pop, item)
        return item

    async def clear_session(self, *, wrapper: Context = None) -> None:
        """Erase the conversation from both stores, and keep the user's durable facts. Raises if it cannot erase."""
        if self.wraps is not None:
            await _call(self.wraps.clear_session, wrapper)
        self._transcript.reset()
        user = self._transcript.view.scope.user
        await asyncio.to_thread(self.memory.forget, user_id=user, session_id=self.session_id, keep_facts=True)

    async def _atomic_replace_items(self, items: list[TResponseInputItem]) -> bool:
        """How a compaction session around this one replaces the history. It would otherwise call `clear_session`."""
        await asyncio.to_thread(self._transcript.compact, items)
        if self.wraps is not None:
            previous = await self.wraps.get_items(2**31 - 1)
            await self.wraps.clear_session()
            try:
                await self.wraps.add_items(items)
            except BaseException:
                await self.wraps.add_items(previous)
                raise
        return True

    def __getattr__(self, name: str) -> Any:
        if name in _FORWARDED and self.wraps is not None:
            return getattr(self.wraps, name)
        raise AttributeError(f"{type(self).__name__!r} has no attribute {name!r}")


async def forget_user(
    memory: Memory | AsyncMemory, *, user_id: Id, open_session: Callable[[str], Session] | None = None
) -> Erased:
    """Erase a user from the archive, and from the wrapped sessions that `open_session` gives for their ids.

    The archive goes last, since it lists the conversations: if a session fails, the call can be repeated.
    """
    own = memory.sync if isinstance(memory, AsyncMemory) else memory
    if open_session is not None:
        for name in await asyncio.to_thread(own.sessions, user_id=user_id):
            await open_session(name).clear_session()
    return await asyncio.to_thread(own.forget, user_id=user_id)


async def _call(method: Callable[..., Any], wrapper: Context, *arguments: object) -> Any:
    """Pass the run's context on to a session that asks for it."""
    takes_context = wrapper is not None and "wrapper" in inspect.signature(method).parameters
    return await (method(*arguments, wrapper=wrapper) if takes_context else method(*arguments))


def recall_filter(
    session: MemorySession, *, token_budget: int = DEFAULT_BUDGET
) -> Callable[[CallModelData[Any]], Awaitable[ModelInputData]]:
    """A `call_model_input_filter` that puts the memories relevant to the user's last message before it.

    It adds the user's standing instructions, and nothing that the input holds. The session never stores the block.
    """

    async def with_recall(call: CallModelData[Any]) -> ModelInputData:
        data = call.model_data
        places = [place for place, item in enumerate(data.input) if as_dict(item).get("role") == "user"]
        if not places:
            return data
        last = places[-1]
        recall = await asyncio.to_thread(
            session.memory.search,
            query=text_of(as_dict(data.input[last]).get("content")),
            token_budget=token_budget,
            history=data.input,
            standing=True,
            **session.scope,
        )
        recalled: list[TResponseInputItem] = [{"role": "user", "content": str(recall)}] if recall else []
        return ModelInputData([*data.input[:last], *recalled, *data.input[last:]], data.instructions)

    return with_recall


def memory_tools(session: MemorySession, *, token_budget: int = DEFAULT_BUDGET) -> list[agents.FunctionTool]:
    """`search_memory` and `trace_memory`, which see what the session's user and agent may see."""
    memory = session.memory
    scope: dict[str, Any] = {**session.scope, "token_budget": token_budget}

    @agents.function_tool
    async def search_memory(query: str) -> str:
        """Find what this user stated or discussed in earlier conversations.

        Args:
            query: What you want to know, in a few words or as a question.
        """
        history = await session.get_items()
        return _as_text(await asyncio.to_thread(memory.search, query=query, history=history, **scope))

    @agents.function_tool
    async def trace_memory(target: str) -> str:
        """Show where a memory came from: the original words, when they were said, and what they replaced.

        Args:
            target: An id from the square brackets of a recalled line, or a question about why something was decided.
        """
        return _as_text(await asyncio.to_thread(memory.trace, target=target, **scope))

    return [search_memory, trace_memory]


def _as_text(recall: Recall) -> str:
    return str(recall) or ("Memory is unavailable." if recall.error else "Nothing was found.")


def _attach(transcript: Transcript) -> None:
    """Note that the run which is calling a session belongs to its conversation.

    A run that resumes after an approval calls its tool first, so a failure may be waiting.
    """
    if (span := agents.get_current_span()) and (run := _run_of(span)):
        _transcripts[run] = transcript
        for failure in _early.pop(run, ()):
            transcript.fail(*failure)


def _outward(span: Span[Any] | None) -> Iterator[Span[Any]]:
    while span is not None:
        yield span
        span = _spans.get(span.parent_id or "")


def _run_of(span: Span[Any]) -> Span[Any] | None:
    """The nearest task span, or where those are switched off, the nearest agent's."""
    around = list(_outward(span))
    return next((each for kind in ("task", "agent") for each in around if each.span_data.type == kind), None)


class ToolFailureProcessor(agents.TracingProcessor):
    """Marks a failed call in the conversation of the run that made it. One processor serves every `MemorySession`.

    A session's items do not say which calls failed: only a run's trace does. A failure belongs to the session of the
    run around it, since one trace may hold the runs of several users.
    """

    def __init__(self) -> None:
        self._calls: WeakKeyDictionary[Span[Any], str] = WeakKeyDictionary()

    def on_span_start(self, span: Span[Any]) -> None:
        _spans[span.span_id] = span

    def on_function_tool_call_id(self, span: Span[FunctionSpanData], call_id: str) -> None:
        self._calls[span] = call_id

    def on_span_end(self, span: Span[Any]) -> None:
        data, error = span.span_data, span.error
        if not error or not isinstance(data, FunctionSpanData):
            return
        detail = compact(as_dict(error["data"]).get("error"))
        message = f"{error['message']}: {detail}" if detail else error["message"]
        failure = (self._calls.get(span, ""), data.name, data.input or "", message)
        run = _run_of(span)
        if run and (transcript := _transcripts.get(run)):
            transcript.fail(*failure)
        elif run:
            _early.setdefault(run, []).append(failure)

    def on_trace_start(self, trace: Trace) -> None:
        """Spans say all that is needed."""

    def on_trace_end(self, trace: Trace) -> None:
        """Spans say all that is needed."""

    def force_flush(self) -> None:
        """A failure is written when its span ends."""

    def shutdown(self) -> None:
        """Nothing is held open."""
