"""A check's command line, made to run in any clone."""

import posixpath
import re

from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals.span import Span
from sessionmem.answers.export.evals.start import Start
from sessionmem.derive.work import is_outside, paths, shell
from sessionmem.masking import MASK, anonymous

_PIECE = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|\\.|\d?>&\d|[^;&|\n()])+""", re.DOTALL)
_REDIRECTION = re.compile(r"(?<!\s)(?:\s++\d?(?>>>?\s*+\S+)){1,8}\s*$")
_KEYWORDS = re.compile(r"^\s*(?:(?:if|then|else|do|\{)\s+)+")
_EXPORT = re.compile(r"export \w+=.*")
_OWN_VARIABLE = re.compile(r"\$\{?[a-z]")
_HOME = r"(?:~|\$HOME|\$\{HOME\})"


def portable(span: Span, start: Start) -> tuple[str, str]:
    """The check's command and its folder, without any path into the folder in which the session ran."""
    event = span.event(span.check)
    steps = [step for step in span.steps(event) if step.command.text[:300] == span.check.command]
    folder = start.path(steps[-1].path() if steps else span.check.folder)
    if is_outside(folder) or not paths.is_literal(folder):
        raise UnfitError("its check ran outside the repository")
    if any(step.command.stdin is not None for step in steps[-1:]) or _OWN_VARIABLE.search(span.check.command):
        raise UnfitError("its check needs the rest of its command line")
    command = spellings(start.top(span)).sub(
        posixpath.relpath("/", f"/{folder}"), _as_typed(span.check.command, event.call)
    )
    if anonymous(command) != command or MASK in command:
        raise UnfitError("its check names a secret, or a file in a home folder")
    return command, folder


def spellings(folder: str) -> re.Pattern[str]:
    """Finds the ways in which a command line can name a folder."""
    names = [r"[/\\]+".join(map(re.escape, folder.split("/")))] if is_outside(folder) and folder != "/" else ["(?!)"]
    if (short := anonymous(folder)).startswith("~/"):
        names.append(_HOME + re.escape(short[1:]))
    return re.compile(rf"(?<![\w./-])(?:/private)?(?:{'|'.join(names)})(?![\w.-])")


def _as_typed(check: str, line: str) -> str:
    """The check's own part of a command line, with its wrappers and variables but not what hides its exit code."""
    pieces = [_REDIRECTION.sub("", _KEYWORDS.sub("", piece)).strip() for piece in _PIECE.findall(line)]
    own = (place for place, piece in enumerate(pieces) if [one.text[:300] for one in shell.parse(piece)] == [check])
    place = max(own, default=None)
    if place is None:  # It stands in a script or a substitution, or the line gives its variables their values.
        return check
    exported = [piece for piece in pieces[:place] if _EXPORT.fullmatch(piece)] if "<<" not in line else []
    return " && ".join([*exported, pieces[place]])
