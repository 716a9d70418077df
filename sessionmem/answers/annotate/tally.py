"""Keeping the answers of one run, and counting what was sent, kept and refused."""

from collections import Counter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.annotate.checking import Checker, RefusedError
from sessionmem.answers.annotate.choosing import caught_up
from sessionmem.answers.annotate.projects import ProjectRequest
from sessionmem.answers.annotate.requests import Request
from sessionmem.derive.annotations import NOTE_KIND
from sessionmem.errors import ArchiveBusyError
from sessionmem.llm import Reply
from sessionmem.llm.protocol import is_too_long
from sessionmem.model import Result
from sessionmem.pipeline.privacy.annotations import erased_texts
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import add_notes

_FOUND = ("decisions", "constraints", "ideas", "advice")


class Refusal(Struct, frozen=True):
    """A request that has no usable answer. Its episodes are sent again by the next run."""

    request: str
    session: str | None
    reason: str


class Annotated(Result, frozen=True, kw_only=True):
    """What was or would be sent to a model, and what was kept of its answers."""

    model: str | None = None
    destination: str | None = None  # where the text goes, or the file of requests
    sessions: int = 0
    episodes: int = 0
    requests: int = 0
    tokens: int = 0  # an estimate for all the requests, which leans high
    kept: int = 0  # answers
    already: int = 0  # answers in a file that were in the archive before
    refused: tuple[Refusal, ...] = ()
    decisions: int = 0
    constraints: int = 0
    ideas: int = 0
    citations: int = 0  # that stand in the transcript
    refused_citations: int = 0
    input_tokens: int = 0  # as the model's server counted them, where it says
    output_tokens: int = 0
    of: str = "decisions"  # or "advice"
    advice: int = 0  # lines


class Tally:
    def __init__(self, workspace: Workspace, of: str = "decisions") -> None:
        self._workspace, self._epoch = workspace, caught_up(workspace).store.epoch
        self.counts: Counter[str] = Counter()
        self.refused: list[Refusal] = []
        self.refused_in_a_row, self._of = 0, of
        self._episodes: set[tuple[str, int]] = set()

    def sent(self, request: Request) -> Request:
        self.counts.update(requests=1, tokens=request.tokens)
        self._episodes |= request.episodes
        self._of = "advice" if isinstance(request, ProjectRequest) else self._of  # A batch's answers tell it.
        return request

    def answered(self, request: Request, reply: Reply, asked: str | None) -> None:
        """Keep the answer or refuse it. `asked` names the model that was asked for, whatever it calls itself."""
        self.counts.update(input_tokens=reply.input_tokens or 0, output_tokens=reply.output_tokens or 0)
        checker = Checker(request)
        try:
            if reply.failure:
                raise RefusedError(reply.failure + ". Give a smaller --size" * is_too_long(reply.failure))
            annotation = checker.annotation(reply.text, reply.model or asked or "an unnamed model")
        except RefusedError as error:
            self.refused.append(Refusal(request.id, request.session, str(error)))
            self.refused_in_a_row += 1
            return
        finally:
            self.counts.update(refused_citations=checker.refused)
        self._workspace.refresh(wait=True)
        if self._workspace.store.epoch != self._epoch:  # The answer may tell of what was forgotten.
            raise ArchiveBusyError("The archive was rebuilt, or something forgotten, meanwhile. Run it again to go on.")
        erased = erased_texts(self._workspace.store, (*annotation.context, *annotation.events)) or 0
        note = (NOTE_KIND, request.session, replace(annotation, erased=erased), None)
        add_notes(self._workspace, [note], author=asked or annotation.model)
        self.counts.update({name: len(getattr(annotation, name)) for name in _FOUND})
        self.counts.update(kept=1, citations=checker.kept)
        self.refused_in_a_row = 0

    def finished(self, model: str | None, destination: str | None) -> Annotated:
        caught_up(self._workspace)  # A hook reads the index as it finds it.
        return self.result(model, destination)

    def result(self, model: str | None, destination: str | None) -> Annotated:
        counts: dict[str, Any] = dict(self.counts)
        return Annotated(
            model=model,
            destination=destination,
            sessions=len({session for session, _ in self._episodes}),
            episodes=len(self._episodes),
            refused=tuple(self.refused),
            of=self._of,
            **counts,
        )
