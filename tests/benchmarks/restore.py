"""Restore's quality, and the speed of the hook and of watch. docs/restore.md and docs/hooks.md hold the figures.

python -m tests.benchmarks.restore facts LABELS.json    labelled cuts of real rollouts, and the stories
python -m tests.benchmarks.restore reuse FOLDER         unlabelled cuts of any transcripts
python -m tests.benchmarks.restore hook [--megabytes 100]
python -m tests.benchmarks.restore watch
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from sessionmem import Archive
from sessionmem.answers.recall import BYTES_PER_TOKEN
from sessionmem.hooks.archiving import archive as archive_turn
from tests.benchmarks import corpora

STORIES = Path(__file__).parents[2] / "fixtures" / "stories"
RUNS = 7
CUTS = 5  # for each session
AHEAD = 30  # events
NAME = re.compile(r"`([^`\s]{4,60})`|^\*\*\* \w+ File: (?:.*/)?(\S+)$", re.MULTILINE)


def tail(events, budget):
    """The baseline: the end of the dialogue, in all the bytes that the budget allows."""
    talk = "\n".join(f"{e.kind}: {e.text}" for e in events if e.kind in ("user", "assistant") and not e.undone)
    return talk.encode()[-int(budget * BYTES_PER_TOKEN) :].decode(errors="ignore")


def holds(text, terms):
    text = " ".join(text.casefold().split())
    return any(" ".join(term.casefold().split()) in text for term in terms)


def report(title, marks):
    figures = ", ".join(f"{name} {statistics.mean(found):.2f}" for name, found in marks.items())
    print(f"{title}: {figures} (n = {len(marks['restore'])})")


def mark(marks, archive, session, facts, budget):
    texts = {"restore": archive.restore(session, budget).text, "tail": tail(archive.show(session).events, budget)}
    for name, text in texts.items():
        marks[name] += [holds(text, fact["any"]) for fact in facts]


def facts(args, scratch):
    """A label names a rollout beside it, the line to cut it at, and the facts that the agent needed next."""
    marks = defaultdict(list)
    for number, label in enumerate(json.loads(args.data.read_text(encoding="utf-8"))["restore"]):
        source = args.data.parent / label["file"]
        (scratch / source.name).write_bytes(b"\n".join(source.read_bytes().split(b"\n")[: label["line"]]) + b"\n")
        with Archive(scratch / str(number)) as archive:
            archive.ingest([scratch / source.name], embed=False)
            mark(marks, archive, archive.sessions().sessions[0].id, label["must"], 2000)
    report("Real rollouts, 2,000 tokens", marks)
    marks = defaultdict(list)
    with Archive(scratch / "stories") as archive:
        archive.ingest(STORIES.glob("*/sessions"), embed=False)
        for truth in STORIES.glob("*/truth.json"):
            for label in json.loads(truth.read_text(encoding="utf-8"))["restore"]:
                mark(marks, archive, label["session"], label["must"], 400)
    report("Stories, 400 tokens", marks)


def names(events):
    found = (NAME.findall(event.text) for event in events if event.kind in ("user", "assistant", "edit"))
    return {quoted or edited for pairs in found for quoted, edited in pairs}


def reuse(args, scratch):
    """Of the files and code names that come up again just after a random cut, the share that the text holds."""
    rng, marks = random.Random(0), defaultdict(lambda: defaultdict(list))
    with Archive(scratch / "archive") as archive:
        archive.ingest([args.data], embed=False)
        for session in sorted((s for s in archive.sessions().sessions if s.events >= 120), key=lambda s: s.id):
            events = archive.show(session.id).events
            for cut in rng.sample(range(60, len(events) - AHEAD), CUTS):
                needed = names(events[:cut]) & names(events[cut : cut + AHEAD])
                texts = {"restore": archive.restore(at=events[cut - 1].ref).text, "tail": tail(events[:cut], 2000)}
                for name, text in texts.items():
                    marks[session.producer][name] += [wanted in text for wanted in needed]
    for producer, found in marks.items():
        report(producer, found)


def timed(command, payload=b""):
    """The command's wall time and CPU time, and its output."""
    started, spent = time.perf_counter(), sum(os.times()[2:4])
    output = subprocess.run(command, input=payload, capture_output=True, check=True).stdout
    return (time.perf_counter() - started, sum(os.times()[2:4]) - spent), output


def hook(args, scratch):
    """Each run restores with one more turn that is not archived. The session is archived up to the turn before."""
    path, folder = scratch / "rollout.jsonl", scratch / "archive"
    session = corpora.session(path, args.megabytes * corpora.MB)
    path = path.rename(scratch / f"rollout-2026-01-05T09-00-00-{session}.jsonl")
    command = [sys.executable, "-P", "-m", "sessionmem", "--archive", str(folder), "hook", "codex"]
    payload = {"session_id": session, "transcript_path": str(path), "source": "compact"}
    times = defaultdict(list)
    for _ in range(RUNS):
        archive_turn(folder, path)
        corpora.append_turn(path)
        times["python alone"].append(timed([sys.executable, "-c", "pass"])[0])
        for event in ("SessionStart", "Stop"):
            seconds, output = timed(command, json.dumps(payload | {"hook_event_name": event}).encode())
            assert (corpora.APPENDED.encode() in output) == (event == "SessionStart")
            times[event].append(seconds)
            psutil.wait_procs([p for p in psutil.process_iter(["cmdline"]) if str(folder) in (p.info["cmdline"] or ())])
    for name, pairs in times.items():
        wall, cpu = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name}: {wall:.2f} s, of CPU {cpu:.2f} s (medians, n = {RUNS})")


def watch(args, scratch):
    path = corpora.ordinary(scratch / "sessions", args.megabytes * corpora.MB)[-1]
    command = [sys.executable, "-m", "sessionmem", "--archive", str(scratch / "archive"), "watch", "--no-embed"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with (
        psutil.Popen([*command, str(scratch / "sessions")], **quiet) as watcher,
        Archive(scratch / "archive") as archive,
    ):
        try:
            watcher.stderr.readline()
            delays = []
            for run in range(1, RUNS + 1):
                corpora.append_turn(path)
                started = time.perf_counter()
                while len(archive.search(corpora.APPENDED, 20, "literal").hits) < run:
                    time.sleep(0.05)
                delays.append(time.perf_counter() - started)
                time.sleep(2)
            before = sum(watcher.cpu_times()[:2])
            time.sleep(10)
            idle = sum(watcher.cpu_times()[:2]) - before
        finally:
            watcher.terminate()
    print(f"Searchable after: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s (n = {RUNS})")
    print(f"CPU time in 10 idle seconds: {idle:.2f} s")


if __name__ == "__main__":
    modes = {mode.__name__: mode for mode in (facts, reuse, hook, watch)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--megabytes", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        modes[arguments.mode](arguments, Path(temporary))
