"""Checks a model's prose against the table. Where in doubt it says no: plain wording costs little.

Words are allowed rather than forbidden. A name, a key, a cause or a number in words is then out because it is on
no list, and what is left to check is that each number and each "rose" or "fell" stands with the right figure.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ticketbot import prompts
from ticketbot.actions.jira_report.metrics import BACKLOG, METRICS, TIME_TO_RESOLVE, Metric
from ticketbot.actions.jira_report.table import Figure

_UP = re.compile(r"\b(?:up|rose|ris\w+|gr[eo]w\w*|increas\w+|climb\w*|jump\w*|higher|longer|more)\b")
_DOWN = re.compile(r"\b(?:down|f[ae]ll\w*|drop\w*|decreas\w+|declin\w+|shr[aiu]nk\w*|lower|shorter|fewer)\b")
_LEVEL = re.compile(r"\b(?:unchanged|flat|steady|stay\w*)\b")
_NUMBER = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?)( ?%| percent| days?\b)?")
_NONE = re.compile(r"\b(?:no|none|nothing)\b")
_BEFORE = re.compile(r"\b(?:before|previous\w*|earlier|prior)\b")
_AGAINST = r"from|against|versus|compared|than"
_CLAUSE = re.compile(rf"[;:()—–]|,(?!\d)| (?=(?:and|but|while|with|to|of|{_AGAINST})\b)")
_ENDING = re.compile(r"(?<=...)(?:s|es|d|ed|ing|ly)$")


@dataclass(frozen=True)
class _Clause:
    text: str
    names: list[str]
    metrics: list[Metric]


def holds_up(text: str, figures: Sequence[Figure]) -> bool:
    names = sorted({each.name.casefold() for each in figures if re.search(r"[^\W\d]", each.name)}, key=len)[::-1]
    known = "|".join(f"({re.escape(name)})" for name in names)
    name = re.compile(rf"(?<!\w)(?:{known})(?:['’]?s)?(?!\w)", re.IGNORECASE)
    if re.search(r"[\[\]<>_]", name.sub("", text)):
        return False
    # Names become [_], [__] and metrics <_>, <__>: numbered marks would be read as numbers.
    text = name.sub(lambda found: f"[{'_' * (found.lastindex or 0)}]", text)
    sentences = re.split(r"(?<=[.!?]) ", text)
    return all(_is_true(_clauses(each, names), figures) and _is_plain(each) for each in sentences)


def _marked(sentence: str) -> str:
    sentence = sentence.lower()
    for length, metric in reversed(list(enumerate(METRICS, 1))):
        sentence = re.sub(rf"\b(?:{metric.words})\b", f"<{'_' * length}>", sentence)
    return sentence


def _is_plain(sentence: str) -> bool:
    """Only listed words, digits and punctuation, and no capital that could start a name."""
    allowed = set(" ".join(prompts.lines("jira_report", "words.txt")).split())
    text = _marked(sentence)
    if re.search(r"[^a-z0-9 .,;:()%—–\[\]<>_]|[a-z]\.?\d|\d[a-z]|\.[a-z]", text) or re.search(r".[A-Z]", sentence):
        return False
    return all(word in allowed or _ENDING.sub("", word) in allowed for word in re.findall(r"[a-z]+", text))


def _clauses(sentence: str, names: list[str]) -> list[_Clause]:
    return [
        _Clause(
            text.strip(),
            [names[len(mark) - 1] for mark in re.findall(r"\[(_+)\]", text)],
            [METRICS[len(mark) - 1] for mark in re.findall(r"<(_+)>", text)],
        )
        for text in _CLAUSE.split(_marked(sentence))
    ]


def _is_true(clauses: list[_Clause], figures: Sequence[Figure]) -> bool:
    """A clause that names no row or figure is about the last one named, or else the next, or the whole project."""
    names = next((each.names[:1] for each in clauses if each.names), [figures[0].name.casefold()])
    metrics = next((each.metrics[-1:] for each in clauses if each.metrics), [])
    for clause in clauses:
        if clause.text.startswith("than") and (clause.names or clause.metrics):
            return False  # one figure against another
        if len(set(clause.metrics) - {BACKLOG}) > 1 and _NUMBER.search(clause.text):
            return False
        names, metrics = clause.names or names, clause.metrics or metrics
        if not metrics and _NUMBER.search(clause.text):
            return False
        for name in names:
            row = [each for each in figures if each.name.casefold() == name]
            if metrics and not any(_agrees(clause, each) for each in row if each.metric is metrics[-1]):
                return False
    return True


def _agrees(clause: _Clause, figure: Figure) -> bool:
    text, now, before = clause.text, figure.value, figure.before
    moves = [sign for sign, words in ((1, _UP), (-1, _DOWN), (0, _LEVEL)) if words.search(text)]
    if moves and (now is None or before is None or moves != [(now > before) - (now < before)]):
        return False
    if clause.metrics and _NONE.search(text) and now:
        return False
    past = _BEFORE.search(text) or (re.match(_AGAINST, text) and not clause.metrics)
    for digits, unit in _NUMBER.findall(text):
        if "day" in unit and figure.metric is not TIME_TO_RESOLVE:
            return False
        true: float | None
        if unit and "day" not in unit:
            true = abs(figure.change) if moves and figure.change is not None else None if past else figure.share
        elif moves and not re.search(r"\bat\b", text):
            true = None  # "rose by 3": the table has no differences
        else:
            true = before if past else now
        if float(digits.replace(",", "")) != true:
            return False
    return True
