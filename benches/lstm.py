"""Two projected LSTM layers, forward and backward: stackmill and torch.nn.LSTM in turn.

STACKMILL names the binary; the `lstm_steps` example lies beside it. DATA is the folder of real data.
"""

import os
import re
import statistics
import subprocess
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import torch

ROUNDS = int(os.environ.get("ROUNDS", "5"))


def sentence_lengths(count: int) -> list[int]:
    """Spread over the labelled corpus's training file, with both edges of each sentence."""
    blocks = re.split(r"\n\s*\n", (Path(os.environ["DATA"]) / "so-ner/train.txt").read_text(encoding="utf-8"))
    headers = ("Question_", "Answer_to_", "CODE_BLOCK", "OP_BLOCK")
    lengths = [len(block.splitlines()) + 2 for block in blocks if block.strip() and not block.startswith(headers)]
    return lengths[:: len(lengths) // count][:count]


def torch_stepper(cells: int, size: int, lengths: list[int], dtype: torch.dtype) -> Callable[[], float]:
    lstm = torch.nn.LSTM(size, cells, num_layers=2, proj_size=size, dtype=dtype)
    sentences = [torch.randn(length, size, dtype=dtype) for length in sorted(lengths, reverse=True)]
    packed = torch.nn.utils.rnn.pack_sequence(sentences)
    packed.data.requires_grad_()

    def step() -> float:
        start = time.perf_counter()
        lstm(packed)[0].data.sum().backward()
        return time.perf_counter() - start

    return step


def compare(title: str, cells: int, size: int, lengths: list[int]) -> None:
    # Emulated bf16 would take minutes, so the precision is chosen on a small layer.
    trials = {dtype: torch_stepper(512, 256, [4] * 64, dtype) for dtype in (torch.float32, torch.bfloat16)}
    dtype = min(trials, key=lambda dtype: min(trials[dtype]() for _ in range(4)))
    theirs = torch_stepper(cells, size, lengths, dtype)
    example = Path(os.environ["STACKMILL"]).parent / "examples" / "lstm_steps"
    command = [str(word) for word in [example, cells, size, *lengths]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ours:
        assert ours.stdin and ours.stdout
        rounds: list[tuple[float, float]] = []
        for _ in range(1 + ROUNDS):
            peer = theirs()
            print(file=ours.stdin, flush=True)
            rounds.append((float(ours.stdout.readline()), peer))
    print(f"{title}: {cells} cells, projected to {size}")
    for side, name in enumerate(["stackmill", f"PyTorch, {dtype}"]):
        print(f"  {name:24} {sum(lengths) / statistics.median(times[side] for times in rounds[1:]):7.0f} tokens/s")
    ratios = [peer / own for own, peer in rounds[1:]]
    print(
        f"  ratio {statistics.median(ratios):.2f} (median of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f})"
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
    compare("64 sentences, the cpu job's ELMo", 256, 128, sentence_lengths(64))
    compare("64 sentences, the paper's ELMo", 4096, 512, sentence_lengths(64))
    compare("128 sequences of 10 tokens, the paper's ELMo", 4096, 512, [10] * 128)
