"""What the work in hand has to meet: the approved plan, acceptance criteria, and the agent's own list of steps."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from sessionmem.answers.restore.packet import Heading, Line
from sessionmem.answers.restore.quoting import CRITERIA, Quoter, fading
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.requests import Requests, closed, urges
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_PROPOSED = re.compile(r"<proposed_plan>(.*?)(?:</proposed_plan>|\Z)", re.DOTALL)
_AS_APPROVED = re.compile(r"^## Approved Plan.*\n", re.MULTILINE)
_NEXT_PART = re.compile(r"\n#{1,6} |\n\s*\n(?!\s*(?:[-*•+]|\d+[.)]) )")
_OPEN_STEPS = {"[>]": ("in progress", 70), "[ ]": ("to do", 50)}
_DONE = "plan, done:"
_MOST_STEPS = 30
_REACH = 8  # requests, after which a plan or criteria are no longer taken to be in force
_FRESH = 2  # requests, after which the list's open steps may have been overtaken


class Plans:
    def __init__(self, reader: PacketReader, quoter: Quoter, requests: Requests) -> None:
        self._reader, self._quoter, self._requests = reader, quoter, requests

    def lines(self) -> Iterator[Line]:
        event, text = self._approved or (None, "")
        if event and self._in_force(event):
            yield from self._quoter.whole("plan", event.ref, text, "approved plan:", 0.8)
        yield from self._criteria(event)

    @cached_property
    def _approved(self) -> tuple[StoredEvent, str] | None:
        """The last plan, if the user approved it. One that was handed on as the request in hand is given there."""
        reader, found = self._reader, list[tuple[StoredEvent, str]]()
        for call in reader.latest(lambda row: row.name == "ExitPlanMode", 1):
            text = _AS_APPROVED.split(call.output, 1)[1:] or [call.call.partition("\n")[2]]
            found.append((call, text[0] if call.ok else ""))
        for turn, following in zip(reader.turns, [*reader.turns[1:], None], strict=False):
            if turn.request and turn.request.kind != "user" and reader.session.relation != "subagent":
                found.append((turn.request, "" if self._requests.in_hand(turn.request.ref) else turn.request.text))
            if turn.reply and (proposed := _PROPOSED.search(turn.reply.text)):
                said = phrasing.after_filler(following.said) if following else ""
                agreed = cues.AGREE.opens(said) or said.lower().startswith("implement")
                found.append(
                    (turn.reply, proposed[1] if agreed or reader.age(turn.reply.ref) - 1 in reader.worked else "")
                )
        last = max(found, key=lambda plan: reader.order(plan[0].ref), default=None)
        return last if last and last[1].strip() else None

    def _in_force(self, event: StoredEvent) -> bool:
        """Whether it belongs to the work in hand, or no finished turn has worked on it, or steps of it are left."""
        reader, requests = self._reader, self._requests
        age = reader.age(event.ref)
        if requests.in_hand(event.ref):
            return True
        since = [turn for turn in requests.turns[: requests.start] if turn.reply and reader.age(turn.reply.ref) <= age]
        replies = [reader.age(turn.reply.ref) for turn in since if turn.reply and closed(turn)]
        delivered = any(min(replies, default=age + 1) <= worked <= age for worked in reader.worked)
        if any(turn.request and cues.GIVE_UP.opens(phrasing.after_filler(turn.said)) for turn in requests.turns[-age:]):
            return False
        return age <= _REACH and (not delivered or any(line.lead != _DONE for line in self.steps))

    def _criteria(self, plan: StoredEvent | None) -> Iterator[Line]:
        """Those of an earlier request, until its work is committed or another episode begins."""
        reader, requests = self._reader, self._requests
        for request in (turn.request for turn in reversed(requests.turns[-_REACH - 1 :]) if turn.request):
            if not (opening := CRITERIA.search(request.text)):
                continue
            if request == plan or requests.in_hand(request.ref):
                return
            committed = any(reader.order(commit.ref) > reader.order(request.ref) for commit in reader.work.commits)
            if self._in_force(request) or (reader.in_last_episode(request.ref) and not committed):
                rest = request.text[opening.start() :]
                body = len(rest) - len(rest[len(opening[0]) :].lstrip("*: \t\r\n"))
                end = _NEXT_PART.search(rest, body)
                yield from self._quoter.whole("plan", request.ref, rest[: end and end.start()], "user, earlier:")
            return

    @cached_property
    def steps(self) -> list[Line]:
        """The agent's list. Agents forget to keep it up, so a step is open only if nothing can have overtaken it."""
        reader, lines = self._reader, list[Line]()
        lists = reader.latest(lambda row: row.kind == "tool" and row.name == "plan", _MOST_STEPS)
        # Striking steps out does not renew the others.
        written = [new for old, new in pairwise(lists) if not set(new.call.splitlines()) < set(old.call.splitlines())]
        for plan in lists[-1:]:
            since = self._since(written[-1] if written else lists[0])
            for place, step in enumerate(plan.call.splitlines()[-_MOST_STEPS:]):
                if step.startswith("[x]"):
                    line = self._quoter.fact("work", _DONE, prose.tidy(step[3:]), plan.ref, 10)
                elif step[:3] in _OPEN_STEPS and since is not None:
                    state, value = _OPEN_STEPS[step[:3]]
                    heading: Heading = "work" if since else "open"
                    line = self._quoter.fact(heading, f"plan, {state}{since}:", prose.tidy(step[3:]), plan.ref, value)
                else:
                    continue
                line.value *= fading(reader.age(plan.ref), 2) * fading(place, 10)
                line.order, line.listed = (1, place), True
                lines.append(line)
        return lines

    def _since(self, plan: StoredEvent) -> str | None:
        """What has happened since the list was written, as words for its lead. None if it is plainly out of date."""
        reader, order, age = self._reader, self._reader.order(plan.ref), self._reader.age(plan.ref)
        rows = reader.after(plan.ref)
        stopped = next((place for place, row in enumerate(rows) if row.name == "final"), len(rows))
        left_behind = any(row.kind in ("command", "edit") for row in rows[stopped:])
        if left_behind or any(reader.order(commit.ref) > order for commit in reader.work.commits[-1:]):
            return None
        redirected = not all(urges(turn.said) for turn in reader.turns[len(reader.turns) - age :])
        if redirected and (age > _FRESH or any(row.name == "interrupt" for row in rows)):
            return None
        if (files := len({edit.path for edit in reader.work.edits if reader.order(edit.ref) > order})) > 1:
            return f" before {files} more files were edited"
        if any(reader.order(check.ref) > order for check in reader.work.checks[-1:] if check.passed):
            return " before a check passed"
        return " before the user spoke again" * redirected
