"""Tagging SOMD's test text with a trained tagger: with its sentence filter and without, in turn.

STACKMILL names the binary, DATA the folder of real data, and SOMD a folder that `make somd` wrote. Without one,
the `cpu` job's is trained first.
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
TEXT = DATA / "somd/subtask1_test.data.txt"
ROUNDS = 3


def stackmill(*arguments: str | Path) -> str:
    return subprocess.run([STACKMILL, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def without_filter(model: Path, folder: Path) -> Path:
    shutil.copytree(model, folder, copy_function=os.symlink)
    description = json.loads((model / "tagger.json").read_text())
    description["parts"]["threshold"] = None
    (folder / "tagger.json").unlink()
    (folder / "tagger.json").write_text(json.dumps(description))
    return folder


def articles() -> list[str]:
    """With a blank line after each sentence."""
    lines = iter(TEXT.read_text(encoding="utf-8").splitlines())
    header, *rows = (row.split("\t") for row in (DATA / "somd/subtask1_test.articles.tsv").read_text().splitlines())
    return ["\n\n".join(next(lines) for _ in range(int(row[header.index("sentences")]))) for row in rows]


def seconds_to_tag(texts: list[str], model: Path, scratch: Path) -> float:
    """The whole command, with loading the models and writing the tables."""
    source, out = scratch / "papers.jsonl", scratch / "out"
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    shutil.rmtree(out, ignore_errors=True)
    start = time.perf_counter()
    stackmill("tag", source, "--model", model, "--out", out)
    return time.perf_counter() - start


def compare(scratch: Path) -> None:
    if not os.environ.get("SOMD"):
        stackmill("run", "cpu", "somd", f"--root={scratch}", f"--set=data={DATA}", "--set=somd.score_on=[]")
    filtered = Path(os.environ.get("SOMD") or scratch / "checkpoints/cpu/somd").resolve()
    models, texts = [filtered, without_filter(filtered, scratch / "unfiltered")], articles()
    rounds = [[seconds_to_tag(texts[index::ROUNDS], model, scratch) for model in models] for index in range(ROUNDS)]
    print(f"Tagging SOMD's {len(texts)} test articles, a third in each round")
    for side, name in enumerate(["with the filter", "without"]):
        f1 = json.loads(stackmill("eval", "--json", "--data", TEXT, "--model", models[side]))["weighted"]["f1"]
        print(f"  {name:16} {sum(times[side] for times in rounds):6.1f} s  weighted F1 {f1:.2f}")
    ratios = [slow / fast for fast, slow in rounds]
    print(
        f"  ratio {statistics.median(ratios):.2f} (median of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f})"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(temporary))
