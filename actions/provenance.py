"""What a ticket or comment says of where it came from, and what its card says was left out."""

from collections.abc import Iterable

from ticketbot.actions.action import Context
from ticketbot.domain.richtext import Line, Paragraph, Span, line, paragraph


def signature(context: Context, words: dict[str, str]) -> Paragraph:
    """Who asked, and a link to the thread."""
    asked = context.request.message
    url = context.thread().url or asked.url
    link = [Span(text=" · "), Span(text=words["thread"], url=url)] if url else []
    return paragraph(words["asked"].format(name=asked.author.name), *link)


def left_out_notes(statements: Iterable[str]) -> list[Line]:
    return [line(f"Left out, as the thread doesn't bear it out: “{statement}”") for statement in statements]
