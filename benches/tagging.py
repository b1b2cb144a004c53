"""Tagging the same posts with `base` in stackmill, transformers' pipeline and ONNX Runtime, and with `small`.

STACKMILL names the binary and DATA the folder of real data. TAGGER names a folder that transformers can load, and SMALL
any tagger, to take the places of `base` and `small`. POSTS sets the number of posts.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic
from posts import texts_of
from sides import CORES, Side, ours, race, stackmill, timed
from training import bf16_is_faster

BASE, SMALL = os.environ.get("TAGGER") or "base", os.environ.get("SMALL", "small")
POSTS, POSTS_IN_BATCH = int(os.environ.get("POSTS", "120")), 8
# These fit one window, so no side truncates or reads a piece twice.
MOST_PIECES = 240
SMALL_REPEATS = 20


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
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(rounded, options)

    def tag(texts: list[str]) -> None:
        pieces = sorted(tokenizer(texts)["input_ids"], key=len)
        for at in range(0, len(pieces), POSTS_IN_BATCH):
            batch = tokenizer.pad({"input_ids": pieces[at : at + POSTS_IN_BATCH]}, return_tensors="np")
            session.run(None, {name: batch[name] for name in names})[0].argmax(-1)

    return lambda texts: timed(lambda: tag(texts))


def compare(scratch: Path) -> None:
    folder, bf16 = Path(os.environ.get("TAGGER") or scratch / "exported"), bf16_is_faster()
    if not os.environ.get("TAGGER"):
        stackmill("export", BASE, "--to", "transformers", "--out", folder)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
    model: Any = transformers.AutoModelForTokenClassification.from_pretrained(folder).eval()
    texts = [text for text in texts_of("dev") if len(tokenizer(text)["input_ids"]) <= MOST_PIECES][:POSTS]
    sides = {
        "base, int8": ours(scratch, BASE),
        "ONNX Runtime, dynamic int8": onnx_int8(model, tokenizer, scratch),
        f"transformers' pipeline, {'bf16' if bf16 else 'f32'}": pipeline(model, tokenizer, bf16),
        "base, 16 bits": ours(scratch, BASE, "half"),
        "small, int8": ours(scratch, SMALL, repeats=SMALL_REPEATS),
    }
    pieces = sum(map(len, tokenizer(texts)["input_ids"]))
    race(sides, texts, pieces, "pieces", [(0, 1), (0, 2), (0, 3), (3, 2), (4, 0)])


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(temporary))
