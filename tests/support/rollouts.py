"""Writing small Codex rollouts for tests."""

import itertools
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

_numbers = itertools.count(1)


class Rollout:
    """A legacy-format rollout. Every method adds its records and returns the rollout, so calls can be chained."""

    def __init__(
        self,
        id=None,
        cwd="/home/dev/app",
        remote="https://example.com/dev/app.git",
        start="2026-03-01T10:00:00",
        **meta,
    ):
        self.clock = datetime.fromisoformat(start).replace(tzinfo=UTC)
        self.id = id or self._uuid7()
        self.cwd = cwd
        self.lines = []
        self._calls = itertools.count(1)
        git = {"commit_hash": "0" * 40, "branch": "main", "repository_url": remote} if remote else None
        header = {"id": self.id, "timestamp": self._stamp(), "cwd": cwd, "originator": "codex_cli_rs"}
        self.record("session_meta", header | {"cli_version": "0.130.0", "source": "cli", "git": git} | meta)

    def record(self, kind, payload):
        self.clock += timedelta(seconds=1)
        record = {"timestamp": self._stamp(), "type": kind, "payload": payload}
        self.lines.append(json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass"))
        return self

    def wait(self, **duration):
        self.clock += timedelta(**duration)
        return self

    def user(self, text):
        self.record("event_msg", {"type": "task_started", "turn_id": self._uuid7()})
        self.context(text)
        return self.record("event_msg", {"type": "user_message", "message": text})

    def context(self, text, role="user"):
        content = [{"type": "input_text", "text": text}]
        return self.record("response_item", {"type": "message", "role": role, "content": content})

    def assistant(self, text, phase="final_answer"):
        self.record("event_msg", {"type": "agent_message", "message": text, "phase": phase})
        content = [{"type": "output_text", "text": text}]
        return self.record(
            "response_item", {"type": "message", "role": "assistant", "content": content, "phase": phase}
        )

    def commentary(self, text):
        return self.assistant(text, "commentary")

    def command(self, cmd, output="", exit_code=0):
        """With `exit_code=None` the command is still running."""
        status = "running with session ID 7" if exit_code is None else f"exited with code {exit_code}"
        result = f"Wall time: 0.1 seconds\nProcess {status}\nOutput:\n{output}"
        return self.tool("exec_command", {"cmd": cmd, "workdir": self.cwd}, result)

    def tool(self, name, arguments, output=""):
        call = f"call_{next(self._calls)}"
        self.record(
            "response_item",
            {"type": "function_call", "name": name, "arguments": json.dumps(arguments), "call_id": call},
        )
        return self.record("response_item", {"type": "function_call_output", "call_id": call, "output": output})

    def patch(self, path, added, removed=None, ok=True):
        """Add a file, or with `removed` replace those lines in it."""
        lines = [f"*** Add File: {path}"] if removed is None else [f"*** Update File: {path}", "@@"]
        lines += [f"-{line}" for line in (removed or "").splitlines()] + [f"+{line}" for line in added.splitlines()]
        call, patch = f"call_{next(self._calls)}", "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        self.record(
            "response_item", {"type": "custom_tool_call", "name": "apply_patch", "input": patch, "call_id": call}
        )
        done = {"output": f"Success. Updated the following files:\nM {path}\n", "metadata": {"exit_code": 0}}
        output = json.dumps(done) if ok else f"apply_patch verification failed: Failed to find expected lines in {path}"
        return self.record("response_item", {"type": "custom_tool_call_output", "call_id": call, "output": output})

    def plan(self, **steps):
        """Steps by status: `plan(completed=["a"], in_progress=["b"], pending=["c"])`."""
        plan = [{"step": step, "status": status} for status, names in steps.items() for step in names]
        return self.tool("update_plan", {"plan": plan}, "Plan updated")

    def goal(self, objective, status="active", tokens=0, **fields):
        """What `/goal` writes. With a `turnId`, it is the agent's own tool or the counting of its tokens."""
        goal = {"objective": objective, "status": status, "tokensUsed": tokens}
        return self.record("event_msg", {"type": "thread_goal_updated", "goal": goal} | fields)

    def goal_turn(self):
        self.record("event_msg", {"type": "task_started", "turn_id": self._uuid7()})
        order = "Continue working toward the active thread goal."
        return self.context(f'<codex_internal_context source="goal">\n{order}\n</codex_internal_context>')

    def fail(self, message):
        return self.record("event_msg", {"type": "task_complete", "error": {"message": message}})

    def compact(self, summary="", history=()):
        kept = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": t}]} for t in history]
        self.record("compacted", {"message": summary, "replacement_history": kept})
        return self.record("event_msg", {"type": "context_compacted"})

    def rollback(self, turns=1):
        return self.record("event_msg", {"type": "thread_rolled_back", "num_turns": turns})

    def fork(self):
        """A fork by copy: a new header, then this rollout's records with new times."""
        child = type(self)(cwd=self.cwd, start=(self.clock + timedelta(hours=1)).isoformat(), forked_from_id=self.id)
        for line in self.lines:
            record = json.loads(line)
            child.record(record["type"], record["payload"])
        child._calls = itertools.count(next(self._calls) + 1000)
        return child

    @property
    def data(self):
        return b"".join(line + b"\n" for line in self.lines)

    def write(self, folder):
        """Write the file, or write it again after more records were added, and return its path."""
        path = Path(folder) / f"rollout-2026-03-01T10-00-00-{self.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data)
        return path

    def _stamp(self):
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _uuid7(self):
        time = f"{int(self.clock.timestamp() * 1000):012x}"
        return f"{time[:8]}-{time[8:]}-7000-8000-{next(_numbers):012x}"
