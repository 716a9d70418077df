"""How well each passage of a stretch fits a question: what the networks that answer are given."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from sessionmem.answers.search.ranked import Ranked, Rarity
from sessionmem.derive.dialogue import phrasing
from sessionmem.derive.reader import Stretch
from sessionmem.derive.reader.network import Array, Model, Signals
from sessionmem.derive.reader.sheet import Sheet, ends, group_max, shifted
from sessionmem.text import prose, words
from sessionmem.text.synonyms import synonyms

_MOST_TERMS = 40
_TELLING = 0.35  # the chance that an answer repeats a word, from which its absence is worth a mention
_ROOT = 5  # letters that two forms of a word share in a language with no stemmer
_KINDRED, _SYNONYM = 0.7, 0.4  # the credit for such a form, and for a synonym
_CONTRAST = re.compile(r"\b(?:instead of|rather than|as opposed to|and not|not just)\b|, not\b", re.I)
_NEGATION = re.compile(rf"\b(?:{words.NEGATION}|without)\b", re.I)
_NAME = re.compile(r"(?<=\w )[A-Z][\w+#]+|\b\w*(?:[a-z][A-Z]|\d|\w[_./]\w)\w*")


class Question:
    """Its terms, each with a share of the whole: by its rarity, and by how often an answer repeats such a word."""

    def __init__(self, text: str, rarities: Sequence[Rarity], model: Model) -> None:
        self.text = text
        written = {words.stem(word): word for word in words.words(text) if word not in words.STOPWORDS}
        self.terms = list(written)[:_MOST_TERMS] or [""]
        self.words = [written.get(term, "") for term in self.terms]
        self.typed = {words.fold(word): word for word in re.findall(r"\w+", words.composed(text))}
        known = {words.stem(one.word): one for one in rarities}
        usual = float(np.mean([one.weight for one in rarities] or [1]))
        rarity = np.array([known[term].weight if term in known else usual for term in self.terms])
        self.telling = model.telling(self.terms)
        self.shares = _shares(rarity * self.telling)
        self.unknown = np.array([term in known and not known[term].events for term in self.terms])
        # In "why X rather than Y", Y may be the asker's own idea.
        self.claimed = self._among(_CONTRAST.split(text)[0])
        self.names = self._among("" if text.istitle() or text.isupper() else " ".join(_NAME.findall(text)))
        self.names_a_stranger = bool((self.names & self.unknown & self.claimed).any())
        """Whether it asks about a named thing that the whole archive lacks. No paraphrase stands in for a name."""
        self.pairs = set(pairwise(prose.terms(text)))
        self.denies = bool(_NEGATION.search(_CONTRAST.split(text)[0]))

    def is_repeated_by(self, text: str) -> bool:
        """Whether a text is this question, asked before."""
        terms = prose.topic(text)
        return phrasing.is_question(text) and len(terms ^ set(self.terms)) <= len(terms) // 4

    def _among(self, text: str) -> Array:
        return np.isin(self.terms, list(prose.topic(text)))

    def credits(self, texts: Sequence[Collection[str]]) -> Array:
        """For each text, given by its terms, and each of the question's terms, how far the one holds the other."""
        roots = {term[:_ROOT]: column for column, term in enumerate(self.terms) if len(term) >= _ROOT}
        worth = {words.stem(other): (n, _SYNONYM) for n, word in enumerate(self.words) for other in synonyms(word)}
        worth |= {term: (roots[term[:_ROOT]], _KINDRED) for term in set().union(*texts) if term[:_ROOT] in roots}
        worth |= {term: (column, 1.0) for column, term in enumerate(self.terms)}
        held = np.zeros((len(texts), len(self.terms)), np.float32)
        for row, terms in enumerate(texts):
            for column, credit in sorted(worth[term] for term in worth.keys() & terms):
                held[row, column] = credit
        return held


class Match:
    """One stretch, held against a question and the hits that search gave for it."""

    def __init__(self, question: Question, stretch: Stretch, sheet: Sheet, hits: Sequence[Ranked]) -> None:
        self.question, self.stretch, self.sheet = question, stretch, sheet
        self.held = held = question.credits([passage.terms for passage in sheet.passages])
        self.local = _shares(question.telling * np.log((sheet.size + 20) / ((held >= _KINDRED).sum(axis=0) + 1)))
        self.cover = held @ question.shares
        self.beside = np.maximum.reduce([held, held[sheet.lead], *(shifted(held, by, sheet.message) for by in (-1, 1))])
        self.found = self._found(hits)
        self.fit = (self.cover + held @ self.local + self.beside @ question.shares) / 3
        self.promise = self.fit + 0.2 * self.found[:, 0] + 0.4 * sheet.chance("choice") ** 0.5 * self.found[:, 1] ** 0.3
        """A rough score, by which the passages that are worth weighing are chosen."""

    def best_rows(self, limit: int) -> list[int]:
        """The most promising. A turn that asks the question and changes nothing can only repeat what is known."""
        sheet, (first, last) = self.sheet, ends(self.sheet.turn)
        idle = sheet.edits[np.minimum(last + 1, sheet.size - 1)] == sheet.edits[first]
        asking = np.flatnonzero(sheet.is_user & idle & (self.cover > 0.5)).tolist()
        repeats = [sheet.turn[row] for row in asking if self.question.is_repeated_by(sheet.passages[row].text)]
        rows = np.flatnonzero(~np.isin(sheet.turn, repeats))
        return list(map(int, rows[np.argsort(-self.promise[rows], kind="stable")[:limit]]))

    def lacking(self, row: int) -> tuple[str, ...]:
        """The question's telling words that are nowhere in a passage's turn."""
        question, held = self.question, self.held[self.sheet.turn == self.sheet.turn[row]].any(axis=0)
        lacking = np.array(question.words)[~held & question.claimed & (question.telling >= _TELLING)].tolist()
        return tuple(question.typed.get(word, word) for word in lacking)

    def _found(self, hits: Sequence[Ranked]) -> Array:
        """What search made of each passage's event, and of its turn."""
        sheet, own, near = self.sheet, np.zeros((self.sheet.size, 3)), np.zeros((self.sheet.size, 2))
        for rank, hit in reversed(list(enumerate(hits))):
            event = hit.event
            if event.session == self.stretch.session and sheet.event[0] <= event.id:
                strength = (1 + rank) ** -0.5, np.exp(4 * (hit.score - hits[0].score)), hit.similarity or 0
                own[sheet.event == event.id] = strength
                before = int(np.searchsorted(sheet.event, event.id, "right")) - 1
                near[before] = np.maximum(near[before], (strength[0], strength[0] * (event.kind == "edit")))
        turn, best = group_max(near, sheet.turn), np.full(sheet.size, near[:, 0].max())
        return np.column_stack([own[:, 0], turn[:, 0], own[:, 1:], turn[:, 1], best, group_max(own[:, 2], sheet.turn)])

    def signals(self, rows: Array) -> Signals:
        sheet, question, held = self.sheet, self.question, self.held
        shares = np.column_stack([question.shares, self.local])
        choice = sheet.chance("choice")
        group = sheet.group
        fellows = (group[rows, None] == group) & (group[rows, None] >= 0) | (rows[:, None] == sheet.row)
        alike = sheet.likeness(rows)
        nearby = np.exp(-np.abs(sheet.message[rows, None] - sheet.message) / 2)
        grouped, akin, around = (_most(weights, held) for weights in (fellows, np.minimum(alike * 3, 1), nearby))
        whole = np.broadcast_to(held.max(axis=0), (len(rows), held.shape[1]))
        context = np.maximum.reduce([grouped, akin, self.beside[rows]])
        scopes = [
            held[rows],
            self.beside[rows],
            group_max(held, sheet.paragraph)[rows],
            group_max(held, sheet.message)[rows],
        ]
        scopes += [group_max(held, sheet.turn)[rows], grouped, akin, around, context, whole]
        pull = np.exp(8 * (self.fit - self.fit.max()))
        pulls = np.column_stack([pull / pull.sum(), pull * choice / (pull @ choice)])
        passages = [sheet.passages[row] for row in rows]
        listed = np.array([*self.stretch.listed, 0])[group[rows]]
        paired = [len(question.pairs.intersection(pairwise(passage.terms))) for passage in passages]
        denies = np.array([bool(_NEGATION.search(passage.text)) for passage in passages])
        lacking = question.shares / question.shares.max() * question.claimed
        claimed, names = _shares(question.shares * question.claimed), question.shares * question.names
        return {
            "roles": sheet.roles[rows],
            "traits": sheet.traits[rows],
            "cover": np.column_stack([scope @ shares for scope in scopes]),
            "cover of the claim": np.column_stack([scope @ claimed for scope in (held[rows], context, whole)]),
            "cover of the contrast": held[rows] @ (question.shares * ~question.claimed),
            "worst gap": np.column_stack(
                [((1 - scope) * lacking).max(axis=1) for scope in (held[rows], context, around, whole)]
            ),
            "names lacking": np.column_stack([(1 - scope) @ names for scope in (context, whole)]),
            "terms held": np.log1p(np.column_stack([held[rows] @ question.telling, context @ question.telling])),
            "unknown": np.full(len(rows), question.shares @ (question.unknown & question.claimed)),
            "of the passage": held[rows].sum(axis=1) / [len(set(passage.terms)) + 2 for passage in passages],
            "pairs": np.column_stack([np.log1p(paired), np.array(paired) / (len(question.pairs) + 1)]),
            "behind the best": self.fit[rows] - self.fit.max(),
            "fit beside": np.column_stack([shifted(self.fit, by, sheet.message)[rows] for by in (-2, -1, 1, 2)]),
            "pull": np.column_stack([one @ pulls for one in (alike, fellows, nearby)] + [pulls[rows]]) ** 0.5,
            "group": np.column_stack(
                [listed, np.log(fellows @ choice + 0.01), choice[rows] / (fellows * choice).max(axis=1)]
            ),
            "denial": np.column_stack([denies, denies & question.denies, ~denies & question.denies]),
            "found": self.found[rows],
            "size": np.full(len(rows), np.log(sheet.size)),
        }


def _most(weights: Array, held: Array) -> Array:
    """For each row of weights and each term, the greatest weighted credit of any passage."""
    some = held.any(axis=1)
    return np.asarray((weights[:, some, None] * held[some]).max(axis=1, initial=0))


def _shares(weights: Array) -> Array:
    return np.asarray(weights / (weights.sum() or 1))
