"""Which episodes or projects wait for a model."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.annotate import projects
from sessionmem.answers.annotate.requests import Request, requests
from sessionmem.answers.annotate.script import script
from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance, read_provenance
from sessionmem.derive.annotations import NOTE_KIND
from sessionmem.errors import UsageError
from sessionmem.indexes.provenance import ProvenanceIndex
from sessionmem.pipeline.workspace import Workspace

SUBJECTS = ("decisions", "advice")
_SMALLEST = 500  # tokens of transcript in a request
_EPISODES_FOR_A_QUESTION = 3


class Wanted(Struct, frozen=True, kw_only=True):
    """Which episodes to send, and in what portions."""

    filters: Filters
    of: str = "decisions"
    about: str | None = None
    again: bool = False
    limit: int | None = None
    size: int | None = None


def caught_up(workspace: Workspace, filters: Filters | None = None) -> Provenance:
    """What is annotated must be known for certain, or it would be paid for again."""
    workspace.refresh(wait=True)
    workspace.follow(ProvenanceIndex, wait=True)
    return read_provenance(workspace, filters)


def read_before(provenance: Provenance, session: str, again: bool, model: str | None) -> set[str]:
    """The refs of the events that any model has read, or with `again` that this one has."""
    if not again:
        return provenance.annotated(session)
    return {ref for body in _answers(provenance, session, again, model) for ref in body.get("events", ())}


def is_answered(provenance: Provenance, request: Request, again: bool, model: str | None) -> bool:
    """Whether any model has read all that it shows, or with `again` this one."""
    if not isinstance(request, projects.ProjectRequest):
        return read_before(provenance, request.session, again, model) >= request.refs
    own = _answers(provenance, request.session, again, model)
    return any(not body.get("events") and request.refs <= set(body.get("context", ())) for body in own)


def _answers(provenance: Provenance, session: str, again: bool, model: str | None) -> Iterator[dict[str, Any]]:
    """The bodies of a session's annotations by any model, or with `again` by this one."""
    notes = provenance.store.notes(NOTE_KIND, session)
    return (note.body for note in notes if not again or model in (note.author, note.body.get("model")))


def waiting(workspace: Workspace, wanted: Wanted, model: str | None = None) -> Iterator[Request]:
    """The newest session's first. A subagent that changed nothing is left out, unless it is asked for."""
    size = workspace.config.annotate.size if wanted.size is None else wanted.size
    if size < _SMALLEST:
        raise UsageError(f"A size of {size} tokens holds too little. Give at least {_SMALLEST}.")
    if wanted.of not in SUBJECTS:
        raise UsageError(f"A model cannot look for {wanted.of!r}. Choose from {' and '.join(SUBJECTS)}.")
    if wanted.of == "advice":
        return islice(_of_projects(workspace, wanted, size, model), wanted.limit)
    provenance = caught_up(workspace, replace(wanted.filters, as_of=None))
    store, passing = provenance.store, wanted.filters.resolve(provenance.store)
    if wanted.about is None:
        episodes = {row.episode for row in store.query(passing).headers()}
    else:
        from sessionmem.answers.trace.answer import episodes_for

        episodes = set(episodes_for(workspace, wanted.filters, wanted.about)[:_EPISODES_FOR_A_QUESTION])
    sessions = {episode.session for episode in store.episodes() if episode.id in episodes}

    def of_session(name: str) -> Iterable[Request]:
        entries, covered = script(provenance, name), read_before(provenance, name, wanted.again, model)
        is_asked_for = wanted.about or wanted.filters.session or provenance.sessions[name].relation != "subagent"
        if not (is_asked_for or any(entry.work.edits for entry in entries)):
            return ()
        return requests(name, entries, lambda e: e.episode in episodes and e.ref not in covered, size)

    names = (name for name in reversed(provenance.chosen) if name in sessions)
    return islice((request for name in names for request in of_session(name)), wanted.limit)


def _of_projects(workspace: Workspace, wanted: Wanted, size: int, model: str | None) -> Iterator[Request]:
    """Only those with a folder, since advice is for a file there."""
    if wanted.about or replace(wanted.filters, project=None, since=None, until=None) != Filters():
        raise UsageError("Advice is drawn from all of a project's messages. Choose by --project, --since and --until.")
    provenance = caught_up(workspace, wanted.filters)
    for project in dict.fromkeys(one.project for one in reversed(provenance.chosen.values()) if one.cwd):
        request = projects.latest(provenance, project, size) if project else None
        if request and not is_answered(provenance, request, wanted.again, model):
            yield request
