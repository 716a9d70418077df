"""What became of ideas. Each session gives its mentions and its deeds, and `settling` sets them side by side."""

from hashlib import blake2b

from msgspec import Struct

from sessionmem.derive.work import Transition

PREFIX = "idea-"
OPEN, DONE, DISMISSED = "mentioned", "done", "dismissed"


class Mention(Struct, frozen=True, kw_only=True):
    """One time that an idea was raised, in a message or a pinned note."""

    text: str
    raised: Transition
    judged: tuple[Transition, ...] = ()  # the user's word on it
    session: str | None = None
    by_user: bool = False
    is_lead: bool = False  # it may be no idea, or make no sense outside its conversation
    title: str | None = None  # of its session
    anywhere: bool = False  # its session had no folder, so work in any project may carry it out

    @property
    def id(self) -> str:
        return idea_id(self.raised.refs[0], self.text)


class Deed(Struct, frozen=True, array_like=True):
    """A change that stands, with one statement of what it does: a commit's subject, a request or a reply."""

    text: str
    refs: tuple[str, ...]  # the commit or the last edit, and the statement
    began: str  # when its turn did
    committed_in: str | None  # its session, if the statement is a commit's
    time: str | None
    shown: tuple[str, ...]  # the statement's terms that the changed files and lines have too
    is_prose: bool
    decisions: tuple[str, ...]  # it is void if one of these is reverted


def idea_id(ref: str, text: str) -> str:
    return PREFIX + blake2b(f"{ref} {text}".encode(errors="replace"), digest_size=4).hexdigest()
