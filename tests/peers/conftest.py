"""Fixtures of the checks against Python's libraries, which `make test-peers` runs."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest


def path_from(variable: str) -> Path:
    if not os.environ.get(variable):
        pytest.fail(f"{variable} is not set; run `make test-peers DATA=FOLDER`", pytrace=False)
    return Path(os.environ[variable]).resolve(strict=True)


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real data."""
    return path_from("DATA")


@pytest.fixture(scope="session")
def stackmill() -> Callable[..., str]:
    """Runs the executable, which must succeed, and gives its standard output."""
    executable = path_from("STACKMILL")

    def run(*arguments: object) -> str:
        return subprocess.run([executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout

    return run
