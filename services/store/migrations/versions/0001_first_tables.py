"""The first tables."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit",
        Column("id", Text, primary_key=True),
        Column("at", Double, nullable=False, index=True),
        Column("requester_id", Text, nullable=False),
        Column("requester", Text, nullable=False),
        Column("via", Text, nullable=False),
        Column("channel", Text),
        Column("text", Text),
        Column("intent", JSON),
        Column("action", Text),
        Column("outcome", Text, nullable=False),
        Column("seconds", Double),
        Column("tokens_in", Integer),
        Column("tokens_out", Integer),
    )
    op.create_index("ix_audit_requester", "audit", ["requester_id", "at"])
    op.create_table(
        "drafts",
        Column("id", Text, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("status", Text, nullable=False),
        Column("conversation", Text, nullable=False, index=True),
        Column("jobs", Text, nullable=False),
        Column("created_at", Double, nullable=False, index=True),
        Column("data", Text, nullable=False),
    )
    op.create_table(
        "claims",
        Column("key", Text, primary_key=True),
        Column("claimed_at", Double, nullable=False),
        Column("audit_id", Text, index=True),
        Column("what", Text),
        Column("who", Text),
        Column("result", Text),
    )
    op.create_table(
        "tickets",
        Column("marker", Text, primary_key=True),
        Column("key", Text, nullable=False),
        Column("project", Text, nullable=False),
        Column("at", Double, nullable=False),
        Column("filed", Boolean, nullable=False),
        Column("thread", Text, index=True),
        Column("covers", Text, nullable=False),
        Column("requester_id", Text, nullable=False),
        Column("announced", Boolean, nullable=False),
    )
    op.create_index("ix_tickets_project", "tickets", ["project", "at"])
    op.create_table(
        "channel_projects", Column("channel", Text, primary_key=True), Column("project", Text, nullable=False)
    )
    op.create_table(
        "reports",
        Column("id", Text, primary_key=True),
        Column("at", Double, nullable=False),
        Column("card", Text, nullable=False),
    )
    op.create_table("replicas", Column("id", Text, primary_key=True), Column("beats", Integer, nullable=False))
