"""Making up labelled exchanges from the forms in training/facts/forms, whose README has their format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from sessionmem.derive.facts import AKIN
from training.facts.exchanges import KINDS, Block, Mark, Turn

FOLDER = Path(__file__).with_name("forms")

_SIGNS = {"change": ">", "add": "~", "again": "=", "same": "="}
_YOU = {"I'm ": ("you're ", "Are you "), "I ": ("you ", "Do you ", "Do you "), "my ": ("your ",)}
_SELF = re.compile("|".join(_YOU))
_MATTERS = 4  # of one person
_ENGLISH = 0.7


@dataclass(eq=False)
class Matter:
    heading: list[str]
    forms: dict[str, list[str]] = field(default_factory=dict)


class Inventor:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._lists: dict[str, list[str]] = {}
        self._matters = {path.stem: list(self._load(path)) for path in sorted(FOLDER.glob("*.txt"))}
        self._wrappers = {matter.heading[0]: matter.forms for matter in self._matters.pop("wrappers")}

    def block(self) -> Block:
        """One person, who comes back to some of their matters."""
        others = [language for language, matters in self._matters.items() if language != "en" for _ in matters]
        language = "en" if self._random.random() < _ENGLISH else self._random.choice(others)
        matters = self._matters[language]
        chosen = self._random.sample(matters, _MATTERS)
        akin = [one for one in matters if one not in chosen and one.heading[0] in AKIN[chosen[0].heading[0]]]
        stories = [list(self._story(matter, language)) for matter in (*chosen, *self._random.sample(akin, bool(akin)))]
        stories += [[self._junk(matters[-1], language)] for _ in range(3 * (language == "en"))]
        order = [story for story in stories for _ in story]
        self._random.shuffle(order)
        return Block(language, [story.pop(0) for story in order])

    def _load(self, path: Path) -> Iterator[Matter]:
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("# "):
                yield (matter := Matter(line[2:].split(" ", 3)))
            elif listed := re.fullmatch(r"(\w+) = (.+)", line):
                self._lists[listed[1]] = listed[2].split(", ")
            elif line:
                role, _, forms = line.partition(": ")
                matter.forms[role] = forms.split(" | ")

    def _story(self, matter: Matter, language: str) -> Iterator[Turn]:
        choice, forms = self._random.choice, matter.forms
        old, new = self.filled(matter.heading[3]), self.filled(matter.heading[3])
        opening = choice(forms["answer" if "answer" in forms and self._random.random() < 0.2 else "say"])
        if language == "en" and self._random.random() < 0.12 and (told := _SELF.match(plain := self._plain(matter))):
            claim = choice(_YOU[told[0]]) + plain[told.end() :]
            opening = choice(self._wrappers[language]["answer" if claim[0] == "y" else "ask"]).replace("X", claim)
        first = self._turn(matter, opening, old, old, {})
        yield first
        if self._random.random() < 0.8:
            yield self._junk(matter, language)
        is_single = matter.heading[2] == "one"
        role = choice(["change", "change", "change", "again", "say", "say" if is_single else "add", "same", ""])
        if not role or old == new or "$" not in opening:
            return
        beside = [form for form in forms["say"] if "$" not in form]
        if is_single and beside and role == "say" and self._random.random() < 0.4:
            role, form = "add", choice(beside)
        elif role in forms and role != "say" and self._random.random() < 0.7:
            form = choice(forms[role])
        elif role == "change" and not is_single:
            return
        else:
            plain = opening if _SIGNS.get(role) == "=" and not is_single else self._plain(matter)
            if not _is_plain(plain):
                return
            form = choice(self._wrappers[language].get(role, ["X"])).replace("X", plain)
        sign = _SIGNS.get(role, ">" if is_single else "~")
        yield self._turn(matter, form, old if sign == "=" else new, old, {first.marks[0]: sign})

    def _junk(self, matter: Matter, language: str) -> Turn:
        forms = [*matter.forms.get("junk", ()), *matter.forms.get("refuse", ())]
        if forms and self._random.random() < 0.8:
            form = self._random.choice(
                matter.forms["refuse"] if "refuse" in matter.forms and self._random.random() < 0.3 else forms
            )
        else:
            one, other = self._plain(matter), self._plain(matter)
            wrapper = self._random.choice(self._wrappers[language]["junk"])
            form = re.sub(r"X|Y(?![a-z])", lambda match: one if match[0] == "X" else other, wrapper)
        value = self.filled(matter.heading[3])
        turn = self._turn(matter, form, value, value, {})
        return Turn(turn.text, [], turn.assistant)

    def _plain(self, matter: Matter) -> str:
        plain = [form for form in matter.forms["say"] if _is_plain(form)]
        return self._random.choice([form for form in plain if "$" in form] or plain)

    def _turn(self, matter: Matter, form: str, new: str, old: str, links: dict[Mark, str]) -> Turn:
        form = re.sub(r"\$(?!#)|(?<!0)%", lambda match: "\1" if match[0] == "$" else "\2", form)
        text = re.sub(" +", " ", self.filled(form).replace("\1", new).replace("\2", old))
        assistant, _, text = text.replace("\\n", "\n").replace("\\", "/").rpartition(" => ")
        before, words, after = re.split("[{}]", text) if "{" in text else ("", text.strip(), "")
        subject, kind = matter.heading[:2]
        words = words.rstrip()
        mark = Mark(len(before), len(before) + len(words), words, KINDS[kind[0]], "!" in kind, subject, links)
        mark.single = matter.heading[2] == "one" and ("\1" in form or "\2" in form)
        return Turn(before + words + after, [mark], assistant)

    def filled(self, form: str) -> str:
        def pick(match: re.Match[str]) -> str:
            return self._random.choice(self._lists[match[1]] if match[1] else match[2].split("/"))

        count = 1
        while count:
            form, count = re.subn(r"<(\w+)>|\[([^][]*)\]", pick, form)
        return re.sub("#", lambda _: str(self._random.randint(1, 9)), form)


def _is_plain(form: str) -> bool:
    return "{" not in form and "=>" not in form
