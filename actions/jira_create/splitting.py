"""Several tickets from one thread."""

from ticketbot.actions.action import Context
from ticketbot.actions.jira_create.schema import MAX_TICKETS, JiraCreateState
from ticketbot.domain.outcome import Split


def split(context: Context, state: JiraCreateState) -> Split:
    """A state for each ticket. They share the project and the entered fields, but not words or files."""
    hints, states = state.hints, []
    shared = {name: value for name, value in state.entered.items() if name not in ("summary", "description")}
    for position, ticket in enumerate(hints.tickets[:MAX_TICKETS]):
        first, word, entered = position == 0, hints.type, dict(shared)
        if hints.under_epic:
            word = "epic" if first else "" if "epic" in word.casefold() else word
            entered.pop("issuetype", None)
        if not first:  # the first takes every file, the others those of the messages that they cite
            cited = {number for statement in ticket.statements() for number in statement.sources}
            files = [file.id for each in context.thread().messages if each.number in cited for file in each.files]
            entered["files"] = [file for file in files if file in shared.get("files", files)]
        own = JiraCreateState(
            hints=hints.but(tickets=[ticket], type=word, under_epic=False),
            left_out=state.left_out if first else [],
            entered=entered,
            under_new_epic=hints.under_epic and not first,
        )
        states.append(own.model_dump(mode="json"))
    return Split(states=states, under_first=hints.under_epic)
