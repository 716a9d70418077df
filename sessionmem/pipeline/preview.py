"""Reading the end of a transcript that is not archived yet, without a lock or a write."""

import os
from pathlib import Path

from sessionmem import sources
from sessionmem.derive.echoes import is_echo
from sessionmem.importers.protocol import Draft, Drop
from sessionmem.importers.registry import importers
from sessionmem.model import Problem, Source, StoredEvent
from sessionmem.pipeline import projector
from sessionmem.pipeline.eraser import Eraser
from sessionmem.pipeline.matching import shared_length
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import extend
from sessionmem.sources import Feed, Journal, Skipped
from sessionmem.store import rows
from sessionmem.store.streams import Catalogue, Stream

_COPIED = ("session", "kind", "name", "speaker", "cwd", "time", "ended")
_OUTCOME = ("ok", "exit_code", "pending", "inherited", "undone")


def unarchived(workspace: Workspace, path: str | os.PathLike[str]) -> list[StoredEvent]:
    """The events that ingesting the file would add or change, in order. They have no row numbers or episodes."""
    catalogue = Catalogue(workspace.store.database)
    return [
        event
        for file in sources.discover([Path(path)])
        for feed in sources.feeds(file, lambda importer: catalogue.origins(workspace.scope, importer), None)
        if not isinstance(feed, Problem | Skipped | Journal)
        for event in _tail(workspace, catalogue, feed)
    ]


def _tail(workspace: Workspace, catalogue: Catalogue, feed: Feed) -> list[StoredEvent]:
    origin, scope = feed.origin, workspace.scope
    stream, state = Stream(0, scope, 1, origin), None
    with workspace.store.database.snapshot():
        for known in catalogue.versions(scope, origin.key)[:1]:
            if shared_length(workspace, feed, known, sample=True, shorter=False) == known.size:
                stream, state = known, catalogue.state(known.id)
    reader = importers()[origin.importer].reader(origin, state)
    drafts: dict[tuple[str, str], Draft] = {}
    for chunk in Eraser.load(workspace).filter([extend(stream, origin, list(feed.records(stream.size)))[0]], state):
        for record in projector.numbered(origin, chunk.records, stream.records, stream.lines):
            for item in projector.read(reader, record):
                if isinstance(item, Draft):
                    drafts[item.session, item.key] = item
                elif isinstance(item, Drop):
                    drafts.pop((item.session, item.key), None)
    return [_event(workspace, origin.path, draft) for draft in drafts.values()]


def _event(workspace: Workspace, path: str, draft: Draft) -> StoredEvent:
    text, call_length = rows.readable(draft.text, draft.output)
    return StoredEvent(
        ref=rows.ref_text(rows.ref_number(workspace.scope.tenant, workspace.scope.user, draft.session, draft.key)),
        text=text,
        call_length=call_length,
        source=Source(path, tuple(draft.lines), draft.locator),
        files=tuple(draft.files),
        echo=is_echo(draft.kind, draft.name, draft.text, draft.output),
        **{name: getattr(draft, name) for name in (*_COPIED, *_OUTCOME)},
    )
