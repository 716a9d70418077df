"""`trace '#123'`: finding the pull request that is meant, in whichever sessions dealt with it."""

from collections.abc import Sequence
from contextlib import suppress

from sessionmem.answers.filters import Filters
from sessionmem.answers.provenance import Provenance
from sessionmem.answers.trace import story
from sessionmem.answers.trace.pull_story import Seen, Story
from sessionmem.answers.trace.story import PARTS, Candidate, PullRequest, Trace
from sessionmem.derive import grouped, keys
from sessionmem.derive.records import DerivedEpisode
from sessionmem.derive.work import Action, is_outside, pull_state
from sessionmem.errors import NotFoundError
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store import projects
from sessionmem.terminal import folder_name
from sessionmem.text.passages import passage
from sessionmem.text.pull_requests import PullName

_MOST_LEADS, _LEAD = 4, 240


def trace(workspace: Workspace, filters: Filters, provenance: Provenance, target: str, name: PullName) -> Trace:
    """Of several with this number, the current folder's or else the latest. The others are candidates."""
    episodes = provenance.touching([keys.pull(name.number)])
    found = [one for one in _by_repository(provenance, episodes, name.number) if _is_in(one, name.repository)]
    if not found:
        return _not_found(workspace, filters, target, name)
    here: set[str] = set()
    with suppress(NotFoundError):
        here = projects.resolve(provenance.store, ".") if found[1:] else here
    found.sort(key=lambda one: (_project(provenance, one.steps[0]) in here, one.steps[-1].time or ""), reverse=True)
    seen, number = found[0], name.number
    told = Story(provenance, episodes, seen)
    steps, decisions = tuple(told.steps()), told.decisions
    dealing = [*(step.session for step in seen.steps if not step.is_passing), *(step.event.session for step in steps)]
    rivals = [
        Candidate(f"{one.repository}#{number}", one.steps[-1].session, one.steps[-1].time, one.title or "")
        for one in found[1:]
    ]
    summary = PullRequest(
        number=number,
        repository=seen.repository,
        project=_project(provenance, seen.steps[0]),
        url=next((step.url for step in seen.steps if step.url), None),
        title=seen.title,
        branch=next((step.branch for step in seen.steps[::-1] if step.branch), None),
        state=pull_state(step.state for step in seen.steps),
        sessions=tuple(dict.fromkeys(dealing)),
        decisions=tuple(decision.id for decision in decisions),
        commits=tuple(filter(None, (commit.last_hash for commit in seen.standing))),
        merge_commit=next((step.hash for step in seen.steps if step.hash), None),
        not_seen=tuple(role for role in PARTS if all(step.role != role for step in steps)),
    )
    decision = story.decision(provenance, decisions[0]) if decisions else None
    return Trace(target=target, status="found", pull_request=summary, decision=decision, story=steps, others=(*rivals,))


def _not_found(workspace: Workspace, filters: Filters, target: str, name: PullName) -> Trace:
    from sessionmem.answers.search.routing import ranking

    hits = ranking(workspace, rf"#{name.number}\b", filters, _MOST_LEADS, "regex").hits
    leads = (hit.event.cite(passage(hit.event.text, f"#{name.number}", _LEAD)) for hit in hits)
    warning = f"No session is seen to deal with pull request {name.repository}#{name.number}. It may be an issue."
    return Trace(target=target, status="not_found", leads=tuple(leads), warnings=(warning,))


def _project(provenance: Provenance, action: Action) -> str:
    return provenance.sessions[action.session].project or action.session


def _by_repository(provenance: Provenance, episodes: Sequence[DerivedEpisode], number: int) -> list[Seen]:
    steps = [step for one in episodes for step in one.work.pulls if step.number == number]
    steps = sorted((step for step in steps if provenance.is_known(step.ref)), key=lambda step: step.time or "")
    homes = {_project(provenance, step): step.repository for step in steps if step.repository and not step.elsewhere}

    def home(action: Action) -> str:
        project = _project(provenance, action)
        is_remote = project.count("/") > 1 and not is_outside(project.replace("\\", "/"))
        return homes.get(project, project.partition("/")[2] if is_remote else project)

    found = {name: Seen(name, own) for name, own in grouped(steps, lambda s: s.repository or home(s)).items()}
    every = [
        *(c for one in episodes for c in one.work.commits),
        *(c for one in episodes for c in one.delegated.commits),
    ]
    commits = {(commit.ref, commit.message): commit for commit in every}  # A parent knows more than its subagent.
    for commit in sorted(commits.values(), key=lambda commit: commit.time or ""):
        repository, _, own = (commit.pull or "").rpartition("#")
        if own == str(number) and provenance.is_known(commit.ref) and (seen := found.get(repository or home(commit))):
            seen.commits.append(commit.so_far(provenance.is_known))
    return list(found.values())


def _is_in(seen: Seen, repository: str) -> bool:
    """A project that is known only by its folder may be any owner's repository of that name."""
    own = seen.repository.lower().replace("\\", "/")
    if not repository or f"/{own}".endswith(f"/{repository.lstrip('/')}"):
        return True
    is_folder = is_outside(own) and not any(step.repository for step in seen.steps)
    return is_folder and folder_name(own) == repository.rpartition("/")[2]
