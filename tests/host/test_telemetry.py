"""No dependency reports to anyone, and the calling program keeps its own settings."""

import os
from pathlib import Path

import pytest

from sessionmem.indexes.semantic import models, telemetry
from sessionmem.mcp import server
from tests.support import real_codex
from tests.support.model import use_default_model


@pytest.mark.network
def test_a_default_run_writes_and_sends_nothing_else(tmp_path, monkeypatch):
    if obstacle := real_codex.obstacle():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(obstacle)
    use_default_model(monkeypatch)
    seen = real_codex.isolated(Path(__file__).with_name("default_run.py"), tmp_path, str(models._default_folder()))

    assert "logged out" in seen["found"]
    assert {Path(request["path"]).name for request in seen["requests"]} == {
        "config.json",
        "tokenizer.json",
        "model_quantized.onnx",
    }
    assert [
        request for request in seen["requests"] if "agent/" in request["agent"] or "torch" in request["agent"]
    ] == []
    assert (seen["sent"], seen["control"]) == (0, 1)
    assert [name for name in seen["first"] if not name.startswith(("archive/", ".cache/huggingface/hub/"))] == []
    assert [name for name in seen["later"] if not name.startswith(("archive/", "out/"))] == []
    assert seen["same"]


def test_the_callers_settings_come_back(monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setenv("DISABLE_SAFETENSORS_CONVERSION", "no")
    with pytest.raises(LookupError), telemetry.off(hub=True):
        assert constants.HF_HUB_DISABLE_TELEMETRY and constants.HF_HUB_DISABLE_XET
        assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"
        raise LookupError
    assert not constants.HF_HUB_DISABLE_TELEMETRY
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "no"


def test_the_mcp_server_opens_no_span(archive):
    from mcp.server._otel import OpenTelemetryMiddleware

    assert not any(isinstance(each, OpenTelemetryMiddleware) for each in server(archive.path).middleware)
