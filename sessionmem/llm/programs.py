"""Running a program on a text, within limits of time and output."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import psutil  # type: ignore[import-untyped, unused-ignore]

from sessionmem.llm.protocol import quoted, timed_out
from sessionmem.text.decoding import as_text

_MOST_OUTPUT = 16 << 20
_GLANCE = 0.2  # seconds between looks at a running program


class Ran(NamedTuple):
    code: int
    output: str
    errors: str
    stopped: str
    """Why it was killed, if it was."""

    def complaint(self) -> str:
        """A program's last words tell most."""
        last = (self.errors.strip() or self.output.strip()).splitlines()[-2:]
        return self.stopped or f"exit code {self.code}" + (f": {quoted(' '.join(last))}" if last else "")


def run(
    command: str | list[str],
    text: str,
    timeout: float,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    *,
    apart: bool = False,
) -> Ran:
    """A string is run by the shell.

    The program stays in our process group, so that Ctrl-C reaches it; with `apart` it has a group of its own, which
    ends with it. Its streams are nameless files, not pipes: a server that it leaves running would hold a pipe open.
    """
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(text.encode(errors="replace"))
        given.seek(0)
        shell = isinstance(command, str)
        with subprocess.Popen(
            command,
            shell=shell,
            cwd=folder,
            stdin=given,
            stdout=output,
            stderr=errors,
            env=environment,
            start_new_session=apart,
        ) as process:
            try:
                stopped = _wait(process, timeout, [output, errors])
            finally:
                if process.poll() is None:
                    kill(process.pid)
                if apart and sys.platform != "win32":
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)
        return Ran(process.returncode, _read(output), _read(errors), stopped)


def _wait(process: subprocess.Popen[bytes], timeout: float, outputs: list[IO[bytes]]) -> str:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            process.wait(min(left, _GLANCE))
        if any(os.fstat(file.fileno()).st_size > _MOST_OUTPUT for file in outputs):
            return f"it printed more than {_MOST_OUTPUT >> 20} MB"
        if process.returncode is not None:
            return ""
    return timed_out(timeout)


def kill(pid: int) -> None:
    """End a program, and all that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return as_text(file.read(_MOST_OUTPUT))
