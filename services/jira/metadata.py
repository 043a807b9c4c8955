"""What a site's projects look like: types, fields, statuses and sprints. Cached, because it rarely changes."""

from typing import Any

from ticketbot.domain.data import Json
from ticketbot.domain.errors import Problem, Rejected
from ticketbot.domain.jira import Choice, Field, IssueType, Project, Status
from ticketbot.services.cache import Cache
from ticketbot.services.jira import parse
from ticketbot.services.jira.api import Api
from ticketbot.services.jira.errors import LoginFailed, Missing
from ticketbot.services.overlap import in_parallel

SECONDS = 600


class Metadata:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._cache: Cache[Any] = Cache(SECONDS)

    def project(self, key: str) -> Project:
        try:
            return parse.project(self._get(f"project/{key}"))
        except Missing:
            raise no_project(key) from None

    def types(self, project: str) -> list[IssueType]:
        return [parse.issue_type(raw) for raw in self._create_meta(project, "issuetypes")]

    def fields(self, project: str, type_id: str) -> list[Field]:
        if not type_id.isdecimal():
            raise Problem("That is not the id of an issue type. Choose the type again.")

        def load() -> list[Field]:
            listed = self._create_meta(project, f"issuetypes/{type_id}")
            return [parse.field(raw.get("fieldId") or raw["key"], raw) for raw in listed]

        return list(self._cache.get(("fields", project, type_id), load))

    def statuses(self, project: str) -> list[Status]:
        by_type = self._get(f"project/{project}/statuses")
        return list(dict.fromkeys(parse.status(raw) for kind in by_type for raw in kind["statuses"]))

    def priorities(self) -> list[Choice]:
        return parse.choices(self._get("priority"))

    def active_sprints(self, project: str) -> list[Choice]:
        boards = self._agile("board", projectKeyOrId=project)
        with_sprints = [board["id"] for board in boards if board.get("type") != "kanban"]
        by_board = in_parallel(lambda board: self._agile(f"board/{board}/sprint", state="active"), with_sprints)
        return parse.choices(list({sprint["id"]: sprint for sprints in by_board for sprint in sprints}.values()))

    def attachment_limit(self) -> int | None:
        settings = self._get("attachment/meta")
        return int(settings["uploadLimit"]) if settings["enabled"] else None

    def forget(self) -> None:
        self._cache.clear()

    def _create_meta(self, project: str, resource: str) -> list[Json]:
        try:
            return self._list(f"issue/createmeta/{project}/{resource}")
        except Rejected:
            self.project(project)
            raise Problem(
                f"Jira won't show the bot this create screen of {project}. Check that the bot's account has the "
                "Create issues permission there, and that the issue type still exists."
            ) from None

    def _agile(self, resource: str, **params: object) -> list[Json]:
        try:
            return self._list(f"/rest/agile/1.0/{resource}", **params)
        except (Rejected, LoginFailed):  # no Jira Software, a board without sprints, or a token without that scope
            return []

    def _get(self, resource: str) -> Any:
        return self._cache.get(resource, lambda: self._api.get(resource))

    def _list(self, resource: str, **params: object) -> list[Json]:
        return list(self._cache.get((resource, *params.values()), lambda: list(self._api.pages(resource, **params))))


def no_project(key: str) -> Missing:
    return Missing(f"Jira has no project {key} that the bot can see. Check the key, and the bot's access to it.")
