"""Copies a trained tagger to the folder under models/ that is compiled into the executable."""

import argparse
import json
import shutil
from pathlib import Path

COPIED = [
    "config.json",
    "labels.txt",
    "model.safetensors",
    "adapter.safetensors",
    "adapter.json",
    "filter.bin",
    "packages.json",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trained", type=Path, help="the folder of a finished stage")
    parser.add_argument("name", help="small, base or papers")
    parser.add_argument("--threads", type=Path, help="the learnt-threads.txt that prepare.py wrote")
    arguments = parser.parse_args()
    trained, shipped = arguments.trained, Path(__file__).with_name(arguments.name)
    description = json.loads((trained / "tagger.json").read_bytes()) | {"int8": True}
    shipped.mkdir(exist_ok=True)
    for name in (name for name in COPIED if (trained / name).exists()):
        shutil.copyfile(trained / name, shipped / name)
    if arguments.threads:
        shutil.copyfile(arguments.threads, shipped / "learnt-threads.txt")
    # Without its indentation, a tokenizer is less than half as large.
    tokenizer = json.dumps(
        json.loads((trained / "tokenizer.json").read_bytes()), separators=(",", ":"), ensure_ascii=False
    )
    # The executable gives `papers` the tokenizer of `base`, since the two have one encoder.
    if arguments.name != "papers":
        (shipped / "tokenizer.json").write_text(tokenizer + "\n", encoding="utf-8")
    (shipped / "tagger.json").write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
