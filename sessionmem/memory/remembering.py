"""Facts in the application's own words."""

import os
from typing import get_args

import msgspec

from sessionmem.derive.facts import Belief, FactKind
from sessionmem.errors import NotFoundError, UsageError
from sessionmem.importers.application import Visibility
from sessionmem.indexes.memory import REMEMBERED, Remembered
from sessionmem.log.entries import ERASED_TEXT
from sessionmem.masking import mask
from sessionmem.memory.engine import Engine
from sessionmem.memory.exchanges import Conversation, View, redacted
from sessionmem.memory.facts import named_belief, to_fact
from sessionmem.memory.results import Fact
from sessionmem.model import OMITTED_RECALL, Scope
from sessionmem.pipeline.writing import NOTES_ORIGIN, append, new_note
from sessionmem.text.decoding import well_formed
from sessionmem.times import now

_LONGEST = 1000  # characters
_MOST_NAMED = 5  # statements of the fact that is replaced; any one of them finds it


def remember(
    engine: Engine,
    view: View,
    text: str,
    replaces: str | None,
    kind: FactKind | None,
    standing: bool | None,
    visibility: Visibility | None,
) -> Fact:
    """A fact that replaces another is seen by the same agents, unless `visibility` says otherwise."""
    if kind is not None and kind not in get_args(FactKind):
        raise UsageError(f"kind must be one of {', '.join(get_args(FactKind))}. It was {kind!r}.")
    audience, text = Conversation(view, visibility or "user").audience, as_saved(engine, text)
    time, replaced = now(), []
    if replaces is not None:
        if not engine.workspace.exists:
            raise _unknown(replaces)
        with engine.seen(view) as (workspace, seen):
            if (
                not isinstance(replaces, str)
                or (old := named_belief(workspace.store, seen, replaces.strip(" []"))) is None
            ):
                raise _unknown(replaces)
            if old.successor:
                return to_fact(workspace.store, _retried(old, text))
            time, replaced = (
                max(time, old.latest.time or ""),
                [(said.id, said.ref) for said in old.statements[-_MOST_NAMED:]],
            )
            audience = audience if visibility else old.latest.audience
    body = Remembered(
        text=text,
        time=time,
        session=view.session,
        audience=audience,
        kind=kind,
        standing=None if standing is None else bool(standing),
        replaces=tuple(replaced),
    )
    scope, name = Scope(view.scope.tenant, view.scope.user), f"f-{os.urandom(6).hex()}"
    note = new_note(scope, REMEMBERED, view.session or name, body, view.scope.agent or "application", name)
    append(engine.workspace, [(scope, NOTES_ORIGIN, [msgspec.json.encode(note)])], engine.timeout)
    with engine.seen(view) as (workspace, seen):
        if (belief := seen.beliefs.of(name)) is None:
            raise NotFoundError("The fact was saved, and at once erased by a deletion in another thread or process.")
        fact = to_fact(workspace.store, belief)
    engine.embed_later(scope)
    return fact


def as_saved(engine: Engine, text: object) -> str:
    """A fact's words, redacted and masked. Raises `UsageError` if none are left."""
    if not isinstance(text, str):
        raise UsageError(f"text must be the fact in words. It was {type(text).__name__}.")
    words = mask(well_formed(redacted(text, engine.redact))).strip()
    if not words or words == OMITTED_RECALL or ERASED_TEXT in words:
        raise UsageError("text must state a fact. It was blank, or only words that were recalled or erased.")
    if len(words) > _LONGEST:
        raise UsageError(f"text may have {_LONGEST:,} characters, and has {len(words):,}. Remember one fact at a time.")
    return words


def _retried(old: Belief, text: str) -> Belief:
    """The fact that an earlier call with the same arguments wrote. Anything else that replaced `old` is newer."""
    if (head := old.head).latest.text != text:
        raise UsageError(f"{old.id} has been replaced already. The current fact is {head.id}: give that as `replaces`.")
    return head


def _unknown(name: object) -> NotFoundError:
    return NotFoundError(
        f"This user has no fact {name!r} that this caller may see, so nothing was saved. `Memory.facts` lists them."
    )
