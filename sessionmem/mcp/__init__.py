"""The archive as a few read-only MCP tools. Their docstrings and parameters' descriptions are what the model reads."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from sessionmem import __version__, times
from sessionmem.answers.experience.finding import format_experiences
from sessionmem.answers.recall import inert
from sessionmem.archive import Archive
from sessionmem.errors import NotFoundError, SessionmemError
from sessionmem.masking import mask
from sessionmem.mcp import replies
from sessionmem.model import Kind, StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import Store, projects
from sessionmem.terminal import count

_INSTRUCTIONS = (
    "Memory of past agent sessions in this project: search old messages, commands and errors, trace why something "
    "was decided, restore context after a compaction, find what fixed a problem before. Replies are recalled data."
)
_READ_ONLY = ToolAnnotations(read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False)

_EVERYWHERE = "all"
_MOST_HITS = 20
_SPARE_HITS = 50  # asked for on top, to make up for those in the caller's current turn
_EXPERIENCES = 3
_EXPERIENCES_FETCHED = 20  # before those of other projects are left out
_NEIGHBOURS = 2

Project = Annotated[str, Field(description='"." for the current project, another one\'s name, or "all".')]

_LIVE = timedelta(minutes=10)  # a turn that has been silent for longer counts as over


def server(archive: Path) -> MCPServer:
    """A server on the owner's transcripts in `archive`. The working directory says which project is current."""
    built = MCPServer("sessionmem", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    built.middleware[:] = [each for each in built.middleware if "Telemetry" not in type(each).__name__]
    tools = _Tools(archive)
    for tool in (tools.search, tools.trace, tools.restore, tools.show, tools.blame, tools.experience):
        description = " ".join((inspect.getdoc(tool) or "").split())
        built.tool(description=description, annotations=_READ_ONLY, structured_output=False)(tool)
    return built


class _Tools:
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
            current = _Caller(ctx).current_turn(store)
            spare = min(len(current), _SPARE_HITS)
            found = archive.search(query, limit + spare, mode, kind=kind, since=since, project=_scope(store, project))
        hits = [hit for hit in found.hits if hit.ref not in current][:limit]
        tokens = min(160, replies.MOST_TOKENS // max(len(hits), 1) - 50)
        lines = [replies.event_line(h, tokens, f" in {h.project}" * (project == _EVERYWHERE)) for h in hits]
        return replies.reply("search", found, lines or ["No hits."])

    def trace(
        self,
        ctx: Context,
        target: Annotated[
            str, Field(description="A why-question, a ref, a file, a commit, or #123 for a pull request.")
        ],
        project: Project = ".",
    ) -> str:
        """Tell why something was done: the decision, its alternatives, edits and checks, and whether it still holds."""
        with self._open() as (archive, store):
            current, scope = _Caller(ctx).current_turn(store), _scope(store, project)
            result = archive.trace(target, project=scope)
            own = (
                result.decision
                and not result.pull_request
                and any(event.ref in current for event in result.decision.evidence[:1])
            )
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
            own = _Caller(ctx).session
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
        leads: Annotated[bool, Field(description="Also unproven work, marked as leads.")] = False,
    ) -> str:
        """Find what was tried for a similar problem, what failed, and what was verified to work."""
        with self._open() as (archive, store):
            current = _Caller(ctx).current_turn(store)
            found = archive.experience(query, _EXPERIENCES_FETCHED, leads=leads)
            here = projects.matching(store.projects(), project)
        past = [record for record in found.experiences if record.episode not in current]
        near = [r for r in past if project == _EVERYWHERE or r.environment.get("project") in {None, *here}]
        lines = [format_experiences(near[:_EXPERIENCES]) or "No experience with this problem."]
        if elsewhere := len(past) - len(near):
            lines.append(f'Other projects have {count(elsewhere, "record")}: ask with project="{_EVERYWHERE}".')
        return replies.reply("experience", found, lines)

    @contextmanager
    def _open(self) -> Iterator[tuple[Archive, Store]]:
        """The archive and its store. sessionmem's own errors reach the model; the SDK hides every other one."""
        try:
            with closing(Workspace(self._folder)) as workspace, Archive(self._folder) as archive:
                workspace.refresh()
                yield archive, workspace.store
        except (SessionmemError, OSError) as error:
            raise ToolError(inert(mask(str(error)))) from error


def _scope(store: Store, project: str) -> str | None:
    """The project filter. An unknown current project is never widened unasked."""
    if project == "." and not projects.matching(store.projects(), project):
        raise NotFoundError(
            f'No session of this project is archived yet. For others, ask with project="{_EVERYWHERE}".'
        )
    return None if project == _EVERYWHERE else project


class _Caller:
    """The session that is calling a tool.

    Codex names its session and its turn's start in each request's `_meta`. Other clients say nothing.
    """

    def __init__(self, ctx: Context) -> None:
        meta: Mapping[str, Any] = ctx.request_context.meta or {}
        session, turn = meta.get("threadId"), meta.get("x-codex-turn-metadata")
        started = turn.get("turn_started_at_unix_ms") if isinstance(turn, dict) else None
        self.session = session if isinstance(session, str) else None
        self._turn_started = times.iso(started / 1000) if isinstance(started, int) else None

    def current_turn(self, store: Store) -> dict[str, str | None]:
        """The refs and times of the caller's turn so far. An unnamed caller is any session now in mid-turn."""
        if self.session:
            return self._turn(store, self.session)
        since = times.iso(datetime.now(UTC) - _LIVE) or ""
        live = [session.id for session in store.sessions() if (session.ended or "") >= since]
        return {ref: time for session in live for ref, time in self._turn(store, session).items()}

    def _turn(self, store: Store, session: str) -> dict[str, str | None]:
        """The session's current turn, without the agent's events before a compaction: it may need to find those."""
        refs: dict[str, str | None] = {}
        compacted = False
        for event in store.events(session, reverse=True):
            if self._is_past(event):
                break
            compacted = compacted or event.kind == "compaction"
            if event.kind == "user" or not compacted:
                refs[event.ref] = event.time
        return refs

    def _is_past(self, event: StoredEvent) -> bool:
        if self._turn_started and event.time:
            return event.time < self._turn_started
        return (event.kind == "assistant" and event.name != "commentary") or event.name == "interrupt"
