"""Tagging the same posts with the same base-size model: stackmill, transformers' pipeline and ONNX Runtime, in turn.

STACKMILL names the binary and DATA the folder of real data. TAGGER names a folder that `make finetune` wrote.
Without one, roberta-base learns a few posts first: its weights' values do not change the work.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers
from fine_tuning import POST_HEADER, sentences_of
from onnxruntime.quantization import QuantType, quantize_dynamic
from training import bf16_is_faster

STACKMILL, DATA = os.environ["STACKMILL"], Path(os.environ["DATA"])
ROUNDS, POSTS, POSTS_IN_BATCH = 3, int(os.environ.get("POSTS", "120")), 8
# These fit one window, so no side truncates or reads a piece twice.
MOST_PIECES = 240
BUILT_IN_REPEATS = 20

Side = Callable[[list[str]], float]


def stackmill(*arguments: str | Path) -> None:
    subprocess.run([STACKMILL, *arguments], check=True, capture_output=True)


def posts_of(split: str) -> list[str]:
    text = (DATA / f"so-ner/{split}.txt").read_text(encoding="utf-8")
    return [post for post in re.split(POST_HEADER, text, flags=re.MULTILINE) if post.strip() and sentences_of(post)]


def dev_texts() -> list[str]:
    return [" ".join(word for words in sentences_of(post) for word in words) for post in posts_of("dev")]


def trained_briefly(scratch: Path, encoder: str) -> Path:
    (scratch / "train.txt").write_text("".join(posts_of("train")[:20]), encoding="utf-8")
    settings = f'encoder = "{encoder}"\ntrain = "{scratch}/train.txt"\nscore_on = []\nepochs = 1\n'
    (scratch / "job.toml").write_text(f"[finetune]\n{settings}window = 256\n")
    stackmill("run", scratch / "job.toml", "finetune", "--root", scratch)
    return scratch / "checkpoints/job/finetune"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ours(scratch: Path, *options: str | Path, repeats: int = 1) -> Side:
    """The whole command, with loading the model and writing the tables."""

    def run(texts: list[str]) -> float:
        source, out = scratch / "posts.jsonl", scratch / "out"
        source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts * repeats))
        shutil.rmtree(out, ignore_errors=True)
        return timed(lambda: stackmill("tag", source, "--out", out, *options)) / repeats

    return run


def pipeline(model: Any, tokenizer: Any, bf16: bool) -> Side:
    tagger = transformers.pipeline("token-classification", model, tokenizer=tokenizer, aggregation_strategy="simple")

    def run(texts: list[str]) -> float:
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            return timed(lambda: tagger(texts, batch_size=POSTS_IN_BATCH))

    return run


def onnx_int8(model: Any, tokenizer: Any, scratch: Path) -> Side:
    """Its batches are sorted by length, so that it pads little, and its time is tokenizing and the model alone."""
    names, plain, rounded = ["input_ids", "attention_mask"], scratch / "f32.onnx", scratch / "int8.onnx"
    example = tokenizer(["Two posts", "of unequal length, so that the mask counts"], padding=True, return_tensors="pt")
    axes = {name: {0: "posts", 1: "pieces"} for name in names}
    inputs = {name: example[name] for name in names}
    torch.onnx.export(model, (), plain, kwargs=inputs, input_names=names, dynamic_axes=axes, dynamo=False)
    quantize_dynamic(plain, rounded, weight_type=QuantType.QInt8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(rounded, options)

    def tag(texts: list[str]) -> None:
        pieces = sorted(tokenizer(texts)["input_ids"], key=len)
        for at in range(0, len(pieces), POSTS_IN_BATCH):
            batch = tokenizer.pad({"input_ids": pieces[at : at + POSTS_IN_BATCH]}, return_tensors="np")
            session.run(None, {name: batch[name] for name in names})[0].argmax(-1)

    return lambda texts: timed(lambda: tag(texts))


def compare(scratch: Path) -> None:
    folder, bf16 = (
        Path(os.environ.get("TAGGER") or trained_briefly(scratch, "FacebookAI/roberta-base")),
        bf16_is_faster(),
    )
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
    model: Any = transformers.AutoModelForTokenClassification.from_pretrained(folder).eval()
    texts = [text for text in dev_texts() if len(tokenizer(text)["input_ids"]) <= MOST_PIECES][:POSTS]
    pieces = sum(map(len, tokenizer(texts)["input_ids"]))
    sides = {
        "stackmill, int8": ours(scratch, "--model", folder, "--precision=int8"),
        "ONNX Runtime, dynamic int8": onnx_int8(model, tokenizer, scratch),
        f"transformers' pipeline, {'bf16' if bf16 else 'f32'}": pipeline(model, tokenizer, bf16),
        "stackmill, 16 bits": ours(scratch, "--model", folder),
        "the built-in tagger, 16 bits": ours(scratch, repeats=BUILT_IN_REPEATS),
    }
    for side in sides.values():
        side(texts[:POSTS_IN_BATCH])
    rounds = [[side(texts) for side in sides.values()] for _ in range(ROUNDS)]
    print(f"Tagging {len(texts)} posts of {pieces:,} pieces with {model.config.model_type}; medians of {ROUNDS} rounds")
    for index, name in enumerate(sides):
        print(f"  {name:30} {pieces / statistics.median(times[index] for times in rounds):7,.0f} pieces/s")
    names = list(sides)
    for fast, slow in [(0, 1), (0, 2), (0, 3), (3, 2), (4, 3)]:
        ratios = [times[slow] / times[fast] for times in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"  {names[fast]} against {names[slow]}: {statistics.median(ratios):.2f} ({spread})")


def compare_built_in_with_its_teacher(scratch: Path) -> None:
    """A model of the teacher's shape stands in for it."""
    teacher, texts = trained_briefly(scratch, "answerdotai/ModernBERT-base"), dev_texts()[:POSTS]
    sides = [ours(scratch, "--model", teacher), ours(scratch, repeats=BUILT_IN_REPEATS)]
    ratios = [sides[0](texts) / sides[1](texts) for _ in range(ROUNDS)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"  the built-in tagger against ModernBERT-base, 16 bits: {statistics.median(ratios):.2f} ({spread})")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(temporary))
        compare_built_in_with_its_teacher(Path(temporary))
