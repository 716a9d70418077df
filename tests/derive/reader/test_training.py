"""The weights that ship, and the command that makes them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sessionmem.derive.reader.network import WEIGHTS
from tests.support.rollouts import Rollout
from training import labels, scripts

ROOT = Path(__file__).parents[3]


def test_the_weights_are_small_and_hold_only_numbers():
    assert WEIGHTS.stat().st_size < 3_000_000
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} == {"f", "i", "u"}


@pytest.mark.parametrize("source", sorted(scripts.FOLDER.glob("*.txt")), ids=lambda path: path.stem)
def test_every_training_decision_is_stated_and_has_a_state(source, tmp_path):
    decisions = [decision for one in scripts.write(source, tmp_path) for decision in one.decisions]
    assert decisions
    assert all(one.choice and one.state in ("mentioned", "selected", "applied", "verified") for one in decisions)


def test_labels_that_name_a_missing_transcript_are_refused(tmp_path):
    (path := tmp_path / "mine/labels/a.json").parent.mkdir(parents=True)
    path.write_text(json.dumps({"file": "mine/gone.jsonl", "decisions": []}))
    with pytest.raises(SystemExit, match=r"a\.json: mine/gone\.jsonl is not in"):
        list(labels.real(tmp_path))


def test_one_command_trains_and_measures(tmp_path):
    pytest.importorskip("sklearn"), pytest.importorskip("torch")
    order = "use jitter for retries instead of a fixed delay"
    transcript = Rollout().user(order).patch("retry.py", "delay = jitter()").write(tmp_path / "mine/shop")
    meant = {"ask": "why jitter?", "state": "applied", "standing": "current", "by": "user", "choice": [[2, order]]}
    (tmp_path / "mine/labels").mkdir()
    given = {"file": str(transcript.relative_to(tmp_path)), "decisions": [meant | {"files": ["retry.py"]}]}
    (tmp_path / "mine/labels/a.json").write_text(json.dumps(given))

    command = [sys.executable, "-m", "training", tmp_path, "--trial", "--weights", tmp_path / "weights.npz"]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert ran.returncode == 0, ran.stderr
    assert "| choice |" in ran.stdout
    with np.load(tmp_path / "weights.npz") as made, np.load(WEIGHTS) as shipped:
        means = [name for name in shipped if name.endswith(" mean")]
        assert (set(made), [made[name].shape for name in means]) == (set(shipped), [shipped[n].shape for n in means])
