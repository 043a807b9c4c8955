"""A report's opening sentences: the model's if they hold up against the table, else plain wording."""

from collections.abc import Sequence

from ticketbot import prompts
from ticketbot.actions.action import Context
from ticketbot.actions.jira_report.anomalies import Anomaly
from ticketbot.actions.jira_report.checking import holds_up
from ticketbot.actions.jira_report.metrics import BACKLOG, OPENED, RESOLVED, TIME_TO_RESOLVE
from ticketbot.actions.jira_report.schema import JiraReportSummary
from ticketbot.actions.jira_report.table import Figure
from ticketbot.domain.data import Json
from ticketbot.services.llm.model import Task

MAX_SUMMARY = 500


def summary(context: Context, figures: Sequence[Figure], anomalies: Sequence[Anomaly]) -> tuple[str, list[str]]:
    """The sentences, and a note if the model's were set aside."""
    plain = plain_wording(figures)
    instruction = "\n\n".join(prompts.read("jira_report", name) for name in ("summary.md", "words.txt"))
    table = {"table": [_entry(figure, anomalies) for figure in figures]}
    task = Task(instruction, table, JiraReportSummary, lambda: JiraReportSummary(text=plain))
    text = " ".join(context.meter.ask(task).text.split())
    if text == plain or (0 < len(text) <= MAX_SUMMARY and holds_up(text, figures)):
        return text, []
    return plain, ["The language model's summary didn't pass the check against the figures, so this is plain wording."]


def plain_wording(figures: Sequence[Figure]) -> str:
    whole = {figure.metric: figure for figure in figures if figure.kind == "project"}
    backlog, days = whole[BACKLOG], whole[TIME_TO_RESOLVE].value
    now, before = backlog.value or 0, backlog.before or 0
    moved = "stayed at" if now == before else f"{'grew' if now > before else 'fell'} from {before:,} to"
    return (
        f"{backlog.name} had {whole[OPENED].value:,} opened and {whole[RESOLVED].value:,} resolved. "
        f"The backlog {moved} {now:,}." + ("" if days is None else f" The median time to resolve was {days:,} days.")
    )


def _entry(figure: Figure, anomalies: Sequence[Anomaly]) -> Json:
    entry = {
        figure.kind: figure.name,
        "figure": figure.metric.name,
        "value": figure.value,
        "before": figure.before,
        "change_percent": figure.change,
        "percent_of_backlog": figure.share,
        "flagged": [each.rule for each in anomalies if each.figure == figure] or None,
    }
    return {name: value for name, value in entry.items() if value is not None}
