"""A word is found whether its accents are composed or decomposed, in the text and in the query."""

from unicodedata import normalize

import pytest

from sessionmem import Archive
from tests.support.rollouts import Rollout

WORDS = ["Fähre", "chuyến", "καλημέρα", "новый", "ガイド", "한국어"]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accents")
    for form in ("NFC", "NFD"):
        rollout = Rollout()
        for word in WORDS:
            rollout.user(normalize(form, f"{form}: {'é ' * 400}the {word} timetable"))
        rollout.write(folder / "in")
    with Archive(folder / "archive") as archive:
        archive.ingest([folder / "in"], embed=False)
        yield archive


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("mode", ["auto", "lexical"])
def test_either_form_finds_both(both, form, mode):
    for word in WORDS:
        hits = both.search(normalize(form, word), mode=mode).hits
        assert len({hit.session for hit in hits}) == 2, word
        assert all(word in normalize("NFC", hit.text) for hit in hits), word
