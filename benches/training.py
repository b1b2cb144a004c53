"""Training steps of BERT-base: stackmill and transformers in turn, each in its own process.

STACKMILL names the binary; the `train_steps` example lies beside it. ROUNDS sets the number of timed steps.
"""

import multiprocessing
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import torch
import transformers

SEQUENCES, LENGTH, CLASSES = 8, 128, 41
ROUNDS = int(os.environ.get("ROUNDS", "7"))
VOCABULARY = {"classify": 28_996, "masked": 64_000}


def torch_stepper(work: str, bf16: bool) -> Callable[[], float]:
    """A step as the Trainer does it: dropout, SDPA attention, clipping and fused AdamW."""
    config = transformers.BertConfig(vocab_size=VOCABULARY[work], num_labels=CLASSES)
    model_class = transformers.BertForMaskedLM if work == "masked" else transformers.BertForTokenClassification
    model = model_class(config).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def step() -> float:
        ids = torch.randint(VOCABULARY[work], (SEQUENCES, LENGTH))
        labels = ids % CLASSES
        if work == "masked":
            labels = ids.clone()
            labels[:, LENGTH * 15 // 100 :] = -100
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = model(input_ids=ids, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return time.perf_counter() - start

    return step


def bf16_is_faster() -> bool:
    """Times the three products of one linear layer, since emulated bf16 would take minutes for a whole step."""

    def seconds(dtype: torch.dtype) -> float:
        layer, rows = torch.nn.Linear(768, 768, dtype=dtype), torch.randn(1024, 768, dtype=dtype, requires_grad=True)
        start = time.perf_counter()
        layer(rows).sum().backward()
        return time.perf_counter() - start

    rounds = [(seconds(torch.bfloat16), seconds(torch.float32)) for _ in range(20)]
    return min(bf16 for bf16, _ in rounds) < min(f32 for _, f32 in rounds)


def serve_torch(work: str, bf16: bool, pipe: Connection) -> None:
    step = torch_stepper(work, bf16)
    while pipe.recv():
        pipe.send(step())


def peak_gigabytes(pid: int | None) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e9


def compare(title: str, work: str, bf16: bool, folder: str) -> None:
    transformers.BertConfig(vocab_size=VOCABULARY[work]).save_pretrained(folder)
    example = Path(os.environ["STACKMILL"]).parent / "examples" / "train_steps"
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    peer = context.Process(target=serve_torch, args=(work, bf16, far_end), daemon=True)
    peer.start()
    command = [str(example), folder, work, str(SEQUENCES), str(LENGTH)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ours:
        rounds: list[tuple[float, float]] = []
        assert ours.stdin and ours.stdout
        for _ in range(1 + ROUNDS):
            pipe.send(True)
            theirs = pipe.recv()
            print(file=ours.stdin, flush=True)
            rounds.append((float(ours.stdout.readline()), theirs))
        peaks = peak_gigabytes(ours.pid), peak_gigabytes(peer.pid)
    pipe.send(False)
    peer.join()
    timed = rounds[1:]
    ratios = [theirs / own for own, theirs in timed]
    print(title)
    for side, name in enumerate(["stackmill", f"PyTorch {'bf16 autocast' if bf16 else 'f32'}"]):
        speed = SEQUENCES * LENGTH / statistics.median(seconds[side] for seconds in timed)
        print(f"  {name:22} {speed:6.0f} tokens/s  {peaks[side]:.2f} GB at the peak")
    print(
        f"  ratio {statistics.median(ratios):.2f} (median of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f})"
    )


def main() -> None:
    bf16 = bf16_is_faster()
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        compare("A BERT-base training step, against BertForTokenClassification", "classify", bf16, folder)
        compare("Masked words at 64,000 pieces, against BertForMaskedLM", "masked", bf16, folder)


if __name__ == "__main__":
    main()
