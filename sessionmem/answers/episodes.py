"""Summaries of episodes, for reviewing and for choosing what goes into a dataset."""

from collections.abc import Iterator

from msgspec import Struct

from sessionmem.answers.filters import Filters
from sessionmem.answers.labels import Labelled, Labels
from sessionmem.answers.provenance import read_provenance
from sessionmem.derive.entities import KINDS
from sessionmem.derive.work import is_outside
from sessionmem.errors import UsageError
from sessionmem.model import Episode, Session
from sessionmem.pipeline.workspace import Workspace

EPISODE_STATES = KINDS["goal"].states
ANY = "any"


class EpisodeSummary(Struct, frozen=True, kw_only=True):
    """An episode's state is that of its goal in `entities`, and `rule` says why. Without a goal it has none."""

    episode: Episode
    session: Session
    goal: str | None
    state: str | None
    rule: str | None
    check: str | None  # the ref of what verified it
    files: tuple[str, ...]
    reply: str | None  # how the agent's last message begins
    labels: Labelled


def check_state(state: str | None) -> None:
    if state not in (None, ANY, *EPISODE_STATES):
        raise UsageError(f"{state!r} is no state of an episode. Choose from {', '.join(EPISODE_STATES)} and {ANY}.")


def summaries(workspace: Workspace, filters: Filters) -> Iterator[EpisodeSummary]:
    """The episodes that pass the filters, oldest session first. `kind` and `failed` ask for one such event in them."""
    store, labels = workspace.store, Labels(workspace.store)
    provenance = read_provenance(workspace, filters)
    event_filter = provenance.event_filter
    goals = {goal.transitions[0].refs[0]: goal for goal in provenance.lifecycles(["goal"])}
    narrowed = event_filter.kinds or event_filter.failed
    holding = {event.episode for event in store.query(event_filter).events()} if narrowed else None
    for session in reversed(filters.sessions(store)):
        episodes = (e for e in store.episodes(session.id) if event_filter.overlaps(e.started, e.ended))
        for episode in episodes:
            if (holding is not None and episode.id not in holding) or not (derived := provenance.episode(episode.id)):
                continue
            work, dialogue = derived.work, derived.dialogue
            goal = goals.get(dialogue.goal.ref) if dialogue.goal else None
            last = goal.transitions[-1] if goal else None
            replies = [turn.reply.text for turn in dialogue.turns if turn.reply]
            yield EpisodeSummary(
                episode=episode,
                session=session,
                goal=dialogue.goal.text if dialogue.goal else None,
                state=goal.current if goal else None,
                rule=last.rule if last else None,
                check=last.refs[0] if last and last.state == "verified" and last.refs else None,
                files=tuple(dict.fromkeys(edit.path for edit in work.edits if not is_outside(edit.path))),
                reply=replies[-1] if replies else None,
                labels=labels.of(episode.ref),
            )
