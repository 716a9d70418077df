"""The objective that `/goal` set, for as long as nothing has ended it."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import Quoter
from sessionmem.answers.restore.reader import GOAL_WORDS, PacketReader
from sessionmem.answers.restore.requests import closed
from sessionmem.importers.content import try_decode
from sessionmem.model import StoredEvent

_SIGNS = ("goal", "slash_command", "create_goal", "update_goal")
_MOST_SIGNS = 3000
_ENDED = ("complete", "cleared", "failed")
_NEAR = 2  # requests, for which a goal that does not drive the agent is still essential
_OUT_OF_DRIVE = 40


class Goal(NamedTuple):
    ref: str
    objective: str
    status: str
    stops: int
    """How often the agent has stopped for the user since the goal's last sign. Under an active goal it goes on."""

    @property
    def title(self) -> str:
        if self.status != "active":
            return f"Goal, {re.sub(r'_|(?=[A-Z])', ' ', self.status).lower()}"
        return "Goal set earlier, not seen to end or to go on" if self.stops else "Active goal"

    def lines(self, quoter: Quoter) -> Iterator[Line]:
        for line in quoter.whole("goal", self.ref, self.objective, weight=2):
            if self.stops > _NEAR:
                line.essential, line.value = False, min(line.value, _OUT_OF_DRIVE)
            yield line


def standing(reader: PacketReader) -> Goal | None:
    goal, seen = Goal("", "", "cleared", 0), 0
    for event in reader.latest(lambda row: row.name in _SIGNS, _MOST_SIGNS):
        status, objective = _change(event)
        if objective and (objective != goal.objective or event.kind == "user"):
            goal = goal._replace(ref=event.ref, objective=objective)
        if status:
            goal, seen = goal._replace(status=status), reader.order(event.ref)
    if not goal.objective or goal.status in _ENDED:
        return None
    later = [a for a, b in pairwise(reader.turns) if b.request and reader.order(b.request.ref) > seen]
    return goal._replace(stops=sum(map(closed, later)))


def _change(event: StoredEvent) -> tuple[str, str]:
    """The status and the objective that an event sets. Either may be empty."""
    if event.kind == "context":
        status, _, objective = event.text.partition(":")
        return status, objective.strip()
    if event.kind == "tool":
        fields = try_decode(event.call.partition(" ")[2])
        if not isinstance(fields, dict) or event.ok is False or event.pending:
            return "", ""
        return str(fields.get("status", "active")), str(fields.get("objective", ""))
    command, _, words = " ".join(event.text.split(maxsplit=1)).partition(" ")
    if command != "/goal":
        return "", ""
    return (GOAL_WORDS[words.lower()], "") if words.lower() in GOAL_WORDS else ("active", words)
