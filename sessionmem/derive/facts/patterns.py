"""The ways in which English states something lasting. Contractions are already spelt out, and case is ignored."""

from typing import NamedTuple

from sessionmem.derive.facts import lexicon as lex
from sessionmem.derive.facts.beliefs import FactKind

ADVERBS = rf"(?:(?:{lex.ADVERBS}) )*"
CAPITAL = r"(?-i:[A-ZÀ-ÞĀ-Ž])"
NAME = rf"(?:(?:Dr|Mr|Mrs|Ms|Prof)\.? )?{CAPITAL}[\w'-]+(?: {CAPITAL}[\w'-]+){{0,2}}"
PLACE = r"(.+?)(?= with | since | for | last | and | because | (?:a|two|three|\d+) \w+ ago| in (?:\d|[A-Z])|$)"
_NATIONALITY = rf"(?-i:[A-Z])\w{{3,}}(?:ian|ican|ese|ish)|{lex.TONGUES}|swiss|irish|kenyan|chilean|cuban"
_SPAN = r"\b(?:years?|months?|decades?|since|all my life)\b"
_BE = r"(?:is|are)"


class Form(NamedTuple):
    """The pattern's group is the value."""

    pattern: str
    slot: str
    positive: bool = True


# The kind of each slot that holds no plain fact, and the slots that hold one value at a time.
KINDS: dict[str, FactKind] = {
    **dict.fromkeys(("like", "my name"), "preference"),
    **dict.fromkeys(("allergy", "diet", "my budget", "available", "must", "avoid"), "constraint"),
}
SINGLE = ("home", "origin", "employer", "role", "age", "my timezone", "my name", "diet", "my budget")


# What follows "I" or "we". The first that matches counts.
PREDICATES = [
    Form(rf"(?:live|reside|am (?:based|living|located)) (?:in|at|near|outside|out of) {PLACE}", "home"),
    Form(rf"(?:have )?(?:moved|relocated) (?:back |house )?(?:from .+? )?to {PLACE}", "home"),
    Form(rf"have (?:lived|been living) in {PLACE}", "home"),
    Form(r"(?:am|come) from (.+)", "origin"),
    Form(r"was (?:born|raised) (.+)", "born"),
    Form(rf"(?:work|am working|started working) (?:at|for) (?:(.+?)(?= as |,)|{PLACE})", "employer"),
    Form(r"(?:started|got|have|took) an? (?:new )?job (?:at|with) (.+)", "employer"),
    Form(r"(?:work|am working) as (.+)", "role"),
    Form(r"(?:am|turned) (\d\d?)(?: years old|$|,| and | last )", "age"),
    Form(r"am (?:in|on) (?:the )?(.+ time(?: ?zone)?|(?-i:UTC\S*|GMT\S*|[A-Z]{1,3}T))$", "my timezone"),
    Form(r"(?:go by|am called|(?:would )?(?:prefer|like) to be called) (.+)", "my name"),
    Form(r"am allergic to (.+)", "allergy"),
    Form(r"have an? (?:severe |serious |mild )?(.+?) (?:allergy|intolerance)", "allergy"),
    Form(rf"(?:am|went|have gone|have been|became|eat) (?:an? |doing |on )?(?:strict )?({lex.DIETS})\b", "diet"),
    Form(r"have an? (?:\w+ )?budget of (.+)", "my budget"),
    Form(rf"am (?:an? )?(?:(?:big|huge) )?(?:{lex.FONDNESS}) (.+)", "like"),
    Form(rf"(?:{lex.LIKING}|have (?:always )?(?:loved|liked|enjoyed)) (?:it (?=when))?(.+)", "like"),
    Form(r"(?:was|have been|got) diagnosed with (.+)", "have"),
    Form(r"am ((?:un)?(?:available|free|reachable) (?:on|after|before|between|from|in) .+)", "available"),
    Form(r"get ((?:\w*sick|migraines|anxious|nervous|cold|dizzy|panic attacks)\b.*)", "am"),
    Form(rf"am ((?:{lex.TRAITS}|{_NATIONALITY})\b.*)", "am"),
    Form(rf"am ((?:{lex.PURSUITS}) .+|(?:moving|relocating) to .+)", "am"),
    Form(r"am ((?:an?|the|more of an?) (?!bit|little|lot|tad|mess|idiot|one\b|same).+)", "am"),
    Form(rf"have ((?:been|had|\w+ed) .*{_SPAN}.*)", "am"),
    Form(rf"(?:have )?((?:{lex.MILESTONES})\b(?! to\b| over\b|(?<=joined)$|(?<=started)$).*)", "did"),
    Form(rf"(?:have|own) (?!to |been |had |no |not |never |\w+ed\b|(?:{lex.IRREGULAR_PAST})\b)(.+)", "have"),
]
# Any other "I am X", unless X is a mood, a whereabouts or something under way.
STATE = rf"am (?!(?:{lex.MOODS}|{lex.WHEREABOUTS}|an?|\w+(?:in|ing|ed|ly|ier)|{lex.IRREGULAR_PAST})\b)(\w.+)"

# Whole clauses whose subject is not the speaker.
INVERSIONS = [
    Form(rf"(.+?) {_BE} my (?:all-time |absolute )?(?:favou?rite|go-to|passion|thing|preference)", "like"),
    Form(
        rf"(.+?) {_BE} (?:not (?:really )?(?:for me|my (?:thing|style|cup of tea))|a no(?:-go)? for me)$",
        "like",
        positive=False,
    ),
    Form(rf"(.+?) (?:works?|{_BE}) (?:best|better|easiest) for (?:me|us)$", "prefer"),
    Form(rf"(.+?) (?:suits? me|matters? (?:a lot |most )?to me|{_BE} important to me)", "prefer"),
    Form(r"it(?:'s| is) (?:\w+ )?important (?:to|for) me (?:that|to) (.+)", "prefer"),
    Form(r"the best (?:way|time) to (?:reach|contact|get hold of) me is (.+)", "prefer"),
    Form(rf"(.+?) {_BE} (?:a must|a deal-?breaker|off[- ]limits|non-negotiable|out of the question)(?!-)", "must"),
    Form(
        r"(.+?) (?:makes? me (?:sick|ill|anxious|nauseous)|gives? me (?:an? )?(?:migraine|hives|rash|headache))",
        "avoid",
    ),
    Form(r"no (.+?) for (?:me|us),? (?:ever|at all)", "avoid"),
    Form(r"((?:all|every\w*) (?:of )?(?:my|our|we|I) .*\b(?:must|ha(?:s|ve) to|needs? to|should) .+)", "must"),
    Form(r"(?:our|my) (?:\w+ ){1,2}(?:requires|forbids|prohibits|does not allow|only allows) (.+)", "must"),
    Form(rf"(\w+ {_BE} (?:not )?my (?:first|second|native|main|primary|home) \w+)$", "am"),
    Form(
        r"(?:my|our) ((?:flat|house|home|apartment|office|building|garden|kitchen|car) (?:has|does not have) .+)",
        "have",
    ),
]

# A clause that leaves out "I" or "I am", and the whole clause.
ELLIPSES = [
    (rf"((?:{lex.TRAITS})) here", r"I am \1"),
    (
        r"(?!new|same|right|over|not|nothing|look|click|help|problem|still|back|error|order)"
        r"((?:[\w-]+ ){0,2}\w*(?:er|or|ist|ent|ian|nurse|mum|mom|dad)(?: of \w+)?) here",
        r"I am a \1",
    ),
    (r"been (.+)", r"I have been \1"),
    (r"got ((?:two|three|four|five|\d) .+)", r"I have \1"),
    (r"((?:big |huge |not a )?fan of .+|(?:allergic to|based in) .+)", r"I am \1"),
    (r"((?:just |recently )?moved to .+|(?:prefer|love|hate|can not stand) (?!(?:is|the|his|to)\b).+)", r"I \1"),
    (rf"(?:the name's|name's|this is(?= {NAME} (?:from|at|here|speaking)\b)) ({NAME}).*", r"my name is \1"),
    (r"(?:can|could|would|will) you (?:please )?((?:always|never|stop) .+)", r"\1"),
]
