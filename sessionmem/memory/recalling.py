"""Choosing the facts and passages to recall, within a budget."""

from collections.abc import Iterator, Sequence

import numpy as np

from sessionmem.derive.facts import Belief
from sessionmem.indexes.memory import FACT
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.memory.facts import current_words, has_words
from sessionmem.memory.filling import Filling
from sessionmem.memory.history import Scores, Seen
from sessionmem.memory.page import Line, Page
from sessionmem.memory.scoring import best_rows, called_for, coverage, in_context, matches
from sessionmem.text.words import terms

_WEAKEST_FACT = 0.6  # as a share of the best score among facts and messages
_WEAKEST_SURE_FACT = 0.5
_WEAKEST_PASSAGE = 0.3
_LEFT_OUT = 0.5  # what the score of a passage that is left out counts for, as the best
_SURE_FACTS = 3
_WEAKEST_CALL, _SURE_CALL = 0.002, 0.25  # how much a subject is called for, to come last and to come among the first
_FEW_WORDS = 0.34  # as a share of the query's
_MOST_CALLED = 12
_PROFILE_SHARE = 0.3  # of a search's budget, beyond which the profile waits for the facts that match
_UNASKED = 0.01  # the chance that the profile's later words need, since they are in every prompt
_FACTS_SHARE = 0.5  # of the budget, beyond which facts wait for the passages
_MOST_CANDIDATES = 200
_MOST_CHECKED = 20  # passages, for whether they match only through words that are cut out


class Prompt:
    """What the model is given anyway: some texts, or else all of one conversation."""

    def __init__(self, seen: Seen, session: str, texts: Sequence[str] | None) -> None:
        history, self._entries = seen.history, seen.history.entries
        self._session, self._text = "" if texts is not None else session, "\0".join(texts or ())
        here = history.in_session(self._session) & seen.visible if self._session else np.zeros_like(seen.visible)
        self.rows = np.isin(history.columns["key"], history.columns["key"][here]) if here.any() else here
        """The entries of that conversation, and those with the same words."""

    def holds(self, line: Line) -> bool:
        if not line.belief:
            return bool(self.rows[line.row]) or self._entries[line.row].text in self._text
        latest = line.belief.latest
        if latest.source == "application":
            return latest.text in self._text
        return bool(self.rows[line.row]) or all(quote in self._text for _, quote in latest.quotes)


def search(seen: Seen, prompt: Prompt, query: str, budget: int, model: Embedder | None, standing: bool) -> Page:
    scores, called, filling = matches(seen, query, model), called_for(seen, query), Filling(seen, budget)
    always = _always(seen, prompt) if standing else []
    facts = [line for line in _facts(seen, scores, called) if not prompt.holds(line)]
    needed = _lines(seen, prompt, called * (called >= _WEAKEST_CALL), _MOST_CALLED)
    surely_needed = _lines(seen, prompt, called * (called >= _SURE_CALL), _SURE_FACTS)
    if coverage(seen, query) <= _FEW_WORDS:  # Then the matches are likely to be chance.
        surely_needed = needed
    filling.add_best(always, _PROFILE_SHARE, _UNASKED)
    first = dict.fromkeys([*facts[:_SURE_FACTS], *surely_needed, *facts])
    filling.add_best(first, _FACTS_SHARE + _PROFILE_SHARE * bool(always))
    filling.add_passages(_passages(seen, prompt, scores, query, filling.beliefs), query)
    filling.add_rest([*always, *facts, *needed])
    return filling.page


def profile(seen: Seen, prompt: Prompt, budget: int) -> Page:
    filling = Filling(seen, budget)
    filling.add_best(_always(seen, prompt), 1, _UNASKED)
    return filling.page


def nearest(seen: Seen, query: str, model: Embedder | None) -> Belief | None:
    """The current fact that best answers a question."""
    called = called_for(seen, query)
    facts = _facts(seen, matches(seen, query, model), called) or _facts(seen, called * (called >= _SURE_CALL), called)
    return facts[0].belief if facts else None


def _always(seen: Seen, prompt: Prompt) -> list[Line]:
    return _lines(seen, prompt, seen.history.topics["standing"], _MOST_CANDIDATES)


def _lines(seen: Seen, prompt: Prompt, scores: Scores, limit: int) -> list[Line]:
    """The current facts and the passages that score, best first."""
    found: list[Line] = []
    for row in best_rows(seen, scores * seen.visible, _MOST_CANDIDATES):
        belief = seen.belief(row)
        if len(found) < limit and (belief or not seen.history.entries[row].statement):
            line = Line.of(seen, belief.head) if belief else Line(row, current_words(seen, row))
            if line not in found and not prompt.holds(line):
                found.append(line)
    return found


def _facts(seen: Seen, scores: Scores, called: Scores) -> list[Line]:
    """Best first. A match with an old value counts for the value that replaced it."""
    found: dict[Belief, float] = {}
    scores = scores * (1 + called)
    for row in best_rows(seen, scores * seen.history.of_kind(FACT), _MOST_CANDIDATES):
        if belief := seen.belief(row):
            found.setdefault(belief.head, float(scores[row]))
    # An earlier wording of the question can outscore every answer, so the best few facts need less.
    best = scores.max(initial=0)
    return [
        Line.of(seen, belief)
        for number, (belief, score) in enumerate(found.items())
        if score >= best * (_WEAKEST_SURE_FACT if number < _SURE_FACTS else _WEAKEST_FACT)
    ]


def _passages(seen: Seen, prompt: Prompt, own: Scores, query: str, shown: Sequence[Belief]) -> Iterator[Line]:
    """Best first, without outdated words. One that only states the facts which are `shown` is left out."""
    entries, is_fact, wanted = seen.history.entries, seen.history.of_kind(FACT), set(terms(query))
    rests = {row: current_words(seen, row, shown) for row in best_rows(seen, own * ~is_fact, _MOST_CHECKED)}
    void = [row for row, rest in rests.items() if rest != entries[row].text and wanted.isdisjoint(terms(rest))]
    scores = in_context(seen, query, own, void) * ~prompt.rows  # Those matched only through words that are cut out.
    found = (Line(row, entries[row].text) for row in best_rows(seen, scores, _MOST_CANDIDATES))
    best = max(_LEFT_OUT * own.max(initial=0), own[is_fact].max(initial=0))
    keys = set()
    for line in found:
        if prompt.holds(line) or line.text == query.strip() or entries[line.row].key in keys:
            continue
        best = max(best, scores[line.row])
        if scores[line.row] < _WEAKEST_PASSAGE * best:
            return
        keys.add(entries[line.row].key)
        if has_words(rests.get(line.row) or current_words(seen, line.row, shown)):
            yield Line(line.row, current_words(seen, line.row))
