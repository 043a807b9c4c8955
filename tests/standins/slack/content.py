"""What is in a message or modal: its words, controls and values; and rich text as Slack's composer makes it."""

import re

SPAN = re.compile(r"(<[^<>\n]+>|`[^`\n]+`|(?<!\w)(?:\*[^*<\n]+\*|_[^_<\n]+_|~[^~<\n]+~|:[a-z][\w+-]*:)(?!\w))")
LINE_KINDS = {"quote": r"(?:&gt;|>) ?", "bullet": r"[•-] ", "ordered": r"\d+\. "}
STYLES = {"*": "bold", "_": "italic", "~": "strike", "`": "code"}
WORDS = {"text", "title", "label", "name", "alt_text", "url", "initial_value"}
NOT_SHOWN = {"options", "option_groups", "confirm", "placeholder"}
# Element type: where its value is in `state.values`. Its initial value is under the same name, with "initial".
VALUE_KEYS = {
    **dict.fromkeys(["static_select", "external_select", "radio_buttons", "overflow"], "selected_option"),
    **dict.fromkeys(["multi_static_select", "multi_external_select", "checkboxes"], "selected_options"),
    **dict.fromkeys(["plain_text_input", "number_input", "url_text_input", "email_text_input"], "value"),
    "users_select": "selected_user",
    "multi_users_select": "selected_users",
    "datepicker": "selected_date",
    "timepicker": "selected_time",
    "datetimepicker": "selected_date_time",
    "rich_text_input": "rich_text_value",
}


def text_of(shown):
    """The words on a Message, a View, a block or a list of them. A message's `text` counts only if it has no blocks."""
    shown = getattr(shown, "data", shown)
    if isinstance(shown, list):
        return "\n".join(filter(None, map(text_of, shown)))
    if not isinstance(shown, dict):
        return ""
    if shown.get("type") in ("rich_text_section", "rich_text_quote", "rich_text_preformatted"):
        return "".join(map(_span_text, shown["elements"]))
    if shown.get("type") == "message":
        return text_of(shown["blocks"]) if shown.get("blocks") else shown["text"]
    parts = (v if k in WORDS and isinstance(v, str) else text_of(v) for k, v in shown.items() if k not in NOT_SHOWN)
    return "\n".join(filter(None, parts))


def _span_text(span):
    for key, form in {"user_id": "<@{}>", "channel_id": "<#{}>", "range": "<!{}>", "name": ":{}:"}.items():
        if key in span:
            return form.format(span[key])
    return span.get("text") or span.get("url") or span.get("usergroup_id") or span.get("fallback", "")


def controls(shown):
    """Each (block, element) that a person can use, in a Message, a View or a list of blocks."""
    return [
        (block, element)
        for block in getattr(shown, "blocks", shown)
        for element in [*block.get("elements", []), block.get("accessory", {}), block.get("element", {})]
        if element.get("type") in VALUE_KEYS or element.get("type") == "button"
    ]


def options_of(element):
    return element.get("options") or [o for group in element.get("option_groups", []) for o in group["options"]]


def initial_state(blocks):
    state = {}
    for block, element in controls(blocks):
        if element["type"] not in ("button", "overflow"):
            key = VALUE_KEYS[element["type"]]
            initial = element.get("initial_" + key.removeprefix("selected_").removeprefix("rich_text_"))
            state.setdefault(block["block_id"], {})[element["action_id"]] = entered(element, initial)
    return state


def entered(element, value):
    """The state of an element given a plain value: text, an id, an option (or its label or value), a list, or None."""
    key = VALUE_KEYS[element["type"]]
    if key == "selected_options":
        value = [_option(element, item) for item in value or []]
    elif key == "selected_users":
        value = list(value or [])
    elif value in (None, ""):
        value = None
    elif key == "selected_option":
        value = _option(element, value)
    elif key == "rich_text_value" and isinstance(value, str):
        value = rich_text(value)
    elif key == "value":
        value = str(value)
        assert len(value) <= element.get("max_length", 3000), "Slack would not let a person type that much"
    return {"type": element["type"], key: value}


def _option(element, wanted):
    if isinstance(wanted, dict):
        return wanted
    if "external" in element["type"]:
        return {"text": {"type": "plain_text", "text": wanted}, "value": wanted}
    found = [option for option in options_of(element) if wanted in (option["value"], option["text"]["text"])]
    assert found, f"{wanted!r} is not among {[option['text']['text'] for option in options_of(element)]}"
    return found[0]


def escaped(typed):
    """A message's `text`: what a person typed, with &, < and > escaped except in mentions and links."""
    parts = re.split(r"(<(?:[@#!]|https?:|mailto:)[^<>\n]+>|&(?:amp|lt|gt);)", typed)
    parts[::2] = [part.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") for part in parts[::2]]
    return "".join(parts)


def rich_text(typed):
    parts = []
    for n, chunk in enumerate(escaped(typed).split("```")):
        if n % 2 and chunk.strip():
            parts.append({"type": "rich_text_preformatted", "elements": [_text(chunk.strip("\n"))]})
        elif chunk.strip():
            parts += _prose(chunk.strip("\n"))
    return {"type": "rich_text", "block_id": "typed", "elements": parts}


def _prose(chunk):
    runs = []
    for line in chunk.split("\n"):
        kind = next((kind for kind, mark in LINE_KINDS.items() if re.match(mark, line)), "section")
        if not runs or runs[-1][0] != kind:
            runs.append((kind, []))
        runs[-1][1].append(re.sub("^" + LINE_KINDS.get(kind, ""), "", line))
    for kind, lines in runs:
        if kind in ("bullet", "ordered"):
            items = [{"type": "rich_text_section", "elements": _spans(line)} for line in lines]
            yield {"type": "rich_text_list", "style": kind, "indent": 0, "elements": items}
        else:
            yield {"type": f"rich_text_{kind}", "elements": _spans("\n".join(lines) or "\n")}


def _spans(line):
    return [_marked(part) if n % 2 else _text(part) for n, part in enumerate(SPAN.split(line)) if part]


def _text(part):
    return {"type": "text", "text": part.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")}


def _marked(part):
    if part[0] in STYLES:
        return _text(part[1:-1]) | {"style": {STYLES[part[0]]: True}}
    if part[0] == ":":
        return {"type": "emoji", "name": part[1:-1]}
    target, _, label = _text(part[1:-1])["text"].partition("|")
    mentions = {"@": ("user", "user_id"), "#": ("channel", "channel_id"), "!subteam^": ("usergroup", "usergroup_id")}
    for prefix, (kind, key) in (mentions | {"!": ("broadcast", "range")}).items():
        if target.startswith(prefix):
            return {"type": kind, key: target.removeprefix(prefix)}
    return {"type": "link", "url": target} | ({"text": label} if label else {})
