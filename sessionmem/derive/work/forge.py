"""What sessions do with pull requests: through `gh` and `glab`, or in words."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sessionmem.derive.work import Action, Delivery, Move, PullSign, checkouts, forge_output, paths
from sessionmem.derive.work.forge_output import Shown, gist, linked
from sessionmem.derive.work.shell import ShellStep, at
from sessionmem.derive.work.wrappers import Words, operands, values, wordset
from sessionmem.model import StoredEvent
from sessionmem.text import prose
from sessionmem.text.pull_requests import MENTION, URL

_VALUED = wordset(
    "-R --repo --json -q --jq -t --template --title --subject -b --body -F --body-file -B --base -H --head --comment "
    "-A --author-email --match-head-commit --milestone --add-label --remove-label --add-reviewer --add-assignee "
    "-i --interval --color --message --description --sha --output --source-branch --target-branch"
)
_IDLE = wordset("--help --version auth")
_VERBS = {"note": "comment", "update": "edit", "ls": "list", "co": "checkout", "new": "create", "accept": "merge"}
_API = re.compile(r"/?repos/([^/]+/[^/]+)/pulls/([0-9]{1,9})(?:/(\w+))?")
_WRITING = wordset("-f -F --field --raw-field --input POST PUT PATCH")
_API_VERBS = {
    (None, False): "view", (None, True): "edit", ("merge", True): "merge",
    ("comments", False): "reviews", ("reviews", False): "reviews",
    ("comments", True): "comment", ("reviews", True): "comment",
}  # fmt: skip
_GRAPHQL = re.compile(r"pullRequest\(number: ?(?:([0-9]{1,9})|\$(\w+))\)")
_PREVIEW = re.compile(r"(?s)\A<persisted-output>.{0,600}?\nPreview [^\n]*")
_LOOP = r"\bfor {} in ((?:[0-9]{{1,9}}+ ?)++)[;\n]"
_TROUBLE = re.compile(
    r"^(?:X |GraphQL: |HTTP \d|gh: |error|Usage:|no (?:open )?pull requests? found|unknown flag).*"
    r"|^.*(?:is not mergeable|Could not resolve to a PullRequest|command not found|gh auth login"
    r"|not running interactively).*",
    re.MULTILINE,
)
_MISSING = re.compile(r"Could not resolve to a PullRequest|no (?:open )?pull requests? found|Not Found")
_MERGED = re.compile(
    r"✓ .{0,400}[Mm]erged|was already merged|successfully merged|failed to delete (?:local|remote) branch"
)
_SWITCHED = re.compile(r"Switched to (?:a new )?branch '(.+)'")
_METHODS = {
    "--squash": "squash",
    "-s": "squash",
    "--rebase": "rebase",
    "-r": "rebase",
    "--merge": "merge",
    "-m": "merge",
}
_MESSAGE = 600  # characters of a request in which a pull request is looked for
_MOST_NAMED = 3


class _Call(NamedTuple):
    """A command that is about pull requests. `target` is as it was written, and empty for the current branch's."""

    step: ShellStep
    verb: str
    target: str
    repository: str

    @property
    def words(self) -> Words:
        return self.step.command.words

    def value(self, *flags: str) -> str:
        return next(iter(values(self.words, flags)), "")

    def has(self, *flags: str) -> bool:
        return any(word.partition("=")[0] in flags for word in self.words)

    @property
    def sign(self) -> PullSign:
        """With all that the command itself says of which one it means."""
        sign = PullSign(**self.step.at, kind="seen", folder=checkouts.folder_of(self.step), repository=self.repository)
        if re.fullmatch(r"#?[0-9]{1,9}", self.target):
            sign = replace(sign, number=int(self.target.lstrip("#")))
        else:
            sign = replace(sign, **linked(self.target) or Shown(branch=self.target.rpartition(":")[2]))
        return replace(sign, given=bool(sign.repository))


def of_line(line: Sequence[ShellStep]) -> Iterator[Action]:
    """An output is read only if it can be about no other pull request or issue."""
    steps = [
        step for step in line if step.command.program in ("gh", "glab") and _IDLE.isdisjoint(step.command.words[1:4])
    ]
    if not steps or steps[0].refused:
        return
    calls = {step.number: call for step in steps if (call := _call(step))}

    def is_alone(call: _Call, among: Sequence[ShellStep]) -> bool:
        others = (calls.get(step.number) for step in among)
        return all(
            one and one.target == call.target and (one.verb == "list") == (call.verb == "list") for one in others
        )

    for call in calls.values():
        step = call.step
        if call.verb == "create":
            yield from _created(call, [one for one in calls.values() if one.verb == "create"])
        elif paths.is_literal(call.target or "current"):
            beside = [other for other in steps if other.part == step.part]
            output = step.event.output if is_alone(call, steps) else step.own_output * is_alone(call, beside)
            yield from _done(call, output)
        elif call.verb == "merge":
            yield from _merged_in_a_loop(call)


def _call(step: ShellStep) -> _Call | None:
    words = step.command.words
    noun, verb, target = [*operands(words[1:], _VALUED), "", "", ""][:3]
    if noun in ("pr", "mr") and verb != "status":
        repository = next(iter(values(words, ("-R", "--repo"))), "")
        verb, name = _VERBS.get(verb, verb), "/".join(repository.removesuffix(".git").split("/")[-2:])
        return _Call(step, verb, target * (verb not in ("create", "list")), name.lower() * paths.is_literal(name))
    return (_graphql(step) if verb == "graphql" else _rest(step)) if noun == "api" else None


def _rest(step: ShellStep) -> _Call | None:
    words = step.command.words
    if not (path := next(filter(None, map(_API.match, words)), None)):
        return None
    writes = "GET" not in words and not _WRITING.isdisjoint(words)
    verb = _API_VERBS.get((path[3], writes), "diff")
    return _Call(step, verb, path[2], path[1].lower() * (paths.is_literal(path[1]) and path[1][0] not in "{:"))


def _graphql(step: ShellStep) -> _Call | None:
    """A query for one pull request, whose values stand in it or in its variables."""
    text = " ".join(step.command.words)
    asked = _GRAPHQL.search(text)
    number = asked and (asked[1] or next(iter(re.findall(rf" {asked[2]}=([0-9]{{1,9}})\b", text)), ""))
    owner, name = (re.search(rf'\b(?:{key})(?:: ?"|=)([\w.-]+)', text) for key in ("owner", "name|repo"))
    return _Call(step, "reviews", number, f"{owner[1]}/{name[1]}".lower() if owner and name else "") if number else None


def _created(call: _Call, all_calls: Sequence[_Call]) -> Iterator[Action]:
    step = call.step
    links = list(dict.fromkeys(link[0] for link in URL.finditer(step.output) if link[0] not in step.event.call))
    link = links[all_calls.index(call)] if len(links) >= len(all_calls) else ""
    sign = replace(call.sign, branch=call.value("--head", "-H", "--source-branch").rpartition(":")[2], **linked(link))
    if link and "already exists" in step.output:
        yield replace(sign, state="open", on_current=not sign.branch)
    elif (link or step.ok) and not call.has("--dry-run", "--web", "-w"):
        title = call.value("--title", "-t")
        body = call.value("--body", "-b", "--description") or step.command.stdin or ""
        yield from opened(replace(sign, title=title * ("$(" not in title)), body)


def opened(sign: PullSign, body: str) -> Iterator[Action]:
    branch = sign.branch * paths.is_literal(sign.branch)
    yield replace(sign, kind="opened", state="open", branch=branch, on_current=not branch, given=False)
    name, text = sign.url or sign.title, f"{sign.title}\n\n{body}"
    yield Delivery(**sign.at, kind="pull_request", folder=sign.folder, name=name, text=text)


def _done(call: _Call, output: str) -> Iterator[Action]:
    step, sign = call.step, replace(call.sign, on_current=not call.target)
    trouble = _TROUBLE.search(step.own_output) if call.verb not in ("view", "reviews", "diff", "checks") else None
    worked = step.ok or (step.ok is None and step.ran and not (trouble or step.event.pending or step.command.writes))
    if call.verb == "list":
        yield from (replace(call.sign, kind="listed", **row) for row in forge_output.listed(output))
    elif _MISSING.search(step.own_output[:400]) or not (step.ran or output):
        return
    elif call.verb == "merge" and (step.ran or _MERGED.search(output)):
        is_muted = not step.ok and re.search(r"merge[^\n;|&]{0,1000}2> ?/dev/null", step.event.call)
        yield _merge(call, sign, trouble[0] if trouble else "", worked=worked and not is_muted)
        yield from _switch(call, "") if call.has("--delete-branch", "-d") else ()
    elif call.verb in ("view", "reviews"):
        shown = forge_output.viewed(output, call.value("--json"), call.value("-q", "--jq"))
        is_it = call.verb == "view" and (not sign.number or shown.get("number", sign.number) == sign.number)
        sign = read(replace(sign, **shown) if is_it else sign, output)
        yield sign if sign.comments else replace(sign, comments=_reshaped_review(call, output))
    elif worked:
        yield from _changed(call, replace(sign, **linked(output)) if call.verb in ("edit", "comment") else sign)
    else:
        yield sign


def read(sign: PullSign, output: str) -> PullSign:
    return replace(sign, comments=tuple(forge_output.comments(output)))


def _reshaped_review(call: _Call, output: str) -> tuple[str, ...]:
    """Comments that a `jq` program printed as text. Who wrote which is not known."""
    jq = call.value("-q", "--jq")
    of_review = call.verb == "reviews" or re.match(r"\.(?:reviews|comments)\[", jq)
    is_text = of_review and call.step.ok and re.search(r"\.body(?! \| length)", jq) and output[:1] not in "[{("
    return (f"read by the session: {said}",) if is_text and (said := gist(_PREVIEW.sub("", output))) else ()


def _changed(call: _Call, sign: PullSign) -> Iterator[Action]:
    fields = [word.removeprefix("body=") for word in call.words if word.startswith("body=")]
    body = call.value("--body", "-b", "--message", "-m") or next(iter(fields), "") or call.step.command.stdin or ""
    body = gist(body) * (not body.startswith(("$", "@/")))
    if call.verb == "checkout":
        switched = _SWITCHED.search(call.step.output)
        yield replace(sign, branch=switched[1] if switched else sign.branch)
        yield from _switch(call, switched[1] if switched else "")
    elif call.verb in ("comment", "review", "approve"):
        verdict = "approved" if call.has("--approve", "-a") or call.verb == "approve" else "commented"
        verdict = "requested changes" if call.has("--request-changes") else verdict
        yield posted(sign, verdict, body)
    elif call.verb == "close":
        yield replace(sign, kind="closed", state="closed", text=gist(call.value("--comment", "-c")))
    elif call.verb in ("reopen", "ready"):
        yield replace(sign, state="open")
    else:
        yield replace(sign, title=call.value("--title", "-t") * (call.verb == "edit"))


def posted(sign: PullSign, verdict: str, body: str) -> PullSign:
    return replace(sign, comments=(f"the session {verdict}" + (f": {body}" if body else ""),))


def _switch(call: _Call, branch: str) -> Iterator[Move]:
    yield Move(**call.step.at, how="switch", folder=call.sign.folder, branch=branch)


def _merge(call: _Call, sign: PullSign, trouble: str, *, worked: bool) -> PullSign:
    """`gh` merges in silence. It can also fail afterwards, when it tidies the local branches."""
    method = next((_METHODS[word] for word in call.words if word in _METHODS), "")
    sign, output = replace(sign, kind="merge", method=method), call.step.own_output
    if call.has("--disable-auto"):
        return replace(sign, kind="seen")
    if _MERGED.search(output):
        return replace(sign, state="merged")
    if trouble or call.step.ok is False:
        said = prose.tidy(trouble or output.strip().partition("\n")[0])
        return replace(sign, text=f"the attempt gave an error: {said}".removesuffix(": "))
    if worked and not (call.has("--auto", "--auto-merge") or re.search("merge queue|[Ww]ill .{0,400}merge", output)):
        return replace(sign, state="merged")
    return replace(sign, text="auto-merge was asked for" if worked or call.has("--auto") else "a merge was attempted")


def _merged_in_a_loop(call: _Call) -> Iterator[PullSign]:
    """An error belongs to the number that the loop printed last. If it prints none, no result is known."""
    step = call.step
    loop = re.search(_LOOP.format(re.escape(call.target.strip("${}"))), step.event.call)
    numbers = loop[1].split() if loop and step.ran else []
    pieces = re.split(rf"\b({'|'.join(numbers)})\b", step.output) if numbers else []
    printed: dict[str, str] = {}
    for number, text in zip(pieces[1::2], pieces[2::2], strict=True):
        printed[number] = printed.get(number, "") + text
    for number in numbers:
        trouble, one = _TROUBLE.search(printed.get(number, "")), call._replace(target=number)
        known = (number in printed or not _TROUBLE.search(step.output)) and step.event.ok and not step.command.writes
        yield _merge(one, one.sign, trouble[0] if trouble else "", worked=bool(known))


def from_text(event: StoredEvent) -> Iterator[PullSign]:
    """The pull requests that a request names, or that Claude Code linked the session to."""
    text = event.call[:_MESSAGE]
    named = [linked(link[0]) for link in URL.finditer(text)]
    named = named or [Shown(number=int(number)) for number in dict.fromkeys(MENTION.findall(text))]
    for shown in named[:_MOST_NAMED]:
        sign = PullSign(**at(event), kind="named" if event.kind == "user" else "linked", given="url" in shown)
        yield replace(sign, text=prose.tidy(text), **shown)
