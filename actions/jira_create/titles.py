"""A title made of a thread's own words."""

import re
from collections.abc import Sequence

from ticketbot.actions.grounding import QUOTED
from ticketbot.actions.prose import capitalised, cue, word_count

SHORT = 80
LONGEST = 120

_ASIDE = re.compile(r" ?\([^()]* [^()]*\)| ?\(?https?://\S+")
_CLAUSE_END = re.compile(
    r"[,;:] | [-–—] |\.\.+ ?|[，；]| (?=(?:because|since|so|but|which|although|and (?:i|we|it|then))\b)", re.I
)
_PHRASE_END = re.compile(
    r" (?=(?:and|or|when|while|after|before|if|that|with|without|using|for|from|in|on|by|to)\b)", re.I
)


def title_from(sentences: Sequence[str], merits: Sequence[float] = ()) -> str:
    """The best of the sentences, trimmed. Earlier is better, and `merits` adds to each one's claim."""
    best, title = -float("inf"), ""
    for place, sentence in enumerate(sentences):
        if candidate := trimmed(sentence):
            claim = _fitness(candidate) - 0.3 * min(place, 4) + (merits[place] if merits else 0)
            best, title = max((best, title), (claim, candidate), key=lambda each: each[0])
    return title


def trimmed(sentence: str) -> str:
    text = " ".join(_ASIDE.sub("", sentence[:1000]).split())
    for _ in range(4):
        shorter = cue("title_preamble").sub("", text, count=1).lstrip(" ,:;-")
        text = shorter if word_count(shorter) >= 2 else text
    text = re.sub(r"^(\w+) (?:their|my|our) ", r"\1 ", text)
    text = cue("how_to").sub("how to ", text, count=1)
    text = cue("title_tail").sub("", _cut(text).rstrip(" .,;:!?。！？\\-"))
    return capitalised(text.replace("`", "").rstrip(" .,;:-"))


def _cut(text: str) -> str:
    """At the end of a clause or, failing that, of a phrase; never inside a quotation."""
    if len(text) <= SHORT:
        return text
    outside = QUOTED.sub(lambda quote: "x" * len(quote[0]), text)
    for boundary, limit in ((_CLAUSE_END, SHORT), (_CLAUSE_END, LONGEST), (_PHRASE_END, LONGEST - 20)):
        if ends := [
            match.start()
            for match in boundary.finditer(outside)
            if 35 <= match.start() <= limit and _stands(text[: match.start()])
        ]:
            return text[: ends[0] if boundary is _CLAUSE_END and ends[0] >= 45 else ends[-1]]
        if len(text) <= limit:
            return text
    return text[: max(outside.rfind(" ", 0, LONGEST), 0) or LONGEST] + "…"


def _stands(clause: str) -> bool:
    """Not a "when ..." or "if ..." that still waits for its main clause."""
    return not cue("unfinished").search(clause)


def _fitness(title: str) -> float:
    words = word_count(title)
    faults = [
        1.5 * (words < 3),
        0.4 * (words < 5),
        0.3 * (len(title) > SHORT + 10),
        0.4 * title.endswith("…"),
        1.0 * bool(cue("vague_title").search(title)),
        1.0 * bool(cue("rude").search(title)),
        0.3 * bool(cue("first_person").search(title)),
        0.6 * bool(re.search(r"@\w|[{}]|; ", title)),
    ]
    return -sum(faults)
