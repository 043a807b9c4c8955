"""The one path to Jira. It always acts for someone, and only in allowed projects."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from urllib.parse import quote, urlencode

from ticketbot.domain.config import ChannelRules, Config
from ticketbot.domain.data import Json
from ticketbot.domain.effects import NEW_PARENT, NEW_TICKET, Create, JiraEffect, Write
from ticketbot.domain.errors import Problem
from ticketbot.domain.jira import (
    Account,
    Choice,
    Field,
    IssueType,
    Move,
    Permission,
    Project,
    Status,
    Ticket,
    project_of,
)
from ticketbot.domain.richtext import Document
from ticketbot.domain.thread import Person
from ticketbot.services.jira import jql, parse, writes
from ticketbot.services.jira.adf import to_adf
from ticketbot.services.jira.errors import Missing
from ticketbot.services.jira.permissions import BROWSE, NEEDED, Mode
from ticketbot.services.jira.rights import Rights
from ticketbot.services.jira.search import Found, Search
from ticketbot.services.jira.site import Site
from ticketbot.services.jira.wiki import to_wiki
from ticketbot.services.overlap import in_parallel

__all__ = ["Found", "Jira"]


class Jira:
    """No requester means the owner of the credentials. No channel means that nothing may be shown publicly."""

    def __init__(
        self, site: Site, config: Config, requester: Person | None, channel: ChannelRules | None = None
    ) -> None:
        self._site, self._config, self._requester = site, config, requester
        self._rights = Rights(site, config, requester, channel)
        self._search = Search(site, self._rights)
        self._allowed = self._rights.allowed
        self.connected = site.connected

    # The site

    @property
    def cloud(self) -> bool:
        return self._site.api.cloud

    def browse_url(self, key: str) -> str:
        return self._site.tickets.url(quote(key, safe=""))

    def search_url(self, query: str) -> str:
        return f"{self._site.api.site_url}/issues/?jql={quote(query, safe='')}"

    def create_form_url(self, project: Project, type_id: str, values: dict[str, str]) -> str:
        query = urlencode({"pid": project.id, "issuetype": type_id} | values, quote_via=quote)
        return f"{self._site.api.site_url}/secure/CreateIssueDetails!init.jspa?{query}"

    def rich(self, document: Document) -> Json | str:
        return to_adf(document) if self.cloud else to_wiki(document)

    def user_value(self, account_id: str) -> Json:
        return {"id" if self.cloud else "name": account_id}

    def attachment_limit(self) -> int | None:
        return self._site.metadata.attachment_limit()

    # Projects

    def projects(self) -> list[Project]:
        """The allowed ones that exist: one stale key in the config doesn't stop work in the others."""

        def find(key: str) -> Project | None:
            with suppress(Missing):
                return self.project(key)
            return None

        return [project for project in in_parallel(find, self._config.allowed_projects) if project]

    def project(self, key: str) -> Project:
        return self._site.metadata.project(self._allowed(key))

    def types(self, project_key: str) -> list[IssueType]:
        return self._site.metadata.types(self._allowed(project_key))

    def fields(self, project_key: str, type_id: str) -> list[Field]:
        return self._site.metadata.fields(self._allowed(project_key), type_id)

    def active_sprints(self, project_key: str) -> list[Choice]:
        return self._site.metadata.active_sprints(self._allowed(project_key))

    def statuses(self, project_key: str) -> list[Status]:
        return self._site.metadata.statuses(self._allowed(project_key))

    def priorities(self) -> list[Choice]:
        return self._site.metadata.priorities()

    def forget_metadata(self) -> None:
        self._site.metadata.forget()

    def warm(self, project_key: str) -> None:
        """Fetches, side by side, what a draft will need. A failure is left for the call that needs the answer."""

        def screens() -> None:
            in_parallel(lambda kind: self.fields(project_key, kind.id), self.types(project_key)[:8])

        def attempt(fetch: Callable[[], object]) -> None:
            with suppress(Problem):
                fetch()

        creating = [screens, lambda: self.project(project_key), lambda: self.require("CREATE_ISSUES", project_key)]
        self._site.warmed.get((project_key, self._requester), lambda: in_parallel(attempt, [*creating, self.me]))

    # People and their rights

    def me(self) -> Account | None:
        return self._rights.me()

    def account_of(self, person: Person) -> Account | None:
        return self._rights.account_of(person)

    def account(self, id: str) -> Account | None:
        return self._site.accounts.by_id(id) if self.connected else None

    def find_accounts(self, hint: str, project_key: str, assignable: bool = False) -> list[Account]:
        project = self._allowed(project_key)
        return self._site.accounts.matching(hint, project, assignable) if self.connected else []

    def require(self, permission: Permission, project_key: str, ticket_key: str | None = None) -> None:
        project = self._allowed(project_key)
        if ticket_key:
            self._rights.require_on(permission, ticket_key)
        else:
            self._rights.require(permission, project)

    def rights_mode(self, project_key: str) -> Mode:
        return self._rights.mode(self._allowed(project_key))

    def missing_bot_rights(self, project_key: str) -> list[str]:
        """The permissions that the bot uses and lacks, as Jira's screens name them."""
        project = self._allowed(project_key)
        own = self._site.permissions.own(project) if self.connected else set(NEEDED)
        return [name for key, (name, _) in NEEDED.items() if key not in own]

    def may_show_in_channel(self, project_key: str, secured: bool = False) -> bool:
        return self._rights.may_show_in_channel(self._allowed(project_key), secured)

    # Tickets

    def ticket(self, key: str) -> Ticket:
        return self._rights.shown(key, fresh=True)

    def edit_fields(self, key: str) -> list[Field]:
        return parse.screen(self._site.api.get(f"issue/{self._rights.shown(key).key}/editmeta"))

    def moves(self, key: str) -> list[Move]:
        answer = self._site.api.get(f"issue/{self._rights.shown(key).key}/transitions", expand="transitions.fields")
        return [parse.move(raw) for raw in answer["transitions"] if raw.get("isAvailable", True)]

    def search(
        self, where: str, projects: Sequence[str], *, order: str = "", limit: int = 50, descriptions: bool = False
    ) -> Found:
        return self._search.visible(where, projects, order, limit, descriptions)

    def candidates(
        self, where: str, projects: Sequence[str], *, order: str = "", limit: int = 50, descriptions: bool = False
    ) -> Found:
        """Not checked against the requester's rights: show only what `visible` lets through."""
        return self._search.candidates(where, projects, order, limit, descriptions)

    def visible(self, tickets: Sequence[Ticket]) -> list[Ticket]:
        return self._rights.visible(tickets)

    def all_tickets(self, project_key: str, where: str, limit: int) -> Iterator[Ticket]:
        project = self._allowed(project_key)
        self._rights.require(BROWSE, project)
        return islice(self._search.everything(project, where), limit)

    def count(self, project_key: str, where: str) -> int:
        """What `all_tickets` would fetch, for checking a limit. Not for showing: it includes secured tickets."""
        project = self._allowed(project_key)
        self._rights.require(BROWSE, project)
        return self._site.tickets.count(jql.within([project], where, ""))

    def resolved_among(self, keys: Sequence[str]) -> list[Ticket]:
        """Leaves out tickets that are deleted, or no longer in an allowed project."""
        tickets = self._site.tickets.with_keys(
            [key for key in keys if project_of(key) in self._config.allowed_projects]
        )
        return self.visible([ticket for ticket in tickets if ticket.resolved or ticket.status.category == "done"])

    # Writes, for the executor alone

    def authorise(self, effect: JiraEffect) -> None:
        self._rights.authorise(effect)

    def write_for(self, effect: JiraEffect, marker: str) -> Write:
        self._require_allowed(effect)
        stamp = {"marker": marker} | ({"requester": self._requester.id} if self._requester else {})
        return writes.write_for(self._site.api, effect, stamp)

    def send(self, effect: JiraEffect, marker: str, content: bytes | None = None) -> str:
        return writes.send(self._site.api, effect, self.write_for(effect, marker), content)

    def find_written(self, effect: JiraEffect, marker: str, since: datetime, size: int | None = None) -> str | None:
        self._require_allowed(effect)
        return self._site.written.find(effect, marker, since, size)

    def _require_allowed(self, effect: JiraEffect) -> None:
        if isinstance(effect, Create):
            self._allowed(effect.project)
        elif effect.ticket not in (NEW_TICKET, NEW_PARENT):
            self._rights.allowed_key(effect.ticket)
