"""What a task's problem was: the request that opened its work, the rules that came with it, and the diagnosis."""

import re
from collections.abc import Sequence

from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.experience import Citation, wording
from sessionmem.derive.experience.approaches import changes, commits
from sessionmem.derive.experience.rounds import Round, is_focused
from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.work import Error, between, is_test, topic_of
from sessionmem.derive.work.errors import known_message
from sessionmem.text import prose

LONGEST = 400
FEWEST_TERMS = 3  # words that a request or an error needs to say what it is about
_MOST_ANSWERS = 3  # messages of the user between a request and its work
_TYPED = 500  # characters: a longer message may hold pasted text
_SHORT_RULE = 14  # words
_URGING = prose.topic("next now step thing else need rest going through recommended")
_POINTERS = re.compile(r"^/[\w:-]+|https?://\S+")  # A slash command or a link does not say what is wanted.
_WRAPPER = re.compile(r"\s*<system[_-]")
_CAUSE = re.compile(r"(?i)\b(?:cause[sd]?|because|why|bug|(?:issue|problem) is|missing)\b|原因|問題|问题")
_WHY = re.compile(r"\b(?:why|wrong|how come|any idea|por qu[eé]|pourquoi|warum|wieso)\b|为什么|なぜ", re.IGNORECASE)


def request(task: Task, first: Round, symptoms: Sequence[Error]) -> tuple[Quote | None, bool]:
    """The request behind the work that began with the `first` round, and whether it is sure to state the problem.

    That is the last request before a failure that the work cleared, or else the user's last message. From an answer,
    or an idea that was tried in vain, it is the request before, if only talk lies between.
    """
    asked = {quote.event: quote for quote in _requests(task, first.start)}
    said, tried = task.prompts(first.start), first.failed and first.error is not None
    shown = [quote for quote in asked.values() if symptoms and quote.event < symptoms[0].event]
    if shown and not (task.interjects(shown[-1]) or _answers(task, shown[-1].event)):
        return shown[-1], len(_named(shown[-1].text)) >= FEWEST_TERMS or _shared(task, shown[-1]) > 0
    if not (said and asked):
        return None, False
    last = asked.get(said[-1].id)
    answers = not last or _answers(task, last.event)
    if answers or (tried and prose.length(said[-1].text) <= wording.BRIEF_ANSWER):
        earlier = (asked[event.id] for event in said[-2 : -2 - _MOST_ANSWERS : -1] if event.id in asked)
        before = next((quote for quote in earlier if not _answers(task, quote.event)), None)
        talk = before and not between(task.work.deliveries, (before.event, 0), (said[-1].id, 0))
        if before and talk and not _only_asks(before.text) and (_shared(task, before) > 1 or tried or symptoms):
            return before, len(_named(before.text)) >= FEWEST_TERMS
    if not last or task.fills_form(last.event):
        return asked[max(asked)], False
    edits, named = changes(task.edits), len(_named(last.text))
    if (first.failed or symptoms) and named >= FEWEST_TERMS and not (answers or task.interjects(last)):
        return last, True
    enough = FEWEST_TERMS if answers else 1 if len(edits) == 1 and is_focused(edits) else 2
    return last, named > 1 and _shared(task, last) >= enough


def _answers(task: Task, event: int) -> bool:
    """Whether the user's message leans on what the agent asked or offered, and so states no problem of its own."""
    picks = (one.made.event for one in task.dialogue.decisions if one.rule in ("pick", "acceptance"))
    text = task.prompts(event + 1)[-1].text
    offer = next(reversed(task.said("assistant", before=event)), None)
    replies = (
        offer
        and prose.length(text) <= wording.BRIEF_ANSWER
        and (event in picks or offer.text.rstrip().endswith(("?", "？")))
    )
    leans = offer and (cues.AGREE.opens(phrasing.after_filler(text)) or not _named(text))
    return bool(task.fills_form(event) or replies or leans)


def _named(text: str) -> frozenset[str]:
    """The words with which a request says what is wanted."""
    return phrasing.substance(cues.WRAP_UP.without(_POINTERS.sub(" ", text))) - _URGING - wording.PROGRESS


def _shared(task: Task, request: Quote) -> int:
    """How many of those words the work holds: its commits, how the agent summed it up, and the lines it changed."""
    edits = changes(task.edits)
    told = [one.passage for one in commits(task, edits)]
    closing = [] if _only_asks(request.text) else task.said("assistant", edits[-1].event)[-1:]  # It may only answer.
    told += [one for event in closing for one in wording.content(event)[:2]]
    return len(_named(request.text) & (prose.topic(" ".join(told)) | topic_of(edits)))


def _requests(task: Task, before: int) -> list[Quote]:
    """The requests, and the error of each message that is only a pasted log."""
    found = {quote.event: quote for quote in task.quotes(task.dialogue.requests, before=before)}
    for event in task.said("user", before=before):
        pasted = event.id not in found and any(map(phrasing.is_machine_line, event.text.splitlines()))
        if pasted and (error := known_message(phrasing.unwrapped(event.text))):
            found[event.id] = Quote(event.ref, error, "user", event.id)
    return [found[number] for number in sorted(found)]


def _only_asks(text: str) -> bool:
    """Whether a request wants to be told something, and reports no trouble."""
    return all(map(phrasing.is_question, prose.sentences(text))) and not _WHY.search(text)


def rules_of(task: Task, request: Quote) -> list[str]:
    """The request's constraints. The reader takes too much for one, so each must also be worded as a rule."""
    event = task.derived.event(request.ref)
    if event is None or len(event.text) > _TYPED:
        return []
    found = (quote.text for quote in task.quotes(task.dialogue.constraints) if quote.ref == request.ref)
    return [rule for rule in found if _is_rule(rule) and not request.text.startswith(rule)]


def _is_rule(text: str) -> bool:
    opens = any(cues.RULE.opens(phrasing.after_filler(clause)) for clause in prose.clauses(text))
    return opens or bool(cues.RULE.search(text) and (cues.NEGATION.search(text) or prose.length(text) <= _SHORT_RULE))


def problem(task: Task, request: Quote, rules: Sequence[str], *, sure: bool) -> Citation | None:
    """The request without its rules, if it is `sure`. Else the subject of the one commit that took the whole change.

    The first line of a pasted review names no problem, nor does a front end's wrapper.
    """
    event = task.derived.event(request.ref)
    typed = phrasing.unwrapped(event.text) if event else ""
    if sure and not (phrasing.is_review(typed) or _WRAPPER.match(typed)) and not request.text.startswith("/compact"):
        text = " ".join(one for one in prose.sentences(request.text) if one not in rules) or request.text
        return Citation(request.ref, prose.tidy(text, LONGEST))
    edits = changes(task.edits)
    subjects = commits(task, edits)
    whole = subjects and all(edit.committed_in == subjects[0].ref and not is_test(edit.path) for edit in edits)
    return subjects[0] if whole and len(prose.topic(subjects[0].passage) & topic_of(edits)) > 1 else _proposal(task)


def _proposal(task: Task) -> Citation | None:
    """The one thing that the agent proposed, where the user only told it to go ahead."""
    answer = next(reversed(task.said("user", before=task.edits[0].event)), None)
    offer = next(reversed(task.said("assistant", before=answer.id)), None) if answer else None
    if not (answer and offer) or phrasing.substance(answer.text) or len(said := wording.content(offer)) != 1:
        return None
    return Citation(offer.ref, said[0]) if len(prose.topic(said[0]) & topic_of(task.edits)) > 1 else None


def diagnosis(task: Task, request: Quote, start: int, quoted: Sequence[Citation]) -> Citation | None:
    """What the agent last found out before it changed code, if that names both the problem and the change."""
    edits = changes(task.edits)
    asked, written = prose.topic(request.text), topic_of(edits)
    for event in task.said("assistant", request.event, max(start, edits[0].event))[:-3:-1]:
        said = wording.content(event)[:FEWEST_TERMS]
        found = [s for s in said if not (wording.intends(s) or any(s.rstrip(":.") in q.passage for q in quoted))]
        words = prose.topic(text := wording.joined(found))
        explains = (task.is_repair or _CAUSE.search(text)) and not cues.REFERS_BACK.opens(text)
        if explains and words & asked and words & written and len(words & (asked | written)) >= FEWEST_TERMS:
            return Citation(event.ref, text)
    return None
