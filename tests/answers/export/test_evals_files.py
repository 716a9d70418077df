"""A file that is only partly known still gives a diff that git applies at the lines that it names."""

import difflib
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem.answers.export.datasets import UnfitError
from sessionmem.answers.export.evals.files import File, lines_of

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "}\n", "\n", "-- c\n", "@@ d\n"]), max_size=4).map("".join)
SPLICES = st.lists(st.tuples(st.integers(0, 24), st.integers(0, 2), TEXTS), min_size=1, max_size=4)


def numbered(old, new):
    """As Codex records it."""
    lines = list(difflib.unified_diff(lines_of(old), lines_of(new), n=1))[2:]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


@settings(max_examples=100)
@given(st.lists(TEXTS, min_size=8, max_size=8), st.sampled_from(["", "end"]), SPLICES)
def test_numbered_edits_add_up_to_one_diff(tmp_path_factory, parts, ending, splices):
    base = text = "".join(parts) + ending
    file, path = File("a.txt"), tmp_path_factory.getbasetemp() / "a.txt"
    for start, length, added in splices:
        lines = lines_of(text)
        new = "".join([*lines[:start], added, *lines[start + length :]])
        file.apply_numbered(numbered(text, new))
        text = new
    path.write_text(base)
    if diff := file.diff(3):
        ran = subprocess.run(["git", "apply", "-v"], cwd=path.parent, input=diff, text=True, capture_output=True)
        assert ran.returncode == 0 and "offset" not in ran.stderr, diff
    assert path.read_text() == text


def whole(text):
    file = File("a.py")
    file.begin(text)
    return file


@pytest.mark.parametrize(
    ("hunks", "text"),
    [
        ("@@\n-    x\n+    y", "def a():\n    y\ndef b():\n    x\n"),
        ("@@ def b():\n-    x\n+    y", "def a():\n    x\ndef b():\n    y\n"),
        ("@@\n-    x\n+    y\n*** End of File", "def a():\n    x\ndef b():\n    y\n"),
        ("@@\n   def b():  \n+    y", "def a():\n    x\ndef b():\n    y\n    x\n"),
        ("@@\n+z", "def a():\n    x\ndef b():\n    x\nz\n"),
    ],
)
def test_a_hunk_goes_where_codex_puts_it(hunks, text):
    file = whole("def a():\n    x\ndef b():\n    x\n")
    file.apply(hunks, first=True)
    assert file.text == text


def test_no_place_and_no_context_is_guessed():
    with pytest.raises(UnfitError):
        whole("x\nx\n").apply("@@\n-x\n+y", first=False)
    file = File("a.py")
    file.see(10, ["w\n", "x\n"])
    file.replace("x", "y")
    with pytest.raises(UnfitError):
        file.diff(3)
    file.see(12, ["z\n"])
    assert file.diff(3).endswith("@@ -11,3 +11,3 @@\n w\n-x\n+y\n z\n")
