"""Running an extractor: what it is shown, checking what it says, and the exchanges that it has yet to read."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem.derive.facts import Belief, Message, Statement, interpret
from sessionmem.derive.facts.statements import statement_id
from sessionmem.importers.application import audience
from sessionmem.importers.content import as_str
from sessionmem.indexes.memory import EXTRACTED, FACT, MESSAGES
from sessionmem.indexes.semantic.models import Embedder
from sessionmem.llm.protocol import quoted
from sessionmem.memory.exchanges import View
from sessionmem.memory.extractors import Extractor, Finding, KnownFact, Veto, as_kind, parts
from sessionmem.memory.history import Seen
from sessionmem.memory.results import Extraction
from sessionmem.memory.scoring import best_rows, matches
from sessionmem.memory.worker import describe
from sessionmem.model import Event, Note, Scope, StoredEvent
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import NOTES_ORIGIN, new_note, writing
from sessionmem.store import Store

if TYPE_CHECKING:
    from sessionmem.memory.engine import Engine

READ = "extraction"
"""The kind of note that holds a `Read`. Its subject is the conversation."""

_LONGEST_QUOTE = 400
_LONGEST_SUBJECT = 60
_MOST_SHOWN = 30  # facts of other exchanges
_MOST_MATCHING = 20  # of those. The rest are the latest, which "scrap that" is about.
_LONGEST_QUERY = 2000
# So many failures in a row show that the extractor is out of order.
_MOST_OUTAGES = 3
_MOST_REFUSALS = 20  # An unusable answer or a bad request may be the exchange's own fault.


class Read(Struct, frozen=True):
    """The refs of the user's messages that an extractor has read, whatever it found.

    Part of the archive's format: add fields with defaults, and never rename or remove one.
    """

    refs: tuple[str, ...]


class _Shown(NamedTuple):
    fact: KnownFact
    statements: Sequence[Statement]


def run(engine: "Engine", view: View, refs: Sequence[str]) -> Extraction:
    """Have the extractor read what it has not read of one exchange. Never raises."""
    result = Extraction()
    try:
        store = engine.fresh(view.scope).store
        events = [one for ref in refs if (one := store.event(ref)) and one.kind in MESSAGES and one.is_evidence]
        done = _read_in(store, view.session) if events else set()
        for part in parts(events) if _takes_facts(engine.extractor) else [events]:
            if any(event.kind == "user" and event.ref not in done for event in part):
                result = _sum(result, _extract(engine, view, part))
    except Exception as error:
        return _sum(result, _failure(error))
    return result


def catch_up(engine: "Engine", scopes: Iterable[Scope], limit: int | None) -> Extraction:
    """Have it read each user's unread exchanges, oldest first. One that it cannot answer holds up no other."""
    results, tried, outages, refusals = [], 0, 0, 0
    for scope in scopes:
        for view, events in _unread(engine.fresh(scope).store):
            if tried == limit or outages == _MOST_OUTAGES or refusals == _MOST_REFUSALS:
                results.append(Extraction(left=1))
                continue
            tried += 1
            try:
                results.append(_extract(engine, view, events))
                outages = refusals = 0
            except Exception as error:
                results.append(_failure(error))
                is_refusal = isinstance(error, ValueError) or getattr(error, "status_code", 0) in (400, 413, 422)
                outages, refusals = outages + (not is_refusal), refusals + is_refusal
        engine.embed_later(scope)
    return _sum(*results)


def _unread(store: Store) -> list[tuple[View, Sequence[StoredEvent]]]:
    """Each turn that has an unread message, with the view of the agent that it was said to."""
    found: list[tuple[View, Sequence[StoredEvent]]] = []
    for name in store.session_ids():
        done, turns = _read_in(store, name), list[list[StoredEvent]]()
        events = store.query().in_session(name).own().of_kind(*MESSAGES).events("session")
        for _, same in groupby(events, lambda event: (event.agent, audience(event))):
            turns.append([])
            for event in same:
                if event.kind == "user":
                    turns.append([])
                turns[-1].append(event)
        for turn in turns:
            if turn and turn[0].kind == "user" and turn[0].ref not in done:
                kind, _, holder = audience(turn[0]).partition(":")
                scope = replace(store.scope, agent=turn[0].agent)
                found.append((View(scope, holder if kind == "project" else "", name), turn[:2] + turn[2:][-1:]))
    return sorted(found, key=lambda each: (each[1][0].time or "", each[1][0].id))


def _read_in(store: Store, session: str) -> set[str]:
    return {ref for note in store.notes(READ, session) for ref in note.body["refs"]}


def _takes_facts(extractor: Any) -> bool:
    with suppress(KeyError, TypeError, ValueError):
        return inspect.signature(extractor).parameters["facts"].kind is inspect.Parameter.KEYWORD_ONLY
    return False


def _failure(error: Exception) -> Extraction:
    warning = f"The extractor failed, and only the reader ran. `extract` tries again. {quoted(describe(error))}"
    return Extraction(left=1, warnings=(warning,))


def _sum(*results: Extraction) -> Extraction:
    return Extraction(
        exchanges=sum(each.exchanges for each in results),
        left=sum(each.left for each in results),
        findings=sum(each.findings for each in results),
        vetoed=tuple(name for each in results for name in each.vetoed),
        warnings=tuple(dict.fromkeys(warning for each in results for warning in each.warnings)),
    )


def _extract(engine: "Engine", view: View, events: Sequence[StoredEvent]) -> Extraction:
    is_judge = _takes_facts(engine.extractor)
    model = engine.model() if is_judge else None
    with engine.seen(view, model) as (workspace, seen):
        events = [now for event in events if (now := workspace.store.event(event.ref)) and now.is_evidence]
        shown = _here(seen, events)
        if is_judge:
            shown = _related(seen, events, model) | shown
    by_user = {event.ref: event for event in events if event.kind == "user"}
    if not by_user:
        return Extraction()
    known = {"facts": [each.fact for each in shown.values()]} if is_judge else {}
    verdicts = list(cast(Extractor, engine.extractor)([event.cite() for event in events], **known))
    findings, vetoed, warnings = _checked(verdicts, by_user, shown, shown if is_judge else {})
    statements = [*_vetoes(vetoed, by_user), *(_statement(one, by_user[one.ref], shown, is_judge) for one in findings)]
    if not _write(workspace, engine.timeout, list(by_user.values()), statements):
        return Extraction()
    return Extraction(exchanges=1, findings=len(findings), vetoed=tuple(vetoed), warnings=warnings)


# What it is shown


def _here(seen: Seen, events: Sequence[StoredEvent]) -> dict[str, _Shown]:
    """What has been found in these messages already."""
    statements = [said for event in events for said in seen.statements(event.ref) if seen.beliefs.of(said.id)]
    replaced = [(old.successor.id, old.id) for old in seen.beliefs.all if old.successor] if statements else []
    return {
        said.id: _show(said.id, [said], "here", tuple(old for new, old in replaced if new == said.id))
        for said in statements
    }


def _related(seen: Seen, events: Sequence[StoredEvent], model: Embedder | None) -> dict[str, _Shown]:
    """The facts that held when the exchange began, and the current ones that came after it."""
    history, refs = seen.history, {event.ref for event in events}
    if not (ranks := [history.ranks[row] for ref in refs for row in history.by_ref.get(ref, ())]):
        return {}
    start = min(ranks)

    def is_earlier(said: Statement) -> bool:
        return bool(history.ranks[history.by_statement[said.id]] < start)

    def is_shown(belief: Belief) -> bool:
        if not is_earlier(belief.statements[0]):
            return not belief.successor and belief.statements[0].ref not in refs
        return not (belief.successor and is_earlier(belief.successor.statements[0]))

    query = "\n".join(event.text[:_LONGEST_QUERY] for event in events if event.kind == "user")
    rows = best_rows(seen, matches(seen, query, model) * history.of_kind(FACT), 10 * _MOST_MATCHING)
    matching = dict.fromkeys(belief for row in rows if (belief := seen.belief(row)) and is_shown(belief))
    rest = sorted(filter(is_shown, reversed(seen.beliefs.all)), key=lambda one: not is_earlier(one.statements[0]))
    ended = [belief for belief in rest if belief.successor and belief.successor.statements[0].ref in refs]
    found = {}
    for belief in list(dict.fromkeys([*ended, *list(matching)[:_MOST_MATCHING], *rest]))[:_MOST_SHOWN]:
        before = list(filter(is_earlier, belief.statements))
        found[belief.id] = _show(belief.id, before or belief.statements, "earlier" if before else "later")
    return found


def _show(name: str, statements: Sequence[Statement], stated: Any, replaces: tuple[str, ...] = ()) -> _Shown:
    said = statements[-1]
    fact = KnownFact(
        id=name, kind=said.claim.kind, text=said.text, stated=stated, source=said.source, replaces=replaces
    )
    return _Shown(fact, statements)


# What it says


def _checked(
    verdicts: Sequence[Finding | Veto],
    by_user: dict[str, StoredEvent],
    shown: dict[str, _Shown],
    may_name: dict[str, _Shown],
) -> tuple[list[Finding], dict[str, _Shown], tuple[str, ...]]:
    """The findings that add something, the facts that are vetoed, and warnings of what was refused."""
    open_facts = {name: each for name, each in may_name.items() if each.fact.stated != "later"}
    named = [one.fact for one in verdicts if isinstance(one, Veto)]
    vetoed = {name: each for name in named if (each := open_facts.get(name)) and each.fact.source == "user"}
    refused = len(set(named) - vetoed.keys())
    proposed = [one for one in verdicts if not isinstance(one, Veto)]
    findings = []
    for finding in (founded := [one for one in proposed if _stands(one, by_user.get(one.ref))]):
        wanted = [finding.replaces] if isinstance(finding.replaces, str) else finding.replaces
        refused += len(set(wanted) - open_facts.keys())
        same = {name: each for name, each in _overlapping(finding, shown).items() if name not in named}
        already = [old for each in same.values() for old in each.fact.replaces]
        more = [name for name in wanted if name in open_facts and name not in (*already, *same)]
        vetoed |= same if more else {}  # The finding takes their place.
        findings.append(replace(finding, replaces=tuple(dict.fromkeys([*already, *more]))))
    new = {(one.ref, one.quote): one for one in findings if _overlapping(one, shown).keys() <= vetoed.keys()}
    warnings = {
        "of the extractor's facts had no verbatim quote.": len(proposed) - len(founded),
        "of the facts that the extractor named were not its to change.": refused,
    }
    return list(new.values()), vetoed, tuple(f"{count} {text}" for text, count in warnings.items() if count)


def _stands(finding: Finding, event: Event | None) -> bool:
    return event is not None and 1 < len(finding.quote.strip()) <= _LONGEST_QUOTE and finding.quote in event.text


def _overlapping(finding: Finding, shown: dict[str, _Shown]) -> dict[str, _Shown]:
    quotes = ((name, *each.statements[0].quotes[0]) for name, each in shown.items() if each.fact.stated == "here")
    return {
        name: shown[name]
        for name, ref, quote in quotes
        if ref == finding.ref and (quote in finding.quote or finding.quote in quote)
    }


def _statement(finding: Finding, event: StoredEvent, shown: dict[str, _Shown], is_judge: bool) -> Statement:
    """One of an extractor that saw the facts ends only those that it names. It never has a vetoed statement's id."""
    kind, subject = as_kind(finding.kind), as_str(finding.subject)[:_LONGEST_SUBJECT]
    said = interpret(Message(event, audience(event)), finding.quote, kind, subject)
    if not is_judge:
        return said
    ended = {old.id: old.ref for name in finding.replaces if name in shown for old in shown[name].statements}
    return replace(said, id=_id("finding", said.id), supersedes=tuple(ended), targets=tuple(ended.items()), judged=True)


def _vetoes(vetoed: dict[str, _Shown], by_user: dict[str, StoredEvent]) -> Iterator[Statement]:
    """Each stands right after what it vetoes, or else at the exchange's start. It holds none of the words."""
    for name, each in vetoed.items():
        event = by_user.get(each.statements[0].ref) or next(iter(by_user.values()))
        blank = interpret(Message(event, audience(event)), "", "fact")
        named = {said.id: said.ref for said in each.statements}
        yield replace(blank, id=_id("veto", event.ref, name), vetoes=tuple(named), targets=tuple(named.items()))


def _id(kind: str, *names: str) -> str:
    return statement_id(kind, "\0".join(names))


def _write(workspace: Workspace, timeout: float, read: Sequence[StoredEvent], statements: Sequence[Statement]) -> bool:
    """False if a message was erased or read by another in the meantime. Erased words must not return."""
    scope, session, refs = workspace.scope, read[0].session, tuple(event.ref for event in read)
    with writing(workspace, timeout) as log:
        store = workspace.store
        is_same = all((now := store.event(event.ref)) and now.digest == event.digest for event in read)
        if not is_same or _read_in(store, session).issuperset(refs):
            return False
        notes: list[Note] = [new_note(scope, EXTRACTED, session, said, "extractor", said.id) for said in statements]
        notes.append(new_note(scope, READ, session, Read(refs), "extractor", None))
        log.append(log.continuations([(scope, NOTES_ORIGIN, list(map(msgspec.json.encode, notes)))]))
    return True
