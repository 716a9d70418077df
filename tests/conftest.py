"""Every test runs with a scratch home, no model and no network beyond loopback."""

import gc
import os
import socket
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from sessionmem import Archive
from sessionmem.cli import main

FIXTURES = Path(__file__).parent.parent / "fixtures"

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before a test module can import onnxruntime.

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # The collector need not walk through all the imported modules again and again.


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """Covers fixtures that outlive a test. Models that are already downloaded stay within reach."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
        patch.setenv("SESSIONMEM_MODEL", "none")
        patch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        patch.setenv("COLUMNS", "80")
        for name in ("SESSIONMEM_ARCHIVE", "OPENAI_API_KEY", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
            patch.delenv(name, raising=False)
        for name in [name for name in os.environ if name.startswith(("GEMINI_", "COPILOT_", "PI_", "OPENCODE"))]:
            patch.delenv(name)
        _move_home(patch, tmp_path_factory.mktemp("home"))
        yield tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def home(_isolated, monkeypatch, request):
    """The test's own home folder. A test marked `network` may download a model."""
    folder = Path(tempfile.mkdtemp("", "home", _isolated))  # `mktemp` would list all earlier folders to number it.
    _move_home(monkeypatch, folder)
    offline = not request.node.get_closest_marker("network")
    if constants := sys.modules.get("huggingface_hub.constants"):  # It reads the environment only once.
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    if offline:
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(socket.socket, "connect", _loopback_only(socket.socket.connect))
    return folder


def _move_home(patch, folder):
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA", "APPDATA"):
        patch.setenv(name, str(folder))
    patch.setenv("CODEX_HOME", str(folder / ".codex"))
    patch.setenv("CLAUDE_CONFIG_DIR", str(folder / ".claude"))


def _loopback_only(connect):
    def guarded(self, address):
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
            raise OSError(f"tests may not connect to {address[0]}")
        return connect(self, address)

    return guarded


@pytest.fixture
def archive(tmp_path):
    """An archive that does not exist yet."""
    with Archive(tmp_path / "archive") as archive:
        yield archive


@pytest.fixture(scope="session")
def stories(tmp_path_factory, _isolated):
    """Every story, ingested once. Tests only read it."""
    with Archive(tmp_path_factory.mktemp("stories") / "archive") as archive:
        archive.ingest(sorted((FIXTURES / "stories").glob("*/sessions")), embed=False)
        yield archive


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process. Without `--archive` it uses the folder of the `archive` fixture."""
    monkeypatch.setenv("SESSIONMEM_ARCHIVE", str(tmp_path / "archive"))

    def run(*args):
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        return Ran(code, *capsys.readouterr())

    return run
