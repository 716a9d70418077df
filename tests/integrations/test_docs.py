import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.applications import completion, openai_mock, response

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def answer(path, body):
    return response("Noted.") if path.endswith("/responses") else completion('{"facts": []}')


@pytest.mark.parametrize(("page", "last_request"), [("memory", "peanuts"), ("agents-sdk-integration", "aisle seats")])
def test_the_examples_run_in_order(page, last_request, tmp_path, monkeypatch):
    program = examples(page)
    with openai_mock(answer) as (url, requests):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("OPENAI_DEFAULT_MODEL", "mock")
        ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert last_request in str(requests[-1])


def test_the_examples_of_experience_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples("experience"), {})
    assert (tmp_path / "shared.json").exists()


def test_the_examples_of_extractors_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with openai_mock(answer) as (url, requests):
        for name, value in (("BASE_URL", url), ("API_KEY", "none"), ("DEFAULT_MODEL", "mine")):
            monkeypatch.setenv(f"OPENAI_{name}", value)
        exec(examples("extractors"), {})
    assert [request["model"] for request in requests] == ["mine"] * 2
