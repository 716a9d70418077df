"""Learning from a run's trace which of its tool calls failed."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import agents
from agents import FunctionSpanData, Span, Trace

from sessionmem.importers.content import as_dict, compact
from sessionmem.memory.outbox import Outbox
from sessionmem.memory.transcript import Transcript

_Failure = tuple[str, str, str, str]  # the arguments of `Transcript.fail`

_spans: WeakValueDictionary[str, Span[Any]] = WeakValueDictionary()
_transcripts: WeakKeyDictionary[Span[Any], Transcript] = WeakKeyDictionary()
_early: WeakKeyDictionary[Span[Any], list[_Failure]] = WeakKeyDictionary()
_outboxes: WeakSet[Outbox] = WeakSet()


def attach(transcript: Transcript) -> None:
    """Note that the run which is calling a session belongs to its conversation.

    A run that resumes after an approval calls its tool first, so a failure may be waiting.
    """
    if (span := agents.get_current_span()) and (run := _run_of(span)):
        _transcripts[run] = transcript
        _outboxes.add(transcript.outbox)
        for failure in _early.pop(run, ()):
            transcript.fail(*failure)


def _outward(span: Span[Any] | None) -> Iterator[Span[Any]]:
    while span is not None:
        yield span
        span = _spans.get(span.parent_id or "")


def _run_of(span: Span[Any]) -> Span[Any] | None:
    """The nearest task span, or where those are switched off, the nearest agent's."""
    around = list(_outward(span))
    return next((each for kind in ("task", "agent") for each in around if each.span_data.type == kind), None)


class ToolFailureProcessor(agents.TracingProcessor):
    """Marks a failed call in the conversation of the run that made it. One processor serves every `MemorySession`.

    A session's items do not say which calls failed: only a run's trace does. A failure belongs to the session of the
    run around it, since one trace may hold the runs of several users.
    """

    def __init__(self) -> None:
        self._calls: WeakKeyDictionary[Span[Any], str] = WeakKeyDictionary()

    def on_span_start(self, span: Span[Any]) -> None:
        _spans[span.span_id] = span

    def on_function_tool_call_id(self, span: Span[FunctionSpanData], call_id: str) -> None:
        self._calls[span] = call_id

    def on_span_end(self, span: Span[Any]) -> None:
        data, error = span.span_data, span.error
        if not error or not isinstance(data, FunctionSpanData):
            return
        detail = compact(as_dict(error["data"]).get("error"))
        message = f"{error['message']}: {detail}" if detail else error["message"]
        failure = (self._calls.get(span, ""), data.name, data.input or "", message)
        run = _run_of(span)
        if run and (transcript := _transcripts.get(run)):
            transcript.fail(*failure)
        elif run:
            _early.setdefault(run, []).append(failure)

    def on_trace_start(self, trace: Trace) -> None:
        """Spans say all that is needed."""

    def on_trace_end(self, trace: Trace) -> None:
        """Spans say all that is needed."""

    def force_flush(self) -> None:
        """Wait until the failures so far are saved. Each is saved in the background once its span ends."""
        for outbox in list(_outboxes):
            outbox.flush()

    def shutdown(self) -> None:
        self.force_flush()
