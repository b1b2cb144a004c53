"""Lists the words that decide whether a hyphen at a line's end is real. `make compounds` runs this."""

import gzip
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyphen

DATA = Path(os.environ["DATA"])
OUT = Path(__file__).with_name("compounds.txt")
HYPHENATOR = pyphen.Pyphen(lang="en_US", left=2, right=2)
# A word in a paper counts this many times, as most PDFs are papers.
PAPER_WEIGHT = 2
# A half is listed if it has this many partners, and a whole word if it has this count.
LEAST_PARTNERS = 3
LEAST_COUNT = 5

Pairs = Counter[tuple[str, str]]


def papers(name: str) -> list[str]:
    lines = pa.input_stream(DATA / f"software-in-papers/{name}.jsonl.zst").read().splitlines()
    return [json.loads(line)["text"] for line in lines]


def weighted_texts() -> Iterator[tuple[str, int]]:
    yield "\n".join(papers("somesci-train")), PAPER_WEIGHT
    yield gzip.decompress((DATA / "english/wikipedia.txt.gz").read_bytes()).decode(), 1
    for name in ["stackoverflow-posts", "devops-posts"]:
        for body in pq.read_table(DATA / f"text/{name}.parquet")["body"].drop_null().to_pylist():
            yield re.sub(r"(?s)<pre.*?</pre>|<code>.*?</code>|<[^>]*>", " ", body), 1


def breaks(word: str) -> list[int]:
    """The places where a typesetter may break a word: between syllables, and before a capital."""
    return sorted({*HYPHENATOR.positions(word), *(hump.end() for hump in re.finditer("[a-z](?=[A-Z][a-z])", word))})


def count() -> tuple[Pairs, Pairs]:
    """Counts the halves around real hyphens, and those around each place where a word may break."""
    words: Counter[str] = Counter()
    for text, weight in weighted_texts():
        for word in re.findall(r"(?<![\w/.@-])[A-Za-z]+(?:-[A-Za-z]+)*(?![\w/@])", text):
            words[word] += weight
    hyphenated: Pairs = Counter()
    closed: Pairs = Counter()
    for word, times in words.items():
        parts = word.split("-")
        for pair in zip(parts, parts[1:], strict=False):
            hyphenated[pair] += times
        for at in breaks(word) if len(parts) == 1 and times > 1 else []:
            closed[word[:at], word[at:]] += times
    return hyphenated, closed


def looks_hyphenated(left: str, right: str) -> bool:
    """The rules of `src/text/hyphens.rs` that need no list."""
    return min(len(left), len(right)) == 1 or left[-1].isupper() or right[0].isupper() or right in ("and", "or")


def halves(hyphenated: Pairs, closed: Pairs, side: int) -> set[str]:
    """The words on one side that mostly stand at a real hyphen."""
    margin: Counter[str] = Counter()
    partners: Counter[str] = Counter()
    for pairs, sign in [(hyphenated, 1), (closed, -1)]:
        for pair, times in pairs.items():
            if not looks_hyphenated(*pair):
                # A frequent word is listed by itself, so it gets little say about the rare ones.
                margin[pair[side].lower()] += sign * min(times, LEAST_COUNT)
                partners[pair[side].lower()] += sign > 0
    return {word for word in margin if margin[word] > 0 and partners[word] >= LEAST_PARTNERS}


def closed_names() -> set[str]:
    """The names of software that are one word with an inner capital or a digit, which the rules would leave broken."""
    tables = sorted((OUT.parents[1] / "names/built").glob("*.tsv"))
    rows = (line.split("\t") for table in tables for line in table.read_text(encoding="utf-8").splitlines())
    words = (word for row in rows if row[1] == "sure" for word in row[2].split())
    return {word.lower() for word in words if re.fullmatch(r"[A-Za-z]\w*[A-Z0-9]\w*", word) and len(word) > 3}


def main() -> None:
    hyphenated, closed = count()
    openers, closers = halves(hyphenated, closed, 0), halves(hyphenated, closed, 1)
    margin: Pairs = Counter()
    for pairs, sign in [(hyphenated, 1), (closed, -1)]:
        for (left, right), times in pairs.items():
            margin[left.lower(), right.lower()] += sign * times
    entries = {f"{word}-" for word in openers} | {f"-{word}" for word in closers} | closed_names()
    for pairs, sign, joint in [(hyphenated, 1, "-"), (closed, -1, "")]:
        for (left, right), times in pairs.items():
            is_kept = looks_hyphenated(left, right) or left.lower() in openers or right.lower() in closers
            if is_kept != (sign > 0) and min(times, sign * margin[left.lower(), right.lower()]) >= LEAST_COUNT:
                entries.add(f"{left}{joint}{right}".lower())
    OUT.write_text("".join(f"{entry}\n" for entry in sorted(entries)), encoding="utf-8")


if __name__ == "__main__":
    main()
