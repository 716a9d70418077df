"""Text that an editor, or an application that drives an agent, puts into the person's message."""

import re

_NAMES = {
    r"system[_-][a-z_-]{1,30}": "system",
    r"ide_[a-z_]{1,30}|in-app-browser-context|environment_details|session_context": "environment",
    r"(?:task|agent|subagent)[_-]notification|heartbeat": "notification",
    r"(?:user-prompt-submit|session-start)-hook|hook_context": "hook",
    r"codex_delegation": "task",
}
"""Each pattern for a tag, with the shared name of its context. People write other tags into prompts themselves."""

_OPENING = re.compile(rf"^[ \t]*<({'|'.join(_NAMES)})(?: [^<>\n]{{0,200}})?>", re.MULTILINE)
_MOST = 32


def unwrap(text: str) -> tuple[list[tuple[str, str]], str]:
    """The name and the body of each wrapper at either end of a message, and the person's words between them."""
    blocks: list[tuple[int, int, str, str]] = []
    position = 0
    while len(blocks) < _MOST and (opening := _OPENING.search(text, position)):
        if (end := text.find(closing := f"</{opening[1]}>", opening.end())) < 0:
            break
        name = next(name for tag, name in _NAMES.items() if re.fullmatch(tag, opening[1]))
        position = end + len(closing)
        blocks.append((opening.start(), position, name, text[opening.end() : end].strip()))
    start, stop, before, after = 0, len(text), [], []
    while blocks and not text[start : blocks[0][0]].strip():
        _, start, name, body = blocks.pop(0)
        before.append((name, body))
    while blocks and not text[blocks[-1][1] : stop].strip():
        stop, _, name, body = blocks.pop()
        after.append((name, body))
    return before + after[::-1], text[start:stop].strip() if before or after else text
