"""Where memory runs out, the file and the line are named, and nothing else is lost."""

import os
import subprocess
import sys

import pytest
import zstandard

from sessionmem.log.database import Log
from sessionmem.pipeline import intake, projector
from sessionmem.sources import framing, streams
from sessionmem.store import rows
from tests.support.rollouts import Rollout

_LIMITED = """import resource, sys
from sessionmem.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
sys.exit(main())"""


def history(folder, record):
    """Three sessions. Line 5 of the second is the record."""
    Rollout().user("first").write(folder)
    middle = Rollout().user("before")
    middle.lines.append(record)
    path = middle.user("after").write(folder)
    Rollout().user("last").write(folder)
    return path


def prompt(text, extra=b"0"):
    return b'{"type": "event_msg", "payload": {"type": "user_message", "message": "%b", "x": %b}}' % (text, extra)


def prompts(archive):
    return {row[0][:6] for row in archive.sql("SELECT text FROM events WHERE kind = 'user'").rows}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to its limit")
def test_a_record_that_swells_when_parsed(archive, tmp_path):
    path = history(tmp_path / "in", prompt(b"huge", b"[" + b"[]," * 8_000_000 + b"0]"))
    command = [sys.executable, "-c", _LIMITED, "--archive", archive.path, "ingest", "--no-embed", path.parent]
    done = subprocess.run(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, capture_output=True, text=True)
    assert done.returncode == 3 and f"{path.name}:5: memory ran out" in done.stderr.replace("\n", "")
    assert prompts(archive) == {"first", "before", "after", "last"}


@pytest.mark.parametrize(
    ("owner", "name", "archived"), [(framing, "_lines", False), (Log, "append", False), (rows, "packed", True)]
)
def test_memory_that_runs_out_at_any_stage(archive, tmp_path, monkeypatch, owner, name, archived):
    path, real = history(tmp_path / "in", prompt(b"huge " * 10_000)), getattr(owner, name)

    def checked(value):
        if "huge huge" in repr(value):
            raise MemoryError
        return value

    with monkeypatch.context() as patch:
        patch.setattr(intake, "_HUGE_CHUNK", 10_000)
        patch.setattr(projector, "_HARMLESS_RECORD", 10_000)
        patch.setattr(owner, name, lambda *a: map(checked, real(*a)) if name == "_lines" else real(*checked(a)))
        (problem,) = archive.ingest(path.parent, embed=False).problems
        assert (problem.path, problem.line) == (str(path), 5) and "memory ran out" in problem.message
        assert prompts(archive) == {"first", "before", "last"} | ({"after"} if archived else set())
    archive.rebuild(embed=False) if archived else archive.ingest(path.parent, embed=False)
    assert prompts(archive) == {"first", "before", "huge h", "after", "last"} and archive.check().ok


def test_a_zstd_bomb_is_refused_where_it_begins(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "ZSTD_ALLOWANCE", 1 << 20)
    start = Rollout().user("before").data
    (path := tmp_path / "bomb.jsonl.zst").write_bytes(zstandard.compress(start) + zstandard.compress(b" " * (20 << 20)))
    (problem,) = archive.ingest(path, embed=False).problems
    assert problem.line == 5 and "unpack it yourself" in problem.message and prompts(archive) == {"before"}


def test_a_command_that_runs_out_says_so(cli, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr("sessionmem.pipeline.status.status", exhausted)
    ran = cli("status")
    assert ran.code == 1 and "memory ran out" in ran.err
