"""`Archive`: one method for each question that the archive answers.

A method imports its answer when it is called, because start-up is most of a query's time. For the same reason the
return types are named through `sessionmem.results`, which is imported only when someone resolves them.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

import sessionmem
from sessionmem import forks
from sessionmem.answers.filters import Filters, When, as_tuple, check_limit
from sessionmem.errors import UsageError
from sessionmem.model import DEFAULT_TENANT, Result, Scope
from sessionmem.pipeline.workspace import Workspace
from sessionmem.progress import Progress, quiet

if TYPE_CHECKING:
    import sessionmem.results

AnyPath = str | os.PathLike[str]
P = ParamSpec("P")
R = TypeVar("R", bound=Result)
S = TypeVar("S", bound=Struct)


@forks.guarded
class Archive:
    """An archive folder. For a method that is also a command, `result.to_dict()` is what `--json` prints."""

    def __init__(self, path: AnyPath | None = None, *, tenant: str | None = None, user: str | None = None) -> None:
        """Name an archive: `path`, else `SESSIONMEM_ARCHIVE`, else the user's data folder. Nothing is created yet."""
        self._workspace = Workspace(path, Scope(tenant or DEFAULT_TENANT, user or ""))

    @property
    def path(self) -> Path:
        return self._workspace.root

    def close(self) -> None:
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def ingest(
        self,
        paths: AnyPath | Iterable[AnyPath] | None = None,
        embed: bool = True,
        *,
        source: str | None = None,
        thorough: bool = False,
        progress: Progress = quiet,
    ) -> sessionmem.results.Ingested:
        """Archive and index what is new in files, folders or other archives; by default, in the agents' own folders.

        `source` names the store that Agents SDK files belong to. `thorough` compares every file in full, and verifies
        the log. A log that is found damaged is healed, with what these files and archives have of its lost records.
        """
        from sessionmem.pipeline.ingest import ingest

        named = [paths] if isinstance(paths, str | os.PathLike) else paths
        return ingest(self._workspace, named, embed=embed, source=source, thorough=thorough, progress=progress)

    def status(self) -> sessionmem.results.Status:
        """Sizes, and how far each projection is behind. Changes nothing."""
        from sessionmem.pipeline.status import status

        return status(self._workspace)

    def check(self, *, sources: bool = False, progress: Progress = quiet) -> sessionmem.results.Checked:
        """Verify the log and every ref, and make damaged derived data anew.

        With `sources`, also compare each source file with its archived copy.
        """
        from sessionmem.pipeline.check import check

        return check(self._workspace, sources, progress)

    def rebuild(self, embed: bool = True, *, progress: Progress = quiet) -> sessionmem.results.Status:
        """Make all derived data anew from the log alone."""
        from sessionmem.pipeline.check import rebuild
        from sessionmem.pipeline.status import status

        warnings = rebuild(self._workspace, embed, progress)
        return replace(status(self._workspace), warnings=tuple(warnings))

    def forget(
        self,
        *,
        session: str | None = None,
        project: str | None = None,
        user: str | None = None,
        event: str | None = None,
        text: str | None = None,
        dry_run: bool = False,
        progress: Progress = quiet,
    ) -> sessionmem.results.Forgotten:
        """Erase a session, a project, an application's user, an event or a literal text, for good."""
        from sessionmem.pipeline.erasure import forget
        from sessionmem.pipeline.privacy.selection import select

        workspace, selection = select(self._workspace, session, project, user, event, text)
        return forget(workspace, selection, dry_run=dry_run, progress=progress)

    def sessions(
        self,
        limit: int | None = None,
        *,
        project: str | None = None,
        producer: str | None = None,
        since: When = None,
        until: When = None,
        offset: int = 0,
        nested: bool = False,
        parent: str | None = None,
        ids: Sequence[str] | None = None,
        outcomes: bool = False,
    ) -> sessionmem.results.Sessions:
        """The sessions, newest first; with `parent`, only its forks and subagents; with whole `ids`, only those.

        With `nested`, each is followed by its descendants, and `limit` and `offset` count such families. `outcomes`
        adds what came of each, as far as provenance is derived. It never waits for that.
        """
        from sessionmem.answers.sessions import sessions

        check_limit(limit or None)  # A limit of 0 gives no sessions.
        filters = _struct(Filters, locals())
        return self._answer(sessions, filters, limit, ids, offset, nested=nested, parent=parent, outcomes=outcomes)

    def show(
        self,
        target: str,
        *,
        context: int = 3,
        raw: bool = False,
        outline: bool = False,
        episode: int | None = None,
        start: str | None = None,
        before: str | None = None,
        limit: int | None = None,
        offset: int = 0,
        kind: str | Sequence[str] | None = None,
        cursor: str | None = None,
    ) -> sessionmem.results.Shown:
        """A session's events, or one event with `context` neighbours on each side. `raw` adds the original records.

        `outline` gives what each episode asked, answered and did, instead of a whole session's events. The other
        arguments give a window of the session: an `episode` by its number, from the ref `start`, up to the ref
        `before`, of some `kind`, or what changed since a `cursor`. `limit` keeps the first so many, or the last if it
        is negative or only `before` bounds them; `offset` skips so many at that end first.
        """
        from sessionmem.answers.show import Window, show

        return self._answer(show, target, _struct(Window, locals()), context=context, raw=raw, outline=outline)

    def search(
        self,
        query: str,
        limit: int = 10,
        mode: str = "auto",
        by: str = "event",
        *,
        project: str | None = None,
        session: str | None = None,
        producer: str | None = None,
        kind: str | Sequence[str] | None = None,
        failed: bool = False,
        since: When = None,
        until: When = None,
        as_of: When = None,
        copies: bool = False,
        explain: bool = False,
    ) -> sessionmem.results.Search:
        """The events that best match any text, each with the passage that matched.

        `mode` is auto, literal, regex, lexical, semantic or hybrid. `by` is event, episode or session; a group is given
        by its best event. Dates are datetimes or text such as `March` or `2 weeks ago`. With `copies`, repeats are not
        folded, and context, inherited copies, undone turns and sessionmem's own output rank like any event.
        """
        from sessionmem.answers.search.results import search

        check_limit(limit)
        filters = _struct(Filters, locals())
        return self._answer(search, query, filters, limit=limit, mode=mode, by=by, copies=copies, explain=explain)

    def timeline(
        self,
        subject: str | None = None,
        limit: int = 30,
        *,
        project: str | None = None,
        session: str | None = None,
        producer: str | None = None,
        kind: str | Sequence[str] | None = None,
        failed: bool = False,
        since: When = None,
        until: When = None,
        as_of: When = None,
    ) -> sessionmem.results.Timeline:
        """A moment for each episode, oldest first: the edits of a file, the talk of a topic, or with no subject the
        requests. The latest `limit` are kept. The filters are those of `search`.
        """
        from sessionmem.answers.search.results import timeline

        check_limit(limit)
        return self._answer(timeline, subject, _struct(Filters, locals()), limit)

    def trace(
        self, target: str, *, project: str | None = None, session: str | None = None, as_of: When = None
    ) -> sessionmem.results.Trace:
        """The decision behind a question, a ref, a file or a commit, and its story; or the story of a pull request.

        With `as_of`, both the decision and its state and standing come from what had happened by then.
        """
        from sessionmem.answers.trace.answer import trace

        return self._answer(trace, target, _struct(Filters, locals()))

    def graph(
        self,
        target: str,
        *,
        depth: int = 3,
        project: str | None = None,
        session: str | None = None,
        as_of: When = None,
    ) -> sessionmem.results.Graph:
        """What led to the target and what came of it, within `depth` edges. A session's id gives its whole graph."""
        from sessionmem.answers.graph import graph

        return self._answer(graph, target, _struct(Filters, locals()), depth)

    def correct(
        self,
        target: str,
        judgement: sessionmem.results.Judgement = "corrected",
        *,
        kind: str = "decision",
        name: str | None = None,
        summary: str | None = None,
        state: str | None = None,
        standing: str | None = None,
        note: str | None = None,
        author: str = "",
    ) -> sessionmem.results.Corrected:
        """Confirm, reject or correct a derived record. This writes to the log, so it survives `rebuild`.

        `target` is a decision's id, or the ref of an event that the record rests on. `name` singles out one of
        several records on that event.
        """
        from sessionmem.answers.correct import correct
        from sessionmem.derive.corrections import Correction

        return self._answer(correct, _struct(Correction, locals()))

    def annotate(
        self,
        *,
        using: str | None = None,
        command: str | None = None,
        endpoint: str | None = None,
        requests: AnyPath | None = None,
        responses: AnyPath | None = None,
        model: str | None = None,
        of: str = "decisions",
        about: str | None = None,
        again: bool = False,
        limit: int | None = None,
        size: int | None = None,
        jobs: int = 1,
        timeout: float | None = None,
        dry_run: bool = False,
        project: str | None = None,
        session: str | None = None,
        producer: str | None = None,
        kind: str | Sequence[str] | None = None,
        failed: bool = False,
        since: When = None,
        until: When = None,
        as_of: When = None,
        progress: Progress = quiet,
    ) -> sessionmem.results.Annotated:
        """Have your own model read the episodes that none has read, and keep what stands the check in the log.

        This sends masked dialogue to that model without asking; `dry_run` tells what and where. The model is
        `using="codex"`, a `command`, an `endpoint`, or else that of `config.toml`. Or write `requests` for a batch, and
        read its `responses`. The filters are those of `search`; `about` leaves the episodes that this target of `trace`
        leads to. `limit` counts requests, and `size` the tokens of transcript in each. With `of="advice"` it reads
        each project's typed messages instead, for `review(of="advice")`.
        """
        from sessionmem.answers.annotate import Way, annotate
        from sessionmem.answers.annotate.choosing import Wanted

        check_limit(limit)
        wanted = _struct(Wanted, locals() | {"filters": _struct(Filters, locals())})
        return annotate(self._workspace, wanted, _struct(Way, locals()), dry_run=dry_run, progress=progress)

    def note(
        self,
        text: str,
        kind: str = "decision",
        session: str | None = None,
        *,
        project: str | None = None,
        by: str | None = None,
        agent: bool = False,
    ) -> sessionmem.results.Noted:
        """Pin a decision, a constraint or an idea in the log: for a session, a project, or else this folder's project.

        `by` is who writes it: by default, the login. It is an agent's with `agent`, and always in an agent's shell.
        """
        from sessionmem.answers.notes import note

        return note(self._workspace, text, kind, session, project, by, agent)

    def entities(
        self,
        kind: str | None = None,
        session: str | None = None,
        *,
        name: str | None = None,
        state: str | None = None,
        project: str | None = None,
        producer: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int | None = None,
        evidence: bool = True,
    ) -> sessionmem.results.Entities:
        """List goals, decisions, skills, files, errors, checks, commits and more, each with its lifecycle.

        `name` is a whole name or a part of one, and brings the evidence for every transition. `since` and `until`
        choose sessions. `limit` holds for each kind. Without `evidence` it is quicker, and only transitions have refs.
        """
        from sessionmem.answers.entities import entities

        check_limit(limit)
        filters = _struct(Filters, locals() | {"kind": None})  # This `kind` is an entity's, not an event's.
        return self._answer(entities, kind, filters, state=state, name=name, limit=limit, evidence=evidence)

    def blame(self, target: str, repo: AnyPath = ".") -> sessionmem.results.Blame:
        """Name the session that made a commit or wrote `FILE:LINE`, with the request and the decision behind it.

        The repository is only read. A person's commit has no session, even if it holds an agent's edits.
        """
        from sessionmem.answers.blame import blame

        return self._answer(blame, target, repo)

    def restore(
        self,
        session: str | None = None,
        budget: int = 2000,
        *,
        at: str | None = None,
        query: str | None = None,
        project: str | None = None,
    ) -> sessionmem.results.Packet:
        """What an agent needs to carry on with a session, in at most `budget` tokens.

        With no `session`, it is the latest one of the current folder's project. `at` is the ref of the last event to
        take into account. `query` favours what is relevant to it. `project` (a name, URL or folder) gives a brief on
        that project's latest sessions instead.
        """
        from sessionmem.answers.restore import restore

        return self._answer(restore, session, budget, at=at, query=query, project=project)

    def resume(
        self,
        session: str,
        *,
        agent: str | None = None,
        fresh: bool = False,
        budget: int = 2000,
        cwd: AnyPath | None = None,
        write_back: bool = False,
    ) -> sessionmem.results.Resumption:
        """The command that opens a session, or that of a ref, in its agent and its folder or `cwd`. It is not run.

        With another `agent` (codex or claude), or with `fresh`, it starts a new session from a packet of `budget`
        tokens. Only `write_back` writes: the files that the agent no longer has, and never over one.
        An idea's id always starts a new session, from the context in which it was raised.
        """
        from sessionmem.answers.resume import resume
        from sessionmem.derive.ideas import PREFIX

        folder = None if cwd is None else os.fspath(cwd)
        if session.startswith(PREFIX):
            from sessionmem.answers.ideas import pick_up

            return self._answer(pick_up, session, agent=agent, cwd=folder, budget=budget)
        return self._answer(resume, session, agent=agent, fresh=fresh, budget=budget, cwd=folder, write_back=write_back)

    def experience(self, query: str, limit: int = 3, *, leads: bool = False) -> sessionmem.results.Experiences:
        """What was tried for a problem or a pasted error, and what worked. An unrelated query gets nothing.

        `leads` adds the records whose problem, change and outcome no evidence ties together.
        """
        from sessionmem.answers.experience.finding import find

        check_limit(limit)
        return self._answer(find, query, limit, leads=leads)

    def export_experience(self, path: AnyPath) -> sessionmem.results.Exchanged:
        """Write this scope's shared experiences to a file that another archive can import."""
        from sessionmem.answers.experience.recording import export_to

        return self._answer(export_to, path)

    def import_experience(self, path: AnyPath) -> sessionmem.results.Exchanged:
        """Take in a file of experiences, creating the archive if need be. Those already here are skipped."""
        from sessionmem.answers.experience.recording import import_from

        return self._answer(import_from, path) if self._workspace.exists else import_from(self._workspace, path)

    def report(
        self,
        *,
        project: str | None = None,
        session: str | None = None,
        producer: str | None = None,
        since: When = None,
        until: When = None,
        compare: When = None,
        limit: int = 20,
    ) -> sessionmem.results.Report:
        """How the agents behaved, with evidence for each figure and at most `limit` findings in a section.

        `compare` is a date, or the name of a skill: the work before it, or its last change, is set against that after.
        """
        from sessionmem.answers.report import report

        check_limit(limit)
        return self._answer(report, _struct(Filters, locals()), compare, limit)

    def review(
        self,
        targets: str | Sequence[str] = (),
        *,
        verdict: str | None = None,
        tags: str | Sequence[str] = (),
        untags: str | Sequence[str] = (),
        note: str | None = None,
        mark: str | None = None,
        by: str | None = None,
        of: str | None = None,
        state: str | None = None,
        label: str | None = None,
        topic: str | None = None,
        leads: bool = False,
        limit: int | None = None,
        project: str | None = None,
        session: str | None = None,
        producer: str | None = None,
        since: When = None,
        until: When = None,
    ) -> sessionmem.results.Review:
        """Label the `targets`, which are refs in episodes or other ids; without any, list the candidates.

        `verdict` is accepted, rejected or cleared; an idea's `mark` is done, dismissed or open. `by` is who gives them:
        by default, the login. The other arguments narrow the list: `of` is episode, experience, idea or advice, and
        `label` is a verdict, a tag or any. Ideas are narrowed by a `topic`, and `leads` adds doubtful ones.
        """
        from sessionmem.answers import review

        check_limit(limit)
        given = review.label_of(verdict, as_tuple(tags), as_tuple(untags), note)
        filters, wanted = _struct(Filters, locals()), _struct(review.Wanted, locals())
        if targets:
            if wanted != review.Wanted() or filters != Filters():
                raise UsageError("Give either ids or filters, not both.")
            return self._answer(review.labelled, as_tuple(targets), given, mark, by)
        if given or mark is not None:
            raise UsageError("Name the episodes or experiences to label. `sessionmem review --list` shows their ids.")
        return self._answer(review.waiting, filters, wanted)

    def export(
        self,
        format: str,
        dir: AnyPath,
        *,
        state: str | None = None,
        label: str | None = None,
        validation: float = 0.1,
        versions: bool = False,
        repo: AnyPath | None = None,
        prove: bool = False,
        approve: Callable[[tuple[str, ...]], bool] | None = None,
        setup: str | None = None,
        timeout: float = 300.0,
        progress: Progress | None = None,
        project: str | None = None,
        session: str | None = None,
        producer: str | None = None,
        kind: str | Sequence[str] | None = None,
        failed: bool = False,
        since: When = None,
        until: When = None,
        as_of: When = None,
    ) -> sessionmem.results.Exported:
        """Write a folder of raw (the source files), sft, preference, evals, parquet or markdown.

        Without `state` or `label`, the three datasets take what is verified or accepted. `validation` is the share of
        session families in their validation split. `versions` adds the earlier versions of raw files.

        For evals, `repo` is the repository that gives starting commits and files. `prove` keeps the cases whose check
        fails before the solution and passes after it, in scratch clones, after `setup` and within `timeout` seconds.
        The checks come from transcripts, so none runs unless `approve` is given them all and returns True.
        """
        from sessionmem.answers.export import export
        from sessionmem.answers.export.types import EvalOptions

        filters = _struct(Filters, locals() | {"kind": as_tuple(kind) if kind else None})
        evals = EvalOptions(repo, prove, approve, setup, timeout, progress or quiet)
        write = partial(export, format=format, folder=dir, filters=filters, state=state, label=label, evals=evals)
        if format == "raw" and filters == Filters():  # That needs the log alone.
            return write(self._workspace, validation=validation, versions=versions)
        return self._answer(write, validation=validation, versions=versions)

    def sql(self, query: str, limit: int = 100_000) -> sessionmem.results.Rows:
        """The rows of one SELECT over the views in docs/sql.md, which hold only this tenant's and user's data."""
        from sessionmem.answers import sql

        check_limit(limit)
        return self._answer(sql.query, query, limit)

    def _answer(self, answer: Callable[Concatenate[Workspace, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """The answer from a refreshed workspace, marked if some of the data behind it was not caught up."""
        result = self._workspace.read(lambda workspace: answer(workspace, *args, **kwargs))
        return replace(result, stale=True) if self._workspace.stale else result


def _struct(kind: type[S], arguments: Mapping[str, Any]) -> S:
    """A struct of those of a method's arguments that are its fields."""
    return kind(**{name: arguments[name] for name in kind.__struct_fields__ if name in arguments})
