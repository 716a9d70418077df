"""`trace` on the stories and dialogues in fixtures/: `python -m tests.benchmarks.tracing [--archives DIR] [-v]`.

With SESSIONMEM_MODEL=none in the environment it runs without the model. docs/trace.md has the figures.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from sessionmem import Archive
from tests.support import scripts

STORIES = Path(__file__).parents[2] / "fixtures" / "stories"


class Question(NamedTuple):
    suite: str
    project: str
    ask: str
    label: dict  # empty if the archive holds no answer

    def is_answered_by(self, event):
        return _holds([event.text], self.label["quotes"])


def marks(archive, questions):
    """Each figure's cases, as pairs of a question and its mark from 0 to 1."""
    found = defaultdict(list)
    for question in questions:
        for figure, mark in _compare(archive, archive.trace(question.ask), question):
            found[figure].append((question.ask, float(mark)))
    return found


def story_questions():
    truths = {path.parent.name: _read(path) for path in sorted(STORIES.glob("*/truth.json"))}
    return [
        q for name, truth in truths.items() for q in _asked("stories", name, truth["decisions"], truth["unanswerable"])
    ]


def dialogue_questions():
    loaded = scripts.load().items()
    return [q for name, script in loaded for q in _asked("dialogues", name, script.decisions, script.unanswerable)]


def elsewhere(questions):
    """The last wording of each decision's question, to be asked of an archive that does not hold its project."""
    last = (q for q in questions if q.label and q.ask == q.label["ask"][-1])
    return [Question("other projects", q.project, q.ask, {}) for q in last]


def write_dialogues(folder):
    return [path for script in scripts.load().values() for path in script.write(folder)]


def collections(args):
    """Each archive, open, with its questions."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.archives or Path(scratch)
        sets = {
            "stories": (sorted(STORIES.glob("*/sessions")), story_questions()),
            "dialogues": (write_dialogues(Path(scratch) / "rollouts"), dialogue_questions()),
        }
        for name, (paths, questions) in sets.items():
            strangers = elsewhere(story_questions() if name == "dialogues" else dialogue_questions())
            is_new = not (folder / name).exists()
            with Archive(folder / name) as archive:
                if is_new:
                    archive.ingest(paths)
                yield archive, questions + strangers


def whole(archive, ref):
    return next(event for event in archive.show(ref).events if event.ref == ref)


def _asked(suite, project, decisions, unanswerable):
    yield from (Question(suite, project, ask, label) for label in decisions for ask in label["ask"])
    yield from (Question(suite, project, ask, {}) for ask in unanswerable)


def _compare(archive, trace, question):
    """A decision is found if one of its first three pieces of evidence is a labelled passage."""
    decision, label = trace.decision, question.label
    if not label:
        yield "abstains", decision is None
        yield "abstains or warns", decision is None or trace.loose
        return
    right = [question.is_answered_by(whole(archive, e.ref)) for e in decision.evidence[:3]] if decision else []
    yield "found", any(right)
    yield "not another", any(right) or decision is None
    if not any(right):
        return
    yield "first evidence", right[0]
    yield "no warning", not trace.loose
    for name in sorted(label.keys() & {"state", "standing"}):
        yield name, getattr(decision, name) == label[name]
    if decision.state == "verified" and "state" in label:
        yield "verified is true", label["state"] == "verified"
    for words in label.get("alternatives", ()):
        yield "alternatives", _holds([other.text for other in decision.alternatives[:5]], [words])
    if "quotes" in label and (files := {*label["files"], *decision.files}):
        yield "files", len(set(label["files"]) & set(decision.files)) / len(files)


def _holds(texts, quotes):
    said = " ".join(" ".join(texts).casefold().split())
    return any(" ".join(quote.casefold().split()) in said for quote in quotes)


def _read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--archives", type=Path, help="keep the archives here, so that a second run embeds nothing")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the misses")
    return parser.parse_args()


def main():
    args, table = arguments(__doc__), defaultdict(list)
    for archive, questions in collections(args):
        for suite in dict.fromkeys(question.suite for question in questions):
            for figure, cases in marks(archive, [q for q in questions if q.suite == suite]).items():
                table[suite, figure] += cases
    for (suite, figure), cases in sorted(table.items()):
        print(f"{suite:15} {figure:18} {sum(mark for _, mark in cases):3.0f} of {len(cases)}")
        for ask in (ask for ask, mark in cases if args.verbose and mark < 1):
            print(f"    missed: {ask}")


if __name__ == "__main__":
    main()
