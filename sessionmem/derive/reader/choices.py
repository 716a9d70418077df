"""A group of passages as a choice: who settled it, its problem and reasons, and the ways not taken."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from sessionmem.derive.dialogue import Choice, Quote, Rule, cues
from sessionmem.derive.reader import PLACES, ROLES, grouping
from sessionmem.derive.reader.grouping import Group
from sessionmem.derive.reader.network import Array, Model
from sessionmem.derive.reader.sheet import Sheet
from sessionmem.text import prose

SURE = {
    "decision": 0.32,
    "constraint": 0.3,
    "worded rule": 0.05,
    "idea": 0.2,
    "problem": 0.55,
    "reason": 0.52,
    "alternative": 0.3,
    "answer": 0.4,
    "context": 0.3,
}
"""The chance from which each is listed or labelled. docs/reader.md says how often it is then right."""

_FIRM = 0.3  # the share of the best statement's strength from which another can be the one that settled it
_MOST_STATED, _MOST_ALTERNATIVES = 8, 5
_FAINT = 0.03  # the chance that is enough where the structure of a list says the rest
_NAMED = 0.4  # what it adds to the chance of a yes that it names the item
_RAISED, _DECLINED = -1.5, -2.0  # the log odds of `open` and `declined` from which a choice may be a refusal
_FEW_WORDS = 15  # characters


def choice_at(sheet: Sheet, row: int, model: Model) -> Choice:
    """Any passage as the headline of a choice, which is not listed and is named for that passage."""
    choice = choice_of(sheet, grouping.around(sheet, row, model))
    is_remark = sheet.group[row] < 0 and choice.rule in ("announcement", "suggestion")
    return replace(choice, rule="remark" if is_remark else choice.rule, listed=False, name=choice.what.anchor)


def choice_of(sheet: Sheet, group: Group) -> Choice:
    rows = group.rows[:_MOST_STATED].tolist()
    rule, made = _settled(sheet, group)
    shown = sheet.span(rows[0])
    told = np.isin(sheet.row, shown)
    reasons = likeliest(np.minimum(group.tie("reason") * 2, group.tie("told")) * (sheet.row != rows[0]), SURE["reason"])
    reasons = sheet.distinct(reasons)[:2]
    problems = likeliest(group.tie("problem") * ~told * ~np.isin(sheet.row, reasons), SURE["problem"])[:1]
    others = _other_ways(sheet, group, _picked(sheet, group, made) if rule == "pick" else [])
    for row in (*reasons, *problems, *others):
        told[sheet.span(row)] = True
    context = likeliest((group.tie("problem") + group.tie("reason")) * ~told, SURE["context"])
    mean = np.average(sheet.roles[group.rows], axis=0, weights=sheet.chance("choice")[group.rows] + 1e-6)
    refuses = mean[ROLES.index("open")] > _RAISED and mean[ROLES.index("declined")] > _DECLINED
    return Choice(
        rule=rule,
        what=sheet.quote(rows[0]),
        made=made,
        stated=tuple(sheet.passages[row].quote() for row in rows),
        problem=next(map(sheet.quote, problems), None),
        reasons=(
            *_because(sheet, rows[0]),
            *(sheet.passages[row].quote() if row in shown else sheet.quote(row) for row in reasons),
        ),
        alternatives=tuple(others.values()),
        context=tuple(map(sheet.quote, sheet.distinct(context)[:2])),
        idle=round(float(sheet.roles[rows[:3], ROLES.index("idle")].mean()), 1),
        declined=round(float(sheet.roles[rows[:3], ROLES.index("declined")].mean()), 1),
        refuses=bool(refuses) and rule in ("announcement", "suggestion", "instruction"),
        deferred=made.by == "user" and rule != "veto" and bool(cues.LATER.search(made.text)),
    )


def _settled(sheet: Sheet, group: Group) -> tuple[Rule, Quote]:
    """Who settled the choice, and with which words."""
    passages, strength = sheet.passages, sheet.chance("choice")[group.rows]
    firm = np.sort(group.rows[(strength >= _FIRM * strength.max()) | (group.rows == group.rows[0])])
    given = firm[[{"quoted", "refused"}.isdisjoint(passages[row].layout) for row in firm]]  # not pasted or turned away
    own, opening = given[sheet.is_user[given]], passages[firm[0]].quote()
    yes, no = (group.tie(name) * sheet.is_user for name in ("yes", "no"))
    for item in firm[sheet.label[firm] > 0]:  # An answer that names the item by its place needs little else.
        answer = sheet.following[item]
        yes[answer] += (
            _NAMED * sheet.names(np.array([answer]), np.array([item]))[0] * (sheet.chance("yes")[answer] > 0.15)
        )
    is_open = np.average(sheet.chance("open")[group.rows], weights=strength + 1e-6) > 0.5
    for row in own[sheet.chance("undo")[own] > SURE["answer"]]:
        return "withdrawal", passages[row].quote()
    no[own] = np.maximum(no[own], sheet.chance("no")[own] * is_open)
    if no.max() > max(SURE["answer"], yes.max()):
        return "veto", passages[no.argmax()].quote()
    for passage in (passages[row] for row in firm if "taken" in passages[row].layout):
        return "pick", replace(passage.quote(), by="user")
    if yes.max() > SURE["answer"]:
        among_others = sheet.naming[yes.argmax()].any() or group.tie("alternative").max() > SURE["answer"]
        return "pick" if among_others else "acceptance", passages[yes.argmax()].quote()
    for passage in (passages[row] for row in given if passages[row].place == "plan"):
        return "acceptance", replace(passage.quote(), by="user")
    if is_open or not len(given):
        return "suggestion", opening
    if len(own):
        among_others = own[0] > firm[0] and group.tie("alternative").max() > SURE["answer"]
        return "pick" if among_others else "instruction", passages[own[0]].quote()
    return "announcement", opening


def _picked(sheet: Sheet, group: Group, answer: Quote) -> list[int]:
    """The rows of the list items that the user took: those named in the answer, or else one that states the choice."""
    row = next(row for row, passage in enumerate(sheet.passages) if (passage.event, passage.number) == answer.place)
    named = sheet.names(np.full(sheet.size, row), sheet.row) & (sheet.message == sheet.message[row] - 1)
    stating = [row for row in sorted(group.rows[:_MOST_STATED].tolist()) if sheet.label[row]][:1]
    items = np.flatnonzero(named).tolist()
    return [row for row in items if sheet.lead[row] == sheet.lead[[*stating, items[-1]][0]]] or stating


def _other_ways(sheet: Sheet, group: Group, picked: Sequence[int]) -> dict[int, Quote]:
    """By row: the other items of a list that the user picked from, and what the reader takes for a way not taken."""
    chances, rows = group.tie("alternative").copy(), group.rows[:_MOST_STATED]
    chances[rows] = np.maximum(chances[rows], sheet.chance("alternative")[rows] * 2)
    if sheet.is_user[rows[0]] and cues.INSTEAD_OF.search(sheet.passages[rows[0]].text):
        chances[rows[0]] = 1
    in_forms = sheet.place == PLACES.index("form")
    picked = rows[:1].tolist() if in_forms[rows[0]] and picked else picked
    chances[in_forms & ~np.isin(sheet.lead, sheet.lead[list(picked)])] = 0  # These answer another question.
    for row in picked[:1]:
        siblings = (sheet.message == sheet.message[row]) & (sheet.lead == sheet.lead[row]) & (sheet.label > 0)
        passed_over = ~np.isin(sheet.label, sheet.label[[*picked, *rows[siblings[rows]]]])
        chances[siblings] = (passed_over & (np.diff(sheet.label, prepend=0) != 0) & (chances > _FAINT))[siblings]
    found = {}
    for row in sheet.distinct(likeliest(chances, SURE["alternative"])):
        passage = sheet.passages[row]
        if text := _way_not_taken(passage.text) if row in rows else passage.text:
            found[row] = passage.quote(text)
    return dict(sorted(list(found.items())[:_MOST_ALTERNATIVES]))


def _because(sheet: Sheet, row: int) -> Iterator[Quote]:
    """The clause in which a headline gives its own reason."""
    for passage in (sheet.passages[other] for other in sheet.span(row)):
        if turn := cues.BECAUSE.search(passage.text):
            yield passage.quote(passage.text[turn.start() :])
            return


def _way_not_taken(sentence: str) -> str:
    """Of a sentence that has both ways, "A would…, so I did B" or "B instead of A", the part with A."""
    if (turn := cues.THEREFORE.search(sentence)) and turn.start() > _FEW_WORDS:
        return sentence[: turn.start()].rstrip(" ,;—")
    if turn := cues.INSTEAD_OF.search(sentence):
        return next(iter(prose.clauses(sentence[turn.start() :])), "")
    return ""


def likeliest(chances: Array, least: float) -> list[int]:
    """The rows that have at least this chance, the likeliest first."""
    return sorted(np.flatnonzero(chances >= least).tolist(), key=lambda row: -chances[row])
