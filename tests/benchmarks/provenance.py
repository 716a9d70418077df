"""Check what is derived from real transcripts against what the tools themselves reported.

    python -m tests.benchmarks.provenance PATH...

Checks: each test run's exit code is hidden, and the outcome read from its output alone is compared with it.
Commits: the number of files that the session's edits put into a commit is compared with git's own count.
"""

import sys
import tempfile
import time
from collections import Counter

from msgspec.structs import replace

from sessionmem import Archive
from sessionmem.pipeline.workspace import Workspace
from tests.support.doing import work_of


def compare_checks(session, events, work, tally):
    by_ref = {event.ref: event for event in events}
    for check in work.checks:
        if check.kind == "test" and check.rule.startswith("it exited"):
            blind = work_of(session, [replace(by_ref[check.ref], ok=None, exit_code=None)]).checks
            outcome = next((each.outcome for each in blind if each.step == check.step), "unknown")
            tally[f"test run {check.outcome}, read as {outcome}"] += 1


def compare_commits(work, tally):
    for commit in work.commits:
        if commit.stat and commit.via == "commit":
            ours, gits = len(commit.files), commit.stat[0]
            tally[f"commit with {'as many' if ours == gits else 'fewer' if ours < gits else 'more'} files"] += 1


def main(paths):
    tally, spent = Counter(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        with Archive(folder) as archive:
            archive.ingest(paths, embed=False)
        workspace = Workspace(folder)
        for session in workspace.store.sessions():
            events = list(workspace.store.events(session.id))
            start = time.process_time()
            work = work_of(session, events)
            spent += time.process_time() - start
            tally["events"] += len(events)
            compare_checks(session, events, work, tally)
            compare_commits(work, tally)
        workspace.close()
    for name, number in sorted(tally.items()):
        print(f"{number:7,}  {name}")
    print(f"{tally['events'] / spent:7,.0f}  events analysed a second of CPU time")


if __name__ == "__main__":
    main(sys.argv[1:])
