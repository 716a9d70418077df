"""A program written against any release keeps working. docs/api.md says what that covers."""

import inspect
import json
import shutil
import subprocess
import sys
import typing

import pytest

import sessionmem.memory
from sessionmem import Archive, results
from tests.release import surface

FROZEN = {"0.1.0.json": "e7ae46817944a31a8f5101df8ffbcd18f9cae7c6d1ba50b5af8869751bc5d5c2"}
"""Each release's surface with its SHA-256. Add a line for a new release. Never change or remove one."""

FIRST = json.loads((surface.FOLDER / "0.1.0.json").read_bytes())


def test_no_released_surface_was_changed():
    assert {path.name: surface.checksum(path) for path in surface.FOLDER.glob("*.json")} == FROZEN
    with pytest.raises(FileExistsError):
        surface.freeze(surface.FOLDER / "0.1.0.json")
    assert FIRST.keys() <= surface.PARTS.keys()


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_that_was_released_is_lost(part):
    current = surface.describe(part)
    for name in FROZEN:
        released = json.loads((surface.FOLDER / name).read_bytes())
        assert surface.broken(released.get(part, {}), current) == []


@pytest.mark.parametrize(
    ("part", "subject", "fact"),
    [
        ("names", "sessionmem.importers.Draft", "takes key"),
        ("names", "sessionmem.UsageError", "is a ValueError"),
        ("names", "sessionmem.integrations.agents.recall_filter", "token_budget=1200"),
        ("results", "Archive.review().candidates.labels", "has has"),
        ("schemas", "trace.decision.standing", "may be reverted"),
        ("flags", "watch", "--poll"),
        ("command_lines", "restore --project", "project='.'"),
        ("views", "edges", "has kind at 1"),
        ("tools", "search.mode", "may be regex"),
        ("note_fields", "correction", "has body.standing"),
        ("settings", "exclude.paths", None),
        ("variables", "SESSIONMEM_MODEL", None),
        ("installed", "codex Stop", "runs PYTHON -P -m sessionmem --archive ARCHIVE hook codex"),
    ],
)
def test_a_removal_from_any_part_is_caught_and_an_addition_is_not(part, subject, fact):
    released = FIRST[part]
    assert surface.broken(released, released | {subject: [*released[subject], "has more"], "new": []}) == []
    assert surface.broken(released, {k: v for k, v in released.items() if k != subject}) == [f"{subject} is gone"]
    if fact:
        fewer = released | {subject: [each for each in released[subject] if each != fact]}
        assert surface.broken(released, fewer) == [f"{subject}: lost '{fact}'"]


@pytest.mark.parametrize(
    ("method", "complaint"),
    [
        (lambda self, query, limit=3, *, project=None: None, None),
        (lambda self, query="", limit=3: None, None),
        (lambda self, query: None, "lost 'takes limit'"),
        (lambda self, text, limit=3: None, "lost 'takes query'"),
        (lambda self, query, limit=5: None, "lost 'limit=3'"),
        (lambda self, query, *, limit=3: None, "lost 'takes limit at 1'"),
        (lambda self, query, /, limit=3: None, "lost 'takes query'"),
        (lambda self, query, project=None, limit=3: None, "lost 'takes limit at 1'"),
        (lambda self, query, limit=3, *, project: None, "gained 'demands project'"),
    ],
)
def test_a_signature_may_only_grow(monkeypatch, method, complaint):
    monkeypatch.setattr(Archive, "experience", method)
    found = surface.broken(FIRST["names"], surface.describe("names"))
    assert f"sessionmem.Archive.experience: {complaint}" in found if complaint else found == []


def test_a_name_that_is_taken_out_of_the_code_is_missed(monkeypatch):
    monkeypatch.delattr(Archive, "timeline")
    monkeypatch.setattr(sessionmem.memory, "__all__", [name for name in sessionmem.memory.__all__ if name != "Fact"])
    monkeypatch.delattr(results.Labelled, "has")
    found = [line for part in ("names", "results") for line in surface.broken(FIRST[part], surface.describe(part))]
    assert "sessionmem.Archive.timeline is gone" in found
    assert "sessionmem.memory.Fact is gone" in found
    assert "Archive.review().candidates.labels: lost 'has has'" in found


def test_a_nested_field_may_not_go_or_become_null(monkeypatch, tmp_path):
    monkeypatch.setattr(surface, "SCHEMAS", shutil.copytree(surface.SCHEMAS, tmp_path / "schemas"))
    schema = json.loads((surface.SCHEMAS / "search.json").read_bytes())
    fields = schema["$defs"]["Source"]["properties"]
    del fields["locator"]
    fields["path"] = {"anyOf": [fields["path"], {"type": "null"}]}
    (surface.SCHEMAS / "search.json").write_text(json.dumps(schema))
    assert surface.broken(FIRST["schemas"], surface.describe("schemas")) == [
        "search.hits[].source.path: gained 'demands a check for null'",
        "search.hits[].source.locator is gone",
    ]


def test_every_result_type_has_a_public_name():
    public = [getattr(results, name) for name in results.__all__]
    assert {path: cls for path, cls in surface.returned() if cls not in public} == {}


def test_every_public_annotation_resolves():
    for path, value in surface.exported():
        names = ("__init__", *surface.members(value)) if inspect.isclass(value) else ()
        methods = [getattr(value, name, None) for name in names]
        for each in (value, *(getattr(method, "fget", method) for method in methods)):
            if inspect.isclass(each) or inspect.isfunction(each) or inspect.ismethod(each):
                hints = typing.get_type_hints(each)
                assert not any(isinstance(hint, str | typing.ForwardRef) for hint in hints.values()), path


def test_the_result_types_are_imported_only_when_they_are_asked_for():
    script = """
import sys, typing
from sessionmem import Archive
print("sessionmem.results" in sys.modules, typing.get_type_hints(Archive.search)["return"].__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "Search"]
