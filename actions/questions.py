"""Asking about an existing ticket, and reading an answer that was given in words."""

from ticketbot.actions.action import Action, Context, S
from ticketbot.actions.hints.choices import named
from ticketbot.actions.jira_create.form import answers_in
from ticketbot.actions.jira_create.outcomes import question
from ticketbot.domain.card import Card, Fact, Input
from ticketbot.domain.outcome import Question
from ticketbot.domain.richtext import paragraph


def asking(asks: list[Input], *facts: Fact) -> Question:
    asked = question(Card(facts=list(facts)), asks)
    return asked.but(card=asked.card.but(body=[paragraph("I need to know:"), *asked.card.body[1:]]))


def with_answers(action: Action[S], context: Context, earlier: S | None, state: S) -> S:
    """The model doesn't know what we asked, so code reads a reply that is just an answer."""
    shown = action.decide(context, earlier) if earlier else None
    if earlier is None or not isinstance(shown, Question):
        return state
    text = context.request.text
    if answers := answers_in(text, shown.asks, []):
        # "Done" as a resolution is not also a new status.
        nothing_else = any(named(text, ask.options, lambda option: option.label) for ask in shown.asks)
        return action.edit(context, earlier if nothing_else else state, answers)
    if len(shown.asks) == 1 and (state == earlier or shown.asks[0].kind == "long_text"):
        return action.edit(context, earlier, {shown.asks[0].id: [text]})
    return state
