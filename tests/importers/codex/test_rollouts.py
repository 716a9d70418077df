"""What real rollouts hold and the samples do not."""

import json

import pytest

from sessionmem.importers.codex import CodexImporter
from sessionmem.importers.protocol import Usage
from tests.conftest import FIXTURES
from tests.support import readers
from tests.support.rollouts import Rollout

PATCH = "*** Begin Patch\n*** Add File: a.txt\n+one\n*** End Patch"


@pytest.fixture
def events(archive, tmp_path):
    def ingest(rollout, *kinds):
        archive.ingest([rollout.write(tmp_path / "sessions")], embed=False)
        return [event for event in archive.show(rollout.id).events if not kinds or event.kind in kinds]

    return ingest


def script(rollout, source, *printed, status="completed"):
    call = f"call_js_{len(rollout.lines)}"
    rollout.record("response_item", {"type": "custom_tool_call", "name": "exec", "input": source, "call_id": call})
    texts = [f"Script {status}\nWall time 0.1 seconds\nOutput:\n"]
    texts += [text if isinstance(text, str) else json.dumps(text) for text in printed]
    output = [{"type": "input_text", "text": text} for text in texts]
    return rollout.record("response_item", {"type": "custom_tool_call_output", "call_id": call, "output": output})


def outcomes(found):
    return [(event.text, event.exit_code) for event in found]


@pytest.mark.parametrize("cut", [None, 60], ids=["whole", "half-written"])
def test_a_fused_record_is_reported_and_salvaged(archive, tmp_path, cut):
    rollout = Rollout().user("Run it.").command("make", "built")
    rollout.lines[3:5] = [rollout.lines[3][:cut] + rollout.lines[4]]
    path = rollout.write(tmp_path / "sessions")
    (problem,) = archive.ingest([path], embed=False).problems
    assert (problem.path, problem.line) == (str(path), 4) and "fused" in problem.message
    found = archive.show(rollout.id).events
    assert [(event.text, event.source.lines[-1]) for event in found] == [("Run it.", 4 - bool(cut)), ("make\nbuilt", 5)]


def test_a_file_with_a_broken_header_is_known_by_its_name(archive, tmp_path):
    rollout = Rollout().user("Still here.").assistant("Good.")
    rollout.lines[0] = rollout.lines[0][:50]
    assert [problem.line for problem in archive.ingest([rollout.write(tmp_path / "s")], embed=False).problems] == [1]
    assert [event.text for event in archive.show(rollout.id).events] == ["Still here.", "Good."]


def test_bad_text_costs_only_itself(events):
    rollout = Rollout().user("lone \ud83d surrogate").command("cat blob", "BYTES")
    rollout.lines[-1] = rollout.lines[-1].replace(b"BYTES", b"a\xffb")
    assert [event.text for event in events(rollout)] == ["lone \ufffd surrogate", "cat blob\na\ufffdb"]


def test_equal_messages_and_repeated_call_ids_stay_apart(events):
    rollout = Rollout().user("again").command("make", "no", 2).user("again").command("make", "yes")
    stamp = json.loads(rollout.lines[0])["timestamp"]
    records = [json.loads(line.replace(b"call_2", b"call_1")) | {"timestamp": stamp} for line in rollout.lines]
    rollout.lines = [json.dumps(record).encode() for record in records]
    assert outcomes(events(rollout)) == [("again", None), ("make\nno", 2), ("again", None), ("make\nyes", 0)]


def test_client_context_is_kept_apart_from_the_request(events):
    rollout = Rollout().user("# Context from my IDE setup:\n## Open tabs: a.py\n\n## My request for Codex:\nRename it.")
    context, request = events(rollout)
    assert (context.kind, "a.py" in context.text) == ("context", True)
    assert (request.kind, request.text) == ("user", "Rename it.")


def test_user_role_text_without_its_event_is_context(events):
    rollout = Rollout().context("<new_notice>Hi</new_notice>").user("Go.").assistant("On it.").context("Limit reached.")
    assert [event.kind for event in events(rollout)] == ["context", "user", "assistant", "context"]


def test_an_answer_to_a_question_is_the_users(events):
    rollout = Rollout().tool("request_user_input", {}, json.dumps({"answers": {"db": {"answers": ["SQLite"]}}}))
    assert [event.text for event in events(rollout, "user")] == ["SQLite"]


def test_answers_come_in_the_order_of_their_questions(events):
    answers = {"answers": {"port": {"answers": ["8080"]}, "db": {"answers": ["SQLite"]}}}
    rollout = Rollout().tool("request_user_input", {"questions": [{"id": "db"}, {"id": "port"}]}, json.dumps(answers))
    assert [event.text for event in events(rollout, "user")] == ["SQLite\n8080"]


def test_an_image_viewed_inside_a_script(events):
    item = {"type": "ImageView", "id": "exec-1", "path": "file:///home/dev/a%20b.png"}
    (event,) = events(Rollout().record("event_msg", {"type": "item_completed", "item": item}))
    assert (event.name, event.text) == ("read", "view_image /home/dev/a b.png")


def test_base64_never_enters_a_text(events):
    data = "QUJD" * 200
    rollout = Rollout().user("Look.").command("cat page.html", f'<img src="data:image/png;base64,{data}">')
    rollout.tool("mcp__browser__shot", {}, json.dumps({"content": [{"type": "image", "data": data}]}))
    rollout.tool("browser__shot", {}, json.dumps([{"type": "image", "data": data}]))
    found = events(rollout)
    assert len(found) == 4 and not any("QUJD" in event.text for event in found)


def test_polls_join_their_command_across_a_compaction(events):
    rollout = Rollout().user("Test.").command("pytest", "collected\n", None).compact()
    rollout.tool("write_stdin", {"session_id": 7, "chars": "y"}, "write_stdin failed: stdin is closed")
    rollout.tool(
        "write_stdin", {"session_id": 7}, "Wall time: 1 seconds\nProcess exited with code 1\nOutput:\n1 failed"
    )
    (command,) = events(rollout, "command", "tool")
    assert (command.exit_code, command.ok, command.source.lines) == (1, False, (5, 6, 9, 10, 11, 12))
    assert command.text.startswith("pytest\ncollected\n") and command.text.endswith("1 failed")


def test_a_late_result_does_not_revive_an_undone_command(events):
    rollout = Rollout().user("Keep.").user("Undo.").command("sleep 9", exit_code=None).rollback()
    rollout.record("event_msg", {"type": "exec_command_end", "call_id": "call_1", "exit_code": 0})
    assert [(event.undone, event.exit_code) for event in events(rollout)] == [(False, None), (True, None), (True, 0)]


@pytest.mark.parametrize("one", [1, 1.0, "1"])
def test_a_number_may_have_been_respelled(events, one):
    assert [event.undone for event in events(Rollout().user("Keep.").user("Undo.").rollback(one))] == [False, True]


def test_rollbacks_count_standing_turns(events):
    rollout = Rollout().user("one").user("two").user("three").rollback().user("four").rollback(2).user("five")
    assert [event.text for event in events(rollout) if not event.undone] == ["one", "five"]


@pytest.mark.parametrize(
    ("output", "ok", "code"),
    [
        ("Command: sh -c 'make\nOutput:'\nChunk ID: 1\nWall time: 1\nProcess exited with code 2\nOutput:\n", False, 2),
        ("exec_command failed for `make`: Denied { output: ExecToolCallOutput { exit_code: 1, stdout", False, 1),
        ("execution error: no such sandbox", False, None),
        ("exec command rejected by user", None, None),
        ("aborted by user after 2.0s", None, None),
        ("built\nProcess exited with code 0\nOutput:\n", None, None),
    ],
)
def test_outcomes_outside_the_usual_header(events, output, ok, code):
    (command,) = events(Rollout().tool("exec_command", {"cmd": "make"}, output))
    assert (command.kind, command.ok, command.exit_code) == ("command", ok, code)


def test_a_patch_and_a_check_in_one_command_are_two_events(events):
    command = f"apply_patch <<'EOF'\n{PATCH}\nEOF\npytest"
    rollout = Rollout().command(command, "Success. Updated the following files:\nA a.txt\n1 failed", 1)
    rollout.command(f"cat > notes.md <<'EOF'\n{PATCH}\nEOF")
    assert [(event.kind, event.ok) for event in events(rollout)] == [
        ("edit", True),
        ("command", False),
        ("command", True),
    ]


def test_windows_commands_and_paths(archive, events):
    rollout = Rollout(cwd="C:\\repos\\app").patch("src/a.cs", "x")
    rollout.tool("shell", {"command": ["C:\\bin\\pwsh.exe", "-NoProfile", "-Command", "dir src"]}, "")
    assert events(rollout, "command")[0].text == "dir src"
    assert next(archive._workspace.store.events(rollout.id)).files == ("C:\\repos\\app\\src\\a.cs",)


def test_a_fork_without_turn_ids_ends_its_copy_at_the_first_pause(events):
    parent = Rollout().user("Old.").assistant("Yes.")
    parent.lines = [line for line in parent.lines if b"task_started" not in line]
    child = parent.fork().wait(seconds=30).context("New.")
    child.record("event_msg", {"type": "user_message", "message": "New."})
    assert [(event.text, event.inherited) for event in events(child)] == [
        ("Old.", True),
        ("Yes.", True),
        ("New.", False),
    ]


class TestScriptsWithoutEndEvents:
    def test_parallel_commands(self, events):
        source = 'text(await Promise.all([tools.exec_command({cmd: "a"}), tools.exec_command({"cmd": \'b\'})]));'
        rollout = script(Rollout(), source, [{"exit_code": 0, "output": "A"}, {"exit_code": 4, "output": "B"}])
        assert outcomes(events(rollout, "command")) == [("a\nA", 0), ("b\nB", 4)]

    def test_constants_escapes_and_comments(self, events):
        source = """// tools.exec_command({cmd: "no"})
            const cmd = `echo "caf\\u00e9"`; const note = "tools.exec_command({cmd: 'no'})";
            const r = await tools.exec_command({cmd, workdir: "/x"}); for (const x of [r]) text(x);"""
        rollout = script(Rollout(), source, {"exit_code": 0, "output": ""})
        assert outcomes(events(rollout, "command")) == [('echo "café"', 0)]

    def test_a_result_that_cannot_be_placed_stays_with_the_script(self, events):
        source = 'await tools.exec_command({cmd: "a"}); text(await tools.exec_command({cmd: "b"}));'
        wrapper, *commands = events(script(Rollout(), source, {"exit_code": 1, "output": "broke"}))
        assert outcomes(commands) == [("a", None), ("b", None)]
        assert "broke" in wrapper.text

    def test_a_computed_command_is_not_guessed(self, events):
        source = "for (const f of files) text(await tools.exec_command({cmd: `cat ${f}`}));"
        assert [event.name for event in events(script(Rollout(), source, {"exit_code": 0, "output": "x"}))] == [
            "script"
        ]

    def test_a_later_script_polls(self, events):
        rollout = script(Rollout(), 'text(await tools.exec_command({cmd: "t"}))', {"session_id": 5, "output": "a"})
        script(rollout, "text(await tools.write_stdin({session_id: 5}))", {"exit_code": 3, "output": "b"})
        assert outcomes(events(rollout, "command")) == [("t\nab", 3)]

    def test_a_poll_finds_a_process_that_the_script_named_in_its_own_words(self, events):
        source = 'const r = await tools.exec_command({cmd: "t"}); text(r.output); text(`running as ${r.session_id}`)'
        rollout = script(Rollout(), source, "a", "running as 51")
        script(rollout, "text(await tools.write_stdin({session_id: 5}))", {"exit_code": 1, "output": "other"})
        script(rollout, "text(await tools.write_stdin({session_id: 51}))", {"exit_code": 3, "output": "b"})
        assert outcomes(events(rollout, "command")) == [("t\na\nrunning as 51\nb", 3)]

    def test_a_late_end_event_claims_its_command(self, events):
        rollout = script(Rollout(), 'text(await tools.exec_command({cmd: "t"}))', {"session_id": 5, "output": "a"})
        end = {"type": "CommandExecution", "id": "exec-1", "process_id": "5", "command": ["sh", "-c", "t"]}
        item = end | {"exit_code": 3, "aggregated_output": "ab"}
        rollout.record("event_msg", {"type": "item_completed", "item": item})
        assert outcomes(events(rollout, "command")) == [("t\nab", 3)]

    def test_constants_cannot_multiply(self, events):
        source = 'const a0 = ["x", "x"];' + "".join(f"const a{n + 1} = [a{n}, a{n}];" for n in range(60))
        found = events(script(Rollout(), source + "tools.shell({command: a60});" + "const b = [" * 5000))
        assert all(len(event.text) < 100 for event in found if event.name != "script")
        assert found[0].name == "script"

    def test_a_plan(self, events):
        source = 'await tools.update_plan({plan: [{step: "Fix", status: "completed"}, {step: "Ship"},]})'
        assert events(script(Rollout(), source))[1].text == "[x] Fix\n[ ] Ship"


@pytest.mark.parametrize("name", ["0.100.0/fork", "0.148.0/fork", "0.169.0/fork", "0.177.3/fork_legacy"])
def test_tokens_are_counted_once_and_only_where_they_were_spent(name):
    spent = []
    for path in sorted((FIXTURES / "codex" / name).iterdir()):
        items, _ = readers.read(CodexImporter(), path.read_bytes().split(b"\n")[:-1])
        spent.append([item.output for item in items if isinstance(item, Usage)])
    assert spent == [[100, 50, 50], [100], [50]]  # Each response of the scripted model has 50 output tokens.


def told(found):
    return [(event.kind, event.name, event.text) for event in found]


def test_a_wrapper_is_not_the_users_words(events):
    rollout = Rollout().user("<system_instruction>Work here.</system_instruction>\n\nFix it.")
    rollout.user(delegation := "<codex_delegation>\n<input>Port the lexer.</input>\n</codex_delegation>")
    assert told(events(rollout)) == [
        ("user", None, "Fix it."),
        ("context", "system", "Work here."),
        ("context", "task", delegation),
    ]


HANDOVER = """<realtime_delegation>
  <input>Tidy the cart</input>
  <transcript_delta>user: tidy the cart &amp; the till
assistant: On it.</transcript_delta>
</realtime_delegation>"""


def test_what_was_said_by_voice_counts_once(events):
    rollout = Rollout().record("realtime_item", {"type": "realtime_session_started"})
    for role, text in (("user", "tidy the cart & the till"), ("assistant", "On it.")):
        rollout.record("realtime_item", {"type": "transcript_segment", "role": role, "text": text})
    assert told(events(rollout.user(HANDOVER))) == [
        ("user", None, "tidy the cart & the till"),
        ("assistant", "commentary", "On it."),
        ("context", "task", HANDOVER),
    ]


def test_without_voice_records_the_handover_gives_the_persons_words(events):
    closing = "<realtime_delegation><source>transcript_tail_flush</source><input>Ended.</input></realtime_delegation>"
    rollout = Rollout().user(HANDOVER).user("<realtime_delegation><input>ship it</input></realtime_delegation>")
    assert [event.text for event in events(rollout.user(closing), "user")] == ["tidy the cart & the till", "ship it"]


def test_a_message_between_agents_is_context(events):
    rollout = Rollout(source={"subagent": "review"})
    for text, starts in (("Read the diff.", True), ("Hurry.", False), (None, False)):
        rollout.record("inter_agent_communication", {"author": "/root", "content": text, "trigger_turn": starts})
    found = events(rollout)
    assert told(found) == [("context", "task", "Read the diff."), ("context", "notification", "Hurry.")]
    assert found[0].speaker == "/root"


def test_turns_imported_from_another_agent_are_inherited(archive, events):
    rollout = Rollout().record("event_msg", {"type": "task_started", "turn_id": "external-import-turn-1"})
    rollout.record("event_msg", {"type": "user_message", "message": "Why twice?"}).context("Why twice?")
    rollout.assistant("It is stale.")
    rollout.record("event_msg", {"type": "agent_message", "message": "<EXTERNAL SESSION IMPORTED>"})
    found = events(rollout.record("event_msg", {"type": "task_complete"}).user("Fix it.").assistant("Fixed."))
    assert [(event.kind, event.inherited) for event in found] == [
        ("user", True),
        ("assistant", True),
        ("context", True),
        ("user", False),
        ("assistant", False),
    ]
