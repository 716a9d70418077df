"""What was put off or left to do. An item is open only while nothing that followed can have been about it."""

from collections.abc import Iterator
from dataclasses import replace

from sessionmem.answers.restore.history import History
from sessionmem.answers.restore.packet import Line
from sessionmem.answers.restore.reader import PacketReader
from sessionmem.answers.restore.requests import leans
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import cues
from sessionmem.derive.work import topic_of
from sessionmem.text import prose

_MOST = 60  # the latest
_GIST = 3  # sentences or messages
_REACH = 30  # requests
_DONE = 0.5  # the share of an item's words that later work or talk has to hold
_OPEN_FOR = 2  # turns of work; after more, the agent's item is forgotten and the user's is history
_LEFT = cues.Cue(
    r"""still (?:open|to do|to be done|missing|outstanding)|left to do|what'?s left|remaining(?: work)?(?=:)|to-?do(?=:)
    not (?:yet )?done|i have(?:n'?t| not) (?:[\w'.]+ ){1,6}yet|falta|queda por|reste à|noch offen|da fare|осталось""",
    "待办|尚未|未対応",
)
"""Opens a sentence or a list that says what is left, where other cues only mention something of the sort."""


def lines(history: History) -> Iterator[Line]:
    reader = history.reader
    items = reader.dialogue.deferred[-_MOST:]
    doings = _doings(reader, min(max(reader.age(item.ref) for item in items), _REACH)) if items else []
    for item in items:
        age, terms = reader.age(item.ref), prose.topic(cues.LATER.without(cues.STILL_OPEN.without(item.text)))
        shared = max((len(terms & words) for when, words in doings if when < age), default=0)
        work = [when for when in reader.worked if when < age]
        value = 70 * 0.85**age
        if not terms or age > _REACH or shared >= _DONE * len(terms) or reader.is_closed(item):
            yield from history.plain(item, 0)
        elif item.by == "user":
            yield from history.plain(item, value + 8)
        elif len(work) > _OPEN_FOR or (work and shared > 1) or any(_is_go_ahead(reader, when) for when in work):
            yield from history.plain(item, 0)
        elif reader.event(item.ref).name != "commentary":
            for line in history.plain(item, 0.6 * value):
                if any(_LEFT.opens(part.text) for part in (line, line.needs) if part):
                    line.heading, line.value, line.needs = "open", value, None
                    line.lead, line.narration = "said earlier, not seen done:" if work else "", False
                if line.heading == "open" or not history.aftermath.since(reader.event(item.ref)):
                    yield line
    if (question := reader.dialogue.question) and history.requests.finished and not reader.age(question.ref):
        yield from (replace(line, needs=None) for line in history.quoter.quote("open", question, 40, "agent asked:"))


def _is_go_ahead(reader: PacketReader, age: int) -> bool:
    """Whether a turn's request leaves it to the agent's last reply what to work on."""
    return age < len(reader.turns) and leans(reader.turns[-1 - age].said)


def _doings(reader: PacketReader, turns: int) -> list[tuple[int, frozenset[str]]]:
    """With their ages, the words of commits, of the latest edits, and of sentences that do or drop something."""
    found = [(reader.age(commit.ref), prose.topic(commit.subject)) for commit in reader.work.commits]
    edits = grouped(reader.work.edits, lambda edit: reader.age(edit.ref))
    latest = sorted(reader.worked)[:_OPEN_FOR]
    for age, turn in enumerate(reversed(reader.turns[-turns:] if turns else [])):
        said = [
            text for text in prose.sentences(turn.said)[:_GIST] if age in reader.worked or cues.GIVE_UP.search(text)
        ]
        if age in latest:
            said += [text for event in turn.messages[-_GIST:] for text in prose.sentences(event.text)]
            found.append((age, topic_of(edits.get(age, ())[:_MOST])))
        elif age in reader.worked and turn.reply:
            said += prose.sentences(turn.reply.text)[:_GIST]
        done = (text for text in said if not (cues.STILL_OPEN.search(text) or cues.LATER.search(text)))
        found += [(age, prose.topic(text)) for text in done]
    return found
