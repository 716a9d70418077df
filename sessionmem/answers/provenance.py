"""Opening the provenance index for an answer."""

from sessionmem.answers.filters import Filters
from sessionmem.indexes.provenance import ProvenanceIndex
from sessionmem.indexes.provenance.reader import Provenance
from sessionmem.pipeline.workspace import Workspace

__all__ = ["Provenance", "read_provenance"]


def read_provenance(workspace: Workspace, filters: Filters | None = None) -> Provenance:
    """The index, caught up and narrowed by the filters."""
    event_filter = (filters or Filters()).resolve(workspace.store)
    return Provenance(workspace.follow(ProvenanceIndex), workspace.store, event_filter)
