"""The things that sessions deal with, each with a lifecycle. Every `EntityKind` in `kinds` is found by itself."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module

from sessionmem.derive.entities import kinds
from sessionmem.derive.entities.lifecycle import EntityKind, Lifecycle

__all__ = ["KINDS", "EntityKind", "Lifecycle", "merged"]


def _discover() -> dict[str, EntityKind]:
    modules = (import_module(f"{kinds.__name__}.{found.name}") for found in pkgutil.iter_modules(kinds.__path__))
    found = [kind for module in modules for kind in vars(module).values() if isinstance(kind, EntityKind)]
    return {kind.name: kind for kind in sorted(found, key=lambda kind: (kind.order, kind.name))}


KINDS = _discover()


def merged(lifecycles: Iterable[Lifecycle]) -> list[Lifecycle]:
    """One lifecycle for each thing, from those of single sessions, which must come oldest first."""
    things: dict[tuple[str, str | None, str], Lifecycle] = {}
    for later in lifecycles:
        known = things.setdefault((later.kind, later.project, later.key or later.name), later)
        if known is not later:
            KINDS[known.kind].merge(known, later)
            known.count += later.count
            known.failures += later.failures
            known.detail = later.detail or known.detail
            known.sessions += [session for session in later.sessions if session not in known.sessions[-1:]]
    return list(things.values())
