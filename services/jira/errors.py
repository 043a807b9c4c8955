"""Refusals that this package tells apart. To other code they are an ordinary Problem."""

from ticketbot.domain.errors import Problem, Rejected


class LoginFailed(Problem):
    """Jira did not accept the credentials."""


class Missing(Rejected):
    """It doesn't exist, or the bot may not see it: Jira doesn't say which."""
