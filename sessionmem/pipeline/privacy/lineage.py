"""Which session came from which, and which are excluded, as far as the archive and the files met so far show.

A session that is kept out leaves nothing in the log, yet its subagents, side files and titles may come later. What is
known of it is kept with the stamps of the files that ingest has seen. It is lost only with them, and then those files
are read again.
"""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessionmem import sources
from sessionmem.importers.protocol import SessionDraft
from sessionmem.model import Origin, Scope, Session
from sessionmem.pipeline.privacy.exclusions import Exclusions, transcript_beside
from sessionmem.pipeline.tombstones import hash_of
from sessionmem.store import Database, Store, projects
from sessionmem.store.streams import Catalogue
from sessionmem.text.decoding import well_formed


class Link(Struct, frozen=True):
    parent: str | None = None
    is_subagent: bool = False
    is_excluded: bool = False


def _parent_of(session: Session | SessionDraft) -> str | None:
    """A fork that does not name its parent descends from one of which nothing is known."""
    return session.parent or ("" if session.relation == "fork" else None)


class Lineage:
    def __init__(self, exclusions: Exclusions, database: Database | None = None) -> None:
        self.exclusions, self._database = exclusions, database
        self._links: dict[tuple[str, str, str], Link | None] = {}
        self._news: dict[bytes, str] = {}
        self._searched: set[str] = set()

    def chain(self, scope: Scope, session: str) -> Iterator[tuple[str, Link | None]]:
        """The session and its ancestors, nearest first. One of which nothing is known has no link, and is the last."""
        met: set[str] = set()
        name: str | None = session
        while name is not None and name not in met:
            met.add(name)
            link = self._link(scope, name)
            yield name, link
            name = link.parent if link else None

    def is_excluded(self, scope: Scope, session: str) -> bool:
        """A subagent goes with the session that sent it, wherever it ran."""
        for _, link in self.chain(scope, session):
            if link is None or link.is_excluded or not link.is_subagent:
                return link is not None and link.is_excluded
        return False

    def meet(self, scope: Scope, draft: SessionDraft) -> None:
        if draft.producer or draft.parent or draft.cwd:
            old = self._link(scope, draft.id) or Link()
            is_excluded = old.is_excluded or self.exclusions.has_place(draft.cwd, draft.repository, draft.project)
            parent = draft.parent or (None if old.parent else _parent_of(draft))
            kin = old if parent is None else replace(old, parent=parent, is_subagent=draft.relation == "subagent")
            self._links[scope.tenant, scope.user, draft.id] = replace(kin, is_excluded=is_excluded)

    def meet_source(self, scope: Scope, origin: Origin) -> None:
        """The origin of a file of Claude Code says all of its session. Others have their remote inside."""
        attrs = origin.attrs
        if origin.importer == "claude-code" and "session" in attrs:
            cwd, repository, parent = map(attrs.get, ("cwd", "repository", "parent"))
            draft = SessionDraft(id=attrs["session"], cwd=cwd, repository=repository, parent=parent)
            draft.relation = "subagent" if parent else None
            self.meet(scope, draft)

    def look_beside(self, scope: Scope, origin: Origin) -> None:
        """For a side file or a subagent that comes before its session, look at the transcript that it lies beside."""
        session = origin.attrs.get("parent") or origin.attrs.get("session")
        transcript = transcript_beside(origin.path)
        if not session or not transcript or self._link(scope, session):
            return
        file = transcript.partition("!")[0] if origin.partial else transcript
        if file in self._searched or not Path(file).is_file():
            return
        self._searched.add(file)
        for feed in (
            feed
            for found in sources.discover([Path(file)])
            for feed in sources.feeds(found, lambda _: sources.Origins())
        ):
            if isinstance(feed, sources.Feed) and (cwd := feed.origin.attrs.get("cwd")):
                attrs = feed.origin.attrs | {"repository": projects.repository_at(cwd) or ""}
                self.meet_source(scope, replace(feed.origin, attrs=attrs))

    def keep(self, scope: Scope, session: str) -> None:
        """Have the session's link among the `news`, because the log will not show it."""
        if link := self._link(scope, session):
            self._news[self._name(scope, session)] = msgspec.json.encode(link).decode()

    def news(self) -> list[tuple[bytes, str]]:
        """Names and stamps to be marked as seen."""
        news, self._news = self._news, {}
        return list(news.items())

    def _name(self, scope: Scope, session: str) -> bytes:
        return hash_of(scope.tenant, scope.user, session, *self.exclusions.names).encode()

    def _link(self, scope: Scope, session: str) -> Link | None:
        key = (scope.tenant, scope.user, session)
        if key not in self._links:
            self._links[key] = self._stored(self._database, scope, session) if self._database else None
        return self._links[key]

    def _stored(self, database: Database, scope: Scope, session: str) -> Link | None:
        if kept := Catalogue(database).seen(self._name(scope, session)):
            return msgspec.json.decode(kept, type=Link)
        if found := Store(database, scope).session(well_formed(session)):
            is_excluded = self.exclusions.has_place(found.cwd, found.project, found.project)
            return Link(_parent_of(found), found.relation == "subagent", is_excluded)
        return None
