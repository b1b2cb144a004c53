"""Scores what `stackmill tag` finds in the raw text of articles that the tagger `papers` never learns from."""

import argparse
import json
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# These are the defaults of `papers.model.folds` and `papers.model.fold`.
FOLDS, KEPT_OUT = 10, 0
# A release is a version that is a year, such as R2010a. SoMeSci tells the two apart, and the tagger does not.
RELATIONS = [
    ("version", ["Version_of"]),
    ("version", ["Version_of", "Release_of"]),
    ("developer", ["Developer_of"]),
    ("url", ["URL_of"]),
]

Row = dict[str, Any]


def read(data: Path, name: str) -> list[Row]:
    lines = pa.input_stream(data / "software-in-papers" / f"{name}.jsonl.zst").read().decode()
    return [json.loads(line) for line in lines.split("\n") if line]


def is_kept_out(article: str) -> bool:
    return zlib.crc32(article.encode()) % FOLDS == KEPT_OUT


def tag(command: list[str], articles: list[Row]) -> list[Row]:
    """Returns the entities. The id of each one's document is the index of its article."""
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "articles.jsonl"), Path(folder, "tagged")
        source.write_text(
            "".join(json.dumps({"id": at, "text": own["text"]}) + "\n" for at, own in enumerate(articles))
        )
        subprocess.run([*command, str(source), f"--out={out}"], check=True, stdout=subprocess.DEVNULL)
        return list(pq.read_table(out / "entities").to_pylist())


def report(name: str, gold: set[Any], found: set[Any]) -> None:
    right = 100 * len(gold & found)
    precision, recall, f1 = right / len(found), right / len(gold), 2 * right / (len(gold) + len(found))
    print(f"{name}: precision {precision:.1f}, recall {recall:.1f}, F1 {f1:.1f}, of {len(gold)}")


def place(entity: Row) -> tuple[int, int, int]:
    return int(entity["doc_id"]), entity["start"], entity["end"]


def gold_pairs(articles: list[Row], relations: list[str]) -> Iterator[tuple[int, int, int, str]]:
    for at, article in enumerate(articles):
        spans = {span["id"]: span for span in article["entities"]}
        for relation in (own for own in article["relations"] if own["type"] in relations):
            value, software = spans[relation["head"]], spans[relation["tail"]]
            # A licence has versions too, but only the types of software have two halves.
            if "_" in software["type"]:
                yield at, software["start"], software["end"], article["text"][value["start"] : value["end"]].rstrip(".")


def score_somesci(command: list[str], articles: list[Row]) -> None:
    entities = tag(command, articles)
    for column, relations in RELATIONS:
        found = {(*place(own), own[column].rstrip(".")) for own in entities if own[column]}
        report(
            f"SoMeSci, (mention, {column}) against {' and '.join(relations)}",
            set(gold_pairs(articles, relations)),
            found,
        )


def score_softcite(command: list[str], paragraphs: list[Row]) -> None:
    spans = ((at, span) for at, own in enumerate(paragraphs) for span in own["entities"])
    gold = {(at, span["start"], span["end"]) for at, span in spans if span["type"] == "software"}
    report("Softcite, mentions", gold, set(map(place, tag(command, paragraphs))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stackmill", help="the executable")
    parser.add_argument("data", type=Path, help="the folder that holds software-in-papers/")
    parser.add_argument("--model", default="papers")
    parser.add_argument("--test", action="store_true", help="score on SoMeSci's test, not on its articles kept out")
    arguments = parser.parse_args()
    command, data = [arguments.stackmill, "tag", f"--model={arguments.model}"], arguments.data
    kept_out = (
        own for name in ["somesci-train", "somesci-devel"] for own in read(data, name) if is_kept_out(own["pmcid"])
    )
    score_somesci(command, read(data, "somesci-test") if arguments.test else list(kept_out))
    score_softcite(command, [own for own in read(data, "softcite") if is_kept_out(own["article"])])


if __name__ == "__main__":
    main()
