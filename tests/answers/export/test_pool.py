"""The documented queries over several machines' Parquet exports give what one archive of everything gives."""

import json
import subprocess
import sys

import duckdb
import pytest

from sessionmem import Archive, Memory
from tests.support.consumers import documented, need
from tests.support.reflecting import on, solve, spend, struggle
from tests.support.transcripts import Transcript

VIEWS, QUERIES = ([part for part in block.split(";") if part.strip()] for block in documented("sql"))
OWN = """WITH events AS (SELECT * FROM main.events WHERE NOT inherited),
              episodes AS (SELECT * FROM main.episodes WHERE ref IN (SELECT ref FROM events)),
              usage AS (SELECT *, substr(time, 1, 7) AS month FROM main.usage)"""
CLICKHOUSE = """
import json, sys
from chdb.session import Session

with Session(":memory:?send_crash_reports.enabled=false") as session:
    session.query("SET output_format_json_quote_64bit_integers = 0")
    answers = [session.query(query, "JSONCompactEachRow") for query in json.load(sys.stdin)]
    print(json.dumps([[json.loads(line) for line in answer.bytes().splitlines()] for answer in answers]))
"""


def check(transcript, name):
    """A Claude Code turn that spends tokens on a failing check."""
    transcript.user(f"New topic: find out why the {name} report comes out empty on Mondays.")
    transcript.use("Bash", {"command": f"pytest {name}"}, usage={"input_tokens": 700, "output_tokens": 30})
    transcript.result("Exit code 1\n1 failed", True)
    return transcript.assistant(f"The {name} week starts on Sunday.", usage={"input_tokens": 900, "output_tokens": 11})


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """The folder that holds the pool, and the answers of one archive of all the transcripts."""
    root = tmp_path_factory.mktemp("team")
    ann, bob, cat = machines = [root / name for name in ("ann", "bob", "cat")]

    same = spend(struggle(on(1)), 1000, 50, 1050)
    fork = spend(solve(same.fork(), "refund"), 300, 7, 1357)
    same.write(ann), same.write(bob), fork.write(bob), fork.write(cat)

    growing = on(31).user("Make the fee module round its totals to whole cents.").patch("fee.py", "round(fee)", "fee")
    spend(growing, 2000, 20, 2020).write(ann)  # amid a turn, whose tokens then grow
    spend(growing.command("pytest", "1 passed in 1s"), 2500, 30, 4550).assistant("Rounded.").write(bob)
    growing.wait(days=2).user("New topic: throw away the uncommitted work in this folder.")
    spend(growing.command("git checkout -- fee.py").assistant("It is gone."), 100, 5, 4655).write(cat)

    undone = (
        solve(on(5, remote="https://example.com/dev/shop.git"), "tax").user("Drop the table.").command("make x", "", 2)
    )
    undone.write(cat)
    solve(undone.rollback(), "cart", "New topic: make the cart module round its totals.").write(ann)

    original, resumed = check(Transcript(), "sales"), Transcript()
    resumed.records = [record | {"sessionId": resumed.id} for record in original.records]
    resumed.tip, resumed.clock = original.tip, original.clock
    original.write(ann), check(resumed, "stock").write(bob)

    with Memory(root / "archives" / "bob", tenant="acme") as memory:  # Bob's transcripts are not his archive's first.
        memory.add(user_id="u1", session_id="t1", messages=[{"role": "user", "content": "Hello."}])
    for machine in machines:
        with Archive(root / "archives" / machine.name) as archive:
            archive.ingest([machine], embed=False)
            archive.export("parquet", root / "pool" / machine.name)
    with Archive(root / "archives" / "all") as archive:
        archive.ingest(machines, embed=False)
        return root, [ordered(archive.sql(f"{OWN} {query}").rows) for query in QUERIES]


def ordered(rows):
    return sorted(map(tuple, rows), key=repr)


def in_duckdb(views):
    with duckdb.connect() as connection:
        for view in views:
            connection.execute(view.replace("file(", "read_parquet("))
        return [ordered(connection.execute(query).fetchall()) for query in QUERIES]


def test_clickhouse_counts_copies_once(team):
    need("chdb")
    root, truth = team
    statements = json.dumps([*VIEWS, *QUERIES])
    ran = subprocess.run([sys.executable, "-c", CLICKHOUSE], input=statements, cwd=root, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert [ordered(rows) for rows in json.loads(ran.stdout)[len(VIEWS) :]] == truth


def test_duckdb_counts_copies_once(team, monkeypatch):
    root, truth = team
    monkeypatch.chdir(root)
    assert in_duckdb(VIEWS) == truth
    with_copies = in_duckdb(view.partition("QUALIFY")[0] for view in VIEWS)
    assert all(found != true for found, true in zip(with_copies, truth, strict=True))


def test_the_truth_is_what_the_team_did(team):
    sessions, episodes, _, tokens = team[1]
    assert sessions == [("claude-code", 2, 0), ("codex", 4, 1)]
    assert ("example.com/dev/app", "reverted", 1) in episodes
    assert sum(row[-1] for row in tokens) == 50 + 7 + 20 + 30 + 5 + 2 * (30 + 11)
