"""Runs slow calls side by side."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")

# Threads start on demand. The cap is far above what the queue lets run, since a task may wait for another.
_pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="overlap")


def start(call: Callable[[], T]) -> Future[T]:
    return _pool.submit(copy_context().run, call)
