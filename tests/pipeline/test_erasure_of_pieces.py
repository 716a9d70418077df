"""Erasing from journals of rows, and from records that hold several events."""

import json
import re
import shutil
import unicodedata

import pytest

from sessionmem import Archive
from sessionmem.pipeline.privacy import pieces
from tests.pipeline.test_exclusions import exclude
from tests.support import stores
from tests.support.archives import assert_gone, exported, texts
from tests.support.feeding import events, jsonl, write

REASON = "cents must not be rounded twice"


def opencode(folder):
    """Both families of tables, and the exports."""
    stores.opencode(folder / "opencode.db", "upgraded")
    for export in stores.OPENCODE.glob("1.19.5-*export.json"):
        shutil.copy(export, folder)


def transcript(folder):
    stores.taxing().transcript(folder)


def cursor(folder):
    transcript(folder)
    stores.taxing().database(folder / "state.vscdb")


def ingest(archive, *paths):
    with Archive(archive.path) as reopened:
        result = reopened.ingest(paths, embed=False, thorough=True)
    assert result.problems == []
    return result


def known(archive):
    return {event.ref: (event.kind, event.text, event.ok, event.undone) for event in events(archive)}


@pytest.fixture(params=[opencode, transcript, cursor])
def folder(request, archive, tmp_path):
    request.param(tmp_path / "in")
    ingest(archive, tmp_path / "in")
    return tmp_path / "in"


def test_an_event_goes_with_its_copies_and_the_others_keep_their_refs(archive, folder, tmp_path):
    expected = known(archive)
    for words in (REASON, "FAILED|AssertionError|^pytest -q$", "Never change the test"):
        first = next(event for event in events(archive) if re.search(words, event.text) and not event.inherited)
        copies = {event.ref for event in events(archive) if event.inherited and event.text == first.text}
        expected = {ref: event for ref, event in expected.items() if ref != first.ref and ref not in copies}
        archive.forget(event=first.ref)
    ingest(archive, folder)
    assert known(archive) == expected
    assert ingest(archive, folder).bytes == 0
    for name, data in exported(archive, tmp_path / "out").items():
        assert all(map(json.loads, [data] if name.endswith(".json") else data.splitlines()))
    assert_gone(archive, REASON, "Never change the test")


def test_a_session_goes_with_its_subagent_and_all_that_a_fork_copied(archive, folder):
    [main] = [session.id for session in archive.sessions().sessions if not session.relation]
    archive.forget(session=main)
    ingest(archive, folder)
    assert [event.text for event in events(archive) if event.kind == "user"] in ([], ["Wait for the build."])
    assert all(session.relation == "fork" for session in archive.sessions().sessions)
    assert_gone(archive, REASON, "Never change the test", "Count the Python files", "Prices include a tax")


def test_a_text_goes_and_its_events_stay(archive, folder):
    before = known(archive)
    archive.forget(text="integer arithmetic")
    ingest(archive, folder)
    assert known(archive) == {
        ref: (kind, text.replace("integer arithmetic", "[forgotten]"), *rest)
        for ref, (kind, text, *rest) in before.items()
    }
    assert_gone(archive, "integer arithmetic")


def test_a_later_fork_that_names_no_parent_loses_its_copies(archive):
    ingest(archive, stores.OPENCODE / "1.19.5-export.json")
    archive.forget(session=archive.sessions().sessions[0].id)
    ingest(archive, stores.OPENCODE / "1.19.5-fork-export.json")
    assert [event.text for event in events(archive) if event.kind == "user"] == ["Wait for the build."]
    assert_gone(archive, REASON, "Never change the test", "Prices include a tax")


def test_a_forgotten_row_that_is_then_deleted_does_not_come_back(archive, tmp_path):
    path = stores.opencode(tmp_path / "opencode.db", "1.19.5-staged")
    ingest(archive, path)
    archive.forget(event=next(event.ref for event in events(archive) if event.text == "Add a discount."))
    ingest(archive, stores.opencode(path, "1.19.5"))
    assert [event.kind for event in events(archive) if event.undone] == ["edit", "assistant"]
    assert_gone(archive, "Add a discount.")


def test_an_excluded_projects_rows_come_once_the_exclusion_is_lifted(archive, tmp_path):
    path = stores.opencode(tmp_path / "opencode.db", "2.2.5")
    stores.execute(path, "UPDATE session_v2 SET directory = '/srv/site' WHERE fork_session_id NOT NULL")
    exclude(archive, projects=["shop"])
    ingest(archive, path)
    [fork] = archive.sessions().sessions
    assert texts(archive, fork.id, kind="user") == ["Wait for the build."]
    assert_gone(archive, REASON, "Count the Python files")
    exclude(archive, projects=[])
    ingest(archive, path)
    assert len(archive.sessions().sessions) == 3 and texts(archive, fork.id, kind="user")[-1] == "Wait for the build."


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_text_goes_whether_its_accents_are_composed_or_not(archive, tmp_path, form):
    spellings = [unicodedata.normalize(each, "Zoë Müller") for each in ("NFC", "NFD")]
    ingest(
        archive,
        write(
            tmp_path / "a.jsonl", jsonl({"role": "user", "content": f"{n} {name}"} for n, name in enumerate(spellings))
        ),
    )
    assert archive.forget(text=unicodedata.normalize(form, "Zoë Müller")).remnants == ()
    assert [event.text for event in events(archive)] == ["0 [forgotten]", "1 [forgotten]"]


def test_only_the_pieces_change_and_the_lines_stay():
    text = '\ufeff{"a/b": [1,\n {"x": "]",\n "y": [2]}, "z"], "c" : "d"}\n'
    cut = pieces.without(text, {"/a~1b/1": "k", "/a~1b/1/y": "inner", "/c": "l", "/missing/0": "m"})
    assert cut == '\ufeff{"a/b": [1,\n {"forgotten": "k"}\n, "z"], "c" : "[forgotten]"}\n'
    for damaged in ('{"c": "d"}{"c": "e"}', '{"c": ["d"', "[" * 100_000):
        with pytest.raises(ValueError):
            pieces.without(damaged, {"/c/0": "k"})
