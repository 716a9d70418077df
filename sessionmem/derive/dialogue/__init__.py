"""What was said and chosen in an episode. Every text is a quotation from the event that its `ref` names.

`analysis` reads these records from the messages.
"""

from typing import Literal

from msgspec import Struct

Speaker = Literal["user", "agent"]

Rule = Literal["pick", "acceptance", "instruction", "veto", "withdrawal", "announcement", "suggestion", "remark"]
"""How a choice was recognised.

- pick: the user took one of the options on offer.
- acceptance: the user agreed to the agent's proposal.
- instruction: the user said what to do.
- veto: the user turned an idea down; the choice's `text` is that idea.
- withdrawal: the user had a change taken out again.
- announcement: the agent said what it would do, or why it did so.
- suggestion: an idea was raised, and nobody took it up or turned it down.
- remark: a passage that a question led to, read as a choice. `analyse` gives none.
"""


class Quote(Struct, frozen=True):
    """A sentence, list item or short passage of one event, on one line."""

    ref: str
    text: str
    by: Speaker
    event: int = 0  # the event's row number, for order and `Store.events_by_id`; never show it


class Exchange(Struct, frozen=True, kw_only=True):
    """One turn: a user's message and all that the agent did until the next one."""

    start: int  # the row number of its first event
    said: Quote | None = None
    agrees: bool = False  # the message opens with a yes or a go-ahead
    recalls: bool = False  # the agent asked sessionmem in it
    reply: Quote | None = None  # how the agent's last message begins


class Offer(Struct, frozen=True):
    """Ways forward that the agent set side by side, in the order it gave them."""

    options: tuple[Quote, ...]
    picked: int | None = None  # an index into `options`


class Choice(Struct, frozen=True, kw_only=True):
    """One decision as the dialogue shows it. `derive.decisions` finds whether it was carried out."""

    rule: Rule
    what: Quote  # the thing chosen, turned down or suggested: the picked option, not "ok do 2"
    made: Quote  # the words that settled it; the same as `what` for an instruction, announcement or suggestion
    reason: Quote | None = None
    alternatives: tuple[Quote, ...] = ()
    deferred: bool = False  # chosen, but expressly not for now
    number: int = 1  # its place among the choices that one event settles

    @property
    def id(self) -> str:
        """Its name for users, the same after a rebuild: the ref, with `.2` for an event's second choice."""
        return self.ref if self.number == 1 else f"{self.ref}.{self.number}"

    @property
    def ref(self) -> str:
        """The event in which it was settled."""
        return self.made.ref

    @property
    def text(self) -> str:
        return self.what.text


class Dialogue(Struct, frozen=True, kw_only=True):
    """One episode's talk, each part in the order it was said. Undone, inherited and echoed events are left out."""

    goal: Quote | None = None  # the request that opened the episode, without pasted material
    requests: tuple[Quote, ...] = ()  # each user message that asks for something, the goal first; no bare go-aheads
    constraints: tuple[Quote, ...] = ()  # rules that the user laid down: "no new deps", "never push"
    corrections: tuple[Quote, ...] = ()  # the user saying that the agent got it wrong, or that it still fails
    offers: tuple[Offer, ...] = ()
    decisions: tuple[Choice, ...] = ()
    failures: tuple[Quote, ...] = ()  # approaches reported as not having worked
    deferred: tuple[Quote, ...] = ()  # put off, or reported as still to do
    turns: tuple[Exchange, ...] = ()
    question: Quote | None = None  # what the agent asked last, if the episode ends without an answer
