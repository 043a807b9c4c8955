"""Atlassian's own parsers. Starting Node is slow, so each function takes a whole batch."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def parse_wiki(texts):
    """The ADF document that each wiki markup text means."""
    return _run("wiki.js", texts)


def jql_errors(queries):
    """A list of syntax errors for each query, empty where it is valid."""
    return _run("jql.js", queries)


def _run(script, inputs):
    if not (shutil.which("node") and (HERE / "node_modules").is_dir()):
        pytest.skip("needs Node, and `npm install --ignore-scripts --legacy-peer-deps` in tests/oracles")
    done = subprocess.run(
        ["node", HERE / script], input=json.dumps(list(inputs)), capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
