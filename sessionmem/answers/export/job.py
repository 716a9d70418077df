"""One export: which episodes and events it takes, why it leaves the others out, and the folder that it fills."""

import hashlib
import os
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sessionmem import __version__
from sessionmem.answers.episodes import ANY, EpisodeSummary, summaries
from sessionmem.answers.export.types import Exported, ExportedFile, Format, Manifest, Omission
from sessionmem.answers.filters import Filters
from sessionmem.answers.labels import Labelled
from sessionmem.errors import UsageError
from sessionmem.masking import anonymous
from sessionmem.model import StoredEvent
from sessionmem.pipeline.workspace import Workspace

MANIFEST = "manifest.json"
_HIDDEN = ("system-reminder", "think", "thinking")
_UNFIT_KINDS = {
    "reasoning": "hidden reasoning",
    "context": "injected context",
    "compaction": "compaction summaries",
    "other": "records of no known kind",
}


def shared(text: str) -> str:
    """The text masked, and without the reasoning or reminders that a producer left inside it."""
    for tag in _HIDDEN:
        closed, end, rest = text.rpartition(f"</{tag}>")
        text = re.sub(rf"(?s)(?<!\s)\s*<{tag}>.*?(?:</{tag}>|\Z)", "", closed + end) + rest
    return anonymous(text)


class Job:
    """`state` and `label` narrow the episodes. With neither, a dataset takes what is verified or accepted."""

    def __init__(
        self, workspace: Workspace, format: Format, filters: Filters, state: str | None, label: str | None
    ) -> None:
        self.workspace, self.store, self.format = workspace, workspace.store, format
        self.filters, self.state, self.label = filters, state, label
        self.event_filter = filters.resolve(self.store)
        self.selected: list[str] = []
        self.dropped: Counter[str] = Counter()
        self.files: list[ExportedFile] = []
        self.settings: dict[str, str] = {}
        self.advice: dict[str, str] = {}  # what to say if something was left out for a reason
        self._left_out: defaultdict[str, list[str]] = defaultdict(list)
        self._outputs: defaultdict[str, dict[str, str]] = defaultdict(dict)

    @property
    def is_dataset(self) -> bool:
        return self.format in ("sft", "preference", "evals")

    @cached_property
    def summaries(self) -> list[EpisodeSummary]:
        return list(summaries(self.workspace, self.filters))

    def leave(self, name: str, reason: str, output: str = "") -> None:
        self._left_out[reason].append(name)
        if output:
            self._outputs[reason][name] = output

    def admits(self, name: str, state: str | None, ended: str | None, *labels: Labelled) -> bool:
        """Whether an episode or experience is wanted; if not, why is noted. The first labels with a verdict decide."""
        verdict = next((given.verdict for given in labels if given.verdict), None)
        if self.label not in (None, ANY) and not any(given.has(self.label or "") for given in labels):
            reason = f"not labelled {self.label}"
        elif self.state not in (None, ANY, state):
            reason = f"not {self.state}"
        elif verdict == "rejected" and self.label not in ("rejected", ANY) and self.format != "markdown":
            reason = "rejected in review"
        elif self.is_dataset and self.event_filter.as_of and ended and ended > self.event_filter.as_of:
            reason = "unfinished at the as-of date"
        elif self.is_dataset and not (self.state or self.label) and state != "verified" and verdict != "accepted":
            reason = "neither verified nor accepted"
        else:
            return True
        self.leave(name, reason)
        return False

    def episodes(self) -> Iterator[EpisodeSummary]:
        return (o for o in self.summaries if self.admits(o.episode.ref, o.state, o.episode.ended, o.labels))

    def shareable(self, event: StoredEvent) -> StoredEvent | None:
        """The event as a dataset may hold it, or None if it may not."""
        reason = "inherited copies" if event.inherited else "sessionmem's own output" if event.echo else None
        if reason := reason or _UNFIT_KINDS.get("context" if event.name == "skill" else event.kind):
            self.dropped[reason] += 1
            return None
        call, output = shared(event.call), shared(event.output)
        return replace(event, text=f"{call}\n{output}" if output else call, call_length=len(call))

    def family(self, session: str) -> str:
        """The session that this one's line of forks and subagents goes back to, archived or not."""
        seen = [session]
        while (parent := self._parents.get(seen[-1])) and parent not in seen:
            seen.append(parent)
        return seen[-1] if parent is None else min(seen[seen.index(parent) :])

    def split(self, session: str, validation: float) -> str:
        """A session's split. It depends on the family alone, so it is the same in every format and every export."""
        point = int.from_bytes(hashlib.sha256(self.family(session).encode()).digest()[:8]) / 2**64
        return "validation" if point < validation else "train"

    @cached_property
    def _parents(self) -> dict[str, str]:
        return {session.id: session.parent for session in self.store.sessions() if session.parent}

    def finish(self, staging: Path, folder: Path) -> Exported:
        """Write the manifest."""
        asked = {name: getattr(self.filters, name) for name in Filters.__struct_fields__}
        asked |= {"state": self.state, "label": self.label} | self.settings
        manifest = Manifest(
            generator=f"sessionmem {__version__}",
            format=self.format,
            selection={name: anonymous(_plain(value)) for name, value in asked.items() if value},
            selected=tuple(self.selected),
            left_out=tuple(
                Omission(why, len(ids), tuple(ids), self._outputs[why]) for why, ids in sorted(self._left_out.items())
            ),
            dropped_events=dict(sorted(self.dropped.items())),
            masked=("secrets", "home folders", "e-mail addresses"),
            files=tuple(self.files),
        )
        (staging / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n")
        nothing = () if self.selected else (f"Nothing was selected. {folder / MANIFEST} says why.",)
        return Exported(
            format=self.format,
            folder=str(folder),
            selected=len(self.selected),
            files=(*self.files, ExportedFile(MANIFEST)),
            left_out={omission.reason: omission.count for omission in manifest.left_out},
            warnings=(*nothing, *dict.fromkeys(self.advice[why] for why in self._left_out if why in self.advice)),
        )


def _plain(value: object) -> str:
    return ", ".join(value) if isinstance(value, tuple) else str(value)


@contextmanager
def staged(folder: Path, format: Format) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` if all goes well, in place of an earlier export's.

    No other file is ever replaced or removed.
    """
    earlier, is_new = _earlier_files(folder, format), not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".export-", dir=folder))
    try:
        yield staging
        made = [path.relative_to(staging) for path in sorted(staging.rglob("*")) if path.is_file()]
        if clash := next((folder / n for n in made if os.path.lexists(folder / n) and folder / n not in earlier), None):
            raise UsageError(f"{clash} is not from an earlier export, and was left alone. Choose another folder.")
        for path in earlier:
            path.unlink(missing_ok=True)
        for name in made:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(staging / name, folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _earlier_files(folder: Path, format: Format) -> set[Path]:
    if not (folder / MANIFEST).exists():
        return set()
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (msgspec.MsgspecError, UnicodeError):
        raise UsageError(f"{folder / MANIFEST} is not from an earlier export. Choose another folder.") from None
    if manifest.format != format:
        raise UsageError(f"{folder} holds an export of {manifest.format}. Choose another folder for {format}.")
    paths: Iterable[Path] = (folder / file.path for file in manifest.files)
    return {folder / MANIFEST, *(path for path in paths if path.resolve().is_relative_to(folder.resolve()))}
