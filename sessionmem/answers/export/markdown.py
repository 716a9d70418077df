"""Sessions as Markdown. No transcript text can become HTML, load an image or spill out of its quotation."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from sessionmem.answers.export.job import Job
from sessionmem.answers.export.types import ExportedFile
from sessionmem.answers.filters import as_known
from sessionmem.masking import anonymous
from sessionmem.model import Session, StoredEvent
from sessionmem.terminal import clip, harmless, short_id, when
from sessionmem.text.refusals import failure

_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*([\w+#-]*)[^\n`]*\n(.*?)(?:^[ \t]*\1[`~]*[ \t]*$|\Z)", re.M | re.S)
_CODE_SPAN = re.compile(r"(`[^`\n]+`)")
_ACTIVE = re.compile(r"<|!(?=\[)|~(?=~~)|(?<=\])[(:](?=\s*(?i:javascript|data|vbscript):)")
_LANGUAGES = {"command": "sh", "edit": "diff"}


def write(job: Job, folder: Path) -> None:
    for _, group in groupby(job.episodes(), key=lambda summary: summary.session.id):
        summaries = list(group)
        session = summaries[0].session
        events = (event for summary in summaries for event in job.store.episode_events(summary.episode.id))
        shown = filter(
            None, (job.shareable(as_known(e, job.event_filter)) for e in events if job.event_filter.admits(e))
        )
        name = _file_name(session)
        while (folder / name).exists():
            name = name.replace(".md", "_.md")
        with (folder / name).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{harmless(part)}\n\n" for part in _parts(session, shown))
        job.selected.append(session.id)
        job.files.append(ExportedFile(name))


def _file_name(session: Session) -> str:
    title = "-".join(re.findall(r"\w+", anonymous(session.title or "").lower()))[:40].strip("-")
    name = "-".join(re.findall(r"\w+", anonymous(short_id(session.id))))[-24:]
    return "-".join(filter(None, ((session.started or "undated")[:10], title, name))) + ".md"


def _parts(session: Session, events: Iterable[StoredEvent]) -> Iterator[str]:
    yield f"# {_prose(clip(anonymous(session.title or session.id), 100))}"
    facts = {name: getattr(session, name) for name in ("id", "producer", "project", "branch", "model", "parent")}
    facts["started"] = session.started and when(session.started)
    yield "\n".join(f"- {name}: {_prose(clip(anonymous(value), 300))}" for name, value in facts.items() if value)
    for event in events:
        marks = [event.speaker or (event.name if event.kind == "tool" else None), event.undone and "undone"]
        marks += [failure(event)]
        marks += [event.time and event.kind == "user" and when(event.time)]
        details = " · ".join([*(_prose(clip(mark, 80)) for mark in marks if mark), f"`{event.ref}`"])
        yield f"## User · {details}" if event.kind == "user" else f"**{event.kind.capitalize()}** · {details}"
        if event.kind in ("user", "assistant"):
            yield "\n".join(f"> {line}".rstrip() for line in _message(harmless(event.text)).split("\n"))
        else:
            yield _fence(event.call, _LANGUAGES.get(event.kind, ""))
            if event.output.strip():
                yield _fence(event.output, "text")


def _fence(text: str, language: str) -> str:
    text = harmless(text).strip("\n")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _message(text: str) -> str:
    """The message's own Markdown, with its code blocks fenced anew."""
    parts, position = [], 0
    for block in _FENCED.finditer(text):
        parts += [_prose(text[position : block.start()]), _fence(block[3], block[2])]
        position = block.end()
    return "\n\n".join(filter(None, (part.strip("\n") for part in [*parts, _prose(text[position:])])))


def _prose(text: str) -> str:
    """Escaped outside code spans. A span with a tag in it stays only if no reader could pair its ticks otherwise."""
    pieces = _CODE_SPAN.split(text)
    plain, spans = "".join(pieces[::2]), pieces[1::2]
    doubtful = "`" in plain or "``" in text or "\\`" in text or "](" in plain or any("|" in span for span in spans)
    if "`" in plain or (doubtful and any(map(_ACTIVE.search, spans))):
        return _escaped(text).replace("`", "&#96;")
    return "".join(piece if place % 2 else _escaped(piece) for place, piece in enumerate(pieces))


def _escaped(text: str) -> str:
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", text)
