"""Commits: made, amended, pushed, proposed in a pull request, or reverted in any later session."""

from collections.abc import Iterator

from msgspec.structs import replace

from sessionmem.derive import keys
from sessionmem.derive.entities import EntityKind, Lifecycle
from sessionmem.derive.records import DerivedSession, Touching
from sessionmem.derive.work import Commit, Work
from sessionmem.derive.work.tree import undone_commit


def _lifecycles(session: DerivedSession) -> Iterator[Lifecycle]:
    commits = session.work.commits
    for commit, following in zip(commits, [*commits[1:], None], strict=False):
        made = replace(_named(commit), count=1, actions=[commit])
        if commit.certain:
            made.move("made", "git reported it" if commit.hash else "the command exited with 0", commit)
        else:
            made.move("unconfirmed", "neither an exit code nor git's report shows that it worked", commit)
        if following and following.via == "amend":
            made.move("amended", "`git commit --amend` replaced it", following)
        else:
            _deliver(made, commit, session.work)
        yield made


def _reverted(touching: Touching) -> Iterator[Lifecycle]:
    for episode in touching([keys.REVERT]):
        for revert in (revert for revert in episode.work.reverts if revert.via == "revert"):
            named = [keys.commit(revert.commit or ""), keys.subject(revert.subject or "")]
            holding = touching([*named, keys.committing(revert.session)])
            if undone := undone_commit(revert, [commit for other in holding for commit in other.work.commits]):
                reverted = replace(_named(undone), sessions=[revert.session])
                reverted.move("reverted", "`git revert` undid it", revert)
                yield reverted


def _named(commit: Commit) -> Lifecycle:
    name = " ".join(filter(None, [(commit.hash or "")[:7], commit.subject])) or f"a quiet {commit.via}"
    return Lifecycle(name, f"{commit.ref} {commit.step}", detail=", ".join(commit.files) or None)


def _deliver(made: Lifecycle, commit: Commit, work: Work) -> None:
    """A push takes the commit along if it names the commit's branch, or if the session stayed on that branch."""
    on_branch, pushed = True, False
    for delivery in work.deliveries:
        if not commit.precedes(delivery):
            continue
        if delivery.kind == "branch":
            on_branch = delivery.name == commit.branch
        elif delivery.kind == "push" and not pushed:
            unnamed = delivery.name in ("", "HEAD") or commit.branch is None
            if pushed := delivery.name == commit.branch or (unnamed and on_branch):
                made.move("pushed", "the session pushed its branch", delivery)
        elif delivery.kind == "pull_request" and pushed and on_branch:
            made.move("proposed", f"the session opened {delivery.name or 'a pull request'}", delivery)
            return


COMMIT = EntityKind(
    name="commit",
    states=("unconfirmed", "made", "amended", "pushed", "proposed", "reverted"),
    lifecycles=_lifecycles,
    across_sessions=_reverted,
    order=13,
)
