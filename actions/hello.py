"""Greets, and says in a line what the bot does."""

from ticketbot.actions.action import Action, Context
from ticketbot.domain.data import Data
from ticketbot.domain.outcome import Outcome, Reply
from ticketbot.services.llm.model import Task

GREETING = 'Hello! I turn Slack threads into Jira tickets. Mention me in a thread with "file a bug", or say "help".'
MAX_CHARACTERS = 400


class HelloReply(Data):
    text: str


class Hello(Action[HelloReply]):
    name = "hello"
    state = HelloReply

    def understand(self, context: Context, earlier: HelloReply | None) -> HelloReply:
        data = {"request": context.request.text[:MAX_CHARACTERS]}
        task = Task(self.prompt("instruction.md"), data, HelloReply, lambda: HelloReply(text=GREETING), fast=True)
        return context.meter.ask(task)

    def decide(self, context: Context, state: HelloReply) -> Outcome:
        text = state.text.strip()
        return Reply.saying(text if 0 < len(text) <= MAX_CHARACTERS else GREETING)
