"""Messages that the recorded sessions lack, in the shapes that OpenCode's source gives them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem.importers.opencode import OpenCodeImporter
from tests.support import readers

INFO = {"id": "ses_1", "directory": "/shop", "time": {"created": 1}}
TIME = {"created": 1_800_000_000_000, "completed": 1_800_000_001_000}


def read(*messages):
    return readers.read(OpenCodeImporter(), [json.dumps({"info": INFO, "messages": messages}).encode()])[0]


def old(role, *parts, name="msg_1", **fields):
    return {"info": {"id": name, "role": role, "time": TIME} | fields, "parts": parts}


def new(kind, name="msg_1", **fields):
    return {"id": name, "type": kind, "time": TIME} | fields


def text(words, **fields):
    return {"type": "text", "text": words} | fields


def tool(name, arguments, status="completed", **state):
    return {"type": "tool", "tool": name, "state": {"status": status, "input": arguments} | state}


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([text('"Say \\"hi\\" twice."')], [("user", 'Say "hi" twice.')]),
        ([text('"a" or "b"')], [("user", '"a" or "b"')]),
        ([text("One."), text("Noted.", ignored=True), text("Two.")], [("user", "One.\n\nTwo.")]),
        ([text("Go on.", synthetic=True)], [("context", "Go on.")]),
        ([text("<system-reminder>Plan.</system-reminder>\nFix it.")], [("context", "Plan."), ("user", "Fix it.")]),
        ([{"type": "subtask", "prompt": "Review this."}], [("context", "Review this.")]),
        ([{"type": "compaction"}], []),
    ],
)
def test_only_what_was_typed_is_the_users(parts, expected):
    assert [(draft.kind, draft.text) for draft in read(old("user", *parts))] == expected


@pytest.mark.parametrize(
    ("status", "state", "expected"),
    [
        ("completed", {"metadata": {"exit": 2}}, (False, 2, False)),
        ("completed", {"metadata": {"exit": None}}, (None, None, False)),
        ("error", {"error": "Tool execution aborted"}, (False, None, False)),
        ("running", {}, (None, None, True)),
    ],
)
def test_a_commands_outcome_is_its_exit_code(status, state, expected):
    [call] = read(old("assistant", tool("bash", {"command": "make", "workdir": "api"}, status, **state)))
    assert (call.ok, call.exit_code, call.pending, call.cwd) == (*expected, "/shop/api")


def test_a_call_that_was_aborted_before_its_arguments_keeps_its_kind():
    aborted = [tool(name, {}, "error", error="Tool execution aborted") for name in ("bash", "edit", "glob")]
    assert [(call.kind, call.ok) for call in read(old("assistant", *aborted))] == [
        ("command", False),
        ("edit", False),
        ("tool", False),
    ]


def test_a_command_in_the_background_ends_with_its_notice():
    started = new(
        "assistant", content=[tool("shell", {"command": "make"}, metadata={"status": "running", "shellID": "sh"})]
    )
    assert read(started)[0].pending
    [call] = read(
        started, new("synthetic", "msg_2", text="<shell>No rule.</shell>", metadata={"shellID": "sh", "exit": 2})
    )
    assert (call.exit_code, call.pending, "No rule." in call.output) == (2, False, True)


def test_a_diff_that_lost_its_indentation_is_not_used():
    arguments = {"filePath": "a.py", "oldString": "    x = 1", "newString": "    x = 2"}
    [edit] = read(old("assistant", tool("edit", arguments, metadata={"diff": "@@ -3,1 +3,1 @@\n-x = 1\n+x = 2\n"})))
    assert "\n-    x = 1\n+    x = 2\n" in edit.text and edit.files == ["/shop/a.py"]


def test_a_reply_that_broke_off_says_so_and_a_failed_compaction_is_none():
    aborted, failed = {"name": "MessageAbortedError", "data": {"message": "Aborted"}}, {"name": "APIError"}
    drafts = read(
        old("assistant", error=aborted), old("assistant", text("Half"), name="msg_2", summary=True, error=failed)
    )
    assert [(draft.kind, draft.name) for draft in drafts] == [("context", "interrupt"), ("other", "error")]
    assert read(new("compaction", status="failed")) == []


@pytest.mark.parametrize(("tokens", "output"), [({"total": 150}, 50), ({"total": 160}, 60), ({}, 50)])
def test_reasoning_is_counted_once(tokens, output):
    counts = {"input": 70, "output": 50, "reasoning": 10, "cache": {"read": 20, "write": 10}}
    [usage] = read(old("assistant", {"type": "step-finish", "tokens": counts}, tokens=counts | tokens))
    assert (usage.input, usage.cached, usage.output) == (100, 20, output)


WORDS = st.sampled_from(["", " ", "One.", "Two."])
PARTS = st.lists(
    st.one_of(
        st.builds(text, WORDS),
        st.builds(lambda words: {"type": "reasoning", "text": words}, WORDS),
        st.builds(lambda code: tool("bash", {"command": "make"}, metadata={"exit": code}), st.integers(-1, 2)),
        st.sampled_from([{"type": kind} for kind in ("step-start", "step-finish", "patch", "retry")]),
    ),
    max_size=8,
)


@settings(max_examples=40)
@given(PARTS, st.integers(0, 8))
def test_keys_outlast_growth_and_an_upgrade(parts, written):
    def told(message):
        return [(draft.key, draft.kind, draft.text, draft.exit_code) for draft in read(message)]

    whole = told(old("assistant", *parts))
    assert (
        told(new("assistant", content=[part for part in parts if part["type"] in ("text", "reasoning", "tool")]))
        == whole
    )
    begun = told(old("assistant", *parts[:written]))
    assert begun == whole[: len(begun)]
