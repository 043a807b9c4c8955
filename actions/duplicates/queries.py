"""The searches that fetch a draft's candidates. They ask only for what Jira's text search can do."""

from dataclasses import dataclass

from ticketbot.services.jira import jql

WORDS = 15  # from the title, and as many again from the description
OPENING = 1500  # the characters of a description that count; further down come logs and code

_COMMON = """
    a about after all also am an and any are as at be been before being both but by can cannot could did do does doesn
    don for from get gets got had has have he her here his how i if in into is isn it its just may me more my no not of
    on once one only or other our out s should so some such t than that the their them then there these they this those
    to too up us use used uses using very was we were what when where which while who why will with would you your
    actual expected result results steps reproduce problem description issue following see http https www com
"""
COMMON_WORDS = frozenset(_COMMON.split())


@dataclass(frozen=True)
class Subject:
    """What a draft or a ticket is about."""

    title: str
    description: str = ""


@dataclass(frozen=True)
class Query:
    """Matches tickets that have any of the words."""

    in_title: list[str]
    anywhere: list[str]
    limit: int
    days: int | None = None  # only tickets this young
    newest_first: bool = False

    @property
    def where(self) -> str:
        fields = {"summary": self.in_title, "text": self.anywhere}
        clauses = (jql.contains(field, word) for field, words in fields.items() for word in words)
        return jql.all_of(jql.any_of(*clauses), f"created >= -{self.days}d" if self.days else "")

    @property
    def order(self) -> str:
        """Without an order, Jira puts a text search's best matches first."""
        return "created DESC" if self.newest_first else ""


def queries(subject: Subject) -> list[Query]:
    """The widest comes first. None if the draft has no word worth searching for."""
    title = _telling(subject.title)[:WORDS]
    words = title + [word for word in _telling(subject.description[:OPENING]) if word not in title][:WORDS]
    wanted = [
        Query(title, words, limit=70),
        Query(title, words, limit=25, days=30),  # half of all duplicates follow the original within a month
        Query(title, [], limit=15, newest_first=True),  # holds up however Jira scores matches
    ]
    return [query for query in wanted if query.in_title or query.anywhere]


def _telling(text: str) -> list[str]:
    """Short numbers are versions, steps and times, which unrelated tickets share. Longer ones are error codes."""
    words = (word for word in jql.words(text) if word not in COMMON_WORDS)
    return [word for word in words if len(word) > (2 if word.isdigit() else 1)]
