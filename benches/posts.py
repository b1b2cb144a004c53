"""The posts of the StackOverflow NER corpus, which lies under the folder that DATA names."""

import os
import re
from pathlib import Path

POST_HEADER = r"^(?=(?:Answer_to_)?Question_ID\t)"


def path_of(split: str) -> Path:
    return Path(os.environ["DATA"], f"so-ner/{split}.txt")


def posts_of(split: str) -> list[str]:
    text = path_of(split).read_text(encoding="utf-8")
    return [post for post in re.split(POST_HEADER, text, flags=re.MULTILINE) if post.strip() and sentences_of(post)]


def rows_of(post: str) -> list[list[list[str]]]:
    """For each sentence of prose, each word's columns."""
    blocks = [[line.split() for line in block.strip().split("\n")] for block in re.split(r"\n\s*\n", post.strip())]
    prose = (rows for rows in blocks[1:] if rows[0][0] != "Question_URL")
    return [rows for rows in prose if "omitted for annotation" not in " ".join(row[0] for row in rows)]


def sentences_of(post: str) -> list[list[str]]:
    return [[row[0] for row in rows] for rows in rows_of(post)]


def texts_of(split: str) -> list[str]:
    return [" ".join(word for words in sentences_of(post) for word in words) for post in posts_of(split)]
