"""The tables as they are today. Change them with a migration; times are seconds since 1970."""

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

metadata = MetaData()

audit = Table(
    "audit",
    metadata,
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
    Index("ix_audit_requester", "requester_id", "at"),
)

drafts = Table(
    "drafts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("conversation", Text, nullable=False, index=True),
    Column("jobs", Text, nullable=False),
    Column("created_at", Double, nullable=False, index=True),
    Column("data", Text, nullable=False),
)

claims = Table(
    "claims",
    metadata,
    Column("key", Text, primary_key=True),
    Column("claimed_at", Double, nullable=False),
    Column("audit_id", Text, index=True),
    Column("what", Text),
    Column("who", Text),
    Column("result", Text),
)

tickets = Table(
    "tickets",
    metadata,
    Column("marker", Text, primary_key=True),
    Column("key", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("filed", Boolean, nullable=False),  # created by us, not just commented on
    Column("thread", Text, index=True),
    Column("covers", Text, nullable=False),
    Column("requester_id", Text, nullable=False),
    Column("announced", Boolean, nullable=False),
    Index("ix_tickets_project", "project", "at"),
)

channel_projects = Table(
    "channel_projects",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("project", Text, nullable=False),
)

reports = Table(
    "reports",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("card", Text, nullable=False),
)

replicas = Table(
    "replicas",
    metadata,
    Column("id", Text, primary_key=True),
    Column("beats", Integer, nullable=False),
)
