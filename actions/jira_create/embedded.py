"""The embedded back end's draft: the thread's own sentences, chosen and arranged."""

import re
from collections.abc import Sequence
from typing import cast

from ticketbot.actions.dialogue import is_question
from ticketbot.actions.hints.spotting import spot_fields
from ticketbot.actions.jira_create.asked import Asked
from ticketbot.actions.jira_create.languages import language_of, wording
from ticketbot.actions.jira_create.schema import (
    MAX_TICKETS,
    SECTIONS,
    JiraCreateCriterion,
    JiraCreateField,
    JiraCreateHints,
    JiraCreateTicket,
    Kind,
)
from ticketbot.actions.jira_create.titles import title_from, trimmed
from ticketbot.actions.prose import Sentence, cue, sentences_in, word_count
from ticketbot.actions.sentences import classifier, in_english, worth_keeping
from ticketbot.actions.transcript import Transcript
from ticketbot.domain.markup import from_editable
from ticketbot.domain.statement import Statement

OPENING = 6  # the sentences that say what a thread is about


def compose(transcript: Transcript, asked: Asked) -> JiraCreateHints:
    own = _subject(transcript, asked)
    sentences = own + worth_keeping(transcript.thread, known=[transcript.request.author.name])
    code = transcript.short_excerpts()
    if not sentences and not code:
        return JiraCreateHints()
    language = language_of(" ".join(sentence.text for sentence in sentences[:50]))
    ticket = _ticket(sentences, asked.kind, language).but(code=code, fields=fields_in(transcript.request.text))
    if own:
        ticket = ticket.but(title=title_from([sentence.text for sentence in own[:3]]) or ticket.title)
    if not ticket.title:
        ticket = ticket.but(title=_headline(transcript, code))
    hints = JiraCreateHints(language=language, tickets=[ticket])
    return split(hints, sentences, asked) if asked.split else hints


def split(hints: JiraCreateHints, sentences: Sequence[Sentence], asked: Asked) -> JiraCreateHints:
    """A ticket for each item of the request's list or else the thread's. With no list, it stays one."""
    whole = hints.tickets[0]
    items = [each for each in sentences if each.listed and each.section != "steps"]
    items = [each for each in items if each.sources == (0,)] or items or _series(sentences)
    if len(items) < 2:
        return hints
    background = [each.statement() for each in sentences[:1] if each not in items]
    parts = [
        JiraCreateTicket(
            title=trimmed(item.text),
            kind=asked.kind or _kind([item]),
            context=[*background, item.statement()],
            fields=whole.fields,
        )
        for item in items
    ]
    room = MAX_TICKETS - asked.epic
    if not asked.epic:
        parts[0] = parts[0].but(code=whole.code)
        if len(parts) > room:  # what doesn't fit must not be lost
            parts[room - 1] = parts[room - 1].but(context=[*background, *(x.statement() for x in items[room - 1 :])])
    return hints.but(tickets=[whole] * asked.epic + parts[:room], under_epic=asked.epic)


def fields_in(text: str) -> list[JiraCreateField]:
    return [JiraCreateField(name=name, values=values) for name, values in spot_fields(text)]


def _subject(transcript: Transcript, asked: Asked) -> list[Sentence]:
    """What the request itself says the ticket is about. Next to a thread, a few stray words are not that."""
    subject = asked.subject.partition(":")[2] if asked.split and cue("split").search(asked.subject) else asked.subject
    if not in_english(transcript.request.text) or cue("about_filing").search(subject.partition(":")[0]):
        subject = re.split("[:：]", subject, maxsplit=1)[-1] if re.search("[:：]", subject) else ""
    telling = word_count(cue("filler").sub("", subject))
    if telling < (3 if transcript.thread else 2):
        return []
    return sentences_in(transcript.request.but(body=from_editable(subject)))


def _series(sentences: Sequence[Sentence]) -> list[Sentence]:
    """The items of the first "a, b and c"."""
    for sentence in sentences:
        items = re.split(r"[,;] (?:and )?| and (?=[^,]*$)", sentence.text.rpartition(": ")[2].rstrip("."))
        if len(items) > 2 or (len(items) == 2 and sentence.sources == (0,)):
            return [sentence.but(text=item) for item in items]
    return []


def _ticket(sentences: list[Sentence], kind: Kind | None, language: str) -> JiraCreateTicket:
    kind = kind or _kind(sentences)
    sections: dict[str, list[Statement]] = {name: [] for name in SECTIONS}
    placed = [
        each.but(section=each.section or (_section(each, kind) if n else "context")) for n, each in enumerate(sentences)
    ]
    for sentence in _with_context_joined(placed):
        sections[sentence.section].append(sentence.statement())
    criteria = [JiraCreateCriterion(**each.model_dump()) for each in sections.pop("criteria")]
    candidates = [each for each in sentences if each.section in ("", "actual")][:OPENING] or sentences[:OPENING]
    wanted = "problem" if kind == "bug" else "wish"
    merits = [
        0.6 * each.role(wanted) - each.role("chatter") + 0.7 * (each.author == candidates[0].author)
        for each in candidates
    ]
    title = title_from([each.topic or each.text for each in candidates], merits)
    if kind == "bug" and not criteria and sections["steps"]:
        criteria = [JiraCreateCriterion(text=wording(language)["fixed"], proposed=True)]
    return JiraCreateTicket(title=title, kind=kind, criteria=criteria).but(**sections)


def _with_context_joined(sentences: list[Sentence]) -> list[Sentence]:
    """What one message says in a row reads best as one item."""
    joined: list[Sentence] = []
    for each in sentences:
        last = joined[-1] if joined else None
        if last and last.sources == each.sources and last.section == each.section == "context" and len(last.text) < 200:
            joined[-1] = last.but(text=f"{last.text} {each.text}")
        else:
            joined.append(each)
    return joined


def _kind(sentences: Sequence[Sentence]) -> Kind:
    texts = [re.sub(r"^[\w ./]{1,20}(?:: | - )", "", each.text) for each in sentences[:OPENING]]  # less "iOS: "
    everything = " ".join(sentence.text for sentence in sentences)
    if not texts or not in_english(everything):
        return "bug" if not texts or cue("failure").search(everything) else "task"
    if len(sentences) > 1 and len(cue("large_work").findall(everything)) > 1:
        return "epic"
    weights = [1.5, 1.2, 0.4, 0.2][: len(texts) + 1]
    rows = classifier("kinds.txt").scores([" ".join(texts), *texts[:3]])
    votes = {kind: sum(w * row[kind] for w, row in zip(weights, rows, strict=True)) / sum(weights) for kind in rows[0]}
    votes["bug"] += 0.25 * any(sentence.section in ("steps", "actual") for sentence in sentences)
    votes["bug"] += 0.1 * min(2, len(cue("failure").findall(" ".join(texts))))
    votes["bug"] -= 0.4 * bool(cue("new_work").search(" ".join(texts[:2])))
    return cast(Kind, max(votes, key=lambda kind: votes[kind]))


def _section(sentence: Sentence, kind: Kind) -> str:
    text = sentence.text
    if sentence.topic or is_question(sentence) or cue("advice").search(text):
        return "context"
    if kind != "bug":
        demanded = cue("requirement").search(text) or sentence.listed or sentence.role("wish") > 0.7
        return "criteria" if demanded else "context"
    if cue("expectation").search(text):
        return "expected"
    if cue("requirement").search(text) and sentence.role("problem") < 0.5:
        return "criteria"
    if cue("environment").search(text) and word_count(text) <= 8 and not cue("failure").search(text):
        return "environment"
    return "actual" if cue("symptom").search(text) and sentence.role("problem") > 0.4 else "context"


def _headline(transcript: Transcript, code: list[str]) -> str:
    """For a thread that is nothing but a log: its error line."""
    lines = [line for reference in code for line in transcript.excerpts[reference].text.splitlines()[:200]]
    return title_from([line for line in lines if cue("failure").search(line)][-1:] or lines[:5])
