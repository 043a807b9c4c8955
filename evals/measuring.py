"""What the measuring commands share."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from ticketbot.actions.action import Context, NoHistory
from ticketbot.domain.config import ChannelRules, Config
from ticketbot.domain.request import new_request
from ticketbot.domain.thread import Message, Thread
from ticketbot.services.jira.access import Jira
from ticketbot.services.jira.site import connect
from ticketbot.services.llm.model import Meter

ASKED_AT = datetime(2026, 3, 11, 12, tzinfo=UTC)  # a Wednesday; the cases' dates count from it

Progress = Callable[[int, int], None]  # how many cases are done, and of how many


def no_progress(done: int, total: int) -> None:
    pass


def context_for(asked: Message, config: Config, meter: Meter, thread: Callable[[], Thread] = Thread) -> Context:
    """With the built-in project, and no records."""
    jira = Jira(connect(None, None, None), config, None)
    return Context(new_request("eval", asked, ASKED_AT), jira, meter, config, ChannelRules(), NoHistory(), thread)


def share(values: Sequence[float]) -> float | None:
    return round(sum(values) / len(values), 4) if values else None
