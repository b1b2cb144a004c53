"""`extract` of a dump's XML, through to Parquet, against Python's expat only parsing it; then memory as input grows.

STACKMILL names the binary and DATA the folder of real data. ROUNDS sets the number of timed rounds.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

ARCHIVE = Path(os.environ["DATA"]) / "dumps" / "stackoverflow.com-Posts.7z"
ROUNDS = int(os.environ.get("ROUNDS", "9"))
COPIES = (1, 4, 16)


class Usage(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float


def extract(source: Path, out: Path, copies: int = 0) -> Usage:
    """A whole process, on all cores. With `copies`, it gets the rows of `source` that many times through a pipe."""
    shutil.rmtree(out, ignore_errors=True)
    command = [os.environ["STACKMILL"], "extract", "-" if copies else str(source), "--out", str(out)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin
        for _ in range(copies):
            with source.open("rb") as lines:
                process.stdin.writelines(line for line in lines if line.lstrip().startswith(b"<row"))
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def expat_seconds(xml: Path, with_rows: bool) -> float:
    """With no handler, expat makes no Python object at all."""
    parser = expat.ParserCreate()
    if with_rows:
        parser.StartElementHandler = lambda name, attributes: None
    start = time.process_time()
    with xml.open("rb") as stream:
        while block := stream.read(1 << 20):
            parser.Parse(block, False)
    parser.Parse(b"", True)
    return time.process_time() - start


def compare_speed(xml: Path, out: Path) -> None:
    rounds = [
        (extract(xml, out).cpu_seconds, expat_seconds(xml, True), expat_seconds(xml, False)) for _ in range(1 + ROUNDS)
    ][1:]
    print(f"CPU time on {xml.stat().st_size / 1e6:.0f} MB of XML, the median of {ROUNDS} rounds")
    print(f"  {'stackmill extract':28} {statistics.median(seconds[0] for seconds in rounds):.3f} s")
    for side, name in [(1, "expat, rows handed to Python"), (2, "expat, no handler")]:
        ratios = [seconds[0] / seconds[side] for seconds in rounds]
        spread = f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"  {name:28} {statistics.median(seconds[side] for seconds in rounds):.3f} s  {spread}")
    print(f"  {'stackmill extract of the 7z':28} {extract(ARCHIVE, out).cpu_seconds:.3f} s (one run)")


def main() -> None:
    print(f"Python {sys.version.split()[0]}, {expat.EXPAT_VERSION}, {len(os.sched_getaffinity(0))} cores")
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", "py7zr", "x", ARCHIVE, folder], check=True)
        xml, out = Path(folder) / "Posts.xml", Path(folder) / "out"
        compare_speed(xml, out)
        print("Peak memory")
        for copies in COPIES:
            peak = extract(xml, out, copies).peak_megabytes
            print(f"  {copies * xml.stat().st_size / 1e6:4.0f} MB of XML  {peak:4.0f} MB")


if __name__ == "__main__":
    main()
