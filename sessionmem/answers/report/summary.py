"""What was done, what was decided and what was left open in the time asked for."""

from collections.abc import Iterator

from sessionmem.answers.opening.unfinished import loose_ends
from sessionmem.answers.report.directions import is_main, open_idea, weight
from sessionmem.answers.report.reader import Cited, ReportReader
from sessionmem.answers.report.types import Finding, Section, Summary
from sessionmem.derive import grouped
from sessionmem.derive.entities import merged
from sessionmem.derive.outcome import lasting_work, outcome
from sessionmem.derive.records import SettledDecision
from sessionmem.derive.work import Work, is_outside
from sessionmem.model import Outcome, Session
from sessionmem.terminal import clip

_SUBJECTS = 4
_EACH = 2  # decisions of a session
_MANY = 6
_Done = tuple[Session, Work, Outcome]


def summary(reader: ReportReader) -> Summary:
    """In each part the weightiest is first."""
    led = [one for one in reader.sessions.values() if one.relation != "subagent" or one.parent not in reader.sessions]
    works = [(one, Work.of(reader.within(lasting_work(reader.provenance.episodes(one.id)).actions()))) for one in led]
    ends = ((session, work, outcome(work)) for session, work in reversed(works))
    done = [one for one in ends if one[2].files or one[2].commits or one[2].pull_requests]
    done.sort(key=lambda one: (bool(one[2].pull_requests), len(one[2].commits), one[2].files), reverse=True)
    left = [*_failing_or_planned(reader, led), *_open_pulls(reader, done), *map(open_idea, reader.ideas)]
    return Summary(
        done=reader.section(done, _done, len(led)),
        decided=reader.section(_main_decisions(reader), _decided, len(reader.decisions)),
        left_open=Section(len(left), len(left), tuple(left[: reader.limit])),
    )


def _done(reader: ReportReader, found: _Done) -> Finding:
    """A session that began earlier goes by its first request in the time asked for."""
    session, work, came = found
    goals = (one.dialogue.goal for one in reader.episodes.values() if one.session == session.id and one.work.files)
    title = session.title if reader.event_filter.overlaps(session.started) else None
    subjects = list(dict.fromkeys(one.last_subject for one in work.commits if one.stands and one.last_subject))
    named = subjects or work.files
    more = f"; and {len(named) - _SUBJECTS} more" if named[_SUBJECTS:] else ""
    cited: list[Cited] = [(sign.ref, sign.name) for _, sign in came.told if sign]
    cited += [(edit.ref, "") for edit in reversed(work.edits) if not (edit.reverted_by or is_outside(edit.path))]
    return reader.finding(
        [session.id],
        cited,
        text=title or next((clip(goal.text, 160) for goal in goals if goal), session.title or session.id),
        status=", ".join(came.words),
        detail="; ".join(named[:_SUBJECTS]) + more or None,
        time=max((action.time for action in work.actions() if action.time), default=None),
    )


def _main_decisions(reader: ReportReader) -> list[SettledDecision]:
    """Each session's greatest that still stands, and then each one's next. Much work and talk make a great one."""

    def size(decision: SettledDecision) -> float:
        linked = decision.linked
        return weight(decision) + min(len(linked.files), _MANY) / 2 + min(len(linked.choice.stated), _MANY) / 2

    standing = (one for one in reversed(reader.decisions) if one.standing == "current" and is_main(one))
    sessions = grouped(sorted(standing, key=size, reverse=True), lambda one: one.linked.session).values()
    return [own[place] for place in range(_EACH) for own in sessions if own[place:]]


def _decided(reader: ReportReader, decision: SettledDecision) -> Finding:
    linked, choice = decision.linked, decision.linked.choice
    return reader.finding(
        [linked.session],
        [(quote.ref, quote.text) for quote in (choice.what, choice.made, choice.reason) if quote],
        text=linked.summary,
        status=decision.state,
        time=decision.time,
        decision=decision.id,
    )


def _failing_or_planned(reader: ReportReader, sessions: list[Session]) -> Iterator[Finding]:
    """Only of a project's last session, since later work may have finished what earlier ones left."""
    led = (one for one in reader.whole.chosen.values() if one.relation != "subagent")
    last = {one.project or one.id: one.id for one in sorted(led, key=lambda one: one.ended or "")}
    for session in reversed(sessions):
        if last.get(session.project or session.id) == session.id:
            for status, text, ref in loose_ends(reader.provenance, session.id):
                if reader.event_filter.overlaps(time := reader.time(ref)):
                    yield reader.finding([session.id], [(ref, text)], text=text, status=status, time=time)


def _open_pulls(reader: ReportReader, done: list[_Done]) -> Iterator[Finding]:
    """Those that were worked on, and that no session of the project saw merged or closed."""
    own = {(session.project, sign.name): session.id for session, _, came in done for sign in came.pull_requests}
    for pull in reversed(merged(reader.whole.lifecycles(["pull_request"])) if own else []):
        if pull.current == "open" and (session := own.get((pull.project, pull.name))):
            step, text = pull.transitions[-1], f"Pull request {pull.name}" + f": {pull.detail}" * bool(pull.detail)
            yield reader.finding([session], [(step.refs[0], text)], text=text, status="not seen merged", time=step.time)
