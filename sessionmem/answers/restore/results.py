"""What came back after the agent last spoke, and so is in none of its words."""

import re
from collections.abc import Iterator

from sessionmem.answers.restore.history import History
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import Quoter, fading
from sessionmem.model import StoredEvent
from sessionmem.text import prose
from sessionmem.text.passages import passage

_MOST = 4
_LENGTH = 240
_SCANNED = 60_000  # characters of an output
_SENTENCE = 10  # words; a JSON string with fewer is a value, not somebody's writing
_NOT_RESULTS = ("plan", "read", "script", "skill")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_MARKUP = re.compile(r"<details>.*?(?:</details>|\Z)|<[^<>\n]*>|!\[[^\]\n]*\]|\(?https?://\S+", re.DOTALL)


def lines(history: History, quoter: Quoter, topic: frozenset[str]) -> Iterator[Line]:
    about = " ".join(sorted(topic))
    for event in _unread(history)[-_MOST:]:
        lead = f"ran `{prose.tidy(quoter.local(event.call[:1000]), 100)}` →"
        written = _writings(event.output)[-_MOST:]
        for back, text in enumerate(reversed(written)):
            yield quoter.fact("progress", lead, text, event.ref, 30 * fading(back, 3))
        if not written:
            yield quoter.fact("progress", lead, passage(event.output[:_SCANNED], about, _LENGTH), event.ref, 9)


def _unread(history: History) -> list[StoredEvent]:
    """The calls since the last message, except those that the packet reports as work."""
    work = history.work
    known = {action.ref for action in (*work.reads, *work.checks, *work.commits, *work.edits)}
    unread: list[StoredEvent] = []
    for event in history.recent:
        if event.kind in ("assistant", "user"):
            unread.clear()
        elif event.kind in ("command", "tool") and event.name not in _NOT_RESULTS and event.output.strip():
            unread.append(event)
    return [event for event in unread if event.ref not in known]


def _writings(output: str) -> list[str]:
    """How each thing begins that somebody wrote inside a JSON reply, such as a review's comments."""
    if not output.lstrip().startswith(("{", "[{")):
        return []
    found = []
    for match in _JSON_STRING.finditer(output[:_SCANNED]):
        if match[0].count(" ") >= _SENTENCE and not match[0].startswith('"@@'):
            text = prose.without_code(match[0][1:-1].replace("\\r", "").replace("\\n", "\n").replace('\\"', '"'))
            found.append(prose.tidy(_MARKUP.sub(" ", text), _LENGTH + _LENGTH // 2))
    return [text for text in dict.fromkeys(found) if prose.length(text) >= _SENTENCE]
