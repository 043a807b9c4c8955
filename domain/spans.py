"""What every reader and renderer of rich text shares: which addresses are links, and which characters can travel."""

import re
from itertools import groupby

from ticketbot.domain.richtext import Line, Span, line_text

# An address in running text. It keeps balanced brackets, and leaves the sentence its final punctuation.
_URL_PART = r"[^\s<>\"`()\[\]\x00-\x1f\x7f-\x9f\u3000-\u303f\uff00-\uff65]"
BARE_URL = rf"(?<![A-Za-z0-9])https?://(?:{_URL_PART}|\({_URL_PART}*+\)|\[{_URL_PART}*+\])+(?<![.,;:!?'*])"

_LINK = re.compile(r"(?ai:https?://|mailto:)[^\s<>\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def is_link(url: str) -> bool:
    return _LINK.fullmatch(url) is not None


def storable(text: str) -> str:
    """Without NULs and lone surrogates, which databases and UTF-8 refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def tidy(spans: Line) -> Line:
    """The same line with no empty spans, like neighbours joined, and any address that is no link shown as text."""
    shown = (
        span.but(text=line_text([span]), url=None) if span.url is not None and not is_link(span.url) else span
        for span in spans
    )
    filled = (span if span.text else span.but(text=span.url) for span in shown if span.text or span.url)
    runs = (list(run) for _, run in groupby(filled, _look))
    return [run[0].but(text=storable("".join(span.text for span in run))) for run in runs]


def split_lines(spans: Line) -> list[Line]:
    lines: list[Line] = [[]]
    for span in spans:
        for index, text in enumerate(re.split(r"\r\n?|\n", span.text)):
            if index:
                lines.append([])
            if text:
                lines[-1].append(span.but(text=text))
    return lines


def join_lines(lines: list[Line]) -> Line:
    return tidy([span for spans in lines for span in (Span(text="\n"), *spans)][1:])


def _look(span: Span) -> tuple[object, ...]:
    return span.url, span.bold, span.italic, span.strike, span.code
