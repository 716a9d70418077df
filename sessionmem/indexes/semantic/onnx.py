"""A sentence-transformers model run by onnxruntime, which starts in a twentieth of torch's time."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from sessionmem.indexes.semantic import telemetry
from sessionmem.text.decoding import well_formed

with telemetry.off():
    import onnxruntime

_MOST_TOKENS = 256
_MOST_CHARACTERS = 16 * _MOST_TOKENS
_MOST_THREADS = 8


class OnnxEmbedder:
    """Runs each text alone. In a quantized model a batch shares its scales, so a text's vector would vary."""

    def __init__(self, name: str, folder: Path, graph: Path) -> None:
        self.name = name
        self._tokenizer = _tokenizer(folder / "tokenizer.json")
        pooling = folder / "1_Pooling" / "config.json"
        self._first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        onnxruntime.disable_telemetry_events()  # The calling program may have imported it first.
        self._session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        if len(texts) < 2:
            return np.array([self._vector(text) for text in texts], np.float32, ndmin=2)[: len(texts)]
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            return np.array(list(pool.map(self._vector, texts)), np.float32)

    def _vector(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(well_formed(text[:_MOST_CHARACTERS])).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector: NDArray[np.float32] = states[0] if self._first_token else states.mean(axis=0)
        return vector / np.float32(np.linalg.norm(vector) or 1)


def _tokenizer(path: Path) -> Any:
    """tokenizers 1.0 changed its interface, and the sentence-transformers extra still installs the older one."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=_MOST_TOKENS)
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    return tokenizer
