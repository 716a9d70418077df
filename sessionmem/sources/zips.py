"""The members of a zip. They are read as streams, and a member's name never becomes a path on disk."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sessionmem.errors import InputError
from sessionmem.sources import streams
from sessionmem.sources.connections import SIDECARS
from sessionmem.sources.discovery import PASSED_OVER_FILES, PASSED_OVER_FOLDERS
from sessionmem.sources.scanner import MIB

MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
ZIP_DEPTH = 4  # zips inside zips, the outermost included
ZIP_ALLOWANCE, ZIP_RATIO = 2048 * MIB, 200  # A zip may unpack to the allowance plus the ratio times its own size.

_ENCRYPTED = 1  # the bit in a member's flags
_DAMAGE = (zipfile.BadZipFile, NotImplementedError, RuntimeError, ValueError, EOFError, OverflowError)


class Budget:
    """How many bytes may still be unpacked from a zip, the zips inside it included."""

    def __init__(self, size: int) -> None:
        self._limit = self._left = ZIP_ALLOWANCE + ZIP_RATIO * size

    def spend(self, size: int) -> None:
        if size > self._left:
            raise InputError(
                f"its zip would unpack to more than {self._limit / MIB:,.0f} MiB, the limit for one of that"
                " size. If it is genuine, unpack it yourself and ingest the folder."
            )
        self._left -= size


class Member:
    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, budget: Budget) -> None:
        self._archive, self._info, self._budget = archive, info, budget
        self.opener = streams.guarded(self._open)
        self.name = info.filename
        parts = [re.sub(r'[<>:"|?*\0-\x1f]', "_", part) for part in re.split(r"[/\\]", self.name) if part.strip(". ")]
        self.parts = parts or ["_"]
        """The name as a relative path that stays inside whatever folder it is put in."""

    def charge(self) -> None:
        """Call once, before reading it. zipfile never gives more than the size that a member declares."""
        self._budget.spend(self._info.file_size)

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """A private temporary copy, with a database's log beside it if the zip holds one."""
        with tempfile.TemporaryDirectory(prefix="sessionmem-") as folder:
            for suffix in ("", *SIDECARS):
                if info := self._archive.NameToInfo.get(self.name + suffix):
                    member = Member(self._archive, info, self._budget)
                    if suffix:
                        member.charge()
                    with member.opener() as stream, Path(folder, f"member{suffix}").open("wb") as copy:
                        shutil.copyfileobj(stream, copy)
            yield Path(folder, "member")

    def _open(self) -> IO[bytes]:
        if self._info.flag_bits & _ENCRYPTED:
            raise InputError("it is protected by a password. Unpack the zip yourself and ingest the folder.")
        try:
            return self._archive.open(self._info)
        except _DAMAGE as error:
            raise _damaged(error) from error


@contextmanager
def members(file: Path, budget: Budget) -> Iterator[list[Member]]:
    """The files in a zip by name, less those that a folder's listing would pass over."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE as error:
        raise _damaged(error) from error
    with archive:
        files = [info for name, info in sorted(archive.NameToInfo.items()) if name and not info.is_dir()]
        yield [
            member
            for member in (Member(archive, info, budget) for info in files)
            if PASSED_OVER_FOLDERS.isdisjoint(member.parts) and not PASSED_OVER_FILES.fullmatch(member.parts[-1])
        ]


def _damaged(error: Exception) -> InputError:
    return InputError(f"the zip cannot be read ({error}). Download it again, or unpack it and ingest the folder.")
