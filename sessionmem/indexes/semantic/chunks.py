"""What is embedded: the prose of messages in short pieces, and the gist of each episode. Tool output is not."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sessionmem.indexes.semantic.vectors import vector_key
from sessionmem.model import StoredEvent
from sessionmem.text.prose import best_cut

_LENGTH = 420  # A small model blurs a longer text into its general topic.
_SHORTEST_TAIL = 80
_SHORT_EXCHANGE = 600
_MOST_CHUNKS = {"assistant": 150, "user": 30, "reasoning": 2, "context": 4}
"""What a person pastes, or a model thinks aloud, is mostly for the exact index."""
_LINK = re.compile(r"\]\((?:[^)\s\]]++|\](?!\())*+\)")
_MARKUP = str.maketrans("", "", "`*[")
_LETTER = re.compile(r"[^\W\d_]")


class Chunk(NamedTuple):
    """`text` is what the model reads for `event.text[start:end]`."""

    start: int
    end: int
    text: str

    @property
    def key(self) -> int:
        return vector_key([self.text])


def chunks(event: StoredEvent) -> list[Chunk]:
    most = _MOST_CHUNKS.get(event.kind)
    if most is None or event.echo or (event.kind == "context" and event.name != "task"):
        return []
    found = []
    for start, end in pieces(event.text, _LENGTH, skip_code=True):
        text = _plain(event.text[start:end])
        if _LETTER.search(text):
            found.append(Chunk(start, end, text))
            if len(found) == most:
                break
    return found


def episode_texts(messages: Sequence[StoredEvent]) -> list[str]:
    """The texts whose vectors blend into an episode's: its messages' first chunks, which are embedded anyway.

    The messages of a short exchange say little alone, and are read once more as one text.
    """
    texts = list(dict.fromkeys(chunk.text for event in messages for chunk in chunks(event)[:1]))
    return [" ".join(texts)] if 0 < sum(map(len, texts)) <= _SHORT_EXCHANGE else texts


def _plain(text: str) -> str:
    """Without Markdown's marks and the targets of its links, which cost tokens and mean little."""
    return " ".join(_LINK.sub("", text).translate(_MARKUP).split())


def pieces(text: str, length: int, *, skip_code: bool = False) -> Iterator[tuple[int, int]]:
    """Cut a text into stretches of about `length`, each ending at the strongest break in its second half.

    With `skip_code`, a long block of code gives only its start.
    """
    start = 0
    while len(text) - start > length + _SHORTEST_TAIL:
        end = best_cut(text, start + length // 2, start + length)
        yield start, end
        in_code = skip_code and text.count("```", 0, end) % 2
        closing = text.find("```", end) if in_code else -1
        start = closing + 3 if closing > end + length else end
    yield start, len(text)
