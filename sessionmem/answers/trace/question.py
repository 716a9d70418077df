"""A question: what it asks after and takes for granted, its words, and how much of them a text holds."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from math import ceil

from sessionmem.answers.search.ranked import Rarity
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.records import LinkedDecision
from sessionmem.text import prose, words
from sessionmem.text.passages import Term, query_terms
from sessionmem.text.synonyms import synonyms

_FRAME = cues.Cue(
    r"""reasons?(?: for| behind)?|rationale|decid\w+|decisions?|cho(?:o?se|osing|sen|ice)|pick(?:ed)?|settled? on
    (?:go|went|going) with|end(?:ed)? up|(?:did|do) we land|consider(?:ed|ing)?|happened to|came? of|come up|ever
    the (?:plan|idea)|us(?:e[sd]?|ing)|instead|rather|anymore|still(?: (?:hold|so|true|the case))?|deal(?:t)? with
    (?<=we )(?:first|fix|solve|stop|look at)|\w+n't|por qué|cómo|cuál|qué|\w{2,}[aei]mos|sobre|não|kein\w*
    avons|a-t-on|^comment|choisi|sont|elles?|ils?|wegen|gemacht|benutzen|werden|wieso|weshalb|perché
    почему|зачем|as well""",
    "为什么|為什麼|なぜ|どうして",
)
# Words that an asker supplies to make a sentence. A small archive cannot tell that they are common.
_LIGHT = frozenset(
    words.terms(
        """add allow always anyway around ask bring call change check come declare depend drop even every exist get give
        go handle happen hold ignore introduce keep know leave let like look make mean move need new old one people
        place project put quick really remove rid run say see seem set show start stay straight support switch take
        tell thing time try turn versus via vs want way whole without work"""
    )
)
_WHY = cues.Cue(
    r"why|(?:what(?:'s| is| was) the )?reason|how come|por ?qué|pourquoi|warum|wieso|weshalb|perché|почему|зачем",
    ".*(?:为什么|なぜ|どうして)",
)
_AN_IDEA = cues.Cue(
    r"""^why (?:\w+n'?t|not|no|(?:do|did|are|is) we not)|consider(?:ed)?|ever|happened to|came? of|come up
    (?:did|do) we land|^did we|^do we|por ?qué no|warum (?:\w+ ){1,3}(?:kein\w*|nicht)|pourquoi (?:pas|n)|почему не""",
    "为什么不|为什么没",
)
_A_DEED = cues.Cue(
    r"(?:how|what) did|how (?:do|does|is|are)(?! we going)|qué hicimos|cómo|comment|wie|was haben wir|как", "怎么|如何"
)
_A_PLAN = cues.Cue(r"the plan|going to|will we|el plan|o plano|der plan|le plan", "计划")
_CONTRAST = cues.Cue("instead of|rather than|as opposed to|and not")
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])(?<![.?!] )([A-Z][\w+#]+|[a-z]+[A-Z_]\w*|\d+(?:\.\d+){2})")
_NUMBERS = dict(zip(map(str, range(2, 11)), words.terms("two three four five six seven eight nine ten"), strict=True))
_NUMBERS |= {word: digits for digits, word in _NUMBERS.items()}
_KINDRED = 0.7  # the credit for a word that only begins alike, as inflected forms do in a language with no stemmer
_LIGHTNESS = 0.3
_SHORTEST_ROOT = 5
_REPEATED = 0.8
_ENDS = r"(?= (?:from|for|in|on|and|but|when|after|before|instead|rather|as|if|so|at|over)\b|[,?]|$)"
_WE = r"why (?:did|have) \w+ (?:decide to |end up )?"
_DROPPED = re.compile(
    rf"{_WE}(?:remov|drop|delet|disabl|abandon|ditch|(?:stop|stopped) using|(?:get|got) rid of|turn(?:ed)? off)\w* "
    rf"(.+?){_ENDS}|why (?:was|were) (.+?) (?:removed|dropped|deleted|disabled|abandoned|turned off)\b"
)
_SWITCHED = re.compile(rf"{_WE}(?:(?:switch|mov|migrat|renam)\w* (?:.*? )?to|replac\w+ .*? (?:with|by)) (.+?){_ENDS}")
_DROPS = cues.Cue(
    r"""remov\w+|drop\w*|delet\w+|disabl\w+|strip\w*|stop\w*|off|out|gone|rid|without|no|not|\w+n't|skip\w*|unused
    unnecessary|redundant|dead|obsolete|replac\w+|revert\w*"""
)
_SWITCHES = cues.Cue(
    r"switch\w*|mov(?:e[sd]?|ing)|migrat\w+|renam\w+|replac\w+|swap\w*|port(?:ed|ing)?|now (?:us|run)\w+"
)
_NAMED = 0.5  # the share of the thing's words that name it
_NEAR = 50  # characters between the word for the act and the thing


class Question:
    """`rarities` are those of the question's words in the archive."""

    def __init__(self, question: str, rarities: Sequence[Rarity]) -> None:
        self.text = question
        self.terms = query_terms(" ".join(words.words(_unframed(question))) or question)
        rarity = {words.stem(one.word): one.weight for one in rarities}
        least = min(rarity.values(), default=1.0)
        weights = [rarity.get(term.stem, least) * (_LIGHTNESS if term.stem in _LIGHT else 1) for term in self.terms]
        self._unknown = {words.stem(one.word) for one in rarities if not one.events}
        self._shares = [weight / (sum(weights) or 1) for weight in weights]
        self.asks_why = bool(_WHY.opens(question))
        self.asks_after_idea = bool(_AN_IDEA.search(question))
        self.asks_after_deed = bool(_A_DEED.opens(question))
        self.asks_after_plan = bool(_A_PLAN.search(question))
        self.asks_after_return = bool(cues.UNDO.search(question))
        shouted = question.isupper() or question.istitle()
        # In "why X rather than Y", Y may be the asker's own idea, unless two named things are being compared.
        claim = question[: contrast.start()] if (contrast := _CONTRAST.search(question)) else question
        names = [m[1] or m[2] for m in _NAME.finditer(question) if m[1] or m.start() > 1]
        self.names = names if not shouted and any(name in claim for name in names) else []
        self._claimed = prose.topic(claim)
        self._roots = tuple(term.stem[:_SHORTEST_ROOT] for term in self.terms)
        self._held, self._topic = cache(self._credits_of), cache(self._topic_of)
        akin = [word for term in self.terms for word in (term.word, _NUMBERS.get(term.stem), *synonyms(term.word))]
        beginnings = {root[:_SHORTEST_ROOT] for word in filter(None, akin) for root in words.roots(word)}
        self._may_hold = re.compile("|".join([*map(re.escape, beginnings), r"[^ -~]"])).search

    def coverage(self, *texts: str) -> float:
        """The share of the question that the texts hold, each word weighted by its rarity."""
        return sum(share * credit for share, credit in zip(self._shares, self._credits(texts), strict=True))

    def lacking(self, *texts: str) -> dict[str, float]:
        """The question's words of substance that the texts hold in no form or synonym, each with its share."""
        held = frozenset().union(*map(self._topic, texts))
        return {
            term.word: share
            for term, share, credit in zip(self.terms, self._shares, self._credits(texts), strict=True)
            if not credit
            and term.stem in self._claimed - _LIGHT
            and held.isdisjoint(map(words.stem, synonyms(term.word)))
        }

    def gap(self, *texts: str) -> float:
        """The weight of the rarest word that the texts lack, where that of the question's rarest is 1."""
        return max(self.lacking(*texts).values(), default=0) / (max(self._shares, default=0) or 1)

    def unknown(self, *texts: str) -> float:
        """The share of the question that the texts lack, and all the archive too."""
        return sum(share for word, share in self.lacking(*texts).items() if words.stem(word) in self._unknown)

    def without_lacking(self, *texts: str) -> str:
        """The question without the words that the texts lack."""
        lacking = self.lacking(*texts)
        return re.sub(r"[^\W_]+", lambda word: "" if words.fold(word[0]) in lacking else word[0], self.text)

    def lacking_names(self, *texts: str) -> list[str]:
        """Its proper names and identifiers that the texts do not hold. No paraphrase stands in for those."""
        whole = words.fold(" ".join(texts))
        missing = [name for name in self.names if words.fold(name).removesuffix("s") not in whole]
        return [
            name for name in missing if not ("_" in name or " " in name) or not prose.topic(name) <= prose.topic(whole)
        ]

    def is_repeated_by(self, text: str) -> bool:
        """Whether a message is this question, asked before."""
        if not (phrasing.is_question(text) and (_WHY.search(text) or cues.fold(self.text[:-1]) in cues.fold(text))):
            return False
        return self.coverage(text) >= _REPEATED and len(prose.topic(_unframed(text))) <= 1.5 * len(self.terms) + 2

    def _credits(self, texts: Sequence[str]) -> list[float]:
        """For each of the question's words, how far any of the texts holds it."""
        return list(map(max, zip([0.0] * len(self.terms), *map(self._held, texts), strict=True)))

    def _topic_of(self, text: str) -> frozenset[str]:
        """The stems of those words that may be the question's or their synonyms. Stemming all would be slow."""
        tokens = text[: prose.LONGEST_MESSAGE].split()
        return prose.topic(" ".join(token for token in tokens if self._may_hold(token.lower())))

    def _credits_of(self, text: str) -> list[float]:
        held = self._topic(text)
        held |= {_NUMBERS[word] for word in held & _NUMBERS.keys()}
        alike = [word for word in held if word.startswith(self._roots)]
        return [1.0 if term.stem in held else _KINDRED * _has_kin(term, alike) for term in self.terms]


def substance(text: str) -> frozenset[str]:
    """The stems of a part of a question, without those that an asker supplies."""
    return prose.topic(text) - _LIGHT


def _unframed(question: str) -> str:
    """The question without the words that only make it a question about a decision."""
    for match in reversed(_FRAME.every(question)):
        question = f"{question[: match.start()]} {question[match.end() :]}"
    return question if words.terms(question) else ""


def _has_kin(term: Term, held: Sequence[str]) -> bool:
    if not held or len(term.stem) < _SHORTEST_ROOT:
        return False
    alike = (word for word in held if word.startswith(term.stem[:_SHORTEST_ROOT]))
    return any(word.startswith(term.stem[: ceil(0.7 * min(len(word), len(term.stem)))]) for word in alike)


def shows_premise(question: str, decision: LinkedDecision, talk: Sequence[str]) -> bool:
    """Whether the decision shows the act that an English question says took place. True if it names no such act."""
    asked = question.lower().strip()
    texts = [*talk, *(commit.subject for commit in decision.commits)]
    if (match := _DROPPED.match(asked)) and (thing := substance(match[1] or match[2])):
        return _drops(decision, thing) or _tells(texts, thing, _DROPS, cues.GIVE_UP, cues.UNDO)
    if (match := _SWITCHED.match(asked)) and (thing := substance(match[1])):
        return _adopts(decision, thing) or _tells(texts, thing, _SWITCHES, cues.CHOOSE)
    return True


def _drops(decision: LinkedDecision, thing: frozenset[str]) -> bool:
    if decision.choice.rule in ("veto", "withdrawal") or decision.withdrawal or decision.abandoned:
        return True
    passed_over = (quote.text for quote in (*decision.choice.alternatives, *decision.attempts))
    deleted = (edit.path for edit in decision.edits if edit.change == "delete")
    added, removed = _lines(decision)
    return _names(prose.topic(" ".join([*passed_over, *deleted])) | (removed - added), thing)


def _adopts(decision: LinkedDecision, thing: frozenset[str]) -> bool:
    choice = decision.choice
    added, removed = _lines(decision)
    chosen = choice.rule in ("pick", "acceptance", "instruction") or (decision.extracted and choice.alternatives)
    if chosen and _names(prose.topic(f"{choice.text} {choice.made.text}"), thing):
        return True
    return decision.extracted and bool(removed) and thing <= added - removed


def _lines(decision: LinkedDecision) -> tuple[frozenset[str], frozenset[str]]:
    """The words of the lines that the decision added, and of those that it removed."""
    return (
        frozenset().union(*(prose.topic(" ".join(edit.added)) for edit in decision.core)),
        frozenset().union(*(prose.topic(" ".join(edit.removed)) for edit in decision.core)),
    )


def _tells(texts: Iterable[str], thing: frozenset[str], *acts: cues.Cue) -> bool:
    """Whether a sentence names the thing close to a word for the act."""
    return any(
        _names(prose.topic(sentence[max(act.start() - _NEAR, 0) : act.end() + _NEAR]), thing)
        for text in texts
        for sentence in prose.sentences(text)
        for cue in acts
        for act in cue.every(sentence)
        if not cues.INSTEAD_OF.opens(act[0])  # It has a thing on either side, and the alternatives tell which.
    )


def _names(held: frozenset[str], thing: frozenset[str]) -> bool:
    return len(held & thing) > _NAMED * len(thing) or (len(thing) > 3 and len(held & thing) >= 2)
