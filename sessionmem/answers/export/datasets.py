"""What the datasets share: writing examples without near-duplicates, split by family."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from sessionmem.answers import recall
from sessionmem.answers.export.job import MANIFEST, Job
from sessionmem.answers.export.types import ExampleRefs, ExportedFile
from sessionmem.text import words

MOST_TOKENS = 65_000
"""Fine-tuning cuts a longer example short, and so would lose its ending."""

TOO_LONG = f"longer than {MOST_TOKENS:,} tokens"

Features = Mapping[str, Mapping[str, str]]
"""Column types for Hugging Face, which would otherwise guess them from one split and then refuse the other."""
_SHINGLE = 3  # parts
_SKETCH = 128
_ALIKE = 0.85
_COMPARED = 10


class UnfitError(Exception):
    """Something makes no true example. The message is the reason that the manifest gives."""


class Example(NamedTuple):
    id: str
    session: str
    refs: Iterable[str]
    body: msgspec.Struct
    text: str  # what is compared to find near-duplicates


def fits(body: msgspec.Struct) -> bool:
    line = msgspec.json.encode(body)
    return len(line) <= MOST_TOKENS or recall.tokens(line.decode()) <= MOST_TOKENS


def write(job: Job, examples: Iterable[Example], folder: Path, validation: float, features: Features) -> None:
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
        columns = [{"name": name, **kind} for name, kind in features.items()]
        splits = [{"split": split, "path": f"{split}.jsonl"} for split in sorted(counts)]
        card(job, folder, [{"config_name": "default", "data_files": splits}], {"features": columns})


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
