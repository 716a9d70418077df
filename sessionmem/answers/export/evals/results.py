"""The result of each test in a run's output, under the name that SWE-bench's log parsers give it."""

import re

_RESULTS = (
    r"^(?P<result>PASSED|FAILED|ERROR) (?P<name>\S+::\S+|\S+\.py)",  # pytest -rA
    r"^(?P<name>\w+ \([\w.]+\))(?:\n.*)? \.\.\. (?P<result>ok|FAIL|ERROR)$",  # unittest -v
    r"^(?P<result>FAIL|ERROR): (?P<name>\w+ \([\w.]+\))",
    r"^ *--- (?P<result>PASS|FAIL): (?P<name>\S+)",  # Go
    r"^test (?P<name>\S+) \.\.\. (?P<result>ok|FAILED)$",  # Cargo
    r"^ *(?P<result>ok|not ok) \d+ (?!.*# (?i:skip|todo))(?P<name>.+)$",  # TAP
    r"^ *(?P<result>[✓✔✕✖]) (?!failing tests:)(?P<name>.+?)(?: \([\d.]+ ?m?s\))?$",  # Jest, Node
)
_PASSES = ("PASSED", "PASS", "ok", "✓", "✔")


def _results(output: str) -> dict[str, bool]:
    """Whether each passed. Of two with one name, a failure counts."""
    found: dict[str, bool] = {}
    for match in (match for pattern in _RESULTS for match in re.finditer(pattern, output, re.MULTILINE)):
        found[match["name"]] = found.get(match["name"], True) and match["result"] in _PASSES
    return found


def compared(before: str, after: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The tests that went from failing to passing, and those that passed both times."""
    old, new = _results(before), _results(after)
    unloaded = {name for name, passed in old.items() if not passed and name.endswith(".py")}
    fixed = {
        name
        for name, passed in new.items()
        if passed and (old.get(name) is False or name.partition("::")[0] in unloaded)
    }
    if not new:  # Some runners name only the tests that fail.
        fixed = {
            name for name, passed in old.items() if not passed and name not in unloaded and "_FailedTest" not in name
        }
    return tuple(sorted(fixed)), tuple(sorted(name for name, passed in new.items() if passed and old.get(name)))
