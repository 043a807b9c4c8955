"""Saved reports."""

import time
from datetime import UTC, datetime

import sqlalchemy as sa

from ticketbot.domain.card import Card
from ticketbot.services.store.database import Database
from ticketbot.services.store.tables import reports


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, audit_id: str, card: Card) -> None:
        row = {"id": audit_id, "at": time.time(), "card": card.model_dump_json()}
        self._database.change(self._database.insert_new(reports).values(row))

    def all(self) -> dict[str, tuple[datetime, Card]]:
        rows = self._database.rows(sa.select(reports).order_by(reports.c.at))
        return {row.id: (datetime.fromtimestamp(row.at, UTC), Card.model_validate_json(row.card)) for row in rows}
