"""Reads a thread from Slack: every page, with names and the text of its logs."""

import re
from functools import partial
from urllib.parse import parse_qs, urlsplit

from ticketbot.domain.data import Json
from ticketbot.domain.draft import Place
from ticketbot.domain.errors import Problem
from ticketbot.domain.thread import MAX_MESSAGES, Message, Person, Thread
from ticketbot.services import overlap
from ticketbot.services.slack import files
from ticketbot.services.slack.api import Slack
from ticketbot.services.slack.content import mentioned_ids, read_messages
from ticketbot.services.slack.directory import Directory

MAX_TEXT_FILES = 10  # read for the model; all are attached
_MESSAGE_PATH = re.compile(r"/archives/([A-Z0-9_]+)/p(\d{10})(\d{6})/?")


class Threads:
    def __init__(self, slack: Slack, directory: Directory) -> None:
        self._slack, self._directory = slack, directory

    def read(self, place: Place, without_ts: str = "") -> Thread:
        """Leaves out the message `without_ts`, our own posts, and replies that were addressed to us."""
        me = self._slack.identity
        said: list[Json] = []
        pages = self._slack.pages("conversations.replies", "messages", channel=place.channel, ts=place.thread_ts)
        for raw in pages:
            if max(raw.get("reply_count", 0), len(said)) > MAX_MESSAGES:
                raise Problem(f"This thread has more than {MAX_MESSAGES:,} messages, which is more than I read.")
            ours = raw.get("bot_id") == me.bot_id or raw.get("user") == me.user_id
            to_us = raw["ts"] != place.thread_ts and raw.get("text", "").startswith(f"<@{me.user_id}")
            if not (ours or to_us or raw["ts"] == without_ts):
                said.append(raw)
        return self.of(said, place)

    def of(self, raw: list[Json], place: Place) -> Thread:
        ids = {id_ for message in raw for id_ in (*mentioned_ids(message), message.get("user")) if id_}
        messages = read_messages(raw, self._author, self._directory.names(ids).get, partial(self.link, place))
        return self._with_text(Thread(messages=messages, url=self.link(place, place.thread_ts or "")))

    def link(self, place: Place, ts: str) -> str | None:
        """A permalink, as chat.getPermalink would give it."""
        if not ts:
            return None
        in_thread = f"?thread_ts={place.thread_ts}&cid={place.channel}" if place.thread_ts not in (ts, None) else ""
        return f"{self._slack.identity.url}/archives/{place.channel}/p{ts.replace('.', '')}{in_thread}"

    def linked(self, url: str) -> Place | None:
        """The message or thread that a link points to, if it is a link to one."""
        address = urlsplit(url)
        ours = address.netloc == urlsplit(self._slack.identity.url).netloc or address.netloc.endswith(".slack.com")
        if not (ours and (match := _MESSAGE_PATH.fullmatch(address.path))):
            return None
        ts = parse_qs(address.query).get("thread_ts", [f"{match[2]}.{match[3]}"])[0]
        return Place(channel=match[1], thread_ts=ts)

    def whole(self, place: Place) -> Place:
        """The thread that a message is in. Asked for a reply, Slack gives that reply alone."""
        found = self._slack.call("conversations.replies", channel=place.channel, ts=place.thread_ts, limit=1)
        return place.but(thread_ts=next((raw.get("thread_ts") for raw in found["messages"]), None) or place.thread_ts)

    def _author(self, raw: Json) -> Person:
        if raw.get("user") and not raw.get("bot_id"):
            return self._directory.person(raw["user"]).but(email=None)
        name = raw.get("username") or (raw.get("bot_profile") or {}).get("name") or "An app"
        return Person(id=raw.get("bot_id") or "", name=name)

    def _with_text(self, thread: Thread) -> Thread:
        texts = [file for file in thread.files if files.is_text(file)][:MAX_TEXT_FILES]
        results = [future.result() for future in overlap.each(partial(files.with_text, self._slack), texts)]
        read = {file.id: file for file, _ in results}

        def updated(message: Message) -> Message:
            return message.but(files=[read.get(file.id, file) for file in message.files]) if message.files else message

        return thread.but(messages=list(map(updated, thread.messages)), masked=sum(count for _, count in results))
