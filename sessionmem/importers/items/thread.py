"""One conversation's steps as drafts: results joined to their calls, and handoffs followed."""

from collections.abc import Iterator
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.importers.content import as_dict, as_str, try_decode
from sessionmem.importers.items.steps import Step, steps, time_of
from sessionmem.importers.lines import trim
from sessionmem.importers.protocol import Draft, Fault, Record

_OPEN_CALLS = 512  # more than any model makes at once; older ones will not be answered
_HANDOFF_RESULT = '{"assistant"'


class Place(Struct, frozen=True, kw_only=True):
    """Where and when an item was found."""

    record: int
    line: int | None = None
    locator: str | None = None
    time: str | None = None
    speaker: str | None = None
    inherited: bool = False
    part: str = ""

    @classmethod
    def of(cls, record: Record, framing: str = "lines", pointer: str = "") -> Self:
        """The place of an item at a JSON `pointer` inside a record."""
        return cls(record=record.index, line=None if framing == "array" else record.line, locator=pointer or None)


class Thread(Struct, kw_only=True, omit_defaults=True):
    """What must be remembered between the items of one conversation."""

    session: str
    calls: dict[str, Draft] = {}  # those without a result yet, by call id
    speaker: str | None = None  # the agent that the last handoff of this turn named
    seen: dict[str, int] = {}  # how often each fingerprint was given a key

    def read(self, item: Any, place: Place, key: str | None = None) -> Iterator[Draft | Fault]:
        """The drafts that an item starts or completes.

        `key` is the item's lasting id. Without one, a step is known by what it says, its own time if it has one,
        and how often that came before, which is the same in every dump that has the same beginning.
        """
        try:
            found = steps(as_dict(item))
        except ValueError as error:
            yield Fault(str(error))
            return
        time = time_of(item)
        place = replace(place, time=time or place.time)
        for number, step in enumerate(found):
            yield self.add(step, place, self.count(step, time) if key is None else self.step_key(key, number))

    @staticmethod
    def step_key(key: str, number: int) -> str:
        """The key of one of an item's steps."""
        return f"{key}/{number}" if number else key

    def count(self, step: Step, time: str | None = None) -> str:
        """Note that a step was seen, and give its key."""
        fingerprint = step.fingerprint + (time or "")
        self.seen[fingerprint] = self.seen.get(fingerprint, 0) + 1
        return f"{fingerprint}-{self.seen[fingerprint]}"

    def add(self, step: Step, place: Place, key: str) -> Draft:
        """The draft for one step. A result whose call is unknown is an event of its own."""
        if step.kind == "user":
            self.speaker = None  # the application chooses who answers
        call = self.calls.pop(step.call_id, None) if step.stage == "result" else None
        draft = self._complete(call, step, place) if call else self._start(step, place, key)
        if step.stage == "call":
            self.calls[step.call_id] = draft
            trim(self.calls, _OPEN_CALLS)
        elif step.stage == "result" and step.output.startswith(_HANDOFF_RESULT):
            self.speaker = as_str(as_dict(try_decode(step.output)).get("assistant")) or self.speaker
        return draft

    def _start(self, step: Step, place: Place, key: str) -> Draft:
        by_agent = step.kind not in ("user", "context")
        return Draft(
            session=self.session,
            key=key,
            kind=step.kind,
            name=step.name,
            text=(step.name or "tool") if step.stage == "result" else step.text,
            output=step.output,
            files=step.files,
            ok=step.ok,
            exit_code=step.exit_code,
            pending=step.stage == "call",
            speaker=step.speaker or (place.speaker or self.speaker if by_agent else None),
            time=place.time,
            records=[place.record],
            lines=[] if place.line is None else [place.line],
            locator=place.locator,
            inherited=place.inherited,
            part=place.part,
        )

    @staticmethod
    def _complete(call: Draft, result: Step, place: Place) -> Draft:
        return replace(
            call,
            output=result.output,
            ok=result.ok,
            exit_code=result.exit_code,
            pending=False,
            ended=place.time,
            records=sorted({*call.records, place.record}),
            lines=call.lines if place.line is None else sorted({*call.lines, place.line}),
        )
