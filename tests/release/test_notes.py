"""What users added to an archive under a release takes effect today, with the derived data of that release or none."""

import shutil
from pathlib import Path

import pytest

import sessionmem
from sessionmem import Archive, Memory, NotFoundError
from tests.release import notes, surface
from tests.release.test_surface import FROZEN

KEPT = {"release-0.1.0.zip": "f66b56fb9140f430f170ecca6c580df8e4c86fbc608bf132090ecf1d26b76fe0"}


@pytest.fixture(scope="module", params=[(name, how) for name in KEPT for how in ("as left", "rebuilt")], ids=" ".join)
def kept(request, tmp_path_factory):
    name, how = request.param
    folder = tmp_path_factory.mktemp("kept")
    shutil.unpack_archive(notes.KEPT / name, folder)
    with Archive(folder) as archive:
        if how == "rebuilt":
            archive.rebuild()
        yield archive


def test_each_release_left_an_archive_that_is_unchanged():
    assert {path.name: surface.checksum(path) for path in notes.KEPT.glob("release-*")} == KEPT
    assert [f"release-{Path(name).stem}.zip" for name in FROZEN] == list(KEPT)


def test_corrections_of_decisions_hold(kept):
    decision = kept.trace(notes.LOCK).decision
    assert (decision.summary, decision.state, decision.standing) == ("Lock the refresh.", "applied", "reverted")
    assert (decision.correction.note, decision.correction.author) == ("Gone.", "ana")
    listed = [entity.name for entity in kept.entities("decision").entities]
    assert "Lock the refresh." in listed
    assert not any(notes.TIME_ZONE in name for name in listed)


def test_corrections_of_constraints_hold(kept):
    listed = " ".join(entity.name for entity in kept.entities("constraint").entities)
    assert "Never push a tag." in listed
    assert "Don't add any dependencies" in listed
    assert "Don't tag or push" not in listed
    assert "failed lookup" not in listed
    assert "Never push a tag." in kept.restore("a0769feb").text


def test_corrections_of_a_check_and_a_commit_hold(kept):
    checks = {entity.name: entity.state for entity in kept.entities("check").entities}
    assert checks == {"pytest -q": "failed", "pytest tests/test_auth.py -q": "passed"}
    assert {entity.name[:7] for entity in kept.entities("commit").entities} == {"c98be31", "a41c9e2"}


def test_labels_hold(kept):
    (candidate,) = kept.review(label="auth", of="episode").candidates
    labels = candidate.labels
    assert (labels.verdict, labels.by, labels.tags) == ("accepted", "ana", ("auth",))
    assert [remark.text for remark in labels.notes] == ["A clean fix."]


def test_recorded_and_imported_experiences_hold(kept):
    found = {record.solution: record for record in kept.experience("The nightly export timed out").experiences}
    paged = found["Page it"]
    assert (paged.context, paged.errors, paged.proof) == ("Month end", ("TimeoutError",), ("4 passed",))
    assert (paged.attempts[0].why, paged.evidence[0].ref) == ("Too slow", notes.LOCK)
    assert paged.id in found["Run it at noon"].overturned.by
    (imported,) = kept.experience("The label printer jams").experiences
    assert (imported.origin, imported.solution) == ("imported", "Use thinner paper")


def test_extracted_and_kept_facts_hold(kept):
    with Memory(kept.path, tenant="acme") as memory:
        facts = {fact.text: fact.kept_from for fact in memory.facts(user_id="u1")}
        assert facts == {"Moored on the Tejo, that sloop.": (), "I live in Lisbon": ("home",)}
        assert memory.sessions(user_id="u2") == []


def test_what_was_erased_stays_out(kept):
    kept.ingest([Path(sessionmem.__file__).with_name("demo")], embed=False)
    assert kept.search(notes.ERASED_TEXT, mode="literal", copies=True).hits == ()
    with pytest.raises(NotFoundError):
        kept.show(notes.CHANGELOG_EDIT)
    assert kept.check().ok
