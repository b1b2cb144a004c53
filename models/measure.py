"""Measures how well a tagger finds the names of software, on text that the shipped taggers never learn from."""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import pyarrow.parquet as pq
from documents import OWN_DATA, Document, Span, read_marked, read_table, run_by_markup

SOFTWARE_TYPES = {"Application", "Library", "Language", "Operating_System", "Website", "Device"}
# A name must stand on its own: "java" is not named by "java.util" or by "java-8".
BEFORE, AFTER = r"(?<![\w./#@-])", r"(?![\w#+/-]|\.\w)"
NOT_PROSE = re.compile(r"(?s)<pre.*?</pre>|<code.*?</code>|<[^>]*>")


def known_names() -> set[str]:
    return {line.split("\t")[0].lower() for line in (OWN_DATA / "names.tsv").read_text().splitlines()[1:]}


def tag(command: list[str], documents: Iterable[Document]) -> dict[str, list[Span]]:
    """Returns the mentions of software in each document."""
    found = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for tables in run_by_markup(command, documents, Path(folder)):
            for row in pq.read_table(tables / "entities").to_pylist():
                if row["type"] in SOFTWARE_TYPES:
                    found[row["doc_id"]].append(Span(*(row[column] for column in Span._fields)))
    return found


def places(name: str, document: Document) -> list[tuple[str, int, int]]:
    prose = NOT_PROSE.sub(lambda markup: " " * len(markup[0]), document.body or "")
    pattern = re.compile(BEFORE + re.escape(name).replace(r"\-", "[ -]") + AFTER, re.IGNORECASE)
    fields = {"title": document.title or "", "body": prose}
    return [(field, *match.span()) for field, text in fields.items() for match in pattern.finditer(text)]


def own_tags(command: list[str], data: Path) -> None:
    """Of the software that a question both carries as a tag and names in its prose, how much is found there."""
    names = known_names()
    questions = [own for own in read_table(data, "stackoverflow-posts") if own.is_held_out and own.tags]
    named = [
        (question, name, places(name, question))
        for question in questions
        for name in question.tags
        if name in names or name.replace("-", " ") in names
    ]
    named = [own for own in named if own[2]]
    found, missed = tag(command, {question for question, _, _ in named}), Counter[str]()
    for question, name, where in named:
        spans = found[question.key]
        if not any(s.field == field and s.start < end and start < s.end for field, start, end in where for s in spans):
            missed[name] += 1
    print(f"Posts' own tags found: {100 - 100 * missed.total() / len(named):.1f}% of {len(named)}")
    print("  Most missed:", ", ".join(f"{name} ({count})" for name, count in missed.most_common(10)))


def recent_names(command: list[str]) -> None:
    labelled, names = list(read_marked(OWN_DATA / "recent.txt")), known_names()
    found = tag(command, (document for document, _ in labelled))
    all_names, new_names, unmarked = [], [], []
    for document, spans in labelled:
        text, own = document.body or "", found[document.key]
        for span in spans:
            all_names.append(any((other.start, other.end) == (span.start, span.end) for other in own))
            new_names += all_names[-1:] if text[span.start : span.end].lower() not in names else []
        unmarked += [text[s.start : s.end] for s in own if not any(s.start < o.end and o.start < s.end for o in spans)]
    for title, hits in [("Recent names found exactly", all_names), ("  Of those not in names.tsv", new_names)]:
        print(f"{title}: {100 * sum(hits) / len(hits):.1f}% of {len(hits)}")
    print(f"  Other words called software: {len(unmarked)}:", ", ".join(sorted(set(unmarked))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stackmill", help="the executable")
    parser.add_argument("data", type=Path, help="the folder that holds text/")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for `stackmill tag`, such as --model base")
    arguments = parser.parse_args()
    command = [arguments.stackmill, "tag", *arguments.options]
    own_tags(command, arguments.data)
    recent_names(command)


if __name__ == "__main__":
    main()
