"""Scoring a user's facts and passages for a query, choosing the best within a budget, and wording them for a prompt."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import groupby

from msgspec.structs import replace

from sessionmem.answers.recall import block, inert, tokens
from sessionmem.derive.facts import Belief, Statement, resolve
from sessionmem.indexes.memory import FACT, Entry, MemoryIndex
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.memory.exchanges import View
from sessionmem.memory.facts import repetitions, to_fact
from sessionmem.memory.results import Fact, Passage, Recall
from sessionmem.model import Scope
from sessionmem.store import Store
from sessionmem.text.passages import passage as best_part
from sessionmem.text.words import idf, terms

LABEL = "memory"
_FACTS_HEADING = "The user stated:"
_WEAKEST_FACT = 0.4  # as a share of the best score among facts and messages
_WEAKEST_PASSAGE = 0.3
_LEFT_OUT = 0.5  # what the score of a passage that is left out counts for, as the best
_SURE_FACTS = 3
_FACTS_SHARE = 0.5  # of the budget, beyond which facts wait for the passages
_MOST_CANDIDATES = 200
_SMALLEST_LINE = 16  # tokens
_SHORTEST_PART = 60  # characters
_REPLY_REACH = 6  # events after a statement that may still be the reply to it

_Quotes = Mapping[str, Sequence[str]]  # by ref

_K1, _B = 0.9, 0.4
_MOST_TERMS = 48
_MEANING = 0.4  # the share of a score that vectors give
_UNRELATED = 0.15  # a cosine that says nothing
_RELATED = 0.3  # the least cosine that makes an entry a match without a shared word
_TYPICAL_BEST = 0.45  # weak cosines are not stretched to fill the scale
_NEIGHBOURS = {-2: 0.15, -1: 0.3, 1: 0.45, 2: 0.25}  # how much of a score passes to the turn at this distance
_SESSION = 0.3  # how much of a conversation's best score passes to its other matches
_ACTION_WEIGHT = 0.6


def search(
    store: Store,
    index: MemoryIndex,
    view: View,
    query: str,
    budget: int,
    model: Embedder | None,
    held: Sequence[str] | None,
    standing: bool,
) -> Recall:
    """`held` are the texts that the prompt already has; None stands for the view's conversation."""
    entries = index.entries(view.scope, view.audiences)
    cosines = index.similarities(model, query, entries) if model and query.strip() else {}
    scores = _matches(index, view.scope, entries, query, cosines)
    finder = _Finder(index, view, entries, held)
    facts = finder.facts(scores, standing)

    page = _Page(budget)
    for belief in facts:
        if page.facts and page.spent > budget * _FACTS_SHARE:
            break
        page.add_fact(store, belief)
    for entry, text in finder.passages(scores, query, page.beliefs):
        if budget - page.spent < _SMALLEST_LINE:
            break
        page.add_passage(store, entry, text, query)
    for belief in facts:
        if belief not in page.beliefs and budget - page.spent >= _SMALLEST_LINE:
            page.add_fact(store, belief)
    return page.recall()


class _Finder:
    """The candidates for one query, less what is superseded or already in the prompt."""

    def __init__(self, index: MemoryIndex, view: View, entries: Sequence[Entry], held: Sequence[str] | None) -> None:
        self._index, self._scope = index, view.scope
        self._entries = {entry.id: entry for entry in entries}
        self._statements = index.statements(view.scope, view.audiences)
        self._beliefs = resolve(self._statements.values())
        self._session = view.session if held is None and view.session else None
        if held is None:
            held = list(index.texts(view.scope, [e.id for e in entries if e.session == self._session]).values())
        self._held = "\0".join(held)
        here = (entry for entry in entries if entry.kind == FACT and entry.session == self._session)
        self._said_here = {self._statements[entry.id].id for entry in here}
        self._outdated = [statement for belief in self._beliefs if belief.successor for statement in belief.statements]
        self._outdated_by_ref: defaultdict[str | None, list[Statement]] = defaultdict(list)
        for statement in self._outdated:
            self._outdated_by_ref[statement.ref].append(statement)
        newest_first = sorted(self._outdated, key=lambda statement: statement.time or "", reverse=True)
        self._old_values = {statement.claim.value: statement for statement in newest_first}  # each as first stated
        self._passages = [entry for entry in entries if entry.kind != FACT]
        self._turns = {(entry.session, entry.position): entry for entry in self._passages}

    def facts(self, scores: Mapping[int, float], standing: bool) -> list[Belief]:
        """Best first. A match with an old value counts for the value that replaced it."""
        by_id = {statement.id: scores.get(entry, 0.0) for entry, statement in self._statements.items()}
        found: defaultdict[Belief, float] = defaultdict(float)
        for belief in self._beliefs:
            found[belief.head] = max(found[belief.head], *(by_id[statement.id] for statement in belief.statements))
        ranked = sorted((belief for belief in found if found[belief]), key=lambda belief: -found[belief])
        # An earlier wording of the question can outscore every answer, so the best facts are measured by each other.
        near_best = [belief for belief in ranked[:_SURE_FACTS] if found[belief] >= _WEAKEST_FACT * found[ranked[0]]]
        floor = _WEAKEST_FACT * max(scores.values(), default=0.0)
        always = [belief for belief in reversed(found) if standing and belief.latest.claim.is_instruction]
        chosen = dict.fromkeys([*always, *near_best, *(belief for belief in ranked if found[belief] >= floor)])
        return [belief for belief in chosen if not self._holds(belief)]

    def passages(self, own: Mapping[int, float], query: str, shown: Sequence[Belief]) -> Iterator[tuple[Entry, str]]:
        """Best first, without the words of the facts that are `shown` or outdated."""
        quotes = _quotes([*self._outdated, *(said for belief in shown for said in belief.statements)])
        scores = _in_context(self._passages, self._still_matching(own, query, quotes))
        found = [entry for number in scores if (entry := self._entries[number]).session != self._session]
        found = nlargest(_MOST_CANDIDATES, found, key=lambda entry: (scores[entry.id], entry.time))
        texts = self._index.texts(self._scope, [entry.id for entry in found])
        found = [entry for entry in found if texts[entry.id] not in self._held and texts[entry.id] != query.strip()]
        best = max([_LEFT_OUT * max(own.values(), default=0.0), *(scores[entry.id] for entry in found[:1])])
        best = max([best, *(own.get(entry, 0.0) for entry in self._statements)])
        seen = set()
        for entry in found:
            if scores[entry.id] >= _WEAKEST_PASSAGE * best and entry.key not in seen:
                seen.add(entry.key)
                rest = self._rest(entry, texts[entry.id], quotes)
                if len(terms(rest.replace(ERASED_TEXT, ""))) > (rest != texts[entry.id]):
                    yield entry, rest

    def _still_matching(self, own: Mapping[int, float], query: str, quotes: _Quotes) -> dict[int, float]:
        """The passages' scores, less those that matched only through words which will be cut out."""
        scores = {entry.id: own[entry.id] for entry in self._passages if entry.id in own}
        best = nlargest(_MOST_CANDIDATES, scores, key=scores.__getitem__) if quotes else []
        wanted = set(terms(query))
        for number, text in self._index.texts(self._scope, best).items():
            rest = self._rest(self._entries[number], text, quotes)
            if rest != text and wanted.isdisjoint(terms(rest)):
                del scores[number]
        return scores

    def _rest(self, entry: Entry, text: str, quotes: _Quotes) -> str:
        return _without(text, [*quotes.get(entry.ref, ()), *self._repeated(entry, text)])

    def _holds(self, belief: Belief) -> bool:
        said_here = any(statement.id in self._said_here for statement in belief.statements)
        return said_here or all(quote in self._held for _, quote in belief.latest.quotes)

    def _repeated(self, entry: Entry, text: str) -> list[str]:
        """The sentences in which an assistant or a tool said an outdated value back."""
        if entry.kind == "user" or not self._outdated:
            return []
        before = (self._turns.get((entry.session, entry.position - back)) for back in range(1, _REPLY_REACH + 1))
        request = next((turn.ref for turn in before if turn and turn.kind == "user"), None)
        answered = self._outdated_by_ref[request]
        earlier = [statement for statement in self._old_values.values() if (statement.time or "") <= entry.time]
        return [*repetitions(text, answered, is_reply=True), *repetitions(text, earlier, is_reply=False)]


def _quotes(statements: Sequence[Statement]) -> _Quotes:
    quotes = defaultdict(list)
    for statement in statements:
        for ref, quote in statement.quotes:
            quotes[ref].append(quote)
    return quotes


def _without(text: str, cuts: Sequence[str]) -> str:
    for cut in cuts:
        text = text.replace(cut, "…")
    return re.sub(r"…(?:[\s.,!]*…)*[.,!]*", "…", text) if cuts else text


class _Page:
    """The block as it fills. Each item is one line, so no text can pose as another item."""

    def __init__(self, budget: int) -> None:
        self.beliefs: list[Belief] = []
        self.facts: list[Fact] = []
        self.spent = tokens(block(LABEL, ""))
        self._budget = budget
        self._passages: list[tuple[Entry, Passage]] = []

    def add_fact(self, store: Store, belief: Belief) -> None:
        fact = to_fact(store, belief)
        if self._afford(_fact_line(fact), "" if self.facts else _FACTS_HEADING):
            self.beliefs.append(belief)
            self.facts.append(fact)

    def add_passage(self, store: Store, entry: Entry, text: str, query: str) -> None:
        """The best passage is cut down if it does not fit. Any other is passed over."""
        is_new = all(_sitting(entry) != _sitting(other) for other, _ in self._passages)
        heading, length = _heading(entry) if is_new else "", len(text)
        while not self._afford(_passage_line(entry.kind, entry.ref, part := best_part(text, query, length)), heading):
            length = length * 3 // 4
            if self._passages or length < _SHORTEST_PART:
                return
        if event := store.event(entry.ref):
            found = Passage(id=event.ref, kind=event.kind, text=part, time=event.time, evidence=(event.cite(part),))
            self._passages.append((entry, found))

    def recall(self) -> Recall:
        while self.facts or self._passages:
            text = block(LABEL, "\n".join(self._lines()))
            recall = Recall(items=(*self.facts, *(found for _, found in self._passages)), text=text)
            if (cost := tokens(text)) <= self._budget:
                return replace(recall, tokens=cost)
            (self._passages or self.facts).pop()
        return Recall()

    def _afford(self, line: str, heading: str) -> bool:
        cost = tokens(inert(f"{heading}\n{line}\n".lstrip()))
        if self.spent + cost > self._budget:
            return False
        self.spent += cost
        return True

    def _lines(self) -> Iterator[str]:
        if self.facts:
            yield _FACTS_HEADING
            yield from map(_fact_line, self.facts)
        ordered = sorted(self._passages, key=lambda pair: (_sitting(pair[0]), pair[0].position, pair[0].id))
        for _, group in groupby(ordered, key=lambda pair: _sitting(pair[0])):
            for number, (entry, found) in enumerate(group):
                if not number:
                    yield _heading(entry)
                yield _passage_line(found.kind, found.id, found.text)


def _sitting(entry: Entry) -> tuple[str, str]:
    return entry.time[:10], entry.session


def _heading(entry: Entry) -> str:
    return f"Conversation of {entry.time[:10]}:" if entry.time else "Conversation:"


def _fact_line(fact: Fact) -> str:
    source = f"{fact.id}, {fact.time[:10]}" if fact.time else fact.id
    return f"- {' '.join(fact.text.split())} [{source}]"


def _passage_line(kind: str, ref: str, text: str) -> str:
    return f"- {kind}: {' '.join(text.split())} [{ref}]"


def _matches(
    index: MemoryIndex, scope: Scope, entries: Sequence[Entry], query: str, cosines: Mapping[int, float]
) -> dict[int, float]:
    """A score for each entry that matches by words or meaning. Only what the asker may see enters the statistics."""
    lexical = _bm25(index, scope, entries, query)
    if not lexical and max(cosines.values(), default=0) < _RELATED:
        return {}
    best_lexical = max(lexical.values(), default=1.0)
    spread = max(_TYPICAL_BEST, *cosines.values(), 0) - _UNRELATED
    own = {}
    for entry in entries:
        words, cosine = lexical.get(entry.id, 0.0) / best_lexical, cosines.get(entry.id)
        if cosine is None:
            score = words
        elif words or cosine >= _RELATED:
            score = (1 - _MEANING) * words + _MEANING * max(cosine - _UNRELATED, 0) / spread
        else:
            continue
        if score:
            own[entry.id] = score if entry.kind in (FACT, "user", "assistant") else score * _ACTION_WEIGHT
    return own


def _bm25(index: MemoryIndex, scope: Scope, entries: Sequence[Entry], query: str) -> dict[int, float]:
    lengths = {entry.id: entry.length for entry in entries}
    average = max(sum(lengths.values()) / max(len(lengths), 1), 1)
    scores: defaultdict[int, float] = defaultdict(float)
    for term in list(dict.fromkeys(terms(query)))[-_MOST_TERMS:]:
        found = [(entry, count) for entry, count in index.postings(scope, term) if entry in lengths]
        rarity = idf(len(found), len(lengths) - len(found))
        for entry, count in found:
            scores[entry] += rarity * count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * lengths[entry] / average))
    return scores


def _in_context(passages: Sequence[Entry], own: Mapping[int, float]) -> dict[int, float]:
    """An answer seldom repeats its question's words, so a passage gains from those around it."""
    borrowed: defaultdict[int, float] = defaultdict(float)
    best: defaultdict[str, float] = defaultdict(float)
    for place, passage in enumerate(passages):
        if score := own.get(passage.id):
            best[passage.session] = max(best[passage.session], score)
            for distance, share in _NEIGHBOURS.items():
                if 0 <= place + distance < len(passages) and passages[place + distance].session == passage.session:
                    neighbour = passages[place + distance].id
                    borrowed[neighbour] = max(borrowed[neighbour], share * score)
    return {
        passage.id: own.get(passage.id, 0.0) + borrowed[passage.id] + _SESSION * best[passage.session]
        for passage in passages
        if passage.id in own or passage.id in borrowed
    }
