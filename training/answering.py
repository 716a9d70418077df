"""What the networks that answer a question learn from: telling words, the ranking, and whether to answer at all."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sessionmem.answers.filters import Filters
from sessionmem.answers.search.ranked import Ranking
from sessionmem.answers.search.routing import ranking
from sessionmem.answers.trace import shortlist
from sessionmem.answers.trace.matching import Match, Question
from sessionmem.answers.trace.shortlist import Shortlist
from sessionmem.derive import grouped
from sessionmem.derive.reader import Stretch
from sessionmem.derive.reader.network import Model, hashed, table
from sessionmem.derive.reader.sheet import Sheet
from sessionmem.model import StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.text import prose
from training.fitting import Arrays, Cases
from training.labels import Decided, says
from training.sessions import Labelled

_FEWEST_PROJECTS = 4  # whose questions must have a word for it to be kept
_WITHOUT_MODEL = 4  # one question in so many is also asked as it is where there is no embedding model


@dataclass
class Asked:
    """A question with what search finds for it. It has no decision if it has no answer."""

    text: str
    one: Labelled
    decision: Decided | None
    found: Ranking
    by_meaning: bool


def questions(one: Labelled) -> Iterator[tuple[str, Decided | None]]:
    labels = one.labels
    yield from ((ask, decision) for decision in labels.decisions for ask in (decision.ask, *decision.more_asks))
    yield from ((ask, None) for ask in (*labels.unanswerable, *labels.more_unanswerable))


def searched(sessions: Sequence[Labelled]) -> Iterator[Asked]:
    """Openings are left out: with no unanswerable questions beside theirs, they would teach to answer everything."""
    wanted = (one for one in sessions if one.labels.group != "invented openings")
    for archive, own in grouped(wanted, lambda one: one.archive).items():
        workspace = Workspace(archive)
        for one, (text, decision) in ((each, asked) for each in own for asked in questions(each)):
            for mode in ("auto", "lexical")[: 1 + (hashed(text) % _WITHOUT_MODEL == 0)]:
                found = ranking(workspace, text, Filters(kind=shortlist.KINDS), shortlist.HITS, mode)
                yield Asked(text, one, decision, found, mode == "auto")
        workspace.close()


def telling(sessions: Sequence[Labelled], without: int) -> Arrays:
    """For the words that many projects' questions have, how often the answer has them too. Hash 0 is any other."""
    asked, held, projects = Counter[str](), Counter[str](), defaultdict(set)
    for one in (one for one in sessions if one.fold != without):
        for text, decision in questions(one):
            if decision:
                answer = prose.topic(" ".join(q for _, q in (*decision.choice, *decision.problem, *decision.reason)))
                asked.update(terms := prose.topic(text))
                held.update(terms & answer)
                for term in terms:
                    projects[term].add(one.labels.project)
    kept = sorted(term for term in asked if len(projects[term]) >= _FEWEST_PROJECTS)
    rare = asked.keys() - kept
    usual = sum(held[term] for term in rare) / sum(asked[term] for term in rare)
    chances = [usual, *((held[term] + 6 * usual) / (asked[term] + 6) for term in kept)]
    return {"asked terms": np.array([0, *map(hashed, kept)], np.uint32), "asked chances": np.array(chances, np.float32)}


class Shelf:
    """The stretches of the labelled sessions, as the provenance index would hold them."""

    def __init__(self, sessions: Sequence[Labelled], stretches: Mapping[int, Sequence[Stretch]]) -> None:
        self._read = {
            (one.archive, one.session.id): [(stretch, Sheet(stretch.passages)) for stretch in stretches[id(one)]]
            for one in sessions
        }

    def shortlist(self, asked: Asked, model: Model) -> Shortlist:
        archive = asked.one.archive

        def stretch_of(event: StoredEvent) -> tuple[str, int] | None:
            own = self._read.get((archive, event.session))
            after = bisect_right(own or [], event.id, key=lambda both: both[0].passages[0].event)
            return (event.session, max(after - 1, 0)) if own else None

        question = Question(asked.text, asked.found.rarities, model)
        hits = [hit for hit in asked.found.hits if hit.event.is_evidence]
        likeliest = shortlist.likeliest(hits, stretch_of)
        return Shortlist([Match(question, *self._read[archive, name][place], hits) for name, place in likeliest])


def merit(asked: Asked, match: Match, row: int) -> float:
    """1 for a passage whose headline states the decision, and a little for one that tells its problem or reason."""
    if not (decision := asked.decision) or match.stretch.session != asked.one.session.id:
        return 0
    if says(match.sheet.quote(row).text, decision.choice):
        return 1 if says(match.sheet.passages[row].text, decision.choice) else 0.5
    return 0.02 * says(match.sheet.passages[row].text, [*decision.problem, *decision.reason])


def ranking_cases(asked: Asked, listed: Shortlist) -> Iterator[Cases]:
    """A question's shortlist as one case, filled up to the same length as the others."""
    merits = np.array([merit(asked, *place) for place in listed.places], np.float32)
    if merits.any():
        filling = ((0, shortlist.ROWS - len(merits)), (0, 0))
        signals = np.pad(table(listed.signals), filling, "edge")
        weights = np.full((len(merits), 1), 0.4 if asked.one.labels.invented else 1, np.float32)
        yield Cases(
            asked.one.fold, signals[None], np.pad(merits[:, None], filling)[None], np.pad(weights, filling)[None]
        )


def among_rows(odds: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """The loss of a ranking: how little of a shortlist's probability goes to the passages that answer."""
    shares = (odds - 30 * (weights == 0)).softmax(dim=-2)
    return -(((shares * targets).sum(dim=-2) + 1e-4).log() * weights.amax(dim=-2)).mean()


def answering_cases(asked: Asked, listed: Shortlist, model: Model) -> Iterator[Cases]:
    """Whether the best passage is of the decision, and whether it states the choice.

    A wrong answer to a sound question counts less than an answer to an unanswerable one.
    """
    if listed.places:
        entries, signals = listed.ranked(model)
        worth = merit(asked, entries[0].match, entries[0].row)
        weights = np.array(
            [
                1 if worth else 0.3 if asked.decision else 1.4 if asked.one.labels.invented else 2,
                1 if asked.decision else 0.3,
            ]
        )
        share = 0.5 if asked.one.labels.invented else 1
        yield Cases.of(asked.one.fold, signals, np.array([[worth > 0, worth >= 0.5]]), weights * share)
