"""The archive as flat tables, read on demand for one tenant and user."""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from sessionmem.answers.entities import entities as list_entities
from sessionmem.answers.episodes import EpisodeSummary, summaries
from sessionmem.answers.filters import Filters
from sessionmem.answers.labels import NOTE_KIND, Label
from sessionmem.answers.provenance import read_provenance
from sessionmem.answers.tables import rows
from sessionmem.model import Session, StoredEvent
from sessionmem.pipeline.workspace import Workspace

R = TypeVar("R", bound=Struct)
Reader = Callable[[Workspace, Filters], Iterator[R]]
ColumnType = Literal["text", "integer", "boolean", "time", "list"]


class Column(Struct, frozen=True):
    name: str
    type: ColumnType
    description: str


class Table(NamedTuple):
    name: str
    row: type[Struct]
    read: Reader[Struct]

    @property
    def description(self) -> str:
        return inspect.getdoc(self.row) or ""

    @property
    def columns(self) -> list[Column]:
        properties = msgspec.json.schema(self.row)["$defs"][self.row.__name__]["properties"]
        return [Column(name, _type(schema), schema["description"]) for name, schema in properties.items()]


def _type(schema: dict[str, Any]) -> ColumnType:
    kinds: dict[str, ColumnType] = {"string": "text", "integer": "integer", "boolean": "boolean", "array": "list"}
    named = next(option["type"] for option in schema.get("anyOf", [schema]) if option["type"] != "null")
    return "time" if "format" in schema else kinds[named]


TABLES: dict[str, Table] = {}


def _table(row: type[R]) -> Callable[[Reader[R]], Reader[R]]:
    """Makes a function the reader of the table of its name."""

    def register(read: Reader[R]) -> Reader[R]:
        TABLES[read.__name__] = Table(read.__name__, row, read)
        return read

    return register


def _row(row: type[R], source: object, **given: Any) -> R:
    """A row whose other columns are the source's attributes of the same names."""
    return row(**{name: getattr(source, name) for name in row.__struct_fields__ if name not in given}, **given)


def session_row(session: Session) -> rows.SessionRow:
    return _row(rows.SessionRow, session, commit_hash=session.commit)


def _identity(shared: int | None, *own: str) -> str:
    """From the producer's id where copies keep that, else from what names the row within its session."""
    return hashlib.sha256(repr(own if shared is None else shared).encode()).hexdigest()[:16]


def event_row(
    event: StoredEvent, session: Session, episode: str | None, position: int, shared: int | None
) -> rows.EventRow:
    return rows.EventRow(
        ref=event.ref,
        session=session.id,
        episode=episode,
        position=position,
        project=session.project,
        kind=event.kind,
        name=event.name,
        time=event.time,
        text=event.text,
        ok=event.ok,
        exit_code=event.exit_code,
        inherited=event.inherited,
        undone=event.undone,
        path=event.source.path,
        line=next(iter(event.source.lines), None),
        identity=_identity(shared, event.ref),
    )


def episode_rows(workspace: Workspace, found: Iterable[EpisodeSummary]) -> Iterator[rows.EpisodeRow]:
    """An episode's identity is that of its first event."""
    store = workspace.store
    for name, own in groupby(found, key=lambda summary: summary.session.id):
        shared = store.shared_ids(name)
        for summary in own:
            yield _episode_row(summary, _identity(shared.get(summary.episode.id), summary.episode.ref))


def _episode_row(summary: EpisodeSummary, identity: str) -> rows.EpisodeRow:
    return _row(
        rows.EpisodeRow,
        summary.episode,
        project=summary.session.project,
        goal=summary.goal,
        state=summary.state,
        check_ref=summary.check,
        files=summary.files,
        verdict=summary.labels.verdict,
        tags=summary.labels.tags,
        identity=identity,
        session_events=summary.session.events,
    )


@_table(rows.SessionRow)
def sessions(workspace: Workspace, filters: Filters) -> Iterator[rows.SessionRow]:
    return map(session_row, reversed(filters.sessions(workspace.store)))


@_table(rows.EventRow)
def events(workspace: Workspace, filters: Filters) -> Iterator[rows.EventRow]:
    store = workspace.store
    for session in reversed(filters.sessions(store)):
        refs = {episode.id: episode.ref for episode in store.episodes(session.id)}
        shared = store.shared_ids(session.id)
        for position, event in enumerate(store.events(session.id), 1):
            yield event_row(event, session, refs.get(event.episode), position, shared.get(event.id))


@_table(rows.EpisodeRow)
def episodes(workspace: Workspace, filters: Filters) -> Iterator[rows.EpisodeRow]:
    return episode_rows(workspace, summaries(workspace, filters))


@_table(rows.EntityRow)
def entities(workspace: Workspace, filters: Filters) -> Iterator[rows.EntityRow]:
    for entity in list_entities(workspace, None, filters, evidence=False).entities:
        refs = dict.fromkeys(ref for transition in entity.transitions for ref in transition.refs)
        yield _row(rows.EntityRow, entity, refs=tuple(refs))


@_table(rows.TransitionRow)
def transitions(workspace: Workspace, filters: Filters) -> Iterator[rows.TransitionRow]:
    for entity in read_provenance(workspace, filters).lifecycles():
        named = {"kind": entity.kind, "name": entity.name, "session": entity.sessions[0], "project": entity.project}
        yield from (_row(rows.TransitionRow, transition, **named) for transition in entity.transitions)


@_table(rows.EdgeRow)
def edges(workspace: Workspace, filters: Filters) -> Iterator[rows.EdgeRow]:
    for source, edge, target in read_provenance(workspace, filters).links():
        labels = {"source_label": source.label, "target_label": target.label}
        yield _row(rows.EdgeRow, edge, **labels, session=source.session, refs=edge.evidence)


@_table(rows.DecisionRow)
def decisions(workspace: Workspace, filters: Filters) -> Iterator[rows.DecisionRow]:
    provenance = read_provenance(workspace, filters)
    for decision in provenance.decisions():
        linked, choice = decision.linked, decision.linked.choice
        yield _row(
            rows.DecisionRow,
            decision,
            session=linked.session,
            project=provenance.sessions[linked.session].project,
            summary=linked.summary,
            reason=choice.reason.text if choice.reason else None,
            made_by=choice.made.by,
            files=linked.files,
            commits=linked.hashes,
        )


@_table(rows.CheckRow)
def checks(workspace: Workspace, filters: Filters) -> Iterator[rows.CheckRow]:
    provenance = read_provenance(workspace, filters)
    for name, session in provenance.chosen.items():
        yield from (_row(rows.CheckRow, check, project=session.project) for check in provenance.work(name).checks)


@_table(rows.ErrorRow)
def errors(workspace: Workspace, filters: Filters) -> Iterator[rows.ErrorRow]:
    provenance = read_provenance(workspace, filters)
    for name, session in provenance.chosen.items():
        yield from (_row(rows.ErrorRow, error, project=session.project) for error in provenance.work(name).errors)


@_table(rows.ExperienceRow)
def experiences(workspace: Workspace, filters: Filters) -> Iterator[rows.ExperienceRow]:
    from sessionmem.answers.experience.reader import ExperienceReader

    reader = ExperienceReader(workspace)
    for record in reader.within(filters):
        yield _row(
            rows.ExperienceRow,
            record,
            project=record.environment.get("project"),
            failed_attempts=sum(attempt.outcome == "failed" for attempt in record.attempts),
            overturned=record.overturned is not None,
            verdict=reader.labels.of(record.id).verdict,
            tags=reader.labels.of(record.id).tags,
        )


@_table(rows.LabelRow)
def labels(workspace: Workspace, filters: Filters) -> Iterator[rows.LabelRow]:
    for note in workspace.store.notes(NOTE_KIND):
        label = msgspec.convert(note.body, Label)
        yield _row(rows.LabelRow, label, subject=note.subject, time=note.time, author=note.author)


@_table(rows.UsageRow)
def usage(workspace: Workspace, filters: Filters) -> Iterator[rows.UsageRow]:
    store = workspace.store
    event_filter = filters.resolve(store)
    for session in reversed(filters.sessions(store)):
        for used in store.token_usage(session.id):
            if event_filter.overlaps(used.time):
                time, model = used.time or session.started, used.model or session.model
                given = {"time": time, "model": model, "identity": _identity(used.shared, session.id, used.key)}
                yield _row(rows.UsageRow, used, session=session.id, project=session.project, **given)
