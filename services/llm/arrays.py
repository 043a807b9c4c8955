"""Keeps arrays that are slow to compute in the user's cache folder. Without that folder, they are computed again."""

import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

Arrays = dict[str, Any]


def kept(key: object, compute: Callable[[], Arrays]) -> Arrays:
    """`key` is JSON data that holds all that the result depends on."""
    name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]
    path = user_cache_path("ticketbot") / f"{name}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file, np.load(file) as saved:
        return dict(saved)
    _explain_the_wait()
    arrays = compute()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:  # so that no reader meets half a file
            np.savez(written := Path(folder) / path.name, **arrays)
            written.replace(path)
    return arrays


@cache
def _explain_the_wait() -> None:
    print("The embedded model is learning from its examples. This happens once.", file=sys.stderr)
