"""Tells the words of a comment from the instruction around them, with no language model."""

import re

from ticketbot.domain.jira import KEY

_QUOTED = re.compile(r'"([^"]+)"|“([^“”]+)”|(?<!\w)[\'‘]((?:[^\'‘’]|(?<=\w)[\'’](?=\w))+)[\'’](?!\w)')
_TICKET = rf"(?:https?://[^\s]*[^\s:,]|`?{KEY}`?(?: \(https?://\S+\))?|the (?:ticket|issue|bug)|\bit\b)"
_SAY = r"\b(?:com+e?n?e?t|note|reply|remark|message|update|say|write|mention|respond|know)\b"
# Each ends where the words begin.
_LEAD_INS = [
    r"\b(?:saying|that says|which says|that reads|stating|to say|with the (?:text|words|message|comment))\b[:,]?\s*",
    r"(?<!\d):(?!//)\s+|(?<=\d):\s+|\n",
    rf"{_TICKET}(?: with)?(?: {_SAY})? [-–—]+ ",
    rf"(?:{_TICKET}|{_SAY}) that (?!(?:to|on|in|into|onto|thread|one|too|as|please|there\W*$)\b)",
    rf"^(?:please |pls )?(?:tell|(?:comment|reply|note|write|say) (?:on|to|in)) {_TICKET},? "
    r"(?![-–—<]|(?:with|about|what|this|that|from|using|and"
    r"|as|please|pls|too|instead|again|for|the (?:above|latest)|\w+ing)\b)",
]
_THE_THREAD = re.compile(
    r"\W*(?:please|pls|thanks|thx|(?:this|the|see)(?: whole)?(?: thread| above| discussion| conversation)?)?\W*",
    re.IGNORECASE,
)


def split_words(text: str) -> tuple[str, str]:
    """The instruction, and the words to post if there are any."""
    found = (re.search(pattern, text[:300], re.IGNORECASE) for pattern in _LEAD_INS)
    lead_in = min(filter(None, found), key=lambda each: each.end(), default=None)
    quote = _QUOTED.search(text)
    if quote and not re.fullmatch(_TICKET, quoted := quote[quote.lastindex or 0]):
        opens_the_words = lead_in and quote.start() == lead_in.end() and not text[quote.end() :].strip(" .")
        if not lead_in or quote.start() < lead_in.end() or opens_the_words:
            return text[: quote.start()] + text[quote.end() :], quoted.strip()
    if not lead_in:
        return text, ""
    instruction, words = text[: lead_in.end()], text[lead_in.end() :].strip()
    if not re.search(_TICKET, instruction, re.IGNORECASE):
        if ending := re.search(rf"(?i)\b(?:on|to) {KEY}\W*$", words):
            return instruction + ending[0], words[: ending.start()].strip()
        if re.match(rf"(?i)(?:please )?(?:add|put|post|attach) (?:this|it|that)\b.{{0,40}}{KEY}|{KEY}\W*$", words):
            return text, ""
    return (text, "") if _THE_THREAD.fullmatch(words[:60]) else (instruction, words)
