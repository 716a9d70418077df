"""A hook's command, in the form in which each agent runs one."""

import re
import shlex
import sys
from collections.abc import Mapping

Command = dict[str, str | list[str]]
"""The members of a handler that say what it runs."""

_WINDOWS = sys.platform == "win32"
_TAKES_ARGS = (2, 1, 139)  # An older Claude Code would run the program without them.
_PLAIN = re.compile(r"[\w./:-]+")
_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")  # PowerShell takes the typographic ones for quotes too.
_PROGRAM = re.compile(r"""(?:^|[\s/\\])sessionmem(?:\.exe)?["']? """)


def for_agent(agent: str, version: tuple[int, ...], words: list[str]) -> Command:
    """On Windows, Codex runs a hook in PowerShell, and Claude Code in Git Bash or PowerShell unless it has `args`."""
    if _WINDOWS and agent == "codex":
        return {"command": _powershell_line(words)}
    if _WINDOWS and not (0,) < version < _TAKES_ARGS:
        return {"command": words[0], "args": words[1:]}
    return {"command": shlex.join(words)}


def is_ours(handler: Mapping[str, object]) -> bool:
    """Whether any release wrote the handler, for any shell."""
    args = handler.get("args")
    line = " ".join(map(str, [handler.get("command"), *(args if isinstance(args, list) else [])]))
    return line.endswith((" hook codex", " hook claude")) and bool(_PROGRAM.search(line))


def _powershell_line(words: list[str]) -> str:
    """Without need of quotes it has no `&` either, so it runs in any shell, and is what Codex may already trust."""
    quoted = [word if _PLAIN.fullmatch(word) else "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'" for word in words]
    return " ".join(quoted if quoted[0] == words[0] else ["&", *quoted])
