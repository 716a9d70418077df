"""Claims: the agent's statements that checks pass."""

from collections.abc import Iterator

from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession

_RULES = {
    "backed": "a check of that kind had passed, and no code changed after it",
    "stale": "code changed after the check had passed",
    "contradicted": "the last check of that kind had failed",
    "unbacked": "no check that bears on the change was seen to pass",
    "unknown": "no result that settles it is seen",
}


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    for claim in session.work.claims:
        said = Lifecycle(claim.text, f"{claim.ref} {claim.status} {claim.text}", count=1, actions=[claim])
        said.move(claim.status, _RULES[claim.status], claim, *filter(None, [claim.check]))
        yield said


CLAIM = EntityKind(
    name="claim", states=tuple(_RULES), lifecycles=_lifecycles, restate=lambda state: {"status": state}, order=12
)
