"""`sessionmem annotate`."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from sessionmem.cli.command import AllFilters, Invocation, Option, confirm
from sessionmem.errors import UsageError
from sessionmem.terminal import Printer, count

if TYPE_CHECKING:
    from sessionmem import results

_LISTED = 10
_NONE_WAITS = {"decisions": "No episode waits for a model.", "advice": "No project has messages that wait for a model."}

_model = partial(Option, panel="Your model")
Deep = Annotated[bool, _model("first have it read the episodes that the target leads to")]
With = Annotated[str | None, _model("your own `codex exec`, with no tools", "AGENT", ("codex",))]
Program = Annotated[str | None, _model("any program that reads a prompt and prints the answer", "PROGRAM")]
Endpoint = Annotated[str | None, _model("an OpenAI-compatible server, local ones too", "URL")]
ModelName = Annotated[str | None, _model("the model to ask for, and the name to keep", "NAME")]
Yes = Annotated[bool, _model("send without asking", flags=("--yes", "-y"))]


def annotate(
    cli: Invocation,
    with_: With = None,
    command: Program = None,
    endpoint: Endpoint = None,
    requests: Annotated[str | None, _model("write the requests as OpenAI Batch lines instead", "FILE")] = None,
    responses: Annotated[str | None, _model("read a batch's answers to them", "FILE")] = None,
    model: ModelName = None,
    jobs: Annotated[int, _model("requests at a time", "N", min=1)] = 1,
    timeout: Annotated[float | None, _model("how long one request may take (default: 600)", "SECONDS")] = None,
    yes: Yes = False,
    of: Annotated[str, Option("what to look for", "SORT", ("decisions", "advice"))] = "decisions",
    dry_run: Annotated[bool, Option("only say what would be sent")] = False,
    limit: Annotated[int | None, Option("at most N requests, the newest session's first", "N", min=1)] = None,
    size: Annotated[int | None, Option("tokens of transcript in a request (default: 40000)", "TOKENS")] = None,
    again: Annotated[bool, Option("also the episodes that another model has read")] = False,
    **filters: AllFilters,
) -> int:
    """Have your own model find the decisions, with every quote checked.

    Name it by --with codex, --command or --endpoint. It says what it will send and where, and asks first. No episode
    is sent twice. With --of advice it reads only what you typed in each project, for what you keep repeating.

    sessionmem annotate --project . --since 2026-03-01 --dry-run
    sessionmem annotate --requests batch.jsonl
    sessionmem annotate --of advice --project . --with codex
    """
    given: dict[str, Any] = {"using": with_, "command": command, "endpoint": endpoint, "model": model, **filters}
    given |= {"requests": requests, "responses": responses, "jobs": jobs, "timeout": timeout}
    given |= {"of": of, "limit": limit, "size": size, "again": again}
    if dry_run or requests is not None or responses is not None:
        result = cli.archive.annotate(dry_run=dry_run, progress=cli.progress, **given)
    else:
        result = asked(cli, yes, given)
    cli.emit(result, _render_plan if dry_run else render if requests is None else _render_requests)
    return int(bool(result.refused) and not (result.kept or result.already))


def asked(cli: Invocation, yes: bool, given: dict[str, Any]) -> "results.Annotated":
    """Say on standard error what would be sent, and send it if the user agrees."""
    from sessionmem.answers.annotate import NO_MODEL

    plan = cli.archive.annotate(dry_run=True, **given)
    cli.progress.close()
    if not plan.requests:
        return plan
    if plan.model is None:
        raise UsageError(NO_MODEL)
    _render_plan(Printer(sys.stderr), plan, "This sends")
    if not yes:
        confirm("Send it?", "Nothing was sent.", "Add --yes to send it.")
    agreed: dict[str, Any] = given | {"limit": plan.requests}
    return cli.archive.annotate(progress=cli.progress, **agreed)


def _amount(result: "results.Annotated") -> str:
    what = "your messages" if result.of == "advice" else count(result.episodes, "episode")
    size = f"{count(result.requests, 'request')}, about {result.tokens:,} tokens"
    return f"{what} of {count(result.sessions, 'session')}: {size}"


def _render_plan(out: Printer, plan: "results.Annotated", verb: str = "This would send") -> None:
    if not plan.requests:
        out.wrap(_NONE_WAITS[plan.of])
        return
    if plan.of == "advice":
        out.wrap(f"{verb} {_amount(plan)}.")
        out.wrap("only what you typed, with secrets masked", lead="What   ")
    else:
        out.wrap(f"{verb} {_amount(plan)}. The answers add about half as many.")
        out.wrap("dialogue, plans, commit texts and a line for each action, with secrets masked", lead="What   ")
    if plan.destination:
        out.wrap(plan.destination, lead="Where  ")


def _render_requests(out: Printer, result: "results.Annotated") -> None:
    out.wrap(f"Wrote {_amount(result)}, for {result.model}.")
    out.line(result.destination or "")
    if result.requests:
        out.wrap("It holds dialogue with secrets masked. Run the batch, and then `annotate --responses FILE`.")


def render(out: Printer, result: "results.Annotated") -> None:
    if result.kept or result.refused:
        found = ", ".join(count(getattr(result, f"{noun}s"), noun) for noun in ("decision", "constraint", "idea"))
        if result.of == "advice":
            found = f"{count(result.advice, 'line')} of advice, which `review --of advice` shows"
        out.wrap(f"Kept {count(result.kept, 'answer')}", f": {found}." if result.kept else ".")
    elif not result.already:
        out.wrap(_NONE_WAITS[result.of])
    if result.already:
        out.wrap(f"In the archive already: {count(result.already, 'answer')}.")
    if result.citations or result.refused_citations:
        out.wrap(f"Citations: {result.citations:,} kept, {result.refused_citations:,} refused.")
    if result.input_tokens:
        out.wrap(f"Tokens: {result.input_tokens:,} in, {result.output_tokens:,} out.")
    if result.refused:
        out.wrap(f"Refused {count(len(result.refused), 'answer')}. The next run asks again.", style="yellow")
    for refusal in result.refused[:_LISTED]:
        out.wrap(refusal.reason, lead=(f"  …{refusal.session[-8:]}  " if refusal.session else "  ", "cyan"))
    if more := result.refused[_LISTED:]:
        out.line((f"  … and {len(more):,} more; --json lists them", "dim"))
