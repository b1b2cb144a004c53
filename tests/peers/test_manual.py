"""Runs the blocks of docs/examples.md, and holds their output to what the page shows."""

import os
import re
import subprocess
from pathlib import Path

import duckdb
import pytest

PAGE = Path(__file__).parents[2] / "docs/examples.md"
EXAMPLES = dict(section.split("\n", 1) for section in PAGE.read_text(encoding="utf-8").split("\n## ")[1:])


@pytest.mark.parametrize("title", EXAMPLES)
def test_example(title, executable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/stackmill").symlink_to(executable)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", EXAMPLES[title], flags=re.MULTILINE | re.DOTALL)
    assert blocks[-1][0] == "text"
    for language, code in blocks:
        if language == "sh":
            output = subprocess.check_output(["sh", "-ec", code], text=True)
        elif language == "sql":
            output = "".join(" | ".join(map(str, row)) + "\n" for row in duckdb.sql(code).fetchall())
        else:
            assert output.endswith(code)
