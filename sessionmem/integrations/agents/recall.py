"""What the model gets of memory: a block before each call, and function tools."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import agents
from agents import TResponseInputItem
from agents.run_config import CallModelData, ModelInputData

from sessionmem.errors import NotFoundError, SessionmemError, UsageError
from sessionmem.importers.content import as_dict, as_str, text_of
from sessionmem.integrations.agents.session import MemorySession
from sessionmem.memory import Recall, remembering
from sessionmem.memory.facade import DEFAULT_BUDGET

_UNAVAILABLE = "Memory is unavailable."


def recall_filter(
    session: MemorySession, *, token_budget: int = DEFAULT_BUDGET
) -> Callable[[CallModelData[Any]], Awaitable[ModelInputData]]:
    """A `call_model_input_filter` that puts the memories relevant to the user's last message before it.

    It adds the user's profile, and nothing that the input holds. The session never stores the block.
    """
    request = ""

    async def with_recall(call: CallModelData[Any]) -> ModelInputData:
        nonlocal request
        data = call.model_data
        if (place := _last_request(data.input)) is not None:
            request = _text(data.input[place])
        elif data.input and all(as_str(as_dict(item).get("type")).endswith("_output") for item in data.input):
            return data  # A server keeps the conversation, and has the block already.
        elif not request:  # A handoff has folded the user's words into a summary, and the run was resumed since.
            history = await session._history()
            request = "" if (last := _last_request(history)) is None else _text(history[last])
        recall = await asyncio.to_thread(
            session.memory.search,
            query=request,
            token_budget=token_budget,
            history=data.input,
            standing=True,
            **session.scope,
        )
        recalled: list[TResponseInputItem] = [{"role": "user", "content": str(recall)}] if recall else []
        return ModelInputData([*data.input[: place or 0], *recalled, *data.input[place or 0 :]], data.instructions)

    return with_recall


def _last_request(items: Sequence[object]) -> int | None:
    return max((place for place, item in enumerate(items) if as_dict(item).get("role") == "user"), default=None)


def _text(item: object) -> str:
    return text_of(as_dict(item).get("content"))


def memory_tools(
    session: MemorySession, *, token_budget: int = DEFAULT_BUDGET, remember: bool = False
) -> list[agents.FunctionTool]:
    """`search_memory`, `trace_memory` and on request `remember`. They reach what the session's user and agent may."""
    memory = session.memory
    scope: dict[str, Any] = {**session.scope, "token_budget": token_budget}

    @agents.function_tool
    async def search_memory(query: str) -> str:
        """Find what this user stated or discussed in earlier conversations.

        Args:
            query: What you want to know, in a few words or as a question.
        """
        history = await session._history()
        return _as_text(await asyncio.to_thread(memory.search, query=query, history=history, **scope))

    @agents.function_tool
    async def trace_memory(target: str) -> str:
        """Show where a memory came from: the original words, when they were said, and what they replaced.

        Args:
            target: An id from the square brackets of a recalled line, or a question about why something was decided.
        """
        return _as_text(await asyncio.to_thread(memory.trace, target=target, **scope))

    return [search_memory, trace_memory, *([_remember_tool(session)] if remember else [])]


def _remember_tool(session: MemorySession) -> agents.FunctionTool:
    memory, scope = session.memory, session.scope
    visibility = None if session._visibility == "user" else session._visibility  # None keeps a private fact private.

    def is_current(name: str) -> bool:
        found = next((fact for fact in memory.facts(superseded=True, **scope) if fact.id == name), None)
        if found is None:
            raise NotFoundError(f"There is no fact {name!r}. Find its id with search_memory, or give null.")
        return found.superseded_by is None

    @agents.function_tool
    async def remember(text: str, replaces: str | None = None) -> str:
        """Keep a lasting fact about this user for later conversations. Keep only what the user said or confirmed.

        Args:
            text: One fact, in a sentence that can be understood alone.
            replaces: The id, from the square brackets of a recalled line, of the fact that this one outdates.
        """
        old = (replaces or "").strip(" []")

        def write() -> None:
            current = old if old and is_current(old) else None  # The user's own words may have replaced it by now.
            memory.remember(text=text, replaces=current, visibility=visibility, **scope)

        try:
            await asyncio.to_thread(remembering.as_saved, memory._engine, text)
            if old:
                await asyncio.to_thread(is_current, old)
            await session._once_admitted(write)
        except (UsageError, NotFoundError) as error:
            return f"Not remembered. {error}"
        except (SessionmemError, OSError):
            return f"Not remembered. {_UNAVAILABLE}"
        return "Remembered."

    return remember


def _as_text(recall: Recall) -> str:
    return str(recall) or (_UNAVAILABLE if recall.error else "Nothing was found.")
