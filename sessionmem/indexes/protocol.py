"""What the runner asks of a projection that follows the event store."""

from typing import ClassVar, Protocol

from sessionmem.progress import Progress
from sessionmem.store import Store


class Projection(Protocol):
    """Derived data in a folder of its own, made by `cls(folder)`, which must be cheap and touch no file.

    It keeps its version, the store's epoch and its cursor with its data, and starts again by itself when the
    version or the epoch differs. The runner holds a lock for it around `catch_up` and `erase`.
    """

    name: ClassVar[str]

    def behind(self, store: Store) -> int:
        """How much is left to do; 0 when fresh. Cheap, since every query asks."""

    def catch_up(self, store: Store, progress: Progress) -> None:
        """Apply what is new. Killed at any moment, it loses only uncommitted work."""

    def erase(self, store: Store) -> None:
        """Leave no byte that came from records which `store`, just made anew, does not hold."""

    def check(self, store: Store) -> list[str]:
        """What is damaged, if anything. The runner then deletes the folder and catches up."""

    def close(self) -> None: ...
