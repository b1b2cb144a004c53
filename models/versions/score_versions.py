"""Scores the versions that stackmill joins to software, against the labelled samples beside this file."""

import argparse
import json
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
from documents import Document, read_table, run_by_markup


class Pair(NamedTuple):
    """A version, and the spellings of its software, in the forms that are compared."""

    spellings: frozenset[str]
    version: str

    @staticmethod
    def of(spellings: list[str], version: str) -> "Pair":
        numbers = re.match(r"\d+(\.\d+)*", version)
        plain = frozenset(re.sub(r"[\s._-]", "", spelling.lower()) for spelling in spellings)
        return Pair(plain, numbers[0] if numbers else version.lower())

    def matches(self, other: "Pair") -> bool:
        return self.version == other.version and bool(self.spellings & other.spellings)


def read_sample(path: Path, data: Path) -> dict[Document, list[Pair]]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    tables = {row["key"].split("/")[0] for row in rows}
    documents = {document.key: document for table in tables for document in read_table(data, table)}
    for row in rows:
        if documents[row["key"]].checksum() != row["checksum"]:
            raise SystemExit(f"{row['key']} in {data} is not the document that was labelled")
    return {documents[row["key"]]: [Pair.of(*pair) for pair in row["pairs"]] for row in rows}


def joined_pairs(command: list[str], documents: list[Document]) -> dict[str, list[Pair]]:
    """Returns each document's distinct pairs of a name and a version, with every spelling that the name had there."""
    spellings: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for tables in run_by_markup(command, documents, Path(folder)):
            for row in pq.read_table(tables / "entities").to_pylist():
                if row["version"] is not None:
                    spellings[row["doc_id"], row["name"], Pair.of([], row["version"]).version].append(row["text"])
    pairs = defaultdict(list)
    for (key, name, version), texts in spellings.items():
        pairs[key].append(Pair.of([name, *texts], version))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stackmill")
    parser.add_argument("data", type=Path)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--errors", action="store_true", help="list the wrong and the missed pairs")
    arguments, flags = parser.parse_known_args()
    sample = read_sample(arguments.sample, arguments.data)
    joined = joined_pairs([arguments.stackmill, "tag", *flags], list(sample))
    counts: dict[str, Counter[str]] = {"issues": Counter(), "posts": Counter(), "all": Counter()}
    for document, labelled in sample.items():
        found = joined[document.key]
        wrong = [pair for pair in found if not any(map(pair.matches, labelled))]
        missed = [pair for pair in labelled if not any(map(pair.matches, found))]
        for part in ("issues" if document.key.startswith("github") else "posts", "all"):
            counts[part].update(joined=len(found), wrong=len(wrong), labelled=len(labelled), missed=len(missed))
        for error, pairs in (("wrong", wrong), ("missed", missed)) if arguments.errors else ():
            for pair in pairs:
                print(document.key, error, "|".join(sorted(pair.spellings)), pair.version)
    for part, count in counts.items():
        precision = 1 - count["wrong"] / max(count["joined"], 1)
        recall = 1 - count["missed"] / max(count["labelled"], 1)
        print(f"{part}: precision {precision:.1%} of {count['joined']}, recall {recall:.1%} of {count['labelled']}")


if __name__ == "__main__":
    main()
