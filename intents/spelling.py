"""Puts typos right, since the embedded model takes a misspelt word for a different one."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from ticketbot.services.llm.encoder import WORD, knows

SHORTEST = 4


class Speller:
    def __init__(self, examples: Iterable[str]) -> None:
        self._text = " ".join(examples).lower()

    def corrected(self, text: str) -> str:
        """A strange word that is one slip away from a word of the examples becomes that word."""
        return WORD.sub(self._correct, text)

    def _correct(self, match: re.Match[str]) -> str:
        word = match[0].lower()
        if len(word) < SHORTEST or not word.isascii() or knows(word) or self._counts[word] > 1:
            return match[0]
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        nearest = process.extractOne(word, self._words, scorer=OSA.distance, score_cutoff=1)
        return nearest[0] if nearest else match[0]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(WORD.findall(self._text))

    @cached_property
    def _words(self) -> list[str]:
        """Commonest first, which settles a tie."""
        return [word for word, count in self._counts.most_common() if count > 2 or knows(word)]
