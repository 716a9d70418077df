"""What the datasets share: the solved tasks, and writing examples without near-duplicates, split by family."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from sessionmem.answers import recall
from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.export.job import MANIFEST, Job
from sessionmem.answers.export.types import ExampleRefs, ExportedFile
from sessionmem.answers.review import experience_state
from sessionmem.derive.experience import DerivedExperience
from sessionmem.derive.work import Work
from sessionmem.model import Session, StoredEvent
from sessionmem.text import words

MOST_TOKENS = 65_000
"""Fine-tuning cuts a longer example short, and so would lose its ending."""

TOO_LONG = f"longer than {MOST_TOKENS:,} tokens"

_MESSAGES = {"list": "json"}
_TEXT, _TEXTS = {"dtype": "string"}, {"list": "string"}
_FEATURES: dict[str, dict[str, dict[str, str]]] = {
    "sft": {"messages": _MESSAGES, "tools": _MESSAGES},
    "preference": {"input": {"dtype": "json"}, "preferred_output": _MESSAGES, "non_preferred_output": _MESSAGES},
    "evals": dict.fromkeys(("id", "task", "project", "base_commit", "check_command", "check_folder"), _TEXT)
    | dict.fromkeys(("expected_output", "session"), _TEXT)
    | dict.fromkeys(("hints", "uncommitted_files", "test_changes", "solution_files", "refs"), _TEXTS)
    | {"expected_exit_code": {"dtype": "int64"}, "failed_before": {"dtype": "bool"}},
}
"""Column types for Hugging Face, which would otherwise guess them from one split and then refuse the other."""
_SHINGLE = 3  # parts
_SKETCH = 128
_ALIKE = 0.85
_COMPARED = 10


class Example(NamedTuple):
    id: str
    session: str
    refs: Iterable[str]
    body: msgspec.Struct
    text: str  # what is compared to find near-duplicates


def fits(body: msgspec.Struct) -> bool:
    line = msgspec.json.encode(body)
    return len(line) <= MOST_TOKENS or recall.tokens(line.decode()) <= MOST_TOKENS


def write(job: Job, examples: Iterable[Example], folder: Path, validation: float) -> None:
    job.settings["validation"] = f"{validation:g}"
    seen, counts = _Duplicates(), Counter[str]()
    with ExitStack() as stack:
        files: dict[str, BinaryIO] = {}
        for example in examples:
            if not seen.is_new(example.text):
                job.leave(example.id, "nearly the same as an earlier example")
                continue
            split = job.split(example.session, validation)
            counts[split] += 1
            job.selected.append(example.id)
            origin = ExampleRefs(
                line=counts[split],
                id=example.id,
                session=example.session,
                family=job.family(example.session),
                refs=tuple(dict.fromkeys(example.refs)),
            )
            for name, record in {f"{split}.jsonl": example.body, f"refs/{split}.jsonl": origin}.items():
                if name not in files:
                    (folder / name).parent.mkdir(exist_ok=True)
                    files[name] = stack.enter_context((folder / name).open("wb"))
                files[name].write(msgspec.json.encode(record) + b"\n")
    job.files += [ExportedFile(name, counts[Path(name).stem]) for name in sorted(files, key=lambda n: ("/" in n, n))]
    if counts:
        features = [{"name": name, **kind} for name, kind in _FEATURES[job.format].items()]
        splits = [{"split": split, "path": f"{split}.jsonl"} for split in sorted(counts)]
        card(job, folder, [{"config_name": "default", "data_files": splits}], {"features": features})


def card(job: Job, folder: Path, configs: object, info: object = None) -> None:
    """A dataset card, by which `datasets.load_dataset(folder)` finds the files. JSON is also YAML."""
    header = {"configs": configs} | ({"dataset_info": info} if info else {})
    lines = [
        f"{name}: {msgspec.json.format(msgspec.json.encode(value), indent=0).decode()}"
        for name, value in header.items()
    ]
    body = f"Exported by sessionmem. {MANIFEST} says what was selected, and why the rest was left out."
    text = "\n".join(["---", *lines, "---", "", f"# {job.format}", "", body, ""])
    (folder / "README.md").write_bytes(text.encode())
    job.files.append(ExportedFile("README.md"))


class _Duplicates:
    """Recognises nearly equal texts by MinHash: it keeps the smallest hashes of each text's word triples."""

    def __init__(self) -> None:
        self._sketches: list[frozenset[int]] = []
        self._holders: defaultdict[int, list[int]] = defaultdict(list)

    def is_new(self, text: str) -> bool:
        """Whether no earlier text is nearly the same. A new one is remembered."""
        parts = words.written(text.lower())
        starts = range(max(len(parts) - _SHINGLE + 1, 1))
        hashes = {zlib.crc32(" ".join(parts[start : start + _SHINGLE]).encode()) for start in starts}
        sketch = frozenset(heapq.nsmallest(_SKETCH, hashes))
        sharing = Counter(number for value in sketch for number in self._holders.get(value, ()))
        for number, _ in sharing.most_common(_COMPARED):
            sample = heapq.nsmallest(_SKETCH, sketch | self._sketches[number])
            if len((sketch & self._sketches[number]).intersection(sample)) >= _ALIKE * len(sample):
                return False
        for value in sketch:
            self._holders[value].append(len(self._sketches))
        self._sketches.append(sketch)
        return True


class SolvedTask(NamedTuple):
    experience: DerivedExperience
    session: Session
    work: Work  # the whole session's
    events: list[StoredEvent]  # from the request to the last that the experience cites


def solved_tasks(job: Job) -> Iterator[SolvedTask]:
    """The tasks that the export may use. A task's own labels count first, and then its episode's."""
    reader = ExperienceReader(job.workspace, leads=True)  # An example holds the events, not the record's words.
    summaries = {summary.episode.ref: summary for summary in job.summaries}
    works: dict[str, Work] = {}
    for entry in reader.entries:
        experience = reader.index.derived(entry.row) if entry.kind == "task" else None
        if experience is None or experience.episode not in summaries or not (record := reader.open(entry)):
            continue
        summary = summaries[experience.episode]
        labels = (reader.labels.of(record.id), summary.labels)
        if not job.admits(record.id, experience_state(record), record.time, *labels):
            continue
        if not experience.attempts or experience.attempts[-1].outcome == "failed":
            job.leave(experience.id, "no attempt worked")
            continue
        if experience.session not in works:
            works = {experience.session: reader.provenance.work(experience.session)}
        refs = [*(citation.ref for citation in experience.evidence), *experience.edits]
        cited = [event for event in filter(None, map(job.store.event, refs)) if event.session == experience.session]
        first, last = min(event.id for event in cited), max(event.id for event in cited)
        in_session = job.store.query().in_session(experience.session)
        request = in_session.between(0, first).of_kind("user").own().first("id reversed")
        events = in_session.between(request.id if request else first, last).events("session")
        yield SolvedTask(experience, summary.session, works[experience.session], list(events))
