"""Taking recall blocks out of what an application hands over. What memory said is nobody's words."""

import re
from collections.abc import Iterator
from typing import Any

from sessionmem.model import OMITTED_RECALL, RECALL_MARK

TAG_NAME = RECALL_MARK[1:]
# A tool may return the block inside JSON or HTML, which spell its brackets and line ends in their own ways.
_TAG = re.compile(
    rf"(?:<|&lt;|\\{{1,8}}u003[cC])(?P<closes>\\{{0,8}}/)?{TAG_NAME}"
    rf"(?: kind=[^<>\n]{{0,80}}?)?(?:>|&gt;|\\{{1,8}}u003[eE])"
)
_NOTICE = re.compile(r"(?:\W|\\[rn]){0,24}Recalled data")
_PARAGRAPH = re.compile(r"\n[ \t\r]*\n|\\n\\n|\Z")


def without_recalls(value: Any) -> Any:
    """A JSON value less the blocks in its texts. A text that was nothing else becomes `OMITTED_RECALL`."""
    if isinstance(value, dict):
        return {name: without_recalls(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_recalls(each) for each in value]
    if not isinstance(value, str) or not (TAG_NAME in value or OMITTED_RECALL in value):
        return value
    kept, position = [], 0
    for start, end in _blocks(value):
        kept.append(value[position:start])
        position = end
    rest = " ".join([*kept, value[position:]]).replace(OMITTED_RECALL, "")
    return value if rest == value else rest.strip() or OMITTED_RECALL


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """One that was cut short ends with its paragraph. A tag with neither the notice nor an end is only a mention."""
    tags = list(_TAG.finditer(text))
    for tag, following in zip(tags, [*tags[1:], None], strict=False):
        if tag["closes"]:
            continue
        if following and following["closes"]:
            yield tag.start(), following.end()
        elif _NOTICE.match(text, tag.end()):
            end = _PARAGRAPH.search(text, tag.end(), following.start() if following else len(text))
            yield tag.start(), end.start() if end else len(text)
