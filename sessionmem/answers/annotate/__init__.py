"""`annotate`: having the user's own model read episodes, and keeping in the log what stands the check."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import islice, takewhile
from queue import SimpleQueue
from threading import Thread

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.annotate import projects
from sessionmem.answers.annotate.choosing import Wanted, caught_up, is_answered, waiting
from sessionmem.answers.annotate.requests import Request, find, speaking_ref
from sessionmem.answers.annotate.script import script
from sessionmem.answers.annotate.tally import Annotated, Refusal, Tally
from sessionmem.answers.filters import Filters
from sessionmem.derive import grouped
from sessionmem.errors import InputError, UsageError
from sessionmem.llm import Model, ModelError, Reply, batch, choose
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.workspace import Workspace
from sessionmem.progress import Progress
from sessionmem.terminal import count

NO_MODEL = (
    "Name your model: --with codex, --command PROGRAM or --endpoint URL, or once under [annotate] in config.toml. "
    "`annotate --requests FILE` writes a batch instead."
)
_PATIENCE = 8  # answers in a row that are of no use


class Way(Struct, frozen=True, kw_only=True):
    """How a model is reached, as it was typed."""

    using: str | None = None
    command: str | None = None
    endpoint: str | None = None
    requests: str | os.PathLike[str] | None = None
    responses: str | os.PathLike[str] | None = None
    model: str | None = None
    timeout: float | None = None
    jobs: int = 1


def annotate(workspace: Workspace, wanted: Wanted, way: Way, *, dry_run: bool, progress: Progress) -> Annotated:
    """See `Archive.annotate`."""
    ways = {"--with": way.using, "--command": way.command, "--endpoint": way.endpoint}
    ways_and_files = ways | {"--requests": way.requests, "--responses": way.responses}
    if len(named := [flag for flag, value in ways_and_files.items() if value is not None]) > 1:
        raise UsageError(f"Give either {named[0]} or {named[1]}, not both.")
    if way.jobs < 1:
        raise UsageError(f"Give at least 1 for the jobs, not {way.jobs}.")
    if way.responses is not None:
        if dry_run or wanted.filters != Filters() or wanted.about or wanted.limit:
            raise UsageError("--responses reads the whole file. Filters, --limit and --dry-run go with --requests.")
        return _read_responses(workspace, way.responses, way.model, wanted.again, progress)
    if way.requests is not None and not dry_run:
        return _write_requests(workspace, wanted, way.requests, way.model)
    usual = workspace.config.annotate
    given, name = (way, way.model) if named else (usual, way.model or usual.model)
    chosen = cache(  # Naming Codex's model starts Codex, so that waits until there is something to ask.
        lambda: choose(
            using=given.using, command=given.command, endpoint=given.endpoint, model=name, timeout=way.timeout
        )
    )
    plan = _plan(workspace, wanted, model.name if wanted.again and (model := chosen()) else name)
    if not plan.requests:
        return plan
    if dry_run:
        return replace(plan, model=model.name, destination=model.destination) if (model := chosen()) else plan
    if (model := chosen()) is None:
        raise UsageError(NO_MODEL)
    return _ask(workspace, wanted, model, way.jobs, plan.requests, progress)


def _plan(workspace: Workspace, wanted: Wanted, model: str | None) -> Annotated:
    """What would be sent. Nothing is."""
    tally = Tally(workspace, wanted.of)
    for request in waiting(workspace, wanted, model):
        tally.sent(request)
    return tally.result(None, None)


def _write_requests(workspace: Workspace, wanted: Wanted, path: str | os.PathLike[str], model: str | None) -> Annotated:
    if os.fspath(path) == "-":
        raise UsageError("--requests writes a file. Give its name.")
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if (start := file.read(200)).strip() and b'"method"' not in start:
                raise UsageError(f"{path} holds no requests, and is not overwritten. To read answers, use --responses.")
    tally, unsent = Tally(workspace, wanted.of), waiting(workspace, wanted, model := model or batch.DEFAULT_MODEL)
    batch.write_requests(path, (tally.sent(request).prompt for request in unsent), model)
    return tally.result(model, os.path.abspath(path))


def _read_responses(
    workspace: Workspace, path: str | os.PathLike[str], model: str | None, again: bool, progress: Progress
) -> Annotated:
    provenance, tally, replies = caught_up(workspace), Tally(workspace), list(batch.read_responses(path))

    def session_of(reply: Reply) -> str | None:
        ref = speaking_ref(reply.id)
        event = provenance.event(ref) if ref else None
        return event.session if event else None

    done = 0
    for session, own in grouped(replies, session_of).items():
        entries = script(provenance, session) if session else []
        for reply in own:
            progress("Checking answers", done := done + 1, len(replies))
            request = find(reply.id, session, entries) if session else projects.find(provenance, reply.id)
            if request is None:
                unknown = "this archive has no such request, or its events have changed or been forgotten since"
                tally.refused.append(Refusal(reply.id[:64], session, reply.failure or unknown))
            elif is_answered(provenance, request, again, model or reply.model):
                tally.counts["already"] += 1
            else:
                tally.answered(tally.sent(request), replace(reply, model=model or reply.model), model)
    if not replies:
        raise InputError(f"{path} holds no answer. Name the batch's output file.")
    return tally.finished(model or next((reply.model for reply in replies if reply.model), None), None)


def _ask(workspace: Workspace, wanted: Wanted, model: Model, jobs: int, total: int, progress: Progress) -> Annotated:
    """Each answer is in the log as soon as it is checked, so a run that is cut short has lost nothing."""
    with lock(workspace.root, "annotate"):  # Two runs at once would pay for the same episodes.
        tally = Tally(workspace, wanted.of)
        unsent = takewhile(lambda _: tally.refused_in_a_row < _PATIENCE, waiting(workspace, wanted, model.name))
        progress(stage := f"Asking {model.name}", 0, total)
        try:
            for done, (request, reply) in enumerate(_replies(model, map(tally.sent, unsent), jobs), 1):
                tally.answered(request, reply, model.name)
                progress(stage, done, total)
        except ModelError as error:
            if kept := tally.finished(None, None).kept:
                raise ModelError(f"{error} Kept {count(kept, 'answer')} from before that.") from error
            raise
    stopped = f"Stopped after {_PATIENCE} refused answers in a row. Try another model, or a smaller --size."
    result = tally.finished(model.name, model.destination)
    return replace(result, warnings=(stopped,)) if tally.refused_in_a_row >= _PATIENCE else result


def _replies(model: Model, unsent: Iterator[Request], jobs: int) -> Iterator[tuple[Request, Reply]]:
    """As they come. An error is raised only after the answers that were under way, since those are paid for."""
    arrived: SimpleQueue[tuple[Request, Reply | Exception]] = SimpleQueue()

    def send(request: Request) -> None:
        try:
            arrived.put((request, model.ask(request.prompt)))
        except Exception as error:
            arrived.put((request, error))

    running, failure = 0, None
    while True:
        for request in islice(unsent, 0 if failure else jobs - running):
            Thread(target=send, args=(request,), daemon=True).start()  # An executor would hold Ctrl-C up.
            running += 1
        if not running:
            break
        (request, reply), running = arrived.get(), running - 1
        if isinstance(reply, Exception):
            failure = failure or reply
        else:
            yield request, reply
    if failure:
        raise failure
