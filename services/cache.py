"""A small thread-safe cache for look-ups in Slack and Jira."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Keeps up to `size` values for `seconds`. Callers who want a value that is being loaded share that one load."""

    def __init__(self, seconds: float, size: int = 2000) -> None:
        self._seconds = seconds
        self._size = size
        self._entries: OrderedDict[Hashable, tuple[float, Future[T]]] = OrderedDict()  # the oldest first
        self._lock = threading.Lock()

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            now = time.monotonic()
            self._drop_old(now)
            _, value = self._entries.setdefault(key, (now + self._seconds, mine))
        if value is mine:
            try:
                mine.set_result(load())
            except BaseException as error:
                self.forget(key)
                mine.set_exception(error)
        return value.result()

    def __contains__(self, key: Hashable) -> bool:
        expires, _ = self._entries.get(key, (0.0, None))
        return expires > time.monotonic()

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def _drop_old(self, now: float) -> None:
        while self._entries and (len(self._entries) > self._size or next(iter(self._entries.values()))[0] < now):
            self._entries.popitem(last=False)
