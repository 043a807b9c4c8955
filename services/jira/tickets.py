"""Reads and searches tickets with the bot's own reach. Nothing from here is shown before `rights.py` has seen it."""

import math
from collections.abc import Iterator, Sequence

from ticketbot.domain.data import Json
from ticketbot.domain.errors import Rejected
from ticketbot.domain.jira import Ticket
from ticketbot.services.cache import Cache
from ticketbot.services.jira import jql, parse
from ticketbot.services.jira.api import Api
from ticketbot.services.jira.permissions import SECONDS

PAGE = 100


class Tickets:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._recent: Cache[Ticket] = Cache(SECONDS, size=500)

    def url(self, key: str) -> str:
        return f"{self._api.site_url}/browse/{key}"

    def get(self, key: str, fresh: bool = False) -> Ticket | None:
        """A ticket that was moved answers to its old key, and comes back with its new one."""
        if fresh:
            self._recent.forget(key)
        fields = ",".join([*parse.TICKET_FIELDS, "description"])
        try:
            return self._recent.get(key, lambda: self.parse(self._api.get(f"issue/{key}", fields=fields)))
        except Rejected:  # 404, or 403 on Data Center
            return None

    def search(self, query: str, page: int = PAGE, descriptions: bool = False) -> Iterator[Ticket]:
        return map(self.parse, self.raw(query, parse.TICKET_FIELDS + ["description"] * descriptions, page))

    def count(self, query: str) -> int:
        """On Cloud, an estimate."""
        if self._api.cloud:
            return int(self._api.ask("search/approximate-count", {"jql": query})["count"])
        return int(self._api.ask("search", {"jql": query, "maxResults": 0})["total"])

    def with_keys(self, keys: Sequence[str]) -> Iterator[Ticket]:
        for start in range(0, len(keys), PAGE):
            yield from self._existing(keys[start : start + PAGE])

    def _existing(self, keys: Sequence[str]) -> list[Ticket]:
        """One deleted key fails a whole search, so a refused batch is halved until that key stands alone."""
        try:
            return list(self.search(jql.one_of("key", keys)))
        except Rejected:
            half = len(keys) // 2
            return self._existing(keys[:half]) + self._existing(keys[half:]) if half else []

    def raw(self, query: str, fields: list[str], page: int = PAGE, **more: object) -> Iterator[Json]:
        """Fetches a page only when it is needed. A ticket that slides onto the next page meanwhile comes once."""
        body: Json = {"jql": query, "fields": fields, "maxResults": min(page, PAGE), **more}
        seen: set[str] = set()
        while True:
            answer = self._api.ask("search/jql" if self._api.cloud else "search", body)
            issues = answer["issues"]
            yield from (issue for issue in issues if issue["id"] not in seen)
            seen.update(issue["id"] for issue in issues)
            if self._api.cloud:
                body["nextPageToken"] = answer.get("nextPageToken")
                last = not body["nextPageToken"] or answer.get("isLast")
            else:
                body["startAt"] = body.get("startAt", 0) + len(issues)
                last = not issues or body["startAt"] >= answer.get("total", math.inf)
            if last:
                return

    def parse(self, raw: Json) -> Ticket:
        return parse.ticket(raw, self.url(raw["key"]))
