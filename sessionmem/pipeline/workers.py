"""The two processes that share a large ingest: one parses, masks and hashes, and one keeps the word index caught up.

Neither is needed. Whatever one leaves undone, the ingest does itself. Each ends when its input closes, even if the
ingest is killed.
"""

import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import TYPE_CHECKING, Self

from sessionmem.log.entries import Chunk
from sessionmem.store.streams import Catalogue

if TYPE_CHECKING:
    from sessionmem.pipeline.reading import Reading

_PIPE_BYTES = 1 << 20
_LARGEST_CHUNK = 32 << 20  # A huge record is not held in two processes.


class Workers:
    """No process runs before it is asked for, or after a `with` block has ended."""

    def __init__(self, *, index: bool) -> None:
        can_share = (os.cpu_count() or 1) > 1 and not getattr(sys, "frozen", False)
        self._wanted = ({"parser", "follower"} if index else {"parser"}) if can_share else set()
        self._running: dict[str, Popen[bytes]] = {}
        self._is_reading = False
        self._sender = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Unless the block failed, wait until the word index has caught up."""
        running, self._running, self._wanted = self._running, {}, set()
        for name, process in running.items():
            if failure or name == "parser":
                process.kill()
        self._sender.shutdown()
        for process in running.values():
            with suppress(OSError), process:
                pass

    def start_parser(self) -> None:
        """It takes a moment to load, in which the ingest can do something else."""
        self._start("parser")

    def start_follower(self, root: Path) -> None:
        self._start("follower", str(root))

    def _start(self, name: str, *arguments: str) -> None:
        """It finds sessionmem and its plug-ins where this process did."""
        if name in self._wanted:
            self._wanted.remove(name)
            command = [sys.executable, "-P", "-m", f"{__package__}.{name}", *arguments]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
            with suppress(OSError):
                self._running[name] = Popen(
                    command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment, pipesize=_PIPE_BYTES
                )

    def read(self, chunks: Sequence[Chunk], catalogue: Catalogue) -> Iterator["Reading | None"]:
        """The readings of chunks that go on from where the catalogue is.

        They end early if the parser does. After that, or if any were not taken, it is asked no more.
        """
        parser = self._running.get("parser")
        if not parser or not parser.stdout or self._is_reading or max(c.entry.size for c in chunks) > _LARGEST_CHUNK:
            return
        self._is_reading = True
        states = {name: catalogue.state_of(name) for name in {chunk.entry.stream for chunk in chunks}}
        for message in (states, *chunks):
            self._sender.submit(_send, parser, message)
        for chunk in chunks:
            try:
                reading = pickle.load(parser.stdout)
            except Exception:
                return
            self._is_reading = chunk is not chunks[-1]
            yield reading


def _send(process: Popen[bytes], message: object) -> None:
    assert process.stdin
    try:
        pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
        process.stdin.flush()
    except Exception:
        process.kill()  # Or each of us would wait for the other.
