"""Subword skip-gram vectors: stackmill and the reference fastText in turn, with equal settings, words and threads.

STACKMILL names the binary, EXAMPLES the folder of built examples, DATA that of real data, and ROUNDS the
number of timed runs. Each time includes counting the words and saving the model. Only ours includes tokenizing.
"""

import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fasttext
import numpy as np

STACKMILL = Path(os.environ["STACKMILL"])
DUMP = Path(os.environ["DATA"]) / "dumps/stackoverflow.com-Posts.7z"
ROUNDS = int(os.environ.get("ROUNDS", "3"))
THREADS = len(os.sched_getaffinity(0))
DIMENSION, BUCKETS, EPOCHS = 300, 200_000, 2
JOB = f"[fasttext]\ndimension = {DIMENSION}\nbuckets = {BUCKETS}\nepochs = {EPOCHS}\n"


def timed(work: Callable[[], None]) -> tuple[float, float]:
    """Seconds on the clock, and of the processor."""

    def now() -> tuple[float, float]:
        usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
        return time.perf_counter(), sum(usage.ru_utime + usage.ru_stime for usage in usages)

    start = now()
    work()
    end = now()
    return end[0] - start[0], end[1] - start[1]


def neighbour_accuracy(path: Path, snippets: list[list[str]]) -> float:
    """How often a word's vector scores the next word above a word from elsewhere: speed must not cost learning."""
    model = fasttext.load_model(str(path))
    ids = [[known for word in words if (known := model.get_word_id(word)) >= 0] for words in snippets]
    pairs = np.array([pair for text in ids for pair in zip(text, text[1:], strict=False)])
    random = np.random.default_rng(1)
    centres, neighbours = pairs[random.choice(len(pairs), 20_000)].T
    vectors = np.array([model.get_word_vector(word) for word in model.words])[centres]
    outputs = model.get_output_matrix()
    margins = (vectors * (outputs[neighbours] - outputs[random.permutation(neighbours)])).sum(axis=1)
    return float((margins > 0).mean())


def compare(root: Path) -> None:
    job, text, folder = root / "job.toml", root / "snippets.txt", root / "checkpoints/job/fasttext"
    job.write_text(JOB)

    def run(stage: str) -> None:
        options = [f"--root={root}", f"--set=dump={DUMP}", f"--threads={THREADS}"]
        subprocess.run([str(STACKMILL), "run", str(job), stage, *options], check=True, capture_output=True)

    def reference() -> None:
        settings = {"dim": DIMENSION, "bucket": BUCKETS, "epoch": EPOCHS, "thread": THREADS, "verbose": 0}
        fasttext.train_unsupervised(str(text), **settings).save_model(str(root / "reference.bin"))

    run("corpus")
    probe = Path(os.environ["EXAMPLES"]) / "lexical_probe"
    text.write_bytes(subprocess.check_output([str(probe), "snippets", str(root / "corpus/job/corpus")]))
    snippets = [line.split() for line in text.read_text(encoding="utf-8").splitlines()]
    words = sum(map(len, snippets))
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(folder, ignore_errors=True)
        rounds.append((timed(lambda: run("fasttext")), timed(reference)))

    print(f"Skip-gram on {words:,} words of code: dimension {DIMENSION}, {EPOCHS} epochs, {THREADS} threads")
    for side, (name, path) in enumerate([("stackmill", folder / "fasttext.bin"), ("fastText", root / "reference.bin")]):
        speed = words * EPOCHS / statistics.median(both[side][0] for both in rounds)
        print(f"  {name:10} {speed:9.0f} words/s  next word ranked first: {neighbour_accuracy(path, snippets):.1%}")
    for index, clock in enumerate(["wall time", "processor time"]):
        ratios = [theirs[index] / own[index] for own, theirs in rounds]
        spread = f"median of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f}"
        print(f"  ratio by {clock} {statistics.median(ratios):.2f} ({spread})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
