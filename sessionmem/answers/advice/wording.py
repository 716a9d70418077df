"""The phrases about advice that the terminal, Markdown and the pages share."""

import shlex
from collections.abc import Iterator, Sequence

from sessionmem.answers.advice.types import Advice, Unused
from sessionmem.derive import grouped
from sessionmem.terminal import count, folder_name

_CAME_UP = {"correction": "You said so", "follow-up": "You asked for it", "error": "It failed so"}
_SEEN = {
    "disk": "",
    "transcripts": ", as the transcripts last showed it",
    "nowhere": ", which was not seen. The diff creates it; run this in the checkout to have it fitted",
}
_KINDS = {"skill": "Skills", "mcp_server": "MCP servers"}


def grounds(advice: Advice) -> str:
    times, sessions = count(advice.count, "time"), count(len(advice.sessions), "session")
    spread = f"{times} in {sessions} of {folder_name(advice.project)}"
    last = f", last on {advice.time[:10]}" if advice.time else ""
    return f"{_CAME_UP[advice.source]} {spread}{last}" + (f" (worded by {advice.model})" if advice.model else "")


def standing(advice: Advice) -> str:
    files = " and ".join(advice.files)
    if advice.status == "proposed":
        by_hand = ". Add it by hand: a diff needs UTF-8, and a file inside the checkout"
        return f"For {files}{_SEEN[advice.seen] if advice.diff else by_hand}."
    if not advice.since:
        return f"It is in {files} already."
    since, later = f"It has been in {files} since {advice.since[:10]}", count(advice.sessions_since, "session")
    if advice.count_since:
        return f"{since}, and it still came up {count(advice.count_since, 'time')} in {later}."
    return f"{since}, and it has not come up in {later}." if advice.sessions_since else f"{since}. No session is later."


def applying(advice: Advice, review: str) -> str:
    """The line that adds it. `review` is the command that prints its diff."""
    return f"{review} | {shlex.join(['git', *(['-C', advice.checkout] if advice.checkout else []), 'apply'])}"


def never_used(unused: Sequence[Unused]) -> Iterator[tuple[str, str]]:
    """For each kind, a lead and the names with how many sessions had them on offer."""
    for kind, own in grouped(unused, lambda one: one.kind).items():
        names = ", ".join(f"{one.name} ({one.sessions})" for one in own)
        yield f"{_KINDS[kind]} never used (sessions on offer)", names
