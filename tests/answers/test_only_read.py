"""Answers reach the store through its typed queries. import-linter sees imports, and this sees attributes."""

import ast
from pathlib import Path

from sessionmem import answers
from sessionmem.store import Store
from sessionmem.store.event_query import EventQuery

RAW_SQL = {"database", "select", *(name for name in {*vars(Store), *vars(EventQuery)} if name.startswith("_"))}


def raw_sql_uses(source):
    return [
        f"{node.lineno}: {ast.unparse(node)}"
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and node.attr in RAW_SQL
        and not node.attr.startswith("__")
        and ast.unparse(node.value) != "self"
    ]


def test_no_answer_runs_sql_on_the_store():
    found = {path: raw_sql_uses(path.read_text("utf-8")) for path in Path(answers.__file__).parent.rglob("*.py")}
    assert found
    assert {path: uses for path, uses in found.items() if uses} == {}


def test_each_way_to_raw_sql_is_noticed():
    assert len(raw_sql_uses("self.store.database.execute(q); store.select(q); store.query()._and(q)")) == 3
