"""Finding the chains behind a ref, a file or a commit."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.answers.trace.history import History
from sessionmem.derive.chains import Chain
from sessionmem.derive.dialogue import Quote, prose
from sessionmem.derive.dialogue.announcements import stated
from sessionmem.model import Event, StoredEvent

_ID = re.compile(r"([0-9a-z]{6,})(?:\.(\d+))?")
_HASH = re.compile(r"[0-9a-f]{7,40}")
_PATH = re.compile(r"[^\s?]*(?:[/\\][^\s?]+|\.[A-Za-z]\w{0,7})|\w*file", re.I)
_SURE_PATH = re.compile(r"[/\\].*\.\w+$")
_MOST_HITS = 60


class Findings(Struct, frozen=True, kw_only=True):
    """What a target led to. `matches` are the passages of the first chain that fit a question, best first."""

    chains: tuple[Chain, ...] = ()
    matches: tuple[Quote, ...] = ()
    answer: Quote | None = None  # the one of them that the story should tell
    leads: tuple[Event, ...] = ()
    unmatched: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def named(history: History, target: str) -> list[Chain] | None:
    """The chains that a target names, best first. None if it names nothing, and so is a question."""
    if match := _ID.fullmatch(target):
        if event := history.event(match[1]):
            return of_event(history, event, int(match[2] or 0)) if history.is_known(event.time) else []
        if _HASH.fullmatch(target) and not target.isalpha():
            return _of_commit(history, target)
    if not _PATH.fullmatch(target):
        return None
    found = _of_file(history, target)
    return found if found or _SURE_PATH.search(target) else None  # "node.js" and "HTTP/2" may be subjects.


def of_event(history: History, event: StoredEvent, number: int = 0) -> list[Chain]:
    """The chains that an event is part of, those that it settles first. `number` asks for one of these alone."""
    if event.inherited:
        event = history.store.query().with_text(event.digest).of_kind(event.kind).first("original first") or event
    if not event.is_evidence:
        return []
    chains = history.chains(event.episode)
    settled = [chain for chain in chains.all if chain.choice.ref == event.ref]
    withdrew = [chain for chain in chains.all if chain.withdrawal and chain.withdrawal.ref == event.ref]
    if number:
        return [chain for chain in settled if chain.choice.number == number]
    others = [chain for chain in chains.all if chain.choice.ref != event.ref and event.ref in _refs(chain)]
    if found := [*settled, *withdrew, *_best_first(history, others)]:
        return list({chain.id: chain for chain in found}.values())
    if event.kind == "assistant" and prose.sentences(event.text):
        return [chains.follow(replace(stated(event, 0), rule="remark"), extracted=False)]
    return []


def _refs(chain: Chain) -> set[str]:
    quotes = (chain.choice.what, chain.go_ahead, chain.report, *chain.lead_up, *chain.attempts)
    actions = (*chain.edits, *chain.commands, *chain.checks, *chain.commits)
    return {quote.ref for quote in quotes if quote} | {action.ref for action in actions}


def _best_first(history: History, chains: Iterable[Chain]) -> list[Chain]:
    """What still stands before what was taken back, a choice before a plain request, and then the larger change."""

    def merit(chain: Chain) -> tuple[bool, bool, int, int]:
        stands = any(not edit.reverted_by for edit in chain.core)
        return stands, chain.extracted, sum(len(edit.added) for edit in chain.core), chain.place

    return sorted((c for c in chains if not history.corrections.rejects("decision", c.id)), key=merit, reverse=True)


def _holding(history: History, text: str) -> Iterator[Chain]:
    """The chains of the episodes in which a command or an edit holds the text."""
    from sessionmem.answers.search import rank

    hits = rank(history.workspace, text, replace(history.filters, kind=("edit", "command")), _MOST_HITS, "literal")
    for episode in dict.fromkeys(hit.event.episode for hit in hits if hit.event.is_evidence):
        yield from history.chains(episode).all


def _of_commit(history: History, wanted: str) -> list[Chain]:
    """The chains that went into a commit. One that printed no hash is known by its subject in a later `git log`."""
    from sessionmem.answers.search import rank

    short = wanted[:7]
    hits = rank(history.workspace, short, replace(history.filters, kind="command"), _MOST_HITS, "literal")
    printed = re.compile(rf"(?:^|\[\S+ (?:\(root-commit\) )?){short}[0-9a-f]*\]? (?:\([^)]*\) )?(.+)", re.M)
    subjects = {match[1].strip() for hit in hits for match in printed.finditer(hit.event.output)}
    found: dict[str, Chain] = {}
    for subject in sorted(subjects)[:3]:
        for chain in _around_commits(history, subject):
            hashes = [commit.hash for commit in chain.commits if commit.subject == subject or commit.via == "revert"]
            if any(not known or known[: len(wanted)] == wanted[: len(known)] for known in hashes):
                found[chain.id] = chain
    return _best_first(history, found.values())


def _around_commits(history: History, subject: str) -> Iterator[Chain]:
    """The chains of the episodes that hold a commit's subject, and of those just before them."""
    from sessionmem.answers.search import rank

    for hit in rank(history.workspace, subject, replace(history.filters, kind="command"), _MOST_HITS, "literal"):
        if hit.event.is_evidence and "git" in hit.event.call and re.search("commit|revert", hit.event.call):
            earlier = [e.id for e in history.episodes(hit.event.session) if e.id <= hit.event.episode]
            for episode in earlier[-4:]:
                yield from history.chains(episode).all


def _of_file(history: History, target: str) -> list[Chain]:
    """The chains that changed a file, latest first."""
    wanted = target.replace("\\", "/").removeprefix("./")

    def fits(path: str) -> bool:
        return f"/{path}".endswith(f"/{wanted}") or wanted.endswith(f"/{path}")

    chains = _holding(history, "/".join(wanted.split("/")[-1:]))
    found = _best_first(history, (chain for chain in chains if any(map(fits, chain.files))))

    def recency(chain: Chain) -> tuple[bool, str, int]:
        stands = any(not edit.reverted_by for edit in chain.edits)
        return stands, history.sessions[chain.session].started or "", chain.episode

    return sorted(found, key=recency, reverse=True)
