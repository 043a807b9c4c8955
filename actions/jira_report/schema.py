"""What a report is asked for. All three are hints, which code resolves."""

from pydantic import Field

from ticketbot.domain.data import Data


class JiraReportState(Data):
    project: str = Field("", description="A project's key or name; without it, the default project")
    period: str = Field("", description='Such as "last month" or "2030-01-01 to 2030-01-31"; else the last 30 days')
    focus: str = Field("", description='Issue types, components or figures, such as "bugs, Checkout, overdue"')


class JiraReportSummary(Data):
    text: str
