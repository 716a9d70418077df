"""Running a program and measuring it, with a scratch home and no network."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def environment(home, **more):
    kept = {name: os.environ[name] for name in ("HF_HOME", "PYTHONPATH") if name in os.environ}
    folders = {"HOME": home, "CODEX_HOME": home / ".codex", "CLAUDE_CONFIG_DIR": home / ".claude"}
    return {"PATH": "/usr/bin:/bin", "HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1", **kept} | {
        k: str(v) for k, v in (folders | more).items()
    }


def run(command, env, *, memory=False):
    """Wall time and, if asked for, the peak of the resident memory of all its processes together."""
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen([str(word) for word in command], env=env, stdout=output, stderr=subprocess.STDOUT)
        root, family, polls = psutil.Process(process.pid), [], 0
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                family = family if polls % 10 else [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            polls += 1
            time.sleep(0.02)
        code = process.wait()
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read().decode(errors="replace")
    if code not in (0, 3):
        sys.exit(f"{command} exited with {code}:\n{text}")
    return Measured(seconds, peak / 1e6, text)


def median(times, measure):
    return statistics.median(measure() for _ in range(times))


def size(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
