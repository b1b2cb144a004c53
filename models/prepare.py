"""Writes what the shipped taggers learn from: labelled files, and a corpus for their teachers to label."""

import argparse
import json
import random
import re
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

from documents import (
    MARKUP,
    OWN_DATA,
    Document,
    Sentence,
    Span,
    read_english,
    read_marked,
    read_table,
    run_by_markup,
    tokenize,
)

# How much of each table the teacher labels. Titles are dense with names, and English shows what is not software.
SHARES = {
    "stackoverflow-posts": 0.8,
    "devops-posts": 0.25,
    "stackoverflow-recent": 0.8,
    "stackoverflow-documentation": 0.08,
    "github-issues": 0.25,
    "stackoverflow-prose": 0.08,
    "stackoverflow-titles": 0.08,
    "english": 0.02,
}
# One of this many threads of the corpus's dev split is kept for choosing and calibrating. The rest are learnt from.
DEV_ONE_IN = 3


def bio_tags(sentence: Sentence, spans: list[Span]) -> list[str]:
    tags = ["O"] * len(sentence.tokens)
    for span in (span for span in spans if span.field == sentence.field):
        bounds = enumerate(zip(sentence.starts, sentence.ends, strict=True))
        inside = [at for at, (start, end) in bounds if start < span.end and span.start < end and tags[at] == "O"]
        for at in inside:
            tags[at] = f"{'B' if at == inside[0] else 'I'}-{span.type}"
    return tags


def write_conll(stackmill: str, labelled: list[tuple[Document, list[Span]]], path: Path) -> None:
    """Writes the StackOverflow NER corpus's layout, which alone can say which tokens are inline code."""
    with tempfile.TemporaryDirectory() as folder:
        sentences = tokenize(stackmill, (document for document, _ in labelled), Path(folder))
    blocks = []
    for document, spans in labelled:
        blocks.append([(word, "O", False) for word in ["Repository_Name", ":", document.key]])
        for sentence in sentences[document.key]:
            blocks.append(list(zip(sentence.tokens, bio_tags(sentence, spans), sentence.in_code, strict=True)))
    rows = ([f"{word}\t{tag}\t{word}\t{'B-Code_Block' if code else 'O'}\n" for word, tag, code in b] for b in blocks)
    path.write_text("\n".join("".join(block) for block in rows), encoding="utf-8")


def read_posts(path: Path) -> list[tuple[str, str]]:
    """Returns the thread's id and the lines of each post in a file of the StackOverflow NER corpus."""
    posts = re.split(r"(?m)^(?=(?:Answer_to_)?Question_ID\s)", path.read_text(encoding="utf-8"))
    return [(post.splitlines()[2].split()[0], post) for post in posts if post.strip()]


def write_learnt_threads(out: Path) -> None:
    threads = {int(thread) for name in ["train.txt", "dev-train.txt"] for thread, _ in read_posts(out / name)}
    (out / "learnt-threads.txt").write_text("".join(f"{thread}\n" for thread in sorted(threads)), encoding="utf-8")


def split_dev(dev: Path, out: Path) -> None:
    parts: dict[str, list[str]] = {"dev-train.txt": [], "dev-held-out.txt": []}
    for thread, post in read_posts(dev):
        parts["dev-train.txt" if zlib.crc32(thread.encode()) % DEV_ONE_IN else "dev-held-out.txt"].append(post)
    for name, posts in parts.items():
        (out / name).write_text("".join(post.rstrip() + "\n\n" for post in posts), encoding="utf-8")


def write_labelled(stackmill: str, documents: dict[str, Document], out: Path) -> set[str]:
    """Returns the keys of the documents that have labels."""
    splits = {"model-labelled.txt": list(read_marked(OWN_DATA / "written.txt")), "issues-dev.txt": []}
    for row in map(json.loads, (OWN_DATA / "labels.jsonl").read_text().splitlines()):
        document = documents[row["document"]]
        if document.checksum() != row["checksum"]:
            raise SystemExit(f"error: {document.key} is not the text that was labelled; restore the data's text/")
        name = "issues-dev.txt" if row["split"] == "dev" else "model-labelled.txt"
        splits[name].append((document, [Span(*span) for span in row["spans"]]))
    for name, labelled in splits.items():
        write_conll(stackmill, labelled, out / name)
    return {document.key for labelled in splits.values() for document, _ in labelled}


def write_corpus(stackmill: str, documents: list[Document], out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tables = run_by_markup([stackmill, "extract"], documents, Path(folder))
        subprocess.run([stackmill, "extract", *map(str, tables), "--site=text", f"--out={out}"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stackmill", help="the executable")
    parser.add_argument("data", type=Path, help="the folder that holds so-ner/, text/ and english/")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for source in [arguments.data / "so-ner" / "train.txt", OWN_DATA / "names.tsv"]:
        shutil.copyfile(source, arguments.out / source.name)
    split_dev(arguments.data / "so-ner" / "dev.txt", arguments.out)
    write_learnt_threads(arguments.out)
    documents = {document.key: document for table in MARKUP for document in read_table(arguments.data, table)}
    labelled = write_labelled(arguments.stackmill, documents, arguments.out)
    generator = random.Random(1)
    unlabelled = (own for own in [*documents.values(), *read_english(arguments.data)] if own.key not in labelled)
    drawn = [own for own in unlabelled if not own.is_held_out and generator.random() < SHARES[own.key.split("/")[0]]]
    write_corpus(arguments.stackmill, drawn, arguments.out / "unlabelled")


if __name__ == "__main__":
    main()
