"""An application's own client of the `openai` package, plain or async, asked from any thread within a deadline."""

import asyncio
import inspect
import os
import random
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from typing import Any

from sessionmem.errors import UsageError
from sessionmem.llm.protocol import timed_out
from sessionmem.threads import Pool

_FIRST_WAIT = 0.5  # seconds, doubled after each try


class Client:
    """Takes a client, or a function that makes one. Each process gets connections of its own."""

    def __init__(self, given: Any) -> None:
        self._given, self._is_factory = given, isinstance(given, type) or not hasattr(given, "chat")
        if self._is_factory and not callable(given):
            raise UsageError(f"Give an openai client, or a function that makes one. It was {type(given).__name__}.")
        self._own: dict[int, tuple[Any, int]] = {}  # by process: the client to call, and how often to try again

    def complete(self, timeout: float, **request: Any) -> Any:
        """A chat completion. The client's retries are made here, so that none starts after the deadline."""
        client, retries = self._own.get(os.getpid()) or self._own.setdefault(os.getpid(), self._prepared())
        deadline, tried = time.monotonic() + timeout, 0
        while True:
            left = deadline - time.monotonic()
            try:
                return _within(left, partial(client.chat.completions.create, timeout=left, **request))
            except Exception as error:
                if time.monotonic() >= deadline:
                    raise TimeoutError(timed_out(timeout)) from None
                wait = _wait(error, tried)
                if tried >= retries or wait is None or time.monotonic() + wait >= deadline:
                    raise
            time.sleep(wait)
            tried += 1

    def _prepared(self) -> tuple[Any, int]:
        """A copy would lose what a tracer has put in place of `create`, so such a client is called as it is."""
        client = self._given() if self._is_factory else self._given
        if not _is_openai(client) or "create" in vars(client.chat.completions):
            return client, 0
        # Connections serve one process and one event loop, and the application goes on using its own.
        fresh = type(client._client)(base_url=client.base_url) if _has_usual_transport(client) else None
        return client.with_options(max_retries=0, http_client=fresh), client.max_retries

    def __reduce__(self) -> tuple[Any, ...]:
        """The package's clients cannot be pickled, so their settings are."""
        client = self._given
        if not _is_openai(client):
            return type(self), (client,)
        is_plain = type(client).__name__ in ("OpenAI", "AsyncOpenAI") and _has_usual_transport(client)
        if not is_plain or getattr(client, "workload_identity", None) or getattr(client, "_provider", None):
            raise UsageError("This client cannot be pickled. In its place, give a top-level function that makes it.")
        settings = {name: getattr(client, name) for name in ("organization", "project", "max_retries")}
        settings |= {"default_headers": dict(client._custom_headers), "default_query": dict(client._custom_query)}
        key = getattr(client, "_api_key_provider", None) or client.api_key
        kind: Callable[..., Any] = client.__class__
        return type(self), (partial(kind, api_key=key, base_url=str(client.base_url), **settings),)


def _is_openai(client: object) -> bool:
    openai = sys.modules.get("openai")
    return openai is not None and issubclass(type(client), (openai.OpenAI, openai.AsyncOpenAI))


def _has_usual_transport(client: Any) -> bool:
    """False if it was given an `http_client`, which may hold a proxy or a certificate."""
    return type(client._client).__name__.endswith("HttpxClientWrapper")


def _wait(error: Exception, tried: int) -> float | None:
    """The seconds after which another try may succeed."""
    status = getattr(error, "status_code", 0)
    is_broken = any(kind.__name__ == "APIConnectionError" for kind in type(error).__mro__)
    if not (is_broken or status in (408, 409, 429) or (isinstance(status, int) and status >= 500)):
        return None
    headers = getattr(getattr(error, "response", None), "headers", {})
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    return _FIRST_WAIT * 2.0**tried * random.uniform(0.75, 1)


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    """A client's own timeout starts again with every byte. So another thread calls, and this one stops waiting."""
    deadline, done = time.monotonic() + seconds, Future[Any]()

    async def awaited(result: Awaitable[Any]) -> Any:
        return await asyncio.wait_for(result, deadline - time.monotonic())

    def run() -> None:
        try:
            if inspect.isawaitable(result := call()):
                result = asyncio.run_coroutine_threadsafe(awaited(result), _loop(os.getpid())).result()
            done.set_result(result)
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], name="sessionmem-model", daemon=True).start()
    return done.result(seconds)


_starting = threading.Lock()


def _loop(pid: int) -> asyncio.AbstractEventLoop:
    with _starting:
        return _started_loop(pid)


@cache
def _started_loop(pid: int) -> asyncio.AbstractEventLoop:
    """The process's one loop for async clients. The application's own may be waiting for this very call."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(Pool())
    threading.Thread(target=loop.run_forever, name="sessionmem-loop", daemon=True).start()
    return loop
