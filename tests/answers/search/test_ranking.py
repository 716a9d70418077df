"""Ranked search without a model."""

import json

import pytest

from sessionmem.errors import UsageError
from tests.support.rollouts import Rollout

ERROR = "KeyError: 'tenant_id' in load_profile"
HASH = "9fceb02d0ae598e95dc970b74767f19372d61af8"


def texts(result):
    return [hit.text for hit in result.hits]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("retry count", "maxRetryCount"),
        ("maxretrycount", "maxRetryCount"),
        ("github", "GitHub"),
        ("pool_size", "POOL_SIZE"),
        ("billing/invoice.py", "src/billing/invoice.py"),
        ("9fceb02", HASH),
        (HASH, HASH),
        ("41c2e7a9d0ae598e95dc970b74767f19372d61af", "41c2e7a"),
        ("認証", "認証エラー"),
        ("configuracion", "configuración"),
        ("who writes ledgers", "wrote the ledger"),
        ("=> {", "x => {"),
        ('"THE   ledger"', "wrote the ledger"),
        ("overheated", "overheated"),
        ("etryCou", "maxRetryCount"),
    ],
)
def test_identifiers_paths_hashes_and_scripts(holding, query, expected):
    rollout = Rollout().user("begin")
    said = ["Set maxRetryCount on GitHub", "POOL_SIZE is 4", "See src/billing/invoice.py", f"At {HASH}", "Is 41c2e7a"]
    said += ["これは認証エラーです", "La configuración", "Ann wrote the ledger", "x => {", "The count of billing"]
    for text in said:
        rollout.assistant(text)
    assert expected in holding(rollout.command("make", "\x1b[31moverheated\x1b[0m")).search(query).hits[0].text


def test_an_error_is_found_where_it_arose(holding):
    rollout = Rollout().user("run the tests").command("cat notes.txt", f"we once saw {ERROR}")
    rollout.command("pytest", "collected 90\n" + "test_x PASSED\n" * 200 + ERROR, 1)
    rollout.command(f'rg "{ERROR}"', "", 1).assistant(f"The failure is {ERROR}.")
    found = holding(rollout).search(ERROR)
    assert (found.mode, found.warnings) == ("lexical", ())
    assert [hit.text.split()[0] for hit in found.hits[:2]] == ["pytest", "The"]
    assert found.hits[0].text.endswith(ERROR) and len(found.hits[0].text) < 500


def test_an_error_that_differs_in_a_number_is_found_with_a_warning(holding):
    found = holding(Rollout().user("go").command("make", "main.c:12: error: stray token", 2)).search(
        "main.c:98: error: stray token"
    )
    assert found.hits[0].exit_code == 2
    assert found.warnings == ("No hit has exactly that text. These have some of its words.",)


def test_copies_fold_into_the_original_and_a_flag_brings_them_back(holding):
    parent = Rollout().user("why is the walrus slow").assistant("The walrus lacks an index.")
    child = parent.fork().user("go on")
    archive = holding(child)
    assert [hit.inherited for hit in archive.search("lacks index").hits] == [True]
    holding(parent)
    assert [(hit.session, hit.inherited) for hit in archive.search("lacks index").hits] == [(parent.id, False)]
    assert [hit.session for hit in archive.search("lacks index", copies=True).hits] == [parent.id, child.id]
    assert [hit.session for hit in archive.search("lacks index", session=child.id).hits] == [child.id]


def test_context_and_undone_turns_rank_below_and_own_output_stays_out(holding):
    rollout = Rollout().context("<environment_context>walrus tusks</environment_context>")
    rollout.user("polish the walrus tusks now").rollback().user("are walrus tusks ivory")
    archive = holding(rollout.command("sessionmem search walrus", "walrus tusks"))
    first, *rest = archive.search("walrus tusks").hits
    assert first.text == "are walrus tusks ivory"
    assert {(hit.kind, hit.undone) for hit in rest} == {("user", True), ("context", False)}
    assert "command" in {hit.kind for hit in archive.search("walrus tusks", copies=True).hits}


def test_reruns_fold_but_opposite_statements_do_not(holding):
    rollout = Rollout().user("go")
    for seconds in range(5):
        rollout.command("pytest", f"FAILED test_walrus in 0.{seconds}s", 1)
    words = "keep the old heron cache around for each of our seven busy regional data centres until spring"
    archive = holding(rollout.assistant(f"Do {words}").assistant(f"Do not {words}"))
    assert [hit.folded for hit in archive.search("test_walrus").hits] == [4]
    assert len(archive.search("heron cache").hits) == 2


def test_grouped_hits_reach_past_a_session_with_many(holding):
    loud = Rollout().user("walrus")
    for number in range(150):
        loud.assistant(f"walrus walrus {number}")
    quiet = Rollout().user("a long request that speaks of one walrus among many other matters of no interest")
    archive = holding(loud, quiet)
    assert [hit.session for hit in archive.search("walrus", 2, by="session").hits] == [loud.id, quiet.id]
    assert len(archive.search("walrus", by="episode").hits) == 2
    assert len(archive.search("walrus", 500).hits) == 152


def test_the_question_says_which_kind_of_event_is_wanted(holding):
    rollout = Rollout().user("please vacuum the orders table").command("psql -c 'vacuum orders' # table", "VACUUM")
    archive = holding(rollout.assistant("The orders table needed a vacuum because its rows were dead."))
    assert archive.search("when did I ask to vacuum the orders table?").hits[0].kind == "user"
    assert archive.search("where did we vacuum the orders table?").hits[0].kind == "command"
    assert archive.search("why vacuum the orders table?").hits[0].kind == "assistant"


def test_a_synonym_lifts_a_hit(holding):
    archive = holding(*(Rollout().user(f"the importer {verb} today") for verb in ("sings", "hangs", "dances")))
    assert archive.search("importer freezes").hits[0].text == "the importer hangs today"


def test_a_mistyped_word_is_corrected_aloud_but_exact_text_never(holding):
    archive = holding(Rollout().user("the heron is late").assistant("We receive the manifest twice."))
    found = archive.search("recieve")
    assert texts(found) == ["We receive the manifest twice."]
    assert found.warnings == ("Nothing has 'recieve', so 'receive' was taken for it.",)
    for query, mode in [('"recieve"', "auto"), ("recieve", "literal"), ("heros", "auto")]:
        assert not archive.search(query, mode=mode).hits


def test_time_words_steer(holding):
    months = {month: Rollout(start=f"2026-0{month}-10T10:00:00").user(f"deploy broke, case {month}") for month in "135"}
    archive = holding(*months.values())
    for question, month in [
        ("what broke the deploy in March 2026?", "3"),
        ("deploy broke before February 2026", "1"),
        ("when was the first time the deploy broke?", "1"),
        ("when was the last time the deploy broke?", "5"),
    ]:
        assert archive.search(question).hits[0].session == months[month].id, question
    assert archive.search("what broke last month?", as_of="2026-04-15").hits[0].session == months["3"].id


def test_an_explanation_sums_to_the_score(stories):
    hit = stories.search("retry refresh token", explain=True).hits[0]
    assert hit.explanation.words == ("retry", "refresh", "token")
    assert sum(hit.explanation.parts.values()) == pytest.approx(hit.score, abs=0.01)


def test_wrong_arguments_name_the_choices(stories):
    with pytest.raises(UsageError, match="auto, literal, regex"):
        stories.search("x", mode="fuzzy")
    with pytest.raises(UsageError, match="event, episode, session"):
        stories.search("x", by="day")
    with pytest.raises(UsageError, match="at least 1"):
        stories.search("x", 0)


def test_the_command_prints_within_80_columns(cli, stories):
    ran = cli("search", "--archive", stories.path, "--explain", "refresh", "token", "already", "used")
    first = stories.search("refresh token already used").hits[0]
    assert ran.code == 0 and ran.out.startswith(first.ref) and "score " in ran.out
    assert max(map(len, ran.out.splitlines())) <= 80 and "\x1b" not in ran.out


def test_the_command_gives_the_methods_json_and_succeeds_with_no_hits(cli, stories):
    ran = cli("search", "--archive", stories.path, "--json", "--kind", "user", "--by", "session", "token")
    assert json.loads(ran.out) == stories.search("token", by="session", kind="user").to_dict()
    assert cli("search", "--archive", stories.path, "xylophone") == (0, "Nothing matches (lexical search).\n", "")
