"""Finding an agent's statements that checks pass. `links` compares them with the checks that ran."""

import re
from collections.abc import Iterator

from sessionmem.derive.work import CheckKind, Claim
from sessionmem.derive.work.shell import at
from sessionmem.derive.work.wrappers import wordset
from sessionmem.model import StoredEvent
from sessionmem.text.prose import main_clauses
from sessionmem.text.words import NEGATION

_GOOD = (
    r"(?:(?:(?<!lint )pass|pass(?:es|ed|ing))(?! (?:it|the|an?|through|to)\b)|"
    r"green|succeed(?:s|ed)|successful(?:ly)?|clean(?:ly)?"
    r"|pasan?|pasaron|verdes?|passam|passou|passaram|passent|réussi\w*|bestanden|grün|erfolgreich|passano"
    r"|проход\w+|прошли)\b"
)
_SUBJECTS: dict[CheckKind, str] = {
    "test": r"tests?|specs?|suite|pytest|pruebas?|testes?|тест\w*",
    "types": r"type[- ]?check\w*|mypy|pyright|tsc",
    "lint": r"lint\w*|clippy|ruff|eslint|vet",
    "build": r"builds?|compil(?:es|ed|ation|a)",
}
_CLAIMS = {
    kind: re.compile(rf"(?i)(?<![\w/.-])(?:{subject})\b(?![-.]\w)(?:`[^`]*`|[^,;:]){{0,60}}?(?<![\w-]){_GOOD}")
    for kind, subject in _SUBJECTS.items()
}
_OTHER_WORDINGS = re.compile(
    r"(?i)\b(?:pass(?:es|ed) all (?:\w+ ){0,2}tests|tested and \w+ed|everything passes|all green)\b"
    r"|测试(?:全部|都|均|已)*通过|テスト[^。]{0,12}(?:成功しました|通りました|パスしました)|테스트[^.]{0,10}통과"
)
# Every wording holds one of these, and looking for them is many times quicker than the patterns.
_HINTS = wordset("pas green succe clean verde réussi bestanden grün erfolg про tested 通 テスト 통과")
_NOT_ASSERTED = re.compile(
    rf"(?i)\b(?:{NEGATION}|if|once|until|unless|whether|when|should|would|will|could|might|must|can|let me|let's"
    r"|so (?:that|the)|doing|waiting|make sure|ensure|to (?:see|verify|check|confirm|make|get|keep)|needs?|before"
    r"|previously|fail(?:s|ed|ing)?|si|wenn)\b"
    r"|['’]ll\b|[?？]|未|没有|^\W*(?:\d+\W+|step \d+\W+)?(?:test|verify|check) that"
)
_NO_FAILURES = re.compile(r"(?i)\b(?:no|0|zero) (?:\w+ )?(?:errors?|failures?|failed|warnings?|issues?|regressions?)")
_LONGEST = 240
_TASKS: dict[CheckKind, str] = {
    "test": "tests?|pytest|jest|vitest",
    "build": "build|compile",
    "types": "type-?check|tsc|mypy|pyright",
    "lint": "lint|eslint|ruff|clippy",
}
# How npm, mise, lefthook and pre-commit name a task that they run.
_INNER = {
    kind: re.compile(rf"(?m)^(?:> (?:\S+@\S+ )?|\[|[✔✓]\W*)(?:{names})\b|^(?:{names})\b.*\.{{4}}Passed")
    for kind, names in _TASKS.items()
}
_HEADING = re.compile(r"\s*(?:#+ [^\n]*|\*\*[^*\n]*\*\*:?)\s*")


def _may_claim(text: str) -> bool:
    text = text.lower()
    return any(hint in text for hint in _HINTS)


def tasks_in(output: str) -> tuple[CheckKind, ...]:
    """The kinds of check that a git hook or a wider script says it ran."""
    return tuple(kind for kind, pattern in _INNER.items() if pattern.search(output))


def from_message(event: StoredEvent, following: StoredEvent | None) -> Iterator[Claim]:
    """The message's claims, at most one of each kind. A heading that is followed by a command is no claim."""
    if not _may_claim(event.text) or (following and following.kind == "command" and _HEADING.fullmatch(event.text)):
        return
    seen: set[CheckKind] = set()
    for sentence in main_clauses(event.text):
        if len(sentence) > 2 * _LONGEST or not _may_claim(sentence):
            continue
        if _NOT_ASSERTED.search(_NO_FAILURES.sub("", sentence)):
            continue
        for kind, pattern in _CLAIMS.items():
            if kind not in seen and (pattern.search(sentence) or (kind == "test" and _OTHER_WORDINGS.search(sentence))):
                seen.add(kind)
                yield Claim(**at(event), text=sentence.strip(" -*•")[:_LONGEST], kind=kind)
