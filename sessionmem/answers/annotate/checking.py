"""Checking a model's answer word for word against what it was shown. Only what passes is kept."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec
from msgspec import Struct

from sessionmem.answers.advice.lessons import OFTEN
from sessionmem.answers.annotate.projects import ProjectRequest
from sessionmem.answers.annotate.prompt import MOST_QUESTIONS, MOST_QUOTES
from sessionmem.answers.annotate.requests import Request
from sessionmem.answers.annotate.script import SHORT_REF, Entry, runs
from sessionmem.derive import grouped
from sessionmem.derive.annotations import AnnotatedAdvice, AnnotatedDecision, Annotation, Cited
from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.reader.quoting import Quoted, Quotes
from sessionmem.masking import mask
from sessionmem.terminal import clip
from sessionmem.text import prose

T = TypeVar("T")

_TITLE, _QUESTION, _NAME, _ADVICE = 80, 200, 80, 400  # characters
_ADDRESS = re.compile(r"[\w-]{2,}\.[a-z]{2,}\b", re.ASCII)


class RefusedError(Exception):
    """Nothing of an answer can be kept. Its request waits for another."""


class _Answer(Struct, kw_only=True):
    title: str | None = None
    decisions: list[msgspec.Raw]
    constraints: list[msgspec.Raw] | None = None
    ideas: list[msgspec.Raw] | None = None


class _AdviceAnswer(Struct):
    advice: list[msgspec.Raw]


class Checker:
    """For one answer. It counts the quotes and the refs that it kept and refused."""

    def __init__(self, request: Request) -> None:
        self.kept = self.refused = 0
        self._request, self._is_whole, self._fault = request, True, ""
        self._runs = grouped((*runs(request.context), *runs(request.entries)), lambda run: run[0].ref[:SHORT_REF])
        self._quotes = Quotes(passage for entry in (*request.context, *request.entries) for passage in entry.passages)

    def annotation(self, text: str, model: str) -> Annotation:
        """Raises `RefusedError` if the answer is malformed, or mostly invented."""
        if isinstance(self._request, ProjectRequest):
            return self._of_project(self._request, _decoded(text, _AdviceAnswer), model)
        answer = _decoded(text, _Answer)
        decisions = self._each(self._decision(raw) for raw in answer.decisions)
        constraints = self._each(self._constraint(self._read(raw, Cited)) for raw in answer.constraints or ())
        ideas = self._each(self._cited(self._read(raw, Cited)) for raw in answer.ideas or ())
        self._refuse_if_invented(bool(answer.decisions) and not decisions)
        return Annotation(
            model=_line(model, _NAME),
            events=tuple(entry.ref for entry in self._request.entries),
            context=tuple(entry.ref for entry in self._request.context),
            whole=self._is_whole,
            title=_line(answer.title or "", _TITLE),
            decisions=decisions,
            constraints=constraints,
            ideas=ideas,
        )

    def _of_project(self, request: ProjectRequest, answer: _AdviceAnswer, model: str) -> Annotation:
        advice = self._each(self._advice(request, self._read(raw, AnnotatedAdvice)) for raw in answer.advice)
        self._refuse_if_invented(False)
        shown = tuple(entry.ref for entry in request.entries)
        return Annotation(model=_line(model, _NAME), context=shown, whole=self._is_whole, advice=advice)

    def _advice(self, request: ProjectRequest, given: AnnotatedAdvice | None) -> AnnotatedAdvice | None:
        """It must have been said again, and its line must draw on those messages and name nothing that they do not."""
        if given is None:
            return None
        said = {cited.ref: cited for cited in filter(None, map(self._cited, given.said))}
        text = " ".join(passage.text for entry in request.entries if entry.ref in said for passage in entry.passages)
        line, terms = _line(given.line, _ADVICE), prose.topic(text)
        is_repeated = len({request.sessions[ref] for ref in said}) > 1 or len(said) >= OFTEN
        is_theirs = terms & prose.topic(line) and all(name in text.casefold() for name in _names(line))
        if not (is_repeated and is_theirs and len(given.line) <= _ADVICE):
            return None
        return AnnotatedAdvice(line=line, key_words=_line(given.key_words, _TITLE), said=tuple(said.values()))

    def _refuse_if_invented(self, is_empty: bool) -> None:
        if is_empty or self.refused > self.kept:
            invented = f"{self.refused} of its {self.refused + self.kept} citations do not stand in the transcript"
            raise RefusedError(self._fault or invented)

    def _each(self, found: Iterable[T | None]) -> tuple[T, ...]:
        every = list(found)
        self._is_whole &= None not in every
        return tuple(dict.fromkeys(filter(None, every)))

    def _read(self, raw: msgspec.Raw, kind: type[T]) -> T | None:
        """A null stands for a field that is left out."""
        try:
            fields = msgspec.json.decode(raw, type=dict[str, object])
            return msgspec.convert({name: value for name, value in fields.items() if value is not None}, kind)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            self.refused, self._fault = self.refused + 1, _malformed(error)
            return None

    def _constraint(self, given: Cited | None) -> Cited | None:
        """It must be the user's, and no question."""
        return self._cited(given, lambda found: found.is_users and not phrasing.is_question(found.whole.text))

    def _decision(self, raw: msgspec.Raw) -> AnnotatedDecision | None:
        if (given := self._read(raw, AnnotatedDecision)) is None:
            return None
        self.refused += not given.choice
        decision = AnnotatedDecision(
            title=_line(given.title, _TITLE),
            questions=tuple(_line(text, _QUESTION) for text in given.questions[:MOST_QUESTIONS]),
            outcome=given.outcome,
            choice=self._all(given.choice),
            answer=self._cited(given.answer, lambda found: found.is_users),
            problem=self._cited(given.problem),
            reason=self._cited(given.reason),
            alternatives=self._all(given.alternatives),
            edits=self._actions(given.edits),
            checks=self._actions(given.checks),
        )
        edits = (edit for entry in self._request.entries if entry.ref in decision.edits for edit in entry.work.edits)
        if decision.outcome == "turned_down" and any(not edit.reverted_by for edit in edits):
            self.refused, self._fault = self.refused + 1, "it calls a change turned down whose edits stand"
            return None
        return decision if decision.choice else None

    def _all(self, given: tuple[Cited, ...]) -> tuple[Cited, ...]:
        return tuple(dict.fromkeys(filter(None, map(self._cited, given[:MOST_QUOTES]))))

    def _cited(self, given: Cited | None, fits: Callable[[Quoted], bool] = bool) -> Cited | None:
        """With the whole ref, and the words as the event has them."""
        if given is None:
            return None
        for entry in self._named(given.ref):
            found = self._quotes.find(Cited(entry.ref, given.quote))
            if found and fits(found):
                self.kept += 1
                return Cited(entry.ref, found.words)
        self.refused += 1
        return None

    def _actions(self, refs: tuple[str, ...]) -> tuple[str, ...]:
        named = [[entry.ref for entry in self._named(ref) if any(entry.work.actions())] for ref in dict.fromkeys(refs)]
        self.kept += sum(map(bool, named))
        self.refused += named.count([])
        return tuple(ref for own in named for ref in own)

    def _named(self, ref: str) -> list[Entry]:
        return [entry for run in self._runs.get(ref.strip("[] ").lower()[:SHORT_REF], ()) for entry in run]


def _decoded(text: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise RefusedError(_malformed(error)) from None


def _names(line: str) -> list[str]:
    """The words of its code, and its files and addresses. `<name>` stands for any."""
    code = re.sub(r"<[^<>]*>", " ", " ".join(re.findall("`([^`]+)`", line)))
    return [name.casefold() for name in (*re.findall(r"[A-Za-z][\w-]+", code), *_ADDRESS.findall(line))]


def _malformed(error: Exception) -> str:
    return f"it is not the JSON that was asked for ({_line(str(error), _QUESTION)})"


def _line(text: str, width: int) -> str:
    """A model's own words, as one short and harmless line."""
    return clip(mask(text[: width * 20]), width)
