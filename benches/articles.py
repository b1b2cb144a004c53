"""Tagging whole articles with `papers`: with its sentence filter and without, in turn.

STACKMILL names the binary and DATA the folder of real data.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

STACKMILL, DATA = os.environ["STACKMILL"], Path(os.environ["DATA"])
MODELS = Path(__file__).parents[1] / "models"
ROUNDS = 2


def copy_without_filter(folder: Path) -> Path:
    shutil.copytree(MODELS / "papers", folder)
    shutil.copy(MODELS / "base/tokenizer.json", folder)
    description = json.loads((folder / "tagger.json").read_text())
    description["parts"]["threshold"] = None
    (folder / "tagger.json").write_text(json.dumps(description))
    return folder


def seconds_to_tag(articles: list[Path], model: str | Path, out: Path) -> float:
    """The whole command, with loading the model and writing the tables."""
    start = time.perf_counter()
    subprocess.run([STACKMILL, "tag", *articles, "--model", model, "--out", out], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def compare(scratch: Path) -> None:
    articles, unfiltered = sorted((DATA / "jats").iterdir()), copy_without_filter(scratch / "unfiltered")
    rounds = []
    for at in range(ROUNDS):
        own = articles[at::ROUNDS]
        rounds.append(
            (seconds_to_tag(own, "papers", scratch / f"a{at}"), seconds_to_tag(own, unfiltered, scratch / f"b{at}"))
        )
    print(f"Tagging {len(articles)} articles in JATS with papers, {len(articles) // ROUNDS} in each round")
    for side, name in enumerate(["with the filter", "without"]):
        print(f"  {name:16} {len(articles) / sum(times[side] for times in rounds):6.3f} articles/s")
    ratios = [slow / fast for fast, slow in rounds]
    print(f"  ratio {statistics.mean(ratios):.2f} (mean of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(temporary))
