"""Listing what waits for review, and labelling it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers import advice, ideas
from sessionmem.answers.advice.types import STATES as ADVICE_STATES
from sessionmem.answers.advice.types import Advice, Unused
from sessionmem.answers.advice.unused import unused
from sessionmem.answers.advice.wording import grounds
from sessionmem.answers.episodes import ANY, EpisodeSummary, check_state, summaries
from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.filters import Filters
from sessionmem.answers.ideas import Idea
from sessionmem.answers.labels import NOTE_KIND, Label, Labelled, Labels
from sessionmem.answers.provenance import read_provenance
from sessionmem.derive.experience import Experience
from sessionmem.derive.ideas import PREFIX as IDEA
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.masking import mask
from sessionmem.model import Result
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import pins

SUBJECTS = ("episode", "experience", "idea", "advice")
_LISTING = "`review --list` shows their ids."
_RESERVED = ("accepted", "rejected", ANY)


class ReviewCandidate(Struct, frozen=True, kw_only=True):
    """An episode, an experience, an idea or advice. An episode's `id` is its ref; `rule` explains the state."""

    id: str
    of: Literal["episode", "experience", "idea", "advice"]
    session: str | None
    project: str | None
    time: str | None
    summary: str
    state: str | None
    rule: str | None
    outcome: str | None  # the agent's last words, or the solution
    files: tuple[str, ...]
    labels: Labelled
    experience: Experience | None = None
    idea: Idea | None = None
    advice: Advice | None = None


class Review(Result, frozen=True, kw_only=True):
    """The named or waiting candidates. `total` counts them before the limit.

    `diff` adds all the lines of the advice among them, if that is for one project.
    """

    candidates: tuple[ReviewCandidate, ...]
    total: int
    diff: str | None = None
    unused: tuple[Unused, ...] = ()


class Wanted(Struct, frozen=True, kw_only=True):
    """What narrows the list, besides the filters."""

    of: str | None = None
    state: str | None = None
    label: str | None = None
    topic: str | None = None
    leads: bool = False
    limit: int | None = None


def waiting(workspace: Workspace, filters: Filters, wanted: Wanted) -> Review:
    if wanted.of not in (None, *SUBJECTS):
        raise UsageError(f"{wanted.of!r} cannot be reviewed. Choose from {', '.join(SUBJECTS)}.")
    if wanted.of != "idea" and (wanted.topic or wanted.leads):
        raise UsageError("A topic and leads narrow only the ideas. Add `--of idea`.")
    if wanted.of == "advice":
        return _waiting_advice(workspace, filters, wanted)
    found = (_waiting_ideas if wanted.of == "idea" else _waiting_work)(workspace, filters, wanted)
    return Review(candidates=tuple(found[: wanted.limit]), total=len(found))


def _waiting_ideas(workspace: Workspace, filters: Filters, wanted: Wanted) -> list[ReviewCandidate]:
    state, labels = None if wanted.state == ANY else wanted.state or "open", Labels(workspace.store)
    found = (
        _idea(one, labels) for one in ideas.inbox(workspace, filters).ideas(state, wanted.topic, leads=wanted.leads)
    )
    return [one for one in found if wanted.label in (None, ANY) or one.labels.has(wanted.label or "")]


def _waiting_advice(workspace: Workspace, filters: Filters, wanted: Wanted) -> Review:
    """By default, all that was not rejected."""
    if wanted.state not in (None, ANY, *ADVICE_STATES):
        raise UsageError(f"{wanted.state!r} is no state of advice. Choose from {', '.join(ADVICE_STATES)} and {ANY}.")
    chosen, whole = read_provenance(workspace, filters), read_provenance(workspace)
    found = [one for one in advice.pieces(chosen, whole) if wanted.state in (None, ANY, one.advice.status)]
    if wanted.label != ANY:
        label = wanted.label
        found = [one for one in found if one.advice.labels.has(label or "rejected") == bool(label)]
    listed = found[: wanted.limit]
    candidates = tuple(_advice(one.advice) for one in listed)
    return Review(candidates=candidates, total=len(found), diff=advice.one_diff(listed), unused=unused(chosen, whole))


def _waiting_work(workspace: Workspace, filters: Filters, wanted: Wanted) -> list[ReviewCandidate]:
    """By default, the episodes with a change and the experiences that have no verdict. Verified, then newest."""
    of, state, label = wanted.of, wanted.state, wanted.label
    check_state(state)
    found: list[ReviewCandidate] = []
    if of != "experience":
        episodes = (summary for summary in summaries(workspace, filters) if summary.goal)
        found += [_episode(summary) for summary in episodes if summary.files or state or label]
    if of != "episode":
        reader = ExperienceReader(workspace, leads=of == "experience")
        found += [_experience(record, reader.labels) for record in reader.within(filters)]
    found = [candidate for candidate in found if state in (None, ANY, candidate.state)]
    if label != ANY:
        found = [c for c in found if (c.labels.has(label) if label else c.labels.verdict is None)]
    return sorted(found, key=lambda candidate: (candidate.state == "verified", candidate.time or ""), reverse=True)


def label_of(verdict: str | None, tags: Sequence[str], untags: Sequence[str], note: str | None) -> Label | None:
    """The label that a caller's arguments make, or None if they make none."""
    if reserved := [tag for tag in tags if tag in _RESERVED or not tag.strip()]:
        raise UsageError(f"{reserved[0]!r} cannot be a tag. Choose another word, or give a verdict.")
    try:
        given = {"verdict": verdict, "tags": tags, "untags": untags, "note": mask(note) if note else None}
        label = msgspec.convert(given, Label)
    except msgspec.ValidationError:
        raise UsageError(f"{verdict!r} is no verdict. Choose from accepted, rejected and cleared.") from None
    return None if label == Label() else label


def labelled(
    workspace: Workspace, targets: Sequence[str], label: Label | None, mark: str | None, by: str | None
) -> Review:
    """Give every target the label and the mark, or none of them if one is unknown. Neither only shows them."""
    whole = cache(partial(read_provenance, workspace))
    pieces = cache(lambda: {name: one for one in advice.pieces(whole(), whole()) for name in one.ids})
    found = {candidate.id: candidate for candidate in _named(workspace, targets, pieces)}
    if mark is not None and not all(one.idea for one in found.values()):
        raise UsageError("Only an idea is done, dismissed or reopened. `review --of idea` shows their ids.")
    if label and label.verdict and any(one.idea for one in found.values()):
        raise UsageError("An idea takes no verdict. Mark it with --done, --dismiss or --reopen.")
    if mark is not None:
        ideas.mark(workspace, list(found), mark, by)
        found = {candidate.id: candidate for candidate in _named(workspace, list(found), pieces)}
    if label:
        from sessionmem.pipeline.writing import add_notes, login

        named = (name for one in found.values() for name in (pieces()[one.id].ids if one.advice else [one.id]))
        add_notes(workspace, [(NOTE_KIND, name, label, None) for name in named], author=by or login())
        pieces.cache_clear()
    has_experience = any(candidate.experience for candidate in found.values())
    labels = ExperienceReader(workspace).labels if has_experience else Labels(workspace.store)
    own = {one.id: pieces()[one.id] for one in found.values() if one.advice}
    now = (_advice(own[c.id].advice) if c.advice else replace(c, labels=labels.of(c.id)) for c in found.values())
    return Review(candidates=tuple(now), total=len(found), diff=advice.one_diff(list(own.values())))


def experience_state(record: Experience) -> str:
    """An experience's status, in the words that `--state` uses for episodes."""
    if record.overturned:
        return "reverted"
    return "verified" if record.verified else "applied"


def _named(
    workspace: Workspace, targets: Sequence[str], pieces: Callable[[], dict[str, advice.Piece]]
) -> Iterator[ReviewCandidate]:
    """For each target, the episode that holds the event with this ref, or else what has this id."""
    reader, inbox = cache(lambda: ExperienceReader(workspace)), cache(lambda: ideas.inbox(workspace))
    for target in targets:
        if target.startswith(IDEA) or ((pin := pins.find(workspace.store, target)) and pin.kind == "idea"):
            yield _idea(inbox().idea(target), Labels(workspace.store))
        elif target.startswith(advice.PREFIX):
            if target not in pieces():
                raise NotFoundError(f"No advice {target!r} holds now. `review --of advice` shows the ids.")
            yield _advice(pieces()[target].advice)
        elif event := workspace.store.event(target):
            found = summaries(workspace, Filters(session=event.session))
            yield next(_episode(summary) for summary in found if summary.episode.id == event.episode)
        elif record := reader().get(target):
            yield _experience(record, reader().labels)
        else:
            raise NotFoundError(f"No episode or experience {target!r} is in the archive. {_LISTING}")


def _episode(summary: EpisodeSummary) -> ReviewCandidate:
    return ReviewCandidate(
        id=summary.episode.ref,
        of="episode",
        session=summary.session.id,
        project=summary.session.project,
        time=summary.episode.started,
        summary=summary.goal or "",
        state=summary.state,
        rule=summary.rule,
        outcome=summary.reply,
        files=summary.files,
        labels=summary.labels,
    )


def _idea(idea: Idea, labels: Labels) -> ReviewCandidate:
    return ReviewCandidate(
        id=idea.id,
        of="idea",
        session=next(iter(idea.sessions), None),
        project=idea.project,
        time=idea.raised,
        summary=idea.text,
        state=idea.state,
        rule=idea.closing.rule if idea.closing else idea.origin,
        outcome=None,
        files=(),
        labels=labels.of(idea.id),
        idea=idea,
    )


def _advice(one: Advice) -> ReviewCandidate:
    return ReviewCandidate(
        id=one.id,
        of="advice",
        session=one.sessions[-1],
        project=one.project,
        time=one.time,
        summary=one.line,
        state=one.status,
        rule=grounds(one),
        outcome=one.written,
        files=one.files,
        labels=one.labels,
        advice=one,
    )


def _experience(record: Experience, labels: Labels) -> ReviewCandidate:
    return ReviewCandidate(
        id=record.id,
        of="experience",
        session=record.session,
        project=record.environment.get("project"),
        time=record.time,
        summary=record.problem,
        state=experience_state(record),
        rule=record.basis,
        outcome=record.solution,
        files=tuple(dict.fromkeys(path for attempt in record.attempts for path in attempt.files)),
        labels=labels.of(record.id),
        experience=record,
    )
