"""The work that was left open on the branch where a new session begins."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice

from sessionmem.answers.opening.lines import Line, Rank
from sessionmem.answers.provenance import Provenance
from sessionmem.derive.dialogue import Quote, cues
from sessionmem.derive.entities import merged
from sessionmem.derive.records import DerivedEpisode
from sessionmem.derive.work import Work, is_code, last_branch
from sessionmem.indexes.provenance import ProvenanceIndex
from sessionmem.model import Session, StoredEvent
from sessionmem.store.projects import folder_key
from sessionmem.text import prose
from sessionmem.times import iso

Branch = Callable[[], str | None]
"""Gives the branch that is checked out. It is called only if there is recent work to compare it with."""

_RECENT = timedelta(days=7)
_SITTING = timedelta(hours=4)
_SESSIONS = 3
_MOST = 4
_FEWEST_TERMS = 2
_LEAD_IN = 12  # characters, such as "I " or "One ", before the words that leave something open


def lines(provenance: Provenance, index: ProvenanceIndex, folder: str, branch: Branch, now: datetime) -> Iterator[Line]:
    """What the last session that worked here left open. Later work may have finished what earlier ones left."""
    since = iso(now - _RECENT) or ""
    recent = [one for one in provenance.chosen.values() if one.relation != "subagent" and (one.ended or "") > since]
    if not recent:
        return
    here = branch()
    near = (one for one in recent if (here and one.branch == here) or folder_key(one.cwd or "") == folder_key(folder))
    for session in sorted(near, key=lambda one: one.ended or "", reverse=True)[:_SESSIONS]:
        if not index.covers(provenance.store, session.id):
            return
        episodes, work = provenance.episodes(session.id), provenance.work(session.id)
        if not episodes or last_branch(work.commits, work.moves, session.branch) not in (here, None):
            continue
        last = episodes[-1]
        items = [(text, ref) for _, text, ref in loose_ends(provenance, session.id)] + list(_put_off(provenance, last))
        if items or _is_in_hand(session, work, now):
            items[:0] = _pull_request(provenance, work, here)
        heading = f"Left open on {(session.ended or '')[:10]}, and not seen done"
        yield from (Line(Rank.OPEN, heading, *item) for item in islice(items, _MOST))
        if items or work.files or work.commits:
            return


def loose_ends(provenance: Provenance, session: str) -> Iterator[tuple[str, str, str]]:
    """A check that a session left failing and the steps that it left of its plan: each a status, a text and a ref."""
    for last in provenance.episodes(session)[-1:]:
        work = provenance.work(session)
        yield from (("left failing", *item) for item in _failure(last, work))
        yield from (("not seen done", *item) for item in _steps(provenance, last, work))


def _is_in_hand(session: Session, work: Work, now: datetime) -> bool:
    """Whether work on a pull request goes on in this sitting. One that was opened and left is delivered, and waits."""
    opened = [step for step in work.pulls if step.kind == "opened"]
    went_on = any(not opened or opened[-1].precedes(change) for change in (*work.edits, *work.commits))
    return went_on and (session.ended or "") > (iso(now - _SITTING) or "")


def _pull_request(provenance: Provenance, work: Work, branch: str | None) -> Iterator[tuple[str, str]]:
    if names := {step.name for step in work.pulls if branch and step.branch == branch and not step.elsewhere}:
        for pull in merged(provenance.lifecycles(["pull_request"])):
            if pull.name in names and pull.current == "open":
                title = f": {pull.detail}" if pull.detail else ""
                yield f"Pull request {pull.name} of this branch{title}", pull.transitions[-1].refs[0]


def _failure(last: DerivedEpisode, work: Work) -> Iterator[tuple[str, str]]:
    """The last check, if it failed on the last episode's changes and the session neither mended nor committed them."""
    edits = [edit for edit in last.work.edits if is_code(edit) and not edit.reverted_by]
    if edits and work.checks and not edits[-1].committed_in and edits[-1].precedes(check := work.checks[-1]):
        for error in work.errors:
            if error.place == check.place and error.source == "check" and not error.is_circumstance:
                yield f"`{prose.tidy(error.command, 80)}` failed: {error.message}", error.ref


def _steps(provenance: Provenance, last: DerivedEpisode, work: Work) -> Iterator[tuple[str, str]]:
    """The open steps of a plan that was kept up to the end. Agents often do a step and leave it unticked."""
    plans = [call for call in last.work.tools if call.name == "plan"]
    if plans and not any(plans[-1].precedes(action) for action in (*work.edits, *work.commits, *work.checks)):
        for task in provenance.lifecycles(["task"]):
            if task.sessions == [last.session] and task.current in ("open", "in_progress"):
                yield f"Step of the agent's plan: {task.name}", task.transitions[-1].refs[0]


def _put_off(provenance: Provenance, last: DerivedEpisode) -> Iterator[tuple[str, str]]:
    """What the last turn leaves for later: by the user's word, or in the agent's list of what remains."""
    start = last.dialogue.turns[-1].start if last.dialogue.turns else 0
    for quote in (quote for quote in last.dialogue.deferred if quote.event >= start):
        if provenance.is_closed(quote.ref, quote.text):
            continue
        if quote.by == "user" and _names_work(quote.text):
            yield f"The user said: {quote.text}", quote.ref
        elif quote.by == "agent" and _is_listed_as_left(quote, provenance.event(quote.ref)):
            yield f"The agent said: {quote.text}", quote.ref


def _names_work(sentence: str) -> bool:
    """Whether it puts something off, which "back later" does not."""
    clause = next(filter(cues.LATER.search, prose.clauses(sentence)), sentence)
    return bool(cues.NEGATION.search(clause)) or len(prose.topic(cues.LATER.without(clause))) >= _FEWEST_TERMS


def _is_listed_as_left(quote: Quote, reply: StoredEvent | None) -> bool:
    """Whether it, or its heading, opens with words such as "Still to do". Further on they are only a mention."""
    is_left = False
    for sentence in prose.sentences(reply.text) if reply and reply.name != "commentary" else ():
        if said := cues.STILL_OPEN.search(sentence) or cues.STILL_OPEN.search(f"{sentence}:"):
            is_left = said.start() <= _LEAD_IN
        if quote.text.startswith(sentence):
            return is_left
    return False
