"""The calling program may fork. Each case is a program in forking.py, since a crash would take pytest with it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model import use_default_model

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")


def run(name, folder):
    command = [sys.executable, "-m", "tests.host.forking", name, folder]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.network
def test_children_live_and_use_the_archive_and_the_model(tmp_path, monkeypatch):
    use_default_model(monkeypatch)
    run("after_a_write", tmp_path)


@pytest.mark.parametrize(
    "name", ["outliving_the_parents_connections", "beside_busy_threads", "in_the_middle_of_an_ingest"]
)
def test_a_fork_loses_nothing(tmp_path, name):
    run(name, tmp_path)
