"""A tool call becomes the same event, whatever its producer calls the tool and its arguments."""

from typing import get_args

import pytest

from sessionmem.importers import Record, calls
from sessionmem.text import patches

TOOLS = {f"a_{sort}": sort for sort in get_args(calls.Sort)}
MOVE = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-x\n+y\n*** End Patch"


def place(index=0):
    return calls.Place(record=Record(b"", index + 1, index), session="s", cwd="/shop", time=f"2026-01-0{index + 1}")


def call(tool, arguments):
    return place().call("key", tool, arguments, TOOLS)


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("a_replace", {"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}, ("update", "@@\n-x\n+y")),
        ("a_replace", {"filePath": "a.py", "oldString": "x", "newString": "y"}, ("update", "@@\n-x\n+y")),
        ("a_replace", {"file_path": "/shop/a.py", "old_string": "", "new_string": "y"}, ("add", "+y")),
        ("a_write", {"path": "a.py", "file_text": "y\n"}, ("add", "+y")),
        ("a_delete", {"path": "a.py"}, ("delete", "")),
    ],
)
def test_an_edit_is_a_patch(tool, arguments, expected):
    edit = call(tool, arguments)
    assert (edit.kind, edit.name, edit.files) == ("edit", tool, ["/shop/a.py"])
    assert [(file.action, file.body) for file in patches.parse(edit.text)] == [expected]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("a_shell", {"command": "make"}, ("command", "shell", "make", [])),
        ("a_patch", MOVE, ("edit", "a_patch", MOVE, ["/shop/a.py", "/shop/b.py"])),
        ("a_read", {"path": "a.py"}, ("tool", "read", "a_read a.py", ["/shop/a.py"])),
        ("a_plan", {"todos": [{"description": "Ship", "status": "completed"}, 1]}, ("tool", "plan", "[x] Ship", [])),
        ("a_skill", {"name": "deploy"}, ("tool", "skill", "deploy", [])),
        ("a_task", {"description": "Look", "prompt": "Find it."}, ("tool", "Task", "a_task Look\nFind it.", [])),
        ("a_form", {"questions": [{}]}, ("tool", "AskUserQuestion", 'a_form {"questions":[{}]}', [])),
        ("grep", {"pattern": "x"}, ("tool", "grep", 'grep {"pattern":"x"}', [])),
    ],
)
def test_other_sorts(tool, arguments, expected):
    draft = call(tool, arguments)
    assert (draft.kind, draft.name, draft.text, draft.files) == expected


@pytest.mark.parametrize("tool", TOOLS)
def test_arguments_that_do_not_fit_give_a_plain_tool(tool):
    draft = call(tool, {"odd": 1})
    assert (draft.kind, draft.name, draft.text, draft.pending) == ("tool", tool, f'{tool} {{"odd":1}}', True)


def test_an_exit_code_overrules_the_producers_success():
    done = place(1).finish(call("a_shell", {"command": "make", "workdir": "lib"}), "no rule", True, 2)
    assert (done.ok, done.exit_code, done.pending, done.cwd) == (False, 2, False, "/shop/lib")
    assert (done.lines, done.time, done.ended) == ([1, 2], "2026-01-01", "2026-01-02")


def test_a_result_can_restate_an_edit_in_whole_lines():
    by_versions, by_diff = (call("a_replace", {"path": "a.py", "old_str": "1", "new_str": "2"}) for _ in range(2))
    calls.with_versions(by_versions, "a\nx = 1", "a\nx = 2")
    calls.with_diff(by_diff, "--- a.py\n+++ a.py\n@@ -1,2 +1,2 @@\n a\n-x = 1\n+x = 2\n\\ No newline at end of file\n")
    assert by_diff == by_versions
    assert patches.parse(by_diff.text)[0].body == "@@\n a\n-x = 1\n+x = 2"
