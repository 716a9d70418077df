"""The background thread of a `Memory`, and telling of failures that no caller sees."""

import logging
import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

from sessionmem import forks
from sessionmem.memory.results import Receipt

logger = logging.getLogger("sessionmem.memory")


class Worker:
    """A thread for work that a request does not wait for, started on first use in each process.

    A job that returns True goes to the back of the queue.
    """

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._pid = os.getpid()
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="sessionmem")
        self._idle = threading.Condition()
        self._waiting: set[Hashable] = set()
        self._jobs = 0
        self._closing = False

    def submit(self, key: Hashable, job: Callable[[], bool]) -> bool:
        """False if the job is not taken: one with this key has yet to start, or the worker or Python is ending."""
        if self._pid != os.getpid():  # A fork has the parent's queue, but not its thread.
            self._start()
        with self._idle:
            if key in self._waiting or self._closing:
                return False
            try:
                self._pool.submit(self._run, key, job)
            except RuntimeError:  # The interpreter is shutting down.
                return False
            self._waiting.add(key)
            self._jobs += 1
            return True

    def wait(self) -> None:
        if self._pid == os.getpid():
            with self._idle:
                self._idle.wait_for(lambda: not self._jobs)

    def close(self) -> None:
        """Run what is queued once, and end the thread. The next job starts another."""
        if self._pid == os.getpid():
            self._closing = True
            self._pool.shutdown()
        self._start()

    def _run(self, key: Hashable, job: Callable[[], bool]) -> None:
        with self._idle:
            self._waiting.discard(key)
        try:
            with forks.call(background=True):
                if job():
                    self.submit(key, job)
        except Exception as error:
            logger.warning("Background work failed: %s", describe(error))
        finally:
            with self._idle:
                self._jobs -= 1
                self._idle.notify_all()


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def unsaved(error: Exception) -> Receipt:
    logger.warning("Memory did not save: %s", describe(error))
    return Receipt(saved=False, error=describe(error))
