"""What subagents did, placed in the session that sent them, so that it can carry out and prove that one's decisions."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from sessionmem.derive.work import Action, Work, paths
from sessionmem.model import Session

_FIRST_STEP = 1000  # beyond the steps of any command line


@dataclass(frozen=True)
class Subagent:
    session: Session
    work: Work  # with the user's corrections applied


def placed(session: Session, own: Work, subagents: Iterable[Subagent]) -> Iterator[Action]:
    """Their edits, checks and git commands, each after the last thing that the session itself had begun by then."""
    anchors = sorted({(action.time, action.event) for action in own.actions() if action.time})
    timed = [(action, one.session) for one in subagents for action in _lasting(one.work) if action.time]
    timed.sort(key=lambda pair: (pair[0].time, pair[1].id, pair[0].place))
    steps: dict[object, int] = {}
    for action, doer in timed:
        if before := bisect_right(anchors, action.time or "", key=lambda anchor: anchor[0]):
            elsewhere = paths.normal(doer.cwd) if doer.cwd and doer.cwd != session.cwd else ""
            yield replace(
                action,
                session=session.id,
                subagent=action.subagent or doer.id,
                event=anchors[before - 1][1],
                step=steps.setdefault((doer.id, action.place), _FIRST_STEP + len(steps)),
                checkout=action.checkout or elsewhere,
            )


def _lasting(work: Work) -> Iterator[Action]:
    return replace(work, reads=(), errors=(), claims=(), tools=(), offers=(), skills=()).actions()
