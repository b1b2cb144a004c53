"""Measures the share of imports in the held-out documents' code blocks to which `--code` gives an entity."""

import argparse
import html
import random
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq
from documents import HELD_OUT_ONE_IN, read_table, run_by_markup

BLOCK = re.compile(r"(?s)<pre.*?</pre>|```.*?```")
LINE = re.compile(r"(?m)(?:<pre[^>]*><code>|^)(.*)$")
# These are looser than stackmill's own rules. They leave out only the imports that are plainly relative.
IMPORTS = {
    "Python": r"from +\w[\w.]* +import\b|import +\w[\w., ]*$",
    "JavaScript": r"""(import\b.*|\} *from *|.*\brequire\()['"](\w|@\w)""",
    "Java": r"import +(static +)?\w+\.[\w.*]+;",
    "Rust": r"(pub )?use +(?!crate|self|super)[a-z]\w*::|extern crate ",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stackmill")
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", type=int, default=0, help="print this many random entities, to judge their precision")
    arguments, flags = parser.parse_known_args()
    held_out = (own for table in HELD_OUT_ONE_IN for own in read_table(arguments.data, table) if own.is_held_out)
    blocks = {own.key: own._replace(title=None, body="\n\n".join(BLOCK.findall(own.body or ""))) for own in held_out}
    entities = []
    with tempfile.TemporaryDirectory() as folder:
        for tables in run_by_markup([arguments.stackmill, "tag", "--code", *flags], blocks.values(), Path(folder)):
            entities += [row for row in pq.read_table(tables / "entities").to_pylist() if row["sentence"] is None]
    starts = defaultdict(list)
    for row in entities:
        starts[row["doc_id"]].append(row["start"])
    imports, found = Counter[str](), Counter[str]()
    for key, document in blocks.items():
        for line in LINE.finditer(document.body or ""):
            text = html.unescape(line[1]).strip()
            if language := next((name for name, pattern in IMPORTS.items() if re.match(pattern, text)), None):
                imports.update([language, "all"])
                if any(line.start() <= start < line.end() for start in starts[key]):
                    found.update([language, "all"])
    for language, count in imports.most_common():
        print(f"{language}: {found[language] / count:.1%} of {count} imports have an entity")
    for row in random.Random(0).sample(entities, arguments.show):
        body = blocks[row["doc_id"]].body or ""
        context = html.unescape(body[max(row["start"] - 40, 0) : row["end"] + 30])
        print(row["doc_id"], row["text"], row["name"], row["version"], repr(context), sep="\t")


if __name__ == "__main__":
    main()
