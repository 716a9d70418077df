"""`sessionmem trace` in each of its formats."""

import json
import re

from msgspec.structs import replace

from sessionmem.answers import formats

KEY = "why do we send an idempotency key with every charge?"
HOSTILE = 'use <img src=x> and ![a](http://example.com/a) for "banners" \x1b[31m instead of plain tiles'


def test_the_story_fits_one_screen(in_shop):
    lines = in_shop("trace", *KEY.split()).out.splitlines()
    assert re.fullmatch(r"Decision \w+: verified, current", lines[0])
    labels = [line[:13].strip() for line in lines[3:] if line[:13].strip()]
    told = [label for label in labels if label not in ("Problem", "Because", "Said")]
    assert told[-6:] == ["Failed", "Not chosen", "Chosen", "Changed", "Checked", "Committed"]
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80


def test_an_unchecked_change_says_so(in_shop):
    out = in_shop("trace", "shop/prices.py").out
    assert "no check is seen after the change" in out
    assert "Only claimed All tests pass." in out
    assert "Other candidates" in out


def test_a_loose_headline_is_not_called_chosen(shop):
    loose = replace(shop.trace(KEY), loose=True)
    assert "Best match: Send an idempotency key" in formats.markdown(loose)
    assert "A loose match" in formats.markdown(loose)
    assert "Chosen" not in formats.page(loose)


def test_not_found_is_no_failure(in_shop):
    ran = in_shop("trace", "why is the price list cached in Varnish?")
    assert ran.code == 0
    assert ran.out.startswith("Not found.")
    assert "says nothing of: Varnish" in ran.out
    assert "Leads (only similar)" in ran.out


def test_json_is_the_methods_result(in_shop, shop):
    printed = json.loads(in_shop("trace", KEY, "--as-of", "2026-03-02", "--json").out)
    assert printed == json.loads(json.dumps(shop.trace(KEY, as_of="2026-03-02").to_dict()))
    assert printed["decision"]["state"] == "verified"


def test_markdown_is_a_decision_record(in_shop):
    out = in_shop("trace", KEY, "--format", "markdown").out
    assert out.startswith("# Send an idempotency key with every charge.\n\n- Status: verified, current\n")
    assert re.findall("^## (?!Context|Reason)(.+)", out, re.M) == [
        "What did not work",
        "Alternatives",
        "Decision",
        "Implementation",
    ]
    assert re.search(r"^- Lock the order row while charging\. \(`\w+`\)$", out, re.M)


def test_mermaid_sets_the_alternative_beside_the_choice(in_shop):
    out = in_shop("trace", KEY, "--format", "mermaid").out
    assert out.startswith("flowchart TD\n")
    chosen, other = (re.search(rf'(n\d+)\["{label}: ', out)[1] for label in ("Chosen", "Not chosen"))
    assert f"{chosen} -.->|chosen over| {other}" in out


def test_recalled_text_cannot_break_out_of_any_format(told, cli, tmp_path):
    told(f"U: {HOSTILE}\npatch banner.py\n  +show(banner)")
    assert "\x1b" not in cli("trace", "banner.py").out
    markdown = cli("trace", "banner.py", "--format", "markdown").out
    assert "\\<img" in markdown
    assert not re.search(r"(?<!\\)<img|!\[", markdown)
    chart = cli("trace", "banner.py", "--format", "mermaid").out
    assert "#60;img" in chart
    assert all(line.count('"') in (0, 2) for line in chart.splitlines())
    cli("trace", "banner.py", "--html", tmp_path / "story.html")
    page = (tmp_path / "story.html").read_text(encoding="utf-8")
    assert "&lt;img" in page
    assert "<img" not in page
