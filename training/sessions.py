"""Archives of the labelled sessions, and each session's passages with the roles that its labels give them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zlib import crc32

import numpy as np

from sessionmem.derive.provenance import read_episode
from sessionmem.derive.reader import Passage, passages
from sessionmem.derive.reader.network import Array
from sessionmem.derive.records import Reading
from sessionmem.derive.work import Edit, Work
from sessionmem.indexes.exact import ExactIndex
from sessionmem.indexes.semantic import SemanticIndex
from sessionmem.model import Session, StoredEvent
from sessionmem.pipeline.ingest import ingest
from sessionmem.pipeline.workspace import Workspace
from training import labels as labelling
from training import scripts
from training.excerpts import excerpts
from training.labels import FOLDS, Labels, Quotes, is_quoted, letters

_WORTH_CUTTING = 8  # passages
FIELDS = ("choice", "problem", "reason", "alternatives", "yes", "no", "undo")


@dataclass
class Part:
    """One stretch. `marks` says for each decision, each of `FIELDS` and each passage whether the labels quote it."""

    passages: list[Passage]
    edits: list[Edit]
    marks: Array
    constraints: Array
    ideas: Array


@dataclass
class Labelled:
    labels: Labels
    archive: Path
    session: Session
    events: list[StoredEvent]  # of an invented one only
    readings: list[Reading]
    parts: list[Part]
    fold: int = 0
    is_excerpt: bool = False  # It is in no archive, so no question is asked about it.


def gather(data: Path, scratch: Path, dialogues: Sequence[Path]) -> list[Labelled]:
    """The real sessions share one archive. Each file of invented ones has its own, so that small archives occur too."""
    sets = {"real": list(labelling.real(data))}
    if not sets["real"]:
        raise SystemExit(f"{data} holds no */labels/*.json. docs/reader.md says what a data folder is.")
    for source in dialogues:
        name = f"{source.stem}-{crc32(source.read_bytes()):x}"
        sets[name] = list(scripts.write(source, scratch / "transcripts" / name))
    found = [one for name, labels in sets.items() for one in _archived(labels, scratch / name)]
    _divide(found)
    return [*found, *(excerpt for one in found if one.labels.invented for excerpt in _excerpts(one))]


def _archived(labelled: Sequence[Labels], folder: Path) -> Iterator[Labelled]:
    workspace = Workspace(folder)  # Provenance is left out, since it takes weights to derive.
    ingest(workspace, [labels.file for labels in labelled], index=False)
    for index in (ExactIndex, SemanticIndex):
        workspace.follow(index, wait=True)
    store, by_file = workspace.store, {}
    for session in sorted(store.sessions(), key=lambda session: session.relation != "subagent"):
        if first := store.query().in_session(session.id).first("id"):
            by_file[first.source.path] = session
    for labels in labelled:
        session = by_file[labels.file]
        episodes = {episode.id: store.episode_events(episode.id) for episode in store.episodes(session.id)}
        yield _read(labels, folder, session, episodes)
    workspace.close()


def _read(labels: Labels, archive: Path, session: Session, episodes: Mapping[int, Sequence[StoredEvent]]) -> Labelled:
    readings = [read_episode(session, number, events) for number, events in episodes.items()]
    work = Work.of(action for reading in readings for action in reading.work.actions())
    events = [event for own in episodes.values() for event in own]
    lines = {event.id: event.source.lines[:1] for event in events}
    parts = [_marked(*stretch, labels, lines) for stretch in passages.stretches(session, events, work)]
    return Labelled(labels, archive, session, events if labels.invented else [], readings, parts)


def _excerpts(one: Labelled) -> Iterator[Labelled]:
    (part,) = one.parts
    if len(part.passages) < _WORTH_CUTTING:
        return
    quoted = [[part.passages[row].event for row in np.flatnonzero(marks.any(axis=0)).tolist()] for marks in part.marks]
    for labels, events in excerpts(one.labels, one.events, quoted, one.fold):
        yield replace(_read(labels, one.archive, one.session, {1: events}), fold=one.fold, is_excerpt=True)


def _marked(part: list[Passage], edits: list[Edit], labels: Labels, lines: dict[int, tuple[int, ...]]) -> Part:
    texts = [(letters(passage.text), lines[passage.event]) for passage in part]

    def quoted(quotes: Quotes) -> list[bool]:
        meant = [(letters(text), line) for line, text in quotes]
        return [any(is_quoted(text, quote, same_event=line in own) for quote, line in meant) for text, own in texts]

    marks = [[quoted(getattr(decision, name)) for name in FIELDS] for decision in labels.decisions]
    shaped = np.array(marks, bool).reshape(len(marks), len(FIELDS), len(part))
    is_user = np.array([passage.place == "user" for passage in part])
    shaped[:, FIELDS.index("yes")] &= is_user
    return Part(part, edits, shaped, is_user & quoted(labels.constraints), np.array(quoted(labels.loose_ends)))


def _divide(sessions: Sequence[Labelled]) -> None:
    """Give each project a fold: the largest first, to the fold that has the fewest decisions."""
    projects = defaultdict(list)
    for one in sessions:
        projects[one.labels.invented, one.labels.project].append(one)
    sizes = {name: sum(len(one.labels.decisions) for one in own) for name, own in projects.items()}
    filled = np.zeros((2, FOLDS))
    for name in sorted(projects, key=lambda name: (-sizes[name], name)):
        fold = int(filled[int(name[0])].argmin())
        filled[int(name[0]), fold] += sizes[name] + 0.1
        for one in projects[name]:
            one.fold = fold
