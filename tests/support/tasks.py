"""A small project with a real repository, in which a scripted agent solves tasks."""

import json
import os
import subprocess

from tests.support.reflecting import ingest
from tests.support.rollouts import Rollout

TAX = "RATE = 20\n\n\ndef tax(total):\n    return total * RATE / 100\n\n\ndef label():\n    return 'VAT'\n"
OLD, NEW = "    return total * RATE / 100", "    return round(total * RATE / 100)"
FIXED = TAX.replace(OLD, NEW)
TEST = "import unittest\nfrom tax import tax\n\n\nclass Tax(unittest.TestCase):\n    def test_whole(self):\n"
TEST += "        self.assertEqual(tax(7), 1)"
REQUEST = "Round the tax on a total to whole cents."
CHECK = "python3 -m unittest test_tax"
PASSED, FAILED = "Ran 1 test in 0.001s\n\nOK", "AssertionError: 1.4 != 1\nRan 1 test in 0.001s\n\nFAILED (failures=1)"


def git(folder, *words, given="", time="2026-02-01T10:00:00Z"):
    command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.invalid", *map(str, words)]
    environment = os.environ | {"GIT_AUTHOR_DATE": time, "GIT_COMMITTER_DATE": time}
    return subprocess.check_output(command, cwd=folder, env=environment, input=given.encode()).decode().strip()


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


class Bench:
    def __init__(self, folder, archive):
        self.top, self.out, self.archive = folder / "app", folder / "cases", archive
        git(folder, "init", "-q", "-b", "main", self.top)
        git(self.top, "remote", "add", "origin", "https://example.com/dev/app.git")
        self.base = self.commit({"tax.py": TAX})

    def commit(self, files, subject="Change", **when):
        for name, text in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_bytes(text.encode())
        git(self.top, "add", "-A")
        git(self.top, "commit", "-qm", subject, **when)
        return git(self.top, "rev-parse", "HEAD")

    def session(self, commit="base", **meta):
        origin = {"branch": "main", "repository_url": "https://example.com/dev/app.git"}
        return Rollout(git=origin | {"commit_hash": self.base if commit == "base" else commit}, **meta)

    def begun(self, session=None, request=REQUEST, test=TEST, check=CHECK):
        """A request, and a test that fails."""
        session = (session or self.session()).user(request).command("cat tax.py", TAX)
        return session.patch("test_tax.py", test).command(check, FAILED, 1)

    def solved(self, session=None, new=NEW, check=CHECK, **task):
        return self.passing(self.begun(session, check=check, **task).patch("tax.py", new, OLD), check)

    def passing(self, session, check=CHECK):
        return session.command(check, PASSED).assistant("The tax is rounded now.")

    def export(self, *sessions, **options):
        """The cases. `left_out` and `outputs` are then those of the export."""
        if sessions:
            ingest(self.archive, *sessions)
        self.result = self.archive.export("evals", self.out, validation=0, **options)
        omissions = json.loads((self.out / "manifest.json").read_bytes())["left_out"]
        self.left_out = " | ".join(one["reason"] for one in omissions if not one["reason"].startswith("neither"))
        self.outputs = "".join(text for one in omissions for text in one.get("outputs", {}).values())
        return read(self.out / "train.jsonl")

    def applied(self, case):
        """The repository's files once git has applied the case's patches."""
        return applied(case, self.top)


def applied(case, top):
    git(top, "checkout", "-qf", "--detach", case["base_commit"])
    git(top, "clean", "-qfd")
    for patch in filter(None, (case["test_patch"], case["solution_patch"])):
        git(top, "apply", "--index", given=patch)
    return {name: (top / name).read_bytes().decode(errors="replace") for name in git(top, "ls-files").split("\n")}
