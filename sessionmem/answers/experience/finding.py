"""Finding the experiences that fit a problem: by error signature, by words and by meaning."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sessionmem.answers.experience.reader import ExperienceReader
from sessionmem.answers.filters import check_limit
from sessionmem.derive.experience import Attempt, Experience
from sessionmem.derive.work.errors import signature
from sessionmem.errors import UsageError
from sessionmem.indexes.experience import IndexedExperience
from sessionmem.indexes.semantic.models import Embedder, embedder, is_off
from sessionmem.model import Result, Scope
from sessionmem.pipeline.workspace import Workspace
from sessionmem.terminal import count
from sessionmem.text.prose import sentences
from sessionmem.text.synonyms import synonyms
from sessionmem.text.words import STOPWORDS, stem, terms, words

_NEAR_BEST = 0.7  # A record that fits much worse than the best is not shown for being verified.
_SPARE = 5
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_LONGEST_QUERY = 4000
_LONGEST_PASTE = 60  # lines from each end of a pasted error that may hold its signature
_SIGNATURE_TERMS = 3  # terms: "exit status 1" names no error in particular
_PRIOR_RECORDS = 20  # as if there were this many more, so that a word is not common for being in the only record
_IN_SOLUTION = 0.7  # what a word counts for if only the attempts hold it
_SYNONYM = 0.6
_WORDS_WEIGHT = 0.2
_ENOUGH_WORDS = 0.31
_ENOUGH_TOGETHER = 0.31
_FEW_RECORDS = 60
_PER_TENFOLD = 0.06  # Among ten times the records, the best that chance offers is this much better.
_MOST_RAISED = 0.12
_CENTRING = 0.4  # how much of the records' mean is taken out: their shared subject tells none of them apart
_PRIOR_VECTORS = 5  # A few records are their own mean.
_ERROR_HANDICAP = 0.1  # One error among thousands resembles many questions by chance.
_UNSETTLED_HANDICAP = 0.04  # A record with no known outcome teaches little.
_MOST_EMBEDDED = 100  # records that a query embeds itself; `ingest` does the rest
_EMPTY_WORDS = frozenset(
    terms("error fail failure broken bug problem issue wrong work stop fix take second minute hour time every always")
)
_EMPTY_COMPLAINTS = (
    (
        "Something is broken and we get an error, please fix the problem.",
        "The program fails and stops working after some time.",
        "There is a bug in the code, the tests fail.",
    ),
    ("algo no funciona en la aplicación y sale un error, hay que arreglarlo", "no sabemos qué le pasa al programa"),
    ("alguma coisa não funciona e dá um erro, é preciso corrigir", "não sabemos o que há com o programa"),
    ("quelque chose ne marche pas et il y a une erreur à corriger", "on ne sait pas ce qui arrive au programme"),
    ("etwas funktioniert nicht und es gibt einen Fehler", "wir wissen nicht, was mit dem Programm los ist"),
    ("qualcosa non funziona e c'è un errore da correggere", "non sappiamo che cosa succede al programma"),
    ("что-то не работает и возникает ошибка", "мы не знаем, что происходит с программой"),
    ("程序不能正常工作，出现了一个错误", "プログラムが動かず、エラーが出ます"),
)
"""Problem reports that say nothing. An English model finds any two texts in another language alike."""
_QUOTED = {"Committed as": "Commit", "Said beforehand:": "Before", "Said afterwards:": "After"}
_QUOTATION = re.compile(rf" ({'|'.join(_QUOTED)}) (?=“)")
_common_by_model: "dict[str, NDArray[np.float32]]" = {}


class Experiences(Result, frozen=True, kw_only=True):
    """The records that bear on a problem: verified ones first, overturned ones later, leads last."""

    experiences: tuple[Experience, ...] = ()


def find(workspace: Workspace, query: str, limit: int = 3, *, embed: bool = True, leads: bool = False) -> Experiences:
    """The records for a problem, a pasted error or an id. One that does not clear the threshold is left out."""
    if not query.strip():
        raise UsageError("Describe the problem, or paste its error.")
    check_limit(limit)
    scope = workspace.scope
    shared = [workspace.scoped(Scope(scope.tenant, "", scope.agent))] if scope.user else []  # the tenant's records
    readers = [ExperienceReader(seen, leads=leads) for seen in (workspace, *shared) if seen.store.owner]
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
    ranked = sorted(records.values(), key=lambda r: (r.lead, bool(r.overturned), not r.verified, r.solution is None))
    warnings = []
    if missed:
        step = "Ask again to embed more of them." if leads else "`sessionmem ingest` embeds them."
        warnings.append(f"{count(missed, 'record')} could be compared by words only. {step}")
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
        done, *quoted = _QUOTATION.split(attempt.approach)
        yield label, done, attempt.refs[0] if attempt.refs else ""
        yield from ((_QUOTED[mark], text, "") for mark, text in zip(quoted[::2], quoted[1::2], strict=True))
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
    lead = "only a lead, whose lines may not belong together; " if record.lead else ""
    return f"{lead}{status}; {record.confidence} confidence: {record.basis}"


def format_experiences(experiences: Iterable[Experience]) -> str:
    """The records for a model to read. Wrap the text in `recall.block`."""
    parts = []
    for record in experiences:
        where = ", ".join(filter(None, (record.environment.get("project"), record.time and record.time[:10])))
        body = (f"{label}: {text}{f' [{ref}]' if ref else ''}" for label, text, ref in lines(record))
        parts.append("\n".join([f"{record.id} ({status_line(record)}) {where}".rstrip(), *body]))
    return "\n\n".join(parts)


@dataclass
class Fit:
    reader: ExperienceReader
    entry: IndexedExperience
    same_error: bool
    coverage: float  # the weighted share of the query's words that the record holds
    raised: float  # how much more it takes to stand out among this many records
    similarity: float | None = None

    @property
    def fit(self) -> float:
        """At least 1 for a record that bears on the query."""
        handicap = self.raised + _ERROR_HANDICAP * (self.entry.kind == "error")
        handicap += _UNSETTLED_HANDICAP * (not self.entry.settled)
        if self.similarity is None:
            fit = self.coverage / (_ENOUGH_WORDS + 2 * handicap)
        else:
            fit = (self.similarity + _WORDS_WEIGHT * self.coverage) / (_ENOUGH_TOGETHER + handicap)
        return fit + 3 * self.same_error


def matches(readers: Sequence[ExperienceReader], query: str, model: Embedder | None) -> tuple[list[Fit], int]:
    """Every record's match, best first, and how many could not be compared by meaning."""
    lines = query.splitlines()
    pasted = {signature(text) for text in (query, *lines[:_LONGEST_PASTE], *lines[-_LONGEST_PASTE:]) if text.strip()}
    pasted = {text for text in pasted if len(terms(text)) >= _SIGNATURE_TERMS}
    held = [(s, entry) for s in readers for entry in s.entries if s.labels.of(entry.id).verdict != "rejected"]
    raised = min(_PER_TENFOLD * math.log10(max(len(held) / _FEW_RECORDS, 1)), _MOST_RAISED)
    coverages = _coverages(query[:_LONGEST_QUERY], [entry for _, entry in held])
    found = [
        Fit(reader, entry, not pasted.isdisjoint(entry.signatures.split("\n")), coverage, raised)
        for (reader, entry), coverage in zip(held, coverages, strict=True)
    ]
    if model:
        for reader in readers:
            _compare([match for match in found if match.reader is reader], reader, query[:_LONGEST_QUERY], model)
    missed = sum(match.similarity is None for match in found) if model else 0
    return sorted(found, key=lambda match: match.fit)[::-1], missed


def _coverages(query: str, entries: Sequence[IndexedExperience]) -> list[float]:
    """The share of the query's words that each record holds, rare words counting most. One shared word is chance."""
    wanted = {stem(word): word for word in words(query) if word not in STOPWORDS and stem(word) not in _EMPTY_WORDS}
    meanings: defaultdict[str, list[tuple[str, float]]] = defaultdict(list)
    for term, word in wanted.items():
        meanings[term].append((term, 1))
        for other in synonyms(word):
            meanings[stem(other)].append((term, _SYNONYM))
    credits: list[dict[str, float]] = []
    for entry in entries:
        hits = [
            (place * nearness, term)
            for place, text in ((1, entry.asked), (_IN_SOLUTION, entry.tried))
            for own in meanings.keys() & text.split()
            for term, nearness in meanings[own]
        ]
        credits.append({term: credit for credit, term in sorted(hits)})
    counts = Counter(term for held in credits for term, credit in held.items() if credit > _SYNONYM)
    weights = {term: math.log((len(entries) + _PRIOR_RECORDS) / (counts[term] + 1)) for term in wanted}
    rare = math.log((len(entries) + _PRIOR_RECORDS) / 2)
    whole = max(sum(weights.values()), 2 * rare)  # One common word is no query.
    least = min(2, len(wanted))
    return [sum(weights[t] * credit for t, credit in held.items()) / whole * (len(held) >= least) for held in credits]


def _compare(found: list[Fit], reader: ExperienceReader, query: str, model: Embedder) -> None:
    """Give each match its cosine with the query, leaving out what any two complaints in one language share."""
    from sessionmem.indexes.semantic.similarity import centre, cosines, unit, unpacked

    index, keys = reader.index, [match.entry.key for match in sorted(found, key=lambda match: -match.fit)]
    stored = index.vectors(model.name, keys) if keys else {}
    if waiting := [key for key in keys if key not in stored][:_MOST_EMBEDDED]:
        with suppress(OSError):  # On a full disk they are compared by their words.
            stored |= index.embed(model, index.views(waiting))
    if not (known := [match for match in found if match.entry.key in stored]):
        return
    common = _common(model)
    records, asked = (
        unit(vectors - vectors @ common @ common.T)
        for vectors in (unpacked([stored[match.entry.key] for match in known]), model.embed([query], query=True)[0])
    )
    similarities = cosines(records, asked, centre(records, _CENTRING, _PRIOR_VECTORS))
    for match, similarity in zip(known, similarities, strict=True):
        match.similarity = similarity


def _common(model: Embedder) -> "NDArray[np.float32]":
    """Orthonormal columns that span the empty complaints."""
    import numpy as np

    if model.name not in _common_by_model:
        means = [model.embed(texts).mean(axis=0) for texts in _EMPTY_COMPLAINTS]
        _common_by_model[model.name] = np.linalg.qr(np.array(means).T)[0].astype(np.float32)
    return _common_by_model[model.name]
