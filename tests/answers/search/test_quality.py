"""A floor under search quality, on the labelled questions of the stories in fixtures/."""

from statistics import mean

import pytest

from sessionmem import Archive
from tests.benchmarks.search_quality import FIGURES, STORIES, search_marks, story_questions
from tests.support.model import use_default_model

# Each floor lets one of the 27 questions be lost. Without the model, hit@5 is below the floor with it.
WITHOUT_MODEL = {"hit@1": 0.70, "hit@5": 0.81, "session@1": 0.96}
WITH_MODEL = {"hit@1": 0.70, "hit@5": 0.92, "session@1": 0.96}


def figures_below(floors, archive):
    events = [event for session in archive.sessions().sessions for event in archive.show(session.id).events]
    marks = [search_marks(archive, events, question, "auto") for question in story_questions(events)]
    figures = dict(zip(FIGURES, map(mean, zip(*marks, strict=True)), strict=True))
    return {name: figures[name] for name, floor in floors.items() if figures[name] < floor}


def test_questions_are_answered_without_the_model(stories):
    assert figures_below(WITHOUT_MODEL, stories) == {}


@pytest.mark.network
def test_more_are_answered_with_the_model(tmp_path, monkeypatch):
    use_default_model(monkeypatch)
    with Archive(tmp_path / "archive") as archive:
        assert archive.ingest(sorted(STORIES.glob("*/sessions"))).warnings == ()
        assert figures_below(WITH_MODEL, archive) == {}
