"""What a packet gives whole: the request in hand, a goal, an approved plan and acceptance criteria."""

import pytest

from tests.support.restoring import export_work, restore_fixture, section  # noqa: F401
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

GOAL = "Replace every call of the old tide client until the contract tests pass"
NOUNS = ("berth", "crane", "pilot", "tug", "buoy", "cargo", "quay", "ferry", "lock", "dredger", "beacon", "anchor")
STEPS = [f"{n}. Move the {noun} tables to `{noun}_v2`, and keep their ids." for n, noun in enumerate(NOUNS, 1)]
CRITERIA = "Acceptance criteria:\n- a crash resumes at the last row\n- memory stays under 200 MB"
PLAN = "\n".join(["# Migration", *STEPS, "## Verification", "- `make contract` passes twice"])


def flat(text):
    return " ".join(text.split())


def narrate(rollout):
    for number in range(60):
        noun = NOUNS[number % len(NOUNS)]
        rollout.commentary(f"The `{noun}_{number}` reader skips rows, because its cursor{number} is shared.")
    return rollout


def in_plan_mode(plan=PLAN, result="User has approved your plan.", error=False):
    return Transcript().user("Migrate the harbour tables.").use("ExitPlanMode", {"plan": plan}).result(result, error)


def test_a_long_request_is_whole_with_its_code_before_any_narration(restore):
    request = "\n".join(["Do the migration.", *STEPS, "```sql\nSELECT 1;\nSELECT 1;\n```", CRITERIA])

    packet = restore(narrate(Rollout().user(request)), budget=600)

    assert section(packet, "request") == f"user: {flat(request)}"
    assert "cursor59" in section(packet, "progress")


def test_a_request_that_cannot_fit_keeps_its_criteria_says_so_and_leaves_no_room_for_narration(restore):
    filler = [f"- The {noun} service has had {n} owners and sits in rack {n}." for n in range(20) for noun in NOUNS]

    packet = restore(narrate(Rollout().user("\n".join(["Do the migration.", *filler, "", CRITERIA]))), budget=500)

    assert "Do the migration." in packet.text and flat(CRITERIA) in packet.text
    assert "(cut: `show` has it whole)" in packet.text
    assert len(section(packet, "progress").splitlines()) == 1


def test_a_pasted_log_does_not_crowd_out_the_rest(restore):
    log = "\n".join(f"12:00:{n % 60:02d} worker {n} flushed a batch" for n in range(500))

    packet = restore(export_work().user(f"Why this?\n{log}\nIt began on Monday."), budget=500)

    assert "It began on Monday." in section(packet, "request") and "worker 250" not in packet.text
    assert "Never touch the ledger tables." in section(packet, "constraints")


def test_what_is_said_in_mid_turn_adds_to_the_request(restore):
    rollout = export_work().user("Add gzip compression.").commentary("Reading the uploader.").user("level 9 please")

    assert section(restore(rollout), "request") == "user: Add gzip compression.\nuser: level 9 please"


@pytest.mark.parametrize("words", ["commit it", "yes", "now push"])
def test_a_finished_request_is_not_part_of_the_next_one(restore, words):
    rollout = Rollout().user("Add gzip compression.").patch("gz.py", "import gzip").assistant("Added. Commit it?")

    packet = restore(rollout.user(words))

    assert f"Current request, unfinished:\n- user: {words} [" in packet.text
    assert "Add gzip compression." in section(packet, "earlier")


def test_a_request_stays_in_hand_through_a_question_about_it(restore):
    rollout = export_work().user("Now mirror the uploads to a second bucket.").assistant("In which region?")

    assert "mirror the uploads" in section(restore(rollout.user("Frankfurt, on the backup account")), "request")


def test_the_answer_to_a_form_has_its_question_and_replaces_no_request(restore):
    form = {"questions": [{"question": "Which region?", "options": [{"label": "Frankfurt"}, {"label": "Dublin"}]}]}
    transcript = Transcript().user("Mirror the uploads.").use("AskUserQuestion", form)

    packet = restore(transcript.result("Answered.", details={"answers": {"Which region?": "Dublin"}}))

    assert section(packet, "request") == "user: Mirror the uploads.\nuser: (asked: Which region?) Dublin"


@pytest.mark.parametrize("command", ["compact", "model"])
def test_a_command_to_the_client_is_no_request(restore, command):
    transcript = Transcript().user("Mirror the uploads.").assistant("Mirrored.")
    transcript.user(f"<command-name>/{command}</command-name>").user("<local-command-stdout>ok</local-command-stdout>")

    assert "Last request, answered:\n- user: Mirror the uploads." in restore(transcript).text


def test_a_turn_that_an_error_ended_is_marked_so(restore):
    text = restore(export_work().user("Add gzip compression.").fail("stream disconnected")).text

    assert "Last request, cut short by an error:\n- user: Add gzip compression." in text
    assert "error: stream disconnected" in text


def test_an_active_goal_leads_and_the_prompt_before_it_is_history(restore):
    rollout = export_work().goal(GOAL).goal_turn().assistant("One module is converted.").goal_turn()

    packet = restore(narrate(rollout).compact(), budget=300)

    assert packet.text.splitlines()[2:4] == ["Active goal:", f"- {GOAL} [{packet.items[0].refs[0][:6]}]"]
    assert section(packet, "request") == GOAL


def test_a_question_that_was_answered_beside_a_goal_is_not_unfinished(restore):
    rollout = Rollout().goal(GOAL).goal_turn().commentary("Converting.").user("Which port does the mock use?")

    text = restore(rollout.assistant("It is 8099.").goal_turn().patch("berths.py", "import harbour")).text

    assert "Active goal" in text and "the agent replied, and has gone on working since:\n- user: Which port" in text


@pytest.mark.parametrize(
    ("change", "title"),
    [
        (lambda r: r.goal(GOAL, "paused"), "Goal, paused"),
        (lambda r: r.goal(GOAL, "budgetLimited"), "Goal, budget limited"),
        (lambda r: r.tool("update_goal", {"status": "blocked"}), "Goal, blocked"),
        (lambda r: r.assistant("Stopping."), "Goal set earlier, not seen to end or to go on"),
        (lambda r: r.goal(GOAL, "complete"), None),
        (lambda r: r.tool("update_goal", {"status": "complete"}), None),
    ],
)
def test_a_goal_is_called_active_only_while_it_drives_the_agent(restore, change, title):
    rollout = Rollout().goal(GOAL).goal_turn()
    change(rollout)

    text = restore(rollout.assistant("That is all.").user("Now add a dark theme.")).text

    assert text.splitlines()[2] == f"{title or 'Current request, unfinished'}:"


def test_a_goal_that_the_agent_set_counts(restore):
    rollout = Rollout().user("Keep at the port.").tool("create_goal", {"objective": GOAL}).assistant("Set.")

    assert f"Active goal:\n- {GOAL}" in restore(rollout.goal_turn()).text


def test_claude_codes_goal_lasts_until_it_is_met_or_cleared(restore):
    def typed(transcript, words):
        transcript.user(f"<command-name>/goal</command-name><command-args>{words}</command-args>")
        return transcript.user("<local-command-stdout>ok</local-command-stdout>")

    assert f"Active goal:\n- {GOAL}" in restore(typed(Transcript(), GOAL)).text
    assert "Active goal" not in restore(typed(typed(Transcript(), GOAL), "clear")).text
    met = typed(Transcript(), GOAL).assistant("Ported.").attachment("goal_status", met=True, condition=GOAL)
    assert "Active goal" not in restore(met).text


def test_an_approved_plan_is_whole_as_the_user_left_it(restore):
    assert f"approved plan: {flat(PLAN)}" in restore(in_plan_mode(), budget=500).text

    edited = in_plan_mode(
        result="User has approved your plan.\n\n## Approved Plan (edited by user):\nMove berths only."
    )
    assert "approved plan: Move berths only. [" in restore(edited).text


def test_a_plan_that_was_refused_or_carried_out_is_not_given(restore):
    assert "beacon" not in restore(in_plan_mode(result="The user doesn't want to proceed.", error=True)).text

    done = in_plan_mode().use("Write", {"file_path": "/home/dev/app/move.sql", "content": "ALTER"}).result("ok")
    assert "beacon" not in restore(done.assistant("Migrated.").user("Now add a dark theme.")).text


@pytest.mark.parametrize("reply", [f"<proposed_plan>\n{PLAN}\n</proposed_plan>", PLAN])
def test_a_plan_in_a_reply_is_whole_once_the_user_agrees_and_while_they_urge_on(restore, reply):
    rollout = Rollout().user("Plan the migration.").assistant(reply).user("go ahead").patch("move.sql", "ALTER")

    packet = restore(narrate(rollout.assistant("Two tables are moved.").user("keep going")), budget=600)

    assert flat(PLAN) in section(packet, "request")


def test_criteria_outlast_a_correction_but_not_the_commit(restore):
    rollout = Rollout().user(f"Make the export resumable.\n\n{CRITERIA}\n\nThe job runs at night.")
    rollout.patch("export.py", "resume()").assistant("It resumes.").user(
        "That's wrong, it skips the last row of a page."
    )
    assert f"user, earlier: {flat(CRITERIA)}\n" in section(restore(rollout), "request") + "\n"

    rollout.patch("export.py", "resume(last)", "resume()").command("git commit -am Resume", "[main 1a2b3c4] Resume")
    assert "200 MB" not in section(restore(rollout.assistant("Committed.").user("Now add a dark theme.")), "request")


@pytest.mark.parametrize(
    ("said", "is_whole"),
    [
        ("Fix all issues in the suggested order", True),
        ("yes, make a branch and do it as above", True),
        ("Don't fix these, add a dark theme", False),
    ],
)
def test_a_report_that_the_request_points_to_is_whole(restore, said, is_whole):
    report = "Two faults.\n\n| File | Fault |\n| auth.py | aborts at start |\n| pool.py | leaks a socket |"
    rollout = Rollout().user("Review the startup.").assistant(report).user(said).patch("auth.py", "start()")

    assert (flat(report) in section(restore(narrate(rollout)), "request")) == is_whole
