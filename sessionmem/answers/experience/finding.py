"""Answering "has this been met before?"."""

from collections.abc import Iterable, Iterator

from sessionmem.answers.experience.matching import matches
from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.filters import check_limit
from sessionmem.derive.experience.types import Attempt, Experience
from sessionmem.errors import UsageError
from sessionmem.indexes.semantic.models import embedder, is_off
from sessionmem.model import Result, Scope
from sessionmem.pipeline.workspace import Workspace
from sessionmem.terminal import count
from sessionmem.text.prose import sentences

_NEAR_BEST = 0.7  # A record that fits much worse than the best is not shown for being verified.
_SPARE = 5


class Experiences(Result, frozen=True, kw_only=True):
    """The records that bear on a problem: verified ones first, overturned ones last."""

    experiences: tuple[Experience, ...] = ()


def find(workspace: Workspace, query: str, limit: int = 3, *, embed: bool = True) -> Experiences:
    """The records for a problem, a pasted error or an id. One that does not clear the threshold is left out."""
    if not query.strip():
        raise UsageError("Describe the problem, or paste its error.")
    check_limit(limit)
    scope = workspace.scope
    shared = [workspace.scoped(Scope(scope.tenant, "", scope.agent))] if scope.user else []  # the tenant's records
    readers = [ExperienceReader(seen) for seen in (workspace, *shared) if seen.store.owner]
    if named := tuple(filter(None, (reader.get(query.strip()) for reader in readers))):
        return Experiences(experiences=named[:1])
    if not any(reader.entries for reader in readers):
        return Experiences()
    model = embedder(workspace.config) if embed else None
    found, missed = matches(readers, query, model)
    enough = max(1.0, _NEAR_BEST * found[0].fit) if found else 1.0
    records: dict[tuple[str, str | None], Experience] = {}
    for match in found:
        if match.fit < enough or len(records) == limit + _SPARE:
            break
        if record := match.reader.open(match.entry):
            records.setdefault((record.problem, record.solution), record)
    ranked = sorted(records.values(), key=lambda r: (r.overturned is not None, not r.verified, r.solution is None))
    warnings = []
    if missed:
        warnings.append(f"{count(missed, 'record')} could be compared by words only. `sessionmem ingest` embeds them.")
    elif embed and model is None and not is_off(workspace.config):
        warnings.append("Without the model, only words and errors were compared. `sessionmem ingest` downloads it.")
    return Experiences(experiences=tuple(ranked[:limit]), warnings=tuple(warnings))


def lines(record: Experience) -> Iterator[tuple[str, str, str]]:
    """A record for display: each line's label, text and ref, without repeats."""
    first = record.evidence[0].ref if record.evidence else ""
    yield "Problem", record.problem, first
    if record.context and not any(record.context in attempt.approach for attempt in record.attempts):
        yield "Context", record.context, ""
    if record.constraints:
        yield "Rules", "; ".join(rule.rstrip(".") for rule in record.constraints), ""
    for attempt in record.attempts:
        label = {"failed": "Failed", "succeeded": "Worked", "unknown": "Tried"}[attempt.outcome]
        yield label, attempt.approach, attempt.refs[0] if attempt.refs else ""
        if why := _reason(attempt):
            yield "Why", why, ""
    if record.solution and not any(record.solution[:80] in attempt.approach for attempt in record.attempts):
        yield "Worked", record.solution, ""
    yield from (("Check", check.text, check.ref) for check in record.checks)
    yield from (("Check", proof, "") for proof in record.proof)
    if overturn := record.overturned:
        yield "Later", f"{overturn.how}: {overturn.by}", overturn.evidence[0].ref if overturn.evidence else ""


def _reason(attempt: Attempt) -> str:
    """What `why` adds to the approach, which may quote part of it; else the error."""
    news = [sentence for sentence in sentences(attempt.why or "") if sentence not in attempt.approach]
    return " ".join([*news, *([f"[{attempt.error}]"] if attempt.error else [])])


def status_line(record: Experience) -> str:
    """A record's status in a few words."""
    status = f"{record.status}, later overturned" if record.overturned else record.status
    return f"{status}; {record.confidence} confidence: {record.basis}"


def format_experiences(experiences: Iterable[Experience]) -> str:
    """The records for a model to read. Wrap the text in `recall.block`."""
    parts = []
    for record in experiences:
        where = ", ".join(filter(None, (record.environment.get("project"), record.time and record.time[:10])))
        body = (f"{label}: {text}{f' [{ref}]' if ref else ''}" for label, text, ref in lines(record))
        parts.append("\n".join([f"{record.id} ({status_line(record)}) {where}".rstrip(), *body]))
    return "\n\n".join(parts)
