"""`sessionmem review`."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec.structs import replace

from sessionmem.answers.advice.types import STATES as ADVICE_STATES
from sessionmem.answers.advice.wording import applying, standing
from sessionmem.answers.episodes import ANY, EPISODE_STATES
from sessionmem.answers.ideas import STATES as IDEA_STATES
from sessionmem.answers.review import SUBJECTS, Review, ReviewCandidate
from sessionmem.archive import Archive
from sessionmem.cli.advice import print_advice, print_unused
from sessionmem.cli.command import Argument, Invocation, Option, SessionFilters, at_most_one, warn
from sessionmem.cli.experience import print_experience
from sessionmem.cli.ideas import print_idea, print_inbox
from sessionmem.cli.resume import resume
from sessionmem.cli.sessions import print_events
from sessionmem.errors import UsageError
from sessionmem.terminal import Printer, clip, count, harmless, when

_KEYS = "[a]ccept  [r]eject  [t]ag  [n]ote  [v]iew  [s]kip  [q]uit"
_IDEA_KEYS = "[d]one  [x] dismiss  [o]pen again  [p]ick up  [t]ag  [n]ote  [v]iew  [s]kip  [q]uit"
_MARKS = {"d": "done", "x": "dismissed", "o": "open"}
_STATES = (*EPISODE_STATES, *IDEA_STATES, *ADVICE_STATES, ANY)
_VERDICTS = {"a": "accepted", "r": "rejected"}


def review(
    cli: Invocation,
    targets: Annotated[list[str] | None, Argument("a ref in an episode, or the id of anything else", "ID")] = None,
    accept: Annotated[bool, Option("let them into datasets")] = False,
    reject: Annotated[bool, Option("keep them out of datasets, `experience` and the advice")] = False,
    clear: Annotated[bool, Option("take the verdict back")] = False,
    done: Annotated[bool, Option("mark ideas as done")] = False,
    dismiss: Annotated[bool, Option("mark ideas as not wanted")] = False,
    reopen: Annotated[bool, Option("open ideas again")] = False,
    diff: Annotated[bool, Option("print only the advice's diff, for `git apply`")] = False,
    tag: Annotated[list[str] | None, Option("add a tag; may be repeated", "TAG")] = None,
    untag: Annotated[list[str] | None, Option("remove a tag; may be repeated", "TAG")] = None,
    note: Annotated[str | None, Option("add an annotation", "TEXT")] = None,
    by: Annotated[str | None, Option("who gives the labels (default: your login)", "NAME")] = None,
    listing: Annotated[bool, Option("list without prompts, as when not at a terminal", flags=["--list"])] = False,
    of: Annotated[str | None, Option("only candidates of this sort", "SORT", SUBJECTS)] = None,
    state: Annotated[str | None, Option("only candidates in this state", "STATE", _STATES)] = None,
    label: Annotated[str | None, Option(f"only candidates with this verdict or tag, or {ANY}", "LABEL")] = None,
    topic: Annotated[str | None, Option("only ideas with these words", "WORDS")] = None,
    leads: Annotated[bool, Option("also the ideas that are doubtful")] = False,
    limit: Annotated[int | None, Option("at most this many candidates", "N", min=1)] = None,
    **filters: SessionFilters,
) -> int:
    """Go through episodes, experiences, ideas or advice, and give your word on them.

    With ids, it shows or labels those. Without, it goes through the candidates: by default, the episodes and
    experiences with no verdict.

    sessionmem review --state verified --project .
    sessionmem review s20wr2w357qj --accept --tag auth
    sessionmem review --of idea --project .
    sessionmem review --of advice --project .
    """
    at_most_one({"--accept": accept, "--reject": reject, "--clear": clear})
    at_most_one({"--done": done, "--dismiss": dismiss, "--reopen": reopen})
    verdict = "accepted" if accept else "rejected" if reject else "cleared" if clear else None
    labels: dict[str, Any] = {"verdict": verdict, "tags": tag or (), "untags": untag or (), "note": note, "by": by}
    labels["mark"] = "done" if done else "dismissed" if dismiss else "open" if reopen else None
    of = of or (None if targets else "advice" if diff else "idea" if topic or leads else None)
    wanted: dict[str, Any] = {"of": of, "state": state, "label": label, "topic": topic, "leads": leads, "limit": limit}
    result = cli.archive.review(targets or (), **labels, **wanted, **filters)
    if diff and not cli.json:
        _write_diff(result)
    elif targets or listing or cli.json or not (result.candidates and sys.stdin.isatty() and sys.stdout.isatty()):
        cli.emit(
            result,
            _render_named if targets else {"idea": _render_ideas, "advice": _render_advice}.get(of or "", _render_list),
        )
    elif picked := _walk(cli.archive, Printer(sys.stdout), result.candidates, by):
        return resume(cli, picked.id, in_=picked.agent)
    return 0


def _write_diff(result: Review) -> None:
    """As bytes, since a diff must keep the file's line ends."""
    proposed = [one.advice for one in result.candidates if one.advice and one.state == "proposed"]
    if len({one.project for one in proposed}) > 1:
        raise UsageError("This advice is for several projects. Name one with --project, or give ids.")
    for text in dict.fromkeys(standing(one) for one in proposed if one.seen != "disk" or not one.diff):
        warn(text)
    if not proposed:
        warn("No line is proposed. `review --of advice` shows what the files say already.")
    sys.stdout.flush()
    sys.stdout.buffer.write((harmless(result.diff or "") if sys.stdout.isatty() else result.diff or "").encode())


class _PickedError(Exception):
    """Ends the walk, so that an agent can start."""

    def __init__(self, idea: str, agent: str | None) -> None:
        self.id, self.agent = idea, agent


def _walk(archive: Archive, out: Printer, candidates: Sequence[ReviewCandidate], by: str | None) -> _PickedError | None:
    """Ask about each candidate. Every answer is saved at once, so leaving at any point loses nothing."""
    given = Counter[str]()
    try:
        for place, candidate in enumerate(candidates, 1):
            out.line()
            out.line((f"── {place} of {len(candidates)} · {candidate.of} ".ljust(out.width, "─"), "dim"))
            _print_candidate(out, candidate)
            given[_ask(archive, out, candidate, by)] += 1
    except EOFError:
        out.line()
    except _PickedError as picked:
        return picked
    if candidates[0].idea:
        out.line(f"Done {given['done']}, dismissed {given['dismissed']}.")
    else:
        out.line(f"Accepted {given['accepted']}, rejected {given['rejected']}.")
    if candidates[0].advice and given["accepted"]:
        out.wrap("To add them, in the checkout: `sessionmem review --project . --label accepted --diff | git apply`")
    return None


def _ask(archive: Archive, out: Printer, candidate: ReviewCandidate, by: str | None) -> str:
    """The verdict or the mark, or nothing for a skip. Raises `EOFError` to end the walk."""
    while True:
        key, _, rest = input(f"{_IDEA_KEYS if candidate.idea else _KEYS} > ").strip().partition(" ")
        key, words = key[:1].lower(), rest.strip() or None
        try:
            if key in _VERDICTS:
                archive.review(candidate.id, verdict=_VERDICTS[key], note=words, by=by)
                return _VERDICTS[key]
            if key in _MARKS:
                archive.review(candidate.id, mark=_MARKS[key], note=words, by=by)
                return _MARKS[key]
            if key == "p" and candidate.idea:
                archive.resume(candidate.id, agent=words)
                raise _PickedError(candidate.id, words)
            if key == "t":
                archive.review(candidate.id, tags=(rest or input("Tags: ")).replace(",", " ").split(), by=by)
            elif key == "n":
                archive.review(candidate.id, note=(rest or input("Note: ")).strip() or None, by=by)
        except UsageError as error:
            warn(str(error) + " Here, type the agent's name after `p`." * (key == "p"))
        if key == "v":
            _view(archive, out, candidate)
        elif key == "q":
            raise EOFError
        elif key in ("s", ""):
            return ""


def _view(archive: Archive, out: Printer, candidate: ReviewCandidate) -> None:
    if said := candidate.idea or candidate.advice:
        for event in said.evidence[:1]:
            print_events(out, archive.show(event.ref, context=1), full=True)
        return
    start = candidate.experience.episode if candidate.experience else candidate.id
    if not (candidate.session and start):
        out.wrap("It was recorded or imported, so there is no transcript to show.")
        return
    shown = archive.show(candidate.session)
    first = next(place for place, event in enumerate(shown.events) if event.ref == start)
    size = next((episode.events for episode in shown.episodes if episode.ref == start), 1)
    print_events(out, replace(shown, events=shown.events[first : first + size]), full=False)


def _print_candidate(out: Printer, candidate: ReviewCandidate) -> None:
    if candidate.idea:
        print_idea(out, candidate.idea)
    elif candidate.advice:
        print_advice(out, candidate.advice, whole=True)
    elif candidate.experience:
        print_experience(out, candidate.experience)
    else:
        where = " · ".join(filter(None, (candidate.project, when(candidate.time))))
        out.wrap((candidate.id, "cyan"), (f"  {where}", "dim"))
        if candidate.state:
            style = "green" if candidate.state == "verified" else "yellow"
            out.wrap(f"{candidate.state}: {candidate.rule}", style=style)
        files = clip(", ".join(candidate.files), 300)
        for label, text in (("Request", candidate.summary), ("Files", files), ("Reply", candidate.outcome)):
            if text:
                out.wrap(text, lead=(f"  {label}", "dim"), indent=11)
    if labels := _labels(candidate):
        given = f" (verdict by {candidate.labels.by})" if candidate.labels.by else ""
        out.wrap(labels + given, lead=("  Labels", "dim"), indent=11)
    for remark in candidate.labels.notes:
        out.wrap(remark.text, (f" ({remark.by})", "dim"), lead=("  Note", "dim"), indent=11)


def _labels(candidate: ReviewCandidate) -> str:
    return ", ".join(filter(None, (candidate.labels.verdict, *candidate.labels.tags)))


def _render_named(out: Printer, result: Review) -> None:
    for place, candidate in enumerate(result.candidates):
        if place:
            out.line()
        _print_candidate(out, candidate)
        if candidate.idea and candidate.state == "open":
            out.wrap(f"`sessionmem resume {candidate.id}` picks it up.", style="dim")
        elif candidate.advice and candidate.advice.diff:
            out.line((applying(candidate.advice, f"sessionmem review {candidate.id} --diff"), "cyan"))


def _render_ideas(out: Printer, result: Review) -> None:
    print_inbox(out, [one.idea for one in result.candidates if one.idea])
    ways = "`review ID` shows one, with --done or --dismiss closes it, and `resume ID` picks it up."
    more = "`--leads` adds the doubtful ones, and `--state any` the closed."
    out.wrap(f"{count(result.total, 'idea')}. {ways} {more}" if result.total else f"No idea fits. {more}", style="dim")


def _render_advice(out: Printer, result: Review) -> None:
    for advice in filter(None, (one.advice for one in result.candidates)):
        print_advice(out, advice)
        out.line()
    print_unused(out, result.unused)
    ways = "`review ID` shows a line's evidence, `review ID --diff | git apply` adds it, and --reject drops it."
    out.wrap(ways if result.total else "No correction, and no error with a known cause, came up again.", style="dim")
    if not any(one.advice and one.advice.model for one in result.candidates):
        out.wrap("With a model of yours, `annotate --of advice` finds far more of what you repeat.", style="dim")


def _render_list(out: Printer, result: Review) -> None:
    if not result.candidates:
        out.wrap("Nothing is waiting for review. `--label any` includes what has a verdict.")
        return
    rows = [
        [c.id, (c.time or "")[:10], c.state or "", (f"[{_labels(c)}] " if _labels(c) else "") + c.summary]
        for c in result.candidates
    ]
    out.table(["id", "date", "state", "request or problem"], rows)
    out.wrap(f"{count(result.total, 'candidate')}. Label one with `sessionmem review ID --accept`.", style="dim")
    out.wrap("`--of idea` is the inbox of ideas, and `--of advice` has lines for AGENTS.md.", style="dim")
