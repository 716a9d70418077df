"""The application's own sessions, which keep a conversation's history: naming them, and keeping users apart in them."""

import asyncio
import hashlib
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import agents
from agents import Session, TResponseInputItem

from sessionmem.importers.content import as_dict
from sessionmem.importers.recalls import without_recalls
from sessionmem.memory.exchanges import View
from sessionmem.memory.transcript import Transcript

Context = agents.RunContextWrapper[Any] | None
Items = list[TResponseInputItem]

ALL = 2**31 - 1
"""The limit that overrides a session's settings."""

_KEY = re.compile(r"sm-[0-9a-f]{32}")


def key_of(view: View) -> str:
    """An id that no other tenant, user, agent or conversation has, and that suits any store."""
    names = "\0".join((view.scope.tenant, view.scope.user, view.scope.agent, view.session))
    return f"sm-{hashlib.sha256(names.encode()).hexdigest()[:32]}"


def is_key(name: str) -> bool:
    """A conversation's id may be the user's choice. One that looks like a key must never be opened as a session."""
    return bool(_KEY.fullmatch(name))


async def call(method: Callable[..., Any], wrapper: Context, *arguments: object) -> Any:
    """Pass the run's context on to a session that asks for it."""
    takes_context = wrapper is not None and "wrapper" in inspect.signature(method).parameters
    return await (method(*arguments, wrapper=wrapper) if takes_context else method(*arguments))


async def read_all(store: Session, wrapper: Context = None) -> Items:
    """A limit is given only where it is needed: some stores reserve room for it, or send it to a server."""
    is_limited = getattr(getattr(store, "session_settings", None), "limit", None) is not None
    return list(await call(store.get_items, wrapper, ALL if is_limited else None))


async def replace(store: Session, previous: Items, items: Items, wrapper: Context = None) -> None:
    await call(store.clear_session, wrapper)
    try:
        await call(store.add_items, wrapper, items)
    except BaseException:
        await call(store.add_items, wrapper, previous)
        raise


def without_recalled(items: Items) -> Items:
    """What a tool recalled must not outlast its source, and no deletion in the archive reaches another store."""
    return [without_recalls(item) if as_dict(item).get("type") == "function_call_output" else item for item in items]


def has_own(transcript: Transcript, items: Items) -> bool:
    """Whether any of the messages is this conversation's."""
    return not transcript.own_texts().isdisjoint(digest for item in items for digest in transcript.digests(item))


def is_own(transcript: Transcript, store: Session, items: Items) -> bool:
    """False if the archive knows the messages that are not this conversation's as another user's, or once did.

    That takes half of them or the last two, since anybody's older history may hold a "Thanks".
    """
    if "" in transcript.noted_keys():
        return False
    own = transcript.own_texts() if items else set()
    foreign = [digest for item in items for digest in transcript.digests(item) if digest not in own]
    theirs = transcript.others_texts(_names(transcript, store), foreign) if foreign else set()
    return not theirs or not (theirs.issuperset(foreign[-2:]) or 2 * len(theirs) >= len(set(foreign)))


async def withdraw(transcript: Transcript, store: Session, wrapper: Context = None) -> None:
    """Erase this conversation from a store that the application named, and leave another user's turns in it."""
    items = await read_all(store, wrapper)
    if not (kept := await asyncio.to_thread(_others_turns, transcript, store, items)):
        await call(store.clear_session, wrapper)
    elif len(kept) < len(items):
        await replace(store, items, kept, wrapper)


def _others_turns(transcript: Transcript, store: Session, items: Items) -> Items:
    if is_own(transcript, store, items):
        return []
    turns: list[tuple[Items, set[int]]] = []
    for item in items:
        if not turns or as_dict(item).get("role") == "user":
            turns.append(([], set()))
        turns[-1][0].append(item)
        turns[-1][1].update(transcript.digests(item))
    said = {digest for _, digests in turns for digest in digests}
    theirs = transcript.others_texts(_names(transcript, store), said)
    if not said & transcript.own_texts() - theirs:
        return items
    return [item for turn, digests in turns if digests and digests <= theirs for item in turn]


def _names(transcript: Transcript, store: Session) -> Sequence[str]:
    return [transcript.view.session, str(store.session_id)]
