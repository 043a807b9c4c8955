"""The tickets that the bot filed from a thread, and has yet to report as resolved."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from ticketbot.domain.draft import Place
from ticketbot.services.store.database import Database
from ticketbot.services.store.tables import tickets


@dataclass(frozen=True)
class Watched:
    marker: str
    key: str
    thread: Place
    filer: str  # a Slack user id

    @property
    def audit_id(self) -> str:
        return self.marker.partition(".")[0].partition("-")[0]


def page(database: Database, projects: Sequence[str], since: float, after: str, size: int) -> list[Watched]:
    """Those filed since then, in the order of their markers, starting after the marker `after`."""
    waiting = tickets.c.filed & ~tickets.c.announced & tickets.c.thread.is_not(None) & (tickets.c.at > since)
    query = sa.select(tickets).where(waiting, tickets.c.project.in_(projects), tickets.c.marker > after)
    rows = database.rows(query.order_by(tickets.c.marker).limit(size))
    return [Watched(row.marker, row.key, _place(row.thread), row.requester_id) for row in rows]


def stop(database: Database, ticket: Watched) -> None:
    database.change(tickets.update().where(tickets.c.marker == ticket.marker).values(announced=True))


def _place(key: str) -> Place:
    channel, _, thread_ts = key.partition(":")
    return Place(channel=channel, thread_ts=thread_ts or None)
