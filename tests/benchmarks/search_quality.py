"""Search quality beside plain BM25: `python -m tests.benchmarks.search_quality DATA [--archives DIR]`.

DATA holds `public/` (transcripts and labels.json), `corpus/` (transcripts and `labels/`) and `locomo/locomo.json`.
search_questions.json adds model-labelled questions about the files in `public/`.
"""

import argparse
import json
import math
import re
import tempfile
from collections import Counter, defaultdict
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from sessionmem import Archive

STORIES = Path(__file__).parents[2] / "fixtures" / "stories"
SETS = ["codex", "other", "corpus", "stories", "locomo"]
FIGURES = ["hit@1", "hit@5", "recall@10", "session@1", "session@5"]


class Question(NamedTuple):
    suite: str
    owner: str  # of the repository; for a story or a dialogue, its name
    ask: str
    answers: set  # the refs of the events that answer it
    needs_all: bool = False  # whether each of them is a separate piece of evidence


class Bm25:
    """The textbook formula over whole events: lower-cased words, no stems, no stopwords."""

    def __init__(self, events):
        self.events, self.postings = events, defaultdict(list)
        counts = [Counter(re.findall(r"\w+", event.text.lower())) for event in events]
        usual = mean(count.total() for count in counts)
        for number, count in enumerate(counts):
            damping = 1.2 * (0.25 + 0.75 * count.total() / usual)
            for word, times in count.items():
                self.postings[word].append((number, times / (times + damping)))

    def search(self, query):
        scores = Counter()
        for word in set(re.findall(r"\w+", query.lower())):
            found = self.postings.get(word, ())
            rarity = math.log(1 + (len(self.events) - len(found) + 0.5) / (len(found) + 0.5))
            scores.update({number: rarity * weight for number, weight in found})
        return [self.events[number] for number, _ in scores.most_common()]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def transcript_labels(data):
    """Each question about a real transcript, with its suite. A decision's choice, reason and problem all answer it."""
    yield from (("Codex", label) for label in read(data / "public/labels.json")["search"])
    for label in read(Path(__file__).with_name("search_questions.json")):
        yield "Codex 2" if label["file"].startswith("codex/") else "Claude, ChatGPT", label
    for session in map(read, sorted(data.glob("corpus/labels/*.json"))):
        for decision in session["decisions"]:
            lines = [line for role in ("choice", "reason", "problem") for line, _ in decision[role]]
            yield "decisions", {"file": session["file"], "lines": lines, "ask": decision["ask"]}


def transcript_questions(labels, events):
    """The questions about the files that the events are from."""
    files = defaultdict(list)
    for event in events:
        files[Path(event.source.path).name].append(event)
    for suite, label in labels:
        file, places = Path(label["file"]), {*label.get("lines", ()), *label.get("locators", ())}
        if own := files.get(file.name):
            answers = {event.ref for event in own if places & {*event.source.lines, event.source.locator}}
            yield Question(suite, re.search(r"([^/]+)\+", label["file"])[1], label["ask"], answers)


def story_questions(events):
    texts = {event.ref: " ".join(event.text.casefold().split()) for event in events}
    for truth in sorted(STORIES.glob("*/truth.json")):
        for label in read(truth)["search"]:
            quotes = [" ".join(quote.casefold().split()) for quote in label["quotes"]]
            answers = {ref for ref, text in texts.items() if any(quote in text for quote in quotes)}
            yield Question("stories", truth.parent.name, label["ask"], answers)


def locomo_questions(sample, events):
    """Categories 1 to 4; the fifth has no answers."""
    refs = {event.source.locator: event.ref for event in events}
    for qa in sample["qa"]:
        answers = {refs[turn] for turn in re.findall(r"D\d+:\d+", " ".join(qa["evidence"])) if turn in refs}
        if answers and qa["category"] != 5:
            yield Question("LoCoMo", sample["sample_id"], qa["question"], answers, needs_all=True)


def chats(dialogue):
    """A LoCoMo dialogue as a ChatGPT export, with a chat for each sitting."""
    for sitting in (name for name in dialogue if re.fullmatch(r"session_\d+", name)):
        start = datetime.strptime(dialogue[f"{sitting}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        nodes, last = {}, None
        for number, turn in enumerate(dialogue[sitting]):
            caption = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            message = {
                "id": turn["dia_id"],
                "author": {"role": "user" if turn["speaker"] == dialogue["speaker_a"] else "assistant"},
                "create_time": start.timestamp() + number,
                "content": {"content_type": "text", "parts": [f"{turn['speaker']}: {turn['text']}{caption}"]},
            }
            nodes[turn["dia_id"]], last = {"id": turn["dia_id"], "parent": last, "message": message}, turn["dia_id"]
        yield {"id": sitting, "create_time": start.timestamp(), "current_node": last, "mapping": nodes}


def collections(args):
    """Each archive, open, with its events and questions."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.archives or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name, paths, questions in plans(args.data, folder):
            if name.startswith(tuple(args.only)):
                with Archive(folder / name) as archive:
                    for warning in archive.ingest(paths).warnings:
                        print(warning)
                    sessions = archive.sessions().sessions
                    events = [event for session in sessions for event in archive.show(session.id).events]
                    yield archive, events, list(questions(events))


def plans(data, folder):
    labels = list(transcript_labels(data))
    questions = partial(transcript_questions, labels)
    yield "codex", sorted(data.glob("public/codex/*/*.jsonl")), questions
    yield "other", [data / "public/claude-code", data / "public/chatgpt"], questions
    yield "corpus", [data / "corpus/claude-code", data / "corpus/codex"], questions
    yield "stories", sorted(STORIES.glob("*/sessions")), story_questions
    for number, sample in enumerate(read(data / "locomo/locomo.json")):
        export = folder / f"dialogue{number}.json"
        export.write_text(json.dumps(list(chats(sample["conversation"]))), encoding="utf-8")
        yield f"locomo{number}", [export], partial(locomo_questions, sample)


def marks(question, hits, sessions, events):
    right_sessions = {event.session for event in events if event.ref in question.answers}
    right = [hit.ref in question.answers for hit in hits[:10]]
    recall = sum(right) / len(question.answers) if question.needs_all else any(right)
    right_session = [session in right_sessions for session in sessions]
    return any(right[:1]), any(right[:5]), recall, any(right_session[:1]), any(right_session[:5])


def search_marks(archive, events, question, mode):
    """Each of `FIGURES` for one question."""
    hits = archive.search(question.ask, 10, mode).hits
    sessions = [hit.session for hit in archive.search(question.ask, 5, mode, "session").hits]
    return marks(question, hits, sessions, events)


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--archives", type=Path, help="keep the archives here, so that a second run embeds nothing")
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS, help="the sets to run")
    return parser.parse_args()


def report(args, ranking_for=lambda question: nullcontext()):
    """Prints `FIGURES` for each suite. Each question is asked inside the context that `ranking_for` gives."""
    table = defaultdict(list)
    for archive, events, questions in collections(args):
        bm25 = Bm25(events)
        for question in questions:
            hits = bm25.search(question.ask)
            sessions = list(dict.fromkeys(hit.session for hit in hits))
            table[question.suite, "plain BM25"].append(marks(question, hits, sessions, events))
            with ranking_for(question):
                for mode in ("lexical", "auto"):
                    table[question.suite, mode].append(search_marks(archive, events, question, mode))
    print(f"{'':40}{'n':>4}" + "".join(f"{figure:>11}" for figure in FIGURES))
    for (suite, system), rows in table.items():
        figures = "".join(f"{mean(map(float, column)):11.3f}" for column in zip(*rows, strict=True))
        print(f"{suite:29}{system:11}{len(rows):4}{figures}")


if __name__ == "__main__":
    report(arguments(__doc__))
