"""Finds "high priority", "assign to Dana" or "due Friday" in a request, with no language model.

It takes only what is plainly an instruction: "the login fails due to a timeout" sets nothing.
"""

import re

from ticketbot.domain.jira import TICKET_KEY

_QUOTED = re.compile(r'`[^`]*`|"[^"\n]*"|“[^”“\n]*”')
_IS = r"(?: ?[:=] ?| (?:is|to|as|of|should be) | )"
_OURS = r"(?:(?:and |with |set |add |change |make |use )(?:the |a |its )?){0,2}"
_CLAUSE = rf"(?:^|(?<=[,;.] )|(?<=\()|(?<!: )(?<!to )\b(?=(?:and|with|set|add|change) )){_OURS}"  # a clause's start
_KEY = rf"(?-i:{TICKET_KEY.pattern})"
_IT = rf"(?: (?:it|this|that|them|the ticket|{_KEY}))?"
_NEXT = (
    r"(?:priority|prio|labels?|tags?|components?|due|assign\w*|fix ?versions?|affects|sprint|epic|parent|"
    r"set|make|put|add|move|mark|file|create|drop|remove|please|thanks|(?:under|in|no)(?= )|"
    r"(?:high|medium|low|normal|top|critical|major|minor)(?:est)? prio(?:rity)?|(?:current|this|active) sprint|"
    r"(?:[\d.]{1,5} (?:story )?|story )(?:points?|pts))\b"
)
_END = rf"(?=$|[,;!?)]|[.:](?: |$)| [-–—] | (?:and|with|for|in|to|on|as|about|because|so|instead)\b| {_NEXT})"
_VALUE = rf"""(?:["“`][^"”`\n]{{1,80}}["”`]|[^\s,;][^,;\n]{{0,60}}?{_END})"""
_ITEM = rf"""(?!{_NEXT})(?:["“`][^"”`\n]{{1,80}}["”`]|[\w#][\w+#/.-]{{0,60}}(?: [\w.-]{{1,30}}){{0,2}}?{_END})"""
_FURTHER = rf"""(?:, ?| and |, and )(?!{_NEXT}|p\d\b|urgent)(?:"[^"\n]{{1,80}}"|\w[\w+#/.-]{{0,60}}{_END})"""
_LIST = rf"{_ITEM}(?:{_FURTHER}){{0,20}}"
LEVEL = r"(?:very )?(?:highest|high|medium|normal|lowest|low|top|urgent|critical|blocker|major|minor|trivial|p[0-4])"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NTH = r"\d{1,2}(?:st|nd|rd|th)?"
_DAY = (
    rf"(?:today|tomorrow|(?:the )?day after tomorrow|eo[dwmqy]|(?:the )?end of (?:the |this |next )?"
    rf"(?:day|week|month|quarter|year)|in \w{{1,5}} (?:day|week)s?|\d{{1,4}}[/.-]\d{{1,2}}(?:[/.-]\d{{1,4}})?"
    rf"|(?:{_WEEKDAY},? )?(?:{_MONTH} {_NTH}|(?:the )?{_NTH} (?:of )?{_MONTH})(?:,? \d{{4}})?"
    rf"|(?:this |next )?{_WEEKDAY}(?: next week)?|(?:this|next) week(?: {_WEEKDAY})?)\b"
)
_ASSIGN = rf"(?:(?:re)?assign{_IT} to|give (?:it|this|{_KEY}) to|assignee(?: is| to|:|=))"

# The first group is the value. A pattern without one clears the field.
_PATTERNS = [
    ("priority", rf"{_OURS}\b({LEVEL})[ -]prio(?:rity)?\b(?={_END}| (?:bug|ticket|task|story|issue|epic)s?\b)"),
    ("priority", rf"{_OURS}\bprio(?:rity)?(?: (?:of|on|for) {_KEY})?{_IS}({LEVEL})\b"),
    ("priority", rf"{_CLAUSE}prio(?:rity)?(?: ?[:=] ?| to )({_VALUE})"),
    ("priority", r"(?:(?<=\ba )|(?<=\ban ))(urgent|critical|blocker|p[0-4])(?= (?:bug|ticket|task|story|issue)\b)"),
    (
        "priority",
        rf"(?:^|(?<=, )|\b(?:make|mark){_IT} (?:as |an? )?|\bit['’]?s )(urgent|critical|blocker|p[0-4]){_END}",
    ),
    ("assignee", rf"{_OURS}\b(?:unassign{_IT}|(?:leave{_IT} )unassigned|no assignee)\b"),
    (
        "assignee",
        rf"{_OURS}(?<!n['’]t )(?<!not )\b{_ASSIGN} ?({_VALUE})",
    ),
    ("assignee", rf"(?:{_CLAUSE}|(?<=bug )|(?<=task )|(?<=ticket )|(?<=story )|(?<=this ))assigned to ({_VALUE})"),
    ("assignee", rf"{_CLAUSE}(?:assign|assignee) (me\b|myself\b|@{_VALUE}|(?-i:[A-Z][a-z]+(?: [A-Z][a-z]+)?){_END})"),
    ("due", rf"{_OURS}\b(?:no|remove the|clear the|drop the) (?:due date|deadline)\b"),
    ("due", rf"{_OURS}\b(?:due(?: date)?|deadline)(?: (?:of|on|for) {_KEY})?(?! to \d){_IS}(?:by |on )?({_DAY})"),
    ("labels", rf"{_CLAUSE}(?:no|remove the|clear the|drop the) labels\b"),
    (
        "labels",
        rf"{_CLAUSE}(?:label(?:l?ed|s)?|tag(?:ged|s)?){_IT}(?: with)?(?! (?:is|are|on|in|of|for) ){_IS}({_LIST})",
    ),
    ("labels", rf"(?<!the )\b(?:label|tag)s?(?: ?[:=] ?| it (?:as |with )?| (?=[\w-]{{1,40}}$))({_LIST})"),
    ("labels", rf"\b(?:labell?ed|tagged)(?: as| with)? ({_LIST})"),
    ("components", rf"{_CLAUSE}components?{_IS}({_LIST})"),
    ("fix versions", rf"{_OURS}\bfix[ -]?versions?{_IS}({_LIST})"),
    ("affects versions", rf"{_OURS}\baffect(?:s|ed)[ -]?versions?{_IS}({_LIST})"),
    ("parent", rf"{_OURS}\b(?:under(?: the)?(?: epic)?|(?:in |to )?(?:the )?(?:epic|parent)|child of){_IS}({_KEY})"),
    ("parent", rf"(?<=task )(?:of|for) ({_KEY})"),
    ("parent", r"\b(?:under|in) the (?!new |same )([\w-]{1,30}(?: [\w-]{1,30}){0,4}?) epic\b"),
    ("sprint", rf"(?:{_CLAUSE}|\b(?:(?:put|add){_IT} )?(?:in|into|to) )(?:the )?(current|this|active) sprint{_END}"),
    ("sprint", rf"(?:{_CLAUSE}|\b(?:put|add){_IT} (?:in|into|to) )(sprint \d+){_END}"),
    ("story points", rf"{_CLAUSE}(\d{{1,3}}(?:\.\d)?) (?:story )?(?:points?|pts){_END}"),
    ("story points", rf"{_OURS}\bstory points?{_IS}(\d{{1,3}}(?:\.\d)?)\b"),
]
_COMPILED = [(name, re.compile(pattern, re.IGNORECASE | re.MULTILINE)) for name, pattern in _PATTERNS]
_LISTS = {"labels", "components", "fix versions", "affects versions"}


def unquoted(text: str) -> str:
    """With what is in quotes or backticks blanked out: those words are the subject, not an instruction."""
    return _QUOTED.sub(lambda quote: "\0" * len(quote[0]), text)


def spot_fields(text: str) -> list[tuple[str, list[str]]]:
    """Each field's name with its values as they were said. No values clears it."""
    found: dict[str, list[str]] = {}
    for name, match in _instructions(text):
        said = match[1] if match.re.groups else ""
        values = [_bare(value) for value in (re.split(r",| and ", said) if name in _LISTS else [said])]
        found[name] = [*(found.get(name, []) if name in _LISTS and said else []), *filter(None, values)]
    return list(found.items())


def without_fields(text: str) -> str:
    """What is left of a request for its title."""
    for _, match in reversed(_instructions(text)):
        text = f"{text[: match.start()].rstrip(' ,;')} {text[match.end() :].lstrip(' ')}"
    return re.sub(r" ?\( ?\)| (?=[,;.:](?: |$))", "", text).strip(" ,;")


def spot_value(name: str, text: str) -> str:
    """The last value given to a field by its own name, as in "Severity: major" or "set team to Core"; else ""."""
    name = re.escape(name)
    given = rf"(?<!\w){name} ?[:=：] ?([^\s,;][^,;\n]{{0,200}}?)(?=[,;]|\.? ?$|\. )|\bset (?:the )?{name} to ({_VALUE})"
    found = re.findall(given, text, re.IGNORECASE | re.MULTILINE)
    return _bare("".join(found[-1])) if found else ""


def _instructions(text: str) -> list[tuple[str, re.Match[str]]]:
    """In order, outside quotes, and none overlapping another."""
    blanked, kept, end = unquoted(text), [], 0
    matches = [(name, match) for name, pattern in _COMPILED for match in pattern.finditer(text)]
    for name, match in sorted(matches, key=lambda each: each[1].start()):
        if match.start() >= end and blanked[match.start()] != "\0":
            kept.append((name, match))
            end = match.end()
    return kept


def _bare(value: str) -> str:
    return value.strip().rstrip(".").strip('"“”`')
