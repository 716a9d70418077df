"""What each format holds, and that other programs can read it."""

import json

import duckdb
import jsonschema
import pytest

from sessionmem import Archive
from sessionmem.masking import anonymous
from tests.support import schemas
from tests.support.columns import PARQUET
from tests.support.examples import on
from tests.support.reflecting import ingest, solve, struggle

DATASETS = ("sft", "preference", "evals")
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
PRIVATE = (SECRET, "/home/dev", "owner@example.org", "HIDDEN", "INJECTED")


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def examples(archive, format, folder):
    archive.export(format, folder, validation=0)
    return lines(folder / "train.jsonl")


@pytest.fixture(scope="module")
def exported(tmp_path_factory, stories):
    """A folder for each format, of all the stories."""
    folder = tmp_path_factory.mktemp("exported")
    for format in (*DATASETS, "parquet"):
        assert stories.export(format, folder / format, validation=0.4).selected
    return folder


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A solved task with something private in every sort of event."""
    told = f"Ask owner@example.org, see /home/dev/notes.txt and use {SECRET} there."
    session = on(1, git={"commit_hash": "0" * 40}).context("<environment_context>INJECTED</environment_context>")
    session.user(f"Fix the crash in tests/test_tax.py. {told}").command(
        "pytest tests/test_tax.py", f"{told}\n1 failed", 1
    )
    session.patch("notes.md", told, "No notes yet.", ok=False)
    session.record("response_item", {"type": "reasoning", "summary": [{"type": "summary_text", "text": "HIDDEN"}]})
    session.commentary(f"<thinking>HIDDEN</thinking>I'll retry. {told}").patch(
        "tax.py", "run(retry=True)", "run(once=True)"
    )
    session.command("pytest tests/test_tax.py", "1 failed", 1).commentary("That didn't help. I'll use a lock instead.")
    session.patch("tax.py", "run(lock=True)", "run(retry=True)").command("pytest tests/test_tax.py", "1 passed in 1s")
    with Archive(tmp_path_factory.mktemp("private") / "archive") as archive:
        yield ingest(archive, session.assistant("Fixed."))


@pytest.mark.parametrize("format", DATASETS)
def test_datasets_fit_their_schemas_and_carry_their_refs(exported, stories, format):
    manifest = json.loads((exported / format / "manifest.json").read_bytes())
    jsonschema.validate(manifest, schemas.load("dataset-manifest"))
    example, origin = (jsonschema.Draft202012Validator(schemas.load(f"dataset-{name}")) for name in (format, "refs"))
    known, ids = {ref for (ref,) in stories.sql("SELECT ref FROM events").rows}, []
    for path in (exported / format).glob("*.jsonl"):
        for number, (body, refs) in enumerate(zip(lines(path), lines(path.parent / "refs" / path.name), strict=True)):
            example.validate(body)
            origin.validate(refs)
            assert refs["line"] == number + 1 and refs["refs"] and known.issuperset(refs["refs"])
            ids.append(refs["id"])
    assert sorted(ids) == sorted(manifest["selected"])


@pytest.mark.parametrize("table", PARQUET)
def test_parquet_fits_its_schemas(exported, table):
    query = "SELECT to_json(t) FROM read_parquet(?, hive_partitioning = false) t LIMIT 100"
    rows = duckdb.execute(query, [str(exported / "parquet" / table / "month=*" / "*.parquet")]).fetchall()
    validator = jsonschema.Draft202012Validator(schemas.load(f"parquet-{table}"))
    assert rows
    for (row,) in rows:
        validator.validate(json.loads(row))


def test_hugging_face_loads_every_export(exported, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    for format in DATASETS:
        loaded = datasets.load_dataset(str(exported / format), cache_dir=tmp_path)
        written = {path.stem: lines(path) for path in (exported / format).glob("*.jsonl")}
        assert {split: len(rows) for split, rows in loaded.items()} == {s: len(rows) for s, rows in written.items()}
        assert written["train"][0].items() <= loaded["train"][0].items()
    files = json.loads((exported / "parquet" / "manifest.json").read_bytes())["files"]
    for table in PARQUET:
        loaded = datasets.load_dataset(str(exported / "parquet"), table, cache_dir=tmp_path)
        assert len(loaded["train"]) == sum(file["rows"] for file in files if file["path"].startswith(f"{table}/"))


def test_conversations_follow_the_rules_of_fine_tuning(exported):
    for example in lines(exported / "sft" / "train.jsonl"):
        messages, defined = example["messages"], {tool["function"]["name"] for tool in example.get("tools", ())}
        assert (messages[0]["role"], messages[-1]["role"]) == ("user", "assistant")
        calls = [(place, call) for place, message in enumerate(messages) for call in message.get("tool_calls", ())]
        assert len({call["id"] for _, call in calls}) == sum(message["role"] == "tool" for message in messages)
        for place, call in calls:
            assert messages[place + 1]["tool_call_id"] == call["id"] and call["function"]["name"] in defined
            assert isinstance(json.loads(call["function"]["arguments"]), dict)


def test_a_conversation(archive, tmp_path):
    session = on(1).user("Round the tax totals.").patch("tax.py", "a", "b", ok=False).commentary("Again.")
    session.patch("tax.py", "round(total)", "total = total").command("pytest", "1 passed in 1s").assistant("Rounded.")
    [example] = examples(ingest(archive, session), "sft", tmp_path / "out")
    assert [(m["role"], m.get("weight")) for m in example["messages"]] == [
        *(("user", None), ("assistant", 0), ("tool", None)),
        *(("assistant", None), ("tool", None)) * 3,
        ("assistant", None),
    ]
    assert example["messages"][7]["tool_calls"][0]["function"] == {
        "name": "shell",
        "arguments": '{"command": "pytest"}',
    }
    assert [example["messages"][place].get("content") for place in (3, 8, 9)] == [None, "1 passed in 1s", "Rounded."]


def test_results_are_shortened_until_a_long_conversation_fits(archive, tmp_path):
    session = on(1).user("Round the tax totals.")
    for number in range(17):
        session.command(f"cat part{number}.txt", f"w{number} x y z " * 2000)
    session.patch("tax.py", "round(total)", "total = total").command("pytest", "1 passed in 1s").assistant("Rounded.")
    [example] = examples(ingest(archive, session), "sft", tmp_path / "out")
    assert (
        "characters left out" in example["messages"][2]["content"] and example["messages"][-1]["content"] == "Rounded."
    )


def test_a_preference_pair(archive, tmp_path):
    [pair] = examples(ingest(archive, struggle(on(1)), solve(on(2), "tax")), "preference", tmp_path / "out")
    assert "currency is missing" in pair["input"]["messages"][0]["content"] and "retry" not in str(pair["input"])
    assert "+rate = lookup(default='EUR')" in pair["preferred_output"][0]["tool_calls"][-1]["function"]["arguments"]
    assert "retry(lookup)" in str(pair["non_preferred_output"]) and "EUR" not in str(pair["non_preferred_output"])


def test_two_archives_can_be_pooled(tmp_path):
    for day, name in enumerate(("tax", "fee"), 1):
        with Archive(tmp_path / name / "archive") as archive:
            ingest(archive, solve(on(day), name)).export("parquet", tmp_path / "pool" / name)
    query = "SELECT month, files, year(started) FROM read_parquet(?, hive_partitioning = true) ORDER BY started"
    rows = duckdb.execute(query, [str(tmp_path / "pool/*/episodes/*/*.parquet")]).fetchall()
    assert rows == [("2026-03", ["tax.py"], 2026), ("2026-03", ["fee.py"], 2026)]
    assert len({path.name for path in tmp_path.glob("pool/*/episodes/*/*.parquet")}) == 2


@pytest.mark.parametrize("format", ["sft", "preference", "parquet", "markdown"])
def test_nothing_private_is_exported(private, tmp_path, format):
    assert private.export(format, tmp_path).selected == 1
    text = ""
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        is_table = path.suffix == ".parquet"
        rows = is_table and duckdb.execute("SELECT to_json(t) FROM read_parquet(?) t", [str(path)]).fetchall()
        text += path.name + (str(rows) if is_table else path.read_text(encoding="utf-8"))
    assert [word for word in PRIVATE if word in text] == []
    assert "Ask [email], see ~/notes.txt and use [secret] there." in text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("/Users/dev/app and /home/dev", "~/app and ~"),
        (r"C:\Users\Some One\app, /mnt/c/Users/dev/app", r"~\app, ~/app"),
        (r'"C:\\Users\\dev\\app"', r'"~\\app"'),
        ("projects/-Users-dev-app", "projects/~-app"),
        ("<first.last+tag@example.co.uk>", "<[email]>"),
        *((same, same) for same in ("git@example.com:a/b", "logo@2x.png", "src/home/page.ts", "/opt/homebrew/bin")),
    ],
)
def test_home_folders_and_addresses(text, masked):
    assert anonymous(text) == masked


def test_markdown_keeps_markup_as_text(archive, tmp_path):
    markdown = pytest.importorskip("markdown_it")
    risky = "<script>x</script> ![a](a.png) [b](javascript:x)\n```\n<b>\n# Not a heading"
    ingest(
        archive, on(1).user(f"Read this.\n{risky}").command("cat a.md", risky).assistant("It is `<b>` and **bold**.")
    )
    [file, _] = archive.export("markdown", tmp_path / "out").files
    html = markdown.MarkdownIt("commonmark").render((tmp_path / "out" / file.path).read_text(encoding="utf-8"))
    assert file.path.startswith("2026-03-01-read-this")
    assert [tag for tag in ("<script", "<img", 'href="java', "<b>", "<h1>Not") if tag in html] == []
    assert "<code>&lt;b&gt;</code> and <strong>bold</strong>" in html and "cat a.md" in html
