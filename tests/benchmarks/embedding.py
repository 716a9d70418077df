"""The CPU time, memory and disk of all that a plain `ingest` does beyond `ingest --no-embed`. Linux only.

    python -m tests.benchmarks.embedding [FOLDER...] [--ordinary MEGABYTES] [--against CHECKOUT]

Each folder of transcripts gets an archive of its own. The model must be at hand.
"""

import argparse
import os
import resource
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import corpora
from tests.benchmarks.measuring import environment, run, size

MB = corpora.MB


def cpu_seconds():
    """Of all the threads of the processes that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(folder, checkout):
    with tempfile.TemporaryDirectory() as scratch:
        archive, env = Path(scratch, "archive"), environment(Path(scratch, "home"), PYTHONPATH=checkout.resolve())
        ingest = [sys.executable, "-P", "-m", "sessionmem", "--archive", archive, "ingest", folder]
        run([*ingest, "--no-embed"], env)
        before = cpu_seconds()
        plain = run(ingest, env, memory=True)
        seconds, total = cpu_seconds() - before, size(folder)
        if not size(archive / "derived" / "semantic"):
            sys.exit(f"Nothing was embedded:\n{plain.output}")
        print(
            f"{folder.name}, {total / MB:.0f} MB, by {checkout}: {seconds / 60 / total * 1000 * MB:.1f} minutes of CPU",
            f"for each GB, memory {plain.megabytes:.0f} MB, disk {size(archive) / total:.3f} x input",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--ordinary", type=int, default=50, help="megabytes of the seeded corpus; 0 for none")
    parser.add_argument("--against", type=Path, help="another checkout of sessionmem, to measure in turns")
    args = parser.parse_args()
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    with tempfile.TemporaryDirectory() as scratch:
        if args.ordinary:
            corpora.ordinary(ordinary := Path(scratch, "ordinary"), args.ordinary * MB, 1)
            args.folders.append(ordinary)
        for folder in args.folders:
            for checkout in filter(None, (Path(__file__).parents[2], args.against)):
                measure(folder, checkout)


if __name__ == "__main__":
    main()
