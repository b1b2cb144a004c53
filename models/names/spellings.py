"""The keys of spellings, and the curated files that list them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent


class Entry(NamedTuple):
    """A row of a built table. `src/software/names/table.rs` explains the values of `trust`."""

    trust: str
    name: str = ""
    type: str = ""


class Curated(NamedTuple):
    spelling: str
    # This is `!` for a spelling that is never anything else, `?` for one that often is, or empty.
    mark: str
    name: str
    section: str


def key_of(spelling: str) -> str:
    """This must agree with `key_of` in `src/software/names/table.rs`."""
    return re.sub(r"[ _\-‐‑–™®©]", "", spelling.lower())


def words_of(spelling: str) -> list[str]:
    return re.split(r"[ _-]+", spelling.lower())


def read_curated(file: str) -> Iterator[Curated]:
    """Reads lines of `Name = alias | alias` under headings such as `[Library]`."""
    section = ""
    for line in (FOLDER / file).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line:
            spellings = re.split(r" [=|] ", line)
            for spelling in spellings:
                mark = spelling[0] if spelling[0] in "!?" else ""
                yield Curated(spelling.removeprefix(mark), mark, spellings[0].lstrip("!?"), section)
