"""What reading stored provenance costs, as ratios within one run.

    python -m tests.benchmarks.queries ARCHIVE QUESTION...

ARCHIVE was made by a plain `ingest`, so it has vectors. Each command runs in a new process, and they take turns.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measuring import environment, run

COMMANDS = {
    "hybrid search": ("search", "--mode", "hybrid", "{}"),
    "trace": ("trace", "{}"),
    "experience": ("experience", "{}"),
    "entities --kind decision": ("entities", "--kind", "decision"),
    "the same with --json": ("entities", "--kind", "decision", "--json"),
    **{f"count {view}": ("sql", f"SELECT count(*) FROM {view}") for view in ("events", "edges", "decisions")},
}


def measure(command, env):
    """Seconds on the clock, and of CPU."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = run(command, env).seconds
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archive", type=Path)
    parser.add_argument("questions", nargs="+")
    args = parser.parse_args()
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    program = [Path(sys.executable).with_name("sessionmem"), "--archive", args.archive]
    runs = {name: [] for name in COMMANDS}
    with tempfile.TemporaryDirectory() as home:
        for question in args.questions:
            for name, words in COMMANDS.items():
                runs[name].append(measure([*program, *(w.format(question) for w in words)], environment(Path(home))))
    medians = {name: [statistics.median(times) for times in zip(*own, strict=True)] for name, own in runs.items()}
    for name, (wall, cpu) in medians.items():
        base = "count events" if name.startswith("count") else "hybrid search"
        ratios = f"{wall / medians[base][0]:.2f} x {base} ({cpu / medians[base][1]:.2f} x in CPU time)"
        print(f"{name}: {wall:.2f} s" + (f" = {ratios}" if name != base else ""))


if __name__ == "__main__":
    main()
