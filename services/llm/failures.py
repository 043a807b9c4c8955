"""How a model provider fails, in words that name the remedy. `prefix` starts the names of its settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ticketbot.domain.errors import Problem, Unavailable
from ticketbot.services.retry import retry_after

MODEL_SETTINGS = "TICKETBOT_FAST_MODEL and TICKETBOT_STRONG_MODEL"

# The SDKs don't validate a 200, so a proxy's page shows only when it is read.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


class Unusable(Problem):
    """The model declined, or gave an invalid reply twice. Its tokens were spent all the same."""

    def __init__(self, message: str, tokens_in: int, tokens_out: int) -> None:
        super().__init__(message)
        self.tokens_in = tokens_in
        self.tokens_out = tokens_out


class BadRequest(Problem):
    """The provider objects to something in the request."""


def http_problem(prefix: str, status: int, headers: Mapping[str, str], said: object) -> Problem:
    if status in (408, 409, 429) or status >= 500:
        message = f"The model provider is down or busy (HTTP {status}). Try again in a minute."
        return Unavailable(message, retry_after(headers.get("retry-after")))
    if status == 401:
        return Problem(f"The model provider refused the key. Check {prefix}_API_KEY.")
    if status == 403:
        return Problem(f"The key may not use this model. Check {prefix}_API_KEY, {MODEL_SETTINGS}.")
    if status == 404:
        return Problem(f"The model provider has no such model. Check {MODEL_SETTINGS}, and {prefix}_BASE_URL.")
    detail = f"HTTP {status}: {said[:200]}" if isinstance(said, str) else f"HTTP {status}"
    return BadRequest(f"The model provider refused the request ({detail}). Check the account, {MODEL_SETTINGS}.")


def unreachable(prefix: str) -> Unavailable:
    return Unavailable(f"The model provider did not answer. Try again, or check {prefix}_BASE_URL and the network.")


def unreadable(prefix: str) -> Unavailable:
    return Unavailable(f"What answered is not a model provider's API. Check {prefix}_BASE_URL and any proxy.")


def out_of_credit() -> Problem:
    return Problem("The model provider's spend limit is reached. Raise it, or set TICKETBOT_LLM=embedded.")


@contextmanager
def settings_checked(prefix: str, key: str) -> Iterator[None]:
    """Surrounds the making of a client."""
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise Problem(f"{prefix}_API_KEY holds a character that no key has. Paste it again.")
    try:
        yield
    except Exception:  # the HTTP library's own; it may quote a password in the address
        raise Problem(f"{prefix}_BASE_URL, or a proxy setting, is not a usable address. Correct it.") from None
