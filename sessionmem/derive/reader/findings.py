"""Reading a stretch for what is worth listing: its choices, constraints and ideas."""

import re
from collections.abc import Iterator, Sequence

from sessionmem.derive.dialogue import Choice, Quote, cues, phrasing
from sessionmem.derive.reader import Findings, Passage, Stretch, grouping
from sessionmem.derive.reader.choices import SURE, choice_of, likeliest
from sessionmem.derive.reader.network import Model, chance, quietly
from sessionmem.derive.reader.sheet import Sheet
from sessionmem.derive.work import Edit

_PASTED_ERROR = re.compile(r"(?i)\w*(?:error|fatal|warning):")
_SHORT = 8  # passages in a message


@quietly
def read(session: str, passages: list[Passage], edits: Sequence[Edit], model: Model) -> Stretch:
    """Fill in the passages' roles and groups, and find what is worth listing."""
    sheet = Sheet(passages)
    grouping.assign_roles(sheet, edits, model)
    groups = grouping.groups(sheet, model)
    listed = chance(model.odds("listing", grouping.of_groups(sheet, groups)))[:, 0].tolist() if groups else []
    for number, group in enumerate(groups):
        for row in group.rows:
            passages[row].group = sheet.group[row] = number
    choices = [choice_of(sheet, group) for group, sure in zip(groups, listed, strict=True) if sure >= SURE["decision"]]
    answers = {choice.made.place for choice in choices if choice.made.place != choice.what.place}
    choices = [choice for choice in choices if choice.what.place not in answers]  # "2, since…" is no choice beside 2.
    choices += _withdrawals(sheet, {choice.ref for choice in choices if choice.rule == "withdrawal"})
    chosen = {said.place for choice in choices if choice.rule != "suggestion" for said in choice.stated[:1]}
    ideas = tuple(idea for idea in _ideas(sheet) if idea.place not in chosen)
    return Stretch(session, passages, listed, Findings(tuple(choices), _constraints(sheet), ideas))


def _withdrawals(sheet: Sheet, known: set[str]) -> Iterator[Choice]:
    """The user's orders to take something out. They end other decisions, though they may be none themselves."""
    for row in likeliest(sheet.chance("undo"), SURE["answer"]):
        if (said := sheet.passages[row].quote()).ref not in known:
            known.add(said.ref)
            yield Choice(rule="withdrawal", what=sheet.quote(row), made=said, stated=(said,), listed=False)


def _constraints(sheet: Sheet) -> tuple[Quote, ...]:
    chances = sheet.chance("constraint") * sheet.is_user
    rows = (row for row in likeliest(chances, SURE["worded rule"]) if _is_rule(sheet, row, chances[row]))
    return tuple(sheet.passages[row].quote() for row in sorted(sheet.distinct(rows)))


def _is_rule(sheet: Sheet, row: int, sure: float) -> bool:
    """A short message that is worded as a rule needs little else. Real sessions have too few rules to teach that."""
    passage = sheet.passages[row]
    if "quoted" in passage.layout or phrasing.is_question(passage.text) or _PASTED_ERROR.match(passage.text):
        return False
    is_short = sheet.last[row] - sheet.first[row] < _SHORT
    return bool(sure >= SURE["constraint"] or (is_short and cues.RULE.search(passage.text)))


def _ideas(sheet: Sheet) -> list[Quote]:
    """At most one for each paragraph."""
    rows = [row for row in likeliest(sheet.chance("idea"), SURE["idea"]) if "heading" not in sheet.passages[row].layout]
    best = {sheet.paragraph[row]: row for row in reversed(sheet.distinct(rows))}
    return [sheet.quote(row) for row in sorted(best.values())]
