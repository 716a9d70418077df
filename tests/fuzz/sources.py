"""Fuzz the reading of files: `python -m tests.fuzz.sources TARGET -max_total_time=60 -timeout=10`.

Needs atheris. TARGET is `framing` (any bytes), `files` (damaged bytes of whole files, plain, wide, compressed and
zipped), `database`, or an importer's name (its samples, with fields of other shapes).
"""

import atexit
import contextlib
import gzip
import io
import json
import sys
import tempfile
from pathlib import Path

import atheris
import zstandard

with atheris.instrument_imports(include=["sessionmem"]):
    from sessionmem.errors import InputError
    from sessionmem.importers.registry import importers
    from sessionmem.sources import framing, recognition, scanner  # noqa: F401

    importers()

from tests.support import chats, feeding, readers

SAMPLES = feeding.samples()
WINDOW = 12  # lines, after the first


def cut_anything(data, path):
    scanner._BLOCK = 7
    for name in ("lines", "values", "array"):
        found = []
        with contextlib.suppress(InputError):
            found.extend(framing.cut(io.BytesIO(data), name))
        assert all(found) and data.startswith(b"".join(found))


def damaging_bytes(samples):
    def run(data, path):
        source = atheris.FuzzedDataProvider(data)
        file = bytearray(source.PickValueInList(samples))
        for _ in range(source.ConsumeIntInRange(1, 6)):
            at, new = source.ConsumeIntInRange(0, len(file)), source.ConsumeBytes(source.ConsumeIntInRange(0, 6))
            file[at : at + (len(new) if source.ConsumeBool() else source.ConsumeIntInRange(0, 300))] = new
        reading = feeding.read(feeding.write(path, bytes(file)))
        assert reading.origins or reading.problems

    return run


def damaging_fields(importer):
    samples = [as_lines(data) for name, data in SAMPLES.items() if name.partition("/")[0] == importer]

    def run(data, path):
        source = atheris.FuzzedDataProvider(data)

        def choose(n):
            return source.ConsumeIntInRange(0, n - 1)

        lines = samples[choose(len(samples))]
        start = 1 + choose(max(len(lines) - 1, 1))
        lines = [lines[0], *lines[start : start + WINDOW]]
        values = [*readers.ODD_VALUES, source.ConsumeUnicode(choose(48))]
        for _ in range(choose(8)):
            lines = readers.damage(lines, choose, values)
        feeding.write(path, b"\n".join(lines) + b"\n")
        assert feeding.read(path, pause=lambda index: index % 2) == feeding.read(path)

    return run


def as_lines(data):
    try:
        value = json.loads(data)
    except ValueError:
        return data.splitlines()
    return feeding.jsonl(value if isinstance(value, list) else [value]).splitlines()


def target(name):
    if name == "framing":
        return cut_anything
    if name == "database":
        return damaging_bytes([(feeding.SDK / "advanced_session.db").read_bytes()])
    if name != "files":
        return damaging_fields(name)
    texts = [SAMPLES[name] for name in ("chatgpt", "chatgpt/single", "messages", "messages/lists")]
    inner = chats.zipped({"c.json": texts[0]})
    packed = [gzip.compress(texts[2]), zstandard.compress(texts[2]), inner, chats.zipped({"a.zip": inner, "b": b"x"})]
    return damaging_bytes([*texts, texts[2].decode().encode("utf-16"), *packed])


def main():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    run, path = target(sys.argv[1]), Path(folder.name, "sample")
    atheris.Setup([sys.argv[0], *sys.argv[2:]], lambda data: run(data, path))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
