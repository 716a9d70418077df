"""Copilot CLI's events. fixtures/copilot-cli/EXPECTED.md says what happened in the recorded ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.text.refusals import failure
from tests.support.archives import texts
from tests.support.feeding import events, jsonl, read, write
from tests.support.logs import COPILOT, COPILOT_FORK, COPILOT_ID, SHOP, exits, ingest, moment, prompts, tokens

START = ("session.start", {"sessionId": "s1", "context": {"cwd": SHOP, "repository": "dev/shop"}})


def log(folder, *said):
    lines = [{"type": kind, "data": data, "id": f"e{n}", "timestamp": moment(n)} for n, (kind, data) in enumerate(said)]
    return write(folder / "events.jsonl", jsonl(lines))


def ran(tool, arguments, content, call="c", **fields):
    return (
        ("tool.execution_start", {"toolCallId": call, "toolName": tool, "arguments": arguments} | fields),
        ("tool.execution_complete", {"toolCallId": call, "success": True, "result": {"content": content}}),
    )


@pytest.mark.parametrize("order", [(COPILOT_ID, COPILOT_FORK), (COPILOT_FORK, COPILOT_ID)])
def test_a_recorded_session_and_its_fork(archive, order):
    for name in order:
        ingest(archive, COPILOT / name)
    found = events(archive, COPILOT_ID)
    assert {each.id: (each.parent, each.title, each.cwd, each.branch) for each in archive.sessions().sessions} == {
        COPILOT_ID: (None, 'Totals: exact "cents"', SHOP, "main"),
        COPILOT_FORK: (COPILOT_ID, "Totals: exact cents (fork)", SHOP, "main"),
    }
    assert [stands for _, stands in prompts(found)] == [True] * 9
    assert prompts(events(archive, COPILOT_FORK)) == [("And in the fork?", True)]
    assert exits(found) == [*(("shell", code) for code in (1, 0, 0, 3, 5, 4, None)), ("user_shell", 7)]
    assert texts(archive, COPILOT_ID, exit_code=3) == ["sleep 2; echo built; exit 3\nbuilt"]
    assert [event.kind for event in found if event.speaker == "counter"] == ["context", "command", "assistant"]
    assert [failure(event) for event in found if event.text.startswith("rm ")] == ["refused"]
    changed, added, _ = texts(archive, COPILOT_ID, kind="edit", ok=True)
    assert "\n-    return round(a + b, 2)\n" in changed
    assert f"*** Add File: {SHOP}/NOTES.md" in added
    assert texts(archive, COPILOT_ID, kind="compaction") == ["Totals are added as decimals."]
    assert texts(archive, COPILOT_ID, name="skills") == ["- release: Cut a release"]
    assert tokens(archive) == {COPILOT_ID: (25_000, 10_000, 1250), COPILOT_FORK: (1000, 400, 50)}


def test_what_a_rewind_took_out_of_the_file_stays_as_undone(archive, tmp_path):
    for path in (COPILOT.parent / "before-rewind.jsonl", COPILOT / COPILOT_ID / "events.jsonl"):
        ingest(archive, write(tmp_path / "events.jsonl", path.read_bytes()))
    found = events(archive)
    assert [event.kind for event in found if event.undone] == ["user", "edit", "assistant"]
    assert prompts(found)[6:9] == [
        ("What would come next?", True),
        ("Write the draft.", False),
        ("And after that?", True),
    ]
    assert tokens(archive) == {COPILOT_ID: (27_000, 10_800, 1350)}
    archive.rebuild(embed=False)
    assert events(archive) == found


def test_a_system_prompt_is_forgotten_with_its_repeats(archive):
    ingest(archive, COPILOT / COPILOT_ID)
    [listed] = [event for event in events(archive) if event.name == "skills"]
    assert listed.source.lines == (3,)
    archive.forget(event=listed.ref)
    assert texts(archive, COPILOT_ID, name="skills") == []


def test_only_what_was_typed_is_the_persons(tmp_path):
    said = [
        {"content": "Ship it", "transformedContent": "<current_datetime/> Ship it"},
        {"content": "Not to staging", "delivery": "steering"},
        {"content": "<skill-context>Steps</skill-context>", "source": "skill-release"},
        {"content": "Done here", "source": "agent-7"},
        {"content": "Keep going", "isAutopilotContinuation": True},
        {"content": "Count", "parentToolCallId": "c"},
        {"content": ""},
    ]
    reading = read(log(tmp_path, START, *(("user.message", data) for data in said)))
    assert reading.said == [
        *(("user", "Ship it"), ("user", "Not to staging")),
        *(("context", "Done here"), ("context", "Keep going"), ("context", "Count")),
    ]
    assert reading.sessions["s1"].repository == "https://github.com/dev/shop"


def test_older_and_rarer_calls(tmp_path):
    patch, plan = "*** Begin Patch\n*** Delete File: a.py\n*** End Patch", "Drop the cache."
    reading = read(
        log(
            *(tmp_path, START),
            *ran("bash", {"command": "make"}, "no rule\n<exited with exit code 2>"),
            *ran("bash", {"command": "cat log"}, "<exited with exit code 2>\nand more"),
            *ran("powershell", {"command": "serve"}, "up\n<command with shellId: 7 is still running after 30 s.>"),
            *ran("read_powershell", {"shellId": "7"}, "hit\n<command with shellId: 7 is still running after 5 s.>"),
            *ran("apply_patch", patch, "Deleted"),
            *ran("str_replace_editor", {"command": "create", "path": "b.py", "file_text": "x"}, "Created"),
            *ran("exit_plan_mode", {"summary": plan}, "Plan approved!"),
            *ran("hub-find", {}, "", mcpServerName="hub", mcpToolName="find"),
            ("session.compaction_complete", {"success": False}),
        )
    )
    assert [(d.name, d.exit_code, d.ok, d.pending, d.output) for d in reading.events[:3]] == [
        ("shell", 2, False, False, "no rule"),
        ("shell", None, None, False, "<exited with exit code 2>\nand more"),
        ("shell", None, None, True, "up\nhit"),
    ]
    assert [(d.kind, d.name, d.files) for d in reading.events[3:]] == [
        *(("edit", "apply_patch", [f"{SHOP}/a.py"]), ("edit", "create", [f"{SHOP}/b.py"])),
        *(("tool", "ExitPlanMode", []), ("tool", "mcp__hub__find", [])),
    ]


@pytest.mark.parametrize(
    ("yaml", "title"),
    [
        ("summary: Old style\r\n", "Old style"),
        ("summary: x\nname: 'It''s: done'\nsummary_count: 1\n", "It's: done"),
        ('name: "Tab\\there"\n', "Tab\there"),
        ("name: |-\n  First line\n  Second line\n", "First line"),
        ("id: s1\n", None),
    ],
)
def test_the_title(yaml, title, tmp_path):
    assert read(write(tmp_path / "session-state/s1/workspace.yaml", yaml.encode())).sessions["s1"].title == title


def test_a_crash_costs_only_the_event_that_it_cut(tmp_path):
    path = log(tmp_path, START, *(("user.message", {"content": text}) for text in ("One", "Two", "Three\u2028four")))
    start, one, two, three = path.read_bytes().replace(b'": ', b'":').replace(b', "', b',"').splitlines(keepends=True)
    reading = read(write(path, start + one + two[:30] + three.replace(b"\\u2028", "\u2028".encode()) + bytes(50)))
    assert [text for _, text in reading.said] == ["One", "Three\u2028four"]
    assert len(reading.problems) == 1


@given(st.lists(st.sampled_from(["large", "small", "shutdown"]), max_size=12), st.booleans())
def test_tokens_are_counted_once_across_resumes(tmp_path_factory, steps, is_itemised):
    said, totals, known = [START], {}, [0, 0]
    for step in steps:
        if step == "shutdown":
            metrics = {model: {"usage": {"inputTokens": 100 * n, "outputTokens": 7 * n}} for model, n in totals.items()}
            said += [("session.shutdown", {"modelMetrics": metrics}), ("session.resume", {})]
        else:
            totals[step], usage = totals.get(step, 0) + 1, {"model": step, "inputTokens": 100, "outputTokens": 7}
            said += [("session.usage_record", {"usage": usage})] * is_itemised
            said.append(("assistant.message", {"content": "Yes.", "outputTokens": 7}))
        known = [
            100 * sum(totals.values()) if is_itemised or step == "shutdown" else known[0],
            7 * sum(totals.values()),
        ]
    usage = read(log(tmp_path_factory.mktemp("copilot"), *said)).usage.values()
    assert [sum(each.input for each in usage), sum(each.output for each in usage)] == known
