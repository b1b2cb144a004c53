"""The GPU beside the CPU, on the demo's sample."""

from typing import Any

from commands import Stackmill

STEPS = 30
# Rounding to bf16 moves a loss by some tenths of a percent, and training lets that grow.
TOLERANCE = 0.03
SHORT = [f"--set=pretrain.steps={STEPS}", "--set=pretrain.training.log_steps=1"]
BERT = ["--set=pretrain.model.architecture=bert", "--set=pretrain.next_sentence=true", "--set=pretrain.model.heads=1"]


def doctor(stackmill: Stackmill) -> dict[str, Any]:
    done = stackmill.attempt("doctor")
    if any(line.startswith("attention") and line.endswith("WRONG") for line in done.stdout.splitlines()):
        stackmill.attention = "plain"
    report = (done.stdout + done.stderr).splitlines()
    return {"passed": done.returncode == 0, "attention_from_here": stackmill.attention, "report": report}


def compare(stackmill: Stackmill, root: str, reference: str, stage: str) -> dict[str, Any]:
    found, expected = (stackmill.curve(f"{each}/checkpoints/demo/{stage}", "loss") for each in (root, reference))
    worst = max(abs(own / other - 1) for own, other in zip(found, expected, strict=True))
    return {"passed": worst < TOLERANCE, "largest_difference": worst, "last_losses": [found[-1], expected[-1]]}


def all_of(results: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {"passed": all(result["passed"] for result in results.values()), **results}


def pretraining(stackmill: Stackmill) -> dict[str, Any]:
    results = {}
    for name, model in [("modernbert", []), ("bert", BERT)]:
        for device in ["cpu", "cuda"]:
            stackmill.call("run", "demo", "pretrain", f"--root={name}-{device}", *SHORT, *model, device=device)
        results[name] = compare(stackmill, f"{name}-cuda", f"{name}-cpu", "pretrain")
    return all_of(results)


def resume(stackmill: Stackmill) -> dict[str, Any]:
    command = ["run", "demo", "pretrain", "--root=resumed", *SHORT]
    stopped = stackmill.attempt(*command, f"--set=pretrain.training.stop_after={STEPS // 2}")
    if "stopped after step" not in stopped.stderr:
        raise RuntimeError(stopped.stderr[-2000:])
    stackmill.call(*command)
    return compare(stackmill, "resumed", "modernbert-cuda", "pretrain")


def two_ranks(stackmill: Stackmill, gpus: int) -> dict[str, Any]:
    if gpus < 2:
        return {"passed": None, "not_run": "NCCL needs two GPUs"}
    stackmill.call("run", "demo", "pretrain", "--root=ranks", "--set=launch.gpus=2", *SHORT)
    return compare(stackmill, "ranks", "modernbert-cuda", "pretrain")


def fine_tuning(stackmill: Stackmill) -> dict[str, Any]:
    """Both sides start from the same encoder and auxiliary models, trained on the CPU."""
    stages = ["finetune", "softner"]
    brief = ["epochs=1", "training.log_steps=5", "learning_rate=1e-3", "head_learning_rate=3e-3"]
    settings = [*SHORT, *(f"--set={stage}.{setting}" for stage in stages for setting in brief)]
    for device in ["cpu", "cuda"]:
        command = ["run", "demo", f"--root=taggers-{device}", "--set=segmenter.epochs=1", "--threads=1", *settings]
        stackmill.call(*command, "segmenter", "recognizer", device="cpu")
        stackmill.call(*command, *stages, device=device)
    return all_of({stage: compare(stackmill, "taggers-cuda", "taggers-cpu", stage) for stage in stages})
