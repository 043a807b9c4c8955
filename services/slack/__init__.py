"""Slack's Web API and message formats."""
