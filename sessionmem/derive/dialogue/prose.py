"""The names of `text.prose` and `phrasing`, for callers that have yet to import them from there."""

from sessionmem.derive.dialogue.phrasing import (
    after_filler,
    is_pasted,
    is_question,
    own_words,
    reports_success,
    substance,
)
from sessionmem.text.prose import LONGEST_QUOTE, clauses, in_full, length, sentences, tidy, topic, without_code

__all__ = [
    "LONGEST_QUOTE",
    "after_filler",
    "clauses",
    "in_full",
    "is_pasted",
    "is_question",
    "length",
    "own_words",
    "reports_success",
    "sentences",
    "substance",
    "tidy",
    "topic",
    "without_code",
]
