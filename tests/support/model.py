"""The real embedding model, for the tests that need it."""

import os

import pytest

from sessionmem.config import Config
from sessionmem.indexes.semantic import models


def use_default_model(monkeypatch):
    """Switches the default model on, downloading it if need be, so the test must be marked `network`.

    If the model does not load, the test fails in CI and is skipped elsewhere.
    """
    monkeypatch.delenv("SESSIONMEM_MODEL", raising=False)
    try:
        models.load_embedder(Config(), download=True)
    except models.ModelUnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
