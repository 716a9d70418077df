"""Which of the options on offer a reply takes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.dialogue.offers import Menu
from sessionmem.text import prose

_LONGEST_PICK = 60  # words; a longer reply that shares words with an option is not thereby choosing it
_SMALL_WORD = 3  # letters
_ORDINALS = (
    cues.Cue(
        "first|1st|former|primer[ao]?|primeir[ao]|premi[eè]re?|erste[sn]?|prim[ao]|перв\\w+", "第一|一つ目|最初の"
    ),
    cues.Cue("second|2nd|segund[ao]|deuxième|seconde|zweite[sn]?|second[ao]|втор\\w+", "第二|二つ目"),
    cues.Cue("third|3rd|tercer[ao]?|terceir[ao]|troisième|dritte[sn]?|terz[ao]|трет\\w+", "第三|三つ目"),
    cues.Cue("fourth|4th|cuart[ao]|quart[ao]|quatrième|vierte[sn]?|четверт\\w+", "第四|四つ目"),
)
_LAST = cues.Cue("last|latter|the later|últim[ao]|derni[eè]re?|letzte[sn]?|последн\\w+", "最后|后者|最後|後者")
_OTHER = cues.Cue(
    "the other|el otro|la otra|[oa] outr[oa]|l'autre|d(?:as|ie|er|en) anderen?|друг\\w+", "另一个|もう一つ"
)
_FRAME = cues.Cue(
    r"""let'?s|go(?:ing)?|with|for|do|try|take|pick|use|implement|the|one|option|approach|number|no\.
    idea|way|route|plan|i|i'?d|we|like|prefer|think|want|say|guess|more|is|it|it'?s|sounds|seems|looks
    better|best|fix|now|start|obviously|of|those|them|definitely|probably|la|el|lo|le|opción|opção|opzione
    vamos|con|com|de|haz|faz|prends?|on|part|sur|die|das|den|der|nimm|mach|wir|nehmen|variante|давай|вариант""",
    "方案|选|用|个|种|就|案|番目?|で|に|します|ください",
)
_AFTERTHOUGHT = re.compile(r" (?:but|because|since|with (?=\w{3,} \w)|and (?=\w{3})|pero|mais|aber) ?")
_DO = cues.Cue(r"(?:let'?s|^(?:ok\W+|yes\W+|yeah\W+)?) ?(?:do|try)")
_LABEL = re.compile(r"(?<![\w.'/-])(?:([1-9])\s*-\s*([1-9])|([1-9a-f]))(?![\w'%/-]|\.\d)")
_SETTING = re.compile(r"\W*(\w+): \w\W*")  # "version: 1", in pasted output
_NAMED_LABEL = re.compile(
    r"(?:\b(?:option|approach|number|opcion|opcao|variante|вариант) ?|方案|#|\()([1-9a-f])(?![a-z0-9])"
)


class Pick(NamedTuple):
    """The items of a menu that a reply takes, and the sentence that takes them."""

    menu: Menu
    chosen: tuple[int, ...]
    sentence: str


def picks(reply: str, offered: Sequence[Menu]) -> list[Pick]:
    """What a user's reply takes from each menu: by number, letter or position, or else by naming it."""
    said = [sentence for sentence in prose.sentences(reply)[:6] if not phrasing.is_question(sentence)]
    ranked = sorted(offered, key=lambda menu: (menu.lettered or menu.numbered, menu.explicit))[::-1]
    found = []
    for sentence in said[:3]:
        if placed := next((Pick(m, chosen, sentence) for m in ranked if (chosen := _by_place(sentence, m))), None):
            found.append(placed)
            break
    if prose.length(reply) <= _LONGEST_PICK:
        for menu in ranked:
            taken = {pick.sentence for pick in found}
            fresh = all(menu is not pick.menu for pick in found)
            if fresh and (named := _by_name([sentence for sentence in said if sentence not in taken], menu)):
                found.append(named)
    return sorted(found, key=lambda pick: said.index(pick.sentence))


def shown_by(work: str, reply: str, offered: Sequence[Menu]) -> Pick | None:
    """The option that the `work` after a reply carries out, where the reply's own words do not tell."""
    done, said = prose.topic(work), phrasing.substance(reply)
    for menu in reversed(offered):
        scores = [len(words & done) for words in _own_words(menu)]
        first, second = sorted(scores, reverse=True)[:2]
        own_account = len((said & done) - prose.topic(" ".join(menu.items))) > first  # The reply asked for other work.
        if first >= max(2, 2 * second) and not own_account:
            return Pick(menu, (scores.index(first),), prose.tidy(reply))
    return None


def recommended(message: str, reply: str, offered: Sequence[Menu]) -> Pick | None:
    """The option that the agent's `message` favours, which is what a bare yes takes."""
    for sentence in filter(cues.RECOMMEND.search, prose.sentences(message)):
        for menu in reversed(offered):
            places = [place for place, item in enumerate(menu.items) if sentence in item]
            if not places and (advice := cues.RECOMMEND.search(sentence)):
                clause = "".join(prose.clauses(sentence[advice.end() :])[:1])
                subjects = [prose.topic("".join(prose.clauses(item)[:1])) for item in menu.items]
                named = [n for n, subject in enumerate(subjects) if subject and subject <= prose.topic(clause)]
                places = list(_by_place(clause, menu)) or named
            if len(places) == 1:
                return Pick(menu, (places[0],), prose.tidy(reply))
    return None


def second_try(reply: str, first: Pick) -> Pick | None:
    """Another option of the same menu, after the `first` was tried: "2 then", "the other one"."""
    left = tuple(place for place in range(len(first.menu.items)) if place not in first.chosen)
    for sentence in prose.sentences(reply)[:3]:
        other = (
            len(left) == 1
            and _OTHER.search(sentence)
            and not phrasing.substance(_FRAME.without(_OTHER.without(sentence)))
        )
        chosen = left if other else _by_place(sentence, first.menu)
        if chosen and set(chosen) <= set(left) and not phrasing.is_question(sentence):
            return Pick(first.menu, chosen, sentence)
    return None


def _own_words(menu: Menu) -> list[frozenset[str]]:
    """For each option, the words that no other has."""
    topics = [prose.topic(item) for item in menu.items]
    return [words.difference(*topics[:n], *topics[n + 1 :]) for n, words in enumerate(topics)]


def _by_place(sentence: str, menu: Menu) -> tuple[int, ...]:
    """A number, letter or ordinal picks only in a clause that says little else: "5% of ttl" picks nothing."""
    size = len(menu.items)
    setting = _SETTING.fullmatch(sentence)
    if not (menu.explicit or menu.numbered) or (setting and phrasing.substance(_FRAME.without(setting[1]))):
        return ()
    for clause in prose.clauses(re.sub(r"(?<=\d), (?=\d)", " ", sentence))[:3]:
        clause = _AFTERTHOUGHT.split(cues.fold(clause))[0]
        if cues.NEGATION.search(clause):
            continue
        places = [_place(label) for label in _NAMED_LABEL.findall(clause)]
        if not places:
            rest = cues.FILLER.without(_FRAME.without(cues.AGREE.without(clause)))
            for low, high, label in _LABEL.findall(rest):
                if low:
                    places += range(_place(low), _place(high) + 1)
                elif label.isdigit() or menu.lettered:
                    places.append(_place(label))
            places = places or [n for n, cue in enumerate(_ORDINALS) if cue.search(rest)]
            places = places or ([size - 1] if _LAST.search(rest) else [])
            for cue in (*_ORDINALS, _LAST):
                rest = cue.without(rest)
            others = re.findall(r"\w+", _LABEL.sub("", rest))
            if len(others) > 2 * menu.explicit or any(len(word) > _SMALL_WORD for word in others):
                continue
        if places and max(places) < size:
            return tuple(sorted(set(places)))
    return ()


def _place(label: str) -> int:
    return int(label) - 1 if label.isdigit() else ord(label) - ord("a")


def _by_name(said: list[str], menu: Menu) -> Pick | None:
    """The one option whose own words the reply repeats most, outside its negated clauses."""
    best: tuple[int, Pick | None] = (0, None)
    for sentence in said:
        chooses = cues.CHOOSE.search(sentence) or _DO.search(sentence)
        if not (menu.explicit or chooses) or cues.NEW_TOPIC.opens(phrasing.after_filler(sentence)):
            continue
        own = _own_words(menu)
        titles = [prose.topic(" ".join(item.split()[:6])) for item in menu.items]
        wanted = [c[: m.start()] if (m := cues.NEGATION.search(c)) else c for c in prose.clauses(sentence)]
        named = prose.topic(_FRAME.without(" ".join(wanted)))
        shared = [named & words for words in own]
        scores = [len(words) + len(words & title) for words, title in zip(shared, titles, strict=True)]
        first, second = sorted(scores, reverse=True)[:2]
        terse = any(
            0 < len(words := prose.topic(_FRAME.without(c))) <= 2 * len(words & own[scores.index(first)])
            for c in wanted
        )
        enough = (chooses or terse) if menu.explicit else first >= 4 and terse and menu.numbered
        if first > max(second, best[0]) and enough:
            best = (first, Pick(menu, (scores.index(first),), sentence))
    return best[1]
