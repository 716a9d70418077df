"""Floors a little under the figures of the labelled sets, with the model and without. See docs/trace.md."""

from statistics import mean

import pytest

from tests.benchmarks import tracing
from tests.support.model import use_default_model

FLOORS = {"state": 0.75, "standing": 0.87, "verified is true": 0.87, "alternatives": 0.46, "files": 0.7}
WITH_MODEL = pytest.mark.network


def shortfalls(archive, questions, found, abstains):
    figures = {figure: mean(mark for _, mark in cases) for figure, cases in tracing.marks(archive, questions).items()}
    floors = FLOORS | {"found": found, "abstains": abstains}
    return {figure: figures[figure] for figure, floor in floors.items() if figures[figure] < floor}


@pytest.mark.parametrize(("model", "found"), [(False, 0.41), pytest.param(True, 0.64, marks=WITH_MODEL)])
def test_stories(archive, monkeypatch, model, found):
    if model:
        use_default_model(monkeypatch)
    assert archive.ingest(sorted(tracing.STORIES.glob("*/sessions")), embed=model).warnings == ()
    assert shortfalls(archive, tracing.story_questions(), found, abstains=0.85) == {}


@pytest.mark.parametrize(
    ("model", "found", "abstains"), [(False, 0.43, 0.85), pytest.param(True, 0.7, 0.65, marks=WITH_MODEL)]
)
def test_dialogues(archive, tmp_path, monkeypatch, model, found, abstains):
    if model:
        use_default_model(monkeypatch)
    assert archive.ingest(tracing.write_dialogues(tmp_path / "rollouts"), embed=model).warnings == ()
    assert shortfalls(archive, tracing.dialogue_questions(), found, abstains) == {}
