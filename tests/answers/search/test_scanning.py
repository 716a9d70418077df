"""Literal and regex search give what reading every event gives."""

import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem import Archive
from sessionmem.answers.search.scanning import required_strings
from sessionmem.errors import UsageError
from tests.support.rollouts import Rollout

PIECES = [
    *"run running Runner parseJSON HTTPServer max_retries foo FOO foobar a ab 12 0x1f v1.2.3 src/app.py".split(),  # noqa: SIM905
    *"getUserName getusername aBc1De toUtf8Bytes".split(),  # noqa: SIM905
    *"straße STRASSE café cafe\u0301 İstanbul ſ ΟΔΟΣ οδός 認証 エラー 한국어 ไทย हिन्दी ① ½ ﬁn 🙂".split(),  # noqa: SIM905
    *["=> {", "::", "()", "-", "_", ".", "\\", '"', "\n", "\t", " ", " ", " ", "\x1b[31m", "deadbeef" * 12],
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """An archive with every sort of event, grown in two steps, and all its events."""
    rng, folder = random.Random(7), tmp_path_factory.mktemp("scanning")

    def text():
        return "".join(rng.choices(PIECES, k=rng.randint(2, 14)))

    def turns(rollout, count):
        for _ in range(count):
            rollout.context(f"<environment_context>{text()}</environment_context>").user(f"x{text()}")
            rollout.command(f"{rng.choice(['rg', 'make'])} {text()}", text(), rng.randint(0, 1))
            rollout.patch("a.py", text()).assistant(f"y{text()}")
        return rollout

    parent = turns(Rollout(), 15).command("dump", "q" * 70_000 + "needle").rollback()
    child = turns(parent.fork(), 5)
    with Archive(folder / "archive") as archive:
        archive.ingest([child.write(folder / "in")], embed=False)
        archive.ingest([turns(parent, 5).write(folder / "in")], embed=False)
        yield archive, [e for session in archive.sessions().sessions for e in archive.show(session.id).events]


def refs(events):
    return sorted(event.ref for event in events)


@given(data=st.data())
@settings(max_examples=150)
def test_a_literal_equals_a_scan(corpus, data):
    archive, events = corpus
    text = data.draw(st.sampled_from([event.text[-300:] for event in events if event.text] + PIECES))
    start = data.draw(st.integers(0, len(text) - 1))
    needle = text[start : start + data.draw(st.integers(1, 110))]
    assert refs(archive.search(needle, 10_000, "literal").hits) == refs(e for e in events if needle in e.text)


ATOMS = st.sampled_from(
    [*map(re.escape, PIECES), r"\w+", r"\d", ".", r"\b", "^", "$", "[a-f]", "unn", "eedle", "tUserN"]
)
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: (
        st.tuples(inner, inner).map("".join)
        | st.tuples(inner, inner).map(lambda pair: f"({pair[0]}|{pair[1]})")
        | st.tuples(st.sampled_from(["(?:{})?", "(?:{}){{1,2}}", "(?i:{})", "(?!{})"]), inner).map(
            lambda pair: pair[0].format(pair[1])
        )
    ),
    max_leaves=4,
)


@given(pattern=PATTERNS, flags=st.sampled_from(["", "(?i)"]))
@settings(max_examples=100)
def test_a_regex_equals_a_scan(corpus, pattern, flags):
    archive, events = corpus
    pattern = flags + pattern.replace(r"\w+", r"\w{1,9}")
    expected = refs(event for event in events if re.search(pattern, event.text, re.MULTILINE))
    assert refs(archive.search(pattern, 10_000, "regex").hits) == expected


@pytest.mark.parametrize(
    ("pattern", "required"),
    [
        (r"test_\w+_polling", [["_polling"], ["test_"]]),
        (r"(?:timeout|refused)\d", [["timeout", "refused"]]),
        (r"(retry)+ (?:again)+?(?:later)*", [["retry"], ["again"], [" "]]),
        (r"Error(?i:CODE)", [["Error"], ["code"]]),
        (r"(?x) lock  # held", [["lock"]]),
        (r"(?!never)(?:maybe)?|\d", []),
    ],
)
def test_a_regex_narrows_the_scan_by_the_strings_it_requires(pattern, required):
    """Fails if a new Python changes the private `re._parser`, even where search would only become slower."""
    assert required_strings(re.compile(pattern)) == required


def test_the_end_of_a_token_too_long_to_index_is_found(corpus):
    hits = corpus[0].search("qneedle", mode="literal").hits
    assert len(hits) == 2 and all(hit.text.endswith("qneedle") for hit in hits)


@given(query=st.text(max_size=40) | st.lists(st.sampled_from(PIECES)).map("".join))
@settings(max_examples=40)
def test_any_text_is_a_valid_query(corpus, query):
    archive, events = corpus
    assert set(refs(archive.search(query).hits)) <= set(refs(events))


def test_originals_come_before_searches_for_the_text_and_copies(holding):
    parent = Rollout().user("build").command("make", "E42: no rule", 2).command("rg 'E42: no rule'", "", 1)
    hits = holding(parent, parent.fork().user("go on")).search("E42: no rule", mode="literal").hits
    assert [(hit.text.split()[0], hit.inherited) for hit in hits] == [
        ("make", False),
        ("rg", False),
        ("make", True),
        ("rg", True),
    ]


def test_a_broken_regex_says_what_to_do(holding):
    with pytest.raises(UsageError, match=r"no regular expression.*literal mode"):
        holding(Rollout().user("hi")).search("foo(", mode="regex")


def test_a_common_text_is_listed_whole_and_newest_first(archive, holding, tmp_path):
    (tmp_path / "items.json").write_text(json.dumps([{"role": "user", "content": f"a walrus {n}"} for n in range(400)]))
    archive.ingest([tmp_path / "items.json"], embed=False)
    rollout = Rollout().user("go")
    for number in range(700):
        rollout.assistant(f"walrus {number}")
    hits = holding(rollout).search("walrus", 2000, "literal").hits
    assert [hit.time for hit in hits[700:]] == [None] * 400
    assert [hit.text for hit in hits[:700]] == [f"walrus {number}" for number in reversed(range(700))]
