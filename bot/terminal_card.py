"""Cards in the terminal."""

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from ticketbot.bot.terminal_text import to_renderable, to_text
from ticketbot.domain.card import Card, Chart
from ticketbot.domain.richtext import Code, Span, line

WIDTH = 100
_BAR = 40
_BARS = [("█", "yellow"), ("░", "green")]  # told apart without colour too


def to_panel(card: Card, audit_id: str) -> RenderableType:
    if any(isinstance(block, Code) for block in card.body) and not card.title:
        return to_text(line(card.text))  # no frame, so that a dry run's request can be copied
    parts: list[RenderableType] = []
    if card.title:
        parts.append(to_text([Span(text=card.title, bold=True)]))
    if card.facts:
        facts = Table.grid(padding=(0, 2))
        facts.add_column(style="dim")
        for fact in card.facts:
            facts.add_row(to_text(line(fact.label)), to_text(fact.value))
        parts.append(facts)
    if card.body:
        parts.append(to_renderable(card.body))
    if card.chart:
        parts.append(_chart(card.chart))
    if card.remarks:
        parts.append(Group(*(to_text(remark.line) for remark in card.remarks)))
    if card.notes:
        parts.append(Text("\n", style="dim").join(map(to_text, card.notes)))
    spaced = [each for part in parts for each in (Text(), part)][1:]
    subtitle = Text(f"audit id {audit_id}", style="dim")
    return Panel(
        Group(*spaced), subtitle=subtitle, subtitle_align="right", border_style="blue", padding=(1, 2), width=WIDTH
    )


def _chart(chart: Chart) -> RenderableType:
    most = max((value for values in chart.series.values() for value in values), default=0) or 1
    table = Table.grid(padding=(0, 1))
    for index, category in enumerate(chart.categories):
        for row, ((name, values), (bar, colour)) in enumerate(zip(chart.series.items(), _BARS, strict=False)):
            drawn = Text.assemble((bar * round(_BAR * values[index] / most), colour), f" {values[index]}")
            table.add_row(Text("" if row else category), Text(name, style="dim"), drawn)
    return Group(Text(chart.title, style="bold"), table)
