"""`make bench`: every timing, one after another. The benchmarks of accuracy are run by name."""

import subprocess
import sys

TIMINGS = ("readings", "frames", "depth speed", "night", "desk", "transfers")

for name in TIMINGS:
    print(f"\n== python -m bench.{name}", flush=True)
    subprocess.run([sys.executable, "-m", *f"bench.{name}".split()], check=True)
