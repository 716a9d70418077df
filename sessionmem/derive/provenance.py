"""Deriving one session's provenance: from events to readings, and from readings and corrections to all the rest."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from sessionmem.derive import keys
from sessionmem.derive.corrections import Corrections
from sessionmem.derive.decisions.linking import Linker
from sessionmem.derive.decisions.settling import words_of
from sessionmem.derive.dialogue import analysis as dialogue
from sessionmem.derive.entities.corrected import amendments, lifecycles, rejected
from sessionmem.derive.fixes import with_fixes
from sessionmem.derive.records import DerivedEpisode, DerivedSession, Lookup, Reading
from sessionmem.derive.work import Action, Work, observe
from sessionmem.derive.work.links import Amendments, link
from sessionmem.model import Session, StoredEvent


def read_episode(session: Session, episode: int, events: Sequence[StoredEvent], *, work: bool = True) -> Reading:
    """What the events say and, with `work`, do. It may depend on the session's id, producer and folder."""
    return Reading(
        episode, dialogue.analyse(session, events), Work.of(observe.actions(session, events) if work else ())
    )


def derive_session(
    session: Session,
    readings: Sequence[Reading],
    corrections: Corrections,
    messages: Sequence[StoredEvent],
    event: Lookup,
    linked: Collection[int] | None = None,
) -> DerivedSession:
    """The episodes with their work linked across the session, and the corrections applied before any verdict.

    With `linked`, only the episodes of these ids get their decisions.
    """

    def assembled(changes: Amendments | None = None) -> DerivedSession:
        work = with_fixes(link(actions, changes), messages, event)
        episodes = list(_episodes(session, readings, work))
        return DerivedSession(session=session, episodes=episodes, work=work, messages=messages, event=event)

    actions = Work.of(action for reading in readings for action in reading.work.actions())
    derived = assembled()
    uncorrected = list(lifecycles(derived, corrections.kinds))
    if changes := amendments(uncorrected, corrections):
        others = {kind: amendments(uncorrected, corrections, but=kind) for kind in corrections.kinds}
        observed = {kind: assembled(found).work for kind, found in others.items() if found != changes}
        derived = dataclasses.replace(
            assembled(changes), observed=observed, rejected=rejected(uncorrected, corrections)
        )
    episodes = []
    for episode in derived.episodes:
        decisions = Linker(episode, corrections).decisions() if linked is None or episode.id in linked else []
        episodes.append(replace(episode, dialogue=corrections.apply(episode.dialogue), decisions=tuple(decisions)))
    return dataclasses.replace(derived, episodes=episodes)


def _episodes(session: Session, readings: Sequence[Reading], work: Work) -> Iterator[DerivedEpisode]:
    homes = {action.event: place for place, reading in enumerate(readings) for action in reading.work.actions()}
    shares: list[list[Action]] = [[] for _ in readings]
    for action in work.actions():
        shares[homes[action.event]].append(action)
    for place, (reading, share) in enumerate(zip(readings, shares, strict=True)):
        own = Work.of(share)
        taking = {edit.committed_in for edit in own.edits}
        later = tuple(commit for commit in work.commits if commit.ref in taking and homes[commit.event] != place)
        yield DerivedEpisode(
            session=session.id, id=reading.episode, dialogue=reading.dialogue, work=own, later_commits=later
        )


def keys_of(episode: DerivedEpisode) -> set[str]:
    """All that an episode is found by."""
    work = episode.work
    paths = {edit.path for edit in work.edits} | {path for revert in work.reverts for path in revert.paths or ()}
    found = {*map(keys.path, paths), *map(keys.file_name, paths)}
    found.update(keys.file_name(path) for decision in episode.decisions for path in decision.files)
    found.update(keys.REVERT for revert in work.reverts if revert.via == "revert")
    for commit in (*work.commits, *episode.later_commits):
        found.add(keys.committing(episode.session))
        found.update([keys.commit(commit.hash)] if commit.hash else [])
        found.update([keys.subject(commit.subject)] if commit.subject else [])
    return found.union(*map(words_of, episode.upheld))
