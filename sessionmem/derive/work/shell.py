"""The simple commands of a command line, each with its event, and what the line's one exit code says about it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import asdict, replace

from sessionmem.derive.work import At, paths
from sessionmem.derive.work.syntax import Group, Item, Simple, pieces
from sessionmem.derive.work.wrappers import Words, operands, program, wordset
from sessionmem.model import StoredEvent
from sessionmem.text.refusals import is_refusal

READ_ONLY = wordset(
    "ls cat head tail less more nl wc sed awk rg grep egrep ag find fd tree pwd cd pushd popd echo printf sort uniq "
    "cut tr tee xargs which command type file stat du true false : test [ set export sleep date exit source . read "
    "column Get-Content Get-ChildItem Select-Object Select-String Set-Location Test-Path Write-Output Write-Host"
)
"""Programs that only look around or hold a line together."""
_CHANGE_FOLDER = wordset("cd pushd Set-Location Push-Location")
_RELIABLE = _CHANGE_FOLDER | {"echo", "printf", "export", "set", "true", ":", "sleep", "mkdir", "source", ".", "pwd"}
_ROUTINE = _RELIABLE | {"cat", "sed", "tee", "touch", "cp", "mv", "rm", "chmod", "perl", "ls", "gofmt", "apply_patch"}
_SHOWING = wordset("cat head tail less sed grep rg nl Get-Content Select-String")
_FILE = re.compile(r"\w\.[a-z]+$|^[~/$]\S+\w$")
_PRINTING = wordset("echo Write-Host Write-Output")
_LONGEST_CACHED = 400
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_NOT_STARTED = re.compile(r"<tool_use_error>|\w+ failed for `|execution error: ")
_LOG = re.compile(r"(?<![^/\\])[^/\\]+\.(?:log|out|output|txt)$")
_ANNOUNCED = re.compile(r"(?:being written|[Oo]utput saved) to: (\S+\w)")
_NOTICE = 400
_MOST_PRINTED = 100_000  # characters of a layout that `printf` repeats
_LONGEST_LINE = 400
_HEAD, _TAIL = 12_000, 24_000


class _Position(Struct, frozen=True, kw_only=True):
    """Where a command stands in its line."""

    implied: bool = True  # if the line succeeded, so did this
    sole: bool = True  # if the line failed, it was this that failed
    reached: bool = False  # if the line succeeded, this ran, although a pipe hides its result
    gated: bool = False  # it runs only if something that may well fail has worked
    optional: bool = False  # it may not have run, even if the line succeeded
    background: bool = False
    chained: bool = False  # the next command runs only if this one worked
    piped_to: tuple[Words, ...] = ()  # the later commands of its pipeline, which may hide part of its output


class Command(_Position, frozen=True):
    """One simple command, without its wrappers."""

    words: Words
    program: str
    folder: str  # where the line's `cd`s had led
    writes: tuple[tuple[str, bool], ...]  # the files that its output goes to, and whether it is appended
    stdin: str | None  # a heredoc, or the literal text piped to it

    @property
    def text(self) -> str:
        return " ".join(word if re.fullmatch(r"[^\s|&;]+", word) else f"'{word}'" for word in self.words)

    @property
    def shows_files(self) -> bool:
        """Whether it prints from files, and not from a pipe."""
        return self.program in _SHOWING and any(map(_FILE.search, operands(self.words[1:])))


def parse(line: str) -> tuple[Command, ...]:
    """The line's commands in order. What cannot be parsed is left out."""
    return _parse_cached(line) if len(line) <= _LONGEST_CACHED else _parse(line)


def _parse(line: str) -> tuple[Command, ...]:
    walk = _Walk()
    walk.sequence(pieces(line.strip()), _Position())
    return tuple(walk.commands)


_parse_cached = lru_cache(maxsize=2048)(_parse)


def printed(words: tuple[str, ...], stdin: str | None) -> str | None:
    """What `cat`, `echo` or `printf` prints, where the line shows it."""
    name, arguments = program(words[0]), words[1:]
    if name in ("cat", "tee") and (name == "tee" or not operands(arguments)):
        return stdin
    if name == "echo":
        text = " ".join(word for word in arguments if word not in ("-e", "-n"))
        return text.replace("\\n", "\n") if "-e" in arguments else text
    if name == "printf" and arguments:
        layout = arguments[0].replace("\\n", "\n").replace("\\t", "\t")
        if layout.count("%s") == 1 and len(layout) * len(arguments) <= _MOST_PRINTED:
            return "".join(layout.replace("%s", word) for word in arguments[1:])
        return layout if len(arguments) == 1 else None
    return None


def _split(items: list[Item], operators: tuple[str, ...]) -> list[tuple[list[Item], str]]:
    """The stretches between these operators, each with the one that follows it."""
    found: list[tuple[list[Item], str]] = []
    stretch: list[Item] = []
    for item in items:
        if isinstance(item, str) and item in operators:
            found.append((stretch, item))
            stretch = []
        else:
            stretch.append(item)
    return [(part, operator) for part, operator in (*found, (stretch, "")) if part]


def _only(stretch: list[Item], programs: frozenset[str]) -> bool:
    """Whether the stretch holds nothing but these programs. `git add` counts as routine."""
    return all(
        isinstance(item, str)
        or (isinstance(item, Group) and _only(item.items, programs))
        or (isinstance(item, Simple) and (not item.words or program(item.words[0]) in programs))
        or (isinstance(item, Simple) and programs is _ROUTINE and item.words[:2] == ("git", "add"))
        for item in stretch
    )


def _aborts(stretch: list[Item]) -> bool:
    """Whether it ends the script with a failure, as in `check || exit 1`."""
    last = next(item for item in reversed(["", *stretch]) if item != ";")
    if isinstance(last, Group):
        return _aborts(last.items)
    return isinstance(last, Simple) and last.words[:1] == ("exit",) and last.words[1:] != ("0",)


class _Walk:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self._folder = ""
        self._errexit = self._pipefail = False

    def sequence(self, items: list[Item], at: _Position) -> None:
        lists = _split(items, (";", "&"))
        for number, (chain, operator) in enumerate(lists, 1):
            if operator == "&":
                self._chain(chain, replace(at, implied=False, sole=False, background=True))
            elif number == len(lists):
                blamable = not self._errexit or all(_only(earlier, _RELIABLE) for earlier, _ in lists[:-1])
                self._chain(chain, at if blamable else replace(at, sole=False))
            else:
                stops = (self._errexit and "&&" not in chain) or ("||" in chain and _aborts(chain))
                self._chain(chain, replace(at, implied=at.implied and stops, sole=False))
                if stops and not _only(chain, _ROUTINE):
                    at = replace(at, gated=True)

    def _chain(self, items: list[Item], at: _Position) -> None:
        links = _split(items, ("&&", "||"))
        if len(links) > 1 and links[-2][1] == "||" and _aborts(links[-1][0]):
            links = [*links[:-2], (links[-2][0], "")]
        unreliable = {place for place, (link, _) in enumerate(links) if not _only(link, _RELIABLE)}
        gate = next((place for place, (link, _) in enumerate(links) if not _only(link, _ROUTINE)), len(links))
        last_or = max((place for place, (_, operator) in enumerate(links) if operator == "||"), default=-1)
        for place, (pipeline, operator) in enumerate(links):
            fallback = place > 0 and links[place - 1][1] == "||"
            here = replace(
                at,
                implied=at.implied and not fallback and place > last_or,
                sole=at.sole and unreliable <= {place},
                gated=at.gated or place > gate,
                optional=at.optional or fallback,
                chained=operator == "&&" and not fallback and len(pipeline) == 1 and isinstance(pipeline[0], Simple),
            )
            self._pipeline(pipeline, here if len(links) > 1 else at)

    def _pipeline(self, items: list[Item], at: _Position) -> None:
        stages = [item for item in items if not isinstance(item, str)]
        piped: str | None = None
        for number, stage in enumerate(stages, 1):
            here = at
            if number < len(stages):
                later = (each.words if isinstance(each, Simple) else ("(",) for each in stages[number:])
                piped_to = tuple(words for words in later if words and words[0] not in ("tee", "cat"))
                own = self._pipefail
                here = replace(at, implied=at.implied and own, sole=at.sole and own and number == 1)
                here = replace(here, reached=at.implied, piped_to=piped_to)
            if isinstance(stage, Group):
                self._group(stage, here)
                piped = None
            elif stage.words:
                stdin = piped if stage.stdin is None else stage.stdin
                self._simple(stage, stdin, here)
                piped = printed(stage.words, stdin)

    def _group(self, group: Group, at: _Position) -> None:
        saved = self._folder, self._errexit, self._pipefail
        if group.opaque:
            at = replace(at, implied=False, sole=False, optional=at.optional or group.branches)
        self.sequence(group.items, at)
        if group.isolated:
            self._folder, self._errexit, self._pipefail = saved

    def _simple(self, simple: Simple, stdin: str | None, at: _Position) -> None:
        words, name = simple.words, program(simple.words[0])
        self.commands.append(Command(words, name, self._folder, tuple(simple.writes), stdin, **asdict(at)))
        if name in _CHANGE_FOLDER:
            target = next(iter(operands(words[1:])), "")
            self._folder = paths.under(self._folder, target) if target and "--show-toplevel" not in target else ""
        elif name in ("popd", "Pop-Location"):
            self._folder = ""
        elif name == "set":
            for word in words[1:]:
                if re.fullmatch(r"[-+][a-df-z]*e[a-z]*", word):
                    self._errexit = word[0] == "-"
            if "pipefail" in words:
                self._pipefail = words[words.index("pipefail") - 1].startswith("-")


def at(event: StoredEvent, step: int = 0) -> At:
    return At(ref=event.ref, session=event.session, event=event.id, step=step, time=event.time)


def plain(output: str) -> str:
    """Output without colours and carriage returns, the ends of long lines, and the middle if it is very long."""
    if len(output) > _HEAD + _TAIL:
        output = f"{output[:_HEAD]}\n{output[-_TAIL:]}"
    if "\x1b" in output:
        output = _COLOURS.sub("", output)
    lines = output.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return "\n".join(line[:_LONGEST_LINE] for line in lines)


def parts(commands: Sequence[Command], output: str) -> list[tuple[int, str]]:
    """Each command's `part` and `own_output`. The headings are what the line's `echo`s are seen to have printed."""
    numbers, texts, start, padded = [], [], 0, f"\n{output}\n"
    for command in commands:
        shown = command.program in _PRINTING and not (command.writes or command.piped_to)
        heading = " ".join(command.words[1:]).removeprefix("-e ").replace("\\n", "").replace("`n", "") if shown else ""
        if heading.strip() and (found := padded.find(f"\n{heading}\n", start)) >= 0:
            texts.append(padded[start + 1 : found])
            start = found + 1 + len(heading)
        numbers.append(len(texts))
    texts.append(padded[start + 1 : -1])
    return [(number, texts[number]) for number in numbers]


def lines_kept(stage: Words) -> int:
    """How many lines a `head` or a `tail` in a pipeline lets through."""
    count = re.search(r"\d{1,18}", " ".join(stage))
    return int(count[0]) if count else 10


def log_names(names: Iterable[str]) -> list[str]:
    """The file names of those paths that may hold a command's output."""
    return [found[0] for name in names if (found := _LOG.search(name[-200:]))]


def line_result(event: StoredEvent) -> bool | None:
    """Whether the whole call succeeded; None if it is still running or the transcript does not say."""
    if event.pending:
        return None
    return event.ok if event.exit_code is None else event.exit_code == 0


def was_stopped(event: StoredEvent) -> bool:
    """Whether a person, a policy or the sandbox refused the call or broke it off. That is no failure."""
    return not event.ok and is_refusal(event.output)


def was_refused(event: StoredEvent) -> bool:
    """Whether the call was stopped, or its producer could not start it."""
    return was_stopped(event) or (not event.ok and bool(_NOT_STARTED.match(event.output)))


class ShellStep(Struct, frozen=True):
    """The simple command with this `number` in an event's command line."""

    event: StoredEvent
    number: int
    command: Command
    root: str  # the folder that the session started in
    cwd: str  # where the line started
    output: str  # of the whole line
    part: int = 0  # how many of the line's own headings were printed before its output
    own_output: str = ""  # what lies between those headings and the next

    @property
    def at(self) -> At:
        return at(self.event, self.number)

    @property
    def ok(self) -> bool | None:
        """Its own result, as far as that of the whole line shows it."""
        if self.refused:
            return False
        line_ok = line_result(self.event)
        return line_ok if (self.command.implied if line_ok else self.command.sole) else None

    @property
    def refused(self) -> bool:
        return was_refused(self.event)

    @property
    def ran(self) -> bool:
        """Whether it can be taken to have started."""
        shown = self.ok is not None or (self.command.reached and line_result(self.event))
        return not (self.refused or self.command.optional) and bool(shown or not self.command.gated)

    @property
    def log(self) -> str:
        """The name of the file that takes its output: by a redirect, in the background, or because it is too long."""
        names = [*(name for name, _ in self.command.writes), *_ANNOUNCED.findall(self.event.output[:_NOTICE])]
        return next(iter(log_names(names)), "")

    @property
    def complained(self) -> bool:
        """Whether the output holds a message of the form `program: trouble`."""
        start = f"{self.command.program}: "
        return self.output.startswith(start) or f"\n{start}" in self.output

    @property
    def worked(self) -> bool:
        """Whether a routine command, one that is silent unless it fails, took effect."""
        return self.ok if self.ok is not None else self.ran and not self.complained

    @property
    def is_elsewhere(self) -> bool:
        """Whether it ran neither in the session's folder nor above it."""
        folder = self.path()
        return paths.is_outside(folder) and not self.root.startswith(f"{folder}/")

    def path(self, word: str = ".") -> str:
        """A path on the command line, from the repository's root."""
        return paths.relative(self.root, paths.under(paths.under(self.cwd, self.command.folder), word))
