"""A thread's goal. `/goal` writes no user message, and Codex begins each turn for it with a message of its own."""

import html
import re

from sessionmem.importers.codex.state import Cursor
from sessionmem.importers.content import as_dict, as_str
from sessionmem.importers.lines import Json

_CONTINUATION = re.compile(r'\s*<(?:codex_internal_context source="goal"|goal_context)>\s*Continue working')
_OBJECTIVE = re.compile(r"\A(?>.*?<(?:untrusted_)?objective>)(.*?)</", re.DOTALL)


def updated(at: Cursor, event: Json) -> None:
    """Some releases write this for every change of the goal's token count. Only a new objective or status counts."""
    state, goal = at.state, as_dict(event.get("goal"))
    objective, status = as_str(goal.get("objective")).strip(), as_str(goal.get("status")) or "active"
    is_new = objective != state.goal or (state.goal_status == "complete" and status == "active")
    # The agent's own tools work within a turn, and a goal that is first seen with tokens spent was set elsewhere.
    is_typed = status == "active" and not event.get("turnId") and bool(state.goal or not goal.get("tokensUsed"))
    if objective and is_new and is_typed:
        at.draft("user", f"/goal {objective}", "slash_command")
    elif objective and (is_new or status != state.goal_status):
        at.draft("context", f"{status}: {objective}", "goal")
    state.goal, state.goal_status = objective, status


def continued(at: Cursor, text: str) -> bool:
    """Whether an injected message began a turn for the goal. Of its standing instructions, none are kept."""
    if not _CONTINUATION.match(text):
        return False
    stated = _OBJECTIVE.search(text)
    at.draft("context", text, "goal").text = f"active: {html.unescape(stated[1]).strip() if stated else ''}".strip()
    at.state.goal_status = "active"
    return True
