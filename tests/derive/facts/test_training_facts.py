import subprocess
import sys

import numpy as np
import pytest

from sessionmem.derive.facts.network import WEIGHTS
from tests.benchmarks.facts import score
from training.facts.exchanges import FOLDER, load

PERSON = """# en shop
u: hi, {1 f home|I live in Leeds}
u: where is my parcel?
u: {2 f home >1|We moved to York}
? 2 where do I live?
"""


@pytest.mark.parametrize(
    ("line", "problem"),
    [("u: {3 f castle|mine}", "no subject"), ("u: {3 f home >9|York}", "No fact '9'"), ("u: {oops}", "braces")],
)
def test_a_wrong_label_is_named_with_its_line(tmp_path, line, problem):
    (path := tmp_path / "a.txt").write_text(PERSON + line)
    with pytest.raises(ValueError, match=rf"a\.txt, line 6: .*{problem}"):
        load(path)


def test_the_labelled_exchanges_can_be_read():
    assert sum(len(block.turns) for path in FOLDER.glob("*.txt") for block in load(path)) > 3000


def test_exchanges_are_scored_through_memory(tmp_path):
    (path := tmp_path / "a.txt").write_text(PERSON)
    cases = {figure: [counts for counts, _ in own] for figure, own in score(load(path), embed=False).items()}
    assert cases["facts kept"] == [True, True]
    assert cases["recalled for their question"] == cases["corrections that replace"] == [True]
    assert cases["junk kept"] == cases["replacements that are wrong"] == [False]


def test_one_command_trains_and_measures(tmp_path):
    pytest.importorskip("sklearn"), pytest.importorskip("torch")
    (path := tmp_path / "a.txt").write_text(PERSON)
    command = [
        sys.executable,
        "-m",
        "training.facts",
        path,
        path,
        path,
        "--passes",
        "1",
        "--weights",
        tmp_path / "w.npz",
    ]
    ran = subprocess.run(command, cwd=FOLDER.parents[1], capture_output=True, text=True, check=False)

    assert ran.returncode == 0, ran.stderr
    assert "facts kept: " in ran.stdout
    with np.load(tmp_path / "w.npz") as made, np.load(WEIGHTS) as shipped:
        assert {name: made[name].shape for name in made} == {name: shipped[name].shape for name in shipped}
