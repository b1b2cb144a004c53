"""Tagging SOMD's test text with a trained tagger: with its sentence filter and without, in turn.

STACKMILL names the binary, DATA the folder of real data, and SOMD a folder that `make somd` wrote. Without one,
the `cpu` job's is trained first. THRESHOLD is the filter's, in place of the default of `somd.threshold`.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

STACKMILL, DATA = os.environ["STACKMILL"], Path(os.environ["DATA"])
TEXT = DATA / "somd/subtask1_test.data.txt"
ROUNDS = 3
THRESHOLD = float(os.environ.get("THRESHOLD", "0.5"))
SENTENCE_GAP = "\n\n"


def stackmill(*arguments: str | Path) -> str:
    return subprocess.run([STACKMILL, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def with_threshold(threshold: float | None, model: Path, folder: Path) -> Path:
    shutil.copytree(model, folder, copy_function=os.symlink)
    description = json.loads((model / "tagger.json").read_text())
    description["parts"]["threshold"] = threshold
    (folder / "tagger.json").unlink()
    (folder / "tagger.json").write_text(json.dumps(description))
    return folder


def articles() -> list[str]:
    lines = iter(TEXT.read_text(encoding="utf-8").splitlines())
    header, *rows = (row.split("\t") for row in (DATA / "somd/subtask1_test.articles.tsv").read_text().splitlines())
    return [SENTENCE_GAP.join(next(lines) for _ in range(int(row[header.index("sentences")]))) for row in rows]


def seconds_to_tag(texts: list[str], share: int, model: Path, out: Path) -> float:
    """The whole command, with loading the models and writing the tables."""
    source = out.with_suffix(".jsonl")
    rows = ({"id": index, "text": texts[index]} for index in range(share, len(texts), ROUNDS))
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    start = time.perf_counter()
    stackmill("tag", source, "--model", model, "--out", out)
    return time.perf_counter() - start


def weighted_f1(texts: list[str], folders: list[Path], predictions: Path) -> float:
    """Of the timed runs' entities, laid on the corpus's own tokens."""
    tags: list[dict[int, str]] = [{} for _ in texts]
    for entity in (row for folder in folders for row in pq.read_table(folder / "entities").to_pylist()):
        for at in range(entity["start"], entity["end"]):
            tags[int(entity["doc_id"])][at] = ("B-" if at == entity["start"] else "I-") + entity["type"]
    with predictions.open("w") as file:
        for text, own in zip(texts, tags, strict=True):
            for line in re.finditer(r"[^\n]+", text):
                print(
                    *(own.get(line.start() + word.start(), "O") for word in re.finditer(r"[^ ]+", line[0])), file=file
                )
    return float(json.loads(stackmill("eval", "--json", "--data", TEXT, "--score", predictions))["weighted"]["f1"])


def compare(scratch: Path) -> None:
    if not os.environ.get("SOMD"):
        stackmill("run", "cpu", "somd", f"--root={scratch}", f"--set=data={DATA}", "--set=somd.score_on=[]")
    trained = Path(os.environ.get("SOMD") or scratch / "checkpoints/cpu/somd").resolve()
    models = [with_threshold(threshold, trained, scratch / str(threshold)) for threshold in [THRESHOLD, None]]
    texts = articles()
    outs = [[scratch / f"out-{side}-{share}" for share in range(ROUNDS)] for side in range(2)]
    rounds = [
        [seconds_to_tag(texts, share, model, outs[side][share]) for side, model in enumerate(models)]
        for share in range(ROUNDS)
    ]
    print(f"Tagging SOMD's {len(texts)} test articles, a third in each round, at a threshold of {THRESHOLD}")
    for side, name in enumerate(["with the filter", "without"]):
        f1 = weighted_f1(texts, outs[side], scratch / "predictions")
        print(f"  {name:16} {sum(times[side] for times in rounds):6.1f} s  weighted F1 {f1:.2f}")
    ratios = [slow / fast for fast, slow in rounds]
    print(
        f"  ratio {statistics.median(ratios):.2f} (median of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f})"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(temporary))
