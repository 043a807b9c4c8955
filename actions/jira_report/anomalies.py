"""The rules that say what looks wrong. Their thresholds are in the config, under [report]."""

from dataclasses import dataclass
from typing import Literal

from ticketbot.actions.jira_report.metrics import BACKLOG, PARTS_OF_BACKLOG, RESOLVED, TIME_TO_RESOLVE
from ticketbot.actions.jira_report.table import Figure, Row, Table
from ticketbot.domain.config import ReportRules


@dataclass(frozen=True)
class Anomaly:
    figure: Figure
    rule: Literal["change", "share"]

    def __str__(self) -> str:
        figure = self.figure
        if self.rule == "share":
            return f"{figure.share}% of the backlog is {figure.metric.name}"
        if figure.change is None:
            return f"{figure.metric.name} is up"
        return f"{figure.metric.name} is {'up' if figure.change > 0 else 'down'} {abs(figure.change)}%"


def anomalies(table: Table, rules: ReportRules) -> list[Anomaly]:
    """The whole project's first. A type or component is flagged only for what the whole isn't."""
    whole = _in_row(table.whole, rules)
    said = {(each.figure.metric, each.rule) for each in whole}
    parts = [each for row in table.types + table.components for each in _in_row(row, rules)]
    return whole + [each for each in parts if (each.figure.metric, each.rule) not in said]


def _in_row(row: Row, rules: ReportRules) -> list[Anomaly]:
    worse = [Anomaly(figure, "change") for figure in row.values() if _got_worse(figure, row, rules)]
    enough = max(rules.minimum_tickets, (row[BACKLOG].value or 0) * rules.share_percent / 100)
    return worse + [Anomaly(row[metric], "share") for metric in PARTS_OF_BACKLOG if (row[metric].value or 0) >= enough]


def _got_worse(figure: Figure, row: Row, rules: ReportRules) -> bool:
    if figure.value is None or figure.before is None:
        return False
    if figure.metric is TIME_TO_RESOLVE:
        tickets = min(row[RESOLVED].value or 0, row[RESOLVED].before or 0)
    else:
        tickets = max(figure.value, figure.before)
    worsening = figure.before - figure.value if figure.metric is RESOLVED else figure.value - figure.before
    far = worsening > 0 and round(100 * worsening, 6) >= round(rules.change_percent * figure.before, 6)
    return far and tickets >= rules.minimum_tickets
