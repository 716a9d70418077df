"""Events made directly, for tests of what a session did."""

from sessionmem.derive.corrections import Corrections
from sessionmem.derive.provenance import derive_session, lifecycles, read_episode
from sessionmem.derive.work.relevance import verdict
from sessionmem.model import Session, Source, StoredEvent

CAPABILITIES = ("skill", "tool", "mcp_server")


def derived(session, *episodes):
    """The session that the episodes, each a list of events, make together."""
    events = {event.ref: event for episode in episodes for event in episode}
    messages = [event for event in events.values() if event.is_evidence and event.kind in ("user", "assistant")]
    readings = [read_episode(session, number, episode) for number, episode in enumerate(episodes)]
    return derive_session(session, readings, Corrections([]), messages, events.get, ())


def work_of(session, *episodes):
    return derived(session, *episodes).work


class Doing:
    """A session in /home/dev/app. Each method adds one event and returns its ref."""

    def __init__(self, cwd="/home/dev/app"):
        self.session = Session(id="s", producer="codex", cwd=cwd)
        self.events = []

    def add(self, kind, text, output="", **fields):
        number = len(self.events) + 1
        self.events.append(
            StoredEvent(
                id=number,
                ref=f"e{number}",
                session="s",
                kind=kind,
                time=f"2026-03-01T10:{number // 60:02}:{number % 60:02}.000Z",
                text=f"{text}\n{output}",
                call_length=len(text),
                source=Source("rollout.jsonl"),
                **fields,
            )
        )
        return f"e{number}"

    def run(self, line, output="", code=0, **fields):
        ok = None if code is None else code == 0
        return self.add("command", line, output, **{"exit_code": code, "ok": ok, "name": "shell"} | fields)

    def edit(self, path, added="new line", removed="old line", output="", **fields):
        """Update a file, or with `removed=None` add it."""
        lines = [f"*** {'Add' if removed is None else 'Update'} File: {path}"]
        lines += [f"-{line}" for line in (removed or "").splitlines()] + [f"+{line}" for line in added.splitlines()]
        patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        return self.add("edit", patch, output, **{"ok": True} | fields)

    def user(self, text):
        return self.add("user", text)

    def say(self, text):
        return self.add("assistant", text)

    @property
    def work(self):
        return work_of(self.session, self.events)

    @property
    def verdict(self):
        work = self.work
        return verdict(work.edits, work.checks)

    def usage(self, name):
        return next(one for one in lifecycles(derived(self.session, self.events), CAPABILITIES) if one.name == name)
