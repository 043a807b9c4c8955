"""The app, connected to one Slack workspace."""

from ticketbot.bot.app import App
from ticketbot.bot.slack.rush import Rush
from ticketbot.domain.errors import Refused
from ticketbot.domain.thread import File, Person
from ticketbot.services.slack import files
from ticketbot.services.slack.api import Slack
from ticketbot.services.slack.directory import Directory
from ticketbot.services.slack.posts import Posts
from ticketbot.services.slack.threads import Threads


class Workspace:
    def __init__(self, app: App) -> None:
        self.app = app
        self.slack = Slack(app.settings.required("SLACK_BOT_TOKEN", "the Slack bot"), app.settings.slack_api_url)
        self.directory = Directory(self.slack)
        self.threads = Threads(self.slack, self.directory)
        self.posts = Posts(self.slack, app.store.claims)
        self.rush = Rush()

    def member(self, user_id: str) -> Person:
        """The person behind a request or a click, if they may use the bot."""
        person = self.directory.person(user_id)
        if person.outsider and not self.app.config.allow_guests:
            raise Refused("Only full members of this workspace can use me. Ask one of them to do this.")
        return person

    def sealed(self, channel_id: str) -> bool:
        """Whether Jira's content must stay out of a channel."""
        channel = self.directory.channel(channel_id)
        return channel.external and not self.app.config.channel(channel_id, channel.name).allow_external

    def download(self, file: File) -> bytes:
        return files.download(self.slack, file)
