"""Gemini CLI's journals and its older objects. fixtures/gemini-cli/EXPECTED.md says what happened in them."""

import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem import Archive
from tests.support import logs
from tests.support.archives import texts
from tests.support.feeding import events, jsonl, read, write
from tests.support.logs import GEMINI_HELPER, GEMINI_ID, SHOP, exits, ingest, moment, prompts, tokens

HEADER = {"sessionId": "s1", "projectHash": hashlib.sha256(SHOP.encode()).hexdigest(), "startTime": moment(0)}


def message(second, kind, content, **fields):
    return {"id": f"m{second}", "timestamp": moment(second), "type": kind, "content": content} | fields


def reply(second, text="", **fields):
    return message(second, "gemini", text, model="gemini", tokens={"input": 10, "output": 1}, **fields)


def call(output, name="run_shell_command", **fields):
    result = [{"functionResponse": {"id": "c", "response": {"output": output}}}]
    return {"id": "c", "name": name, "args": {"command": "make"}, "status": "success", "result": result} | fields


def journal(folder, *lines):
    return write(folder / "session.jsonl", jsonl([HEADER, *lines]))


def test_a_recorded_session(archive):
    ingest(archive, logs.GEMINI)
    found, sessions = events(archive, GEMINI_ID), {each.id: each for each in archive.sessions().sessions}
    assert prompts(found) == [
        (text, text != "Write the draft.")
        for text in (
            *("Fix the failing test in @test_total.py please", "Start the slow build.", "Delegate the counting."),
            *("Ask me what you need.", "Hang on to this.", "What would come next", "Write the draft."),
            *("And after that", "And last", "Remove the notes.", "Anything else"),
        )
    ]
    before, after = [("shell", code) for code in (1, 0, 0, None, 0)], [("shell", None), ("shell", 0)]
    assert exits(found) == [*before, ("user_shell", 7), *after]
    assert texts(archive, GEMINI_ID, name="user_shell") == ["echo `echo mine`; exit 7\nmine"]
    edits = [(event.ok, event.undone) for event in found if event.kind == "edit"]
    assert edits == [(True, False), (True, False), (False, False), (True, False), (True, True)]
    assert [event.kind for event in found if event.undone] == ["user", "edit", "assistant"]
    assert len(texts(archive, GEMINI_ID, kind="compaction")) == 1
    assert [event.time for event in found] == sorted(event.time for event in found)
    helper = sessions[GEMINI_HELPER]
    assert (helper.parent, helper.relation, helper.cwd, sessions[GEMINI_ID].cwd) == (GEMINI_ID, "subagent", SHOP, SHOP)
    assert texts(archive, GEMINI_HELPER, name="task") == ["Count the lines of total.py."]
    assert tokens(archive) == {GEMINI_ID: (480_000, 9600, 1200), GEMINI_HELPER: (60_000, 1200, 150)}


def test_a_subagent_that_was_moved_is_known_by_its_parents_call(archive, tmp_path):
    moved = write(tmp_path / "helper.txt", next(logs.GEMINI.glob("*/*")).read_bytes())
    ingest(archive, logs.GEMINI_JOURNAL)
    assert len(archive.sessions().sessions) == 1
    ingest(archive, moved)
    assert {each.id: each.parent for each in archive.sessions().sessions} == {GEMINI_ID: None, GEMINI_HELPER: GEMINI_ID}


def test_an_object_that_is_rewritten_and_then_resumed(archive, tmp_path):
    for name in ("before.json", "rewound.json", "resumed.jsonl"):
        ingest(archive, write(tmp_path / f"session.{name.partition('.')[2]}", (logs.GEMINI_OLD / name).read_bytes()))
    later = [(text, True) for text in ("And after that.", "One more.", "Anything else.", "And last.")]
    first = ("Fix the failing test in test_total.py.", True)
    assert prompts(events(archive)) == [first, ("Write the draft.", False), *later]
    assert [event.kind for event in events(archive) if event.undone] == ["user", "edit", "assistant"]
    assert exits(events(archive)) == [("shell", 1), ("shell", 0), ("shell", 0)]
    assert list(tokens(archive).values()) == [(260_000, 5200, 650)]


def test_the_order_of_its_copies_changes_no_event(tmp_path):
    found, paths = [], [logs.GEMINI_OLD / name for name in ("before.json", "rewound.json", "resumed.jsonl")]
    for number, order in enumerate((paths, paths[::-1])):
        with Archive(tmp_path / str(number)) as archive:
            for path in order:
                ingest(archive, path)
            found.append(sorted((event.ref, event.text) for event in events(archive)))
    assert found[0] == found[1]


def test_a_masked_result_does_not_replace_the_whole_one(archive, tmp_path):
    whole = "Output: 1 failed, the long way\nExit Code: 2\nProcess Group PGID: 7"
    masked = (
        "<tool_output_masked>\nOutput: 1…\nExit Code: 2\nProcess Group PGID: 7\n\nToo large.\n</tool_output_masked>"
    )
    for output, more in ((whole, []), (masked, [message(5, "user", "Again")])):
        listed = [message(1, "user", "Build it"), reply(2, toolCalls=[call(output)]), *more]
        ingest(archive, write(tmp_path / "session.json", HEADER | {"messages": listed}))
    assert texts(archive, "s1", exit_code=2, undone=False) == ["make\n1 failed, the long way"]
    assert read(tmp_path / "session.json").events[1].exit_code == 2


def test_two_files_of_one_session_are_both_kept_in_order(archive, tmp_path):
    for second in (10, 1):
        listed = [message(second, "user", f"Prompt {second}")]
        ingest(archive, write(tmp_path / f"{second}.json", HEADER | {"startTime": moment(second), "messages": listed}))
    assert prompts(events(archive)) == [("Prompt 1", True), ("Prompt 10", True)]


CONTEXT = {"text": "<session_context>\nToday is Sunday.\n</session_context>"}


def test_the_empty_file_that_a_resume_leaves_changes_nothing_before_it(archive, tmp_path):
    opening = {"$set": {"messages": [message(1, "user", [CONTEXT], id="same")]}}
    ingest(archive, journal(tmp_path, opening, message(2, "user", "Hello")))
    before, later = events(archive), {"$set": {"messages": [message(9, "user", [CONTEXT], id="same")]}}
    ingest(archive, write(tmp_path / "empty.jsonl", jsonl([HEADER | {"startTime": moment(9)}, later])))
    assert events(archive)[:2] == before
    assert archive.sessions().sessions[0].started == before[0].time


def test_the_history_that_is_written_again_after_a_refusal(tmp_path):
    asked, again = message(1, "user", "Remove it"), message(3, "user", [CONTEXT, {"text": "Remove it"}])
    refused = reply(2, toolCalls=[call("", status="cancelled")])
    lines = asked, refused, again, {"$set": {"messages": [again]}}, message(4, "user", "Remove it")
    assert [kind for kind, _ in read(journal(tmp_path, *lines)).said] == ["user", "command", "user"]


OLD_SHELL = "Command: make\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: {}\nBackground PIDs: 1"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (OLD_SHELL.format("(empty)", 0, 0) + "\nProcess Group PGID: 7", ("", 0, True)),
        (OLD_SHELL.format("no rule", 2, "(none)") + "\nProcess Group PGID: (none)", ("no rule", 2, False)),
        (OLD_SHELL.format("half", "(none)", 9) + "\nProcess Group PGID: 7", ("half", None, None)),
        ("Output: half\nSignal: 15\nProcess Group PGID: 7", ("half", None, None)),
        ("Output: Exit Code: 3\nfine", ("Exit Code: 3\nfine", 0, True)),
        (
            "Output: no rule\nExit Code: 2\nProcess Group PGID: 7\n\n<hook_context>x</hook_context>",
            ("no rule", 2, False),
        ),
        ("The build went well.", ("The build went well.", None, None)),
    ],
)
def test_a_commands_outcome(output, expected, tmp_path):
    [command] = read(journal(tmp_path, reply(1, toolCalls=[call(output)]))).events
    assert (command.output, command.exit_code, command.ok) == expected


def test_an_exit_code_that_the_command_printed_is_not_its_own(tmp_path):
    echoed = call("Output: no rule\nExit Code: 2\nProcess Group PGID: 7", resultDisplay="no rule\nExit Code: 2")
    assert read(journal(tmp_path, reply(1, toolCalls=[echoed]))).events[0].exit_code == 0


@pytest.mark.parametrize(
    ("content", "fields", "typed"),
    [
        ([{"text": "A long prompt about GEMINI.md"}], {"displayContent": [{"text": "/init"}]}, ["/init"]),
        ([{"text": "Ask @reviewer"}, {"text": "\n<system_note>\nUse it.\n</system_note>\n"}], {}, ["Ask @reviewer"]),
        ([{"text": "Go on"}, {"text": "<hook_context>A rule</hook_context>"}], {}, ["Go on"]),
        ("Read @a.py\n--- Content from referenced files ---\nx = 1", {}, ["Read @a.py"]),
        ([{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}], {}, ["[image]"]),
        ([{"text": "System: Please continue."}], {}, []),
        ([{"text": "Here is the user's editor context as a JSON object.\n{}"}], {}, []),
        ([{"functionResponse": {}}, {"text": "Binary content provided."}], {}, []),
        ([{"text": "User steering update:\n<user_input>\nNot so\n</user_input>\nRe-plan."}], {}, ["Not so"]),
        ("What is <state_snapshot></state_snapshot> for?", {}, ["What is <state_snapshot></state_snapshot> for?"]),
    ],
)
def test_only_what_was_typed_is_the_persons(content, fields, typed, tmp_path):
    reading = read(journal(tmp_path, message(1, "user", content, **fields)))
    assert [text for kind, text in reading.said if kind == "user"] == typed


def test_the_folder_is_found_by_its_hash(tmp_path):
    def folder(*lines):
        return read(journal(tmp_path / "tmp" / "shop" / "chats", *lines)).sessions["s1"].cwd

    assert folder() is None
    assert folder(reply(1, toolCalls=[call("", "read_file", args={"file_path": f"{SHOP}/src/a.py"})])) == SHOP
    write(tmp_path / "tmp" / "shop" / ".project_root", b"/home/dev/Shop\n")
    assert folder() == "/home/dev/Shop"
    write(tmp_path / "projects.json", {"projects": {"/home/dev/other": "other", SHOP: "shop"}})
    assert folder() == SHOP


def test_its_other_files_are_no_transcripts(tmp_path):
    write(tmp_path / "logs.json", [{"sessionId": "s1", "messageId": 0, "type": "user", "message": "Hello"}])
    write(tmp_path / "checkpoint-a.json", {"history": [{"role": "user", "parts": [{"text": "Hello"}]}]})
    assert read(tmp_path).origins == []


@settings(max_examples=50)
@given(st.lists(st.sampled_from(["turn", "turn", "rewind", "cancel", "compact", "resume"]), max_size=14), st.booleans())
def test_each_prompt_is_kept_once_and_stands_unless_rewound(tmp_path_factory, steps, is_patched):
    """`is_patched` stands for releases that append what is new, in the place of setting the whole list."""
    lines, seen, stands, summaries = [], [], {}, 0  # `seen`: the turns that the model still has
    for number, step in enumerate(steps, 1):
        second, text = 10 * number, f"Prompt {number}"
        if step in ("turn", "cancel"):
            turn = [message(second, "user", [{"text": text}]), reply(second + 1, "Done.")]
            lines += [*turn, turn[1] | {"toolCalls": [call("Output: ok")]}]
            stands[text] = True
            if step == "turn":
                seen.append(turn)
            else:
                lines += [{"$rewindTo": turn[0]["id"]}, {"$set": {"lastUpdated": moment(second + 2)}}]
        elif step == "rewind" and seen:
            asked = seen.pop()[0]
            lines.append({"$rewindTo": asked["id"]})
            undone = list(stands)[list(stands).index(asked["content"][0]["text"]) :]
            stands |= dict.fromkeys(undone, False)
        elif step == "compact":
            summary, summaries = f"<state_snapshot>{number}</state_snapshot>", summaries + 1
            said = [("user", summary), ("gemini", "Got it.")]
            said += [each for asked, _ in seen[-1:] for each in (("user", asked["content"][0]["text"]), said[1])]
            listed = [message(second, kind, [{"text": t}], id=f"m{second}-{n}") for n, (kind, t) in enumerate(said)]
            lines += [*listed, {"$patch": {"removeIds": []}}] if is_patched else [{"$set": {"messages": listed}}]
            seen = [listed[2:]] if seen else []
        else:
            lines.append({"$set": {"messages": [each for turn in seen for each in turn]}})
    reading = read(journal(tmp_path_factory.mktemp("gemini"), *lines))
    assert prompts(reading.events) == list(stands.items())
    assert len(exits(reading.events)) == len(reading.usage) == len(stands)
    assert [draft.undone for draft in reading.events if draft.kind == "compaction"] == [False] * summaries
