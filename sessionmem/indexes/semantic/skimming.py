"""Leaving out of a text what costs the default model time and hardly changes what it finds: a quarter of the tokens."""

import re

# Search got worse without all the stopwords: pronouns, negations and words such as "why" and "before" must stay.
_SMALL_WORDS = """
a also am an and are as at be been being by did do does for from had has have in is it its just now of on or so that
the then there this to was were will with would
"""
_SKIPPED = frozenset(_SMALL_WORDS.split())
_LETTER = re.compile(r"\w")


def skimmed(text: str) -> str:
    """Without the smallest English words, commas, full stops and lone marks. A text of nothing else stays whole."""
    words = (word.rstrip(".,;") for word in text.split())
    return " ".join(word for word in words if word.lower() not in _SKIPPED and _LETTER.search(word)) or text
