"""A real repository in which an agent and a person work side by side."""

import os
import subprocess
from datetime import timedelta

from tests.support.rollouts import Rollout

REMOTE = "https://example.com/dev/app.git"
START = "import os\n\n\ndef total(prices):\n    return 0\n"
SUMMED = "    return sum(price.amount for price in prices)"
MAILER = "def send(message):\n    return transport.deliver(message)"


class Project:
    """A real repository, a transcript of what the agent did in it, and a clock that git and the transcript share."""

    def __init__(self, folder, archive):
        self.top, self._archive = folder / "app", archive
        self.top.mkdir()
        self.agent = Rollout(remote=REMOTE).user("make total add up the prices")
        self.git("init", "-q", "-b", "main")
        self.git("remote", "add", "origin", "git@example.com:dev/app.git")
        self.write("cart.py", START)
        self.person("add", "-A")
        self.person("commit", "-m", "Start")

    def git(self, *arguments):
        now = (self.agent.clock + timedelta(seconds=1)).isoformat()
        environment = os.environ | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_COMMITTER_DATE": now, "GIT_EDITOR": "true"}
        if arguments[0] in ("commit", "revert") and "--amend" not in arguments:
            environment["GIT_AUTHOR_DATE"] = now
        command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.invalid", *arguments]
        return subprocess.run(command, cwd=self.top, env=environment, check=True, capture_output=True, text=True).stdout

    def person(self, *arguments):
        self.agent.wait(seconds=10)
        self.git(*arguments)
        self.agent.wait(seconds=10)

    def run(self, *arguments):
        """The agent runs git."""
        self.agent.command("git " + " ".join(f"'{a}'" if " " in a else a for a in arguments), self.git(*arguments))

    def write(self, name, text):
        (self.top / name).parent.mkdir(exist_ok=True)
        (self.top / name).write_text(text)

    def replace(self, name, old, new):
        self.write(name, (self.top / name).read_text().replace(old, new))

    def edit(self, name="cart.py", new=SUMMED, old="    return 0"):
        """The agent patches a file, or with `old=None` adds one."""
        self.write(name, new + "\n") if old is None else self.replace(name, old, new)
        self.agent.patch(name, new, old)

    def move_main_on(self):
        self.person("checkout", "-q", "main")
        self.write("NEWS", "A line that a person wrote\n")
        self.person("add", "NEWS")
        self.person("commit", "-m", "News")
        self.person("checkout", "-q", "fix")

    def prune(self):
        """Lose the commits that were replaced, as a fresh clone would."""
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("prune")

    def blame(self, target="HEAD"):
        self._archive.ingest([self.agent.write(self.top.parent / "sessions")], embed=False)
        return self._archive.blame(target, repo=self.top)

    def credit(self, target="HEAD"):
        """Whether the agent is the session, and whether it is a contributor."""
        found = self.blame(target)
        return found.session == self.agent.id, self.agent.id in found.contributors
