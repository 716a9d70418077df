"""Speed, memory and size beside agentsview, `json.loads` and `zstd -3`, all in one run. Linux only.

    python -m tests.benchmarks.speed REAL_ROLLOUTS --claude REAL_PROJECTS --agentsview PATH

It moves itself into a network namespace with loopback only. The corpora take about 12 GB under --work.
"""

import argparse
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zstandard

from sessionmem import Archive
from tests.benchmarks import corpora
from tests.benchmarks.measuring import environment, median, run, size
from tests.support.real_codex import UNSHARE, raise_loopback
from tests.support.rollouts import Rollout

MB = corpora.MB
PARTS = ("real", "claude", "ordinary", "queries", "bloated", "unchanged", "append")
PEER_PORT = 8765


class Bench:
    def __init__(self, args, work):
        self.args, self.work = args, work
        self.env = environment(work / "home")

    def corpus(self, name, make):
        """Generated once for each work folder."""
        folder = self.work / name
        if not (self.work / f"{name}.made").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            (self.work / f"{name}.made").touch()
        return folder

    def ours(self, name, *words, memory=False):
        command = [Path(sys.executable).with_name("sessionmem"), "--archive", self.work / f"{name}.archive", *words]
        return run(command, self.env, memory=memory)

    def peer_environment(self, name, **more):
        settings = {"AGENTSVIEW_TELEMETRY_ENABLED": 0, "AGENTSVIEW_DISABLE_UPDATE_CHECK": 1}
        source = "CLAUDE_PROJECTS_DIR" if name == "claude" else "CODEX_SESSIONS_DIR"
        folders = {"AGENTSVIEW_DATA_DIR": self.work / f"{name}.peer", source: self.work / name}
        return environment(self.work / "home", **settings, **folders, **more)

    def fresh(self, name, memory=False):
        shutil.rmtree(self.work / f"{name}.archive", ignore_errors=True)
        return self.ours(name, "ingest", "--no-embed", self.work / name, memory=memory)

    def fresh_peer(self, name, memory=False):
        shutil.rmtree(self.work / f"{name}.peer", ignore_errors=True)
        return run([self.args.agentsview, "sync"], self.peer_environment(name, AGENTSVIEW_NO_DAEMON=1), memory=memory)

    def ingest(self, name, times):
        """The tools take turns, and the run with the median time stands for each.

        Memory has a run of its own, because watching it takes a share of a core.
        """
        folder, total = self.work / name, size(self.work / name)
        parsing, packing = baselines(folder)
        memory, peer_memory = (fresh(name, memory=True).megabytes for fresh in (self.fresh, self.fresh_peer))
        runs = [(self.fresh(name), self.fresh_peer(name)) for _ in range(times)]
        ours, peer = (sorted(side)[times // 2] for side in zip(*runs, strict=True))
        archive = self.work / f"{name}.archive"
        log, other = (archive / "log.duckdb").stat().st_size, size(self.work / f"{name}.peer")
        print(
            f"{name}, {total / MB:.0f} MB: ingest {ours.seconds:.2f} s",
            f"  = {ours.seconds / peer.seconds:.2f} x agentsview ({peer.seconds:.2f} s)",
            f"  = {ours.seconds / parsing:.1f} x json.loads, {ours.seconds / packing:.1f} x zstd -3",
            f"  memory {memory:.0f} MB (agentsview {peer_memory:.0f})",
            f"  disk {size(archive) / total:.3f} x input, log {log / total:.3f} (agentsview {other / total:.3f})",
            sep="\n",
            flush=True,
        )
        return ours.seconds

    def real(self):
        def gather(folder):
            for path in sorted(Path(self.args.real).rglob("rollout-*.jsonl"), key=lambda path: path.stat().st_size):
                shutil.copy(path, folder)

        self.corpus("real", gather)
        self.ingest("real", 7)

    def claude(self):
        def gather(folder):
            for path in Path(self.args.claude).glob("*/*.jsonl"):
                (folder / path.parent.name).mkdir(exist_ok=True)
                shutil.copy(path, folder / path.parent.name)

        if self.args.claude:
            self.corpus("claude", gather)
            self.ingest("claude", 5)

    def ordinary(self):
        seconds = []
        for name, megabytes, times in (("ordinary-least", 25, 7), ("ordinary-small", 100, 3), ("ordinary", 1000, 1)):
            self.corpus(name, lambda folder, total=megabytes * self.args.unit: corpora.ordinary(folder, total, 1))
            seconds.append(self.ingest(name, times))
        print(f"ten times the input: {seconds[2] / seconds[1]:.1f} x the time", flush=True)

    def bloated(self):
        self.corpus("bloated", lambda folder: corpora.bloated(folder, 5000 * self.args.unit, 2))
        self.ingest("bloated", 1)

    def queries(self):
        """On the archives that `ordinary` left."""
        queries = [*corpora.SEARCHES, *corpora.COMMON_SEARCHES]

        def cold(*words, among=queries):
            return statistics.median(median(3, lambda q=q: self.ours("ordinary", *words, q).seconds) for q in among)

        peer = self.peer_searches(queries)
        print("agentsview, warm:", ", ".join(f"{mode} {seconds * 1000:.0f} ms" for mode, seconds in peer.items()))
        for mode, rival in (("literal", "substring"), ("lexical", "substring"), ("lexical", "fts")):
            seconds = cold("search", "--mode", mode)
            print(f"cold {mode} search: {seconds * 1000:.0f} ms = {seconds / peer[rival]:.2f} x agentsview's {rival}")
        if self.args.embed:
            print(f"embedding: {self.ours('ordinary', 'ingest', self.work / 'ordinary', memory=True)[:2]} (s, MB)")
        with Archive(self.work / "ordinary.archive") as archive:
            embedded = not any(p.behind for p in archive.status().projections if p.name == "semantic")
            for mode in ("literal", "lexical", "hybrid") if embedded else ("literal", "lexical"):
                times = [timed(archive.search, query, 10, mode) for query in [*queries, *corpora.QUESTIONS] * 5]
                print(f"warm {mode} search: median {statistics.median(times) * 1000:.0f} ms")
        if embedded:
            print(f"cold hybrid search: {cold('search', '--mode', 'hybrid', among=corpora.QUESTIONS):.2f} s")
        first = max(self.ours("ordinary", "trace", question).seconds for question in corpora.QUESTIONS)
        print(f"cold trace{'' if embedded else ', no vectors'}: at most {first:.2f} s", flush=True)

    def peer_searches(self, queries):
        """Its command line, answered by its running server."""
        env, peer = self.peer_environment("ordinary"), self.args.agentsview
        serve = [peer, "serve", "--no-browser", "--no-sync", "--no-update-check", "--port", str(PEER_PORT)]
        with subprocess.Popen(serve, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for_port(PEER_PORT)
                search = [peer, "session", "search", "--server", f"http://127.0.0.1:{PEER_PORT}", "--limit", "10"]
                return {
                    mode: statistics.median(
                        median(3, lambda c=[*search, *flags, q]: run(c, env).seconds) for q in queries
                    )
                    for mode, flags in (("substring", []), ("fts", ["--fts"]))
                }
            finally:
                server.terminate()

    def unchanged(self):
        def many(folder):
            for number in range(5000):
                Rollout().user(f"Request {number}.").assistant("Done.").write(folder / str(number // 20))

        folder = self.corpus("many", many)
        first = self.fresh("many").seconds
        again = median(5, lambda: self.ours("many", "ingest", "--no-embed", folder).seconds)
        print(f"5,000 files: {first:.1f} s at first, {again:.2f} s with nothing new", flush=True)

    def append(self):
        seconds = []
        for name, megabytes in (("session-small", 10), ("session", 1000)):
            total = megabytes * self.args.unit
            folder = self.corpus(name, lambda folder, total=total: corpora.session(folder / "rollout.jsonl", total, 3))
            memory = self.fresh(name, memory=True).megabytes

            def turn(name=name, folder=folder):
                corpora.append_turn(folder / "rollout.jsonl")
                return self.ours(name, "ingest", "--no-embed", folder).seconds

            seconds.append(median(5, turn))
            print(f"one turn after {total / MB:.0f} MB: {seconds[-1]:.2f} s (the first ingest took {memory:.0f} MB)")
        print(f"a hundred times the session: {seconds[1] / seconds[0]:.2f} x the time", flush=True)


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def baselines(folder):
    """The seconds that `json.loads` of every line takes, and zstd at level 3 on one thread."""

    def parse(path):
        with path.open("rb") as file:
            for line in file:
                try:
                    json.loads(line)
                except ValueError:
                    continue

    def pack(path):
        with path.open("rb") as file, open(os.devnull, "wb") as nowhere:
            zstandard.ZstdCompressor(3).copy_stream(file, nowhere)

    paths = list(folder.rglob("*.jsonl"))
    return [sum(timed(baseline, path) for path in paths) for baseline in (parse, pack)]


def wait_for_port(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    sys.exit("agentsview's server did not start")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("real", help="a folder of real Codex rollouts")
    parser.add_argument("--claude", help="a folder of real Claude Code projects, each a folder of transcripts")
    parser.add_argument("--agentsview", default=shutil.which("agentsview"), required=not shutil.which("agentsview"))
    parser.add_argument("--work", type=Path, help="keeps the corpora for the next run (default: a temporary folder)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--unit", type=int, default=MB, help="bytes to a nominal megabyte, for a quick run")
    parser.add_argument(
        "--embed", action="store_true", help="also embed 1 GB, which is slow; the model must be at hand"
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.isolated:
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
        os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, "-m", __spec__.name, *sys.argv[1:], "--isolated"])
    raise_loopback()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, (args.work or Path(scratch)).resolve())
        for part in args.only:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
