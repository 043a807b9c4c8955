"""One Jira site, shared by all threads. It holds the connections and caches; `access.Jira` is the way to use it."""

from urllib.parse import urlsplit

from ticketbot.domain.errors import BadInput
from ticketbot.domain.jira import Account
from ticketbot.services.cache import Cache
from ticketbot.services.jira import parse
from ticketbot.services.jira.accounts import Accounts
from ticketbot.services.jira.api import Api, on_cloud_host
from ticketbot.services.jira.built_in import BuiltInMetadata
from ticketbot.services.jira.metadata import Metadata
from ticketbot.services.jira.permissions import Permissions
from ticketbot.services.jira.tickets import Tickets
from ticketbot.services.jira.written import Written


class Site:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.connected = bool(api.url)
        self.metadata = Metadata(api) if self.connected else BuiltInMetadata(api)
        self.accounts = Accounts(api)
        self.permissions = Permissions(api, self.metadata)
        self.tickets = Tickets(api)
        self.written = Written(api, self.tickets)
        self.warmed: Cache[object] = Cache(seconds=60)  # projects and people whose look-ups were just made

    def identity(self) -> Account:
        """Whose credentials these are."""
        return parse.account(self.api.login.myself)

    @property
    def deployment(self) -> str:
        if not self.connected:
            return "built-in project"
        return "Cloud" if self.api.cloud else f"Data Center {self.api.login.server['version']}"


def connect(url: str | None, email: str | None, token: str | None, *, gateway: str | None = None) -> Site:
    """Makes no call yet. `gateway` replaces Atlassian's, through which scoped tokens go."""
    url, email, token = ((setting or "").strip() for setting in (url, email, token))
    if not url:
        return Site(Api("", None, None))
    if not token or not all(text.isascii() and text.isprintable() for text in (email, token)):
        raise BadInput("JIRA_API_TOKEN is missing, or it or JIRA_EMAIL holds stray characters. Set them again.")
    return Site(Api(_base_address(url), email, token, gateway))


def _base_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        usable = False
    if not usable:
        raise BadInput("JIRA_URL must be a web address without a password, such as https://example.atlassian.net.")
    if on_cloud_host(url):  # people paste the address of a board
        return f"https://{parts.netloc}"
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
