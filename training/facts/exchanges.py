"""Labelled exchanges, in the format that training/exchanges/README.md describes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sessionmem.derive.facts.statements import SUBJECTS, FactKind

FOLDER = Path(__file__).parents[1] / "exchanges"

KINDS: dict[str, FactKind] = {"f": "fact", "p": "preference", "c": "constraint"}
_MARK = re.compile(r"\{(\d+) ([fpc])(!?) (\w+)((?: [>=~]\d+(?:,\d+)*)*)\|([^{}]+)\}")


@dataclass(eq=False)
class Mark:
    """A labelled fact."""

    start: int
    end: int
    words: str
    kind: FactKind
    always: bool
    subject: str
    links: dict["Mark", str]
    """Earlier facts, each with its sign: `>`, `=` or `~`."""
    single: bool | None = None
    """Whether its matter has one value at a time, if that is known."""


@dataclass
class Turn:
    text: str
    marks: list[Mark]
    assistant: str = ""  # the message before it


@dataclass
class Block:
    """One person's messages, and their later questions with the facts that matter to each."""

    language: str
    turns: list[Turn] = field(default_factory=list)
    questions: list[tuple[str, list[Mark]]] = field(default_factory=list)

    @property
    def marks(self) -> list[Mark]:
        return [mark for turn in self.turns for mark in turn.marks]


def load(path: Path) -> list[Block]:
    blocks: list[Block] = []
    known: dict[str, Mark] = {}
    assistant = ""
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            sign, _, rest = line.decode("utf-8-sig").strip().replace("\\n", "\n").partition(" ")
            if sign == "#":
                blocks.append(Block(rest.partition(" ")[0]))
                known, assistant = {}, ""
            elif sign == "a:":
                assistant = rest
            elif sign == "u:":
                blocks[-1].turns.append(_turn(rest, assistant, known))
                assistant = ""
            elif sign == "?":
                names, _, question = rest.partition(" ")
                blocks[-1].questions.append((question, [known[name] for name in names.split(",")]))
            elif sign:
                raise ValueError("A line starts with `#`, `u:`, `a:` or `?`.")
        except KeyError as error:
            raise ValueError(f"{path}, line {number}: No fact {error} comes before it in its block.") from None
        except IndexError:
            raise ValueError(f"{path}, line {number}: Open a block first, with `# LANGUAGE SETTING`.") from None
        except UnicodeDecodeError:
            raise ValueError(f"{path}, line {number}: Save the file as UTF-8.") from None
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    return blocks


def _turn(line: str, assistant: str, known: dict[str, Mark]) -> Turn:
    turn, done = Turn("", [], assistant), 0
    for match in _MARK.finditer(line):
        name, kind, always, subject, signs, words = match.groups()
        if subject not in SUBJECTS:
            raise ValueError(f"{subject!r} is no subject. Use one of: {' '.join(SUBJECTS)}.")
        turn.text += line[done : match.start()] + words
        links = {known[other]: link[0] for link in signs.split() for other in link[1:].split(",")}
        end, done = len(turn.text), match.end()
        known[name] = Mark(end - len(words), end, words, KINDS[kind], bool(always), subject, links)
        if "~" in links.values():
            known[name].single = False
        turn.marks.append(known[name])
    turn.text += line[done:]
    if re.search("[{}]", turn.text):
        raise ValueError("Write a fact as {ID KIND SUBJECT [LINK]|words}, and use braces for nothing else.")
    return turn
