"""Words as every part of sessionmem compares them: folded, split like identifiers, and stemmed."""

import math
import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tantivy import TextAnalyzer

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
"""Scripts whose words spaces do not delimit, as the inside of a character class."""

_ENGLISH = """
a about above after again against all also am an and any anyone anything are aren as at be because been before being
below between both but by can could couldn d did didn do does doesn doing don done down during each else ever few for
from further had hadn has hasn have haven having he her here hers herself him himself his how i if in into is isn it
its itself just ll m many may me might more most much must my myself no nor not now of off on once only onto or other
our ours ourselves out over own please re s same shall she should shouldn so some someone something such t than that
the their theirs them themselves then there these they this those though through to too under until up upon us ve very
was wasn we were weren what when where whether which while who whom whose why will with would wouldn yet you your yours
yourself yourselves
"""
_OTHER_LANGUAGES = """
al como cual cuando del donde el en es esta este la las lo los para por porque que se su un una y
au aux avec ce dans des du est et le les nous pas pour pourquoi quand quel quelle qui sur une
das dem der ein eine fur haben ist mit nicht und von wann warum welche wie wir wurde zu
"""
STOPWORDS = frozenset((_ENGLISH + _OTHER_LANGUAGES).split())

# Each group is a word and its forms that no suffix rule reaches.
_IRREGULAR = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
child children, choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, fall fell fallen,
feel felt, fight fought, find found, fly flew flown, forget forgot forgotten, freeze froze frozen, get got gotten,
give gave given, go went gone goes, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices,
keep kept, know knew known, lead led, learn learnt, lose lost, make made, mean meant, meet met,
override overrode overridden, overwrite overwrote overwritten, pay paid, person people, rebuild rebuilt, rerun reran,
rewrite rewrote rewritten, ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, shoot shot,
show shown, shrink shrank shrunk, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
stick stuck, swim swam, take took taken, teach taught, tell told, think thought, throw threw thrown,
understand understood, undo undid undone, wear wore worn, win won, write wrote written
"""
_FORMS = {form: tuple(group.split()) for group in _IRREGULAR.split(",") for form in group.split()}

NEGATION = (
    r"no|not|never|nor|\w{1,9}n['’]t|dont|cant|wont|doesnt|didnt|isnt|arent|cannot"
    r"|nunca|ni|não|pas|jamais|nicht|kein\w*|nie|не|нет"
)
"""The words that deny what a sentence says, as alternatives for a pattern."""

COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]"
"""A terminal's escape sequence, whose last letter would otherwise begin the next word."""

# Classes this wide take milliseconds to compile, so they wait in `re`'s cache until a text needs them.
_ACCENTED = "[\u00c0-\u024f\u1e00-\u1eff]"
_DECOMPOSED = "[\\w\u0300-\u036f\u3099\u309a]+"  # a word with its loose accents
_WORD = f"[{UNSPACED}]+|(?:[^\\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"  # Indic vowels are marks.
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
HUMP = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_CAMEL = re.compile(r"[a-z]\d*[A-Z]|[A-Z]{2}[a-z]{2}")


def fold(text: str) -> str:
    """The text in lower case, without accents, and with spaces for colour codes. Every word keeps its place."""
    if "\x1b" in text:
        text = re.sub(COLOUR, lambda match: " " * len(match[0]), text)
    return unaccented(text).lower()


def unaccented(text: str) -> str:
    """The text with each accented Latin letter as the word index has it. `ß` and `æ`, which become two, are kept."""
    if text.isascii():
        return text
    if not unicodedata.is_normalized("NFC", text):
        text = re.sub(_DECOMPOSED, lambda word: composed(word[0]).ljust(len(word[0]))[: len(word[0])], text)
    return re.sub(_ACCENTED, lambda match: _plain_letter(match[0]), text)


def composed(text: str) -> str:
    """The text with each letter and its accents as one character. macOS writes them apart in file names."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def is_unspaced(word: str) -> bool:
    """Whether the word begins in a script that is written without spaces."""
    return word >= UNSPACED[0] and re.match(f"[{UNSPACED}]", word) is not None


def humps(word: str) -> list[str]:
    """The parts of a camelCase word, or nothing for any other word."""
    return HUMP.findall(word) if word.isascii() and _CAMEL.search(word) else []


def written(text: str) -> list[str]:
    """The words as they are written. A run of Chinese, Japanese, Korean or Thai gives its overlapping pairs."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    found = re.findall(_WORD, composed(text))
    return [piece for word in found for piece in (_pairs(word) if is_unspaced(word) else [word])]


def words(text: str) -> list[str]:
    """The folded words in order, with identifiers and paths taken apart: `src/getUser` gives src, get, user."""
    return [fold(part) for word in written(text) for part in humps(word) or [word]]


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """What the forms of a folded English word share: `wrote`, `writes` and `writing` all give `write`."""
    if not (word.isascii() and word.isalpha()):
        return word
    return _stemmer().analyze(forms(word)[0])[0]


def forms(word: str) -> tuple[str, ...]:
    """The irregular forms of a folded word, the plain one first; or just the word."""
    return _FORMS.get(word, (word,))


def roots(word: str) -> list[str]:
    """The beginnings, one of which each form of a folded word has: `cop` for copy, `writ` and `wrot` for write."""
    found = set(map(_root, forms(word)))
    return sorted(root for root in found if not any(root != other and root.startswith(other) for other in found))


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning, in order and with repeats."""
    return [stem(word) for word in words(text) if word not in STOPWORDS]


def idf(holding: int, others: int) -> float:
    """BM25's weight for a word, from how many documents have it and how many do not."""
    return math.log(1 + (others + 0.5) / (holding + 0.5))


def is_slip(typed: str, word: str) -> bool:
    """Whether they differ by one letter that was added, dropped or changed, or by two that were swapped."""
    if typed == word or abs(len(typed) - len(word)) > 1:
        return False
    same = next((at for at, (a, b) in enumerate(zip(typed, word, strict=False)) if a != b), min(len(typed), len(word)))
    a, b = typed[same:], word[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


def _root(word: str) -> str:
    shared = stem(word)
    while not word.startswith(shared):
        shared = shared[:-1]
    if len(shared) < 3:
        return word[:3]
    return shared[:-1] if len(shared) > 3 and word.isalpha() and shared[-1] in "eiy" else shared


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(max(len(run) - 1, 1))]


@cache
def index_analyzer() -> "TextAnalyzer":
    """What cuts text into the word index's tokens: runs of letters and digits, in lower case and without accents."""
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.ascii_fold()).filter(Filter.lowercase()).build()


@cache
def _plain_letter(letter: str) -> str:
    plain = "".join(index_analyzer().analyze(letter))
    return plain if len(plain) == 1 else letter


@cache
def _stemmer() -> "TextAnalyzer":
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build()
