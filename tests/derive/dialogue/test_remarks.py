"""Requests, corrections, failures and what was put off."""

from tests.support.talking import talk


def texts(quotes):
    return [quote.text for quote in quotes]


def test_a_go_ahead_is_no_request():
    dialogue = talk("add retries to the uploader", "Shall I cap them?", "yes", "Done.", "keep going")
    assert texts(dialogue.requests) == [dialogue.goal.text] == ["add retries to the uploader"]


def test_a_complaint_is_a_correction():
    dialogue = talk("fix the login", "login.py", "Fixed.", "still fails with the same error")
    assert texts(dialogue.corrections) == ["still fails with the same error"]


def test_a_failure_counts_only_after_something_was_tried():
    report = "Raising the pool size didn't help, the workers still deadlock."
    assert texts(talk("workers hang", "pool.py", report).failures) == [report]
    assert talk("workers hang", report).failures == ()


def test_a_short_report_of_failure_comes_with_what_it_refers_to():
    report = "A spare slot costs the last byte of a frame. I took that out again."
    assert texts(talk("frames vanish", "ring.py", f"{report} What next?").failures) == [report]


def test_what_is_left_open_and_what_was_asked_last():
    reply = "The parser is in.\n\nStill to do:\n- quoted newlines\n- byte order marks\n\nShould empty rows be skipped?"
    dialogue = talk("write a CSV parser", "parser.py", reply)
    assert texts(dialogue.deferred) == ["quoted newlines", "byte order marks"]
    assert dialogue.question.text == "Should empty rows be skipped?"
