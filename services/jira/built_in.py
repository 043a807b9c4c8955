"""A standard Cloud project, under any key, for dry runs without a Jira site."""

from ticketbot.domain.jira import Choice, Field, IssueType, Project, Status
from ticketbot.services.jira.metadata import Metadata

TYPES = [
    IssueType(id="10001", name="Task"),
    IssueType(id="10002", name="Bug"),
    IssueType(id="10003", name="Story"),
    IssueType(id="10004", name="Epic", level=1),
    IssueType(id="10005", name="Subtask", subtask=True, level=-1),
]
PRIORITIES = [
    Choice(id=str(number), name=name) for number, name in enumerate(["Highest", "High", "Medium", "Low", "Lowest"], 1)
]
FIELDS = [
    Field(id="project", name="Project", type="project", required=True),
    Field(id="issuetype", name="Issue Type", type="issuetype", required=True),
    Field(id="summary", name="Summary", type="string", required=True),
    Field(id="description", name="Description", type="string"),
    Field(id="priority", name="Priority", type="priority", has_default=True, choices=PRIORITIES),
    Field(id="labels", name="Labels", type="array", items="string"),
    Field(id="assignee", name="Assignee", type="user"),
    Field(id="duedate", name="Due date", type="date"),
    Field(id="attachment", name="Attachment", type="array", items="attachment"),
]
STATUSES = [
    Status(name="To Do", category="new"),
    Status(name="In Progress", category="indeterminate"),
    Status(name="Done", category="done"),
]


class BuiltInMetadata(Metadata):
    def project(self, key: str) -> Project:
        return Project(id="10000", key=key, name=key)

    def types(self, project: str) -> list[IssueType]:
        return list(TYPES)

    def fields(self, project: str, type_id: str) -> list[Field]:
        subtask = any(kind.subtask for kind in TYPES if kind.id == type_id)
        return [*FIELDS, Field(id="parent", name="Parent", type="issuelink", required=subtask)]

    def statuses(self, project: str) -> list[Status]:
        return list(STATUSES)

    def priorities(self) -> list[Choice]:
        return list(PRIORITIES)

    def active_sprints(self, project: str) -> list[Choice]:
        return []

    def attachment_limit(self) -> int:
        return 1024**3
