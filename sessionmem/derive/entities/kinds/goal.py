"""Goals: each episode's opening request, taken as far as that episode's edits and the checks after them."""

from collections.abc import Iterator

from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedEpisode, DerivedSession
from sessionmem.derive.work import is_outside
from sessionmem.derive.work.relevance import verdict


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    for episode in session.episodes:
        if goal := episode.dialogue.goal:
            asked = session.said("requested", "the user asked for it", goal)
            lifecycle = Lifecycle(goal.text, goal.ref, [asked], count=1)
            _follow(lifecycle, episode, session)
            yield lifecycle


def _follow(goal: Lifecycle, episode: DerivedEpisode, session: DerivedSession) -> None:
    edits = [edit for edit in episode.work.edits if not is_outside(edit.path)]
    kept = [edit for edit in edits if edit.reverted_by is None]
    if edits:
        goal.move("applied", "files were changed for it", (kept or edits)[0])
        found = verdict(kept, episode.work.checks)
        if found.verified and found.check:
            goal.move("verified", found.rule, found.check)
        elif not kept:
            undoing = session.changes[edits[-1].reverted_by or ""]
            goal.move("reverted", "every edit for it was taken back", undoing)
    elif episode.work.commits:
        goal.move("applied", "a commit was made for it", episode.work.commits[0])
    elif reply := next((turn.reply for turn in reversed(episode.dialogue.turns) if turn.reply), None):
        rule = "the agent replied, and changed no file"
        goal.transitions.append(session.said("answered", rule, reply))


GOAL = EntityKind(
    name="goal", states=("requested", "answered", "applied", "verified", "reverted"), lifecycles=_lifecycles, order=1
)
