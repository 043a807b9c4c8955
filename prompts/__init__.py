"""A folder an action: description, instruction, help text and example requests."""

from functools import cache
from importlib.resources import files


@cache
def read(folder: str, name: str) -> str:
    return (files(__name__) / folder / name).read_text(encoding="utf-8-sig").strip()


def lines(folder: str, name: str) -> list[str]:
    """A file's lines, less the blank ones and # comments."""
    stripped = (line.strip() for line in read(folder, name).splitlines())
    return [line for line in stripped if line and not line.startswith("# ")]
