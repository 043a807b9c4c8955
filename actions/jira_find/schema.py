"""What to look for, in the requester's words. A ticket must fit all that is not empty."""

from pydantic import Field

from ticketbot.domain.data import Data

_PERSON = 'a name or e-mail address, "me"'
_PERIOD = 'a period such as "last week" or "2030-01-01 to 2030-01-31"'


class JiraFindState(Data):
    ticket: str = Field("", description="Keys to look up, separated by commas, such as PAY-12; wins over the rest")
    project: str = Field("", description="A project's key or name; without it, every allowed project is searched")
    type: str = Field("", description='An issue type, such as "bug"')
    status: str = Field("", description='The name of a status, "open" for all that is not done, or "done"')
    assignee: str = Field("", description=f'Whose it is: {_PERSON}, or "nobody"')
    reporter: str = Field("", description=f"Who reported it: {_PERSON}")
    priority: str = Field("", description='The name of a priority, or an everyday word such as "urgent"')
    labels: list[str] = Field([], description="Labels that it must all have")
    text: str = Field("", description="A few words to find in its title, description or comments")
    due: str = Field("", description=f'"overdue", "none", a day, "by" and a day, or {_PERIOD}')
    created: str = Field("", description=f"When it was created: {_PERIOD}")
    updated: str = Field("", description=f"When it was last updated: {_PERIOD}")
    resolved: str = Field("", description=f"When it was resolved: {_PERIOD}")
