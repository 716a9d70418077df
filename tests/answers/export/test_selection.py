"""What an export takes, how it splits it, and what it does to its folder."""

import json

import pytest

from tests.support.examples import on
from tests.support.reflecting import ingest, solve

NAMES = ("tax", "fee", "cart", "stock", "refund", "coupon", "ledger", "payroll")


def origins(folder):
    """The split and origin of each example."""
    return [(p.stem, json.loads(line)) for p in sorted(folder.glob("refs/*")) for line in p.read_bytes().splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def taken(archive, out):
    """Exports sft and gives the subjects of what it took. Only the edit of cart was not checked."""
    unchecked = on(3).user("Rename the cart column.").patch("cart.py", "column = b", "column = a").assistant("Renamed.")
    ingest(archive, solve(on(1), "tax"), solve(on(2), "fee"), unchecked)

    def run(**options):
        archive.export("sft", out, **options)
        text = "".join(path.read_text(encoding="utf-8") for path in out.glob("*.jsonl"))
        return [name for name in NAMES if f"{name}.py" in text]

    return run


def test_state_labels_and_filters(archive, taken):
    assert taken() == ["tax", "fee"]
    assert (taken(state="applied"), taken(state="any")) == (["cart"], ["tax", "fee", "cart"])
    assert (taken(since="2026-03-02"), taken(as_of="2026-03-01")) == (["fee"], ["tax"])
    fee, tax, cart = (candidate.id for candidate in archive.review(of="episode").candidates)
    archive.review(cart, verdict="accepted")
    archive.review(tax, verdict="rejected")
    archive.review(fee, tags="small")
    assert (taken(), taken(label="small"), taken(label="rejected")) == (["fee", "cart"], ["fee"], ["tax"])


def test_the_manifest_says_why_the_rest_was_left_out(archive, taken, out):
    again = solve(on(4).context("<environment_context>x</environment_context>"), "tax")
    copy, fee, tax, cart = (candidate.id for candidate in ingest(archive, again).review(of="episode").candidates)
    archive.review(fee, verdict="rejected")
    taken(project="app")
    manifest = json.loads((out / "manifest.json").read_bytes())
    assert (manifest["selected"], manifest["selection"]) == ([tax], {"project": "app", "validation": "0.1"})
    assert {omission["reason"]: omission["ids"] for omission in manifest["left_out"]} == {
        "nearly the same as an earlier example": [copy],
        "neither verified nor accepted": [cart],
        "rejected in review": [fee],
    }


def test_forks_add_only_their_own_work_and_stay_with_their_parents(archive, out):
    parents = [solve(on(day), name) for day, name in enumerate(NAMES, 1)]
    forks = [solve(parent.fork(), f"other_{name}") for parent, name in zip(parents, NAMES, strict=True)]
    ingest(archive, *parents, *forks).export("sft", out, validation=0.5)
    splits = {origin["session"]: split for split, origin in origins(out)}
    assert len(splits) == 16 and set(splits.values()) == {"train", "validation"}
    assert [splits[fork.id] for fork in forks] == [splits[parent.id] for parent in parents]
    assert {len(origin["refs"]) for _, origin in origins(out)} == {5}


def test_exports_are_deterministic_and_splits_stay_as_the_archive_grows(archive, tmp_path):
    sessions = [solve(on(day), name) for day, name in enumerate(NAMES, 1)]
    ingest(archive, *sessions[4:]).export("sft", tmp_path / "early", validation=0.5)
    ingest(archive, *sessions[:4]).export("sft", tmp_path / "late", validation=0.5)
    early, late = ({(split, o["id"]) for split, o in origins(tmp_path / name)} for name in ("early", "late"))
    assert early < late
    archive.rebuild()
    archive.export("sft", tmp_path / "rebuilt", validation=0.5)
    assert contents(tmp_path / "rebuilt") == contents(tmp_path / "late")


def test_it_replaces_only_its_own_files(taken, cli, out):
    taken(validation=1)
    (out / "mine.txt").write_text("mine")
    taken(validation=0)
    assert sorted(path.name for path in out.iterdir()) == [
        "README.md",
        "manifest.json",
        "mine.txt",
        "refs",
        "train.jsonl",
    ]
    assert "holds an export of sft" in cli("export", "evals", out).err
    (out / "manifest.json").unlink()
    before = contents(out)
    assert "was left alone" in cli("export", "sft", out).err and contents(out) == before


def test_the_command(taken, cli, out):
    ran = cli("export", "sft", out)
    assert "Wrote 2 examples" in ran.out and "1  neither verified nor accepted" in ran.out
    assert "Nothing was selected" in cli("export", "sft", out, "--label", "none-such").err
    for wrong in (("--state", "done"), ("--validation", "2"), ("--versions",)):
        assert cli("export", "sft", out, *wrong).code == 2
