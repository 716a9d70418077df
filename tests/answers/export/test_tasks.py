"""The messages with which a task stands alone."""

import pytest

from sessionmem.answers.export.job import Job
from sessionmem.answers.export.tasks import statement
from sessionmem.answers.filters import Filters
from tests.support.reflecting import ingest, on, solve

OFFER = "Two ways to stop the drift:\n1. Round each line to cents.\n2. Keep the totals as integers."
DRIFT = "Why do the invoice totals drift by a cent?"


@pytest.fixture
def said(archive):
    """The statement of the task that a session's last message sets."""

    def read(workspace):
        last = workspace.store.query().of_kind("user").first("id reversed")
        return [event.text for event in statement(Job(workspace, "sft", Filters(), None, None), last, last.id + 1)]

    return lambda session: ingest(archive, session)._workspace.read(read)


@pytest.mark.parametrize("answer", ["yes do it", "option 2", "la segunda, dale", "Implement the proposed change."])
def test_an_answer_comes_with_the_talk_that_led_to_it(said, answer):
    session = solve(on(1), "fee").user(DRIFT).commentary("Let me look.").assistant(OFFER).user(answer)
    assert said(session) == [DRIFT, OFFER, answer]


def test_a_request_that_is_done_is_no_context(said):
    assert said(solve(on(1), "fee", reply=OFFER).user("2")) == [OFFER, "2"]


def test_a_request_of_its_own_needs_none(said):
    request = "Now add a CSV download to the payroll page."
    assert said(solve(on(1), "fee").user(request)) == [request]


@pytest.mark.parametrize("request_", ["keep going", "yes, the second one", "Fix https://example.com/dev/app/issues/28"])
def test_words_that_refer_to_nothing_set_no_task(said, request_):
    assert said(on(1).user(request_)) == []


def test_a_remark_amid_other_work_sets_no_task(said):
    session = on(1).user("Round the tax totals.").patch("tax.py", "b", "a").commentary("Now the fee and cart tables.")
    assert said(session.user("why do you need that?")) == []
