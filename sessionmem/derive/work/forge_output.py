"""What a forge's answer says of a pull request: its title, branch and state, and the comments of its review."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypedDict

from sessionmem.derive.work import PullState
from sessionmem.masking import mask
from sessionmem.text import prose
from sessionmem.text.pull_requests import URL
from sessionmem.times import iso

_OPENING = re.compile(r'^\[\s*\{|\{\s*"', re.MULTILINE)
_FIELD = re.compile(r"^(title|state|number|url):\t(.+)$", re.MULTILINE)
_ROW = re.compile(r"^(\d{1,9})\t([^\t]+)\t(\S+)\t(OPEN|DRAFT|MERGED|CLOSED)\b", re.MULTILINE)
_COMMENT = re.compile(r"^author:\t(\S+)\n(?:\w+:\t.*\n){0,3}?status:\t(.*)\n--\n((?s:.*?))^--$", re.MULTILINE)
_STATE = re.compile(r"\b(?:OPEN|MERGED|CLOSED)\b")
_MARKUP = re.compile(
    r"(?s)<!--.*?(?:-->|$)|<details.*?(?:</details>|$)|\[?!\[[^\]\n]{0,400}\]\S*|</?[a-z][^<>\n]*>"
    r"|:[a-z]+_[a-z_]+:|\[![A-Z]+\]"
)
_STATES: dict[str, PullState] = {
    "open": "open", "opened": "open", "draft": "open", "merged": "merged", "closed": "closed"
}  # fmt: skip
_VERDICTS = {"approved": "approved", "changes_requested": "requested changes"}
_MOST_TRIES, _MOST_ROWS, _MOST_COMMENTS, _DEEPEST = 200, 100, 30, 8
_GIST = 200  # characters


class Shown(TypedDict, total=False):
    """Those fields of a `PullSign` that an answer gives."""

    number: int
    repository: str
    url: str
    title: str
    branch: str
    state: PullState
    ended: str | None
    hash: str


def linked(text: str) -> Shown:
    """The pull request of the text's last link."""
    links = list(URL.finditer(text))
    return Shown(number=int(links[-1][2]), repository=links[-1][1].lower(), url=links[-1][0]) if links else Shown()


def viewed(output: str, asked: str = "", jq: str = "") -> Shown:
    """One pull request, as JSON or as `gh pr view` prints it. A `jq` program may have reshaped the fields `asked`."""
    whole = [value for value, is_whole in _values(output) if is_whole and isinstance(value, dict)]
    fields: dict[str, Any] = dict(_FIELD.findall(output.partition("\n--\n")[0]))
    for value in whole:
        fields |= {name: one for name, one in value.items() if name != "state" or str(one).lower() in _STATES}
    if asked and not re.search("state|mergedAt", asked):  # Another command of the line printed that.
        fields = {name: one for name, one in fields.items() if name not in ("state", "mergedAt")}
    return _shown(dict(_reshaped(output, asked.split(","), jq)) | fields if jq else fields)


def _reshaped(output: str, asked: list[str], jq: str) -> Iterator[tuple[str, str]]:
    """The fields that can be told by their form, or by what the program prints before them."""
    if "state" in asked and (states := _STATE.findall(output)):
        yield "state", states[-1]
    hashes = set(re.findall(r"\b[0-9a-f]{40}\b", output))
    if ".mergeCommit" in jq and len(hashes) == 1 and not re.search(r"Oid|commits", jq):
        yield "mergeCommit", hashes.pop()
    lead = re.search(r"\b(\w+[=:] ?)\\\(\.headRefName\)", jq)
    before = lead[1] if lead else "^"
    if (lead or jq == ".headRefName") and (name := re.search(rf"{before}([\w./-]{{1,255}}+)(?!\S)", output)):
        yield "headRefName", name[1]


def listed(output: str) -> list[Shown]:
    """The rows of a list of pull requests."""
    rows: list[Any] = [
        dict(zip(("number", "title", "headRefName", "state"), row, strict=True)) for row in _ROW.findall(output)
    ]
    rows += (row for value, _ in _values(output) if isinstance(value, list) for row in value)
    found = (_shown(row) for row in rows[:_MOST_ROWS] if isinstance(row, dict))
    return [one for one in found if "number" in one]


def _shown(fields: dict[str, Any]) -> Shown:
    shown = linked(_text(fields, "html_url", "web_url", "url"))
    if re.fullmatch(r"[0-9]{1,9}", number := str(fields.get("number") or fields.get("iid"))):
        shown["number"] = int(number)
    if title := _text(fields, "title"):
        shown["title"] = prose.tidy(mask(title), _GIST)
    if branch := _text(fields, "headRefName", "head.ref", "source_branch"):
        shown["branch"] = branch
    merged = _time(fields, "mergedAt", "merged_at")
    if state := "merged" if merged or fields.get("merged") is True else _STATES.get(_text(fields, "state").lower()):
        shown["state"], shown["ended"] = state, merged or _time(fields, "closedAt", "closed_at")
    hash = _text(fields, "mergeCommit.oid", "mergeCommit", "squash_commit_sha", "merge_commit_sha")
    if state == "merged" and re.fullmatch(
        r"[0-9a-f]{7,64}", hash := hash or _text(fields, "sha") * ("merged" in fields)
    ):
        shown["hash"] = hash
    return shown


def _time(fields: dict[str, Any], *names: str) -> str | None:
    return iso(text) if (text := _text(fields, *names)) > "1970" else None  # Go writes no time as the year 1.


def _text(fields: dict[str, Any], *names: str) -> str:
    """The first of these fields that holds text. A dot leads into an object."""
    for name in names:
        value: Any = fields
        for part in name.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        if value and isinstance(value, str):
            return value
    return ""


def _values(output: str) -> Iterator[tuple[Any, bool]]:
    """The JSON in an output, and whether each value begins a line. Of one that is cut off, its whole objects."""
    decoder, start = json.JSONDecoder(strict=False, object_hook=_encodable), 0
    for _ in range(_MOST_TRIES):
        if not (opening := _OPENING.search(output, start)):
            return
        try:
            value, start = decoder.raw_decode(output, opening.start())
            yield value, output[opening.start() - 1 : opening.start()] in ("", "\n")
        except (ValueError, RecursionError):
            start = opening.start() + 1


def _encodable(fields: dict[str, Any]) -> dict[str, Any]:
    """A text that was cut to a length can end in half a character."""
    return {
        name: one.encode(errors="replace").decode() if isinstance(one, str) else one for name, one in fields.items()
    }


def arguments(call: str) -> dict[str, Any]:
    """Those of a tool's call."""
    return next((value for value, _ in _values(call) if isinstance(value, dict)), {})


def comments(output: str) -> list[str]:
    """The reviews and comments, each as one line that begins with its author."""
    found = [_comment(author, status, "", body) for author, status, body in _COMMENT.findall(output)]
    for value, _ in _values(output):
        found += _comments(value, _DEEPEST)
    return list(dict.fromkeys(filter(None, found)))[-_MOST_COMMENTS:]


def _comments(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, dict):
        value = {re.sub(r"^\w+_(author|body)$", r"\1", name): one for name, one in value.items()}
        author = _text(value, "author.login", "user.login", "author.username", "author", "user")
        if author and "body" in value and value.keys().isdisjoint(("title", "number", "reviews", "comments")):
            yield _comment(author, _text(value, "state"), _text(value, "path"), _text(value, "body"))
            return
        value = list(value.values())
    for inner in value if isinstance(value, list) and depth else ():
        yield from _comments(inner, depth - 1)


def _comment(author: str, state: str, path: str, body: str) -> str:
    verdict, said = _VERDICTS.get(state.lower().replace(" ", "_"), ""), gist(body)
    lead = " ".join(filter(None, (author.removesuffix("[bot]"), verdict, path and f"on {path}")))
    return f"{lead}: {said}" if said else lead * bool(verdict)


def gist(body: str) -> str:
    """How a comment begins, without its markup."""
    lines = _MARKUP.sub("", mask(prose.without_code(body))).split("\n")
    return prose.tidy(
        " · ".join(filter(None, (prose.tidy(line.strip("> \r-_").replace("_ | _", ", ")) for line in lines[:40]))),
        _GIST,
    )
