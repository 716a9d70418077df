"""Ideas: what was raised, and then neither done nor turned down. `derive.ideas` finds what became of them later."""

from collections.abc import Iterator

from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    for quote in session.dialogue.ideas:
        yield Lifecycle(
            quote.text, f"{quote.ref} {quote.text}", [session.said("mentioned", f"the {quote.by} raised it", quote)]
        )


def _merge(known: Lifecycle, later: Lifecycle) -> None:
    """Every mention has the idea's ending, which is kept once and last."""
    known.transitions = [*(step for step in known.transitions if step not in later.transitions), *later.transitions]


IDEA = EntityKind(name="idea", states=("mentioned", "done", "dismissed"), lifecycles=_lifecycles, merge=_merge, order=4)
