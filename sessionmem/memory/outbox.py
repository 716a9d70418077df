"""What frameworks' sessions have written and the archive has yet to take. A session object may be gone by then."""

import os
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sessionmem.errors import ArchiveBusyError
from sessionmem.memory.exchanges import Exchange, encode
from sessionmem.memory.results import Receipt
from sessionmem.memory.worker import Worker, logger, unsaved

if TYPE_CHECKING:
    from sessionmem.memory.engine import Engine

_GLANCE = 0.2  # seconds
_MOST_WAITING = 10_000  # conversations


@dataclass
class _Queue:
    exchanges: list[Exchange] = field(default_factory=list)
    saving: threading.Lock = field(default_factory=threading.Lock)
    receipt: Receipt = field(default_factory=lambda: Receipt(saved=False))  # of the last that was saved


class Outbox:
    """Saves each conversation's writes in order. While another writer holds the archive, a thread keeps trying."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._worker = engine, Worker()
        self._start()

    def _start(self) -> None:
        self._pid, self._guard, self._is_busy = os.getpid(), threading.Lock(), False
        self._queues: dict[tuple[str, str], _Queue] = {}  # by user and conversation

    def send(self, exchange: Exchange) -> Receipt:
        """Save it, after what waits before it. If the receipt is false, it waits too."""
        queue = self._put(exchange)
        try:
            self.await_turn()
        except Exception as error:
            receipt = unsaved(error)
        else:
            receipt = self._save(queue)
        if not receipt.saved:
            self._worker.submit("save", self._retry)
        return receipt

    def post(self, exchange: Exchange) -> None:
        """Have it saved, and wait for nothing."""
        self._put(exchange)
        self._worker.submit("save", self._retry)

    def waiting(self) -> list[Exchange]:
        return [exchange for queue in self._all().values() for exchange in list(queue.exchanges)]

    def await_turn(self) -> None:
        """As `Engine.await_turn`. Once a request has waited in vain, the next ones do not wait long."""
        self._await(min(_GLANCE, self._engine.timeout) if self._is_busy else self._engine.timeout)

    def flush(self) -> bool:
        """Try once to save all. False if another writer is in the way."""
        return not any(_was_busy(self._save(queue)) for queue in self._all().values())

    def discard(self, user: str = "", session: str = "") -> None:
        """Before an erasure: what cannot be saved now must not be saved after it."""
        for (owner, name), queue in self._all().items():
            if user in ("", owner) and session in ("", name):
                if not self._is_busy:
                    self._save(queue)
                with queue.saving:
                    self._remove(queue, list(queue.exchanges))

    def close(self) -> None:
        self._worker.close()
        self.flush()
        if left := len(self._all()):
            logger.error("The last turns of %d conversations are not saved. Call flush() to try again.", left)

    def _all(self) -> dict[tuple[str, str], _Queue]:
        if self._pid != os.getpid():  # The parent of a fork saves its own.
            self._start()
        with self._guard:
            return dict(self._queues)

    def _put(self, exchange: Exchange) -> _Queue:
        view = exchange.conversation.view
        if len(queues := self._all()) > _MOST_WAITING:
            logger.error("Too many conversations wait for the archive. The oldest one's last turns are lost.")
            self._remove(oldest := next(iter(queues.values())), list(oldest.exchanges))
        with self._guard:
            queue = self._queues.setdefault((view.scope.user, view.session), _Queue())
            queue.exchanges.append(exchange)
        return queue

    def _remove(self, queue: _Queue, done: list[Exchange]) -> None:
        gone = set(map(id, done))
        with self._guard:
            queue.exchanges = [exchange for exchange in queue.exchanges if id(exchange) not in gone]
            self._queues = {key: each for key, each in self._queues.items() if each.exchanges}

    def _await(self, timeout: float) -> None:
        try:
            self._engine.await_turn(timeout)
        except ArchiveBusyError:
            self._is_busy = True
            raise
        self._is_busy = False

    def _save(self, queue: _Queue) -> Receipt:
        with queue.saving:
            if not (batch := list(queue.exchanges)):
                return queue.receipt
            receipt = self._engine.save(batch)[-1]
            self._is_busy = _was_busy(receipt)
            if receipt.saved:
                queue.receipt = receipt
            self._remove(queue, batch if receipt.saved else [each for each in batch if self._is_hopeless(each)])
            return receipt

    def _is_hopeless(self, exchange: Exchange) -> bool:
        """Whether the redactor refuses it. It would hold up the rest of its conversation for ever."""
        try:
            for line in exchange.lines:
                encode(line, self._engine.redact)
        except Exception:
            return True
        return False

    def _retry(self) -> bool:
        if not self._all():
            return False
        try:
            self._await(max(_GLANCE, self._engine.timeout))
        except ArchiveBusyError:
            return True
        return not self.flush()


def _was_busy(receipt: Receipt) -> bool:
    return (receipt.error or "").startswith(ArchiveBusyError.__name__)
