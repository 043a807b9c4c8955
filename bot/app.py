"""Wires the parts together from the settings. Every way in starts here."""

from collections.abc import Callable
from dataclasses import dataclass

from ticketbot.actions.action import Context
from ticketbot.actions.registry import ACTIONS, checked
from ticketbot.bot.settings import Settings, load_config
from ticketbot.domain.data import Data
from ticketbot.domain.draft import Origin
from ticketbot.domain.request import Request
from ticketbot.domain.thread import File, Person, Thread
from ticketbot.intents.router import Router
from ticketbot.services.jira.access import Jira
from ticketbot.services.jira.site import connect
from ticketbot.services.llm.embedded import EmbeddedModel
from ticketbot.services.llm.fallback import with_fallback
from ticketbot.services.llm.model import Meter, Model
from ticketbot.services.store.store import Store


@dataclass(frozen=True)
class Visit:
    """A request, with the means to read what it is about."""

    request: Request
    origin: Origin
    thread: Callable[[], Thread] = Thread
    download: Callable[[File], bytes] | None = None
    action: str | None = None  # a button or shortcut chose it, so there is no pass 1
    state: Data | None = None  # an MCP client gave the action's state, so there is no pass 2 either

    @property
    def conversation(self) -> str:
        """A thread is everyone's. Outside one, each person has their own conversation."""
        place = self.origin.place
        if place is None:
            return self.request.id
        return place.key if place.thread_ts else place.key + self.request.requester.id


class App:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.config = load_config(settings)
        self.actions = checked(ACTIONS)
        self.router = Router(self.actions)
        self.model = with_fallback(choose_model(settings))
        token = settings.required("JIRA_API_TOKEN", "JIRA_URL") if settings.jira_url else None
        self.site = connect(settings.jira_url, settings.jira_email, token)
        self.store = Store(settings.ticketbot_database_url)

    @property
    def dry_run(self) -> bool:
        return self.settings.ticketbot_dry_run or not self.settings.jira_url

    def jira(self, person: Person, origin: Origin) -> Jira:
        """Outside Slack, whoever asks owns the Jira credentials."""
        if origin.place is None:
            return Jira(self.site, self.config, None)
        channel = None if origin.sealed else self.config.channel(*origin.channel_names)
        return Jira(self.site, self.config, person, channel)

    def context(self, request: Request, origin: Origin, thread: Callable[[], Thread], actor: Person) -> Context:
        return Context(
            request=request,
            jira=self.jira(actor, origin),
            meter=Meter(self.model),
            config=self.config,
            channel=self.config.channel(*origin.channel_names),
            history=self.store.history(origin),
            thread=thread,
            actions=list(self.actions.values()),
        )


def choose_model(settings: Settings) -> Model:
    fast, strong = settings.ticketbot_fast_model, settings.ticketbot_strong_model
    if settings.backend == "anthropic":
        from ticketbot.services.llm.anthropic import AnthropicModel

        key = settings.required("ANTHROPIC_API_KEY", "TICKETBOT_LLM=anthropic")
        return AnthropicModel(key, settings.anthropic_base_url, fast, strong)
    if settings.backend == "openai":
        from ticketbot.services.llm.openai import OpenAIModel

        if not settings.openai_api_key:
            settings.required("OPENAI_BASE_URL", "TICKETBOT_LLM=openai")
        limits = settings.ticketbot_thread_characters, settings.ticketbot_images
        return OpenAIModel(settings.openai_api_key, settings.openai_base_url, fast, strong, *limits)
    return EmbeddedModel()
