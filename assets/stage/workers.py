"""A few threads for the stages. Polars, hashing and the disk all release Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")

# Each holds a file or a batch in memory, and beyond this many they only wait for Python's lock.
WORKERS = min(3, 1 + (os.cpu_count() or 1))


def in_threads(work: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    """Like `map`, in order. Unlike `Executor.map`, it runs only a little ahead of its consumer."""
    with ThreadPoolExecutor(WORKERS) as pool:
        running: deque[Future[Out]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
