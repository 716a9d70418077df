"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the amount done and the total."""


def quiet(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
