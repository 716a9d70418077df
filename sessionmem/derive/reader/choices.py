"""Reading a stretch: its choices, each with the passages that tell it, and its constraints and ideas."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from sessionmem.derive.dialogue import Choice, Quote, Rule, cues
from sessionmem.derive.reader import ROLES, Findings, Passage, Stretch, grouping
from sessionmem.derive.reader.grouping import Group
from sessionmem.derive.reader.network import Array, Model, chance
from sessionmem.derive.reader.sheet import Sheet
from sessionmem.derive.work import Edit
from sessionmem.text import prose

SURE = {
    "decision": 0.32,
    "constraint": 0.12,
    "idea": 0.2,
    "problem": 0.55,
    "reason": 0.52,
    "alternative": 0.3,
    "answer": 0.4,
    "context": 0.2,
}
"""The chance from which each is listed or labelled. docs/reader.md says how often it is then right."""

_FIRM = 0.3  # the share of the best statement's strength from which another can be the one that settled it
_MOST_STATED, _MOST_ALTERNATIVES = 8, 5
_SIBLING = 0.03  # the chance from which another item of the same list was an option too
_FEW_WORDS = 15  # characters
_SAME = 0.4  # the likeness from which two passages say one thing


def read(session: str, passages: list[Passage], edits: Sequence[Edit], model: Model) -> Stretch:
    """Fill in the passages' roles and groups, and find what is worth listing."""
    sheet = Sheet(passages)
    grouping.assign_roles(sheet, edits, model)
    groups = grouping.groups(sheet, model)
    listed = chance(model.odds("listing", grouping.of_groups(sheet, groups)))[:, 0].tolist() if groups else []
    for number, group in enumerate(groups):
        for row in group.rows:
            passages[row].group = number
    choices = [choice_of(sheet, group) for group, sure in zip(groups, listed, strict=True) if sure >= SURE["decision"]]
    answers = {choice.made.place for choice in choices if choice.made.place != choice.what.place}
    choices = [choice for choice in choices if choice.what.place not in answers]  # "2, since…" is no choice beside 2.
    choices += _withdrawals(sheet, {choice.ref for choice in choices if choice.rule == "withdrawal"})
    chosen = {said.place for choice in choices if choice.rule != "suggestion" for said in choice.stated[:1]}
    ideas = tuple(idea for idea in _ideas(sheet) if idea.place not in chosen)
    return Stretch(session, passages, listed, Findings(tuple(choices), _constraints(sheet), ideas))


def choice_at(sheet: Sheet, row: int, model: Model) -> Choice:
    """Any passage as the headline of a choice, which is not listed and is named for that passage."""
    choice = choice_of(sheet, grouping.around(sheet, row, model))
    is_remark = sheet.group[row] < 0 and choice.rule in ("announcement", "suggestion")
    return replace(choice, rule="remark" if is_remark else choice.rule, listed=False, name=choice.what.anchor)


def choice_of(sheet: Sheet, group: Group) -> Choice:
    rows = group.rows[:_MOST_STATED].tolist()
    rule, made = _settled(sheet, group)
    told = np.isin(sheet.row, sheet.span(rows[0]))
    reasons = _sure(np.minimum(group.tie("reason") * 2, group.tie("told")) * (sheet.row != rows[0]), SURE["reason"])
    reasons = _distinct(sheet, reasons)[:2]
    problems = _sure(group.tie("problem") * ~told * ~np.isin(sheet.row, reasons), SURE["problem"])[:1]
    others = _other_ways(sheet, group, rule)
    for row in (*reasons, *problems, *others):
        told[sheet.span(row)] = True
    context = _sure((group.tie("problem") + group.tie("reason")) * ~told, SURE["context"])
    return Choice(
        rule=rule,
        what=sheet.quote(rows[0]),
        made=made,
        stated=tuple(sheet.passages[row].quote() for row in rows),
        problem=next(map(sheet.quote, problems), None),
        reasons=tuple(
            sheet.passages[row].quote() if row in sheet.span(rows[0]) else sheet.quote(row) for row in reasons
        ),
        alternatives=tuple(others.values()),
        context=tuple(map(sheet.quote, _distinct(sheet, context)[:2])),
        idle=round(float(sheet.roles[rows[:3], ROLES.index("idle")].mean()), 1),
        deferred=made.by == "user" and rule != "veto" and bool(cues.LATER.search(made.text)),
    )


def _settled(sheet: Sheet, group: Group) -> tuple[Rule, Quote]:
    """Who settled the choice, and with which words."""
    passages, strength = sheet.passages, sheet.chance("choice")[group.rows]
    firm = np.sort(group.rows[(strength >= _FIRM * strength.max()) | (group.rows == group.rows[0])])
    own, opening = firm[sheet.is_user[firm]], passages[firm[0]].quote()
    yes, no = (group.tie(name) * sheet.is_user for name in ("yes", "no"))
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
    for passage in (passages[row] for row in firm if passages[row].place == "plan"):
        if "refused" not in passage.layout:
            return "acceptance", replace(passage.quote(), by="user")
    if is_open or all("refused" in passages[row].layout for row in firm):
        return "suggestion", opening
    if len(own):
        among_others = own[0] > firm[0] and group.tie("alternative").max() > SURE["answer"]
        return "pick" if among_others else "instruction", passages[own[0]].quote()
    return "announcement", opening


def _other_ways(sheet: Sheet, group: Group, rule: Rule) -> dict[int, Quote]:
    """By row: the other items of a list that the user picked from, and what the reader takes for a way not taken."""
    chances, rows = group.tie("alternative").copy(), group.rows[:_MOST_STATED]
    chances[rows] = np.maximum(chances[rows], sheet.chance("alternative")[rows] * 2)
    picked = [row for row in rows if sheet.label[row]][:1] if rule == "pick" else []
    for row in picked:
        siblings = (sheet.message == sheet.message[row]) & (sheet.lead == sheet.lead[row]) & (sheet.label > 0)
        passed_over = siblings & ~np.isin(sheet.label, sheet.label[rows[siblings[rows]]])
        chances[siblings] = (passed_over & (np.diff(sheet.label, prepend=0) != 0) & (chances > _SIBLING))[siblings]
    found = {}
    for row in _distinct(sheet, _sure(chances, SURE["alternative"])):
        passage = sheet.passages[row]
        if text := _way_not_taken(passage.text) or (passage.text if row not in rows else ""):
            found[row] = passage.quote(text)
    return dict(sorted(list(found.items())[:_MOST_ALTERNATIVES]))


def _way_not_taken(sentence: str) -> str:
    """Of a sentence that has both ways, "A would…, so I did B" or "B instead of A", the part with A."""
    if (turn := cues.THEREFORE.search(sentence)) and turn.start() > _FEW_WORDS:
        return sentence[: turn.start()].rstrip(" ,;—")
    if turn := cues.INSTEAD_OF.search(sentence):
        return next(iter(prose.clauses(sentence[turn.start() :])), "")
    return ""


def _withdrawals(sheet: Sheet, known: set[str]) -> Iterator[Choice]:
    """The user's orders to take something out. They end other decisions, though they may be none themselves."""
    for row in _sure(sheet.chance("undo"), SURE["answer"]):
        if (said := sheet.passages[row].quote()).ref not in known:
            known.add(said.ref)
            yield Choice(rule="withdrawal", what=sheet.quote(row), made=said, stated=(said,), listed=False)


def _constraints(sheet: Sheet) -> tuple[Quote, ...]:
    rows = _distinct(sheet, _sure(sheet.chance("constraint"), SURE["constraint"]))
    return tuple(sheet.passages[row].quote() for row in sorted(rows))


def _ideas(sheet: Sheet) -> list[Quote]:
    """At most one for each paragraph."""
    rows = [row for row in _sure(sheet.chance("idea"), SURE["idea"]) if "heading" not in sheet.passages[row].layout]
    best = {sheet.paragraph[row]: row for row in reversed(_distinct(sheet, rows))}
    return [sheet.quote(row) for row in sorted(best.values())]


def _sure(chances: Array, least: float) -> list[int]:
    """The rows that have at least this chance, the likeliest first."""
    return sorted(np.flatnonzero(chances >= least).tolist(), key=lambda row: -chances[row])


def _distinct(sheet: Sheet, rows: Sequence[int]) -> list[int]:
    """Without those that say again what an earlier one of them does in another message."""
    kept: list[int] = []
    for row in rows:
        if not any(
            sheet.message[row] != sheet.message[k] and sheet.vectors[row] @ sheet.vectors[k] > _SAME for k in kept
        ):
            kept.append(row)
    return kept
