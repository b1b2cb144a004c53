"""Typesets paragraphs of papers with hyphens, and counts the broken words that come back as they were typed."""

import json
import os
import re
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyphen
from sides import stackmill

COLUMN_WIDTH = 55
HYPHENATOR = pyphen.Pyphen(lang="en_US", left=2, right=3)
KINDS = ["added", "real"]


def typeset(text: str) -> tuple[str, list[tuple[int, str]]]:
    """Fills lines as TeX would. Also returns the offset and the kind of each hyphen at a line's end."""
    page, width = "", 0
    hyphens: list[tuple[int, str]] = []
    for word in text.split():
        if width + len(word) > COLUMN_WIDTH:
            own = [found.end() for found in re.finditer(r"(?<=[^\W_])-(?=[^\W_])", word)]
            letters = re.match(r"[A-Za-z]+(?=[.,;:)]*$)", word)
            places = own or (HYPHENATOR.positions(letters[0]) if letters else [])
            at = max((place for place in places if width + place < COLUMN_WIDTH), default=0)
            if at:
                page += word[:at] + ("" if own else "-")
                hyphens.append((len(page) - 1, KINDS[bool(own)]))
            page, width, word = page + "\n", 0, word[at:]
        page, width = page + word + " ", width + len(word) + 1
    return page, hyphens


def measure(name: str, scratch: Path) -> None:
    lines = pa.input_stream(Path(os.environ["DATA"], f"software-in-papers/{name}.jsonl.zst")).read().splitlines()
    pages = [typeset(json.loads(line)["text"]) for line in lines]
    source = scratch / f"{name}.jsonl"
    source.write_text("".join(json.dumps({"id": at, "text": page}) + "\n" for at, (page, _) in enumerate(pages)))
    stackmill("extract", source, "--out", scratch / name, "--threads", "1")
    joined = {}
    for row in pq.read_table(scratch / name / "sentences").to_pylist():
        page = pages[int(row["doc_id"])][0]
        for token, start, end in zip(row["tokens"], row["starts"], row["ends"], strict=True):
            if (at := page.find("-\n", start, end)) >= 0:
                joined[int(row["doc_id"]), at] = KINDS[token == page[start:end].replace("\n", "")]
    right = Counter((kind, joined.get((doc, at)) == kind) for doc, page in enumerate(pages) for at, kind in page[1])
    for kind in KINDS:
        total = right[kind, True] + right[kind, False]
        print(f"{name}: {right[kind, True] / total:.1%} of {total:,} {kind} hyphens are read as such")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for corpus in ["softcite", "somesci-devel"]:
            measure(corpus, Path(folder))
