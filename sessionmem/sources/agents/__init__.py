"""The agents that may be installed here, by producer: the built-in ones, and those of plug-ins."""

from sessionmem.importers.agent import Agent
from sessionmem.importers.registry import importers
from sessionmem.sources.agents import claude, codex, copilot, cursor, gemini, opencode, pi

_BUILT_IN = {
    "codex": codex.AGENT,
    "claude-code": claude.AGENT,
    "opencode": opencode.AGENT,
    "gemini-cli": gemini.AGENT,
    "copilot-cli": copilot.AGENT,
    "pi": pi.AGENT,
    "cursor": cursor.AGENT,
}


def by_producer() -> dict[str, Agent]:
    """A plug-in's agent opens the sessions whose `producer` is its importer's name."""
    offered = {name: getattr(importer, "agent", None) for name, importer in importers().items()}
    return _BUILT_IN | {name: agent for name, agent in offered.items() if isinstance(agent, Agent)}


def by_program() -> dict[str, Agent]:
    return {agent.program: agent for agent in by_producer().values()}
