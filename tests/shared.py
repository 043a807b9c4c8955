"""Specs, recordings and public data sets that are not part of the project. Tests that need them skip without."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("TICKETBOT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def shared(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"needs {name}; set TICKETBOT_TEST_DATA to the folder that holds it")
    return path
