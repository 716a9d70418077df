"""Memory for the OpenAI Agents SDK: a session, bounded recall, function tools and a trace processor."""

try:
    import agents  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError("The Agents SDK integration needs: pip install 'sessionmem[agents]'") from error

from sessionmem.integrations.agents.failures import ToolFailureProcessor
from sessionmem.integrations.agents.recall import memory_tools, recall_filter
from sessionmem.integrations.agents.session import MemorySession, forget_user

__all__ = ["MemorySession", "ToolFailureProcessor", "forget_user", "memory_tools", "recall_filter"]
