"""Turns hints ("the payments project", "Friday", "Dana") into what Jira takes. No match or several is a question."""
