"""`Archive` methods: ingest, status, check, rebuild and forget."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sessionmem.archive.base import ArchiveBase
from sessionmem.progress import Progress, quiet

if TYPE_CHECKING:
    from sessionmem.pipeline.check import Checked
    from sessionmem.pipeline.erasure import Forgotten
    from sessionmem.pipeline.ingest import Ingested
    from sessionmem.pipeline.status import Status

AnyPath = str | os.PathLike[str]


class Keeping(ArchiveBase):
    def ingest(
        self,
        paths: AnyPath | Iterable[AnyPath] | None = None,
        embed: bool = True,
        *,
        source: str | None = None,
        thorough: bool = False,
        progress: Progress = quiet,
    ) -> Ingested:
        """Archive and index what is new in files, folders or other archives; by default, in the agents' own folders.

        `source` names the store that Agents SDK files belong to. `thorough` compares every file in full.
        """
        from sessionmem.pipeline.ingest import ingest

        named = [paths] if isinstance(paths, str | os.PathLike) else paths
        return ingest(self._workspace, named, embed=embed, source=source, thorough=thorough, progress=progress)

    def status(self) -> Status:
        """Sizes, and how far each projection is behind. Changes nothing."""
        from sessionmem.pipeline.status import status

        return status(self._workspace)

    def check(self, *, sources: bool = False, progress: Progress = quiet) -> Checked:
        """Verify the log and every ref, and make damaged derived data anew.

        With `sources`, also compare each source file with its archived copy.
        """
        from sessionmem.pipeline.check import check

        return check(self._workspace, sources, progress)

    def rebuild(self, embed: bool = True, *, progress: Progress = quiet) -> Status:
        """Make all derived data anew from the log alone."""
        from sessionmem.pipeline.rebuild import rebuild
        from sessionmem.pipeline.status import status

        warnings = rebuild(self._workspace, embed, progress)
        return replace(status(self._workspace), warnings=tuple(warnings))

    def forget(
        self,
        *,
        session: str | None = None,
        project: str | None = None,
        user: str | None = None,
        event: str | None = None,
        text: str | None = None,
        dry_run: bool = False,
        progress: Progress = quiet,
    ) -> Forgotten:
        """Erase a session, a project, an application's user, an event or a literal text, for good."""
        from sessionmem.pipeline.erasure import forget
        from sessionmem.pipeline.selection import select

        workspace, selection = select(self._workspace, session, project, user, event, text)
        return forget(workspace, selection, dry_run=dry_run, progress=progress)
