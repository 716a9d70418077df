"""Choosing the sentences of a message that are worth quoting, and words for an edit."""

import re
from collections.abc import Iterable, Sequence

from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.experience import Citation
from sessionmem.derive.experience.rounds import Round
from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.work import Edit, is_test
from sessionmem.model import StoredEvent
from sessionmem.text import prose

PASSAGE = 300
BRIEF_ANSWER = 30  # words
_MOST_FILES = 8
_SMALL_CHANGE = 12  # lines
_LINE = 90  # characters
_FEW_WORDS = 5
_ENDINGS = tuple(".!?…。！？")
_TAKEN_OUT = re.compile(r"\b(?:revert|restor|undid|undone|(?:backed|took|rolled) \w+ (?:out|back))", re.IGNORECASE)
_ORNAMENT = re.compile(r"^[^\w`]+")
_THEN = re.compile(r"^(?:now|next|first|finally),? ", re.IGNORECASE)
_INTENT = re.compile(
    r"(?i)\b(?:i['’]ll|i will|i['’]m \w+ing|i am \w+ing|we['’]ll|let me|let['’]s|going to|voy a|je vais)\b"
)
_CODE = re.compile(r"`[^`]*`")
_ASSIGNS = re.compile(r"` *(?:→|->|is|to|now|with) ")
PROGRESS = prose.topic(
    "test suite check build lint typecheck pass passed green clean cleanly succeeds commit committed push pushed pr "
    "branch tree working ready land done complete fix change apply applied update edit make everything good look see "
    "one two three four both issue summary"
)
_HOUSEKEEPING = re.compile(
    r"if you(?:'d| would)? (?:want|like|prefer)|let me know|here(?:'s| is) (?:a|the) summary|now i (?:have|understand)"
    r"|i have enough|i'll help|you're (?:absolutely )?right\b|(?:now|next|first),? (?:let me|let's|check)\b.*:$"
    r"|(?:perfect|great|excellent|success|good|yep(?:, \w+)?|fixed|done|undone|committed"
    r"|all \w+|all (?:tasks|changes) .*)[.!]$",
    re.IGNORECASE,
)


def content(event: StoredEvent) -> list[str]:
    """A message's sentences up to any list of options, without headings, questions and talk of its own routine."""
    found: list[str] = []
    for sentence in prose.sentences(event.text):
        if found and sentence.endswith(":") and cues.OPTIONS.search(sentence):
            break
        heading = prose.length(sentence) <= _FEW_WORDS and not sentence.endswith(_ENDINGS)
        plain = _ORNAMENT.sub("", sentence).replace("’", "'")
        routine = _HOUSEKEEPING.match(plain) or cues.ROUTINE.opens(_THEN.sub("", phrasing.after_filler(plain)))
        heading = heading or (sentence.endswith(":") and len(prose.topic(sentence)) <= 4)
        if not (heading or routine or _is_status(sentence) or sentence.endswith(("?", "？")) or " | " in sentence):
            found.append(sentence.removeprefix("> "))
    return found


def _is_status(sentence: str) -> bool:
    """Whether it only tells of checks, commits and the agent's progress."""
    about = {term for term in phrasing.substance(sentence) if not any(map(str.isdigit, term))}
    only_code = len(prose.topic(_CODE.sub(" ", sentence)) - PROGRESS) < 1 and not _ASSIGNS.search(sentence)
    return (len(about - PROGRESS) < 2 or only_code) and not cues.FAILED.search(sentence)


def intends(sentence: str) -> bool:
    """Whether it says what is yet to be done."""
    return bool(_INTENT.search(sentence) or _THEN.match(sentence))


def joined(sentences: Iterable[str], limit: int = PASSAGE) -> str:
    """As many of the first sentences as fit, each once and with a full stop; at least one."""
    taken: list[str] = []
    for sentence in sentences:
        closed = sentence if sentence.endswith(_ENDINGS) else sentence.rstrip(":;,") + "."
        if taken and len(" ".join([*taken, closed])) > limit:
            break
        if not any(closed[:-1] in earlier for earlier in taken):
            taken = [*(earlier for earlier in taken if earlier[:-1] not in closed), closed]
    return prose.tidy(" ".join(taken), limit)


def beforehand(said: Sequence[Citation]) -> str:
    """Words from before a change, marked so that they claim nothing of what was then done."""
    return f" Said beforehand: “{joined(one.passage for one in said)}”" if said else ""


def gist(event: StoredEvent) -> Citation | None:
    """How a message begins."""
    said = content(event)
    return Citation(event.ref, joined(said)) if said else None


def files(edits: Iterable[Edit]) -> tuple[str, ...]:
    """The first few paths that were changed."""
    return tuple(dict.fromkeys(edit.path for edit in edits))[:_MOST_FILES]


def edited(edits: Sequence[Edit]) -> str:
    """The files and, of a small change, all its lines: some of them alone may look like another fix."""
    changes = [(edit, set(edit.added) ^ set(edit.removed)) for edit in edits]
    added = [line for edit, changed in changes for line in edit.added if line in changed and prose.length(line)]
    removed = [line for edit, changed in changes for line in edit.removed if line in changed and prose.length(line)]
    paths, lines = [*dict.fromkeys(edit.path for edit in edits)], [*dict.fromkeys(added or removed)]
    change = f" and {len(paths) - 4} more" if paths[4:] else ""
    if 0 < len(lines) <= _SMALL_CHANGE and len(paths) == 1:
        change = f": {'wrote' if added else 'removed'} " + ", ".join(f"`{_clipped(one)}`" for one in lines)
    return f"Edited {', '.join(paths[:4])}{change}"


def _clipped(line: str) -> str:
    return line if len(line) <= _LINE else f"{line[:_LINE]}…"


def code(edits: Iterable[Edit]) -> str:
    """The lines that a small change added and removed, outside its tests. Those of a large one say nothing."""
    lines = [line for edit in edits if not is_test(edit.path) for line in (*edit.added, *edit.removed)]
    return " ".join(line[:160] for line in dict.fromkeys(lines)) if len(lines) <= _SMALL_CHANGE else ""


def talk(task: Task, request: Quote) -> str:
    """The first words of the conversation, from the request on."""
    return " ".join(
        phrasing.unwrapped(event.text)[: 2 * PASSAGE] for event in task.messages if event.id >= request.event
    )[: 3 * PASSAGE]


def nearest(events: Iterable[StoredEvent], about: frozenset[str]) -> Citation | None:
    """The sentence that says most about a subject, with the next one; None if none shares two words with it."""
    best, found = 1, None
    for event in events:
        said = content(event)[:12]
        for place, sentence in enumerate(said):
            if (shared := len(prose.topic(sentence) & about)) > best:
                best, found = shared, Citation(event.ref, joined(said[place : place + 2]))
    return found


def report(task: Task, current: Round) -> StoredEvent | None:
    """The message in which the agent said how a failed round went."""
    said = task.said("assistant", current.error.event if current.error else current.end, current.before)
    reported = {quote.ref for quote in task.quotes(task.dialogue.failures, current.end, current.before)}
    first = next(filter(content, said), None) if current.error else None
    return next((event for event in said if event.ref in reported), first)


def explanation(event: StoredEvent) -> Citation | None:
    """A report without its note that the change was taken out again, and without the next plan."""
    said = [s for s in content(event) if prose.length(s) > _FEW_WORDS + 1 or not _TAKEN_OUT.search(s)]
    if said[1:] and cues.COMMIT_TO.search(said[-1]):
        del said[-1]
    return Citation(event.ref, joined(said)) if said else None
