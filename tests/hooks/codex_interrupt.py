"""A goal's turn in real Codex, which the user breaks off. `test_real_codex.py` runs this in a network namespace."""

import json
import sys
from pathlib import Path

from sessionmem import Archive
from tests.hooks.codex_scenario import wait_until_searchable
from tests.support.real_codex import Codex, call

GOAL = "Port every berth module to the harbour client"


def main(scratch):
    codex, folder = Codex(scratch), scratch / "archive"
    codex.environment["SESSIONMEM_MODEL"] = "none"
    codex.run(sys.executable, "-m", "sessionmem", "--archive", str(folder), "install", "codex")
    codex.trust_hooks()
    codex.model.replies = [call("exec_command", {"cmd": "sleep 600", "yield_time_ms": 30_000})]
    with codex.server() as server:
        thread = server.ask("thread/start", cwd=str(codex.project))["thread"]["id"]
        server.ask("thread/goal/set", threadId=thread, objective=GOAL)
        started = server.until(lambda message: message.get("method") == "item/started" and "sleep 600" in str(message))
        server.ask("turn/interrupt", threadId=thread, turnId=started["params"]["turnId"])
        wait_until_searchable(folder, "turn_aborted")  # before SessionEnd could archive it
        with Archive(folder) as archive:
            print(json.dumps({"packet": archive.restore(thread).text}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
