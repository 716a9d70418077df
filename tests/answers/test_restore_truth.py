"""A packet labels only what is sure, and gives nothing as open that is over."""

import os
import subprocess

import pytest

from sessionmem.answers.restore import worktree
from tests.support.restoring import GREEN, RED, export_work, restore_fixture, section  # noqa: F401
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

COMMIT = ("git commit -am Compress", "[main 5d6e7f8] Compress\n 1 file changed")


def gzip_work():
    return export_work().user("Add gzip compression.").patch("gz.py", "import gzip")


@pytest.mark.parametrize(
    "command",
    [
        COMMIT,
        ("git push", "   1a2b3c4..5d6e7f8  main -> main"),
        ("git status", "nothing to commit, working tree clean"),
    ],
)
def test_an_edit_is_not_loose_once_it_is_committed_or_pushed_or_the_tree_is_clean(restore, command):
    rollout = gzip_work()
    assert "edited, no commit seen: gz.py" in section(restore(rollout), "open")

    assert "gz.py" not in section(restore(rollout.command(*command)), "open")


def test_a_commit_in_another_repository_does_not_follow_a_push(restore):
    rollout = gzip_work().command(*COMMIT).command("git push", "   1a2b3c4..5d6e7f8  main -> main")
    rollout.command("git -C ../site commit -am Link", "[main 9a8b7c6] Link\n 1 file changed")
    assert "pushed: main" in section(restore(rollout), "work")


def test_steps_that_the_agent_forgot_to_tick_are_not_open(restore):
    def planned():
        return Rollout().user("Add gzip compression.").plan(in_progress=["Wrap the stream"], pending=["Document it"])

    assert "Wrap the stream" not in restore(planned().patch("gz.py", "import gzip").command(*COMMIT)).text
    assert "Document it" not in restore(planned().patch("gz.py", "import gzip").assistant("Done.")).text
    broken_off = planned().context("<turn_aborted>\nThe user interrupted the previous turn.\n</turn_aborted>")
    assert "Document it" not in restore(broken_off.user("No, use zstd.")).text
    packet = restore(planned().patch("gz.py", "import gzip").patch("README.md", "Use --gzip."))
    assert "plan, to do before 2 more files were edited: Document it" in section(packet, "work")


@pytest.mark.parametrize("words", ["yes, do that", "forget about resuming after a crash"])
def test_an_open_item_goes_when_the_user_takes_it_up_or_drops_it(restore, words):
    rollout = export_work().user(words)
    if words.startswith("yes"):
        rollout.patch("checkpoint.py", "def save(): ...")

    assert "Still to do" not in restore(rollout.assistant("All right.").user("Now add a dark theme.")).text


def test_a_mention_of_something_deferred_is_not_an_open_item(restore):
    rollout = Rollout().user("Write the ADR.").patch("adr.md", "x")

    assert not section(restore(rollout.assistant("The ADR explains why the loading of plugins is deferred.")), "open")


def test_offers_and_passing_states_of_earlier_turns_are_left_out(restore):
    rollout = Rollout().user("Stream the export.").patch("export.py", "rows = cursor()")
    rollout.assistant("The export streams its rows. The uploader still buffers them. If you want, I can add gzip next.")

    text = restore(rollout.user("Now stream the uploader too.").patch("upload.py", "send(rows)")).text

    assert "The export streams its rows." in text
    assert "buffers" not in text and "gzip" not in text


def test_a_reply_goes_with_the_lines_that_it_wrote(restore):
    rollout = Rollout().user("Add a banner.").patch("page.html", "<img src=a.gif>").assistant("The banner is a GIF.")
    rollout.user("Now show a video in the banner.").patch("page.html", "<video src=a.webm>", "<img src=a.gif>")

    assert "GIF" not in restore(rollout).text


def test_a_rule_that_the_user_went_back_to_is_history_with_the_later_words(restore):
    rollout = Rollout().user("Fix the export. Never push.").patch("export.py", "a = 1").assistant("Fixed.")
    assert section(restore(rollout), "constraints") == "Never push."

    packet = restore(rollout.user("You can push from now on.").assistant("Pushed.").user("Now add a dark theme."))

    assert not section(packet, "constraints")
    assert section(packet, "earlier").index("Never push.") < section(packet, "earlier").index("You can push")


@pytest.mark.parametrize("words", ["Don't commit yet.", "I think we should never cache it.", "no latest is a bad idea"])
def test_what_is_hedged_or_for_a_while_is_quoted_without_a_label(restore, words):
    packet = restore(Rollout().user(f"Fix the export. {words}").assistant("Fixed.").user("Now add a dark theme."))

    assert not section(packet, "constraints") and words in section(packet, "earlier")


@pytest.mark.parametrize(
    ("answer", "taken"),
    [
        ("2", "2. Shard it."),
        ("the last one", "2. Shard it."),
        ("B", ""),
        ("not 2", ""),
        ("why 2?", ""),
        ("3", ""),
        ("1-2", ""),
        ("1 - no, 2 - yes", ""),
    ],
)
def test_an_option_is_called_picked_only_if_the_answer_names_it(restore, answer, taken):
    rollout = Rollout().user("Speed up the export.").assistant("Two ways:\n1. Stream it.\n2. Shard it.").user(answer)

    assert section(restore(rollout.assistant("Fine.").user("Now add a dark theme.")), "decisions") == taken


def test_a_setback_that_was_not_undone_is_no_failed_approach(restore):
    rollout = gzip_work().commentary("The gzip level does not fix the timeout of the upload test by itself.")

    packet = restore(rollout.patch("gz.py", "LEVEL = 1").command("pytest", GREEN).assistant("Done."))

    assert "gzip level" not in packet.text


def test_a_failure_is_not_given_after_a_commit_of_later_edits_or_a_subagents_work(restore):
    def failing():
        return gzip_work().command("pytest", RED, 1)

    assert "FAILED" in restore(failing().command(*COMMIT)).text
    assert "FAILED" not in restore(failing().patch("gz.py", "LEVEL = 1").command(*COMMIT)).text
    assert "FAILED" not in restore(failing().tool("wait_agent", {"id": "a1"}, "Fixed it.")).text


def test_skipped_tests_and_hidden_results_are_said(restore):
    assert "passed: `pytest` (2 skipped)" in restore(gzip_work().command("pytest", "3 passed, 2 skipped in 1s")).text
    assert "result not seen: `pytest | head -1`" in restore(gzip_work().command("pytest | head -1", "collecting")).text


def test_an_amended_commit_has_its_last_hash(restore):
    rollout = gzip_work().command(*COMMIT).command("git commit --amend --no-edit", "[main 9a8b7c6] Compress")

    assert "committed: 1a2b3c4 Stream export rows; 9a8b7c6 Compress\n" in restore(rollout).text


def test_words_of_another_day_are_dated(restore):
    text = restore(export_work().wait(days=3).user("Add gzip compression.")).text

    assert "- user, 3 days earlier: The nightly export" in text


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setattr(worktree, "_SECONDS", 60)  # however busy the machine is

    def git(*words):
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        return subprocess.run(
            ["git", *identity, *words], cwd=git.top, check=True, capture_output=True, text=True
        ).stdout

    git.top = tmp_path / "app"
    git.top.mkdir()
    git("init", "-qb", "main")
    for name in ("export.py", "gz.py"):
        (git.top / name).write_text("pass\n")
    git("add", ".")
    git("commit", "-qm", "Start")
    return git


def test_git_has_the_last_word_on_the_present_and_is_named(restore, archive, repository):
    repository("checkout", "-qb", "gzip", "--track", "main")
    repository("commit", "-qm", "By hand", "--allow-empty")
    (repository.top / "gz.py").write_text("import gzip\n")
    (repository.top / "my notes.txt").touch()
    rollout = Rollout(cwd=str(repository.top)).user("Add gzip.").command("pytest", GREEN).command(*COMMIT)

    packet = restore(rollout.patch("export.py", "pass").patch("gz.py", "import gzip"))

    assert [item.text for item in packet.items if not item.refs] == [
        f"git says now: on gzip, at {repository('rev-parse', 'HEAD')[:7]}, 1 ahead of main as last fetched",
        "git says now, not committed (1): gz.py",
        "git says now, untracked (1): my notes.txt",
    ]
    assert section(packet, "open") == "edited, no check seen since: gz.py"
    assert "git says" not in archive.restore(at=archive.show(rollout.id).events[-1].ref).text


@pytest.mark.parametrize("key", ["filter.a=b.clean", "filter.a=b.process", "core.fsmonitor"])
def test_asking_git_runs_no_configured_program_and_writes_nothing(restore, repository, tmp_path, key):
    (repository.top / ".git/info/attributes").write_text("* filter=a=b\n")
    repository("config", key, f"touch {(tmp_path / 'ran').as_posix()}; cat")
    repository("config", "filter.a=b.required", "true")
    os.utime(repository.top / "gz.py", (1, 1))
    (repository.top / ".git/index.lock").touch()
    before = {path: path.read_bytes() for path in (repository.top / ".git").rglob("*") if path.is_file()}

    text = restore(Rollout(cwd=str(repository.top)).user("Add gzip.")).text

    assert "nothing to commit" in text
    assert not (tmp_path / "ran").exists()
    assert {path: path.read_bytes() for path in (repository.top / ".git").rglob("*") if path.is_file()} == before


def test_a_git_that_does_not_answer_in_time_is_left_out(restore, repository, monkeypatch):
    monkeypatch.setattr(worktree, "_SECONDS", 0)

    assert "git says" not in restore(Rollout(cwd=str(repository.top)).user("Add gzip.")).text


def test_cis_result_is_named_and_goes_with_the_next_push(restore):
    rollout = gzip_work().command(*COMMIT).command("git push").command("gh pr checks 7", "test\tfail\t1m2s\turl", 1)
    assert "CI FAILED when last read: `gh pr checks 7`" in restore(rollout).text

    assert "FAILED" not in restore(rollout.command("git push")).text


def test_a_stash_that_came_back_is_no_edit_and_a_check_within_it_is_of_other_code(restore):
    rollout = gzip_work().command("pytest", GREEN).command("git stash && pytest -q; git stash pop", RED)

    work = section(restore(rollout), "work")

    assert "passed: `pytest`" in work and "FAILED" not in work


def test_files_go_with_their_folder_and_a_commit_with_a_reset_behind_it(restore):
    rollout = (
        gzip_work()
        .command(*COMMIT)
        .assistant("Compression is committed as 5d6e7f8.")
        .user("Now separate the library change from the configuration.")
    )

    text = restore(rollout.command("git reset 5d6e7f8^").patch("evals/a.py", "a = 1").command("rm -rf evals")).text

    assert "5d6e7f8" not in text and "evals/a.py" not in text


def test_an_edit_that_passed_before_it_was_moved_away_did_not_fail(restore):
    rollout = (
        gzip_work().command("pytest", RED, 1).commentary("The sandbox has no pytest plugin for timeouts on its path.")
    )
    rollout.command("pytest", GREEN).assistant("Added.").user("Now take gzip out again.").command("rm gz.py")

    assert "sandbox" not in section(restore(rollout), "failed")


def test_a_brief_that_was_carried_out_no_longer_describes_the_code(restore):
    facts = "\n".join(f"- Limit {number} of the cache is hardcoded today." for number in range(10))
    rollout = (
        Rollout().user(f"Make the cache configurable.\n{facts}\nNever raise a default.").patch("cache.py", "a = 1")
    )

    text = restore(rollout.assistant("Done.").user("Now add a dark theme.")).text

    assert "Make the cache configurable." in text and "Never raise a default." in text
    assert "Limit 5" not in text


def test_a_question_that_the_agent_has_moved_on_from_is_left_out(restore):
    rollout = gzip_work().assistant("Compression works for every upload. Want me to remove the scratch folder too?")

    assert "scratch" not in restore(rollout.command("rm -rf /tmp/s").assistant("Everything is tidy again.")).text


def test_a_sentence_goes_with_the_code_that_it_names(restore):
    rollout = Rollout().user("Speed up the lookup.").patch("find.py", "\n".join([*"abcdefghij", "run('--short')"]))
    rollout.assistant("The lookup is cached. It starts with a cheap `--short` query.").user("Now simplify the lookup.")
    assert "--short" in restore(rollout).text

    assert "--short" not in restore(rollout.patch("find.py", "run()", "run('--short')")).text


def test_commentary_keeps_what_the_agent_chose_and_loses_its_guesses_and_the_faults_that_it_mended(restore):
    rollout = Rollout().user("Fix the upload.").commentary("The `upload_chunk` call is probably refused by the guard.")
    rollout.commentary("The `IPFS_URL` setting points at a closed port. I'm switching `IPFS_URL` to the gateway host.")
    rollout.patch("config.py", "IPFS_URL = GATEWAY", "IPFS_URL = LOCAL").commentary("The upload reaches the node.")

    progress = section(restore(rollout.commentary("Downloads are next on my list.")), "progress")

    assert "I'm switching" in progress and "Downloads are next" in progress
    assert "guard" not in progress and "closed port" not in progress


def test_an_intention_that_the_user_stopped_is_left_out(restore):
    rollout = Rollout().user("Post the screenshot to the issue.")
    rollout.commentary("I'll host the screenshot on a dedicated `evidence` branch, apart from the code.")
    rollout.user("No, stay here and attach it to a comment.").commentary("I'm attaching the picture to a comment.")

    assert "host the screenshot" not in restore(rollout).text


def test_the_fix_that_the_agent_is_making_lasts_as_long_as_its_lines(restore):
    rollout = Rollout().user("Fix the upload.").commentary("The fix is to raise `UPLOAD_TIMEOUT` for large files.")
    rollout.patch("config.py", "UPLOAD_TIMEOUT = 90").commentary("Downloads are next on my list.")
    assert "before later edits: The fix is to raise" in section(restore(rollout), "progress")

    assert "large files" not in restore(rollout.patch("config.py", "CHUNK = 4096", "UPLOAD_TIMEOUT = 90")).text


def test_findings_are_quoted_until_something_is_done_and_their_names_stay(restore):
    rollout = Rollout().user("Fix the upload.").commentary("The `send_part` helper drops the last block of a file.")
    rollout.command("cat upload.py", "def send_part(): ...").commentary("Its loop ends one round early on odd sizes.")
    assert "drops the last block" in section(restore(rollout), "progress")

    packet = restore(rollout.patch("upload.py", "rounds += 1"))

    assert section(packet, "progress") == "before later edits: Its loop ends one round early on odd sizes."
    assert "mentioned lately: send_part" in section(packet, "work")


def test_an_old_reply_says_nothing_of_checks_or_git(restore):
    rollout = Rollout().user("Stream the export.").patch("export.py", "rows = cursor()")
    rollout.assistant("Added a named cursor to the export query. The slow test now fails. Staged all changed files.")

    text = restore(rollout.user("Now stream the uploader too.").patch("upload.py", "send(rows)")).text

    assert "agent, before later edits: Added a named cursor to the export query. [" in text


def test_striking_out_a_step_does_not_renew_a_list_that_the_user_broke_off(restore):
    rollout = Rollout().user("Add a plugin.").plan(pending=["Design the plugin", "Write the plugin"])
    rollout.context("<turn_aborted>\nThe user interrupted the previous turn.\n</turn_aborted>")

    assert not section(restore(rollout.user("No, only list it.").plan(pending=["Write the plugin"])), "open")


def test_a_branch_that_was_left_is_not_given(restore):
    rollout = gzip_work().command("git checkout -b gzip", "Switched to a new branch 'gzip'")
    assert "branch: gzip" in restore(rollout).text

    assert "branch: gzip" not in restore(rollout.command("git checkout -q main")).text


def test_a_constraint_that_the_user_reworded_is_given_in_the_new_words(restore, archive):
    rollout = export_work()
    (rule,) = (item for item in restore(rollout).items if item.section == "constraints")

    archive.correct(rule.refs[0], kind="constraint", summary="Leave the ledger schema alone.")

    assert section(restore(rollout), "constraints") == "as corrected by the user: Leave the ledger schema alone."


def test_a_pull_request_that_was_merged_is_said_to_be(restore):
    url = "https://github.com/dev/app/pull/7"
    rollout = Rollout(remote="https://github.com/dev/app.git").user("Open it.").command("gh pr create --fill", url)
    assert f"pull request: {url}" in restore(rollout).text

    rollout.command("gh pr merge 7 --squash", "✓ Squashed and merged pull request #7 (Compress)")

    assert f"pull request, merged: {url}" in restore(rollout).text


def test_a_reply_goes_when_one_of_its_edits_is_taken_back(restore):
    rollout = Rollout().user("Keep the email.").patch("store.py", "cache.save(email)", "pass")
    rollout.patch("logout.py", "cache.drop(email)").assistant("Saved the email in the cache across restarts.")

    rollout.user("Now keep no personal data.").patch("store.py", "pass", "cache.save(email)")

    assert "across restarts" not in restore(rollout).text


def test_a_moved_file_goes_by_its_new_name(restore):
    work = section(restore(gzip_work().command("mv gz.py compress.py")), "work")

    assert "changed: export.py; compress.py" in work.splitlines()


def test_a_step_is_not_open_once_a_check_has_passed_since(restore):
    assert "Test it" not in section(restore(gzip_work().plan(in_progress=["Test it"]).command("pytest", GREEN)), "open")


def test_a_clients_command_is_no_request_before_its_output_either(archive, tmp_path):
    transcript = Transcript().user("Rename the package.").assistant("Renamed.")
    transcript.user("<local-command-caveat>Local.</local-command-caveat>").user("<command-name>/context</command-name>")
    archive.ingest([transcript.write(tmp_path)], embed=False)

    assert section(archive.restore(transcript.id), "request") == "user: Rename the package."


def test_a_message_that_a_call_may_still_follow_does_not_answer_the_request(restore):
    transcript = Transcript().user("Find the leak.").assistant("Looking.").bash("ls").assistant("It may be the pool.")
    assert "Last request, replied to; no end of the turn seen:" in restore(transcript).text

    assert "Last request, answered:" in restore(transcript.record("system", subtype="turn_duration")).text


def test_the_stars_of_a_pattern_are_no_emphasis(restore):
    rollout = Rollout().user("Tidy up. **Never** touch `gen/**` or docs/**/old.").assistant("Fine.")

    packet = restore(rollout.user("Now list the pages.").command("echo site/**/*.md", "site/a/b.md"))

    assert section(packet, "constraints") == "Never touch `gen/**` or docs/**/old."
    assert "ran `echo site/**/*.md`" in packet.text


@pytest.mark.parametrize("pasted", ["```\nKeyError: 'port'\n```", "$ ./serve --port 80"])
def test_an_ellipsis_stands_for_a_paste_that_is_left_out(restore, pasted):
    rollout = Rollout().user(f"The server stops at this:\n{pasted}\nYesterday's build was fine.").assistant("I see.")

    assert "stops at this: … Yesterday's build" in restore(rollout.user("Now add a dark theme.")).text


def test_a_full_stop_within_brackets_ends_no_quotation(restore):
    rule = "Never rename a table (esp. the ledger) without a migration."
    rollout = Rollout().user(f"Tidy the schema. {rule}").assistant("Fine.").user("Now add a dark theme.")

    assert section(restore(rollout), "constraints") == rule


@pytest.mark.parametrize("command", ["npm run build", "git clone https://example.com/site.git site"])
def test_what_a_later_command_may_have_made_anew_is_not_called_deleted(restore, command):
    assert "deleted: site" in restore(gzip_work().command("rm -rf site")).text

    assert "deleted" not in restore(gzip_work().command(f"rm -rf site && {command}")).text


@pytest.mark.parametrize("command", ["git rebase origin/main", "git pull", "git checkout main"])
def test_a_check_is_of_the_code_before_git_brought_in_other_code(restore, command):
    rollout = gzip_work().command("pytest", GREEN).command("git checkout -b gzip").command(*COMMIT)
    assert "passed: `pytest`" in restore(rollout).text

    assert "passed, before a later checkout, merge or rebase: `pytest`" in restore(rollout.command(command)).text


def test_a_request_is_only_the_last_one_seen_if_a_compaction_set_the_agent_going_again(restore):
    transcript = Transcript().user("Find the leak.").assistant("It is the pool.")
    transcript.record("system", subtype="turn_duration").compact("The user now wants the pool replaced.")
    assert "Last request, answered:" in restore(transcript).text

    transcript.bash("ls").assistant("The pool is replaced.").record("system", subtype="turn_duration")

    assert "Last request seen; the agent replied, and has gone on" in restore(transcript).text


def test_a_quotation_keeps_the_mark_that_closes_a_sentence(restore):
    rule = 'Never print "Done!"'
    rollout = Rollout().user(f"{rule} Tidy the logging.").assistant("Fine.").user("Now add a dark theme.")

    assert section(restore(rollout), "constraints") == rule
