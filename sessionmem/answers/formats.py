"""A trace as a Markdown decision record, a Mermaid chart or an HTML page; a graph as Mermaid or GraphML."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sessionmem.answers.graph import Graph
from sessionmem.answers.trace.story import FACTS, PARTS, PullRequest, Role, Step, Trace
from sessionmem.terminal import clip, folder_name, harmless, when

if TYPE_CHECKING:
    from sessionmem.answers.html import Row

LABELS: dict[Role, str] = {
    "problem": "Problem",
    "earlier": "Replaces",
    "attempt": "Failed",
    "alternative": "Not chosen",
    "choice": "Chosen",
    "answer": "Said",
    "reason": "Because",
    "edit": "Changed",
    "check": "Checked",
    "claim": "Only claimed",
    "commit": "Committed",
    "later": "Later",
    "request": "Asked",
    "opened": "Opened",
    "review": "Review",
    "ci": "CI",
    "merge": "Merge",
    "seen": "Last seen",
}
_SECTIONS: dict[str, tuple[Role, ...]] = {
    "Context": ("problem", "earlier"),
    "What did not work": ("attempt",),
    "Alternatives": ("alternative",),
    "Decision": ("choice", "answer"),
    "Reason": ("reason",),
    "Implementation": FACTS,
    "What happened later": ("later",),
}
NOT_SEEN = "not seen"
_CHART_LABEL = 70
_MARKDOWN = re.compile(r"(`[^`]+`)|([\\`*_\[\]<>|&~])")


def label(trace: Trace, step: Step) -> str:
    """What a line of the story is called. An idea that nobody took up was not chosen, and a guess is no claim."""
    if step.role == "choice" and trace.decision and not trace.pull_request:
        if trace.loose or trace.decision.rule == "remark":
            return "Best match"
        if trace.decision.state == "mentioned":
            return "Turned down" if trace.decision.rule == "veto" else "Discussed"
    return LABELS[step.role]


def pull_heading(pull: PullRequest) -> tuple[str, str]:
    """A pull request's name, and its state in words."""
    name = f"{folder_name(pull.project) if pull.repository == pull.project else pull.repository}#{pull.number}"
    return name, {"seen": "state not seen", "open": "open when last seen"}.get(pull.state, pull.state)


def pull_lines(trace: Trace) -> list[tuple[str, Step | None]]:
    """A pull request's story by label, with None in the place of each part that is not seen."""
    lines: list[tuple[Role, Step | None]] = [(step.role, step) for step in trace.story]
    lines += [(role, None) for role in trace.pull_request.not_seen] if trace.pull_request else []
    order = [PARTS[0], "answer", *PARTS[1:], "seen"]
    return [(LABELS[role], step) for role, step in sorted(lines, key=lambda line: order.index(line[0]))]


def caution(trace: Trace) -> str:
    """What to say above a loose answer."""
    lacking = f" It says nothing of: {', '.join(trace.unmatched)}." if trace.unmatched else ""
    return f"A loose match: this may not be the decision that you mean.{lacking}" if trace.loose else ""


def markdown(trace: Trace) -> str:
    """A decision record. Transcript text in it cannot become a link, an image or HTML."""
    if pull := trace.pull_request:
        name, state = pull_heading(pull)
        lines = [f"# {escaped(' '.join([name, pull.title or '']))}", "", f"- Status: {state}"]
        for lead, step in pull_lines(trace):
            lines.append(f"- {lead}: " + (f"{escaped(step.text)} (`{step.event.ref}`)" if step else NOT_SEEN))
        return "\n".join([*lines, ""])
    decision = trace.decision
    if decision is None:
        leads = [f"- {escaped(lead.text)} (`{lead.ref}`)" for lead in trace.leads]
        lines = [f"# {escaped(trace.target)}", "", "The archive holds no such decision."]
        return "\n".join([*lines, *(["", "## Leads", "", *leads] if leads else []), ""])
    lines = [
        f"# {escaped(decision.title.text if decision.title else clip(decision.summary, 100))}",
        "",
        *(line for lead in (caution(trace), trace.answer) if lead for line in (escaped(lead), "")),
        f"- Status: {decision.state}, {decision.standing}",
        f"- Date: {when(decision.time)}",
        f"- Note: {escaped(decision.pin.credit)}" if decision.pin else f"- Decided by: the {decision.by}",
        *([f"- Title: written by {escaped(decision.title.model)}"] if decision.title else []),
        f"- Source: decision `{decision.id}`" + f" in session {escaped(decision.session)}" * bool(decision.session),
    ]
    for heading, roles in _SECTIONS.items():
        if steps := [step for step in trace.story if step.role in roles]:
            lines += ["", f"## {heading}", ""]
            lines += [
                f"- {label(trace, step) + ': ' if len(roles) > 1 else ''}{escaped(step.text)} (`{step.event.ref}`)"
                for step in steps
            ]
    if trace.repository:
        lines += ["", "## In the repository today", "", escaped(trace.repository.summary)]
    return "\n".join([*lines, ""])


def escaped(text: str) -> str:
    return _MARKDOWN.sub(lambda match: match[1] or "\\" + match[2], " ".join(harmless(text).split()))


def story_mermaid(trace: Trace) -> str:
    """The story as a flow chart: one line through it, with the ways not taken beside the choice."""
    names = [f"n{number}" for number in range(len(trace.story))]
    texts = [f"{label(trace, step)}: {clip(step.text, _CHART_LABEL)} ({step.event.ref})" for step in trace.story]
    lines = [f'{name}["{_chart_text(text)}"]' for name, text in zip(names, texts, strict=True)]
    lines += _arrows(trace.story, names)
    return _chart(lines or ['n0["not found"]'])


def _arrows(story: Sequence[Step], names: Sequence[str]) -> Iterator[str]:
    previous = None
    choice = next((name for step, name in zip(story, names, strict=True) if step.role == "choice"), "")
    for step, name in zip(story, names, strict=True):
        if step.role in ("alternative", "earlier"):
            yield f"{choice} -.->|{'chosen over' if step.role == 'alternative' else 'replaces'}| {name}"
        else:
            if previous:
                yield f"{previous} --> {name}"
            previous = name


def graph_mermaid(graph: Graph) -> str:
    names = {node.id: f"n{number}" for number, node in enumerate(graph.nodes)}
    lines = [f'{names[n.id]}["{_chart_text(f"{n.kind}: {clip(n.label, _CHART_LABEL)}")}"]' for n in graph.nodes]
    lines += [f"{names[e.source]} -->|{e.kind.replace('_', ' ')}| {names[e.target]}" for e in graph.edges]
    return _chart(lines)


def _chart(lines: Sequence[str]) -> str:
    return "flowchart TD\n" + "".join(f"    {line}\n" for line in lines)


def _chart_text(text: str) -> str:
    return re.sub(r"[\"#<>&`%\\]", lambda match: f"#{ord(match[0])};", text)


def graphml(graph: Graph) -> str:
    import networkx

    drawn: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    for node in graph.nodes:
        values = {field: getattr(node, field) for field in ("kind", "label", "session", "time", "ref", "state")}
        drawn.add_node(_xml(node.id), **{field: _xml(value) for field, value in values.items() if value})
    for number, edge in enumerate(graph.edges):
        values = {"kind": edge.kind, "time": edge.time or "", "evidence": " ".join(edge.evidence)}
        drawn.add_edge(_xml(edge.source), _xml(edge.target), key=f"e{number}", **values)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + "\n".join(networkx.generate_graphml(drawn)) + "\n"


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", harmless(text))


def rows(trace: Trace) -> "list[Row]":
    """The story's lines, as a page shows them."""
    from sessionmem.answers.html import Row

    def row(lead: str, step: Step) -> Row:
        if step.role == "answer":
            lead = "User said" if step.event.kind == "user" else "Agent said"
        tone = "accent" if step.role == "choice" else {True: "good", False: "bad", None: ""}[step.ok]
        return Row(lead, step.text, [step.event], tone, step.role in FACTS)

    lines = pull_lines(trace) if trace.pull_request else [(label(trace, step), step) for step in trace.story]
    return [row(lead, step) if step else Row(lead, NOT_SEEN) for lead, step in lines]


def page(trace: Trace) -> str:
    """A self-contained HTML page."""
    from sessionmem.answers import html

    steps = rows(trace)
    if pull := trace.pull_request:
        name, state = pull_heading(pull)
        return html.story_page(name, steps, subtitle=pull.title or "", badges=[state])
    steps[:0] = [html.Row(name, text) for name, text in (("Caution", caution(trace)), ("Answer", trace.answer)) if text]
    steps += [html.Row("Lead", lead.text, [lead]) for lead in trace.leads]
    steps += [html.Row("In the repository today", trace.repository.summary)] if trace.repository else []
    decision = trace.decision
    if decision is None:
        return html.story_page(
            trace.target, steps, subtitle="The archive holds no such decision.", badges=["not found"]
        )
    if decision.title:
        steps.insert(0, html.Row("Title", f"{decision.title.text} (written by {decision.title.model})"))
    facts = (
        decision.pin and decision.pin.credit,
        when(decision.time),
        decision.session and f"session {decision.session}",
    )
    subtitle = " · ".join(fact for fact in facts if fact)
    return html.story_page(trace.target, steps, subtitle=subtitle, badges=[decision.state, decision.standing])
