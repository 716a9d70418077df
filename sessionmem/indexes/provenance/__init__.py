"""The temporal and graph indexes: entities with their transitions, decisions with their standings, and edges."""

from sessionmem.indexes.provenance.projection import ProvenanceIndex
from sessionmem.indexes.provenance.reader import Provenance

__all__ = ["Provenance", "ProvenanceIndex"]
