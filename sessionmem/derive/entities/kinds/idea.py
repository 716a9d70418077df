"""Ideas: what was raised, and neither done nor turned down."""

from collections.abc import Iterator

from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    for quote in session.dialogue.ideas:
        raised = session.said("mentioned", f"the {quote.by} raised it", quote)
        yield Lifecycle(quote.text, quote.text.casefold(), [raised], count=1)


IDEA = EntityKind(name="idea", states=("mentioned",), lifecycles=_lifecycles, order=4)
