"""The inbox of ideas in the terminal, for `review`."""

from collections.abc import Sequence
from itertools import groupby

from sessionmem.answers.ideas import Idea
from sessionmem.terminal import Printer, age, clip, count, folder_name

_STYLES = {"open": "dim", "done": "green", "dismissed": "yellow"}


def print_inbox(out: Printer, ideas: Sequence[Idea]) -> None:
    for project, own in groupby(ideas, key=lambda idea: idea.project):
        out.line((folder_name(project or "") or project or "No project", "bold"))
        for topic, same in groupby(own, key=lambda idea: idea.topic):
            out.line("  ", (clip(topic or "Notes", out.width - 2), "cyan"))
            for idea in same:
                marks = [f"{idea.count} times"] * (idea.count > 1) + ["lead"] * idea.lead + [_state(idea)]
                facts = " · ".join(filter(None, (idea.id, age(idea.raised), *marks)))
                out.wrap(clip(idea.text, 300), (f"  {facts}", _STYLES[idea.state]), lead="    • ")
        out.line()


def print_idea(out: Printer, idea: Idea) -> None:
    facts = (idea.project, idea.topic and clip(idea.topic, 60), age(idea.raised))
    out.wrap((idea.id, "cyan"), ("  " + " · ".join(filter(None, facts)), "dim"))
    out.wrap(idea.text, style="bold")
    spread = f", {idea.count} times in {count(len(idea.sessions), 'session')}" if idea.count > 1 else ""
    out.wrap((_state(idea) or "open", _STYLES[idea.state]), (f" · {idea.origin}{spread}", "dim"))
    for label, events in (("Raised", idea.evidence), ("Done", idea.closing_evidence)):
        for event in events:
            lead = (f"  {label:<7}{event.ref} ", "dim")
            out.wrap(((event.time or "")[:10], "dim"), " ", clip(event.text, 400), lead=lead)


def _state(idea: Idea) -> str:
    return {"work": "done by later work", "user": f"{idea.state}, as you said", None: ""}[idea.closed_by]
