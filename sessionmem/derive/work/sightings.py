"""What a command line's output shows of a repository's history: the current branch, its tip, and commits in a log."""

import re
from collections.abc import Iterator, Sequence

from sessionmem.derive.work import Logged, Sighting, checkouts, git
from sessionmem.derive.work.shell import ShellStep, plain
from sessionmem.derive.work.wrappers import Words, operands

_HASH = "[0-9a-f]{7,64}"
_LOGGED = re.compile(
    rf"^(?:[*|/\\ ]*|HEAD is now at )({_HASH}) +(?:\((?:HEAD|origin/|tag: |[\w./-]+[,)])[^)\n]*\)? )?(\S.*)$"
    rf"|^commit ({_HASH}).*\n(?:\w+:.*\n)+\n {{4}}(.+)$",
    re.MULTILINE,
)
_BARE = re.compile(rf"^{_HASH}$", re.MULTILINE)
_ECHOED = re.compile(r"([^\n$]{3,40})\$\(git rev-parse (?:--short(?:=\d+)? )?HEAD\)")
_PUSHED = re.compile(rf"^ [ +] {_HASH}\.\.\.?({_HASH}) +(\S+) +-> (?!origin/|upstream/)", re.MULTILINE)
_DELETED = re.compile(rf"^Deleted branch (\S+) \(was ({_HASH})\)", re.MULTILINE)
_ON_BRANCH = re.compile(r"^On branch (\S+)$|^## ([^\s.]+(?:\.[^\s.]+)*)\.\.\.\S", re.MULTILINE)
_PLAIN_LOG = re.compile(r"--(?:oneline|decorate|stat|no-color)|-n|-?n?\d+|(?:[\w/.-]+\.\.)?HEAD")
_LOGGING = ("log", "show", "reset")
_MOST_LOGGED = 30

_Git = tuple[ShellStep, str, Words]


def of_line(line: Sequence[ShellStep]) -> Iterator[Sighting]:
    """The line has one output, so each sort of sighting goes to the last command that can have printed it."""
    if not line or not re.search("git|/tool-results/", line[0].event.call) or line[0].refused:
        return
    commands: list[_Git] = [git.called(step) for step in line if step.command.program == "git"]
    last = {verb: (step, arguments) for step, verb, arguments in commands}
    output = line[0].output or plain(line[0].event.output)
    logging = [step for step, verb, _ in commands if verb in _LOGGING] or _reading_spill(line)
    if logging and (logged := tuple(dict.fromkeys(_logged(output)))[:_MOST_LOGGED]):
        others = last.keys() - {"status", "diff", "add", "fetch", "stash"}  # Those may print such lines too.
        from_head = len(logging) == 1 and "log" in last and _starts_at_head(*last["log"]) and len(others) == 1
        yield _at(logging[-1], commits=logged, tip=logged[0].hash * from_head)
    if "status" in last and len(shown := {a or b for a, b in _ON_BRANCH.findall(output)}) == 1:
        yield _at(last["status"][0], current=shown.pop())
    if "branch" in last:
        step, arguments = last["branch"]
        yield from (_at(step, tip=tip, branch=branch) for branch, tip in _DELETED.findall(output))
        if "--show-current" in arguments and len(line) == 1 and len(names := output.split()) == 1:
            yield _at(step, current=names[0])
    if "push" in last:
        step, arguments = last["push"]
        for tip, branch in _PUSHED.findall(output):
            current = branch if branch != "HEAD" and len(operands(arguments)) < 2 else ""
            yield _at(step, tip=tip, branch=branch, current=current)
    yield from _heads(line, commands, output)


def _at(
    step: ShellStep, *, current: str = "", tip: str = "", branch: str = "", commits: tuple[Logged, ...] = ()
) -> Sighting:
    folder = checkouts.folder_of(step)
    return Sighting(**step.at, folder=folder, current=current, tip=tip, branch=branch, commits=commits)


def _logged(output: str) -> Iterator[Logged]:
    for short, subject, full, first_line in _LOGGED.findall(output):
        yield Logged(short or full, (subject or first_line).strip())
    yield from (Logged(report[2], report[3]) for report in git.REPORT.finditer(output))


def _starts_at_head(step: ShellStep, arguments: Words) -> bool:
    plain = all(_PLAIN_LOG.fullmatch(word) for word in arguments)
    return plain and all(stage[0] == "head" for stage in step.command.piped_to)


def _reading_spill(line: Sequence[ShellStep]) -> list[ShellStep]:
    """Git's report of a commit can lie at the end of an output that was too long to show."""
    return [step for step in line if any("/tool-results/" in word for word in step.command.words)]


def _heads(line: Sequence[ShellStep], commands: Sequence[_Git], output: str) -> Iterator[Sighting]:
    """A hash on its own is that of HEAD only if the line asks for no other."""
    asking = [one for one in commands if one[1] == "rev-parse" or (one[1] == "log" and _prints_a_hash(one[2]))]
    if asking and all(operands(arguments, ["-n"]) in ([], ["HEAD"]) for _, _, arguments in asking):
        bare = _BARE.findall(output)
        if len(bare) == len(asking):
            yield from (_at(step, tip=tip) for (step, _, _), tip in zip(asking, bare, strict=True))
    for step in line:
        echoed = _ECHOED.search(step.command.text) if step.command.program == "echo" else None
        lead = echoed[1].removeprefix("echo ").lstrip("'") if echoed else ""
        if lead and len(tips := re.findall(rf"{re.escape(lead)}({_HASH})\b", output)) == 1:
            yield _at(step, tip=tips[0])


def _prints_a_hash(arguments: Words) -> bool:
    return any(re.fullmatch(r"--(?:format=|pretty=(?:format:)?)%[hH]", word) for word in arguments)
