import pytest

from sessionmem.text import patches
from sessionmem.text.patches import FilePatch


def test_a_written_patch_parses_back():
    files = [
        patches.addition("new file.py", "a\n*** Delete File: not a header\n"),
        patches.update("b.py", [("1\n2\n3\n4\n", "1\n2\n3\nfour\n")])._replace(moved_to="c.py"),
        FilePatch("delete", "d.py"),
    ]
    assert patches.parse(patches.write(files)) == files
    assert files[1].body == "@@\n 2\n 3\n-4\n+four"


def test_a_patch_with_windows_line_ends_has_the_same_paths_and_lines():
    (file,) = patches.parse("*** Begin Patch\r\n*** Update File: a.py\r\n@@\r\n-x\r\n+y\r\n@@\r\n+z\r\n*** End Patch")
    assert (file.path, file.hunks("+"), file.lines("-")) == ("a.py", [["y"], ["z"]], ["x"])


def test_a_unified_diff_gives_renames_quoted_names_and_lines_that_look_like_headers():
    renamed, quoted, added = patches.parse_unified(
        "diff --git a://plan b/x b://plan b/y\nsimilarity index 100%\nrename from plan b/x\nrename to plan b/y\n"
        'diff --git "a/t\\tb" "b/t\\tb"\n--- "a/t\\tb"\n+++ "b/t\\tb"\n@@ -1 +1 @@\n--- old\n+++ new\n'
        "--- /dev/null\n+++ b/n.py\n@@ -0,0 +1 @@\n+n\n"
    )
    assert renamed == FilePatch("update", "plan b/x", "", "plan b/y")
    assert (quoted.path, quoted.lines("-"), quoted.lines("+")) == ("t\tb", ["-- old"], ["++ new"])
    assert (added.action, added.path) == ("add", "n.py")


def test_a_miscounted_hunk_is_no_unified_diff():
    with pytest.raises(ValueError, match="shorter"):
        patches.parse_unified("--- a/a\n+++ b/a\n@@ -1,5 +1,5 @@\n-x\n+y\n")


def test_a_hunk_keeps_its_context_on_both_sides():
    """The new lines end as the old ones before them do, and `}` alone would not say where they go."""
    patch = patches.update(
        "a.go", [("}\n\n// Last\nfunc last() {", "}\n\nfunc added() {\n}\n\n// Last\nfunc last() {")]
    )
    assert patch.body == "@@\n }\n \n+func added() {\n+}\n+\n // Last\n func last() {"
