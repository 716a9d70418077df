"""The single training sentences. sentences/README.md gives their format."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from sessionmem.derive.reader.network import hashed
from training.labels import FOLDS


class Sentence(NamedTuple):
    role: str
    speaker: str
    text: str
    file: str

    @property
    def fold(self) -> int:
        return hashed(self.text) % FOLDS


@cache
def every() -> list[Sentence]:
    files = sorted(Path(__file__).with_name("sentences").glob("*.txt"))
    lines = [(line.split(" ", 2), path.stem) for path in files for line in path.read_text("utf-8").splitlines() if line]
    return [Sentence(role, speaker, text, file) for (role, speaker, text), file in lines]


@cache
def for_messages(fold: int) -> list[tuple[str, str]]:
    """The roles and texts of a fold's English rules and their look-alikes, which can stand in any user's message."""
    return [(one.role, one.text) for one in every() if one.fold == fold and one.file == "constraints"]
