"""Who may change and see what. The bot's account must not lend its reach to whoever can type in Slack."""

import json
from collections.abc import Sequence

from ticketbot.domain.config import ChannelRules, Config
from ticketbot.domain.effects import NEW_PARENT, NEW_TICKET, Attach, Create, JiraEffect, Link
from ticketbot.domain.errors import Refused
from ticketbot.domain.jira import TICKET_KEY, Account, Ticket, project_of
from ticketbot.domain.thread import Person
from ticketbot.services.jira.permissions import BROWSE, NEEDED, Mode
from ticketbot.services.jira.site import Site

TO_CHANGE = {"update": "EDIT_ISSUES", "assign": "ASSIGN_ISSUES", "transition": "TRANSITION_ISSUES"}


class Rights:
    """With no requester, the owner of the credentials acts, and Jira itself enforces their rights."""

    def __init__(self, site: Site, config: Config, requester: Person | None, channel: ChannelRules | None) -> None:
        self._site, self._config, self._requester, self._channel = site, config, requester, channel

    def allowed(self, project: str) -> str:
        key = project.strip().upper()
        demo = not (self._site.connected or self._config.allowed_projects)  # there is nothing to protect
        if key not in self._config.allowed_projects and not demo:
            line = f"allowed_projects = {json.dumps([*self._config.allowed_projects, key])}"
            raise Refused(f"{key} is not a project that I may use. To allow it, put this in the config file: {line}")
        return key

    def allowed_key(self, ticket: str) -> str:
        """Keys go into addresses, so nothing else passes for one."""
        key = ticket.strip().upper()
        if not TICKET_KEY.fullmatch(key):
            raise Refused("That is not a ticket's key. A key looks like PAY-12.")
        self.allowed(project_of(key))
        return key

    def me(self) -> Account | None:
        if self._requester:
            return self.account_of(self._requester)
        return self._site.identity() if self._site.connected else None

    def account_of(self, person: Person) -> Account | None:
        if not self._requester and self._site.connected:  # outside Slack, the owner is the only person there is
            return self._site.identity()
        mapping = {name.casefold(): account for name, account in self._config.users.items()}
        if mapped := mapping.get(person.id.casefold()) or mapping.get((person.email or "").casefold()):
            return Account(id=mapped, name=person.name)
        return self._site.accounts.by_email(person.email) if person.email and self._site.connected else None

    def mode(self, project: str) -> Mode:
        return self._site.permissions.mode(project) if self._site.connected else "none"

    # Changing

    def authorise(self, effect: JiraEffect) -> None:
        if isinstance(effect, Create):
            project = self.allowed(effect.project)
            named = effect.fields.get("project", {"key": project})
            if named != {"key": project} and named != {"id": self._site.metadata.project(project).id}:
                raise Refused(f"This draft names another project than {project}. Please ask again.")
            self.require("CREATE_ISSUES", project)
        elif not isinstance(effect, Attach | Link):
            self.require_on(TO_CHANGE.get(effect.kind, "ADD_COMMENTS"), effect.ticket)
        elif effect.ticket not in (NEW_TICKET, NEW_PARENT):
            self._authorise_addition(effect, self.allowed_key(effect.ticket))

    def _authorise_addition(self, effect: Attach | Link, key: str) -> None:
        """A file or link is part of filing one's own ticket, or else of commenting."""
        if not (self._requester and self._site.written.stamp(key).get("requester") == self._requester.id):
            self.require_on("ADD_COMMENTS", key)
        ticket = self._existing(key)
        if isinstance(effect, Attach) and self.mode(ticket.project) == "full":
            self._check("CREATE_ATTACHMENTS", ticket.project)

    def require(self, permission: str, project: str) -> None:
        if not self._site.connected:
            return
        if permission == BROWSE:
            if not self.can_show(project):
                raise self._unchecked(project)
            if self.checkable_account(project):
                self._check(BROWSE, project)
        elif not self._requester or self.mode(project) == "full":
            self._check(permission, project)
        elif permission != "CREATE_ISSUES":
            self._require_way_to_change(project)

    def require_on(self, permission: str, key: str) -> None:
        key = self.allowed_key(key)
        if permission == BROWSE:
            self.shown(key)
            return
        self._require_way_to_change(project_of(key))  # before looking, so that a refusal doesn't tell what exists
        ticket = self._existing(key)
        self._require_way_to_change(ticket.project)  # it may have moved
        mode = self.mode(ticket.project)
        if self._requester and mode != "none" and not self._holds(BROWSE, ticket.project, ticket):
            raise _not_found(key)
        if not self._requester or mode == "full":
            self._check(permission, ticket.project, ticket)
        elif ticket.secured and mode == "none":
            raise _not_found(key)
        elif ticket.secured:
            raise Refused(f"{key} has a security level, and I can't check your right to change it. Change it in Jira.")

    def _require_way_to_change(self, project: str) -> None:
        if self._requester and self._site.connected:
            if self.mode(project) != "full":
                self._require_opt_in(project)
            if self.mode(project) != "none":
                self._account()

    def _require_opt_in(self, project: str) -> None:
        if not self._config.project(project).allow_unchecked_changes:
            raise Refused(
                f"Jira won't let me check your right to change tickets in {project}. An admin can make the bot an "
                f"administrator of that project, or set allow_unchecked_changes = true under [projects.{project}]."
            )

    def _check(self, permission: str, project: str, ticket: Ticket | None = None) -> None:
        if not self._holds(permission, project, ticket):
            place = ticket.key if ticket else project
            raise Refused(f"You lack the {NEEDED[permission][0]} permission for {place}. A Jira admin can grant it.")

    def _holds(self, permission: str, project: str, ticket: Ticket | None) -> bool:
        if not self._requester:
            return permission in self._site.permissions.own(project)
        return self._site.permissions.holds(self._account(), permission, project, ticket)

    def _account(self) -> Account:
        if account := self.me():
            return account
        who = self._requester.id if self._requester else ""
        raise Refused(
            "I found no Jira account with your e-mail address, so your rights weren't checked. An admin can add "
            f'{who} = "your Jira account id or user name" under [users] in the config file.'
        )

    # Showing

    def may_show_in_channel(self, project: str, secured: bool) -> bool:
        return self._channel is not None and not secured and self._declared_open(project)

    def can_show(self, project: str) -> bool:
        """Whether there is any way to establish what the requester may see there."""
        return not self._requester or self._declared_open(project) or self.checkable_account(project) is not None

    def checkable_account(self, project: str) -> Account | None:
        return self.me() if self._requester and self.mode(project) != "none" else None

    def visible(self, tickets: Sequence[Ticket]) -> list[Ticket]:
        """Jira's answer decides wherever there is one. Otherwise the operator's word does, but not for secured ones."""
        ids: set[str] = set()
        for project in {ticket.project for ticket in tickets} & set(self._config.allowed_projects):
            here = [ticket for ticket in tickets if ticket.project == project]
            if not self._requester:
                ids |= {ticket.id for ticket in here}
            elif account := self.checkable_account(project):
                ids |= self._site.permissions.browsable(account, project, here)
            elif self._declared_open(project):
                ids |= {ticket.id for ticket in here if not ticket.secured}
        return [ticket for ticket in tickets if ticket.id in ids]

    def shown(self, key: str, fresh: bool = False) -> Ticket:
        key = self.allowed_key(key)
        if self._site.connected and not self.can_show(project_of(key)):
            raise self._unchecked(project_of(key))
        ticket = self._existing(key, fresh)
        if not self.visible([ticket]):
            raise _not_found(key)
        return ticket

    def _existing(self, key: str, fresh: bool = False) -> Ticket:
        ticket = self._site.tickets.get(key, fresh)
        if not ticket or ticket.project not in self._config.allowed_projects:  # it may have moved
            raise _not_found(key)
        return ticket

    def _declared_open(self, project: str) -> bool:
        tied = self._channel is not None and project in (self._channel.project, *self._channel.show_projects)
        return tied or self._config.project(project).visible_to_workspace

    def _unchecked(self, project: str) -> Refused:
        if self.mode(project) != "none":
            self._account()
        return Refused(
            f"Your right to see tickets in {project} wasn't checked, so I show none. An admin can give the bot Jira's "
            f"Browse users permission, tie {project} to this channel, or set visible_to_workspace = true under "
            f"[projects.{project}]."
        )


def _not_found(key: str) -> Refused:
    return Refused(f"{key} doesn't exist, or you may not see it. Check the key, or open it in Jira.")
