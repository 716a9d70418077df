"""The state that `Memory` and the integrations share: the archive, the options and the background worker."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sessionmem.errors import ArchiveBusyError
from sessionmem.importers.application import AnyLine
from sessionmem.indexes.memory import MemoryIndex
from sessionmem.indexes.semantic.models import Embedder, embedder
from sessionmem.log.head import read_head
from sessionmem.memory import extraction, recalling
from sessionmem.memory.exchanges import Conversation, Exchange, Redactor, View, encode
from sessionmem.memory.extractors import Extractor
from sessionmem.memory.facts import to_fact
from sessionmem.memory.history import Histories, Seen
from sessionmem.memory.outbox import Outbox
from sessionmem.memory.results import Recall, Receipt
from sessionmem.memory.worker import Worker, describe, logger, unsaved
from sessionmem.model import Scope
from sessionmem.pipeline.runner import lock
from sessionmem.pipeline.workspace import Workspace
from sessionmem.pipeline.writing import append, create
from sessionmem.times import now

_EMBEDDED_AT_ONCE = 16
_EMBEDDED_BY_A_SEARCH = 4
_LONG_HISTORY = 5000  # entries; to search so many takes long enough without embedding any
_POLL_SECONDS = 0.02
_RETRIEVAL_LOG = "retrievals.jsonl"
_LARGEST_LOG = 16 << 20  # then it becomes retrievals.jsonl.1, in place of the one before


@dataclass
class Engine:
    workspace: Workspace
    redact: Redactor | None
    extractor: Extractor | None
    background: bool
    embed: bool
    timeout: float

    def __post_init__(self) -> None:
        self.workspace.patience = self.timeout
        self.worker, self.histories = Worker(), Histories()
        self.outbox = Outbox(self)

    # Writing

    def save(self, exchanges: Sequence[Exchange]) -> list[Receipt]:
        """One commit for all. Never raises: a receipt says what went wrong."""
        try:
            known = self.workspace.runner.recovering(lambda: [self._is_saved(exchange) for exchange in exchanges])
            new = [exchange for exchange, saved in zip(exchanges, known, strict=True) if not saved]
            self.append([(exchange.conversation, exchange.lines) for exchange in new])
        except Exception as error:
            return [unsaved(error)] * len(exchanges)
        return [self._receipt(exchange, saved) for exchange, saved in zip(exchanges, known, strict=True)]

    def append(self, additions: Sequence[tuple[Conversation, Sequence[AnyLine]]]) -> None:
        streams = [
            (conversation.view.scope, conversation.origin, [encode(line, self.redact) for line in lines])
            for conversation, lines in additions
            if lines
        ]
        if streams:
            append(self.workspace, streams, self.timeout)

    def await_turn(self, timeout: float | None = None) -> None:
        """Raises if the archive cannot be made, or another writer holds it for longer than the timeout."""
        create(self.workspace)
        with lock(self.workspace.root, "write", self.timeout if timeout is None else timeout):
            pass

    def _is_saved(self, exchange: Exchange) -> bool:
        workspace = self.workspace.scoped(exchange.conversation.view.scope)
        return workspace.exists and any(workspace.store.event(ref) for ref in exchange.refs)

    def _receipt(self, exchange: Exchange, duplicate: bool) -> Receipt:
        view = exchange.conversation.view
        receipt = Receipt(saved=True, duplicate=duplicate, session=view.session)
        if not (refs := (*exchange.admitted, *exchange.refs)):
            return receipt
        try:
            store = self.workspace.scoped(view.scope).store
            receipt = replace(receipt, refs=tuple(ref for ref in refs if store.event(ref)))
            if not (self.background and self.worker.submit(object(), partial(self._derive_later, view, receipt))):
                return self._derive(view, receipt)
        except Exception as error:
            return replace(receipt, warnings=(f"Saved, but no facts were derived yet. {describe(error)}",))
        return replace(receipt, pending=True)

    def _derive_later(self, view: View, receipt: Receipt) -> bool:
        for warning in self._derive(view, receipt).warnings:
            logger.warning("%s", warning)
        return False

    def _derive(self, view: View, receipt: Receipt) -> Receipt:
        if self.extractor:
            extracted = extraction.run(self, view, receipt.refs)
            receipt = replace(receipt, vetoed=extracted.vetoed, warnings=extracted.warnings)
        with self.seen(view) as (workspace, seen):
            said = (seen.beliefs.of(statement.id) for ref in receipt.refs for statement in seen.statements(ref))
            stated = dict.fromkeys(filter(None, said))
            facts = tuple(to_fact(workspace.store, belief) for belief in stated)
            new = [belief for belief in stated if belief.statements[0].ref in receipt.refs]
            superseded = tuple(old.id for belief in new for old in belief.predecessors)
        self.embed_later(view.scope)
        return replace(receipt, facts=facts, superseded=superseded)

    # Reading

    def fresh(self, scope: Scope) -> Workspace:
        """The scope's workspace, holding every `add` that has returned.

        An add is in the store before it returns, so a writer is waited for only while it makes the store anew.
        """
        workspace, deadline = self.workspace.scoped(scope), time.monotonic() + self.timeout
        while True:
            workspace.refresh()
            head, settled = read_head(workspace.root), workspace.store.database.get("settled", "")
            if not workspace.stale or (head and settled.startswith(head.generation)):
                return workspace
            if time.monotonic() > deadline:
                raise ArchiveBusyError(
                    f"Another process is rewriting {workspace.root}. Try again when it has finished."
                )
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def seen(self, view: View, model: Embedder | None = None) -> Iterator[tuple[Workspace, Seen]]:
        """What the view sees of every `add` that has returned. Other threads wait for this user, so keep it short.

        With a `model`, the user's newest facts get their vectors first. The rest follow in the background.
        """
        workspace = self.fresh(view.scope)
        index = workspace.follow(MemoryIndex, wait=True)
        with self.histories.open(index, view.scope) as history:
            if model and (texts := history.unembedded(index, model, _EMBEDDED_BY_A_SEARCH)):
                if len(history.entries) < _LONG_HISTORY:
                    index.embed(model, texts)
                if history.unembedded(index, model, 1):
                    self.embed_later(view.scope)
            with workspace.store.snapshot():
                yield workspace, history.seen_by(view.audiences)

    def search(self, view: View, query: str, budget: int, held: Sequence[str] | None, standing: bool) -> Recall:
        """`held` are the texts that the prompt already has; None stands for the view's conversation."""
        model = self.model()
        with self.seen(view, model) as (workspace, seen):
            prompt = recalling.Prompt(seen, view.session, held)
            return recalling.search(seen, prompt, query, budget, model, standing).recall(workspace.store)

    def profile(self, view: View, budget: int, held: Sequence[str] | None) -> Recall:
        with self.seen(view) as (workspace, seen):
            return recalling.profile(seen, recalling.Prompt(seen, view.session, held), budget).recall(workspace.store)

    def recall(self, operation: str, find: Callable[[], Recall]) -> Recall:
        """What `find` returns, logged. Never raises: an empty recall says what went wrong."""
        try:
            if not self.workspace.exists and not self.workspace.root.is_file():
                return Recall()
            recall = self.workspace.runner.recovering(find)
        except Exception as error:
            logger.warning("Memory could not be read: %s", describe(error))
            return Recall(error=describe(error))
        name = _log_retrieval(self.workspace.root, operation, [item.id for item in recall.items], recall.tokens)
        return replace(recall, id=name)

    # Vectors

    def model(self) -> Embedder | None:
        return embedder(self.workspace.config) if self.embed else None

    def embed_later(self, scope: Scope) -> None:
        def embed() -> bool:
            model, index = self.model(), self.workspace.projection(MemoryIndex)
            if model is None:
                return False
            with self.histories.open(index, scope) as history:
                texts = history.unembedded(index, model, _EMBEDDED_AT_ONCE)
            return bool(texts and index.embed(model, texts))

        if self.embed:
            self.worker.submit((scope.tenant, scope.user), embed)


def _log_retrieval(root: Path, operation: str, items: Sequence[str], tokens: int) -> str | None:
    """Note which records were handed out and when, by id alone. Returns the line's id, or None if writing failed.

    The line is appended in one write, which processes may do at once.
    """
    name, path = os.urandom(8).hex(), root / _RETRIEVAL_LOG
    line = msgspec.json.encode({"id": name, "time": now(), "operation": operation, "items": items, "tokens": tokens})
    try:
        with open(path, "ab", buffering=0, opener=lambda file, flags: os.open(file, flags, 0o600)) as output:
            output.write(line + b"\n")
            size = output.tell()
    except OSError:
        return None
    if size > _LARGEST_LOG:
        with suppress(OSError):
            os.replace(path, root / f"{_RETRIEVAL_LOG}.1")
    return name
