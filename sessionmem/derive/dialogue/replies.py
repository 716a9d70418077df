"""The choices that a user makes by answering: a pick, an acceptance, an instruction, a veto or a withdrawal."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from sessionmem.derive.dialogue import Choice, Offer, Quote, cues, offers, phrasing, picks
from sessionmem.derive.dialogue.announcements import rationale
from sessionmem.derive.dialogue.turns import Turn, quote
from sessionmem.model import StoredEvent
from sessionmem.text import prose

_FORM_TOOLS = ("AskUserQuestion", "request_user_input")
_READ_SENTENCES = 8
_LONGEST_IDEA = 80  # words
_OFFER_LASTS = 4  # turns
_BRIEF = 15
_TERSE = 4


def offered(turn: Turn, answer: Turn | None) -> list[Offer]:
    """What the turn's last message offered, and what the answer picked."""
    if not (reply := turn.reply):
        return []
    picked = {pick.menu: pick.chosen[0] for pick in _picks(answer, turn)} if answer else {}
    menus = dict.fromkeys([*(menu for menu in offers.menus(reply.text) if menu.explicit), *picked])
    return [Offer(tuple(quote(reply, item) for item in menu.items), picked.get(menu)) for menu in menus]


def chosen(turn: Turn, before: Turn | None) -> list[Choice]:
    """The choices in the user's message that opens the turn. `before` is the turn that it answers."""
    user, said = turn.request, turn.said
    if not user or not said:
        return []
    reply = before.reply if before else None
    taken = _picks(turn, before) if before else []
    found = [_picked(pick, user, reply) for pick in taken if reply]
    rest = [s for s in prose.sentences(said)[:_READ_SENTENCES] if all(s != pick.sentence for pick in taken)]
    found += [_withdrawn(user, said, sentence) for sentence in rest if _withdraws(sentence)][:1]
    if not found and before and (veto := _vetoed(user, said, before)):
        found.append(veto)
        rest = rest[1:]
    if not taken and not phrasing.is_pasted(user.text):
        found += [_instructed(user, s) for s in rest if _instructs(s) and not _withdraws(s)][:2]
    if not found and before and (acceptance := _accepted(user, turn, before)):
        found.append(acceptance)
    return [replace(choice, deferred=_put_off(choice, turn, alone=len(found) == 1)) for choice in found]


def retried(turn: Turn, earlier: Sequence[Turn]) -> Choice | None:
    """The user's return to an earlier offer: for another of its options, or for one after asking about them."""
    if not turn.request or not 0 < prose.length(turn.said) <= _BRIEF:
        return None
    for offering, answering in reversed(list(pairwise(earlier[-_OFFER_LASTS:]))):
        if offering.reply and (taken := _picks(answering, offering)):
            again = picks.second_try(turn.said, taken[0])
            return _picked(again, turn.request, offering.reply) if again else None
        if offering.reply and not answering.edits and prose.length(turn.said) <= _TERSE:
            labelled = [m for m in offers.menus(offering.reply.text) if m.explicit and (m.lettered or m.numbered)]
            if late := picks.picks(turn.said, labelled):
                return _picked(late[0], turn.request, offering.reply)
    return None


def suggested(turn: Turn) -> Quote | None:
    """The idea that the user floated, if the agent only talked about it."""
    if not turn.request or turn.edits or not turn.reply or prose.length(turn.said) > _LONGEST_IDEA:
        return None
    said, answer = prose.sentences(turn.said), prose.sentences(turn.reply.text)
    idea = next((sentence for sentence in said if _floats(sentence)), None)
    if idea is None and 0 < len(said) <= 2 and 0 < len(answer) <= _TERSE and not any(map(_asks_for_facts, said)):
        # Whatever its words, it was an idea if the answer only tells what it would bring and cost.
        weighs = any(cue.search(" ".join(answer[:2])) for cue in (cues.HYPOTHETICAL, cues.COSTS))
        offers_more = any(menu.explicit for menu in offers.menus(turn.reply.text)) or cues.PROPOSE.search(
            turn.reply.text
        )
        idea = turn.said if weighs and not offers_more and len(turn.events) <= _TERSE else None
    return quote(turn.request, idea) if idea else None


def declined(turn: Turn, idea: Quote) -> Choice | None:
    """The agent's refusal of the user's idea."""
    said = prose.sentences(turn.reply.text) if turn.reply else ()
    place = next((place for place, sentence in enumerate(said[:3]) if cues.DECLINE.search(sentence)), None)
    if place is None or not turn.reply:
        return None
    why = rationale(said[place]).reason or (prose.in_full(said, place + 1) if said[place + 1 :] else "")
    made, reason = quote(turn.reply, said[place]), quote(turn.reply, why) if why else None
    return Choice(rule="veto", what=idea, made=made, reason=reason)


def forms(event: StoredEvent) -> Iterator[tuple[Offer, Choice | None]]:
    """The questions of a multiple-choice tool, each with the user's answer."""
    if event.kind != "tool" or event.name not in _FORM_TOOLS:
        return
    try:
        questions: Any = json.loads(event.call.partition(" ")[2])["questions"]
        asked = [[(str(o["label"]), str(o.get("description", ""))) for o in q["options"]] for q in questions]
    except (ValueError, KeyError, TypeError, AttributeError):
        return
    for options in asked:
        quotes = tuple(quote(event, f"{label}: {about}" if about else label) for label, about in options)
        place = next((n for n, (label, _) in enumerate(options) if f'"{label}"' in event.output), None)
        if place is None:
            yield Offer(quotes), None
        else:
            made, others = Quote(event.ref, options[place][0], "user", event.id), quotes[:place] + quotes[place + 1 :]
            yield Offer(quotes, place), Choice(rule="pick", what=quotes[place], made=made, alternatives=others)


def _picks(turn: Turn, before: Turn) -> list[picks.Pick]:
    """What the user's words pick; failing that, and if the agent was waiting for an answer, what the work shows."""
    if not before.reply or not (said := turn.said):
        return []
    menus, start = offers.menus(before.reply.text), phrasing.after_filler(said)
    if found := picks.picks(said, menus):
        return found
    if prose.length(said) > 2 * _BRIEF or cues.NEW_TOPIC.opens(start) or cues.REFUSE.opens(start):
        return []
    first = prose.sentences(said)[:1]
    terse = any(prose.length(s) <= _TERSE and not phrasing.is_question(s) for s in first)
    waiting = not (before.edits and phrasing.reports_success(before.reply.text))
    agrees = not start or cues.AGREE.opens(start)
    any_list = terse and waiting and not agrees and not any(menu.lettered for menu in menus)
    listed = [menu._replace(explicit=True) for menu in menus if menu.explicit or any_list]
    if agrees and (advised := picks.recommended(before.reply.text, said, listed)):
        return [advised]
    if agrees and cues.RECOMMEND.search(" ".join(prose.sentences(before.reply.text)[-1:])):
        return []  # A yes takes the closing advice, whichever option the work resembles.
    implied = offers.weighed(before.reply.text, said) if waiting and not agrees else None
    possible = [*filter(None, [implied]), *listed]
    if implied and not any(map(phrasing.is_question, first)):
        named = [n for n, item in enumerate(implied.items) if phrasing.subject(item) & phrasing.subject(said)]
        if len(named) == 1 and not listed:
            return [picks.Pick(implied, (named[0],), first[0])]
    if terse and (found := picks.picks(said, listed) or picks.picks(said, possible)):
        return found[:1]
    shown = picks.shown_by(turn.work, said, possible) if turn.edits else None
    return [shown] if shown else []


def _put_off(choice: Choice, turn: Turn, *, alone: bool) -> bool:
    """Whether the user said "not now". A mere "later" may be about something else, if work follows."""
    if choice.rule == "veto":
        return False
    if alone and not turn.edits and not phrasing.is_document(turn.said):
        return bool(cues.LATER.search(turn.said))
    later = cues.LATER.search(choice.made.text)
    return later is not None and (not alone or bool(cues.NEGATION.search(later[0])))


def _asks_for_facts(sentence: str) -> bool:
    return bool(cues.WH_WORD.opens(phrasing.after_filler(sentence)) or cues.AGREE.opens(sentence))


def _floats(sentence: str) -> bool:
    start = phrasing.after_filler(sentence)
    return bool(cues.IDEA.opens(start) or (cues.IDEA.search(start) and phrasing.is_question(sentence)))


def _picked(pick: picks.Pick, user: StoredEvent, reply: StoredEvent) -> Choice:
    items = pick.menu.items
    what = " + ".join(prose.tidy(items[place], prose.LONGEST_QUOTE // len(pick.chosen)) for place in pick.chosen)
    why = rationale(pick.sentence).reason or _aside(pick.sentence, what)
    return Choice(
        rule="pick",
        what=quote(reply, what),
        made=quote(user, pick.sentence),
        reason=quote(user, why) if why else None,
        alternatives=tuple(quote(reply, item) for place, item in enumerate(items) if place not in pick.chosen),
    )


def _aside(sentence: str, about: str) -> str:
    """What follows a terse answer is its reason: "3, no guessing"."""
    rest = [c for c in prose.clauses(sentence)[1:] if not cues.LATER.search(c) and not cues.FILLER.opens(c)]
    news = phrasing.substance(" ".join(rest)) - prose.topic(about)
    short = prose.length(prose.clauses(sentence)[0]) <= 4
    return sentence[sentence.index(rest[0]) :] if rest and short and news and prose.length(rest[0]) > 1 else ""


def _withdraws(sentence: str) -> bool:
    undo = cues.UNDO.search(sentence)
    if not undo or prose.length(sentence[: undo.start()]) > 6 or cues.NEGATION.search(sentence[: undo.start()][-12:]):
        return False
    return not phrasing.is_question(sentence) or _floats(sentence)


def _withdrawn(user: StoredEvent, message: str, sentence: str) -> Choice:
    clauses = prose.clauses(sentence)
    why = rationale(sentence).reason or (clauses[-1] if len(clauses) > 1 and not cues.UNDO.search(clauses[-1]) else "")
    said = quote(user, sentence if len(prose.topic(cues.UNDO.without(sentence))) > 1 else message)
    return Choice(rule="withdrawal", what=said, made=said, reason=quote(user, why) if why else None)


def _instructs(sentence: str) -> bool:
    if not cues.CHOOSE.search(phrasing.after_filler(sentence)) or len(phrasing.substance(sentence)) < 2:
        return False
    return not phrasing.is_question(sentence)


def _instructed(user: StoredEvent, sentence: str) -> Choice:
    said, why = quote(user, sentence), rationale(sentence)
    return Choice(
        rule="instruction",
        what=said,
        made=said,
        reason=quote(user, why.reason) if why.reason else None,
        alternatives=tuple(quote(user, text) for text in why.alternatives),
    )


def _proposal(reply: StoredEvent | None, answer: str) -> Quote | None:
    """The sentence of the reply that proposes something: the nearest to the answer's words, else the last."""
    said = prose.sentences(reply.text) if reply else ()
    proposals = [
        prose.in_full(said, place)
        for place, sentence in enumerate(said)
        if cues.PROPOSE.search(sentence) or (place == len(said) - 1 and phrasing.is_question(sentence))
    ]
    proposals = [text for text in proposals if len(prose.topic(cues.HOLLOW.without(text))) > 1]
    if not reply or not proposals:
        return None
    wanted = phrasing.substance(answer)
    return quote(reply, max(reversed(proposals), key=lambda text: len(prose.topic(text) & wanted)))


def _vetoed(user: StoredEvent, said: str, before: Turn) -> Choice | None:
    """The user's refusal of an idea that was proposed and not built. Refusing what was built is a correction."""
    first, *more = prose.sentences(said) or ("",)
    start = phrasing.after_filler(first)
    refusal = cues.REFUSE.opens(start)
    floated = suggested(before)
    refuses = refusal or (floated and cues.REFUSE.search(" ".join(said.split()[:_BRIEF])))
    if not refuses or cues.CORRECT.search(first) or cues.LATER.opens(start) or phrasing.is_question(first):
        return None
    if not (idea := floated or _proposal(before.reply, said)) or cues.WRAP_UP.search(idea.text):
        return None
    why = start[refusal.end() :].lstrip(" ,.:;!—-") if refusal and prose.length(refusal[0]) == 1 else first
    reason = quote(user, why) if len(prose.topic(cues.REFUSE.without(why)) - prose.topic(idea.text)) > 1 else None
    if not reason and floated and before.reply:  # The user was persuaded by the answer.
        drawback = next((s for s in prose.sentences(before.reply.text) if cues.DRAWBACK.search(s)), None)
        reason = quote(before.reply, drawback) if drawback else None
    reason = reason or (quote(user, more[0]) if more else None)
    return Choice(rule="veto", what=idea, made=quote(user, first), reason=reason)


def _accepted(user: StoredEvent, turn: Turn, before: Turn) -> Choice | None:
    """The user's yes to a proposal. A bare "ok", or a word or two, counts if the agent then starts on the work."""
    said = turn.said
    start = phrasing.after_filler(said)
    brief = prose.length(said) <= (_BRIEF if said.lower().startswith("ok") else 2)
    starts_work = turn.edits and not before.edits and brief
    if not (cues.AGREE.opens(start) or starts_work) or cues.WRAP_UP.opens(start):
        return None
    idea = suggested(before)
    if idea and declined(before, idea) and not turn.edits:
        return None  # The user agrees with the refusal.
    what = _proposal(before.reply, said) or idea
    if not what or (cues.WRAP_UP.search(what.text) and prose.length(what.text) < 2 * _BRIEF):
        return None
    first = quote(user, prose.sentences(said)[0])
    ordered = prose.clauses(first.text)[1:2]
    if any(map(cues.ORDER.opens, ordered)) and len(phrasing.substance(said) - prose.topic(what.text)) >= 3:
        return _instructed(user, first.text)  # "Yes, add timings to the hook" says more than the proposal did.
    around = prose.sentences(before.reply.text) if before.reply else ()
    place = around.index(what.text) if what.text in around else None
    why = rationale(what.text, () if place is None else around[max(place - 1, 0) : place + 2])
    return Choice(
        rule="acceptance",
        what=what,
        made=first,
        reason=replace(what, text=why.reason) if why.reason else None,
        alternatives=tuple(replace(what, text=text) for text in why.alternatives),
    )
