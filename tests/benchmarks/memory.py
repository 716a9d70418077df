"""Memory's quality and speed. docs/memory.md holds the figures.

python -m tests.benchmarks.memory locomo path/to/locomo.json [--no-embed]
python -m tests.benchmarks.memory speed [--messages 100000 --users 1000 --sessions 10]
"""

import argparse
import json
import random
import re
import statistics
import tempfile
import time
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from sessionmem import Memory
from sessionmem.answers.recall import tokens
from training.facts.exchanges import FOLDER, load

BUDGET = 1200


def locomo(memory, args):
    """Each dialogue is a user and each sitting a conversation. Questions of categories 1 to 4 are asked afterwards."""
    cited, whole, spent, replays = [], [], [], []
    for user, sample in enumerate(json.loads(args.data.read_text(encoding="utf-8"))):
        turns = dict(_turns(user, sample["conversation"]))
        receipts = memory.add_many(turns.values())
        refs = {name: receipt.refs[0] for name, receipt in zip(turns, receipts, strict=True)}
        said = {name: turn["messages"][0]["content"] for name, turn in turns.items()}
        memory.flush()
        replay = tokens("\n".join(said.values()))
        for question in sample["qa"]:
            evidence = set(re.findall(r"D\d+:\d+", " ".join(question["evidence"]))) & turns.keys()
            if question["category"] != 5 and evidence:
                recall = memory.search(user_id=user, query=question["question"], token_budget=BUDGET)
                sources = {event.ref for item in recall.items for event in item.evidence}
                passages = {item.id for item in recall.items}
                cited.append(statistics.mean(refs[name] in sources for name in evidence))
                whole.append(statistics.mean(refs[name] in passages for name in evidence))
                spent.append(recall.tokens)
                replays.append(replay)
    mean = statistics.mean
    print(f"{len(cited)} questions: evidence recall {mean(cited):.3f} ({mean(whole):.3f} counting passages alone)")
    print(f"tokens: mean {mean(spent):.0f}, most {max(spent)}; full replay {mean(replays):.0f}")
    print(f"share of full replay {sum(spent) / sum(replays):.3f}")


def _turns(user, conversation):
    for session, turns in conversation.items():
        if re.fullmatch(r"session_\d+", session):
            start = datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
            for offset, turn in enumerate(turns):
                photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
                messages = [{"role": role, "content": f"{turn['speaker']}: {turn['text']}{photo}"}]
                place = {"user_id": user, "session_id": session, "exchange_id": turn["dia_id"]}
                yield turn["dia_id"], {"messages": messages, "time": start + timedelta(seconds=offset), **place}


def speed(memory, args):
    """Each message has three labelled lines, so a user is dense with facts. All is embedded before the clock starts."""
    chance = random.Random(0)
    blocks = [block for path in sorted(FOLDER.glob("*.txt")) for block in load(path)]
    lines = [turn.text for block in blocks for turn in block.turns if len(turn.text) < 200]
    questions = [question for block in blocks for question, _ in block.questions]

    def talk(count):
        roles = ("user", "assistant") * (count // 2)
        return [{"role": role, "content": " ".join(chance.sample(lines, 3))} for role in roles]

    with Memory(memory.path, embed=False) as loader:
        each = args.messages // args.users // args.sessions
        for first in range(0, args.users if not loader.users() else 0, 50):
            loader.add_many(
                {"user_id": user, "session_id": f"s{n}", "messages": talk(each)}
                for user in range(first, min(first + 50, args.users))
                for n in range(args.sessions)
            )
    chance.seed(1)
    sampled = chance.sample(range(args.users), min(args.users, 20))
    for user in sampled:
        memory.search(user_id=user, query="warm up")
    memory.flush()

    def search(user):
        assert not memory.search(user_id=user, query=chance.choice(questions), token_budget=BUDGET).error

    def add(user):
        assert memory.add(user_id=user, session_id="s0", messages=talk(2)).saved

    print(f"{args.messages} messages, {args.users} users, {len(memory.facts(user_id=sampled[0]))} current facts of one")
    for name, before, call, times in (
        ("first search in a process", lambda user: memory.close(), search, 5),
        ("search", search, search, 100),
        ("add", search, add, 100),
        ("search after an add", add, search, 100),
    ):
        walls, cpus = [], []
        for user in islice(cycle(sampled), times):
            before(user)
            wall, cpu = time.perf_counter(), time.thread_time()
            call(user)
            walls.append(1000 * (time.perf_counter() - wall))
            cpus.append(1000 * (time.thread_time() - cpu))
            memory.flush()
        for clock, taken in (("wall", walls), ("CPU of the calling thread", cpus)):
            median, slow = statistics.median(taken), statistics.quantiles(taken, n=20, method="inclusive")[-1]
            print(f"{name}, {clock}: median {median:.1f} ms, p95 {slow:.1f} ms")
    if args.forget:
        for what, scope in {"conversation": {"session_id": "s1"}, "user": {}}.items():
            wall, cpu = time.perf_counter(), time.process_time()
            assert memory.forget(user_id=sampled[0], **scope).events
            print(f"forget a {what}: {time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} of CPU)")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=("locomo", "speed"))
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--archive", type=Path, help="keep the archive here, so that a second run need not load it")
    parser.add_argument("--no-embed", action="store_true")
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--sessions", type=int, default=10, help="of each user")
    parser.add_argument("--forget", action="store_true", help="also time the erasure of a conversation and of a user")
    args = parser.parse_args()
    if args.data is None and args.suite != "speed":
        parser.error(f"{args.suite} needs the path of its data")
    with tempfile.TemporaryDirectory() as scratch, Memory(args.archive or scratch, embed=not args.no_embed) as memory:
        memory.prepare()
        {"locomo": locomo, "speed": speed}[args.suite](memory, args)


if __name__ == "__main__":
    main()
