"""Choosing the facts and passages to recall, within a budget."""

from collections.abc import Iterator, Sequence

import numpy as np

from sessionmem.derive.facts import Belief
from sessionmem.indexes.memory import FACT
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.memory.facts import current_words
from sessionmem.memory.history import Scores, Seen
from sessionmem.memory.page import Line, Page
from sessionmem.memory.scoring import best_rows, in_context, matches
from sessionmem.text.passages import passage as best_part
from sessionmem.text.words import terms

_WEAKEST_FACT = 0.4  # as a share of the best score among facts and messages
_WEAKEST_PASSAGE = 0.3
_LEFT_OUT = 0.5  # what the score of a passage that is left out counts for, as the best
_SURE_FACTS = 3
_PROFILE_SHARE = 0.3  # of a search's budget, beyond which the profile waits for the facts that match
_FACTS_SHARE = 0.5  # of the budget, beyond which facts wait for the passages
_MOST_CANDIDATES = 200
_SMALLEST_LINE = 16  # tokens
_SHORTEST_PART = 60  # characters


class Prompt:
    """What the model is given anyway: some texts, or else all of one conversation."""

    def __init__(self, seen: Seen, session: str, texts: Sequence[str] | None) -> None:
        history = seen.history
        self._session, self._text = "" if texts is not None else session, "\0".join(texts or ())
        here = history.in_session(self._session) & seen.visible if self._session else np.zeros_like(seen.visible)
        self.rows = np.isin(history.columns["key"], history.columns["key"][here]) if here.any() else here
        """The entries of that conversation, and those with the same words."""

    def holds(self, line: Line) -> bool:
        if not line.belief:
            return bool(self.rows[line.row]) or line.entry.text in self._text
        latest = line.belief.latest
        if latest.source == "application":
            return latest.text in self._text
        return bool(self.rows[line.row]) or all(quote in self._text for _, quote in latest.quotes)


def search(seen: Seen, prompt: Prompt, query: str, budget: int, model: Embedder | None, standing: bool) -> Page:
    scores, page = matches(seen, query, model), Page(budget)
    always = [line for line in _always(seen) if not prompt.holds(line)] if standing else []
    facts = [line for line in _facts(seen, scores) if not prompt.holds(line)]
    _add_facts(page, always, _PROFILE_SHARE)
    _add_facts(page, facts, _FACTS_SHARE + _PROFILE_SHARE * bool(always))
    for line in _passages(seen, prompt, scores, query, [line.belief for line in page.lines if line.belief]):
        if budget - page.spent < _SMALLEST_LINE:
            break
        _add_passage(page, line, query)
    _add_facts(page, [*always, *facts], 1)
    return page


def profile(seen: Seen, prompt: Prompt, budget: int) -> Page:
    page = Page(budget)
    _add_facts(page, [line for line in _always(seen) if not prompt.holds(line)], 1)
    return page


def _add_facts(page: Page, lines: Sequence[Line], share: float) -> None:
    for number, line in enumerate(lines):
        if (number and page.spent > page.budget * share) or page.budget - page.spent < _SMALLEST_LINE:
            break
        page.add({line: ()})


def _add_passage(page: Page, line: Line, query: str) -> None:
    """The best passage is cut down if it does not fit. Any other is passed over."""
    length = len(line.text)
    while not page.add({line._replace(text=best_part(line.text, query, length)): ()}):
        length = length * 3 // 4
        if length < _SHORTEST_PART or any(not each.belief for each in page.lines):
            return


def _always(seen: Seen) -> list[Line]:
    """The facts that matter whatever the topic, the most important first."""
    current = (belief for belief in reversed(seen.beliefs.all) if not belief.successor)
    found = [
        belief for belief in current if belief.latest.claim.is_instruction or belief.latest.claim.kind == "constraint"
    ]
    found.sort(key=lambda belief: (belief.latest.claim.kind != "constraint", belief.latest.source != "user"))
    return [Line.of(seen, belief) for belief in found[:_MOST_CANDIDATES]]


def _facts(seen: Seen, scores: Scores) -> list[Line]:
    """Best first. A match with an old value counts for the value that replaced it."""
    found: dict[Belief, float] = {}
    for row in best_rows(seen, scores * seen.history.of_kind(FACT), _MOST_CANDIDATES):
        if belief := seen.belief(row):
            found.setdefault(belief.head, float(scores[row]))
    # An earlier wording of the question can outscore every answer, so the best facts are measured by each other.
    best_fact, best = max(found.values(), default=0), scores.max(initial=0)
    return [
        Line.of(seen, belief)
        for number, (belief, score) in enumerate(found.items())
        if score >= _WEAKEST_FACT * (best_fact if number < _SURE_FACTS else best)
    ]


def _passages(seen: Seen, prompt: Prompt, own: Scores, query: str, shown: Sequence[Belief]) -> Iterator[Line]:
    """Best first, without the words of the facts that are `shown` or outdated."""
    entries, is_fact, wanted = seen.history.entries, seen.history.of_kind(FACT), set(terms(query))
    rests = {row: current_words(seen, row, shown) for row in best_rows(seen, own * ~is_fact, _MOST_CANDIDATES)}
    matching = own.copy()  # less those that matched only through words which are cut out
    matching[[row for row, rest in rests.items() if rest != entries[row].text and wanted.isdisjoint(terms(rest))]] = 0
    scores = in_context(seen, matching) * ~prompt.rows
    found = (Line(row, entries[row], entries[row].text) for row in best_rows(seen, scores, _MOST_CANDIDATES))
    best = max(_LEFT_OUT * own.max(initial=0), own[is_fact].max(initial=0))
    keys = set()
    for line in found:
        if prompt.holds(line) or line.text == query.strip() or line.entry.key in keys:
            continue
        best = max(best, scores[line.row])
        if scores[line.row] < _WEAKEST_PASSAGE * best:
            return
        keys.add(line.entry.key)
        rest = rests.get(line.row) or current_words(seen, line.row, shown)
        if len(terms(rest.replace(ERASED_TEXT, ""))) > (rest != line.text):
            yield line._replace(text=rest)
