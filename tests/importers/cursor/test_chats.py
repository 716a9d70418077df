"""Cursor's transcripts, the editor's database, and a chat that is in both."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import stores
from tests.support.archives import texts
from tests.support.feeding import events, jsonl, read, write
from tests.support.stores import CHAT, HELPER, SHOP, Chat, taxing


def ingest(archive, *paths):
    assert archive.ingest(paths, embed=False).problems == []


def said(role, text):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}


def test_a_transcript_has_no_outcomes(tmp_path):
    reading = read(taxing().transcript(tmp_path, status="success"))
    assert (reading.sessions[CHAT].producer, reading.sessions[CHAT].cwd) == ("cursor", SHOP)
    prompt, *rest = reading.events
    assert (prompt.text, prompt.time) == (
        "Make the price test pass. Never change the test.",
        "2026-08-24T20:01:00.000Z",
    )
    assert [(draft.kind, draft.name) for draft in rest] == [
        *(("assistant", "commentary"), ("command", "shell"), ("assistant", "commentary")),
        *(("edit", "StrReplace"), ("edit", "Write"), ("assistant", "commentary"), ("command", "shell")),
        ("assistant", "final"),
    ]
    assert {(draft.ok, draft.exit_code, draft.time, draft.pending) for draft in rest} == {(None, None, None, False)}
    assert rest[-1].text == "The test passes now."


def test_a_decision_in_a_transcript_is_applied_and_never_verified(archive, tmp_path):
    ingest(archive, taxing().transcript(tmp_path))
    decision = archive.trace("why integer arithmetic instead of floats").decision
    assert (decision.state, sorted(decision.files)) == ("applied", ["TAX.md", "price.py"])


def test_only_the_query_is_typed(tmp_path):
    lines = [
        said("user", "<attached_files>a.py</attached_files>\n<user_query>\nWhat is </user_query> for?\n</user_query>"),
        said("user", "<user_query>The task has ended, so say what came of it.</user_query>"),
        said("user", "Your last answer was cut off."),
        {"type": "turn_ended", "status": "error", "error": "User aborted request"},
    ]
    assert [(draft.kind, draft.name) for draft in read(write(tmp_path / "a.jsonl", jsonl(lines))).events] == [
        *(("user", None), ("context", "environment"), ("context", "notification")),
        *(("context", "system"), ("context", "interrupt")),
    ]
    assert read(tmp_path / "a.jsonl").events[0].text == "What is </user_query> for?"
    assert read(write(tmp_path / "a.jsonl", jsonl([said("user", "Bare.")]))).said == [("user", "Bare.")]


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("Friday, Jan 2, 2026, 12:05 AM (UTC+5:30)", "2026-01-01T18:35:00.000Z"),
        ("Friday, January 2, 2026, 12:05 PM (UTC)", "2026-01-02T12:05:00.000Z"),
        ("Friday, Feb 31, 2026, 1:05 PM (UTC+99)", None),
    ],
)
def test_a_prompts_time(tmp_path, stamp, time):
    assert read(Chat().user("Hi", f"<timestamp>{stamp}</timestamp>").transcript(tmp_path)).events[0].time == time


def test_a_plan_is_whole_also_where_a_call_gives_only_what_changed(tmp_path):
    steps = [{"id": name, "content": name, "status": "pending"} for name in ("Tax", "Docs")]
    done = {"merge": True, "todos": [{"id": "Tax", "status": "completed"}]}
    chat = Chat().user("Plan it.").call("TodoWrite", {"todos": steps}, "todo_write", {}, {"finalTodos": steps})
    chat.call("TodoWrite", done, "todo_write", done, {"finalTodos": [steps[0] | done["todos"][0], steps[1]]})
    for path in (chat.transcript(tmp_path), chat.database(tmp_path / "state.vscdb")):
        assert [draft.text for draft in read(path).events[1:]] == ["[ ] Tax\n[ ] Docs", "[x] Tax\n[ ] Docs"]


@pytest.mark.parametrize("store", ["transcript", "database"])
def test_a_subagents_prompt_is_a_task(tmp_path, store):
    helper = Chat(HELPER, CHAT).user("Count the files.").reply("Two.")
    reading = read(helper.transcript(tmp_path) if store == "transcript" else helper.database(tmp_path / "state.vscdb"))
    assert (reading.sessions[HELPER].parent, reading.sessions[HELPER].relation) == (CHAT, "subagent")
    assert (reading.events[0].kind, reading.events[0].name) == ("context", "task")


def test_a_rewritten_transcript_loses_nothing_and_doubles_nothing(archive, tmp_path):
    chat = Chat().user("Go on.").reply("Started")
    ingest(archive, chat.transcript(tmp_path))
    refs = [event.ref for event in events(archive)]
    chat = Chat().user("Go on.").reply("Started the build.").shell("make", "")
    ingest(archive, chat.transcript(tmp_path, status="success"))
    ingest(archive, chat.user("Go on.").reply("Started the build.").transcript(tmp_path))
    assert texts(archive, CHAT) == ["Go on.", "Started the build.", "make", "Go on.", "Started the build."]
    assert [event.ref for event in events(archive)][:2] == refs


def test_the_database_has_the_outcomes(tmp_path):
    chat = taxing().bubble(capabilityType=22).user("It finished.", isSimulatedMsg=True)
    chat.shell("rm -r old", "", rejected=True).shell("make", "", "cancelled").shell("serve", "", "loading")
    reading = read(chat.bubble(text="Done.", tokenCount={"inputTokens": 9, "outputTokens": 2}).database(tmp_path / "s"))
    [session] = reading.sessions.values()
    assert (session.id, session.title, session.cwd, session.model) == (CHAT, "Tax in prices", SHOP, "composer-2")
    assert [(draft.ok, draft.exit_code, draft.pending) for draft in reading.events if draft.kind == "command"] == [
        *((False, 1, False), (None, None, False)),
        *((False, None, False), (False, None, False), (None, None, True)),
    ]
    changed, added = (draft for draft in reading.events if draft.kind == "edit")
    assert changed.ok and f"{SHOP}/price.py\n@@\n def price(net):\n-    return net\n+    return net *" in changed.text
    assert added.ok and f"*** Add File: {SHOP}/TAX.md\n+Prices include" in added.text
    assert [kind for kind, _ in reading.said if kind in ("user", "compaction", "context")] == [
        "user",
        "compaction",
        "context",
    ]
    assert [(usage.input, usage.output) for usage in reading.usage.values()] == [(9, 2)]


def test_the_folder_may_be_in_the_table_of_headers_and_the_order_in_the_times(tmp_path):
    path = taxing().database(tmp_path / "state.vscdb")
    whole = read(path)
    stores.execute(
        path,
        f"""CREATE TABLE composerHeaders AS SELECT '{CHAT}' composerId, value FROM cursorDiskKV
            WHERE key LIKE '%Data:7%';
            UPDATE composerHeaders SET value = json_remove(value, '$.fullConversationHeadersOnly');
            UPDATE cursorDiskKV SET value = CAST('{{}}' AS BLOB) WHERE key LIKE '%Data:7%'""",
    )
    assert read(path).records == whole.records


def test_a_prompt_that_was_edited_is_undone_with_its_turn(archive, tmp_path):
    path = taxing().user("Add a discount.").reply("Added.").database(tmp_path / "state.vscdb")
    ingest(archive, path)
    ingest(archive, taxing().user("Add a coupon.").reply("Added.").database(path))
    assert texts(archive, CHAT, undone=True) == ["Add a discount.", "Let me see.", "Added."]
    assert texts(archive, CHAT, undone=False)[-3:] == ["Add a coupon.", "Let me see.", "Added."]


@pytest.mark.parametrize("order", [1, -1])
def test_a_chat_in_both_stores_is_the_databases(archive, tmp_path, order):
    chat = taxing().bubble(capabilityType=22).user("My key is oak-and-ash, use it.").reply("Noted.")
    database = chat.database(tmp_path / "state.vscdb")
    for path in [database, chat.transcript(tmp_path)][::order]:
        ingest(archive, path)
    expected = [(draft.kind, draft.ok) for draft in read(database).events]
    assert [(event.kind, event.ok) for event in events(archive)] == expected
    archive.forget(text="oak-and-ash")
    ingest(archive, chat.reply("Used.").database(database), chat.transcript(tmp_path))
    assert [(event.kind, event.ok) for event in events(archive)] == [
        *expected,
        ("reasoning", None),
        ("assistant", None),
    ]


STEPS = {
    "yes": lambda chat: chat.user("yes"),
    "no": lambda chat: chat.user("no,\n thanks"),
    "reply": lambda chat: chat.reply("Done."),
    "call": lambda chat: chat.shell("make", "ok"),
    "compact": lambda chat: chat.bubble(capabilityType=22),
}


@settings(max_examples=25)
@given(st.lists(st.sampled_from(sorted(STEPS)), max_size=12))
def test_both_stores_give_an_event_the_same_key_and_place(tmp_path_factory, steps):
    folder, chat = tmp_path_factory.mktemp("chat"), Chat().user("yes")
    for step in steps:
        STEPS[step](chat)
    stored, written = read(chat.database(folder / "state.vscdb")), read(chat.transcript(folder))
    assert [draft.key for draft in stored.events] == [json.loads(line)["id"] for line in stored.records[1:]]
    assert [(draft.key, draft.part, draft.text) for draft in written.events] == [
        (draft.key, draft.part, draft.text) for draft in stored.events if draft.kind not in ("reasoning", "compaction")
    ]


def test_restore_names_the_changed_files_of_a_chat_whose_folder_is_not_known(archive, tmp_path):
    chat = Chat().user("List the shows.").call("Write", {"path": "/srv/tv/shows.txt", "contents": "Oz"}, "", {})
    ingest(archive, write(tmp_path / f"{CHAT}.jsonl", jsonl(chat.lines)))
    assert "changed: /srv/tv/shows.txt" in archive.restore(CHAT).text
