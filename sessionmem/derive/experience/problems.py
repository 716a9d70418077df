"""What a task's problem was: the request that its work answers, the rules that came with it, and the diagnosis."""

import re
from collections.abc import Sequence

from sessionmem.derive.dialogue import Quote, cues, phrasing
from sessionmem.derive.experience import Attempt, Citation, wording
from sessionmem.derive.experience.approaches import PICKS, commits
from sessionmem.derive.experience.rounds import Round, is_focused
from sessionmem.derive.experience.tasks import Task
from sessionmem.derive.work import is_prose, is_test, topic_of
from sessionmem.derive.work.errors import known_message
from sessionmem.text import prose

LONGEST = 400
FEWEST_TERMS = 3  # words that a request or an error needs to say what it is about
_RECENT = 4  # messages of the user. An older request may have been settled without an edit of this session
_TYPED = 500  # characters: a longer message may hold pasted text
_SHORT_RULE = 14  # words
_URGING = prose.topic("next now step thing else need rest going through recommended")
_POINTERS = re.compile(r"^/[\w:-]+|https?://\S+")  # A slash command or a link does not say what is wanted.
_WHY = re.compile(r"\b(?:why|wrong|how come|any idea|por qu[eé]|pourquoi|warum|wieso)\b|为什么|なぜ", re.IGNORECASE)


def request(task: Task, first: Round) -> Quote | None:
    """Of the requests before the first change, the earliest that is about the work which followed."""
    asked = _requests(task, first.start)
    earlier = [error.event for error in task.errors if error.event < first.start and error.resolved_by]
    if asked and earlier:  # The problem was shown to exist, so what came after that was an idea for a fix.
        asked = [quote for quote in asked if quote.event < earlier[-1]] or asked
    if not task.is_repair and (said := task.said("user", before=first.start)[-_RECENT:]):
        asked = [quote for quote in asked if quote.event >= said[0].id] or asked[-1:]
    if len(asked) < 2:
        return next(iter(asked), None)
    last = phrasing.substance(asked[-1].text)
    if not task.is_repair and len(last & topic_of(task.edits)) >= max(2, min(len(last) / 2, FEWEST_TERMS)):
        return asked[-1]  # It spells out the change, so what came before may be about something else.
    replies = " ".join(event.text[:600] for event in task.said("assistant", asked[-1].event))
    about = prose.topic(" ".join([replies, *(error.message for error in task.errors)])) | topic_of(task.edits)
    picks = {choice.ref for choice in task.dialogue.decisions if choice.rule in PICKS and not choice.deferred}
    shared = [len(phrasing.substance(quote.text) & about) * (quote.ref not in picks) for quote in asked]
    if max(shared) < 2:
        return next((quote for quote in reversed(asked) if quote.ref not in picks), asked[0])
    ranked = list(zip(asked, shared, strict=True))
    stated = [(quote, count) for quote, count in ranked if not _only_asks(quote.text)]
    best = max((count for _, count in stated), default=0)
    if earlier:  # Where an error was seen, a plain question counts only if it fits better than every statement.
        ranked = [pair for pair in ranked if pair[1] > best or pair in stated]
    elif best >= FEWEST_TERMS:
        ranked = stated
    return next(quote for quote, count in ranked if 2 * count >= max(count for _, count in ranked))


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


def problem(
    task: Task, request: Quote, rules: Sequence[str], attempts: Sequence[Attempt], *, shown: bool
) -> Citation | None:
    """The request without its rules, if the work is about it or a failure has `shown` it. Else the commit's subject.

    What comes before a change is often no problem: "what's next", a go-ahead, or a remark on something else.
    """
    subjects = commits(task, task.edits)
    told = " ".join([*(one.passage for one in subjects), *(one.approach for one in attempts)])
    changes = [edit for edit in task.edits if not (is_test(edit.path) or is_prose(edit.path))]
    written = topic_of(changes or task.edits)
    about = prose.topic(told) | (written if is_focused(changes) else frozenset())
    text = " ".join(one for one in prose.sentences(request.text) if one not in rules) or request.text
    event = task.derived.event(request.ref)
    if (
        event and event.kind == "user" and phrasing.is_review(phrasing.unwrapped(event.text))
    ):  # Its first line names no problem.
        points = ((one, prose.topic(one)) for one in prose.sentences(event.text))
        text, words = max(points, key=lambda point: len(point[1] & prose.topic(told)), default=("", frozenset()))
        text = text if len((words - wording.PROGRESS) & prose.topic(told)) >= FEWEST_TERMS else ""
    named = phrasing.substance(cues.WRAP_UP.without(_POINTERS.sub(" ", text))) - _URGING
    shown = shown and not task.interjects(request)
    answers = any(cue.opens(text) for cue in (cues.AGREE, cues.FILLER, cues.REFUSE))
    enough = 1 if len(changes) == 1 and is_focused(changes) and not answers else min(2, len(named) / 2)
    if not named or text.startswith("/compact") or not (shown or len((named - wording.PROGRESS) & about) >= enough):
        fitting = len(subjects) == 1 and changes and len(prose.topic(subjects[0].passage) & written) > 1
        return subjects[0] if fitting else _proposal(task, written)
    text = prose.tidy(text, LONGEST)
    return Citation(request.ref, f"{text} ({subjects[0].passage})" if subjects and len(named) < FEWEST_TERMS else text)


def _proposal(task: Task, written: frozenset[str]) -> Citation | None:
    """What the agent had briefly proposed, where the user only told it to go ahead."""
    answer = next(reversed(task.said("user", before=task.edits[0].event)), None)
    offer = next(reversed(task.said("assistant", before=answer.id)), None) if answer else None
    if not (answer and offer) or phrasing.substance(answer.text) or len(said := wording.content(offer)) != 1:
        return None
    return Citation(offer.ref, said[0]) if len(prose.topic(said[0]) & written) > 1 else None


def diagnosis(task: Task, first: Round, request: Quote, quoted: Sequence[Citation]) -> Citation | None:
    """What the agent found out about the problem before it changed anything."""
    about = prose.topic(request.text) | topic_of(first.edits)
    found = [
        gist for event in task.said("assistant", request.event, first.start) if (gist := wording.gist(event, quoted))
    ]
    best = max(reversed(found), key=lambda gist: len(prose.topic(gist.passage) & about), default=None)
    return best if best and prose.length(best.passage) >= 8 and len(prose.topic(best.passage) & about) > 1 else None
