"""Keeping the models' libraries from reporting to their makers. The calling program's settings are put back after."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_VARIABLES = (
    "ORT_DISABLE_TELEMETRY",  # onnxruntime reads it once, as it is imported, and it holds for the whole process.
    "DISABLE_SAFETENSORS_CONVERSION",  # transformers would ask a server to convert an old model.
)
_HUB_SETTINGS = (
    "HF_HUB_DISABLE_TELEMETRY",
    "HF_HUB_DISABLE_XET",  # hf-xet reports each transfer and keeps a log. Plain HTTPS does neither.
)


@contextmanager
def off(*, hub: bool = False) -> Iterator[None]:
    """Import and load a model in here, with `hub` if huggingface_hub is used, which is slow to import."""
    with ExitStack() as undo:
        if hub:
            from huggingface_hub import constants

            for name in _HUB_SETTINGS:
                if not getattr(constants, name, False):
                    setattr(constants, name, True)
                    undo.callback(setattr, constants, name, False)
        for name in _VARIABLES:
            if (before := os.environ.get(name)) != "1":
                os.environ[name] = "1"
                undo.callback(_put_back, name, before)
        yield


def _put_back(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
