"""The table of endpoints, and a call as an endpoint sees it."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from tests.standins.server import Call

from .model import Refused, User

ROUTES = []


def route(method, pattern, only=None, family="api"):
    """Register `endpoint(site, call, *path parts)`. It returns a body, or (status, body). `{}` is a path part."""

    def register(endpoint):
        ROUTES.append((method, family, re.compile(pattern.replace("{}", "([^/]+)")), only, endpoint))
        return endpoint

    return register


@dataclass
class Request:
    raw: Call
    user: User | None  # None is a stranger
    version: int
    api: str  # the base of `self` links

    @property
    def query(self):
        return self.raw.query

    @property
    def zone(self):
        return self.user.time_zone if self.user else "UTC"

    def listed(self, name):
        """A query parameter that may be repeated or comma-separated."""
        values = parse_qs(urlsplit(self.raw.target).query).get(name, [])
        return [part.strip() for value in values for part in value.split(",")]

    def json(self, *known):
        """The body; given the known keys, an object with no others."""
        if self.raw.headers.get_content_type() != "application/json":
            raise Refused(415, "Unsupported Media Type")
        try:
            body = self.raw.json
        except ValueError:
            raise Refused(400, "There was an error parsing JSON. Check that your request body is valid.") from None
        if known and (not isinstance(body, dict) or body.keys() - set(known)):
            raise Refused(400, "Invalid request payload. Refer to the REST API documentation and try again.")
        return body

    def page(self, items, key, limit, is_last=True):
        start, size = number(self.query.get("startAt", 0)), min(number(self.query.get("maxResults", 50)), limit)
        shape = {"startAt": start, "maxResults": size, "total": len(items), key: items[start : start + size]}
        return shape | ({"isLast": start + size >= len(items)} if is_last else {})


def number(value):
    if not str(value).isdecimal():
        raise Refused(400, f"'{value}' is not a valid number.")
    return int(value)
