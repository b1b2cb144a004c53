"""The unlabelled documents of the data folder, which of them are held out, and their tokens."""

import gzip
import json
import re
import subprocess
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

OWN_DATA = Path(__file__).with_name("data")
MARKUP = {
    "stackoverflow-posts": "html",
    "devops-posts": "html",
    "stackoverflow-recent": "markdown",
    "stackoverflow-documentation": "markdown",
    "github-issues": "markdown",
    "stackoverflow-prose": "none",
    "stackoverflow-titles": "none",
}
# One thread or issue in this many is never learnt from, so that taggers can be measured on it.
HELD_OUT_ONE_IN = {"stackoverflow-posts": 4, "devops-posts": 10, "github-issues": 10}
MARK = re.compile(r"\[([^\[\]]+)\]\((\w+)\)")


class Document(NamedTuple):
    key: str
    title: str | None
    body: str | None
    markup: str
    is_held_out: bool = False
    tags: tuple[str, ...] = ()

    def checksum(self) -> int:
        return zlib.crc32(f"{self.title}\n{self.body}".encode())


class Span(NamedTuple):
    field: str
    start: int
    end: int
    type: str


class Sentence(NamedTuple):
    field: str
    tokens: list[str]
    starts: list[int]
    ends: list[int]
    in_code: list[bool]


def read_table(data: Path, table: str) -> Iterator[Document]:
    """A document's key is its table's name and its row's index."""
    for index, row in enumerate(pq.read_table(data / "text" / f"{table}.parquet").to_pylist()):
        body = row.get("body") or row.get("text")
        tags = tuple(row.get("tags") or ())
        yield Document(f"{table}/{index}", row.get("title"), body, MARKUP[table], is_held_out(table, row), tags)


def is_held_out(table: str, row: dict[str, Any]) -> bool:
    if table not in HELD_OUT_ONE_IN:
        return False
    thread = row.get("parent_id") or row.get("id") or f"{row.get('repo')}#{row.get('number')}"
    return zlib.crc32(str(thread).encode()) % HELD_OUT_ONE_IN[table] == 0


def read_english(data: Path) -> Iterator[Document]:
    with gzip.open(data / "english" / "wikipedia.txt.gz", "rt", encoding="utf-8") as paragraphs:
        for index, paragraph in enumerate(paragraphs):
            yield Document(f"english/{index}", None, paragraph, "none")


def read_marked(path: Path) -> Iterator[tuple[Document, list[Span]]]:
    """Reads a Markdown document from each line, in which a mention is written as [text](Type)."""
    for index, line in enumerate(path.read_text(encoding="utf-8").splitlines()):
        spans = []
        for mark in MARK.finditer(line):
            start = len(MARK.sub(r"\1", line[: mark.start()]))
            spans.append(Span("body", start, start + len(mark[1]), mark[2]))
        yield Document(f"{path.stem}/{index}", None, MARK.sub(r"\1", line), "markdown"), spans


def run_by_markup(command: list[str], documents: Iterable[Document], folder: Path) -> list[Path]:
    """Runs `stackmill extract` or `tag` once for each markup, and returns the folders of tables."""
    lines = defaultdict(list)
    for document in documents:
        row = {"id": document.key, "title": document.title, "body": document.body}
        lines[document.markup].append(json.dumps(row) + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    for markup, rows in lines.items():
        path = folder / f"{markup}.jsonl"
        path.write_text("".join(rows))
        options = [str(path), f"--markup={markup}", f"--out={folder / markup}"]
        subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    return [folder / markup for markup in lines]


def tokenize(stackmill: str, documents: Iterable[Document], folder: Path) -> dict[str, list[Sentence]]:
    """Returns each document's sentences by its key."""
    sentences = defaultdict(list)
    for tables in run_by_markup([stackmill, "extract"], documents, folder):
        for row in pq.read_table(tables / "sentences").to_pylist():
            sentences[row["doc_id"]].append(Sentence(*(row[column] for column in Sentence._fields)))
    return sentences
