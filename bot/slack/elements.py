"""Block Kit's small parts, within its limits."""

import json

from ticketbot.domain.card import Input, Option
from ticketbot.domain.data import Json
from ticketbot.domain.richtext import Line
from ticketbot.services.slack.blocks import clip, to_mrkdwn

MAX_OPTIONS = 100
MAX_CHECKBOXES = 10


def plain(text: str, limit: int) -> Json:
    return {"type": "plain_text", "text": clip(" ".join(text.split()), limit) or "…", "emoji": False}


def mrkdwn(line: Line, limit: int = 3000) -> Json:
    return {"type": "mrkdwn", "text": to_mrkdwn(line, limit) or "…", "verbatim": True}


def context(line: Line, limit: int = 3000) -> Json:
    return {"type": "context", "elements": [mrkdwn(line, limit)]}


def button(action_id: str, label: str, value: Json, style: str | None = None) -> Json:
    element = {"type": "button", "action_id": action_id, "text": plain(label, 75), "value": json.dumps(value)}
    return element | ({"style": style} if style else {})


def option(each: Option) -> Json:
    return {"text": plain(each.label, 75), "value": each.id}


def picker(each: Input, action_id: str) -> Json | None:
    """The element for an input that is picked rather than typed."""
    element: Json = {"action_id": action_id}
    if each.kind == "date":
        return element | {"type": "datepicker"} | ({"initial_date": each.value[0]} if each.value else {})
    if each.kind in ("text", "long_text") or not each.options:
        return None
    several = each.kind != "select"
    if chosen := [option(one) for one in each.options if one.id in each.value]:
        element |= {"initial_options": chosen[:MAX_OPTIONS]} if several else {"initial_option": chosen[0]}
    if each.kind == "checkboxes" and len(each.options) <= MAX_CHECKBOXES:
        return element | {"type": "checkboxes", "options": list(map(option, each.options))}
    prefix = "multi_" if several else ""
    element |= {"placeholder": plain("Choose…", 150)}
    if len(each.options) > MAX_OPTIONS:
        return element | {"type": f"{prefix}external_select", "min_query_length": 0}
    return element | {"type": f"{prefix}static_select", "options": list(map(option, each.options))}


def matching(options: list[Option], query: str) -> list[Json]:
    """What a searchable select offers: names that start with the query come first."""
    query = query.casefold().strip()
    found = [each for each in options if query in each.label.casefold()]
    found.sort(key=lambda each: not each.label.casefold().startswith(query))
    return list(map(option, found[:MAX_OPTIONS]))


def entered(state: Json) -> list[str]:
    """The value of an element, from an action or a view's state."""
    options = state.get("selected_options") or [state.get("selected_option")]
    typed = state.get("value") or state.get("selected_date")
    return [typed] if typed else [each["value"] for each in options if each]
