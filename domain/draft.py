"""A proposal or question that waits for a person, and what became of it."""

from typing import Annotated, Literal

from pydantic import Field

from ticketbot.domain.card import Card, Remark
from ticketbot.domain.data import Data, Json
from ticketbot.domain.effects import Effect, Write
from ticketbot.domain.outcome import Proposal, Question
from ticketbot.domain.request import Request
from ticketbot.domain.richtext import Line
from ticketbot.domain.thread import Person, Thread

LIFETIME = 7 * 24 * 3600

# open -> confirmed -> done, dry_run, failed, unsettled (a person must look in Jira), or open again if Jira said no
Status = Literal["open", "confirmed", "unsettled", "done", "dry_run", "failed", "cancelled", "expired"]
Via = Literal["mention", "command", "shortcut", "dm", "emoji", "terminal", "mcp"]


class Place(Data):
    channel: str
    thread_ts: str | None = None

    @property
    def key(self) -> str:
        return f"{self.channel}:{self.thread_ts or ''}"


class Origin(Data):
    """Where a request was made."""

    via: Via
    place: Place | None = None  # where replies go
    source: Place | None = None  # the thread that it is about
    channel_name: str = ""
    private: bool = False  # every reply is for the requester alone
    sealed: bool = False  # nothing from Jira may be posted here: outsiders can read it, or we can't tell
    linked: bool = False  # the source was given as a link

    @property
    def channel_names(self) -> list[str]:
        return [self.place.channel, self.channel_name] if self.place else []


class Filed(Data):
    key: str
    url: str


class Result(Data):
    lines: list[Line] = []  # what was done, and what wasn't
    tickets: list[Filed] = []
    writes: list[Write] = []
    read_back: Card | None = None


class Draft(Data):
    id: str
    revision: int = 1  # what its buttons carry; goes up whenever what would be written may have changed
    status: Status = "open"
    created_at: float
    conversation: str  # where a follow-up finds it
    jobs: list[str] = []  # the jobs that have changed it, so that one which runs again doesn't do so twice
    origin: Origin
    request: Request
    thread: Thread
    action: str
    state: Json
    outcome: Annotated[Question | Proposal, Field(discriminator="kind")]
    decided_for: str  # the person whose name and rights `outcome` was worked out with
    written_by: Literal["llm", "embedded", "fallback"] | None = None
    remarks: list[Remark] = []
    notice: str = ""  # why it is waiting, or came back
    group: list[str] = []  # all the drafts of a split
    parent: str | None = None  # the draft of its epic
    confirmer: Person | None = None
    doubted: float | None = None  # the claim time of the write that couldn't be settled
    result: Result = Result()

    @property
    def audit_id(self) -> str:
        return self.id.partition("-")[0]

    @property
    def private(self) -> bool:
        return self.origin.private or self.outcome.private

    @property
    def effects(self) -> list[Effect]:
        return self.outcome.effects if isinstance(self.outcome, Proposal) else []
