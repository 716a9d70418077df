"""The results that came after the agent last spoke, and so are in none of its words."""

import re
from collections.abc import Iterator

from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.quoting import Quoter, fading
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.model import StoredEvent
from sessionmem.text import prose
from sessionmem.text.passages import passage

_MOST_RESULTS = 4
_RESULT_LENGTH = 240
_COMMENT_LENGTH = 600
_SCANNED = 60_000  # characters of an output
_SENTENCE = 10  # words; a JSON string with fewer is a value, not somebody's writing
_NOT_RESULTS = ("plan", "read", "script", "skill", "ToolSearch", "ExitPlanMode", "EnterPlanMode")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+(")?')
_MARKUP = re.compile(r"<details>.*?(?:</details>|\Z)|<[^<>\n]*>|!\[[^\]\n]{0,400}\]|\(?https?://\S+", re.DOTALL)


def lines(reader: PacketReader, quoter: Quoter, topic: frozenset[str]) -> Iterator[Line]:
    about = " ".join(sorted(topic))
    unread = _unread(reader)[-_MOST_RESULTS:]
    for event in unread:
        lead = f"ran `{quoter.verbatim(event.call, 100)}`{', which failed' * (event.ok is False)} →"
        written = _json_texts(event.output)[-_MOST_RESULTS:]
        for back, text in enumerate(reversed(written)):
            yield quoter.fact("progress", lead, text, event.ref, 30 * fading(back, 3))
        if not written and event in unread[-2:]:
            yield quoter.fact("progress", lead, passage(event.output[:_SCANNED], about, _RESULT_LENGTH), event.ref, 9)


def _unread(reader: PacketReader) -> list[StoredEvent]:
    """The calls since the last message, except those that the packet reports as work."""
    work = reader.work
    known = {action.ref for action in (*work.reads, *work.checks, *work.commits, *work.edits)}
    unread: list[StoredEvent] = []
    for event in reader.recent:
        if event.kind in ("assistant", "user"):
            unread.clear()
        elif event.kind in ("command", "tool") and event.name not in _NOT_RESULTS and event.output.strip():
            unread.append(event)
    return [event for event in unread if event.ref not in known]


def _json_texts(output: str) -> list[str]:
    """The beginning of each piece of prose inside a JSON reply, such as a review's comments."""
    if not output.lstrip().startswith(("{", "[{")):
        return []
    found = []
    for match in _JSON_STRING.finditer(output[:_SCANNED]):
        if match[1] and match[0].count(" ") >= _SENTENCE and not match[0].startswith('"@@'):
            text = prose.without_code(match[0][1:-1].replace("\\r", "").replace("\\n", "\n").replace('\\"', '"'))
            found.append(prose.tidy(_MARKUP.sub(" ", text), _COMMENT_LENGTH))
    return [text for text in dict.fromkeys(found) if prose.length(text) >= _SENTENCE]
