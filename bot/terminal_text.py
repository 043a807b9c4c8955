"""Rich text for the terminal. It is built from Text objects, so nothing in it is read as markup."""

import re

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.style import Style
from rich.table import Table
from rich.text import Text

from ticketbot.domain.richtext import Block, Bullets, Code, Document, Heading, Line, Paragraph, Quote, Span
from ticketbot.domain.spans import tidy

# Control characters but tab and line feed, and those that reorder text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def to_renderable(document: Document) -> RenderableType:
    parts: list[RenderableType] = []
    for index, block in enumerate(document):
        if index and not isinstance(document[index - 1], Heading):
            parts.append(Text())
        parts.append(_block(block))
    return Group(*parts)


def to_text(line: Line) -> Text:
    text = Text(overflow="fold")
    for span in tidy(line):
        style = Style(
            bold=span.bold or None,
            italic=span.italic or None,
            strike=span.strike or None,
            color="cyan" if span.code else None,
            underline=bool(span.url) or None,
            link=span.url and _CONTROLS.sub("", span.url),
        )
        text.append(_CONTROLS.sub("", span.text), style)
    return text


def _block(block: Block) -> RenderableType:
    match block:
        case Heading():
            return to_text([Span(text=block.text, bold=True)])
        case Code():
            return Padding(to_text([Span(text=block.text, code=True)]), (0, 0, 0, 2), expand=False)
        case Bullets():
            return _hanging([(f"{n}." if block.ordered else "•", item) for n, item in enumerate(block.items, 1)])
        case Quote():
            return _hanging([(">", block.spans)])
        case Paragraph():
            return to_text(block.spans)


def _hanging(rows: list[tuple[str, Line]]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for marker, spans in rows:
        table.add_row(Text(marker), to_text(spans))
    return table
