"""Claude Code transcripts, among them each fault that other readers of the format were reported to have."""

import copy
from datetime import timedelta

import pytest

from sessionmem.store import rows
from tests.support.transcripts import Transcript, new_id, varied

REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 5, "output_tokens": 7}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "projects" / "-home-dev-app"


@pytest.fixture
def events(archive, folder):
    def ingest(transcript, *kinds):
        assert not archive.ingest([transcript.write(folder).parent], embed=False).problems
        return [event for event in archive.show(transcript.id).events if not kinds or event.kind in kinds]

    return ingest


def texts(found):
    return [event.text for event in found]


def tokens(archive):
    return tuple(archive.sql("SELECT sum(input), sum(cached), sum(output) FROM usage").rows[0])


def continued(transcript, **changes):
    """A new session that opens with a copy of the transcript."""
    child = Transcript()
    child.records = [record | changes for record in copy.deepcopy(transcript.records)]
    child.tip = transcript.tip
    return child


def test_a_session_and_its_turn(archive, events):
    t = Transcript().note("ai-title", aiTitle="Guessed").note("custom-title", customTitle="Chosen")
    t.user("Fix it.").assistant({"type": "thinking", "thinking": ""}).assistant({"type": "thinking", "thinking": "Hm."})
    t.assistant("Looking.").bash("ls", "a.py").assistant("Fixed.").record("system", subtype="turn_duration")
    found = events(t.note("ai-title", aiTitle="Guessed again"))
    assert [(event.kind, event.name, event.text) for event in found] == [
        ("user", None, "Fix it."),
        ("reasoning", None, "Hm."),
        ("assistant", "commentary", "Looking."),
        ("command", "shell", "ls\na.py"),
        ("assistant", "final", "Fixed."),
    ]
    (session,) = archive.sessions().sessions
    facts = (session.producer, session.title, session.cwd, session.branch, session.model)
    assert facts == ("claude-code", "Chosen", "/home/dev/app", "main", "claude-test")


def test_a_summary_of_another_session_is_no_title(archive, events):
    t = Transcript().note("summary", summary="Elsewhere", leafUuid=new_id()).user("Hello there.")
    events(t)
    assert archive.sessions().sessions[0].title == "Hello there."
    events(t.note("summary", summary="Greeting", leafUuid=t.tip))
    assert archive.sessions().sessions[0].title == "Greeting"


def test_only_what_a_person_sent_is_user(events):
    t = Transcript().user("<local-command-caveat>Ignore these.</local-command-caveat>", isMeta=True)
    t.user(
        "<command-message>model</command-message>\n<command-name>/model</command-name>\n<command-args>a</command-args>"
    )
    t.user("<local-command-stdout>Set.</local-command-stdout>").user("[Request interrupted by user]")
    t.user("Implement the following plan:\n\n# Plan").user("A job ended.", origin={"kind": "task-notification"})
    t.user([{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}, {"type": "text", "text": "Why?"}])
    t.user([{"type": "image", "source": {"type": "base64", "data": "QUJD" * 99}}, {"type": "text", "text": "This."}])
    t.attachment("hook_additional_context", content=["From a hook."])
    found = events(t)
    assert texts(event for event in found if event.kind == "user") == ["/model a", "Why?", "This."]
    names = [event.name for event in found if event.kind == "context"]
    assert names == ["system", "notification", "interrupt", "task", "notification", "environment", "hook"]


def test_prompts_typed_during_a_tool_call_are_kept(events):
    t = Transcript().user("Build.").use("Bash", {"command": "make"})
    t.attachment("queued_command", prompt="Use clang.", commandMode="prompt")
    for notice in ("<github-webhook-activity>A review came in.", "<teammate-message>Done.", "<task-notification>"):
        t.attachment("queued_command", prompt=notice, commandMode="prompt").user(notice)
    t.attachment(
        "queued_command", prompt="<task-notification>done</task-notification>", commandMode="task-notification"
    )
    t.result(
        f"{REFUSAL} To tell you how to proceed, the user said:\nTry ninja.\n\nNote: The user's next message may…",
        error=True,
    )
    t.use("AskUserQuestion", {"questions": []})
    t.result(
        f"{REFUSAL} To tell you how to proceed, the user said:\nThe user wants to clarify these questions.", error=True
    )
    t.use("AskUserQuestion", {"questions": []}).result("Answered.", details={"answers": {"Which?": "The second"}})
    assert texts(events(t, "user")) == ["Build.", "Use clang.", "Try ninja.", "The second"]


@pytest.mark.parametrize(
    ("output", "error", "details", "ok", "code"),
    [
        ("Exit code 9 is what it prints", False, {}, True, 0),
        ("Exit code 2\nboom", True, {}, False, 2),
        ("ls: no such file", True, {}, False, None),
        ("", False, {"returnCodeInterpretation": "No matches found"}, True, None),
        ("half", False, {"interrupted": True}, None, None),
        (REFUSAL, True, {}, None, None),
        ("Command running in background with ID: b1", False, {"backgroundTaskId": "b1"}, None, None),
    ],
)
def test_command_outcomes(events, output, error, details, ok, code):
    (command,) = events(Transcript().bash("make", output, error, **details))
    assert (command.kind, command.ok, command.exit_code, command.source.lines) == ("command", ok, code, (1, 2))


def test_a_background_command_gets_its_polls_and_its_end(events):
    t = Transcript().bash("pytest", "Command running in background with ID: b1", backgroundTaskId="b1")
    t.use("BashOutput", {"bash_id": "b1"}).result("<status>running</status><stdout><exit_code>0</exit_code></stdout>")
    assert events(t)[0].exit_code is None
    summary = '<summary>Background command "pytest" failed with exit code 1</summary>'
    t.user(f"<task-notification><task-id>b1</task-id><status>failed</status>{summary}</task-notification>")
    t.use("TaskOutput", {"task_id": "b1"}).result("<exit_code>1</exit_code>\n<output>\n1 failed\n</output>")
    (command,) = events(t)
    assert (command.ok, command.exit_code, command.source.lines) == (False, 1, (1, 2, 3, 4, 5, 6, 7))
    assert command.text.endswith("1 failed")


def test_a_command_that_the_person_ran(events):
    t = (
        Transcript()
        .user("<bash-input>ls</bash-input>")
        .user("<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>")
    )
    assert [(event.kind, event.name, event.text, event.ok) for event in events(t)] == [
        ("command", "user_shell", "ls\na.py", None)
    ]


def test_edits_become_patches_of_whole_lines(events):
    t = Transcript().use("Edit", {"file_path": "a.go", "old_string": "a - b", "new_string": "a + b"})
    t.result("", details={"originalFile": "func add() {\n\treturn a - b\n}\n"})
    t.use("Write", {"file_path": "/b.txt", "content": "one\ntwo\n"}).result("", details={"originalFile": None})
    t.use("Write", {"file_path": "/b.txt", "content": "one\n2\n"}).result("", details={"originalFile": "one\ntwo\n"})
    changes = [{"old_string": "x", "new_string": "y"}, {"old_string": "p", "new_string": "q"}]
    t.use("MultiEdit", {"file_path": "/c.txt", "edits": changes}).result("", error=True)
    assert [(event.text.split("\n")[1:-1], event.ok) for event in events(t, "edit")] == [
        (
            ["*** Update File: /home/dev/app/a.go", "@@", " func add() {", "-\treturn a - b", "+\treturn a + b", " }"],
            True,
        ),
        (["*** Add File: /b.txt", "+one", "+two"], True),
        (["*** Update File: /b.txt", "@@", " one", "-two", "+2"], True),
        (["*** Update File: /c.txt", "@@", "-x", "+y", "@@", "-p", "+q"], False),
    ]


@pytest.mark.parametrize("details", ["Error", [1], 7, {"originalFile": {"odd": 1}, "task": "x", "answers": 3}])
def test_a_field_of_an_unexpected_shape_does_not_lose_an_edit(events, details):
    t = Transcript().use("Edit", {"file_path": "/a", "old_string": "x", "new_string": "y", "replace_all": "no"})
    t.records[0] |= {"gitBranch": {"name": "main"}, "timestamp": []}
    (edit,) = events(t.result("Updated \ud83d.", details=details))
    assert (edit.kind, edit.ok) == ("edit", True)
    assert edit.text.endswith("-x\n+y\n*** End Patch\nUpdated \ufffd.")


def test_a_result_written_before_its_call(events):
    t = Transcript().user("Go.").bash("make", "Exit code 2\nboom", error=True)
    t.records[1:] = t.records[:0:-1]
    (command,) = events(t, "command", "tool")
    assert (command.text, command.exit_code, command.source.lines) == ("make\nboom", 2, (3, 2))


def test_skills_plans_and_reads(events):
    t = Transcript().use("Skill", {"skill": "kit:lint"}).result("Launching skill: kit:lint")
    t.user("Base directory for this skill: /kit/lint\n\nRun ruff.", isMeta=True)
    for number, subject in enumerate(["Fix", "Ship"], 1):
        t.use("TaskCreate", {"subject": subject}).result("", details={"task": {"id": str(number)}})
    t.use("TaskUpdate", {"taskId": "1", "status": "in_progress"}).result("")
    t.use("TodoWrite", {"todos": [{"content": "Fix", "status": "completed"}]}).result("")
    t.use("Read", {"file_path": "/a"}).result("1\tx\n\n<system-reminder>Careful.</system-reminder>\n")
    assert [(event.name, event.text) for event in events(t)] == [
        ("skill", "kit:lint\nLaunching skill: kit:lint"),
        ("skill", "<skill>\n<name>kit:lint</name>\n<path>/kit/lint/SKILL.md</path>\nRun ruff.\n</skill>"),
        ("plan", "[ ] Fix"),
        ("plan", "[ ] Fix\n[ ] Ship"),
        ("plan", "[>] Fix\n[ ] Ship"),
        ("plan", "[x] Fix"),
        ("read", "Read /a\n1\tx"),
    ]


def test_a_reply_split_over_lines_keeps_every_call_and_counts_its_tokens_once(archive, events):
    t = Transcript().assistant("Both.", "msg_a", USAGE | {"output_tokens": 1})
    t.use("Bash", {"command": "one"}, "msg_a", USAGE).use("Bash", {"command": "two"}, "msg_a", USAGE)
    assert texts(events(t)) == ["Both.", "one", "two"]
    assert tokens(archive) == (115, 100, 7)


@pytest.mark.parametrize("copy_is", ["verbatim", "under the new id", "a branch"])
def test_copied_history_is_inherited_and_costs_no_tokens(archive, events, copy_is):
    original = Transcript().user("Start.").assistant("Started.", usage=USAGE).bash("make", "ok")
    events(original)
    child = continued(original)
    for record in child.records:
        record["sessionId"] = original.id if copy_is == "verbatim" else child.id
        if copy_is == "a branch":
            record["forkedFrom"] = {"sessionId": original.id, "messageUuid": record["uuid"]}
    found = events(child.user("Go on.").assistant("Went on.", usage=USAGE))
    assert [event.inherited for event in found] == [True, True, True, False, False]
    assert not any(event.inherited for event in archive.show(original.id).events)
    assert tokens(archive) == (230, 200, 14)
    parents = {session.id: session.parent for session in archive.sessions().sessions}
    assert copy_is == "under the new id" or parents == {original.id: None, child.id: original.id}


def standing(archive, *transcripts):
    spent = dict(map(tuple, archive.sql("SELECT session, sum(output) FROM usage GROUP BY 1").rows))
    return [([event.inherited for event in archive.show(t.id).events], spent.get(t.id)) for t in transcripts]


@pytest.mark.parametrize("keeps_id", [True, False])
@pytest.mark.parametrize("original_goes_on", [True, False])
def test_a_copy_that_is_ingested_first_gives_way_to_its_original(archive, events, keeps_id, original_goes_on):
    original = Transcript().user("Start.").assistant("Begun.", "chatcmpl-0123456789abcdef", USAGE)
    child = continued(original)
    child.records = [record | {"sessionId": original.id if keeps_id else child.id} for record in child.records]
    child.clock = original.clock + timedelta(hours=1)
    if original_goes_on:
        original.user("One more thing.")
    assert not any(event.inherited for event in events(child.user("Go on.").assistant("Went on.", usage=USAGE)))
    events(original)
    right = [([False] * len(original.records), 7), ([True, True, False, False], 7)]
    assert standing(archive, original, child) == right
    assert {session.id: session.title for session in archive.sessions().sessions}[child.id] == "Go on."
    assert archive.search("Begun").hits[0].session == original.id
    archive.rebuild(embed=False)
    assert standing(archive, original, child) == right


def test_going_back_to_the_original_does_not_make_it_the_copy(archive, events):
    original = Transcript().user("Start.").assistant("Started.", usage=USAGE)
    events(original)
    child = continued(original)
    child.records = [record | {"sessionId": child.id} for record in child.records]
    child.clock = original.clock + timedelta(hours=1)
    events(child.user("Go on."))
    original.clock += timedelta(hours=2)
    events(original.user("Back here."))
    assert standing(archive, original, child) == [([False] * 3, 7), ([True, True, False], None)]


def test_tokens_that_the_totals_leave_out_are_counted_once(archive, events):
    steps = [
        {"type": "message", **USAGE},
        {"type": "advisor_message", "model": "claude-wise", "input_tokens": 900, "output_tokens": 70},
        {"type": "compaction", "input_tokens": 1000, "output_tokens": 3},
    ]
    t, usage = Transcript().user("Choose."), USAGE | {"iterations": steps}
    events(t.assistant("A.", "msg_1", usage).assistant("B.", "msg_1", usage))
    events(continued(t).user("Go on."))
    spent = archive.sql("SELECT model, sum(input), sum(output) FROM usage GROUP BY 1 ORDER BY 1").rows
    assert list(map(tuple, spent)) == [("claude-test", 1115, 10), ("claude-wise", 900, 70)]


def test_a_wrapper_is_not_the_users_words_and_changes_no_ref(archive, events):
    t = Transcript().user("<system_instruction>\nWork in the workspace.\n</system_instruction>\n\nFix <b>it</b>.")
    t.attachment("queued_command", prompt="And test.\n<system-reminder>Sent at noon.</system-reminder>")
    found = events(t.user("<my_notes>Mine.</my_notes> Use them.").user("<heartbeat>Wake up.</heartbeat>"))
    assert [(event.kind, event.text) for event in found] == [
        ("context", "Work in the workspace."),
        ("user", "Fix <b>it</b>."),
        ("context", "Sent at noon."),
        ("user", "And test."),
        ("user", "<my_notes>Mine.</my_notes> Use them."),
        ("context", "Wake up."),
    ]
    released = [rows.ref_text(rows.ref_number("default", "", t.id, f"{record['uuid']}:1")) for record in t.records]
    assert [found[at].ref for at in (1, 3, 4, 5)] == released


def test_records_written_twice_without_parents_are_one_event(events):
    t = Transcript().user("Start.").bash("make", "ok").compact("It was built.").user("Go on.")
    t.records += [record | {"parentUuid": None} for record in t.records[:4]]
    found = events(t)
    assert texts(found) == ["Start.", "make\nok", "It was built.", "Go on."]
    assert [event.kind for event in found] == ["user", "command", "compaction", "user"]
    assert not any(event.undone for event in found)


def test_a_rewind_marks_the_abandoned_turn(events):
    t = Transcript().user("One.").assistant("First.")
    fork = t.tip
    t.user("Two.").bash("rm a")
    t.tip = fork
    assert [event.undone for event in events(t.user("Two, better."))] == [False, False, True, True, False]


@pytest.mark.parametrize("place", ["{parent}/subagents/agent-a1b2c3d.jsonl", "agent-a1b2c3d.jsonl", "inline"])
def test_a_subagent_is_a_session_with_a_parent(archive, events, folder, place):
    parent = Transcript().user("Delegate.").use("Agent", {"description": "Look", "prompt": "Find it."})
    child = Transcript(parent.id, isSidechain=True, **({} if place == "inline" else {"agentId": "a1b2c3d"}))
    child.user("Find it.", cwd="/home/dev/app" + "/src" * (place == "inline")).bash("rg it", "a.py")
    if place == "inline":
        parent.records += child.records
    else:
        child.write(folder, place.format(parent=parent.id))
    assert texts(events(parent.result("In a.py."))) == ["Delegate.", "Agent Look\nFind it.\nIn a.py."]
    (session,) = (session for session in archive.sessions().sessions if session.id != parent.id)
    assert (session.parent, session.relation, session.cwd) == (parent.id, "subagent", "/home/dev/app")
    found = archive.show(session.id).events
    assert [(event.kind, event.name) for event in found] == [("context", "task"), ("command", "shell")]


def test_spilled_output_is_taken_from_the_sessions_own_folder_only(events, folder, tmp_path):
    t = Transcript()
    outside = tmp_path / "outside.txt"
    outside.write_text("private")
    spill = folder / t.id / "tool-results" / "b7.txt"
    spill.parent.mkdir(parents=True)
    spill.write_text("the whole output")
    for path in ("/elsewhere/tool-results/b7.txt", outside):
        t.bash("make", f"<persisted-output>\nOutput too large (40KB). Full output saved to: {path}\n\nPreview:\nthe")
    inside, other = events(t)
    assert inside.text == "make\nthe whole output"
    assert "private" not in other.text.replace(str(outside), "") and other.text.endswith("Preview:\nthe")


def test_a_session_outlives_its_file(archive, events, folder):
    t = Transcript().user("Remember me.")
    events(t)
    t.write(folder).unlink()
    events(Transcript().user("Later."))
    archive.rebuild(embed=False)
    assert texts(archive.show(t.id).events) == ["Remember me."]


def test_a_renamed_file_is_the_same_session(archive, events, tmp_path):
    t = varied()
    before = [event.ref for event in events(t)]
    assert archive.ingest([t.write(tmp_path, "old chat.jsonl")], embed=False).events == 0
    assert [event.ref for event in archive.show(t.id).events] == before


def test_a_half_written_record_is_reported_and_the_next_one_kept(archive, folder):
    t = Transcript().user("One.").user("Lost.").user("Three.")
    path = t.write(folder)
    path.write_bytes(t.lines[0] + b"\n" + t.lines[1][:90] + t.lines[2] + b"\n")
    assert [problem.line for problem in archive.ingest([path], embed=False).problems] == [2]
    assert texts(archive.show(t.id).events) == ["One.", "Three."]
