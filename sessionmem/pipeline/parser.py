"""The worker that reads chunks for a large ingest, and masks, hashes and packs their texts. See `workers`."""

import gc
import os
import pickle
import sys

from sessionmem.importers.protocol import Draft
from sessionmem.importers.registry import importers
from sessionmem.log.entries import Chunk
from sessionmem.pipeline.reading import NOTES, Reading, read_chunk
from sessionmem.store import rows

_REMEMBERED_TEXTS = 50_000


def _pack(reading: Reading, packed: set[int]) -> None:
    """Add the texts of the drafts. Those that were packed before are in the store by now, and only get their hash."""
    if len(packed) > _REMEMBERED_TEXTS:
        packed.clear()
    for draft in reading.items:
        if isinstance(draft, Draft) and (text := (draft.text, draft.output)) not in reading.texts:
            digest = rows.text_digest(*text)
            reading.texts[text] = digest, None if digest in packed else rows.packed(*text)
            packed.add(digest)


def _serve() -> None:
    gc.set_threshold(100_000)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a plug-in prints must not get among the answers.
    importers()
    packed: set[int] = set()
    while True:
        message = pickle.load(sys.stdin.buffer)
        if not isinstance(message, Chunk):
            states = message
            continue
        reading, stream, name = None, message.entry.stream, message.entry.origin.importer
        if name != NOTES:
            reading = read_chunk(importers()[name], message, states[stream])
            states[stream] = reading.state
            _pack(reading, packed)
        pickle.dump(reading, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    _serve()
