"""The reader: small trained networks that find decisions, constraints and ideas in a session's passages.

`passages` cuts a session up, `signals` measures the pieces, `grouping` joins restatements, and `findings` lists what
they say. docs/reader.md tells how the networks are trained and how often they are right.
"""

from typing import Literal, get_args

from msgspec import Struct

from sessionmem.derive.dialogue import Choice, Quote, Speaker

Place = Literal["user", "commentary", "final", "plan", "form", "commit", "pull request"]
Layout = Literal["heading", "item", "nested", "bold", "row", "quoted", "taken", "refused"]
"""`taken`: the option that a form's answer names. `refused`: part of a plan that was not approved."""
Stance = Literal["declined", "deferred", "offered"]
"""How a passage puts a change, whether or not that is a decision: as not made, as left for later, or as one way."""
UsersRole = Literal["constraint", "yes", "no", "undo"]
Role = Literal["choice", "problem", "reason", "alternative", "idea", "open", "idle", Stance, UsersRole]
"""Of a choice, `open` says that it was only raised, and `idle` that it takes no edit, as when something is left out."""

PLACES: tuple[Place, ...] = get_args(Place)
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
STANCES: tuple[Stance, ...] = get_args(Stance)
ROLES: tuple[Role, ...] = get_args(Role)
USERS_ROLES = slice(ROLES.index("constraint"), None)


class Passage(Struct, array_like=True):
    """A sentence, list item or table row of a place where people decide."""

    ref: str
    event: int
    place: Place
    text: str
    line: int  # its paragraph or list item within the event
    layout: tuple[Layout, ...] = ()
    label: int = 0  # the place of its item in a list, from 1
    under: int = 0  # how many passages back its heading or lead-in stands
    terms: tuple[str, ...] = ()
    edits: int = 0  # how many of the session's edits came before it
    commits: int = 0
    failures: int = 0  # failed checks
    number: int = 0  # its place among its event's passages, from 1
    roles: bytes = b""  # the reader's log odds for each of `ROLES`, in eighths
    group: int = -1  # the passages of a group state the same choice

    @property
    def by(self) -> Speaker:
        return "user" if self.place == "user" else "agent"

    def quote(self, text: str | None = None) -> Quote:
        return Quote(self.ref, text or self.text, self.by, self.event, self.number)


class Findings(Struct, frozen=True):
    """What the reader lists without being asked."""

    choices: tuple[Choice, ...] = ()
    constraints: tuple[Quote, ...] = ()
    ideas: tuple[Quote, ...] = ()


class Stretch(Struct):
    """Passages that are read together: a whole session, or a part of a long one."""

    session: str
    passages: list[Passage]
    listed: list[float] = []  # for each group, the chance that it is a decision
    findings: Findings = Findings()
