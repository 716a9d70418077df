"""How many lines `export raw` gives back after damage to the log: `python -m tests.benchmarks.damage TRANSCRIPTS...`"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

from sessionmem import Archive
from tests.support.archives import exported

TRIALS = 20


def flipped(bits):
    def harm(data, seeded):
        for bit in seeded.sample(range(8 * len(data)), bits):
            data[bit >> 3] ^= 1 << (bit & 7)

    return harm


def zeroed(size):
    def harm(data, seeded):
        start = seeded.randrange(0, len(data) - size, 4096)
        data[start : start + size] = bytes(size)

    return harm


def cut(share):
    return lambda data, seeded: data.__delitem__(slice(int(len(data) * (1 - share)), None))


HARMS = {
    "1 bit flipped": flipped(1),
    "100 bits flipped": flipped(100),
    "4 KB zeroed": zeroed(4096),
    "16 KB zeroed": zeroed(16384),
    "64 KB zeroed": zeroed(65536),
    "the last tenth cut off": cut(0.1),
}


def lines_of(archive, folder):
    shutil.rmtree(folder, ignore_errors=True)
    return {line for data in exported(archive, folder).values() for line in data.splitlines()}


def main(paths, scratch):
    with Archive(scratch / "archive") as archive:
        archive.ingest(paths, embed=False)
        lines, log = lines_of(archive, scratch / "out"), archive.path / "log.duckdb"
    shutil.rmtree(archive.path / "derived")
    sound = log.read_bytes()
    print(f"{len(lines):,} distinct lines in a log of {len(sound):,} bytes")
    for name, harm in HARMS.items():
        shares = []
        for seed in range(TRIALS):
            harm(data := bytearray(sound), random.Random(seed))
            log.write_bytes(data)
            with Archive(archive.path) as damaged:
                back = lines_of(damaged, scratch / "out")
            assert back <= lines
            shares.append(len(back) / len(lines))
        print(f"{name}: mean {sum(shares) / TRIALS:.3f}, worst {min(shares):.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], Path(folder))
