"""The inbox of ideas."""

from sessionmem.answers.ideas import STATES, check_state
from sessionmem.derive import grouped
from sessionmem.errors import UsageError
from sessionmem.web.pages.session import startable
from sessionmem.web.visit import Reply, Visit

_ROWS = 100  # on a page


def ideas(visit: Visit) -> Reply:
    filters, page = visit.texts("project", "producer", "since", "until", "topic"), max(visit.number("page", 1), 1)
    state, leads = visit.text("state") or "open", bool(visit.text("leads"))
    check_state(state)
    found = visit.archive.review(of="idea", state="any", leads=leads, **filters)
    states = grouped((one.idea for one in found.candidates if one.idea), lambda idea: idea.state)
    listed = next((own for name, own in states.items() if name == state), [])
    projects = grouped(listed[(page - 1) * _ROWS : page * _ROWS], lambda idea: idea.project)
    return visit.page(
        "ideas.html",
        found,
        known=visit.archive.sessions(0),
        filters=filters,
        state=state,
        leads=leads,
        totals=dict.fromkeys(STATES, 0) | {name: len(own) for name, own in states.items()},
        groups={name: grouped(own, lambda idea: idea.topic) for name, own in projects.items()},
        page=page,
        pages=-(-len(listed) // _ROWS),
    )


def idea(visit: Visit) -> Reply:
    """Its evidence, and the commands that pick it up. They are only shown: pages run no programs."""
    found = visit.archive.review(visit.name)
    if not (own := found.candidates[0].idea):
        raise UsageError(f"{visit.name!r} is no idea. The inbox lists them.")
    ways = {agent.title: visit.command("resume", own.id, "--in", name) for name, agent in startable().items()}
    return visit.page("idea.html", found, idea=own, ways=ways)


def mark(visit: Visit) -> Reply:
    found = visit.archive.review(visit.name, mark=visit.text("state") or "")
    return visit.page("marked.html", found, idea=found.candidates[0].idea)
