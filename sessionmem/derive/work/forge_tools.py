"""What sessions do with pull requests through a forge's MCP tools."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from sessionmem.derive.work import Action, Check, PullSign, ci, forge, forge_output
from sessionmem.derive.work.forge_output import gist, linked
from sessionmem.derive.work.shell import at
from sessionmem.model import StoredEvent
from sessionmem.text.pull_requests import URL

_TOOL = re.compile(r"mcp__(?!.{200}).*__(?:github_)?(\w*(?:pull_request|merge_request|(?<![a-z])pr(?![a-z]))\w*)")


def from_tool(event: StoredEvent) -> Iterator[Action]:
    """What a successful call of a forge's MCP tool did."""
    if not (tool := _TOOL.fullmatch(event.name or "")) or event.pending:
        return
    given, verb, output = forge_output.arguments(event.call), set(tool[1].split("_")), event.output
    number = next((str(given[key]) for key in ("pullNumber", "pull_number", "pr_number") if key in given), "")
    repository = "/".join(
        str(given[key]) for key in ("owner", "repo", "repo_full_name", "repository_full_name") if key in given
    ).lower()
    sign = PullSign(**at(event), kind="seen", repository=repository, given=bool(repository))
    if not re.fullmatch(r"[0-9]{1,9}", number):
        if "create" in verb and (link := URL.search(output.replace(str(given.get("body") or "\0"), ""))):
            head = str(given.get("head") or given.get("source_branch") or "").rpartition(":")[2]
            sign = replace(sign, **linked(link[0]), title=str(given.get("title", "")), branch=head)
            yield from forge.opened(sign, str(given.get("body") or given.get("description") or ""))
        elif "list" in verb:
            yield from (replace(sign, kind="listed", **row) for row in forge_output.listed(output))
        return
    sign = replace(sign, number=int(number))
    if "merge" in verb and "auto" not in verb:
        method = str(given.get("merge_method", "")).lower()
        yield replace(sign, kind="merge", method=method, text="a merge was attempted", **forge_output.viewed(output))
    elif isinstance(body := given.get("body"), str) and verb & {"review", "comment"}:
        verdicts = {"APPROVE": "approved", "REQUEST_CHANGES": "requested changes"}
        yield forge.posted(sign, verdicts.get(str(given.get("event")), "commented"), gist(body))
    else:
        shown = forge_output.viewed(output)
        yield forge.read(replace(sign, **shown) if shown.get("number") == sign.number else sign, output)
        yield from _check_runs(sign, output)


def _check_runs(sign: PullSign, output: str) -> Iterator[Check]:
    states = re.findall(r'"(?:status|conclusion)": ?"(\w+)"', output) if '"check_runs"' in output[:100] else []
    if said := ci.summary("\n".join(states), polled=False):
        command, rule = f"the check runs of #{sign.number}", "its output shows it"
        yield Check(
            **sign.at,
            command=command,
            runner="ci",
            kind="ci",
            outcome=said.says,
            rule=rule,
            filters=(str(sign.number),),
        )
