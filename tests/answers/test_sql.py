import csv
import io
import json
from pathlib import Path

import pytest

import sessionmem
from sessionmem import Archive, Memory
from sessionmem.answers.tables import TABLES
from sessionmem.errors import UsageError
from tests.support import columns
from tests.support.reflecting import ingest, on, spend, struggle


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("sql") / "archive") as archive:
        ingest(archive, spend(struggle(on(1)), 1000, 100, 1100))
        archive.review(archive.review(of="episode").candidates[0].id, verdict="accepted", tags="money", by="dev")
        yield archive


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT project, events FROM sessions", [("example.com/dev/app", 9)]),
        ("SELECT outcome, count(*) FROM checks GROUP BY 1", [("failed", 2), ("passed", 1)]),
        ("SELECT state, files, verdict FROM episodes", [("verified", '["invoice.py"]', "accepted")]),
        ("SELECT value, author FROM labels, json_each(tags)", [("money", "dev")]),
        ("SELECT input, cached, output FROM usage", [(1000, 500, 100)]),
        ("SELECT status, failed_attempts FROM experiences", [("verified", 1)]),
        ("SELECT DISTINCT exit_code FROM errors JOIN events USING (ref)", [(1,)]),
        ("-- a comment\nWITH e AS (SELECT * FROM events WHERE text REGEXP '^\\d|EUR') SELECT kind FROM e", [("edit",)]),
    ],
)
def test_the_views(solved, query, rows):
    assert list(solved.sql(query).rows) == rows


@pytest.mark.parametrize("name", TABLES)
def test_every_view_gives_its_documented_columns(solved, name):
    result = solved.sql(f"SELECT * FROM {name}")
    assert result.rows and result.columns == tuple(column.name for column in TABLES[name].columns)


def test_the_documented_columns_are_current():
    for page, text in columns.generate().items():
        assert page.read_text(encoding="utf-8") == text, "run: python -m tests.support.columns"


def test_the_documented_queries_run(solved):
    queries = (columns.DOCS / "sql.md").read_text(encoding="utf-8").split("```sql\n")[1:]
    assert queries and all(solved.sql(query.partition("```")[0]).rows for query in queries)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM events",
        "WITH x AS (SELECT 1) DELETE FROM events",
        "SELECT 1; DROP TABLE events",
        "ATTACH '{file}' AS other",
        "VACUUM INTO '{file}'",
        "PRAGMA query_only = 0",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('{file}')",
        "",
    ],
)
def test_it_only_reads(solved, tmp_path, query):
    with pytest.raises(UsageError):
        solved.sql(query.format(file=tmp_path / "made.db"))
    assert not list(tmp_path.iterdir())
    assert solved.sql("SELECT count(*) FROM events").rows == ((9,),)


def test_it_sees_one_scope(archive):
    ingest(archive, on(1).user("My own request."))
    with Memory(archive.path, tenant="acme") as memory:
        memory.add(user_id="u1", agent_id="a", session_id="t", messages=[{"role": "user", "content": "I like tea."}])
    assert archive.sql("SELECT text FROM events").rows == (("My own request.",),)
    with Archive(archive.path, tenant="acme", user="u1") as theirs:
        assert theirs.sql("SELECT text FROM events").rows == (("I like tea.",),)


def test_no_csv_cell_is_a_formula(archive, cli):
    risky = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "＝1+1", 'a,"b"\n=2']
    session = on(1)
    for text in risky:
        session.user(text)
    ingest(archive, session)
    ran = cli("sql", """SELECT text AS "=name", -1, char(9) || '=1' FROM events""", "--csv")
    header, *rows = csv.reader(io.StringIO(ran.out, newline=""))
    assert header[0] == "'=name"
    assert rows == [[text if text[0] == "a" else f"'{text}", "-1", "'\t=1"] for text in risky]


def test_the_command(solved, cli):
    def run(*arguments):
        return cli("sql", *arguments, "--archive", solved.path)

    assert run("SELECT kind, ok FROM events WHERE kind = 'edit'").out.split() == [
        "kind",
        "ok",
        "edit",
        "1",
        "edit",
        "1",
        "2",
        "rows",
    ]
    assert max(map(len, run("SELECT * FROM events").out.splitlines())) <= 80
    cut = run("SELECT position FROM events", "--limit", "2", "--json")
    assert (json.loads(cut.out)["rows"], json.loads(cut.out)["truncated"]) == ([[1], [2]], True)
    assert all(name in run().out for name in TABLES)
    wrong = run("SELECT colour FROM events")
    assert wrong.code == 2 and "no such column: colour" in wrong.err


def test_a_damaged_index_is_rebuilt_and_not_blamed_on_the_query(tmp_path):
    query = "SELECT id, state FROM decisions"
    with Archive(tmp_path) as archive:
        archive.ingest([Path(sessionmem.__file__).parent / "demo"], embed=False)
        expected = archive.sql(query).rows
    index = max((tmp_path / "derived" / "provenance").iterdir(), key=lambda path: path.stat().st_size)
    index.write_bytes(b"\xa5" * index.stat().st_size)
    with Archive(tmp_path) as archive:
        assert archive.sql(query).rows == expected != ()
