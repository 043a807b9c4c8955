"""The registry's actions, with a light double for any that routing has prompts for and the registry lacks."""

from ticketbot.actions.action import Action
from ticketbot.actions.registry import ACTIONS


class Double(Action):
    def __init__(self, name, writes=False):
        self.name, self.writes = name, writes

    def understand(self, context, earlier):
        raise AssertionError("routing never runs an action")

    decide = understand


def all_actions():
    writes = {"jira_create": True, "jira_comment": True, "jira_update": True, "jira_find": False, "jira_report": False}
    return {action.name: action for action in [*ACTIONS, *(Double(*item) for item in writes.items())][::-1]}
