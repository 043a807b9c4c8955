"""What each tool takes. Arguments fill an action's state, which is otherwise the model's work."""

from typing import Any

from pydantic import ConfigDict, Field, ValidationError, create_model

from ticketbot.actions.action import Action
from ticketbot.actions.jira_create.schema import JiraCreateField, JiraCreateHints, JiraCreateTicket
from ticketbot.domain.data import Data, Json
from ticketbot.domain.errors import BadInput

_MARKDOWN = "in light Markdown: headings, lists, quotes, links, bold, italic and code"


class Arguments(Data):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    def as_state(self) -> Json:
        return self.model_dump()


class CreateArguments(Arguments):
    title: str = Field(description="The ticket's summary, in one line")
    description: str = Field("", description=f"The whole description, {_MARKDOWN}")
    type: str = Field("", description='An issue type, such as "bug"; without it, a task')
    project: str = Field("", description="A project's key or name; without it, the default project")
    fields: dict[str, str | list[str]] = Field(
        {}, description='Other fields by name or id, such as {"priority": "High", "assignee": "me", "labels": ["web"]}'
    )

    def as_state(self) -> Json:
        fields = [
            JiraCreateField(name=name, values=[value] if isinstance(value, str) else value)
            for name, value in self.fields.items()
        ]
        ticket = JiraCreateTicket(title=self.title, fields=fields)
        hints = JiraCreateHints(project=self.project, type=self.type, tickets=[ticket])
        return {"hints": hints, "entered": {"description": [self.description]}}


class CommentArguments(Arguments):
    ticket: str = Field(description="The ticket's key, such as PAY-12, or its address")
    text: str = Field(description=f"The comment, {_MARKDOWN}")


class ConfirmArguments(Arguments):
    draft_id: str = Field(description="From the preview")
    revision: int = Field(description="From the same preview")


_OWN: dict[str, type[Arguments]] = {"jira_create": CreateArguments, "jira_comment": CommentArguments}


def arguments_of(action: Action[Any]) -> type[Arguments]:
    """An action's state serves as it is, unless it is made for drafting from a thread."""
    return _OWN.get(action.name) or create_model(action.name, __base__=(action.state, Arguments))


def parsed(kind: type[Arguments], given: Json) -> Arguments:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise BadInput(f"An argument is wrong. {faults}. The arguments are {', '.join(kind.model_fields)}.") from None
