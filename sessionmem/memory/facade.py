"""`Memory` and `AsyncMemory`: the archive as a program that serves many users sees it."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from datetime import datetime
from enum import Enum
from functools import partial, wraps
from pathlib import Path
from types import TracebackType
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from sessionmem import forks
from sessionmem.answers.experience import recording
from sessionmem.derive.experience import Attempt
from sessionmem.derive.facts import FactKind
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.importers.application import Visibility
from sessionmem.indexes.semantic.models import is_off, load_embedder
from sessionmem.memory import deleting, experiences, extraction, remembering
from sessionmem.memory.engine import Engine
from sessionmem.memory.exchanges import Exchange, Id, Redactor, View, optional, redacted, required, texts
from sessionmem.memory.extractors import Extractor
from sessionmem.memory.facts import to_fact
from sessionmem.memory.results import Erased, Extraction, Fact, Recall, Receipt
from sessionmem.memory.tracing import trace
from sessionmem.memory.worker import unsaved
from sessionmem.model import DEFAULT_TENANT, Event, Scope
from sessionmem.pipeline.workspace import Workspace
from sessionmem.store.inspection import users

DEFAULT_BUDGET = 1200
PROFILE_BUDGET = 300
DEFAULT_TIMEOUT = 10  # seconds

P = ParamSpec("P")
R = TypeVar("R")

forks.expect()


class _Unset(Enum):
    """Told apart from None, so that an id which is missing by mistake never widens a deletion."""

    UNSET = "unset"


@forks.guarded
class Memory:
    """One tenant's memory. Share it between threads, or open it in each of several processes.

    A wrong argument raises `UsageError`. Otherwise, `add`, `record` and a recall never raise, but set `error`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        tenant: Id | None = None,
        redact: Redactor | None = None,
        extractor: Extractor | None = None,
        background: bool = False,
        embed: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        """Name an archive, as `Archive` does. It is created by the first write.

        `redact` changes every text before it is written. `extractor` finds facts beside the built-in rules. With
        `background`, `add` returns before facts are derived. `embed=False` searches by words alone. `timeout` is how
        many seconds a call waits for another writer.
        """
        self.tenant = optional("tenant", tenant) or DEFAULT_TENANT
        self._engine = Engine(Workspace(path, Scope(self.tenant)), redact, extractor, background, embed, timeout)

    @property
    def path(self) -> Path:
        return self._engine.workspace.root

    # Conversations and facts

    def add(
        self,
        *,
        user_id: Id,
        messages: Iterable[object],
        session_id: Id | None = None,
        agent_id: Id | None = None,
        project: Id | None = None,
        visibility: Visibility = "user",
        exchange_id: Id | None = None,
        time: datetime | str | None = None,
    ) -> Receipt:
        """Archive new messages durably, and derive facts from what the user stated or confirmed.

        `messages` are Chat Completions messages or Responses items. `visibility` shares them with all of the user's
        agents, or keeps them to this agent, project or session. A retry with the same `exchange_id` saves nothing.
        """
        arguments = {name: value for name, value in locals().items() if name != "self"}
        return self._engine.save([Exchange.of(self.tenant, **arguments)])[0]

    def add_many(self, exchanges: Iterable[Mapping[str, Any]]) -> list[Receipt]:
        """Archive many exchanges, each given as the arguments of `add`, in one commit."""
        try:
            checked = [Exchange.of(self.tenant, **arguments) for arguments in exchanges]
        except TypeError as error:
            raise UsageError(f"Each exchange must hold the arguments of `add`: {error}") from None
        return self._engine.save(checked)

    def extract(self, *, user_id: Id | _Unset = _Unset.UNSET, limit: int | None = None) -> Extraction:
        """Have the extractor read the exchanges that it has not: those that failed, and those from before it.

        They are one user's, or else all of the tenant's. `limit` bounds how many are tried; 0 only counts them.
        """
        _check("", 0 if limit is None else limit, "limit")
        names = self.users() if user_id is _Unset.UNSET else [required("user_id", user_id)]
        if self._engine.extractor is None:
            raise UsageError("This memory has no extractor. Give one: Memory(..., extractor=LLMExtractor(...)).")
        scopes = [Scope(self.tenant, name) for name in names] if self._engine.workspace.exists else []
        return extraction.catch_up(self._engine, scopes, limit)

    def remember(
        self,
        *,
        user_id: Id,
        text: str,
        replaces: str | None = None,
        kind: FactKind | None = None,
        standing: bool | None = None,
        agent_id: Id | None = None,
        session_id: Id | None = None,
        project: Id | None = None,
        visibility: Visibility | None = None,
    ) -> Fact:
        """Keep a fact in the application's own words. Raises if it cannot save.

        `replaces` is the id of a current fact that this one supersedes, and whose visibility it then takes. `standing`
        puts it early in the profile, or with False leaves it out. With a `session_id`, it is forgotten with that
        conversation.
        """
        view = View.of(self.tenant, user_id, agent_id, project, session_id)
        return remembering.remember(self._engine, view, text, replaces, kind, standing, visibility)

    def search(
        self,
        *,
        user_id: Id,
        query: str,
        agent_id: Id | None = None,
        session_id: Id | None = None,
        project: Id | None = None,
        token_budget: int = DEFAULT_BUDGET,
        history: Iterable[object] | None = None,
        standing: bool = False,
    ) -> Recall:
        """The current facts and the passages that bear on the query, within `token_budget`.

        What `session_id` already holds is left out. If the prompt holds only part of that conversation, pass its
        messages as `history`, and only those are left out. `standing` adds the user's `profile`.
        """
        view, engine = View.of(self.tenant, user_id, agent_id, project, session_id), self._engine
        _check(query, token_budget)

        def find() -> Recall:
            held = None if history is None else texts(history, engine.redact)
            return engine.search(view, query, token_budget, held, standing)

        return engine.recall("search", find)

    def profile(
        self,
        *,
        user_id: Id,
        agent_id: Id | None = None,
        session_id: Id | None = None,
        project: Id | None = None,
        token_budget: int = PROFILE_BUDGET,
        history: Iterable[object] | None = None,
    ) -> Recall:
        """What matters whatever the topic, such as an allergy or "always answer in French", within `token_budget`.

        What the prompt holds is left out, as by `search`.
        """
        view, engine = View.of(self.tenant, user_id, agent_id, project, session_id), self._engine
        _check("", token_budget)

        def find() -> Recall:
            return engine.profile(view, token_budget, None if history is None else texts(history, engine.redact))

        return engine.recall("profile", find)

    def trace(
        self,
        *,
        user_id: Id,
        target: str,
        agent_id: Id | None = None,
        session_id: Id | None = None,
        project: Id | None = None,
        token_budget: int = DEFAULT_BUDGET,
    ) -> Recall:
        """The evidence behind a fact's id, an event's ref or a question: what was said, when, and what it replaced."""
        view, engine = View.of(self.tenant, user_id, agent_id, project, session_id), self._engine
        _check(target, token_budget)

        def find() -> Recall:
            model = engine.model()
            with engine.seen(view, model) as (workspace, seen):
                return trace(workspace, seen, view, target.strip(" []"), model, token_budget)

        return engine.recall("trace", find) if target.strip(" []") else Recall()

    def facts(
        self,
        *,
        user_id: Id,
        agent_id: Id | None = None,
        session_id: Id | None = None,
        project: Id | None = None,
        superseded: bool = False,
    ) -> list[Fact]:
        """Every current fact that this agent may see, oldest first; with `superseded`, their history too."""
        view = View.of(self.tenant, user_id, agent_id, project, session_id)

        def find() -> list[Fact]:
            with self._engine.seen(view) as (workspace, seen):
                found = [belief for belief in seen.beliefs.all if superseded or not belief.successor]
                return [to_fact(workspace.store, belief) for belief in found]

        return self._engine.workspace.runner.recovering(find) if self._engine.workspace.exists else []

    def sessions(self, *, user_id: Id) -> list[str]:
        """The ids of the user's conversations, newest first."""
        scope = Scope(self.tenant, required("user_id", user_id))
        exists = self._engine.workspace.exists
        return [session.id for session in self._engine.fresh(scope).store.sessions()] if exists else []

    def users(self) -> list[str]:
        """The ids of the tenant's users who have conversations, facts or experience, sorted."""
        exists = self._engine.workspace.exists
        return [user for user in users(self._engine.fresh(Scope(self.tenant)).store) if user] if exists else []

    # Experience

    def record(
        self,
        task: str,
        outcome: str = "unknown",
        *,
        verified: bool = False,
        attempts: Iterable[Attempt | Mapping[str, Any] | str] = (),
        solution: str | None = None,
        context: str | None = None,
        errors: str | list[str] | tuple[str, ...] = (),
        evidence: Iterable[str | Event] = (),
        environment: Mapping[str, str] | None = None,
        overturns: str | None = None,
        user_id: Id | None = None,
        agent_id: Id | None = None,
        visibility: Literal["user", "agent"] = "user",
    ) -> Receipt:
        """Keep what a task taught. Without a user, it is shared within the tenant.

        `outcome` is success, failure or unknown. `evidence` holds refs or text; `verified` without it is shown as
        asserted. `overturns` is the id of a record that this one replaces.
        """
        scope, engine = self._scope(user_id, agent_id), self._engine
        if visibility not in ("user", "agent") or (visibility == "agent" and not scope.agent):
            raise UsageError('visibility must be "user", or "agent" with the agent_id that it is private to.')
        try:
            engine.await_turn()
            workspace = engine.fresh(scope)
        except Exception as error:
            return unsaved(error)
        try:
            words = {"task": task, "solution": solution, "context": context, "errors": errors}
            made = recording.record(
                workspace,
                outcome=outcome,
                verified=verified,
                attempts=experiences.attempts(attempts, engine.redact),
                evidence=experiences.evidence(workspace, evidence, engine.redact),
                environment=redacted(dict(environment or {}), engine.redact),
                overturns=overturns,
                private=visibility == "agent",
                **redacted(words, engine.redact),
            )
        except (UsageError, NotFoundError):
            raise
        except Exception as error:
            return unsaved(error)
        return Receipt(saved=True, experience=made)

    def retrieve(self, query: str, limit: int = 3, *, user_id: Id | None = None, agent_id: Id | None = None) -> Recall:
        """The experience that bears on a problem or an error, verified first: the tenant's, and the user's own."""
        scope = self._scope(user_id, agent_id)
        _check(query, limit, "limit")
        if not (query.strip() and limit):
            return Recall()
        engine = self._engine
        return engine.recall("retrieve", lambda: experiences.retrieve(engine.fresh(scope), query, limit, engine.embed))

    # Deleting

    def forget(
        self,
        *,
        user_id: Id,
        session_id: Id | _Unset = _Unset.UNSET,
        fact_id: str | _Unset = _Unset.UNSET,
        keep_facts: bool = False,
    ) -> Erased:
        """Erase one conversation, one fact or else the whole user, from the log, the indexes and the vectors.

        A conversation takes the facts that only it stated, unless `keep_facts` is set. Raises if it cannot erase.
        """
        scope = Scope(self.tenant, required("user_id", user_id))
        session = "" if session_id is _Unset.UNSET else required("session_id", session_id)
        fact = "" if fact_id is _Unset.UNSET else required("fact_id", fact_id)
        if (session and fact) or (keep_facts and not session):
            raise UsageError("Give session_id or fact_id, not both; keep_facts goes with session_id.")
        if fact:
            return self._erase(scope, partial(deleting.fact, name=fact), f"fact {fact!r}")
        self._engine.outbox.discard(scope.user, session)
        erase = partial(deleting.conversation, name=session, keep_facts=keep_facts) if session else deleting.user
        return self._erase(scope, erase)

    def forget_experience(self, experience_id: str, *, user_id: Id | None = None) -> Erased:
        """Erase one recorded experience: the tenant's, or that user's own. Raises if it cannot erase."""
        name = required("experience_id", experience_id)
        return self._erase(self._scope(user_id, None), partial(deleting.experience, name=name), f"experience {name!r}")

    def forget_tenant(self, tenant: Id) -> Erased:
        """Erase all of this memory's users and its shared experience. `tenant` must name it once more."""
        if required("tenant", tenant) != self.tenant:
            raise UsageError(f"This memory's tenant is {self.tenant!r}, not {str(tenant)!r}. Nothing was erased.")
        if self.tenant == DEFAULT_TENANT:
            raise UsageError(
                "The default tenant holds the owner's transcripts too. Forget each of `users()`, or delete the folder."
            )
        self._engine.outbox.discard()
        return self._erase(Scope(self.tenant), deleting.tenant)

    def _erase(self, scope: Scope, erase: Callable[[Workspace], Erased], needed: str = "") -> Erased:
        workspace = self._engine.workspace.scoped(scope)
        if not workspace.exists:
            if needed:
                raise NotFoundError(f"There is no archive in {self.path}, and so no {needed}.")
            return Erased()
        workspace.refresh(wait=True)
        try:
            return erase(workspace)
        finally:
            self._engine.histories.clear()

    # Upkeep

    def prepare(self) -> None:
        """Load the embedding model, downloading it if need be. No other method ever downloads."""
        config = self._engine.workspace.config
        if self._engine.embed and not is_off(config):
            load_embedder(config, download=True)

    def flush(self) -> None:
        """Wait for this process's background work: turns that a session has yet to save, extraction and embedding."""
        self._engine.outbox.flush()
        self._engine.worker.wait()

    def close(self) -> None:
        """Finish background extraction and release the archive. Vectors that are left over are made when needed."""
        self._engine.outbox.close()
        self._engine.worker.close()
        self._engine.histories.clear()
        self._engine.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy for a worker process has the same options and its own connections."""
        names = ("redact", "extractor", "background", "embed", "timeout")
        options = {name: getattr(self._engine, name) for name in names}
        return partial(type(self), tenant=self.tenant, **options), (self.path,)

    def _scope(self, user_id: Id | None, agent_id: Id | None) -> Scope:
        return Scope(self.tenant, optional("user_id", user_id), optional("agent_id", agent_id))


def _check(query: object, size: object, name: str = "token_budget") -> None:
    if not isinstance(query, str):
        raise UsageError(f"The query must be text. It was {type(query).__name__}.")
    if not isinstance(size, int) or size < 0:
        raise UsageError(f"{name} must be a whole number, 0 or more. It was {size!r}.")


def _threaded(
    method: Callable[Concatenate[Memory, P], R],
) -> Callable[Concatenate["AsyncMemory", P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def run(self: "AsyncMemory", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return run


class AsyncMemory:
    """`Memory` for async code; `sync` is the same memory for other code. A cancelled call finishes in its thread."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        tenant: Id | None = None,
        redact: Redactor | None = None,
        extractor: Extractor | None = None,
        background: bool = False,
        embed: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self.sync = Memory(
            path, tenant=tenant, redact=redact, extractor=extractor, background=background, embed=embed, timeout=timeout
        )

    add = _threaded(Memory.add)
    add_many = _threaded(Memory.add_many)
    extract = _threaded(Memory.extract)
    remember = _threaded(Memory.remember)
    search = _threaded(Memory.search)
    profile = _threaded(Memory.profile)
    trace = _threaded(Memory.trace)
    facts = _threaded(Memory.facts)
    sessions = _threaded(Memory.sessions)
    users = _threaded(Memory.users)
    record = _threaded(Memory.record)
    retrieve = _threaded(Memory.retrieve)
    forget = _threaded(Memory.forget)
    forget_experience = _threaded(Memory.forget_experience)
    forget_tenant = _threaded(Memory.forget_tenant)
    prepare = _threaded(Memory.prepare)
    flush = _threaded(Memory.flush)
    close = _threaded(Memory.close)

    @property
    def path(self) -> Path:
        return self.sync.path

    @property
    def tenant(self) -> str:
        return self.sync.tenant

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self.close()
