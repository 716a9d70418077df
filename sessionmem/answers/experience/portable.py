"""Experience as a file that another archive can take in. schemas/experience-file.json describes it."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.privacy import anonymous, cleaned
from sessionmem.derive.experience.types import IMPORTED, Experience
from sessionmem.errors import InputError
from sessionmem.masking import mask
from sessionmem.model import Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import add_notes


class ExperienceFile(Struct, frozen=True, kw_only=True):
    """Experiences with their quoted evidence, for another archive or program."""

    format: Literal["sessionmem-experience"]
    version: Annotated[int, Meta(ge=1, le=1)]
    experiences: tuple[Experience, ...]


class Exchanged(Result, frozen=True, kw_only=True):
    """How many experiences went into or came from a file. `skipped` were rejected or private, or here already."""

    path: str
    experiences: int
    skipped: int = 0


def export_to(workspace: Workspace, path: str | os.PathLike[str]) -> Exchanged:
    """Write the scope's shared experiences, with secrets, home folders and e-mail addresses masked."""
    reader = ExperienceReader(workspace)
    records = list(reader)
    kept = tuple(r for r in records if not r.private and reader.labels.of(r.id).verdict != "rejected")
    content = msgspec.to_builtins(ExperienceFile(format="sessionmem-experience", version=1, experiences=kept))
    data = msgspec.json.format(msgspec.json.encode(cleaned(content, anonymous)), indent=1) + b"\n"
    try:
        Path(path).write_bytes(data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name a file in a folder that exists.") from None
    return Exchanged(path=str(path), experiences=len(kept), skipped=len(records) - len(kept))


def import_from(workspace: Workspace, path: str | os.PathLike[str]) -> Exchanged:
    """Put a file's experiences into the log: all of them or, if the file is faulty, none. Known ids are skipped."""
    try:
        records = msgspec.json.decode(Path(path).read_bytes(), type=ExperienceFile).experiences
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `experience --export` writes such a file.") from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"{path} is not an experience file: {error}. `experience --export` writes one.") from None
    if blank := [place for place, record in enumerate(records) if not (record.id and record.problem.strip())]:
        raise InputError(f"{path}: `$.experiences[{blank[0]}]` needs an id and a problem. Nothing was imported.")
    known = {entry.id for entry in ExperienceReader(workspace).entries} if workspace.exists else set()
    new = {record.id: record for record in records if record.id not in known}
    if new:
        notes = [(IMPORTED, name, cleaned(msgspec.to_builtins(record), mask), name) for name, record in new.items()]
        add_notes(workspace, notes, author=workspace.scope.agent)
    return Exchanged(path=str(path), experiences=len(new), skipped=len(records) - len(new))
