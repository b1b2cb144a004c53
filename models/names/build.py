"""Builds the tables of names that the executable embeds. Usage: build.py DATA"""

import csv
import gzip
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from spellings import FOLDER, Curated, Entry, key_of, read_curated, words_of

Table = dict[str, Entry]

MIN_TAG_QUESTIONS = 40
MIN_WORD_COUNT = 4
# Spellings up to this length are also abbreviations of other things.
LONGEST_ABBREVIATION = 3
# WikiSER's other types are too often wrong.
WIKISER_TYPES = {"Application", "Library"}
END_OF_LIFE_TYPES = {"os": "Operating_System", "framework": "Library", "device": "Device", "standard": None}
AFFIXES = re.compile(r"^(apache|microsoft|ms|google|amazon|aws|adobe|gnu)|(\.?js|lang|language|framework)$")
VERSION = re.compile(r"\d[\d.]*[a-z]?\d*$")


def read_list(data: Path, name: str) -> list[dict[str, str]]:
    text = pa.input_stream(data / "names" / f"{name}.tsv.zst").read().decode()
    return list(csv.DictReader(io.StringIO(text), delimiter="\t", quoting=csv.QUOTE_NONE))


def count_title_words(data: Path) -> Counter[str]:
    """Counts the words of questions' titles as they are written, without each title's first."""
    counts: Counter[str] = Counter()
    for title in pq.read_table(data / "text" / "stackoverflow-titles.parquet", columns=["text"])["text"].to_pylist():
        counts.update(title.rstrip("?.").split()[1:])
    return counts


def ordinary_words(data: Path, titles: Counter[str]) -> set[str]:
    """Returns the words that Wikipedia writes in lower case, and the jargon that takes a plural, as names do not."""
    with gzip.open(data / "english" / "wikipedia.txt.gz", "rt", encoding="utf-8") as file:
        english = Counter(re.findall(r"(?<!\S)[a-z]{2,}(?=[.,;]?\s)", file.read()))
    words = {word for word, count in english.items() if count >= MIN_WORD_COUNT}
    for word, count in titles.items():
        if re.fullmatch("[a-z]{4,}", word) and titles[word + "s"] >= max(MIN_WORD_COUNT, count / 20):
            words |= {word, word + "s"}
    return words


def add(table: Table, spelling: str, entry: Entry) -> None:
    earlier = table.setdefault(key_of(spelling), entry)
    if earlier.name != entry.name:
        sys.exit(f"error: {spelling} stands for both {earlier.name or 'no software'} and {entry.name}")


def curated_entry(line: Curated, words: set[str]) -> Entry:
    is_ambiguous = line.spelling.lower() in words or len(key_of(line.spelling)) <= LONGEST_ABBREVIATION
    is_sure = line.mark == "!" or not (line.mark == "?" or is_ambiguous)
    return Entry("sure" if is_sure else "word", line.name, line.section)


def is_derived(spelling: str, table: Table) -> bool:
    """Tells whether it is a known name with a version or common nouns, which the executable takes apart itself."""
    stem = VERSION.sub("", key_of(spelling))
    if stem != key_of(spelling) and stem in table:
        return True
    words = words_of(spelling)
    splits = ((table.get("".join(words[:at])), words[at:]) for at in range(1, len(words)))
    return any(head and all(is_common(word, table) for word in rest) for head, rest in splits)


def is_common(word: str, table: Table) -> bool:
    return Entry("none") in (table.get(word), table.get(word.removesuffix("s")))


def curated_posts(words: set[str]) -> Table:
    table: Table = {}
    for line in read_curated("not-software.txt"):
        add(table, line.spelling, Entry("none"))
    for line in read_curated("posts.txt"):
        add(table, line.spelling, curated_entry(line, words))
    with (FOLDER.parent / "data" / "names.tsv").open(encoding="utf-8") as file:
        typed = [Curated(row["name"], "", row["name"], row["type"]) for row in csv.DictReader(file, delimiter="\t")]
    add_dotless(table)
    for line in sorted(typed, key=lambda line: ("." not in line.name, len(line.name))):
        # `HTML5` and `OS X Lion` are releases, but `Spring Data` is a name.
        may_be_release = line.section == "Operating_System" or len(words_of(line.name)) == 1
        if not (may_be_release and is_derived(line.name, table)):
            table.setdefault(key_of(line.name), curated_entry(line, words))
        if "." in line.name:
            add_dotless(table)
    return table


def add_dotless(table: Table) -> None:
    """People write `nodejs` and `aspnet` for Node.js and ASP.NET."""
    for key, entry in list(table.items()):
        if "." in key[1:] and entry.name:
            table.setdefault(key[0] + key[1:].replace(".", ""), entry)


def synonyms(data: Path) -> Iterator[tuple[str, str]]:
    yield from ((row["synonym"], row["tag"]) for row in read_list(data, "so-tag-synonyms"))
    for source, column in [("github-topics", "topic"), ("linguist", "name")]:
        yield from ((alias, row[column]) for row in read_list(data, source) for alias in row["aliases"].split("|"))


def add_respellings(table: Table, data: Path, words: set[str]) -> None:
    """A synonym is often another thing, so it counts only if it differs by a publisher or an ending such as `.js`."""
    for synonym, tag in synonyms(data):
        key, entry = key_of(synonym), table.get(key_of(tag))
        if entry and entry.name and key not in words and AFFIXES.sub("", key) == AFFIXES.sub("", key_of(tag)) != "":
            table.setdefault(key, entry._replace(trust="word"))


def listed_names(data: Path, titles: Counter[str]) -> Iterator[tuple[str, str]]:
    """Yields the lists' names with their types, the best source first. The executable guesses an empty type."""
    for row in read_list(data, "endoflife"):
        if kind := END_OF_LIFE_TYPES.get(row["category"], "Application"):
            yield row["name"], kind
    yield from ((row["name"], "Language") for row in read_list(data, "linguist") if row["type"] == "programming")
    typed = [row for row in read_list(data, "wikiser-typed") if row["type"] in WIKISER_TYPES]
    types = {key_of(row["name"]): row["type"] for row in typed}
    written = {key_of(word): word for word, count in reversed(titles.most_common()) if count > 1}
    for source in ["wikidata-software", "github-topics"]:
        written |= {key_of(row["name"]): row["name"] for row in read_list(data, source)}
    tags = [row["tag"] for row in read_list(data, "so-tags") if int(row["count"]) >= MIN_TAG_QUESTIONS]
    for tag in tags + [row["topic"] for row in read_list(data, "github-topics")]:
        # A tag's hyphens may stand for spaces, so its spelling must come from elsewhere.
        if key_of(tag) in written or "-" not in tag:
            yield written.get(key_of(tag), tag), types.get(key_of(tag), "")


def add_listed(table: Table, data: Path, titles: Counter[str], words: set[str]) -> None:
    for name, kind in sorted(listed_names(data, titles), key=lambda row: len(key_of(row[0]))):
        is_ordinary = all(word in words or is_common(word, table) for word in words_of(name))
        is_name = len(name) > LONGEST_ABBREVIATION and name[0].isalpha() and key_of(name) not in words
        if is_name and not is_ordinary and not is_derived(name, table):
            table.setdefault(key_of(name), Entry("listed", re.sub("[™®©]", "", name), kind))


def curated_beside(file: str, posts: Table) -> Table:
    """Reads the names of papers or packages. A name that posts also have keeps its type there."""
    table: Table = {}
    for line in read_curated(file):
        known = posts.get(key_of(line.name), Entry("none"))
        entry = Entry("sure", line.name, known.type if known.name == line.name and known.type else line.section)
        if file == "packages.txt":
            if known.name != line.name:
                sys.exit(f"error: {line.name}, in {file}, is not a name of posts")
            if line.spelling == line.name:
                continue
            if re.match(r"[\w.]+\.(com|org|io)/[^*]+$", line.spelling):
                add(table, line.spelling + "/*", entry)
        add(table, line.spelling, entry)
    return table


def write(file: str, lines: list[str]) -> None:
    path = FOLDER / "built" / file
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(line + "\n" for line in sorted(lines)), encoding="utf-8")
    print(f"{file}: {len(lines):,} rows, {path.stat().st_size:,} bytes")


def main(data: Path) -> None:
    titles = count_title_words(data)
    words = ordinary_words(data, titles)
    posts = curated_posts(words)
    add_respellings(posts, data, words)
    add_listed(posts, data, titles, words)
    tables = {"posts": posts} | {name: curated_beside(f"{name}.txt", posts) for name in ["papers", "packages"]}
    for name, table in tables.items():
        write(f"{name}.tsv", ["\t".join([key, *entry]).rstrip("\t") for key, entry in table.items()])
    write("words.txt", list(words))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
