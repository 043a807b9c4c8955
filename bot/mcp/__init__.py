"""`ticketbot mcp`: the Jira actions as tools, for the owner of the Jira credentials."""
