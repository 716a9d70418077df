"""The tools. Their docstrings and parameters' descriptions are what the model reads."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from mcp.server.mcpserver import Context
from pydantic import Field

from sessionmem.archive import Archive
from sessionmem.errors import NotFoundError
from sessionmem.mcp import replies
from sessionmem.mcp.caller import Caller
from sessionmem.model import Kind
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store, projects
from sessionmem.terminal import count

_EVERYWHERE = "all"
_MOST_HITS = 20
_SPARE_HITS = 50  # asked for on top, to make up for those in the caller's current turn
_EXPERIENCES = 3
_EXPERIENCES_FETCHED = 20  # before those of other projects are left out
_NEIGHBOURS = 2

Project = Annotated[str, Field(description='"." for the current project, another one\'s name, or "all".')]


class Tools:
    """Each call opens the archive again, always as its owner, so nothing is held or goes stale between calls."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def search(
        self,
        ctx: Context,
        query: Annotated[str, Field(description="Words, a question, a name or a pasted error.")],
        limit: Annotated[int, Field(ge=1, le=_MOST_HITS)] = 8,
        mode: Literal["auto", "literal", "regex"] = "auto",
        kind: Kind | None = None,
        since: Annotated[str | None, Field(description='A date, or words such as "2 weeks ago".')] = None,
        project: Project = ".",
    ) -> str:
        """Find past messages, commands, outputs and patches. Each hit has a [ref] that `show` opens."""
        with self._open() as (archive, store):
            current = _caller(ctx).current_turn(store)
            spare = min(len(current), _SPARE_HITS)
            found = archive.search(query, limit + spare, mode, kind=kind, since=since, project=_scope(store, project))
        hits = [hit for hit in found.hits if hit.ref not in current][:limit]
        tokens = min(160, replies.MOST_TOKENS // max(len(hits), 1) - 50)
        lines = [replies.event_line(h, tokens, f" in {h.project}" * (project == _EVERYWHERE)) for h in hits]
        return replies.reply("search", found, lines or ["No hits."])

    def trace(
        self,
        ctx: Context,
        target: Annotated[str, Field(description="A why-question, a ref, a file or a commit.")],
        project: Project = ".",
    ) -> str:
        """Tell why something was done: the decision, its alternatives, edits and checks, and whether it still holds."""
        with self._open() as (archive, store):
            current, scope = _caller(ctx).current_turn(store), _scope(store, project)
            result = archive.trace(target, project=scope)
            own = result.decision and any(event.ref in current for event in result.decision.evidence[:1])
            if own and (started := min(filter(None, current.values()), default=None)):
                before = datetime.fromisoformat(started) - timedelta(milliseconds=1)
                result = archive.trace(target, project=scope, as_of=before)
        leads = [lead for lead in result.leads if lead.ref not in current]
        return replies.reply("trace", result, replies.trace_lines(result, leads))

    def restore(
        self,
        ctx: Context,
        session: Annotated[str | None, Field(description="Default: your own, else the project's latest.")] = None,
        query: Annotated[str | None, Field(description="Favour what is relevant to this.")] = None,
        budget: Annotated[int, Field(ge=100, le=replies.MOST_TOKENS, description="Tokens.")] = 2000,
        whole_project: Annotated[bool, Field(description="A brief on the project's latest sessions.")] = False,
    ) -> str:
        """Get a session's working context back: request, constraints, decisions, what is done, failed and open."""
        with self._open() as (archive, store):
            own = _caller(ctx).session
            session = session or (own if own and not whole_project and store.session(own) else None)
            packet = archive.restore(session, budget, query=query, project="." if whole_project else None)
        return packet.text or replies.reply("restore", packet, [])

    def show(
        self,
        target: Annotated[str, Field(description="A ref, or a session's id.")],
        offset: Annotated[int, Field(ge=0, description="Where to go on, as the last page said.")] = 0,
    ) -> str:
        """Read one event in full between its neighbours, or a session's messages."""
        with self._open() as (archive, _):
            shown = archive.show(target, context=_NEIGHBOURS)
        return replies.reply("show", shown, replies.shown_lines(shown, offset))

    def blame(self, target: Annotated[str, Field(description="A commit, or FILE:LINE, of this repository.")]) -> str:
        """Name the agent session behind a commit or a line, with the evidence."""
        with self._open() as (archive, _):
            result = archive.blame(target)
        return replies.reply("blame", result, replies.blame_lines(result))

    def experience(
        self,
        ctx: Context,
        query: Annotated[str, Field(description="The problem, or its error as printed.")],
        project: Project = ".",
    ) -> str:
        """Find what was tried for a similar problem, what failed, and what was verified to work."""
        from sessionmem.answers.experience.finding import format_experiences

        with self._open() as (archive, store):
            current = _caller(ctx).current_turn(store)
            found = archive.experience(query, _EXPERIENCES_FETCHED)
            here = projects.matching(store.projects(), project)
        past = [record for record in found.experiences if record.episode not in current]
        near = [r for r in past if project == _EVERYWHERE or r.environment.get("project") in {None, *here}]
        lines = [format_experiences(near[:_EXPERIENCES]) or "No experience with this problem."]
        if elsewhere := len(past) - len(near):
            lines.append(f'Other projects have {count(elsewhere, "record")}: ask with project="{_EVERYWHERE}".')
        return replies.reply("experience", found, lines)

    @contextmanager
    def _open(self) -> Iterator[tuple[Archive, Store]]:
        with closing(Workspace(self._folder)) as workspace, Archive(self._folder) as archive:
            workspace.refresh()
            yield archive, workspace.store


def _caller(ctx: Context) -> Caller:
    return Caller.of(ctx.request_context.meta)


def _scope(store: Store, project: str) -> str | None:
    """The project filter. An unknown current project is never widened unasked."""
    if project == "." and not projects.matching(store.projects(), project):
        raise NotFoundError(
            f'No session of this project is archived yet. For others, ask with project="{_EVERYWHERE}".'
        )
    return None if project == _EVERYWHERE else project
