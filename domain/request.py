"""What someone asked for, with nothing of how it arrived."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

from ticketbot.domain.data import Data
from ticketbot.domain.thread import Message, Person

MAX_REQUEST_CHARACTERS = 40_000

# Phones and Slack turn "--" into a dash. In quotes or backticks, the words are what the ticket is about.
_QUOTED = re.compile(r'`[^`]*`|"[^"\n]*"|“[^”“\n]*”')
_WORDS = r"dry[\s_\-‐‑–]?run"
_DRY_RUN = re.compile(rf"(?<![^\W_]){_WORDS}(?![^\W_])", re.IGNORECASE)
_ASIDE = re.compile(
    rf"(?:--|[—–]){_WORDS}\b|\({_WORDS}\)|^(?:do a |just a )?{_WORDS}\b(?: only)?[:,.]"
    rf"|(?:[,.;] |\b(?:as a|in|just a) ){_WORDS}(?: mode| only| please| first)?[.!]?$",
    re.IGNORECASE,
)


class Request(Data):
    id: str  # the audit id
    text: str  # the latest words, with mentions as names and credentials masked
    message: Message  # number 0: all that was asked for this draft so far, with its code and files
    requester: Person
    mentioned: list[Person] = []
    sent_at: datetime
    dry_run: bool = False

    @property
    def today(self) -> date:
        """The requester's date when they asked."""
        return self.sent_at.astimezone(ZoneInfo(self.requester.time_zone)).date()

    def after(self, earlier: "Request") -> "Request":
        """This request as a continuation of an earlier one, whose words, author and dry run it keeps."""
        body, files = earlier.message.body + self.message.body, earlier.message.files + self.message.files
        return self.but(
            message=earlier.message.but(body=body, files=files),
            mentioned=earlier.mentioned + self.mentioned,
            dry_run=earlier.dry_run or self.dry_run,
        )


def asks_for_dry_run(text: str) -> bool:
    """Errs towards yes: a needless dry run costs a retry, a missed one files a ticket."""
    return bool(_DRY_RUN.search(_QUOTED.sub("", text)))


def without_dry_run(text: str) -> str:
    """The request less a dry-run flag or aside, which is no part of the ticket."""
    return _ASIDE.sub("", text).strip() if asks_for_dry_run(text) else text.strip()
