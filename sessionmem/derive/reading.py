"""Reading one episode's events. This is the only caller of the rules that read dialogue."""

from collections.abc import Sequence

from sessionmem.derive.dialogue import analysis as dialogue
from sessionmem.derive.session import Reading
from sessionmem.derive.work import Work, observe
from sessionmem.model import Session, StoredEvent


def read_episode(session: Session, episode: int, events: Sequence[StoredEvent], *, work: bool = True) -> Reading:
    """It may depend on the events, and on the session's id, producer and folder. Without `work` it is quicker."""
    return Reading(
        episode, dialogue.analyse(session, events), Work.of(observe.actions(session, events) if work else ())
    )
