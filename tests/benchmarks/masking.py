"""Secret masking: how many made-up secrets it hides, what it hides in real transcripts, and how fast.

python -m tests.benchmarks.masking [--rules GITLEAKS.toml] [TRANSCRIPTS...]
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from sessionmem import Archive
from sessionmem.masking import MASK, mask
from tests.benchmarks import scanner_rules
from tests.support.secrets import samples

_LEAK = 16  # characters in a row


def own_formats():
    cases = [case for seed in range(100, 120) for case in samples(random.Random(seed))]
    missed = Counter(name for name, text, secret in cases if secret in mask(text))
    print(f"own formats: masked {len(cases) - missed.total()} of {len(cases)}; missed {dict(missed)}")


def leaks(text, secret):
    masked = mask(text)
    return any(secret[start : start + _LEAK] in masked for start in range(max(len(secret) - _LEAK, 0) + 1))


def scanner(path):
    cases = list(scanner_rules.samples(path, random.Random(1), each=20))
    for label, held_out in (("rules that were read", False), ("rules held out", True)):
        part = [case for case in cases if scanner_rules.is_held_out(case[0]) == held_out]
        missed, rules = Counter(name for name, *case in part if leaks(*case)), len({name for name, *_ in part})
        print(f"{label}: masked {1 - missed.total() / len(part):.3f} of {len(part)} secrets of {rules} rules")
        if not held_out:
            print(" ", ", ".join(f"{name} {times}" for name, times in missed.most_common()))


def transcripts(paths):
    with tempfile.TemporaryDirectory() as folder, Archive(folder) as archive:
        archive.ingest(paths, embed=False)
        texts = [event.text for session in archive.sessions().sessions for event in archive.show(session.id).events]
    start = time.process_time()
    for text in texts:
        mask(text)
    megabytes = sum(map(len, texts)) / 1e6
    print(f"{1000 * (time.process_time() - start) / megabytes:.1f} ms of CPU for each of {megabytes:.0f} MB")
    places = Counter(before[-40:].rpartition("\n")[2].strip() for text in texts for before in text.split(MASK)[:-1])
    print(f"{sum(MASK in text for text in texts)} of {len(texts)} events have a mask. What stands before each:")
    for before, times in places.most_common():
        print(f"{times:4} {before}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", type=Path)
    parser.add_argument("transcripts", nargs="*")
    args = parser.parse_args()
    own_formats()
    if args.rules:
        scanner(args.rules)
    if args.transcripts:
        transcripts(args.transcripts)


if __name__ == "__main__":
    main()
