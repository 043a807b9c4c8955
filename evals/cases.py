"""Reads a file of cases: one JSON object a line."""

import gzip
import json
import zlib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ticketbot.domain.errors import BadInput

C = TypeVar("C", bound=BaseModel)

FOLDER = Path(__file__).parent / "cases"  # tuning/ is for changing prompts, frozen/ for reporting


def read_cases(path: Path, case: type[C]) -> list[C]:
    """Each line as a `case`. Blank lines are skipped, and a .gz file is unpacked."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInput(f"{path} can't be read as a gzip file. Download it again, or unpack it first.") from None
    except OSError as error:
        raise BadInput(f"{path} can't be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    lines = enumerate(text.split("\n"), 1)
    cases = [_parse(line, case, f"{path}, line {number}") for number, line in lines if line.strip()]
    if not cases:
        raise BadInput(f"{path} holds no cases. Write one JSON object a line.")
    return cases


def _parse(line: str, case: type[C], place: str) -> C:
    try:
        return case.model_validate(json.loads(line))
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadInput(f"{place}: {'.'.join(map(str, fault['loc'])) or 'the line'}: {fault['msg']}.") from None
    except (ValueError, RecursionError):
        raise BadInput(f"{place} is not JSON. Write one JSON object a line.") from None
