"""How a pull request is told: its request, decisions, commits, review, CI and merge, each line with its ref."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from sessionmem.answers.provenance import Provenance
from sessionmem.answers.trace.story import Role, Step, commit_step
from sessionmem.derive import grouped
from sessionmem.derive.dialogue import Quote
from sessionmem.derive.graph import describe
from sessionmem.derive.records import DerivedEpisode, LinkedDecision, SettledDecision
from sessionmem.derive.work import Commit, PullStep, by_place, pull_state
from sessionmem.terminal import clip, count
from sessionmem.text import prose

_MOST: dict[Role, int] = {"request": 3, "answer": 2, "choice": 4, "commit": 12, "review": 8}
_REACH = 4  # requests before the edits, among which the one that they answer is looked for
_SHARED = 2  # words
_QUOTE = 240  # characters
_TYPE = re.compile(r"^\w+(?=[(:])")  # `fix` in `fix(api): …` says nothing of the work
_METHODS = {"squash": "squashed and merged", "rebase": "rebased and merged"}


@dataclass
class Seen:
    """All that is stored of one repository's pull request, in order of time."""

    repository: str  # or else the project
    steps: list[PullStep]
    commits: list[Commit] = field(default_factory=list)

    @property
    def title(self) -> str | None:
        return next((step.title for step in self.steps[::-1] if step.title and step.kind != "logged"), None)

    @property
    def standing(self) -> list[Commit]:
        """Its commits as they were on its branch, without those that others took the place of."""
        own = (
            replace(commit, rewrites=tuple(one for one in commit.rewrites if one.how not in ("merge", "cherry-pick")))
            for commit in self.commits
            if commit.stands
        )
        return list({commit.last_hash or commit.identity: commit for commit in own}.values())


class Story:
    def __init__(self, provenance: Provenance, episodes: Sequence[DerivedEpisode], seen: Seen) -> None:
        self._provenance, self._episodes, self._seen = provenance, episodes, seen
        self._commits = {commit.ref: commit for commit in seen.commits}

    def steps(self) -> Iterator[Step]:
        seen = self._seen
        yield from self._talk()
        yield from _first(list(self._choices()), "more decision", len(self.decisions))
        unpushed = [one for one in seen.standing if not one.pushed_by and (one.time or "") > (seen.steps[0].time or "")]
        commits = [commit_step(self._provenance, one, "push not seen" * (one in unpushed)) for one in seen.standing]
        yield from _first(commits, "more commit")
        for step in [step for step in seen.steps if step.kind == "opened"][:1]:
            yield self._line("opened", step.title or step.url or f"#{step.number}", step.ref)
        comments = grouped(
            ((text, step.ref) for step in seen.steps for text in step.comments), lambda said: said[0][:150]
        )
        yield from _first([self._line("review", *first) for first, *_ in comments.values()], "more comment")
        yield from self._ci()
        yield from self._ending()

    def _line(self, role: Role, text: str, ref: str, ok: bool | None = None) -> Step:
        text = clip(text, _QUOTE)
        return Step(role, text, self._provenance.cite(ref, text), ok)

    # What was said

    def _talk(self) -> Iterator[Step]:
        """A request is called one only if it has words of the work, and one more if a later one lies between."""
        asked: dict[str, str] = {}
        said: dict[str, str] = {}
        for requests, about in self._requests():
            shared = {one: len(prose.topic(one.text) & about) - (one is not requests[-1]) for one in requests[::-1]}
            if shared[best := max(shared, key=shared.__getitem__)] >= _SHARED and not self._is_injected(best):
                asked[best.ref] = best.text
            elif not (asked or said):
                said[requests[-1].ref] = requests[-1].text
        yield from _first([self._line("request", text, ref) for ref, text in asked.items()], "more request")
        said |= {step.ref: step.text for step in self._seen.steps if step.kind == "named"}
        others = [self._line("answer", text, ref) for ref, text in said.items() if ref not in asked]
        yield from _first(others, "more message")

    def _is_injected(self, request: Quote) -> bool:
        """Whether the whole message is a front end's instructions."""
        event = self._provenance.event(request.ref)
        return bool(event and event.text.startswith("<") and event.text.endswith(">"))

    def _requests(self) -> Iterator[tuple[Sequence[Quote], frozenset[str]]]:
        """For each commit, the requests that led up to its edits, and its words. Without one, the request in hand."""
        for episode in self._episodes:
            edits = sorted((*episode.work.edits, *episode.delegated.edits), key=by_place)
            others = [commit.event for commit in episode.work.commits if commit.ref not in self._commits]
            for ref, (first, *_) in grouped(edits, lambda edit: edit.committed_in or "").items():
                requests = [one for one in episode.dialogue.requests if one.event < first.event][-_REACH:]
                if requests and ref in self._commits:
                    since = max((event for event in others if event < first.event), default=0)
                    names = (self._seen.title or "", self._commits[ref].subject)
                    about = prose.topic(" ".join(_TYPE.sub("", name) for name in names))
                    yield [one for one in requests if one.event > since] or requests[-1:], about
        acting = [step for step in self._seen.steps if step.kind in ("opened", "merge", "closed") or step.comments]
        for step in acting[:1]:
            for episode in (episode for episode in self._episodes if step in episode.work.pulls):
                if requests := [one for one in episode.dialogue.requests if one.event < step.event][-1:]:
                    yield requests, frozenset()

    @cached_property
    def decisions(self) -> list[SettledDecision]:
        """The listed ones that went into its commits: the user's first, and then the larger."""

        def weight(decision: LinkedDecision) -> tuple[bool, int]:
            return decision.choice.made.by == "user", sum(len(edit.added) for edit in decision.core)

        listed = (decision for episode in self._episodes for decision in episode.decisions if decision.is_listed)
        own = [decision for decision in listed if any(commit.ref in self._commits for commit in decision.commits)]
        return [self._provenance.settled(decision) for decision in sorted(own, key=weight, reverse=True)]

    def _choices(self) -> Iterator[Step]:
        """Those that went into no other commit, that its messages bear out, and that are no report afterwards."""
        seen = self._seen
        about = frozenset().union(*map(prose.topic, [seen.title or "", *(one.message for one in seen.commits)]))
        acts = [*seen.commits, *(step for step in seen.steps if step.kind == "opened")]
        last = max((act.time or "" for act in acts), default="")
        for decision, *_ in grouped(self.decisions, lambda decision: decision.linked.summary).values():
            summary, ref = decision.linked.summary, decision.linked.choice.what.ref
            later = f" (later {decision.standing})" if decision.standing != "current" else ""
            line, words = self._line("choice", clip(summary, _QUOTE - len(later)) + later, ref), prose.topic(summary)
            is_own = all(commit.ref in self._commits for commit in decision.linked.commits)
            if is_own and 3 * len(words & about) >= len(words) and (line.event.time or "") <= last:
                yield line

    # What came of it

    def _ci(self) -> Iterator[Step]:
        """The last result, after the last failure before it."""
        checks = {(one.ref, one.step): one for episode in self._episodes for one in episode.work.checks}
        read = [checks[step.ref, step.step] for step in self._seen.steps if step.kind == "ci"]
        failed = [check for check in read[:-1] if check.outcome == "failed" and read[-1].outcome != "failed"]
        for check in (*failed[-1:], *read[-1:]):
            text = describe(check) if check.ok is not None else f"no final result seen: {check.command}"
            if check is read[-1] and any(check.precedes(commit) for commit in self._seen.commits):
                text = f"before its last commit, {text}"
            yield self._line("ci", text, check.late.ref if check.late else check.ref, check.ok)

    def _ending(self) -> Iterator[Step]:
        steps = self._seen.steps
        state = pull_state(step.state for step in steps)
        shown = [step for step in steps if step.state == state]
        attempts = [step for step in steps if step.kind == "merge" and not step.state]
        if state == "merged":
            proof = next((step for step in shown if step.hash), shown[0])
            method = next((step.method for step in (*shown, *attempts[::-1]) if step.method), "")
            own = " by the session" * any(step.kind == "merge" for step in shown)
            text = _METHODS.get(method, "merged") + own + (f" as {proof.hash[:10]}" if proof.hash else "")
            yield self._line("merge", text, proof.ref, True)
        elif state == "closed":
            step = next((step for step in shown if step.kind == "closed"), shown[0])
            yield self._line("merge", "closed" + (f" without a merge: {step.text}" if step.text else ""), step.ref)
        else:
            yield from (self._line("merge", f"not seen; {step.text}", step.ref) for step in attempts[-1:])
            yield self._line("seen", "open" if shown else "with no state shown", (shown or steps)[-1].ref)


def _first(steps: Sequence[Step], more: str, total: int = 0) -> Iterator[Step]:
    """As many as are told of their role. The last of them counts the rest."""
    told = steps[: _MOST[steps[0].role]] if steps else ()
    rest = (total or len(steps)) - len(told)
    for step in told:
        yield replace(step, text=f"{step.text} (and {count(rest, more)})") if rest and step is told[-1] else step
