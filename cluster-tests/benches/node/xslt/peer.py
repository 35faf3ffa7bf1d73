"""peer.py STYLESHEET SOURCE ROUNDS RUNS: prints lxml's nanoseconds of CPU for a run, and its result."""

import sys
import time
from pathlib import Path

from lxml import etree

transform = etree.XSLT(etree.parse(sys.argv[1]))
source = Path(sys.argv[2]).read_bytes()
rounds, runs = int(sys.argv[3]), int(sys.argv[4])


def run() -> bytes:
    return bytes(transform(etree.fromstring(source)))


def one_round() -> int:
    before = time.thread_time_ns()
    for _ in range(runs):
        run()
    return (time.thread_time_ns() - before) // runs


print(min(one_round() for _ in range(rounds)))
print(run().decode())
