"""An epoch of fine-tuning on the StackOverflow NER corpus: stackmill, and transformers with padded batches, in turn.

STACKMILL names the binary and DATA the folder of real data. ENCODER names the model.
"""

import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from posts import posts_of, sentences_of
from training import bf16_is_faster

ENCODER = os.environ.get("ENCODER", "sentence-transformers/all-MiniLM-L6-v2")
ROUNDS = 3
CLASSES = 41
# Each batch has about the 512 real pieces of one of stackmill's steps.
SENTENCES_IN_BATCH, POSTS_IN_BATCH = 32, 5


def time_stackmill(posts: list[str]) -> float:
    """The whole command, with loading, tokenizing and saving."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.txt").write_text("".join(posts), encoding="utf-8")
        settings = f'[finetune]\nencoder = "{ENCODER}"\ntrain = "train.txt"\nscore_on = []\nepochs = 1\n'
        Path(folder, "job.toml").write_text(settings, encoding="utf-8")
        start = time.perf_counter()
        command = [os.environ["STACKMILL"], "run", "job.toml", "finetune"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def time_transformers(examples: list[list[str]], batch_size: int, bf16: bool) -> float:
    """The steps alone. Word embeddings are frozen, as in stackmill; the labels' values do not change the work."""
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(ENCODER)
    model: Any = transformers.AutoModelForTokenClassification.from_pretrained(ENCODER, num_labels=CLASSES).train()
    model.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-5, fused=True)
    texts = [" ".join(words) for words in random.Random(1).sample(examples, len(examples))]
    batches = [
        tokenizer(texts[at : at + batch_size], padding=True, truncation=True, max_length=192, return_tensors="pt")
        for at in range(0, len(texts), batch_size)
    ]
    start = time.perf_counter()
    for batch in batches:
        labels = torch.where(batch["attention_mask"] == 1, batch["input_ids"] % CLASSES, -100)
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = model(**batch, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return time.perf_counter() - start


def main() -> None:
    transformers.logging.set_verbosity_error()
    posts = posts_of("train")
    bf16 = bf16_is_faster()
    time_stackmill(posts[:5])
    rounds: list[tuple[float, float, float]] = []
    for share in (posts[index::ROUNDS] for index in range(ROUNDS)):
        sentences = [sentences_of(post) for post in share]
        by_sentence = time_transformers([words for post in sentences for words in post], SENTENCES_IN_BATCH, bf16)
        ours = time_stackmill(share)
        whole_posts = [[word for words in post for word in words] for post in sentences]
        rounds.append((ours, by_sentence, time_transformers(whole_posts, POSTS_IN_BATCH, bf16)))
    print(f"An epoch of fine-tuning {ENCODER}, against PyTorch {'bf16 autocast' if bf16 else 'f32'}")
    print(f"  {'stackmill':32} {sum(times[0] for times in rounds):6.1f} s")
    for side, name in [(1, f"padded batches of {SENTENCES_IN_BATCH} sentences"), (2, "padded batches of posts")]:
        ratios = [times[side] / times[0] for times in rounds]
        spread = f"median of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f}"
        seconds = sum(times[side] for times in rounds)
        print(f"  {name:32} {seconds:6.1f} s  ratio {statistics.median(ratios):.2f} ({spread})")


if __name__ == "__main__":
    main()
