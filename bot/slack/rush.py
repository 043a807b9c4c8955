"""Lets work that can wait stand aside while many people are waiting for an answer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

CALM = 4  # requests in hand
LONGEST_WAIT = 10.0


class Rush:
    def __init__(self) -> None:
        self._in_hand = 0
        self._calmer = threading.Condition()

    @contextmanager
    def answering(self) -> Iterator[None]:
        with self._calmer:
            self._in_hand += 1
        try:
            yield
        finally:
            with self._calmer:
                self._in_hand -= 1
                if self._in_hand <= CALM:
                    self._calmer.notify_all()

    def stand_aside(self) -> None:
        with self._calmer:
            self._calmer.wait_for(lambda: self._in_hand <= CALM, LONGEST_WAIT)
