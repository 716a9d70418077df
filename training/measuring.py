"""Measuring through the product: each fold's sessions are read and asked about with weights that never saw them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

import numpy as np

from sessionmem import Archive
from sessionmem.derive import grouped
from sessionmem.derive.reader import network
from sessionmem.indexes.provenance import ProvenanceIndex
from sessionmem.pipeline.workspace import Workspace
from sessionmem.results import Trace
from training.fitting import Arrays
from training.labels import FOLDS, Decided, Quotes, says
from training.sessions import Labelled

Mark = tuple[str, float]
_SHORT = 11  # words


def measure(sessions: Sequence[Labelled], arrays: Sequence[Arrays], scratch: Path) -> dict[str, dict[str, list[float]]]:
    """For each group of labels and each figure, the value of every case."""
    marks: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for fold in range(FOLDS):
        use(arrays[fold], scratch / f"without fold {fold}.npz")
        for folder, own in grouped((one for one in sessions if one.fold == fold), lambda one: one.archive).items():
            with opened(folder) as archive:
                for one in own:
                    for figure, value in (*_questions(archive, one), *_lists(archive, one)):
                        marks[one.labels.group][figure].append(value)
    return marks


def use(arrays: Arrays, path: Path) -> None:
    """Have this process read with other weights."""
    np.savez(path, allow_pickle=False, **arrays)
    network.WEIGHTS = path
    network.shipped.cache_clear()


def opened(folder: Path) -> Archive:
    """The archive, without what other weights derived."""
    workspace = Workspace(folder)
    workspace.projection(ProvenanceIndex).erase(workspace.store)
    workspace.close()
    return Archive(folder)


def table(marks: dict[str, dict[str, list[float]]]) -> str:
    """As Markdown, with the number of cases after each mean."""
    figures = list(dict.fromkeys(figure for own in marks.values() for figure in own))
    rows = [["", *sorted(marks)], ["---"] * (len(marks) + 1)]
    for figure in sorted(figures):
        cases = (marks[group].get(figure) for group in sorted(marks))
        rows.append([figure, *(f"{mean(own):.2f} ({len(own)})" if own else "" for own in cases)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _questions(archive: Archive, one: Labelled) -> Iterator[Mark]:
    for meant in one.labels.decisions:
        trace = archive.trace(meant.ask)
        right = trace.decision is not None and says(trace.decision.summary, meant.choice)
        yield "choice", right
        yield f"answered, {_length(meant.ask)}", trace.decision is not None
        yield from [("label: best match" if trace.loose else "label: choice", right)] if trace.decision else []
        yield from _lines(trace, meant) if right else [("trusted", False)]
    for question in one.labels.unanswerable:
        abstains = archive.trace(question).decision is None
        yield from (("abstains", abstains), (f"abstains, {_length(question)}", abstains))


def _length(question: str) -> str:
    return "short questions" if len(question.split()) <= _SHORT else "long questions"


def _lines(trace: Trace, meant: Decided) -> Iterator[Mark]:
    """The figures of a trace whose headline is right."""
    assert trace.decision is not None
    decision, told = trace.decision, [*meant.problem, *meant.choice, *meant.reason]
    lines = [step for step in trace.story if step.role in ("problem", "reason")]
    sound = all(says(step.text, told) for step in lines)
    yield from ((f"label: {step.role}", says(step.text, told)) for step in lines)
    yield from (
        ("label: alternative", says(s.text, meant.alternatives)) for s in trace.story if s.role == "alternative"
    )
    yield from (
        ("alternatives", any(says(a.text, [quote]) for a in decision.alternatives)) for quote in meant.alternatives
    )
    yield "no false line", sound
    if meant.reason:
        yield "reason", any(says(text, meant.reason) for text in (decision.summary, *(step.text for step in lines)))
    shown, files = ({Path(name).name for name in names} for names in (decision.files, meant.files))
    yield "files", len(shown & files) / len(shown | files) if shown | files else 1
    yield from (("state", decision.state == meant.state), ("standing", decision.standing == meant.standing))
    yield from [("verified is true", meant.state == "verified")] if decision.state == "verified" else []
    yield from [("overturned is not current", decision.standing != "current")] if meant.standing != "current" else []
    yield "trusted", sound and decision.state == meant.state


def _lists(archive: Archive, one: Labelled) -> Iterator[Mark]:
    """What is listed without a question. A repeat is wrong."""
    labels = one.labels
    truths: dict[str, list[Quotes]] = {
        "decision": [decision.choice for decision in labels.decisions],
        "constraint": [[quote] for quote in labels.constraints],
        "idea": [[quote] for quote in labels.loose_ends],
    }
    for kind, meant in truths.items():
        names = [entity.name for entity in archive.entities(kind=kind, session=one.session.id).entities]
        unclaimed = list(meant)
        for name in names:
            claim = next((quotes for quotes in unclaimed if says(name, quotes)), None)
            unclaimed = [quotes for quotes in unclaimed if quotes is not claim]
            yield f"{kind}s: precision", claim is not None
        yield from ((f"{kind}s: recall", any(says(name, quotes) for name in names)) for quotes in meant)
