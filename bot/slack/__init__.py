"""The Slack bot: listeners, jobs, cards and the modal."""
