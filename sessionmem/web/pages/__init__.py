"""Every page by the first word of its address. A page is a function from a visit to a reply."""

import traceback
from collections.abc import Callable

from sessionmem.archive import Archive
from sessionmem.errors import ArchiveBusyError, NotFoundError, SessionmemError, UsageError
from sessionmem.web.pages import decision, event, inbox, listing, project, search, session
from sessionmem.web.visit import Reply, Visit, Wanted, problem

Page = Callable[[Visit], Reply]

_READING: dict[str, Page] = {
    "": listing.sessions,
    "search": search.search,
    "trace": search.trace,
    "session": session.session,
    "event": session.session,
    "steps": session.steps,
    "decided": session.decided,
    "resume": session.resume,
    "whole": event.whole,
    "text": event.text,
    "raw": event.raw,
    "restore": event.restore,
    "decision": decision.decision,
    "project": project.project,
    "report": project.report,
    "ideas": inbox.ideas,
    "idea": inbox.idea,
}
_WRITING: dict[str, Page] = {
    "decision": decision.correct,
    "judge": project.judge,
    "idea": inbox.mark,
    "follow": session.follow,
}
"""Only these change the archive, and only a POST reaches them."""

_ERRORS: dict[type[Exception], tuple[int, str]] = {
    NotFoundError: (404, "Not in the archive"),
    UsageError: (400, "That cannot be done"),
    ArchiveBusyError: (503, "The archive is busy"),
    SessionmemError: (500, "The archive cannot be read"),
    OSError: (500, "The archive cannot be used"),
}
_BEHIND = "Another process is still ingesting or rebuilding. Load the page again when it has finished."


def draw(archive: Archive, root: str, wanted: Wanted) -> Reply:
    """The page, or one that says what went wrong."""
    page, visit = (_WRITING if wanted.is_post else _READING).get(wanted.page), Visit(archive, root, wanted)
    if page is None:
        status = 405 if wanted.page in _READING | _WRITING else 404
        return problem(root, status, "There is no such page", "Search from here, or begin with the sessions.")
    try:
        return page(visit)
    except tuple(_ERRORS) as error:
        if isinstance(error, NotFoundError) and (reply := _not_there_yet(visit, root)):
            return reply
        status, title = next(told for kind, told in _ERRORS.items() if isinstance(error, kind))
        return problem(root, status, title, _said(error))
    except Exception as error:
        traceback.print_exc()
        advice = "The terminal that runs `sessionmem browse` has the details, and `sessionmem check` finds any damage."
        return problem(root, 500, "This page failed", f"{type(error).__name__}. {advice}")


def _not_there_yet(visit: Visit, root: str) -> Reply | None:
    """What to say if something is missing because there is no archive, or because it is being written."""
    try:
        is_stale = visit.archive.sessions(0).stale
    except NotFoundError:
        return listing.empty(visit)._replace(status=404 if visit.name else 200)
    return problem(root, 503, "Not in the archive so far", _BEHIND) if is_stale else None


def _said(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'The archive'}: {error.strerror}."
    return str(error)
