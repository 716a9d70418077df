"""Reading one clause as an assertion about its speaker."""

import re
from functools import cache

from msgspec.structs import replace

from sessionmem.derive.facts import lexicon as lex
from sessionmem.derive.facts import patterns
from sessionmem.derive.facts.beliefs import Assertion, FactKind
from sessionmem.derive.facts.patterns import ADVERBS, CAPITAL, NAME, PLACE, Form

_CONTRACTIONS = [
    (r"’", "'"),
    (r"\bI'?m\b", "I am"),
    (r"\b(?:can'?t|cannot)\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"\b(do|does|is|are|have|must|did)n'?t\b", r"\1 not"),
    (r"'re\b", " are"),
    (r"(?:'|(?<=\bI))ve\b", " have"),
    (r"\b(I|we)'d\b", r"\1 would"),
    (r"\b(I|we)'ll\b", r"\1 will"),
    (r"\bhave got\b(?! to)", "have"),
    (r"^(my \w+)'s (?=an? |(?-i:[A-Z])|\d|allergic|on |in |called )", r"\1 is "),
]
_FILLER = r"[, ]+(?:now|nowadays|these days|instead|too|as well|though|actually|please|by the way|btw|any ?more)$"
_ALTERNATIVE = r",? (?:instead of|rather than|and not|but not|(?<=, )not|(?<=, )never) (.+)$"
_PREFERRING = (
    r"(?:(?:would )?(?:much |really )?(?:prefer|rather)|favou?r|(?:want|would like) you to(?= always| never)) (.+)"
)
_INABILITY = r"(?:eat|drink|have|take|drive|swim|digest|tolerate|lift|walk|climb|work|do|afford|spend|travel|fly|go)"
_ONCE = r"\b(?:ago|earlier|last \w+)$|\b(?:then|nothing happens)\b"
_POINTING = rf"(?:{lex.POINTING})\b"
_SPEAKING = r"(?:answer|reply|respond|write|speak|talk|explain)"
_REACHING = r"(?:contact|reach|e-?mail|text|call|phone|ring|message|notify)"


def read(words: str, corrects: bool = False, marked: bool = False) -> Assertion | None:
    """The lasting thing that a clause says about its speaker, if any. A `marked` one was asked to be kept."""
    clause = " ".join(words.split())
    for pattern, full in _CONTRACTIONS:
        clause = _compiled(pattern).sub(full, clause)
    clause = _compiled(r"\bprefer (?:it )?if you").sub("prefer you", clause)
    if _search(rf"\b(?:{lex.HEDGES}|{lex.PASSING})\b", clause):
        return None
    ended = bool(_search(r"\b(?:no longer|any ?more)\b", clause))
    lasting = bool(_search(rf"\b(?:{lex.LASTING})\b", clause))
    clause = _compiled(_FILLER).sub("", clause)
    replaces = ""
    if alternative := _search(_ALTERNATIVE, clause):
        clause, replaces = clause[: alternative.start()].rstrip(","), alternative[1]

    for pattern, whole in patterns.ELLIPSES:
        if short := _match(f"(?:{pattern})$", clause):
            clause = short.expand(whole)
    if own := _match(rf"(?:(?:my \w+ and )?I|we(?! (?:are )?all\b)) {ADVERBS}(.+)", clause):
        assertion = _predicate(_compiled("^are ").sub("am ", own[1]))
    elif role := _match(r"(?:speaking )?as (an? [^,]+)$", clause):
        assertion = None if _search(r"result|rule|test|example|reminder|matter|note|follow", clause) else _is(role[1])
    else:
        assertion = _first(patterns.INVERSIONS, clause) or _possession(clause) or _instruction(clause, lasting)
    if assertion is None and marked and len(clause.split()) > 2 and not _match(_POINTING, clause):
        assertion = Assertion(kind="fact", slot="said", value=clause)
    if assertion is None or _match(_POINTING, assertion.value) or _search(r"(?<!^)\byou(?: again)?$", clause):
        return None
    if ended and not assertion.positive:
        replaces = assertion.value
    return replace(assertion, replaces=assertion.replaces or replaces, corrects=corrects)


def _is(value: str) -> Assertion:
    return Assertion(kind="fact", slot="am", value=value)


def _first(forms: list[Form], text: str) -> Assertion | None:
    for form in forms:
        if match := _match(form.pattern, text):
            value = match[match.lastindex or 0]
            if form.slot == "prefer":
                return _preference(value, form.positive)
            kind, single = patterns.KINDS.get(form.slot, "fact"), form.slot in patterns.SINGLE
            return Assertion(kind=kind, slot=form.slot, value=value, single=single, positive=form.positive)
    return None


def _predicate(predicate: str) -> Assertion | None:
    """Read what follows "I" or "we"."""
    if change := _change(predicate):
        return change
    if dislike := _match(
        rf"(?:{lex.DISLIKING}|can not (?:stand|bear)|do not care for) (?:it (?=when))?(.+)", predicate
    ):
        return Assertion(kind="preference", slot="like", value=dislike[1], positive=False)
    if limit := _match(
        rf"(?:can not|must not|will not|refuse to|am (?:not allowed|not able|unable) to) ({_INABILITY}) (.+)", predicate
    ):
        return Assertion(kind="constraint", slot=limit[1].lower(), value=limit[2], positive=False)
    if limit := _match(
        r"(?:can only|must|have to|need to)(?: always)? ((?:avoid|stay|comply|keep|be home)\b.+)"
        r"|can (only .+)|can (not (?:drive|swim))$|(?:need|require) (.*(?:wheelchair|accessib|step-free|caption).*)",
        predicate,
    ):
        return Assertion(kind="constraint", slot="must", value=limit[limit.lastindex or 0])

    positive = True
    if negation := _match(rf"(?:do not|(am|have) (?:not|no longer)|no longer|never) {ADVERBS}(.+)", predicate):
        if (negation[1] or "").lower() == "have" or _match(r"have (?:the|my|any|much|enough) ", negation[2]):
            return None
        positive, predicate = False, f"{negation[1] or ''} {negation[2]}".strip()
    predicate = _compiled(rf"^(am|have|do) {ADVERBS}").sub(r"\1 ", predicate)
    predicate = _compiled(rf"^(?:do|tend to) (?=(?:{lex.JOINED_VERBS})\b)").sub("", predicate)
    if (preferred := _match(_PREFERRING, predicate)) and not _match(rf"to be called {CAPITAL}", preferred[1]):
        declines = _match(r"not(?: to)?(?: say| answer|$)", preferred[1])
        return None if declines else _preference(preferred[1], positive)
    if liked := _match(r"(?:like|want) ((?:my|your) (?:answers|replies|responses) .+)", predicate):
        return _preference(liked[1].partition(" ")[2], positive)
    if wanted := _match(r"(?:want|need|would like) ((?:all|every\w*) .+)", predicate):
        return _preference(wanted[1], positive) if _search(r" (?:to be|in|as|by) ", wanted[1]) else None
    if _match(r"have never (?:been|lived|worked|had|owned|eaten|flown) ", predicate):
        return Assertion(kind="fact", slot="never", value=predicate.split(" ", 3)[3])
    assertion = _listed(predicate) or _habit(predicate)
    if assertion is None or (not positive and assertion.slot == "my name"):
        return None
    avoids = not positive and assertion.slot in ("eat", "drink")
    kind: FactKind = "fact" if not positive and assertion.kind == "constraint" else assertion.kind
    return replace(assertion, positive=positive, kind="constraint" if avoids else kind)


def _listed(predicate: str) -> Assertion | None:
    assertion = _first(patterns.PREDICATES, predicate)
    name = _match(rf"am (?!(?:{lex.MOODS})\b)({NAME})(?:$|,| from | and )", predicate)
    if assertion is None and name and not name[1].isupper():
        assertion = Assertion(kind="fact", slot="my name", value=name[1], single=True)
    if assertion is None and (state := _match(patterns.STATE, predicate)):
        assertion = _is(state[1])
    if assertion is None or (assertion.slot in ("have", "did", "am") and _is_business(assertion.value)):
        return None
    return replace(assertion, is_instruction=assertion.slot == "my name" and assertion.kind == "preference")


def _habit(predicate: str) -> Assertion | None:
    """A verb in the simple present tells a habit, unless it is one of thinking or asking."""
    match = _match(
        rf"(?!(?:{lex.FLEETING_VERBS}|{lex.IRREGULAR_PAST}|\w+[^e]ed|\w{{3,}}ly|not)\b)([a-z]+) (.+)", predicate
    )
    if predicate.lower() in ("smoke", "drive", "drink", "swim", "cook"):
        return Assertion(kind="fact", slot=predicate.lower(), value=predicate)
    if match is None or _is_business(match[2]) or _search(_ONCE, predicate):
        return None
    verb = match[1].lower()
    return Assertion(kind="fact", slot=verb, value=match[2], single=verb == "drive" and bool(_match("an? ", match[2])))


def _change(predicate: str) -> Assertion | None:
    """A switch from one thing to another, or the end of something."""
    switching = rf"(?:have )?{ADVERBS}(?:switched|changed|migrated|upgraded)"
    if attribute := _match(rf"{switching} ((?:my|our) .+?) (?:from .+ )?to (.+)", predicate):
        return _possession(f"{attribute[1]} is {attribute[2]}")
    if switch := _match(rf"{switching}(?: over)?(?: from (.+?))? to (.+?)(?: from (.+))?$", predicate):
        assertion = _preference(switch[2], True)
        return replace(
            assertion, kind="fact", slot=assertion.slot if assertion.single else "use", replaces=switch[1] or switch[3]
        )
    ending = rf"(?:have )?{ADVERBS}(?:quit|sold|stopped(?= \w+ing)|gave up|given up|left(?= {CAPITAL}| my job))"
    if end := _match(rf"{ending} (?:(?:using|eating|drinking|taking|playing|my|our|the) )?{PLACE}", predicate):
        return Assertion(kind="fact", slot="ended", value=end[1], positive=False, replaces=end[1])
    return None


def _preference(value: str, positive: bool, kind: FactKind = "preference") -> Assertion:
    """A preference among exclusive choices holds one value for each occasion that it names."""
    replaces = ""
    rival = _match(r"(.+?) (?:over|than) (.+)", value) or _match(
        r"(?!to )(\S+(?: \S+)?) to (?!be )(\S+(?: \S+)?)$", value
    )
    if rival:
        value, replaces = rival.groups()
    if refusal := _match(r"(?:you |that you )?(?:not to|not|never|do not|did not) (.+)", value):
        value, positive = refusal[1], False
    occasion = _search(r" (?:for|when|during|on|at) (?!me\b|(?:my |the )?(?:phone|e-?mail|contact))(.+)$", value)
    family = lex.choice(value[: occasion.start()] if occasion else value)
    assertion = Assertion(kind=kind, slot="prefer", value=value, positive=positive, replaces=replaces)
    if not family:
        return assertion
    names_occasion = occasion and family not in ("seat", "cabin", "theme", "indent")
    slot = f"prefer {family} {occasion[1].lower()}" if occasion and names_occasion else f"prefer {family}"
    return replace(assertion, slot=slot, single=True, is_instruction=family in lex.MANNERS)


def _possession(clause: str) -> Assertion | None:
    """Read "my X is Y", and what is said of family, pets and team."""
    if kin := _match(rf"(?:my|our) ((?:[\w-]+ )?(?:{lex.KIN}))(?:,? {NAME},?)? {ADVERBS}([a-z]+) (.+)", clause):
        verb = {"is": "am", "are": "am", "has": "have", "does": "do"}.get(kin[2].lower(), kin[2].removesuffix("s"))
        assertion = _predicate(f"{verb} {kin[3]}")
        if assertion and assertion.slot != "my name":
            return replace(assertion, slot=f"{kin[1].lower()}: {assertion.slot}", is_instruction=False)
    match = _match(rf"(?:my|our) (?:new |current )?((?:[\w'-]+ ){{0,3}}?[\w'-]+) (?:is|are) {ADVERBS}(.+)", clause)
    if match is None:
        return None
    noun, value = match[1].lower().replace("favorite", "favourite").replace("colour", "color"), match[2]
    if named := _match(r"(?:called|named) (.+)", value):
        noun, value = f"{noun}'s name", named[1]
    preferred = bool(_match(r"favourite|preferred|go-to|usual|default", noun))
    attribute = bool(_search(rf"\b(?:{lex.ATTRIBUTES})$", noun))
    if _is_business(noun) and not _search(r"\b(?:zip|post|postal) code$", noun):
        return None
    if not preferred and (_match(rf"(?:{lex.FAULTS})\b", value) or not (attribute or _is_definite(value))):
        return None
    if _match(r"preferred (?:contact|way|method|channel)", noun):
        return _preference(value, True)
    noun = _compiled(r"(?<=email) address|(?<=phone) number|^(?:full|first) (?=name)|(?<=time) (?=zone)").sub("", noun)
    kind: FactKind = "preference" if preferred else "constraint" if _search("budget|limit|allergy", noun) else "fact"
    single = preferred or (attribute and noun != "allergy" and (_is_definite(value) or not _search(lex.KIN, noun)))
    return Assertion(kind=kind, slot=f"my {noun}", value=value, single=single)


def _instruction(clause: str, lasting: bool) -> Assertion | None:
    """An order to the assistant that outlasts the request: marked as lasting, or about how to address the user."""
    opening = (
        r"(?:(?:please|just|only|always|from now on|going forward|in (?:the )?future|by default|you (?:can|should|must)"
        r"|make sure (?:to|you)|remember to|(?:if|when|whenever|every time|each time) [^,]+,),? )*"
    )
    match = _match(rf"{opening}(?P<no>(?:never|do not(?: ever)?|stop|no more) )?(?P<order>.+)", clause)
    if match is None:
        return None
    order, positive = match["order"], not match["no"]
    name = _match(rf"(?:call me|address me as|refer to me as) (?!back|later|again|asap)[\"“']?({NAME}|\w+$)", order)
    if name and not lex.choice(name[1]):
        return Assertion(
            kind="preference", slot="my name", value=name[1], single=True, positive=positive, is_instruction=True
        )
    reaching = _match(rf"{_REACHING}(?:ing)? me\b(?! (?:the|a|an|it|that|this|back|when|once)\b)", order)
    manner = (
        _match(rf"{_SPEAKING} (?:to me |only )*in (?:{lex.TONGUES})\b", order)
        or _match(r"(?:keep|make) (?:your |the |all )*(?:answers|replies|responses|explanations|things) ", order)
        or (_match(r"use \w+(?: units)?$", order) and lex.choice(order) == "units")
    )
    ending = "" if positive else "(?:ing)?"
    verb = _match(
        rf"(?:{_SPEAKING}|{_REACHING}|{lex.ORDERS}){ending}\b(?! up| \w{{2,}}ed\b(?!-)| afraid| me (?:smile|feel))",
        order,
    )
    is_ban = not positive and not _search(r"\b(?:it|this|that|these|those|them|the|yet)\b", order)
    is_order = (
        (lasting or is_ban)
        and (verb or (is_ban and _match("no more", match["no"])))
        and not _search(r"\bif you\b|\bwhen you can\b", order)
    )
    if not (reaching or manner or is_order) or (positive and _search(r"\bagain\b", order)):
        return None
    if reaching and not (lasting or not positive or _search(r"\b(?:by|via|through|only|reach me on)\b", clause)):
        return None
    order = _compiled(r"^(?:contact|reach) me |,? (?:from now on|going forward|in (?:the )?future)").sub("", order)
    return replace(_preference(order, positive, "preference" if positive else "constraint"), is_instruction=True)


def _is_business(words: str) -> bool:
    """Whether the words' first noun phrase is about the matter in hand."""
    phrase = _compiled(r" (?:in|on|at|for|with|about|of|to|that|who|and) ").split(words)[0]
    return bool(_search(rf"\b(?:{lex.BUSINESS}|this|that|these|it)$|\b(?:this|these|your?)\b", phrase))


def _is_definite(value: str) -> bool:
    """Whether a value names, counts or classifies, where an adjective would only describe a moment."""
    return bool(
        _match(rf"{CAPITAL}|\W?\d|an? (?!bit|little|mess|nightmare|disaster)|(?:in|on) (?:{CAPITAL}|\d)", value)
    )


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return _compiled(pattern).match(text)


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return _compiled(pattern).search(text)
