"""Questions, refs, files and commits, and the decision and story that they lead to."""

import subprocess

import pytest

from sessionmem.errors import UsageError
from tests.support.rollouts import Rollout

KEY = "why do we send an idempotency key with every charge?"
CACHE = "why did we use memcached for the price list instead of querying postgres?"
PATCH = "patch app/retry.py\n  -delay = 1\n  +delay = jitter(attempt)"


def steps(trace, role):
    return [step for step in trace.story if step.role == role]


def test_the_whole_story_with_each_line_cited(shop):
    trace = shop.trace(KEY)
    lines = [(step.role, step.text) for step in trace.story]
    assert lines[0][1] == "checkout charges some cards twice."
    chosen = [role for role, _ in lines].index("choice")
    assert lines[chosen - 2 : chosen + 1] == [
        ("attempt", "Disabling the button didn't help, because the gateway retries by itself."),
        ("alternative", "Lock the order row while charging."),
        ("choice", "Send an idempotency key with every charge."),
    ]
    assert lines[chosen + 1][1] == "2, row locks stall the warehouse"
    assert lines[-3:] == [
        ("edit", "shop/charge.py +1 -1"),
        ("check", "passed: pytest → 5 passed in 0.2s"),
        ("commit", "a1b2c3d Send an idempotency key"),
    ]
    for step in trace.story[:5]:
        assert any(step.text in event.text for event in shop.show(step.event.ref).events if event.ref == step.event.ref)


def test_a_lifecycle_is_transitions_with_rules_and_evidence(shop):
    decision = shop.trace(KEY).decision
    assert (decision.state, decision.standing, decision.by, decision.rule) == ("verified", "current", "user", "pick")
    assert (decision.files, decision.commits) == (("shop/charge.py",), ("a1b2c3d",))
    assert [step.state for step in decision.transitions] == ["mentioned", "selected", "applied", "verified"]
    assert all(step.rule and step.refs for step in decision.transitions)
    assert decision.transitions[-1].refs == (decision.checks[-1].ref,)


def test_an_earlier_copy_of_the_question_is_no_evidence(shop):
    assert {event.time[:10] for event in shop.trace(KEY).decision.evidence} == {"2026-03-01"}


@pytest.mark.parametrize(
    ("work", "state"),
    [
        (f"{PATCH}\n$ pytest => 0 3 passed in 0.1s", "verified"),
        (f"{PATCH}\n$ pytest => 1 1 failed, 2 passed in 0.1s", "applied"),
        (f"{PATCH}\n$ pytest => 0 3 skipped in 0.1s", "applied"),
        (f"{PATCH}\n$ pytest || true => 0", "applied"),
        (f"{PATCH}\n$ pytest tests/test_fonts.py => 0 3 passed in 0.1s", "applied"),
        (f"$ pytest => 0 3 passed in 0.1s\n{PATCH}", "applied"),
        ("$ pytest => 0 3 passed in 0.1s", "selected"),
    ],
    ids=["passed", "failed", "skipped", "masked", "unrelated", "stale", "no edit"],
)
def test_the_state_is_what_the_transcript_proves(told, work, state):
    archive = told(f"U: use jitter for retries instead of a fixed delay\n{work}\nA: Done, all tests pass.")
    assert archive.trace("why do retries use jitter?").decision.state == state


def test_an_experiment_in_a_scratch_folder_applies_nothing(told):
    archive = told("U: use jitter for retries\npatch /tmp/trial/retry.py\n  +delay = jitter(attempt)")
    assert archive.trace("why do retries use jitter?").decision.state == "selected"


def test_a_failed_patch_applies_nothing(archive, tmp_path):
    rollout = Rollout().user("use jitter for retries instead of a fixed delay").patch("retry.py", "a", "b", ok=False)
    archive.ingest([rollout.write(tmp_path)], embed=False)
    decision = archive.trace("why do retries use jitter?").decision
    assert (decision.state, decision.files) == ("selected", ())


def test_a_claim_without_a_check_is_shown_as_a_claim(shop):
    trace = shop.trace("why did we switch to valkey?")
    assert (trace.decision.state, trace.decision.checks) == ("applied", ())
    assert [step.text for step in steps(trace, "claim")] == ["All tests pass."]


def test_a_veto_is_rejected(shop):
    decision = shop.trace("why don't we have a CDN for thumbnails?").decision
    assert (decision.state, decision.standing) == ("mentioned", "rejected")
    assert "legal forbids foreign hosting" in decision.evidence[1].text


def test_another_session_supersedes_a_decision(shop):
    old, new = shop.trace(CACHE), shop.trace("why did we switch to valkey?")
    assert (old.decision.state, old.decision.standing) == ("verified", "superseded")
    assert old.decision.superseded_by == new.decision.id
    assert old.decision.session != new.decision.session
    assert "valkey" in steps(old, "later")[0].text
    assert [step.event.ref for step in steps(new, "earlier")] == [old.decision.id]


def test_another_session_reverts_a_decision(shop):
    decision = shop.trace("why banker's rounding for invoices?").decision
    assert (decision.state, decision.standing) == ("applied", "reverted")
    assert decision.transitions[-1].rule == "git revert took it back"


def test_a_reversal_is_found_among_many_later_sessions(told):
    others = "".join(f"---\nU: translate chapter {number}\nA: Translated.\n" for number in range(14))
    later = "patch app/retry.py\n  -delay = jitter(attempt)\n  +wait = server.retry_after"
    archive = told(f"U: use jitter for retries\n{PATCH}\n{others}---\nU: use the Retry-After header\n{later}")
    assert archive.trace("why do retries use jitter?").decision.standing == "superseded"


def test_a_failed_attempt_is_superseded_and_has_no_part_in_the_commit(told):
    line = "if now > expires - SKEW: token = refresh(grant, scope, audience)"
    archive = told(
        f"""U: logins expire at random
C: It could be clock skew, so I'll refresh a minute early instead.
patch auth.py\n  -refresh()\n  +{line}
$ pytest => 1 1 failed in 0.1s
C: The margin didn't help. I'll put a lock around the refresh, because workers share one grant.
patch auth.py\n  -{line}\n  +with lock: {line}
$ pytest => 0 1 passed in 0.1s
$ git commit -am Lock => 0 [main a1b2c3d] Lock"""
    )
    attempt, fix = archive.trace("why refresh early for clock skew?").decision, archive.trace("a1b2c3d").decision
    assert (attempt.standing, attempt.superseded_by, attempt.commits) == ("superseded", fix.id, ())


def test_a_plan_is_applied_by_a_later_session(told):
    archive = told(f"U: let's use jitter, but not today\nA: Noted.\n---\nU: add the jitter\n{PATCH}\nA: Added.")
    plan = archive.entities(kind="decision").entities[0].evidence[-1].ref
    assert archive.trace(plan).decision.files == ("app/retry.py",)


@pytest.mark.parametrize(
    ("as_of", "expected"),
    [
        ("2026-03-02T10:00:05Z", ("selected", "current")),
        ("2026-03-02T10:00:06Z", ("applied", "current")),
        ("2026-03-03", ("verified", "current")),
        ("2026-03-05", ("verified", "superseded")),
    ],
)
def test_as_of_tells_what_was_so_then(shop, as_of, expected):
    decision = shop.trace(CACHE, as_of=as_of).decision
    assert (decision.state, decision.standing) == expected


def test_as_of_hides_what_came_later(shop):
    decision = shop.trace("why did we switch to valkey?").decision
    for target in ("why did we switch to valkey?", decision.id):
        assert shop.trace(target, as_of="2026-03-03").status == "not_found"


def test_every_ref_of_a_story_leads_back_to_it(shop):
    trace = shop.trace(KEY)
    refs = [step.event.ref for step in trace.story[-5:]]
    assert {shop.trace(ref).decision.id for ref in refs} == {trace.decision.id}


@pytest.mark.parametrize("target", ["shop/prices.py", "./shop/prices.py", "prices.py", "/home/dev/shop/shop/prices.py"])
def test_a_file_gives_its_latest_decision_and_names_the_others(shop, target):
    trace = shop.trace(target)
    assert trace.decision.summary.startswith("let's use valkey")
    assert [other.summary[:13] for other in trace.others] == ["use memcached"]


@pytest.mark.parametrize(
    ("commit", "file"),
    [("a1b2c3d", "shop/charge.py"), ("a1b2c3d" + "0" * 33, "shop/charge.py"), ("b2c3d4e", "shop/prices.py")],
    ids=["short", "full", "quiet"],
)
def test_a_commit(shop, commit, file):
    assert shop.trace(commit).decision.files == (file,)


@pytest.mark.parametrize("target", ["9f9f9f9", "shop/nowhere.py", "???", "why is there a kubernetes operator?"])
def test_what_the_archive_lacks_is_not_found(shop, target):
    trace = shop.trace(target)
    assert (trace.status, trace.decision, trace.story) == ("not_found", None, ())


def test_something_similar_gives_leads_and_the_missing_words(shop):
    trace = shop.trace("why is the price list cached in Varnish?")
    assert (trace.status, trace.unmatched) == ("not_found", ("Varnish",))
    assert "price list" in trace.leads[0].text


def test_what_was_dropped_is_told_with_its_reversal_before_the_facts(shop):
    roles = [step.role for step in shop.trace(CACHE).story]
    assert roles.index("choice") < roles.index("later") < roles.index("edit")


def test_a_passage_that_is_not_listed_can_be_traced_and_corrected(told):
    archive = told()
    ref = archive.search("signed with the store key", mode="literal").hits[0].ref
    decision = archive.trace(f"{ref}.s2").decision
    assert ("append only" in decision.summary, decision.files) == (True, ())
    archive.correct(decision.id, summary="Vouchers are never changed.")
    archive.rebuild()
    assert archive.trace(decision.id).decision.summary == "Vouchers are never changed."
    assert "Vouchers are never changed." in [entity.name for entity in archive.entities(kind="decision").entities]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("was the idempotency key on every charge tested?", "Yes. After the last edit, passed: pytest → 5 passed"),
        (
            "was valkey for the price list tested?",
            "Not as far as the transcript shows: no check is seen after the change.",
        ),
        ("did we ever put a CDN in front of the thumbnails?", "It came up, and was turned down."),
        ("did we ever use banker's rounding for invoices?", "It was done. Later it was reverted."),
        ("what were the options besides an idempotency key with every charge?", "| Lock the order row while charging."),
    ],
)
def test_some_questions_get_their_own_answer_first(shop, in_shop, question, answer):
    said = shop.trace(question).answer
    assert answer in said
    assert said[:20] in in_shop("trace", question).out.partition("Decision")[0]


def test_a_why_has_no_such_answer(shop):
    assert shop.trace(KEY).answer is None


@pytest.mark.parametrize(
    "form", ["{}", "why {}?", "what did we decide about {}", "can you remind me why, some time ago, we went for {}?"]
)
def test_not_found_does_not_depend_on_a_questions_length_or_form(shop, form):
    assert shop.trace(form.format("banker's rounding for invoices")).status == "found"
    assert shop.trace(form.format("monthly numbering of delivery notes")).status == "not_found"


def test_a_decision_has_only_the_edits_that_were_made_for_it(told):
    archive = told(
        "U: use jitter for retries instead of a fixed delay. also store invoice amounts as integer cents\n"
        f"{PATCH}\npatch app/invoice.py\n  -amount: float\n  +amount_cents: int\n"
        "A: Retries now wait with jitter.\n\n  Invoice amounts are stored as integer cents."
    )
    questions = ("why do retries use jitter?", "why are invoice amounts integer cents?")
    assert [archive.trace(question).decision.files for question in questions] == [
        ("app/retry.py",),
        ("app/invoice.py",),
    ]


def test_what_the_agent_turns_down_is_rejected_and_gets_no_edit_beside_it(told):
    archive = told(
        "U: go through the two findings of the review\n"
        f"{PATCH}\n$ pytest => 0 5 passed in 0.2s\n"
        "A: **Fixed**\n  - Retries now wait with jitter, so that clients do not return in step.\n"
        "  **Declined**\n  - Pooling the gateway sockets is overkill at ten calls a minute, and not worth the state."
    )
    fixed, declined = (archive.trace(f"why {q}?").decision for q in ("do retries use jitter", "no pooling of sockets"))
    assert (fixed.state, fixed.standing) == ("verified", "current")
    assert (declined.state, declined.standing, declined.by, declined.files) == ("mentioned", "rejected", "agent", ())


@pytest.mark.parametrize(
    ("path", "state"), [("docs/plans/retries.md", "selected"), ("/home/dev/.config/app/retry.toml", "applied")]
)
def test_a_plan_carries_nothing_out_and_a_file_outside_the_repository_may(told, path, state):
    archive = told(
        "U: use jitter for retries instead of a fixed delay\n"
        f"patch {path}\n  -delay = 1\n  +delay = jitter\nA: Retries are to wait with jitter."
    )
    assert archive.trace("why do retries use jitter?").decision.state == state


def test_a_go_ahead_is_told_as_what_it_agreed_to(told):
    wish = "retries should wait with jitter."
    archive = told(f"U: {wish}\nA: Noted.\nU: ok, let's go, on a fresh branch with tidy history\n{PATCH}\nA: Done.")
    decision = archive.trace("why do retries wait with jitter?").decision
    assert (decision.summary, decision.state) == (wish, "applied")


def test_filters_narrow_the_search(shop):
    session = shop.trace(CACHE).decision.session
    assert shop.trace("why the price list?", session=session).decision.session == session
    assert shop.trace(KEY, session=session).status == "not_found"


def test_the_repository_today_is_kept_apart_from_the_transcript(archive, tmp_path):
    repo, line = tmp_path / "repo", "delay = jitter(attempt)"
    subprocess.run(["git", "init", "-q", repo], check=True)
    rollout = Rollout(cwd=str(repo)).user("use jitter for retries").patch("retry.py", line, "delay = 1")
    archive.ingest([rollout.write(tmp_path / "rollouts")], embed=False)
    traces = []
    for content in (line, "pass"):
        (repo / "retry.py").write_text(f"{content}\n")
        traces.append(archive.trace("retry.py"))
    assert [trace.repository.state for trace in traces] == ["present", "gone"]
    assert traces[0].decision == traces[1].decision


def test_an_empty_target_is_wrong_usage(shop):
    with pytest.raises(UsageError, match="a question, a ref, a file or a commit"):
        shop.trace("  ")


def test_a_pick_after_a_question_about_the_options_is_of_the_latest_offer(told):
    archive = told(
        "U: plan the exporter\nA: Which language?\n  A) Go\n  B) Rust\nU: b\n"
        "A: Which layout?\n  A) One ledger file\n  B) A folder for each month\nU: pros and cons?\n"
        "A: Merging is harder with one, and listing with the other.\nU: a\nA: Noted."
    )
    decision = archive.trace("why one ledger file?").decision
    assert (decision.rule, decision.summary) == ("pick", "A) One ledger file")


@pytest.mark.parametrize(
    ("rewritten", "standing"),
    [("return sorted(rows, key=lambda row: (row.invoice, row.date))", "current"), ("shuffle(rows)", "superseded")],
)
def test_a_rewrite_that_keeps_the_words_of_a_choice_does_not_replace_it(told, rewritten, standing):
    old = "ordered = sorted(load(), key=invoice_date)"
    archive = told(
        f"U: let's use sorted output with the invoice date as key\npatch out.py\n  +{old}\nA: Done.\n---\n"
        f"U: tidy the module\npatch out.py\n  -{old}\n  +{rewritten}\nA: Done."
    )
    assert archive.trace("why is the output sorted by invoice date?").decision.standing == standing


def test_the_chosen_line_is_the_sentence_of_the_work_that_was_asked_about(told):
    archive = told(
        f"U: retries hammer the server\nC: I'm restructuring the client module, because it is tangled.\n{PATCH}\n"
        "A: Retries now wait with jitter."
    )
    decision = archive.trace("why do retries wait with jitter?").decision
    assert (decision.summary, decision.state) == ("Retries now wait with jitter.", "applied")
