"""The writes that an action may propose. Only the executor performs them."""

from typing import Annotated, Literal

from pydantic import Field

from ticketbot.domain.card import Card
from ticketbot.domain.data import Data, Json
from ticketbot.domain.thread import File

NEW_TICKET = "{new-ticket}"  # stands for the key that the proposal's Create gets
NEW_PARENT = "{new-epic}"  # stands for the key of the epic that a split files first


class Create(Data):
    kind: Literal["create"] = "create"
    project: str
    title: str
    fields: Json  # as Jira takes them
    parent_field: str | None = None  # the field that holds NEW_PARENT
    covers: str = ""  # the ts of the thread's last message that went into it

    def under(self, epic: str | None) -> "Create":
        """With the epic's key in place of NEW_PARENT, or with no parent."""
        fields = dict(self.fields)
        placeholder = fields.pop(self.parent_field or "")
        if epic:
            fields[self.parent_field or ""] = epic if placeholder == NEW_PARENT else {"key": epic}
        return self.but(fields=fields, parent_field=None)


class Comment(Data):
    kind: Literal["comment"] = "comment"
    ticket: str
    body: Json | str  # as Jira takes it
    internal: bool = False  # hidden from a service desk's customers
    covers: str = ""


class Attach(Data):
    kind: Literal["attach"] = "attach"
    ticket: str = NEW_TICKET
    name: str  # unique within a proposal
    content: File | str  # a file in Slack, or text that didn't fit in a field


class Link(Data):
    kind: Literal["link"] = "link"
    ticket: str = NEW_TICKET
    url: str
    title: str


class Update(Data):
    kind: Literal["update"] = "update"
    ticket: str
    fields: Json = {}  # set to these values
    operations: Json = {}  # Jira's `update`: add a label without losing someone else's


class Assign(Data):
    kind: Literal["assign"] = "assign"
    ticket: str
    account: str | None  # None unassigns


class Transition(Data):
    kind: Literal["transition"] = "transition"
    ticket: str
    id: str
    status: str  # the name of the status that it leads to
    fields: Json = {}


class Save(Data):
    """Keeps a card in our own database."""

    kind: Literal["save"] = "save"
    card: Card


class Post(Data):
    """Shows a card to the channel."""

    kind: Literal["post"] = "post"
    card: Card


JiraEffect = Create | Comment | Attach | Link | Update | Assign | Transition
Effect = Annotated[JiraEffect | Save | Post, Field(discriminator="kind")]


class Write(Data):
    """The request that Jira gets for an effect."""

    method: str
    path: str
    body: Json
