"""Fuzz a coding agent's reader: `python -m tests.fuzz.coding_agents NAME -max_total_time=60`.

Needs atheris. NAME is `codex`, `claude`, `gemini-cli`, `copilot-cli` or `pi`. Each input damages a sample transcript,
which must then be read without an exception, and the same with pauses as without.
"""

import contextlib
import json
import sys

import atheris

with atheris.instrument_imports(include=["sessionmem.importers"]):
    from sessionmem.importers.registry import importers

    importers()

from tests.support import feeding, readers, transcripts

WINDOW = 16


def main():
    name, origin = sys.argv[1], None
    if name == "claude":
        importer, samples = importers()["claude-code"], [transcripts.varied().lines]
    else:
        paths = sorted((feeding.FIXTURES / name).rglob("*/rollout-*.jsonl" if name == "codex" else "*.jsonl"))
        importer, samples = importers()[name], [path.read_bytes().split(b"\n")[:-1] for path in paths]
        [origin] = feeding.read(paths[0]).origins

    def run(data):
        source = atheris.FuzzedDataProvider(data)

        def choose(n):
            return source.ConsumeIntInRange(0, n - 1)

        sample = samples[choose(len(samples))]
        start = choose(len(sample))
        lines = [sample[0], *sample[start : start + WINDOW]]
        values = [*readers.ODD_VALUES, source.ConsumeUnicode(choose(48))]
        for _ in range(choose(6)):
            lines = readers.damage(lines, choose, values)
        lines.append(source.ConsumeBytes(choose(64)))
        head = []
        for line in lines:
            with contextlib.suppress(ValueError):
                head.append(json.loads(line))
        importer.identify("/sample.jsonl", head)
        assert readers.read(importer, lines, {choose(len(lines))}, origin) == readers.read(importer, lines, (), origin)

    atheris.Setup([sys.argv[0], *sys.argv[2:]], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
