"""How a pull request is named in text."""

import re
from typing import NamedTuple

URL = re.compile(
    r"https?://[^\s/]+/((?:[\w.-]+/){1,6}?[\w.-]+)/(?:pull|-/merge_requests|pull-requests)/([0-9]{1,9})(?![0-9])"
)
"""Its groups are the repository and the number."""
_WORD = r"(?:PR|MR|pull[ -]request|merge[ -]request)"
MENTION = re.compile(rf"\b{_WORD} ?[#!]([0-9]{{1,9}})\b", re.IGNORECASE)
_NAME = re.compile(rf"(?:{_WORD} ?[#!]?|(?:{_WORD} )?([\w./-]*)[#!])([0-9]{{1,9}})", re.IGNORECASE)


class PullName(NamedTuple):
    repository: str  # `owner/name`, the name alone, or nothing
    number: int


def named(text: str) -> PullName | None:
    """The pull request, if the text is no more than `#12`, `PR 12`, `owner/name#12` or a link to one."""
    found = _NAME.fullmatch(text) or (URL.match(text) if len(text.split()) == 1 else None)
    return PullName((found[1] or "").lower(), int(found[2])) if found else None
