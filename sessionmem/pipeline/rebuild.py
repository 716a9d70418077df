"""Catching up the projections after a change, and making all derived data anew."""

from functools import partial

from sessionmem.errors import SessionmemError
from sessionmem.pipeline.locks import lock
from sessionmem.pipeline.runner import registered
from sessionmem.pipeline.workspace import Workspace
from sessionmem.progress import Progress, quiet


def update_projections(workspace: Workspace, embed: bool, progress: Progress) -> list[str]:
    """Catch up the indexes, and with `embed` the slow projections too. Returns why any of those could not."""
    for cls in registered("always"):
        workspace.follow(cls, progress, wait=True)
    return update_slow_projections(workspace, progress) if embed else []


def update_slow_projections(workspace: Workspace, progress: Progress = quiet) -> list[str]:
    """Catch up the projections that an ingest without embedding leaves behind. Returns why any could not."""
    warnings, caught_up = [], []
    for cls in registered("embed"):
        try:
            caught_up.append(workspace.follow(cls, progress, wait=True))
        except SessionmemError as error:
            warnings.append(str(error))
    for projection in caught_up:  # By now the semantic index has downloaded the model.
        workspace.runner.recovering(partial(projection.embed_ahead, workspace.store, progress))
    return warnings


def rebuild(workspace: Workspace, embed: bool, progress: Progress) -> list[str]:
    """Vectors are kept where their text and model are the same, since they would come out the same."""
    workspace.require()
    with lock(workspace.root, "ingest"):
        workspace.runner.catch_up(None, progress, anew=True)
    return update_projections(workspace, embed, progress)
