"""No pattern of the package takes more than linear time. `re` counts no steps, so CPU time stands in for them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz import patterns


def test_no_pattern_grows_faster_than_its_text():
    command = [sys.executable, "-m", "tests.fuzz.patterns"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    *slow, total = done.stdout.splitlines()
    assert slow == [], "bound the repeat, make it possessive, or let it start only where its run does"
    assert int(total.split()[0]) > 500


@pytest.mark.parametrize(("pattern", "use"), [(r"(?m)^\s*#", "search"), (r"x(?:\d+,?)+;", "match")])
def test_the_fuzzer_finds_what_it_is_for(pattern, use):
    assert patterns.slow_pump(patterns.Found("", re.compile(pattern), use), 0)
