"""Pumped input takes linear time. Steps are counted: calls in Python, and the parser's own in `text.trees`."""

import cProfile
import io
import pstats
import random

import pytest

from sessionmem import Archive
from sessionmem.derive.work import shell
from sessionmem.importers.codex import scripts
from sessionmem.sources import framing
from sessionmem.text import trees
from tests.support.rollouts import Rollout

_SHELL = ["a ", "\n", ";", "&&", "||", "|", "(", ")", "$(", '"', "{ ", "}", "<<E\n", "E\n", ">f ", "env ", "a=$a$a;"]
_TEXTS = ["\n", " ", "a", "A", "1. ", "- a\n", "**", "`", "```\n", '"', "(", "<a>", "../", "中", "use ", "test`", "é "]


def calls(work, *arguments):
    profile = cProfile.Profile()
    profile.runcall(work, *arguments)
    return pstats.Stats(profile).total_calls


def test_a_pumped_shell_line():
    choose = random.Random(0)
    for unit in ["a && ", "a | ", "cd a; ", *("".join(choose.choices(_SHELL, k=3)) for _ in range(40))]:
        short, long = (calls(shell.parse, f"a=x; {unit * count} a".ljust(500, "a")) for count in (50, 800))
        assert long < 32 * short + 10_000, unit


def test_a_variable_cannot_double_without_end():
    assert shell.parse("a=x; " + "a=$a$a; " * 60 + "echo $a") == ()
    assert shell.parse("a=x; " + "a=$a$a; " * 2 + "echo $a")[-1].words == ("echo", "xxxx")


@pytest.mark.parametrize(
    ("grammar", "unit"), [("bash", ")"), ("bash", "a=("), ("bash", "a|"), ("javascript", "/*a"), ("javascript", ";+")]
)
def test_the_parser_gives_up_on_what_would_take_it_minutes(grammar, unit):
    assert trees.parse(grammar, "x({a:" * (grammar != "bash") + unit * 200_000) is None


def test_long_texts_in_a_line_or_a_script_are_still_read():
    table = '| a | $b | `c` | "d" |\n' * 10_000
    write, test = shell.parse(f"cat > a.md <<'E'\n{table}E\npytest")
    assert (write.stdin, test.words) == (table, ("pytest",))
    (patch,) = scripts.read(f"await tools.apply_patch({table!r})").invocations
    assert patch.argument == table


def test_broken_values_keep_their_bytes():
    data = b'\n{ "a" \n{"b": 1}\n{"c": "%b" !' % (b"x" * 5000) * 50 + b'\n{"d": 2}\n'
    records = list(framing.cut(io.BytesIO(data), "values"))
    assert b"".join(records) == data and len(records) == 151


def test_pumped_texts_in_every_part_of_a_session(tmp_path):
    def answer(size):
        for text in (unit * (size // len(unit)) + "x" for unit in _TEXTS):
            rollout = Rollout().user(f"Fix the widget.{text}").commentary(f"I'll use a cache. {text}")
            rollout.command(f"pytest {text}", text, 1).patch("a.py", text).command("git commit -m a", text)
            rollout.assistant(f"Tests pass. {text}").write(tmp_path / f"in{size}")
        with Archive(tmp_path / f"archive{size}") as archive:
            archive.ingest(tmp_path / f"in{size}", embed=False)
            assert archive.entities().entities and archive.search("widget").hits
            assert all(archive.restore(session.id).text for session in archive.sessions().sessions)

    answer(10)  # Imports are not counted.
    assert calls(answer, 2000) < 5 * calls(answer, 500)
