"""Score labelled exchanges through `Memory`: python -m tests.benchmarks.facts FILE... [-v]

training/exchanges/README.md has the format. A block is a user. Each message is a conversation of its own, a day after
the last, and the questions are asked at the end.

- kept: one fact's quote has at least half of the labelled words' characters.
- recalled: the block for its question has half of them in one item from that message.
- junk kept: a message without a labelled fact gave one.
- stale: the block has a corrected value, and no correction of it. The queries are the questions to which the
  correction matters, or else the old value's own words.
- wrong replacement: a labelled fact was superseded by words that neither correct nor repeat it.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from difflib import SequenceMatcher
from pathlib import Path

from sessionmem import Memory
from training.facts.exchanges import load

BUDGET = 1200
START = datetime(2026, 1, 1, tzinfo=UTC)
FIGURES = (
    "facts kept",
    "recalled for their question",
    "junk kept",
    "corrections that leave the old value alone",
    "replacements that are wrong",
    "corrections that replace",
    "facts that are labelled",
    "facts that always matter, in the profile",
)


class Person:
    """One block, told to a memory."""

    def __init__(self, memory, name, block):
        self.memory, self.name, self.block = memory, name, block
        receipts = memory.add_many(self._exchange(day, turn) for day, turn in enumerate(block.turns))
        assert all(receipt.saved and not receipt.warnings for receipt in receipts), receipts
        self.said = [receipt.refs[-1] for receipt in receipts]
        self.refs = {mark: ref for turn, ref in zip(block.turns, self.said, strict=True) for mark in turn.marks}
        self.stated = [receipt.facts for receipt in receipts]
        self.facts = {fact.id: fact for fact in memory.facts(user_id=name, superseded=True)}
        memory.flush()

    def _exchange(self, day, turn):
        said = (("assistant", turn.assistant), ("user", turn.text))
        messages = [{"role": role, "content": text} for role, text in said if text]
        return {"user_id": self.name, "session_id": f"s{day}", "messages": messages, "time": START + timedelta(day)}

    def marks(self):
        """For each case: its figure, whether it counts towards it, and its words."""
        for turn, facts in zip(self.block.turns, self.stated, strict=True):
            if not turn.marks:
                yield "junk kept", bool(facts), f"{turn.text} -> {[fact.text for fact in facts]}"
            for mark in turn.marks:
                yield "facts kept", self._holds(facts, mark), f"{mark.words} <- {turn.text}"
        for fact in self.facts.values():
            yield "facts that are labelled", bool(self._labels(fact)), fact.text
        for question, marks in self.block.questions:
            items = self._recall(question)
            for mark in marks:
                yield "recalled for their question", self._holds(items, mark), f"{question} -> {mark.words}"
        yield from self._corrections()
        yield from self._replacements()
        profile = self.memory.profile(user_id=self.name).items
        for mark in self.refs:
            if mark.always and not self._later(mark):
                yield "facts that always matter, in the profile", self._holds(profile, mark), mark.words

    def _corrections(self):
        for new in self.refs:
            for old in (old for old, sign in new.links.items() if sign == ">"):
                line, words = [new, *self._later(new)], f"{old.words} -> {new.words}"
                questions = [question for question, marks in self.block.questions if set(marks) & set(line)]
                stale = any(
                    self._holds(items, old) and not any(self._holds(items, mark) for mark in line)
                    for items in map(self._recall, questions or [old.words])
                )
                yield "corrections that leave the old value alone", stale, f"{words} {questions}"
                gone = [fact for fact in self.facts.values() if fact.superseded_by]
                yield "corrections that replace", self._holds(gone, old), words

    def _replacements(self):
        for fact in self.facts.values():
            if fact.superseded_by and (labels := self._labels(fact)):
                successor = self.facts[fact.superseded_by]
                allowed = [later for mark in labels for later in self._later(mark)]
                right = any(self._holds([successor], mark, share=0.2) for mark in allowed)
                yield "replacements that are wrong", not right, f"{fact.text} -> {successor.text}"

    def _later(self, old):
        """What corrects or repeats a fact, directly or not."""
        direct = [mark for mark in self.refs if mark.links.get(old, "~") != "~"]
        return [*direct, *(later for mark in direct for later in self._later(mark))]

    def _labels(self, fact):
        return [mark for mark in self.refs if self._holds([fact], mark, share=0.2)]

    def _recall(self, query):
        recall = self.memory.search(user_id=self.name, query=query, token_budget=BUDGET)
        assert not recall.error, recall.error
        return recall.items

    def _holds(self, items, mark, share=0.5):
        quotes = [event.text for item in items for event in item.evidence if event.ref == self.refs[mark]]
        shared = (SequenceMatcher(None, quote, mark.words, False).find_longest_match().size for quote in quotes)
        return max(shared, default=0) >= share * len(mark.words)


def score(blocks, *, embed):
    """For each figure, its cases."""
    cases = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Memory(folder, embed=embed) as memory:
        memory.prepare()
        for name, block in enumerate(blocks):
            for figure, counts, words in Person(memory, name, block).marks():
                cases[figure].append((counts, words))
    return cases


def diluted(blocks, count):
    """The blocks with `count` messages that state nothing, drawn from all of them, after each of their own."""
    idle = [turn for block in blocks for turn in block.turns if not turn.marks and not turn.assistant]
    draw = random.Random(1).sample
    for block in blocks:
        block.turns[:] = [each for turn in block.turns for each in (turn, *draw(idle, count))]
    return blocks


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--no-embed", action="store_true", help="skip the run with the embedding model")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the cases that went wrong")
    parser.add_argument("--dilute", type=int, default=0, metavar="N", help="add N idle messages after each one")
    args = parser.parse_args()
    try:
        blocks = diluted([block for path in args.files for block in load(path)], args.dilute)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for embed in (False,) if args.no_embed else (False, True):
        print(f"{len(blocks)} users, {sum(len(block.turns) for block in blocks)} messages, embed={embed}")
        cases = score(blocks, embed=embed)
        for figure in filter(cases.get, FIGURES):
            count, total = sum(counts for counts, _ in cases[figure]), len(cases[figure])
            print(f"  {figure}: {count / total:.3f} ({count} of {total})")
            for counts, words in cases[figure] if args.verbose else ():
                if counts == (figure in FIGURES[2:5]):
                    print(f"      {words!r}")


if __name__ == "__main__":
    main()
