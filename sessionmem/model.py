"""The frozen types that every layer shares. No I/O."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

Kind = Literal["user", "assistant", "reasoning", "command", "edit", "tool", "compaction", "context", "other"]

DEFAULT_TENANT = "default"

RECALL_MARK = "<sessionmem-recall"
"""Opens every block that sessionmem hands to a model, so that it is recognised when it comes back."""
OMITTED_RECALL = "[recalled memory omitted]"
"""Stands for such a block in an application's conversation, which is saved without it."""

_MOST_PULLS = 2
_CHECKS = {"test": "tests", "types": "type check", "run": "script", "ci": "CI"}


class Scope(Struct, frozen=True):
    """Whose a record is. Ingested transcripts have the default tenant and no user."""

    tenant: str = DEFAULT_TENANT
    user: str = ""
    agent: str = ""


class Result(Struct, frozen=True, kw_only=True):
    """What a command returns. `stale` means that another process is still indexing newer records."""

    stale: bool = False
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])


class Problem(Struct, frozen=True):
    """Input that was refused or could not be understood."""

    path: str
    line: int | None
    message: str


class Source(Struct, frozen=True):
    """Where an event's original records lie."""

    path: str
    lines: tuple[int, ...] = ()
    locator: str | None = None


class Event(Struct, frozen=True, kw_only=True):
    """One thing that happened."""

    ref: str
    session: str
    kind: Kind
    time: str | None
    text: str
    source: Source
    inherited: bool = False
    undone: bool = False
    ok: bool | None = None
    exit_code: int | None = None
    name: str | None = None
    speaker: str | None = None


class StoredEvent(Event, frozen=True, kw_only=True):
    """An event with what only the inner layers need. Results carry `cite()`, never this.

    `id`, `session_id` and `episode` are row numbers of one build of the store: never show them or put them in the log.
    `name`, `cwd` and `files` are described on `importers.Draft`.
    """

    id: int = 0
    session_id: int = 0
    episode: int = 0
    segment: int = 0
    call_length: int = 0
    cwd: str | None = None
    files: tuple[str, ...] = ()
    ended: str | None = None
    pending: bool = False
    echo: bool = False  # sessionmem's own output, met again in a transcript
    agent: str = ""  # the scope's agent
    digest: int = 0  # equal for equal texts

    @property
    def call(self) -> str:
        """The command line, patch or tool arguments; for a message, its whole text."""
        return self.text[: self.call_length]

    @property
    def output(self) -> str:
        return self.text[self.call_length + 1 :]

    @property
    def is_evidence(self) -> bool:
        """Whether this is the session's own, standing work."""
        return not (self.inherited or self.undone or self.echo or self.kind == "compaction")

    def cite(self, passage: str | None = None) -> Event:
        """The public event, with `passage` for its text if one is given."""
        return Event(**self.public_fields(passage))

    def public_fields(self, passage: str | None = None) -> dict[str, Any]:
        """The arguments of `cite()`, for building a subclass of `Event`."""
        fields = {name: getattr(self, name) for name in Event.__struct_fields__}
        return fields if passage is None else fields | {"text": passage}


class Session(Struct, frozen=True, kw_only=True):
    """One conversation. `project` is the repository (`host/owner/name`), else the folder or the producer's project.

    `branch` is the one on which it began.
    """

    id: str
    producer: str
    parent: str | None = None
    project: str | None = None
    title: str | None = None
    started: str | None = None
    ended: str | None = None
    relation: Literal["fork", "subagent"] | None = None
    cwd: str | None = None
    branch: str | None = None
    commit: str | None = None
    model: str | None = None
    events: int = 0


class Sign(Struct, frozen=True):
    """A commit, a pull request, a check, an edit or a turn, with its state and the ref of the event that shows it."""

    name: str
    state: str
    ref: str
    kind: str | None = None  # of a check: test, build, lint, types, run or ci
    url: str | None = None  # of a pull request


class Outcome(Struct, frozen=True, kw_only=True):
    """What the evidence shows to have come of a session or an episode, with the work of its subagents.

    `files` counts those with a standing change. `unchecked` is the first change to code that no check followed.
    `interrupted` is set if the session's last turn was broken off. `branch` is where it last committed.
    """

    files: int = 0
    commits: tuple[Sign, ...] = ()
    pull_requests: tuple[Sign, ...] = ()
    check: Sign | None = None
    unchecked: Sign | None = None
    interrupted: Sign | None = None
    branch: str | None = None

    @property
    def told(self) -> list[tuple[str, Sign | None]]:
        """A few phrases that say it, the most telling first, each with its evidence or the last piece of that."""
        pulls, commits, check = self.pull_requests, self.commits, self.check
        said: list[tuple[str, Sign | None]] = [(f"PR {p.name} {p.state}".removesuffix(" seen"), p) for p in pulls]
        if len(pulls) > _MOST_PULLS:
            merged = sum(pull.state == "merged" for pull in pulls)
            said = [(f"{len(pulls)} PRs" + (f", {merged} merged" if merged else ""), pulls[-1])]
        sure = [commit for commit in commits if commit.state != "unconfirmed"]
        if made := sure or commits:
            said.append((f"{len(made)} {'' if sure else 'unconfirmed '}commit{'s' * (len(made) > 1)}", made[-1]))
        elif self.files:
            said.append((f"{self.files} file{'s' * (self.files > 1)} changed", None))
        if check:
            result = check.state if check.state in ("passed", "failed", "skipped") else "inconclusive"
            said.append((f"{_CHECKS.get(check.kind or '', check.kind)} {result}", check))
        if self.unchecked:
            said.append(("later edits unchecked" if check else "edits unchecked", self.unchecked))
        if end := self.interrupted:
            said.append(("interrupted" if end.state == "interrupted" else "ended in an error", end))
        return said

    @property
    def words(self) -> list[str]:
        """The phrases of `told`."""
        return [words for words, _ in self.told]


class Episode(Struct, frozen=True, kw_only=True):
    """One piece of work in a session: a request and all that followed from it."""

    id: int  # the row number of its first event
    ref: str  # that event's ref, which names the episode to users
    session: str
    started: str | None
    ended: str | None
    revision: int  # rises whenever one of its events changes


class Note(Struct, frozen=True, kw_only=True):
    """Something a user or program added to the log: a label, a correction, a recorded experience.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    id: str
    kind: str
    subject: str
    time: str
    author: str
    body: dict[str, Any]
    scope: Scope = Scope()


class Origin(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the log knows about one stream of records: a file, a zip member or a database's rows."""

    importer: str
    key: str  # the same for every version of one source, wherever it lies
    path: str  # absolute, as cited; for a zip member, the zip's path, `!` and the member's name
    name: str  # the relative path that `export raw` writes
    framing: str = "lines"  # how the bytes were cut into records
    encoding: str = "utf-8"  # the log holds UTF-8; any other encoding is put back on export
    partial: bool = False  # the file on disk holds more than was archived, as a zip or a database does
    in_folder: bool = False  # it was met in a folder, not given itself. Format 1 does not tell
    attrs: dict[str, str] = {}  # facts from outside the records that the importer will need again

    @property
    def appended(self) -> bool:
        """Whether a program added the records itself, so that there is no source file."""
        return self.importer in ("notes", "application")
