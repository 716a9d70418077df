"""How well `experience` finds solved problems, and keeps quiet about others. docs/experience.md holds the figures.

python -m tests.benchmarks.experience tuning|held-out [--archive DIR] [-v]

The questions are asked in one archive that also holds the other set, the stories and the demo history. `--archive`
adds all these to an existing archive, so give it a copy. SESSIONMEM_MODEL=none measures without the model.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from sessionmem import Archive
from sessionmem.cli.ingest import HISTORY
from tests.support import scripts

FIXTURES = Path(__file__).parents[2] / "fixtures"
SETS = ("tuning", "held-out")


def labels(name):
    return json.loads((FIXTURES / "experience" / name / "labels.json").read_text(encoding="utf-8"))


def write(name, folder):
    for script in scripts.load(FIXTURES / "experience" / name).values():
        script.write(folder)


def holds(record, outcome, word):
    return any(a.outcome == outcome and word.lower() in a.approach.lower() for a in record.attempts)


def marks(archive, name):
    """Each figure's name, whether a question met it, and the question."""
    labelled = labels(name)
    for project, case in labelled["cases"].items():
        for ask in case["asks"]:
            found = archive.experience(ask).experiences
            ours = [record for record in found if record.environment["project"].endswith(f"/{project}")]
            yield "found", bool(ours), ask
            if ours:
                record = next((record for record in ours if holds(record, "succeeded", case["worked"])), ours[0])
                yield "first", record is found[0], ask
                yield "names what worked", holds(record, "succeeded", case["worked"]), ask
                yield "names what failed", all(holds(record, "failed", word) for word in case["failed"]), ask
                yield "verified or not", record.verified == case.get("verified", True), ask
    for ask in labelled["never_met"]:
        yield "abstains", not archive.experience(ask).experiences, ask


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--archive", type=Path)
    parser.add_argument("-v", "--verbose", action="store_true")
    args = parser.parse_args()
    figures = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, Archive(args.archive or Path(scratch, "archive")) as archive:
        for name in SETS:
            write(name, Path(scratch, "sessions"))
        archive.ingest([Path(scratch, "sessions"), *FIXTURES.glob("stories/*/sessions"), HISTORY])
        for figure, hit, ask in marks(archive, args.set):
            figures[figure].append(hit)
            if args.verbose and not hit:
                print(f"  miss {figure}: {ask}")
    for figure, hits in figures.items():
        print(f"{figure:20}{sum(hits)} of {len(hits)}")


if __name__ == "__main__":
    main()
