"""Refusals that this package tells apart. To other code they are an ordinary Problem."""

from ticketbot.domain.errors import Problem, Rejected

NO_SITE = "This needs a real Jira site. Set JIRA_URL, JIRA_EMAIL and JIRA_API_TOKEN."


class LoginFailed(Problem):
    """Jira did not accept the credentials."""


class Missing(Rejected):
    """It doesn't exist, or the bot may not see it: Jira doesn't say which."""
