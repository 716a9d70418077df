"""Choosing, finding and fetching the models. Only `download=True` ever touches the network."""

import os
import sys
import zlib
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from sessionmem.config import Config
from sessionmem.errors import SessionmemError
from sessionmem.indexes.semantic import telemetry

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "all-MiniLM-L6-v2"
_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # Another revision would give other vectors.
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_PATIENCE_SECONDS = 5

T = TypeVar("T")
_loaded: dict[tuple[str, ...], object] = {}


class ModelUnavailableError(SessionmemError):
    """A configured model is not on this machine, or cannot be loaded."""


class Embedder(Protocol):
    name: str
    """Differs between any two models whose vectors must not be mixed."""

    def embed(self, texts: Sequence[str], *, query: bool = False) -> "NDArray[np.float32]":
        """A unit vector in a row for each text. Some models tell a `query` from what it is meant to find."""


class Reranker(Protocol):
    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        """How well each passage answers the query, from 0 to 1."""


def is_off(config: Config) -> bool:
    return (config.embedding.model or "").lower() == "none"


def setting(config: Config) -> str:
    """Changes when another model is chosen, or its file is replaced or removed. It loads nothing."""
    model, device, folder = _place(config)
    graph = _graph(folder)
    return f"{model} {device} {config.embedding.reranker} {graph and _fingerprint(graph)}"


def embedder(config: Config) -> Embedder | None:
    """The configured model, or None if it is switched off or is not on this machine."""
    try:
        return None if is_off(config) else load_embedder(config)
    except ModelUnavailableError:
        return None


def load_embedder(config: Config, *, download: bool = False) -> Embedder:
    """The configured model. Raises `ModelUnavailableError` with the reason and the next step."""
    model, device, folder = _place(config)
    if folder == _default_folder() and not all((folder / name).is_file() for name in _FILES):
        _download_default(download)
    graph = _graph(folder)

    def load() -> Embedder:
        if graph and device == "cpu":
            from sessionmem.indexes.semantic.onnx import OnnxEmbedder

            return OnnxEmbedder(Path(model).name, folder, graph, _fingerprint(graph))
        _need_extra(model)
        with telemetry.off(hub=True):
            from sessionmem.indexes.semantic.transformers import TransformerEmbedder

            return _local_first(model, download, lambda place, local: TransformerEmbedder(place, device, local))

    return _once(("embedder", model, device, str(folder)), load)


def load_reranker(config: Config, *, download: bool = False) -> Reranker | None:
    """The configured cross-encoder, or None if there is none. Raises `ModelUnavailableError`."""
    model, device = config.embedding.reranker, config.embedding.device or "cpu"
    if not model or model.lower() == "none":
        return None

    def load() -> Reranker:
        _need_extra(model)
        with telemetry.off(hub=True):
            from sessionmem.indexes.semantic.transformers import CrossEncoderReranker

            return _local_first(model, download, lambda place, local: CrossEncoderReranker(place, device, local))

    return _once(("reranker", model, device), load)


def _once(key: tuple[str, ...], load: Callable[[], T]) -> T:
    if key not in _loaded:
        try:
            _loaded[key] = load()
        except SessionmemError:
            raise
        except Exception as error:  # Each library has classes of its own for a broken file.
            raise ModelUnavailableError(f"The model {key[1]} cannot be loaded: {_first_line(error)}") from error
    return _loaded[key]  # type: ignore[return-value]


def _need_extra(model: str) -> None:
    if Path(model).expanduser().is_absolute() and not Path(model).expanduser().is_dir():
        raise ModelUnavailableError(f"The model's folder {model} does not exist. Correct it in config.toml.")
    if find_spec("sentence_transformers") is None:
        raise ModelUnavailableError(f"The model {model} needs: pip install 'sessionmem[sentence-transformers]'")


def _local_first(model: str, download: bool, load: Callable[[str, bool], T]) -> T:
    folder = Path(model).expanduser()
    if folder.is_dir():
        return load(str(folder), True)
    try:
        return load(model, True)
    except (OSError, ValueError):
        _announce(model, download, model if "/" in model else f"sentence-transformers/{model}", "")
    return load(model, False)


def _place(config: Config) -> tuple[str, str, Path]:
    """The model, its device, and the folder that it is in if it is in one."""
    model, device = config.embedding.model or DEFAULT_MODEL, config.embedding.device or "cpu"
    return model, device, _default_folder() if (model, device) == (DEFAULT_MODEL, "cpu") else Path(model).expanduser()


def _graph(folder: Path) -> Path | None:
    return next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)


def _cache() -> Path:
    """Where huggingface_hub keeps models, found without importing it."""
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser()


def _default_folder() -> Path:
    return _cache() / f"models--{_REPOSITORY.replace('/', '--')}" / "snapshots" / _REVISION


def _download_default(download: bool) -> None:
    _announce(DEFAULT_MODEL, download, _REPOSITORY, " (24 MB)")
    from huggingface_hub import hf_hub_download

    token = None if os.environ.get("HF_ENDPOINT") else False  # Only a mirror can need to know who asks.
    try:
        with telemetry.off(hub=True):
            for name in _FILES:
                hf_hub_download(_REPOSITORY, name, revision=_REVISION, cache_dir=_cache(), token=token)
    except Exception as error:  # The HTTP client, and so its errors, differ between releases.
        raise ModelUnavailableError(f"Downloading {DEFAULT_MODEL} failed: {_first_line(error)}") from error


def _announce(model: str, download: bool, repository: str, size: str) -> None:
    """Say that a download begins, or raise if it must not or cannot. The hub's client would retry for half a minute."""
    missing = f"The model {model} is not on this machine"
    if not download:
        raise ModelUnavailableError(f"{missing}. `sessionmem ingest` downloads it.")
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ModelUnavailableError(f"{missing}, and HF_HUB_OFFLINE is set. Ingest once without it.")
    from huggingface_hub import get_session, hf_hub_url

    try:
        get_session().head(hf_hub_url(repository, "config.json"), timeout=_PATIENCE_SECONDS)
    except Exception as error:
        raise ModelUnavailableError(f"{missing}, and Hugging Face cannot be reached. Ingest again online.") from error
    print(f"Downloading the model {model}{size} from Hugging Face, once. No transcript is sent.", file=sys.stderr)


def _fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(size // 2)
        return f"{zlib.crc32(file.read(1 << 20), size & 0xFFFFFFFF):08x}"


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
