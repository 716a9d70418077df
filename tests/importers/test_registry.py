"""Importers from other packages. The one used here is the example in docs/importers.md."""

import re
import sys
from pathlib import Path

import pytest

from sessionmem.importers.registry import importers
from tests.support.feeding import CHAT_COMPLETIONS, events, jsonl, read, write

EXAMPLES = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/importers.md").read_text("utf-8"), re.S
)
EXAMPLE = EXAMPLES[0]
DIARY = jsonl([{"diary": "d1", "entry": 1, "text": "Chose oak."}, {"diary": "d1"}])


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(code):
        write(tmp_path / "site/diary.py", code.encode())
        write(tmp_path / "site/diary-1.0.dist-info/METADATA", b"Name: diary\nVersion: 1.0\n")
        entry_points = b"[sessionmem.importers]\ndiary = diary:DiaryImporter\n"
        write(tmp_path / "site/diary-1.0.dist-info/entry_points.txt", entry_points)
        monkeypatch.syspath_prepend(tmp_path / "site")
        importers.cache_clear()

    yield install
    sys.modules.pop("diary", None)
    importers.cache_clear()


def test_a_plug_in_is_used_like_a_built_in(install, archive, tmp_path):
    install(EXAMPLE)
    result = archive.ingest([write(tmp_path / "diary.jsonl", DIARY)], embed=False)
    assert [(event.session, event.kind, event.text) for event in events(archive)] == [("d1", "user", "Chose oak.")]
    assert [problem.line for problem in result.problems] == [2]


def test_a_plug_in_has_its_folder_found_and_its_sessions_resumed(install, archive, home):
    install(EXAMPLE + next(code for code in EXAMPLES if "Agent(" in code))
    write(home / ".diary/work/entries/d1.jsonl", DIARY)
    write(home / ".diary/work/chat.json", CHAT_COMPLETIONS)
    assert archive.ingest(embed=False).sessions == 1
    assert archive.resume("d1").command == ["diary", "--open", "d1"]


def test_a_plug_in_that_does_not_load_costs_only_itself(install, tmp_path):
    install("import a_package_that_is_missing")
    with pytest.warns(UserWarning, match="diary:DiaryImporter is not used"):
        assert len(read(write(tmp_path / "chat.json", CHAT_COMPLETIONS)).events) == 4


def test_two_claims_are_an_error_but_plain_messages_give_way(install, tmp_path):
    install(EXAMPLE)
    both = write(tmp_path / "both.json", {"diary": "d1", "current_node": None, "mapping": {}})
    assert read(both).problems == ["the importers chatgpt and diary each claim it. Uninstall the one you do not need."]
    message = write(tmp_path / "message.json", {"diary": "d1", "role": "user", "content": "Hi"})
    assert [origin.importer for origin in read(message).origins] == ["diary"]


def test_a_worker_finds_a_plug_in_and_is_not_misled_by_what_it_prints(install, archive, tmp_path, monkeypatch):
    install(f"print('loading', flush=True)\n{EXAMPLE}")
    monkeypatch.setattr("sessionmem.pipeline.ingest._SHARED_FROM", 0)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.delattr("sessionmem.pipeline.projector.read_chunk")
    archive.ingest([write(tmp_path / "diary.jsonl", DIARY)], embed=False)
    assert [event.text for event in events(archive)] == ["Chose oak."]
