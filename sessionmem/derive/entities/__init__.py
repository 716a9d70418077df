"""The things that sessions deal with, each with a lifecycle. Every `EntityKind` in `kinds` is found by itself."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from sessionmem.derive.annotations import Title
from sessionmem.derive.graph import Link
from sessionmem.derive.records import DerivedSession, Touching
from sessionmem.derive.work import Action, Transition


class Lifecycle(Struct, omit_defaults=True):
    """What one session, or several merged, did with one thing. Lifecycles with an equal `key` are the same thing."""

    name: str
    key: str = ""  # the name, if empty
    transitions: list[Transition] = []
    state: str = ""  # that of the last transition, if empty
    count: int = 0
    failures: int = 0
    detail: str | None = None
    standing: str | None = None
    title: Title | None = None
    is_lead: bool = False  # it may be no such thing at all
    declined: bool = False
    completed: bool | None = None
    left_out: tuple[str, ...] = ()
    actions: list[Action] = []  # what it consists of. A user's rejection takes them out of the session's work
    time: str | None = None  # of a thing that happens once. Time filters choose it by this, besides its session
    aliases: tuple[str, ...] = ()  # names that it had before more was known. A correction may use them
    kind: str = ""  # this and the rest are filled in for every kind
    sessions: list[str] = []
    project: str | None = None

    def move(self, state: str, rule: str, action: Action, *more: str) -> None:
        """Go to a state on the evidence of an action and further refs. Staying in a state only renews its evidence."""
        refs = tuple(dict.fromkeys((action.ref, *more)))
        if len(self.transitions) > 1 and self.transitions[-1].state == self.transitions[-2].state == state:
            self.transitions.pop()  # Of a run of equal states, the first and the last are kept.
        self.transitions.append(Transition(state, rule, refs, action.time))

    @property
    def current(self) -> str:
        return self.state or self.transitions[-1].state

    @property
    def refs(self) -> list[str]:
        return list(dict.fromkeys(ref for transition in self.transitions for ref in transition.refs))


def take_latest(known: Lifecycle, later: Lifecycle) -> None:
    """Continue a lifecycle with a later session's transitions, and take that session's state."""
    known.transitions += later.transitions
    known.state = later.state


@dataclass(frozen=True, kw_only=True)
class EntityKind:
    """A kind of entity. Define one in a file of `derive/entities/kinds`, and every command knows it."""

    name: str
    states: tuple[str, ...]  # what `--state` accepts
    lifecycles: Callable[[DerivedSession], Iterable[Lifecycle]] = lambda session: ()
    edges: Callable[[DerivedSession], Iterable[Link]] = lambda session: ()
    across_sessions: Callable[[Touching], Iterable[Lifecycle]] = lambda touching: ()
    """Lifecycles that only several sessions together show. Each names its session."""
    merge: Callable[[Lifecycle, Lifecycle], None] = take_latest
    per_project: bool = True  # False if the same name is the same thing in every project
    restate: Callable[[str], dict[str, object]] = lambda state: {}
    """The fields of its actions that change when a user corrects its state."""
    order: int = 100  # its place in lists


def _discover() -> dict[str, EntityKind]:
    files = pkgutil.iter_modules([Path(__file__).with_name("kinds")])
    modules = (import_module(f"{__name__}.kinds.{file.name}") for file in files)
    found = [kind for module in modules for kind in vars(module).values() if isinstance(kind, EntityKind)]
    return {kind.name: kind for kind in sorted(found, key=lambda kind: (kind.order, kind.name))}


KINDS = _discover()


def merged(lifecycles: Iterable[Lifecycle]) -> list[Lifecycle]:
    """One lifecycle for each thing, from those of single sessions, which must come oldest first."""
    things: dict[tuple[str, str | None, str], Lifecycle] = {}
    for later in lifecycles:
        known = things.setdefault((later.kind, later.project, later.key or later.name), later)
        if known is not later:
            KINDS[known.kind].merge(known, later)
            known.count += later.count
            known.failures += later.failures
            known.detail = later.detail or known.detail
            known.sessions += [session for session in later.sessions if session not in known.sessions[-1:]]
    return list(things.values())
