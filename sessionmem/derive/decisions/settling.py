"""Settling a decision against its project's later episodes: its standing, its transitions and its edges."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from sessionmem.derive import keys
from sessionmem.derive.corrections import CORRECTED
from sessionmem.derive.dialogue import cues, phrasing
from sessionmem.derive.graph import Link, decision_node, edit_node, link, node, quoted_node
from sessionmem.derive.records import LAPSED, DerivedEpisode, LinkedDecision, Lookup, SettledDecision, Standing, time_of
from sessionmem.derive.work import Check, Edit, Revert, Transition, by_place, is_code, relevance
from sessionmem.text import prose, words

Following = Callable[[LinkedDecision], Iterable[DerivedEpisode]]
"""Gives a decision's own episode, and then the later ones of its project that it concerns."""

_WORK = ("edits", "files", "verdict", "checks", "commits", "report")
_SELECTED = {
    "pick": "the user picked it from the options",
    "acceptance": "the user accepted the proposal",
    "instruction": "the user asked for it",
    "withdrawal": "the user had the change taken back",
    "announcement": "the agent committed to it",
}
_MOST_LINES = 200
_GONE = 0.5  # the share of a change's lines that must be gone for it to count as replaced
_NAMED = 0.75  # the share of a plan's words that a later choice must repeat to be about it
_SAME_LINE = 0.8  # the share of tokens that a line keeps when it is only touched up
_FEWEST_BROUGHT = 3  # words by which a change can be known again


def settle(decision: LinkedDecision, following: Following, event: Lookup) -> SettledDecision:
    """The one place where a decision gets its state and its standing."""
    later = _standing(decision, following(decision))
    if later.name == "current" and (work := later.by):  # A plan that later work carried out shares that work's future.
        decision = replace(decision, go_ahead=work.choice.made, **{name: getattr(work, name) for name in _WORK})
        later = _standing(work, following(work))
    correction = decision.correction
    if correction and correction.standing not in (None, later.name):
        later = Standing()
    transitions = [
        Transition(state, rule, tuple(dict.fromkeys(refs)), time_of(refs[0], event))
        for state, rule, refs in _steps(decision, later)
    ]
    if correction:
        given = filter(None, (correction.state, correction.standing))
        transitions += [Transition(name, CORRECTED, (), correction.time) for name in given]
    return SettledDecision(
        linked=decision,
        time=time_of(decision.choice.ref, event),
        later=replace(later, by=later.by and later.by.without_work()),
        transitions=tuple(transitions),
    )


def _steps(decision: LinkedDecision, later: Standing) -> Iterator[tuple[str, str, list[str]]]:
    """Each state and standing that the decision reached, with the rule and the refs."""
    choice, verdict = decision.choice, decision.verdict
    yield "mentioned", "it was discussed", [choice.what.ref]
    if choice.rule in _SELECTED:
        yield "selected", _SELECTED[choice.rule] + ", for later" * choice.deferred, [choice.ref]
    elif decision.is_done or decision.go_ahead:
        yield "selected", "work on it began", [(decision.go_ahead or choice.made).ref]
    if decision.edits:
        yield "applied", "an edit succeeded", [edit.ref for edit in decision.core]
    elif decision.commands:
        yield "applied", "a command succeeded", [command.ref for command in decision.commands]
    yield from _lapsed(decision)
    if verdict and verdict.verified and verdict.check:
        yield "verified", verdict.rule, [verdict.check.ref]
    if choice.rule == "veto":
        yield "rejected", f"the {choice.made.by} turned it down", [choice.ref]
    if later.ref and later.name != "current":
        yield later.name, later.rule, [later.ref]


def _lapsed(decision: LinkedDecision) -> Iterator[tuple[str, str, list[str]]]:
    """Each verification of the unfinished change, and the edit or check that ended it. `--as-of` needs these."""
    edits: list[Edit] = []
    checks: list[Check] = []
    held = None
    for action in sorted([*decision.edits, *decision.checks], key=by_place):
        if isinstance(action, Check):
            checks.append(action)
        elif isinstance(action, Edit):
            edits, checks = [*edits, action], [] if is_code(action) else checks
        found = relevance.verdict(edits, checks) if any(check.passed for check in checks) else None
        before, held = held, found if found and found.verified else None
        if before and before.check and not held:
            yield "verified", before.rule, [before.check.ref]
            yield "applied", LAPSED, [action.ref]


def links(settled: SettledDecision, event: Lookup) -> Iterator[Link]:
    """The decision's edges: what led to it, what it was chosen over, its edits, their check, and what replaced it."""
    decision, later = settled.linked, settled.later
    own = decision_node(decision, event)
    for request in [quote for quote in decision.lead_up if quote.event < decision.place][:1]:
        yield from link(quoted_node("request", event, request.ref, request.text), "led_to", own)
    for number, other in enumerate(decision.choice.alternatives, 1):
        passed_over = quoted_node("alternative", event, other.ref, other.text, f"{decision.id}/{number}")
        yield from link(own, "chosen_over", passed_over)
    for edit in decision.edits:
        yield from link(own, "implemented_by", edit_node(edit))
    verdict = decision.verdict
    if verdict and (check := verdict.check) and (verdict.verified or check.outcome == "failed"):
        checking = node("check", check, check.command, f"{check.ref}/{check.step}", check.outcome)
        for edit in decision.core:
            yield from link(edit_node(edit), "checked_by", checking)
    if later.ref and later.by:
        kind = "reverted_by" if later.name == "reverted" else "superseded_by"
        yield from link(own, kind, decision_node(later.by, event), later.ref)
    elif later.ref and later.name == "reverted":
        yield from link(own, "reverted_by", quoted_node("revert", event, later.ref, later.rule))


def words_of(decision: LinkedDecision) -> frozenset[str]:
    """The words by which a decision can bear on an earlier plan."""
    return _against(decision) | (prose.topic(decision.choice.text) if decision.edits else frozenset())


def concerns(decision: LinkedDecision) -> tuple[frozenset[str], int]:
    """Some keys, and how many of them a later episode must have to bear on the decision's standing."""
    if decision.edits:
        return frozenset({keys.REVERT, *(keys.path(edit.path) for edit in decision.core)}), 1
    name = _name(decision)
    return name, _enough(name)


def _standing(decision: LinkedDecision, episodes: Iterable[DerivedEpisode]) -> Standing:
    """`episodes` are the decision's own and the later ones of its project that it `concerns`, in order."""
    if decision.edits and all(edit.reverted_by for edit in decision.core):
        return Standing("reverted", "its edits were taken back", decision.core[-1].reverted_by)
    return (_of_change(decision, episodes) if decision.edits else _of_plan(decision, episodes)) or Standing()


def _enough(name: frozenset[str]) -> int:
    return len(name) if len(name) <= 2 else round(_NAMED * len(name))


def _of_change(decision: LinkedDecision, episodes: Iterable[DerivedEpisode]) -> Standing | None:
    paths, last = {edit.path for edit in decision.core}, decision.edits[-1]
    written = _written(decision.core)
    alive = set(written)
    for episode in episodes:
        for revert in episode.work.reverts:
            if last.precedes(revert) and _reverts(revert, decision, episode):
                owners = (one for one in episode.upheld if revert.ref in {a.ref for a in (*one.edits, *one.commands)})
                return Standing("reverted", f"git {revert.via} took it back", revert.ref, next(owners, None))
        later = [edit for edit in episode.work.edits if last.precedes(edit) and not edit.reverted_by]
        for edit in (edit for edit in later if edit.path in paths):
            gone = _removed(alive, edit, later)
            if written and not gone and not decision.abandoned:
                continue
            alive -= gone
            makers = [other for other in episode.makers.get(edit, ()) if other.id != decision.id]
            owner = next((other for other in makers if other.choice.listed), next(iter(makers), None))
            against = len(_against(owner) & _name(decision)) if owner else 0
            if decision.abandoned and owner and not written.isdisjoint(edit.removed) and not gone:
                return Standing("superseded", "it failed, and a later choice rewrote its lines", edit.ref, owner)
            replaced = len(alive) <= len(written) * (1 - _GONE) and not _is_reworked(decision, alive, edit, later)
            if (gone and (replaced or against)) or (against > 1 and not written):
                withdrawn = owner is not None and owner.choice.rule == "withdrawal"
                if withdrawn or (edit.change == "update" and _restores(edit, decision.core)):
                    return Standing("reverted", "a later edit took it back", edit.ref, owner)
                return Standing("superseded", "a later edit replaced its lines", edit.ref, owner)
    return None


def _reverts(revert: Revert, decision: LinkedDecision, episode: DerivedEpisode) -> bool:
    """Whether a revert names the decision's commit or, at the user's word, undoes its very files."""
    paths = {edit.path for edit in decision.core}
    if revert.via != "revert":
        asked = any(choice.rule == "withdrawal" for choice in episode.dialogue.decisions)
        return asked and not decision.commits and paths <= set(revert.paths or ())
    for commit in decision.commits:
        if commit.is_named(revert.commit) or (revert.subject and revert.subject == commit.last_subject):
            return True
    undone = {edit.path for edit in episode.work.edits if edit.ref == revert.ref}
    return not decision.commits and paths <= undone and bool(prose.topic(revert.subject or "") & _name(decision))


def _written(edits: Sequence[Edit]) -> set[str]:
    """The lines of substance that the edits leave behind."""
    lines: set[str] = set()
    for edit in edits:
        lines -= set(edit.removed)
        lines |= {line for line in edit.added[:_MOST_LINES] if len(words.written(line)) >= (1 if edit.partial else 2)}
    return lines


def _removed(lines: set[str], edit: Edit, later: Sequence[Edit]) -> set[str]:
    """Those of the lines that the edit removes, unless they were only moved or touched up."""
    if edit.change in ("delete", "write"):
        gone = set(lines) if edit.change == "delete" or edit.added else set()
    else:
        gone = {line for line in lines for old in edit.removed if line in old or (edit.partial and old in line)}
    if not gone:
        return gone
    added = {line for other in later for line in other.added[: _MOST_LINES * 5]}
    near = [set(words.written(line)) for line in edit.added[:_MOST_LINES]]

    def survives(line: str) -> bool:
        tokens = set(words.written(line))
        return line in added or any(len(tokens & other) >= _SAME_LINE * len(tokens | other) for other in near)

    return {line for line in gone if not survives(line)}


def _is_reworked(decision: LinkedDecision, alive: set[str], edit: Edit, later: Sequence[Edit]) -> bool:
    """Whether the file still has the words that the choice brought into it, although their lines were rewritten."""
    brought = prose.topic(decision.choice.text) & _words(_written(decision.core))
    rewritten = (line for other in later if other.path == edit.path for line in other.added)
    kept = brought & _words([*alive, *rewritten])
    return (
        len(brought) >= _FEWEST_BROUGHT
        and len(kept) >= _SAME_LINE * len(brought)
        and not any(map(str.isdigit, brought - kept))
    )


def _words(lines: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*map(prose.topic, lines))


def _restores(edit: Edit, edits: Sequence[Edit]) -> bool:
    before = {line for earlier in edits for line in earlier.removed}
    return bool(edit.removed) and before.issuperset(edit.added)


def _of_plan(decision: LinkedDecision, episodes: Iterable[DerivedEpisode]) -> Standing | None:
    """For what no edit carried out: a later choice that goes against it, or one that takes it up."""
    name = _name(decision)
    enough = _enough(name)
    if not name or decision.choice.rule == "remark":
        return None
    vetoed = decision.choice.rule == "veto"
    about = (episode for episode in episodes if episode.id == decision.episode or name & _subject(episode))
    for later in (other for episode in about for other in episode.upheld):
        if later.session == decision.session and later.place <= decision.place:
            continue
        if not vetoed and {q.place for q in decision.choice.stated[:1]} & {q.place for q in later.choice.alternatives}:
            return Standing("rejected", "another way was chosen", later.choice.ref, later)
        if len(name & _against(later)) >= enough:
            if vetoed:
                continue
            if later.choice.rule in ("veto", "withdrawal") or decision.choice.rule == "suggestion":
                return Standing("rejected", "it was later turned down", later.choice.ref, later)
            return Standing("superseded", "a later choice went against it", later.choice.ref, later)
        if later.edits and len(name & prose.topic(later.choice.text)) >= enough and name & _changed(later):
            if vetoed:
                return Standing("superseded", "it was done after all", later.choice.ref, later)
            return Standing("current", "later work carried it out", later.choice.ref, later)
    return None


def _subject(episode: DerivedEpisode) -> frozenset[str]:
    """The words of what was asked for and chosen. An option that was passed over is not what an episode is about."""
    said = (*episode.dialogue.requests, *(choice.what for choice in episode.dialogue.decisions))
    return frozenset().union(*(prose.topic(quote.text) for quote in said))


def _name(decision: LinkedDecision) -> frozenset[str]:
    """The words by which a choice would be called later: those of its statement that were said again."""
    choice = decision.choice
    statement = (*choice.stated, choice.what)[0].text
    about = phrasing.substance(cues.CHOOSE.without(cues.LATER.without(statement))) - prose.topic(
        " ".join(other.text for other in choice.alternatives)
    )
    again = prose.topic(" ".join(said.text for said in (choice.made, *choice.stated[1:]) if said.text != statement))
    return (about & again) or about


def _against(decision: LinkedDecision) -> frozenset[str]:
    """The words for what a choice turns away from."""
    choice = decision.choice
    texts = [other.text for other in choice.alternatives]
    texts += [choice.text] if choice.rule in ("veto", "withdrawal") else []
    for said in (choice.made, *decision.lead_up[-1:]):
        clauses = (clause for sentence in prose.sentences(said.text) for clause in prose.clauses(sentence))
        texts += [clause for clause in clauses if said.by == "user" and cues.GIVE_UP.search(clause)]
    return prose.topic(" ".join(texts))


def _changed(decision: LinkedDecision) -> frozenset[str]:
    return prose.topic(" ".join(part for edit in decision.edits for part in (edit.path, *edit.added[:_MOST_LINES])))
