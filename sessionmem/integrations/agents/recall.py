"""Handing memory to a model: before it is called, or when it asks. The model never chooses the scope."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from agents import FunctionTool, TResponseInputItem, function_tool
from agents.run_config import CallModelData, ModelInputData

from sessionmem.importers.content import as_dict, text_of
from sessionmem.integrations.agents.session import MemorySession
from sessionmem.memory import Recall
from sessionmem.memory.facade import DEFAULT_BUDGET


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


def memory_tools(session: MemorySession, *, token_budget: int = DEFAULT_BUDGET) -> list[FunctionTool]:
    """`search_memory` and `trace_memory`, which see what the session's user and agent may see."""
    memory = session.memory
    scope: dict[str, Any] = {**session.scope, "token_budget": token_budget}

    @function_tool
    async def search_memory(query: str) -> str:
        """Find what this user stated or discussed in earlier conversations.

        Args:
            query: What you want to know, in a few words or as a question.
        """
        history = await session.get_items()
        return _as_text(await asyncio.to_thread(memory.search, query=query, history=history, **scope))

    @function_tool
    async def trace_memory(target: str) -> str:
        """Show where a memory came from: the original words, when they were said, and what they replaced.

        Args:
            target: An id from the square brackets of a recalled line, or a question about why something was decided.
        """
        return _as_text(await asyncio.to_thread(memory.trace, target=target, **scope))

    return [search_memory, trace_memory]


def _as_text(recall: Recall) -> str:
    return str(recall) or ("Memory is unavailable." if recall.error else "Nothing was found.")
