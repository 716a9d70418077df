"""Catching up the projections after a change, and making all derived data anew."""

from sessionmem.errors import SessionmemError
from sessionmem.pipeline import projections
from sessionmem.pipeline.locks import lock
from sessionmem.pipeline.workspace import Workspace
from sessionmem.progress import Progress


def update_projections(workspace: Workspace, embed: bool, progress: Progress) -> list[str]:
    """Catch up the indexes, and with `embed` the slow projections too. Returns why any of those could not."""
    for cls in projections.classes("always"):
        workspace.follow(cls, progress, wait=True)
    warnings = []
    for cls in projections.classes("embed") if embed else ():
        try:
            workspace.follow(cls, progress, wait=True)
        except SessionmemError as error:
            warnings.append(str(error))
    return warnings


def rebuild(workspace: Workspace, embed: bool, progress: Progress) -> list[str]:
    """Vectors are kept where their text and model are the same, since they would come out the same."""
    workspace.require()
    with lock(workspace.root, "ingest"):
        workspace.runner.catch_up(None, progress, anew=True)
    return update_projections(workspace, embed, progress)
