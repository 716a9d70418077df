"""The projections that follow the event store, named here so that none is imported before it is needed."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Literal

from sessionmem.indexes.projection import Projection

When = Literal["always", "embed", "demand"]
"""Who keeps a projection fresh: every ingest, an ingest that embeds, or only its own queries."""

PROJECTIONS: list[tuple[str, When]] = [
    ("sessionmem.indexes.exact.ExactIndex", "always"),
    ("sessionmem.indexes.provenance.ProvenanceIndex", "embed"),
    ("sessionmem.indexes.semantic.SemanticIndex", "embed"),
    ("sessionmem.indexes.experience.ExperienceIndex", "embed"),
    ("sessionmem.indexes.memory.MemoryIndex", "demand"),
]


def classes(*when: When) -> Iterator[type[Projection]]:
    """The projections that are kept fresh in one of these ways, or all of them."""
    for path, kept in PROJECTIONS:
        if not when or kept in when:
            module, _, name = path.rpartition(".")
            yield getattr(import_module(module), name)


def present(root: Path) -> Iterator[type[Projection]]:
    """The projections that have data in this archive. For a new one, none is even imported."""
    folders = {folder.name for folder in (root / "derived").glob("*")} - {"events"}
    return (cls for cls in (classes() if folders else ()) if cls.name in folders)
