"""Searches within the requester's rights."""

from collections.abc import Iterator, Sequence
from itertools import islice

from ticketbot.domain.data import Data
from ticketbot.domain.errors import Refused
from ticketbot.domain.jira import Ticket
from ticketbot.services import overlap
from ticketbot.services.jira import jql, parse
from ticketbot.services.jira.permissions import BROWSE
from ticketbot.services.jira.rights import Rights
from ticketbot.services.jira.site import Site

MAX_HIDDEN = 200  # a search stops once it has checked this many tickets that the requester may not see


class Found(Data):
    tickets: list[Ticket]
    more: bool = False
    unchecked: list[str]  # projects that were left out, because rights there could not be established
    jql: str = ""


class Search:
    def __init__(self, site: Site, rights: Rights) -> None:
        self._site, self._rights = site, rights

    def candidates(self, where: str, projects: Sequence[str], order: str, limit: int, descriptions: bool) -> Found:
        found, hits = self._start(where, projects, order, limit + 1, descriptions)
        tickets = list(islice(hits, limit + 1))
        return found.but(tickets=tickets[:limit], more=len(tickets) > limit)

    def visible(self, where: str, projects: Sequence[str], order: str, limit: int, descriptions: bool) -> Found:
        size = max(limit + 1, overlap.AT_ONCE)
        found, hits = self._start(where, projects, order, size, descriptions)
        shown: list[Ticket] = []
        checked = 0
        while batch := list(islice(hits, min(size, 1000))):  # the most that Jira checks at once
            shown += self._rights.visible(batch)
            checked += len(batch)
            if len(shown) > limit or checked - len(shown) >= MAX_HIDDEN:
                return found.but(tickets=shown[:limit], more=True)
        return found.but(tickets=shown)

    def everything(self, project: str, where: str) -> Iterator[Ticket]:
        """Too many to check one by one. Jira says yes to the project even where people see only their own tickets,
        so the first one that is someone else's is checked too."""
        account = self._rights.checkable_account(project)
        for raw in self._site.tickets.raw(jql.within([project], where, "created ASC, key ASC"), parse.TICKET_FIELDS):
            ticket = self._site.tickets.parse(raw)
            if ticket.secured or ticket.project != project:
                continue
            people = [raw["fields"].get(role) for role in ("reporter", "assignee")]
            if account and account.id.lower() not in [parse.account(each).id.lower() for each in people if each]:
                if not self._site.permissions.holds(account, BROWSE, project, ticket):
                    raise Refused(f"You may see only some tickets in {project}. Ask someone who may see them all.")
                account = None
            yield ticket

    def _start(
        self, where: str, projects: Sequence[str], order: str, page: int, descriptions: bool
    ) -> tuple[Found, Iterator[Ticket]]:
        keys = [self._rights.allowed(project) for project in projects]
        searched = [key for key in keys if not self._site.connected or self._rights.can_show(key)]
        unchecked = [key for key in keys if key not in searched]
        found = Found(tickets=[], unchecked=unchecked, jql=jql.within(keys, where, order))
        if not searched:
            return found, iter([])
        return found, self._site.tickets.search(jql.within(searched, where, order), page, descriptions)
