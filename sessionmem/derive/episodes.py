"""For `store.outline`, which has yet to import it from `derive.dialogue`."""

from sessionmem.derive.dialogue.episodes import opens_episode

__all__ = ["opens_episode"]
