"""What shell commands did to files, where the command line alone settles it. Nothing is run."""

import re
from collections.abc import Iterator

from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals.files import File, lines_of
from sessionmem.derive.work import paths
from sessionmem.derive.work.shell import Command
from sessionmem.derive.work.wrappers import operands, values

BY_SHELL = "a command changed files in a way that the transcript does not show"

_SUBSTITUTION = re.compile(r"\s*s([/|#])((?:\\.|(?!\1)[^\\\n])+)\1((?:\\.|(?!\1)[^\\\n])*)\1(g?)\s*(?:;|$)")
_PLAIN_PATTERN = re.compile(r"\^?(?:\.\*|\\[./*\[\]$^\\]|[^\\\[*$^])*\$?")
_PLAIN_TEXT = re.compile(r"(?:\\[./&\\]|[^\\&])*")
_FORMATS = re.compile(r"\b(?:\w*fmt|goimports|gofumpt|format|prettier|black|isort)\b|--(?:fix|write)\b")
_WRITES_UNSEEN = re.compile(
    r"(?:npm|pnpm|yarn|bun|uv|poetry|cargo|bundle|composer|pdm) (?:add|remove|uninstall|update|upgrade|require|lock)\b"
    r"|(?:npm|pnpm|bun) (?:i|install)(?: -\S+)* [@\w]|npm version|go (?:get|generate|mod (?:tidy|edit|vendor|init))\b"
    r"|dotnet (?:add|remove|new)\b|(?:git (?:apply|am)|patch)\b|git (?:checkout \S+ --|restore .*--source)"
    r"|(?:xargs|find)\b.* (?:sed|perl) -\w*i|.*\b(?:makemigrations|codegen|--update-?[sS]napshots?)\b"
)


def formats(command: Command) -> bool:
    """Whether it may lay files out anew."""
    line = " ".join(command.words[:6])
    return bool(_FORMATS.search(line)) and "check" not in line and command.program not in ("git", "gh", "rg", "grep")


def writes_unseen(command: Command) -> bool:
    """Whether it changes files that it does not name."""
    in_place = command.program in ("sed", "perl") and any(re.match(r"-\w*i", word) for word in command.words[1:3])
    if in_place and not paths.is_literal(command.words[-1]):
        return True
    return command.stdin is None and bool(_WRITES_UNSEEN.match(" ".join((command.program, *command.words[1:12]))))


def written(command: Command, line: str) -> str:
    """What a command sent to its file: a here-document, or the words of `echo`."""
    if command.program == "echo" and not re.search(r"[\\$`*]|^-\w", said := " ".join(command.words[1:])):
        return f"{said}\n"
    copies = command.program == "tee" or command.words == ("cat",)
    if not copies or command.stdin is None or command.stdin[-1:] not in ("", "\n") or "<<-" in line or "<<" not in line:
        raise UnfitError(BY_SHELL)
    if re.search(r"[\\$`]", command.stdin) and re.search(r"<<\s*\w", line):  # The shell expands an unquoted one.
        raise UnfitError(BY_SHELL)
    # The parser leaves out the blank lines and the indent that a here-document begins with.
    before = line.partition(command.stdin)[0] if command.stdin else ""
    return before[len(before.rstrip()) :].partition("\n")[2] + command.stdin


def substitute(command: Command, file: File) -> None:
    """Do what `sed -i` did, if its script only replaces plain text."""
    flags = {word for word in command.words[1:] if word.startswith("-")}
    scripts = values(command.words, ["-e"]) or operands(command.words[1:])[:1]
    if command.program not in ("sed", "gsed") or not flags <= {"-i", "-e"}:
        raise UnfitError(BY_SHELL)
    lines = lines_of(file.text)
    for pattern, text, count in (one for script in scripts for one in _substitutions(script)):
        lines = [pattern.sub(text, line.removesuffix("\n"), count) + "\n" * line.endswith("\n") for line in lines]
    file.write("".join(lines))


def _substitutions(script: str) -> Iterator[tuple[re.Pattern[str], str, int]]:
    while script:
        found = _SUBSTITUTION.match(script)
        if not (found and _PLAIN_PATTERN.fullmatch(found[2]) and _PLAIN_TEXT.fullmatch(found[3])):
            raise UnfitError(BY_SHELL)
        if re.search(r"\$[\w{(]|`", found[0]) or found[2].count(".*") > 1:
            raise UnfitError(BY_SHELL)
        text = re.sub(r"\\([./&])", r"\1", found[3])
        yield re.compile(re.sub(r"[+?(){}|]", r"\\\g<0>", found[2])), text, 0 if found[4] else 1
        script = script[found.end() :]
