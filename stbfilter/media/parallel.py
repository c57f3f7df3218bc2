"""Reading many files at once. Decoders and kernels run without the GIL, so threads suffice."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from multiprocessing.pool import ThreadPool

from stbfilter.errors import StbfilterError

MAX_AHEAD = 16
"""How many items may be in hand, or done and waiting for one before them."""
_MAX_THREADS = 4  # with more, they only wait for each other's Python


def attempts[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result | StbfilterError]:
    """Each item's result or expected error, in order."""

    def attempt(item: Item) -> Result | StbfilterError:
        try:
            return work(item)
        except StbfilterError as error:
            return error

    # Unlike an executor, this pool does not make Ctrl-C wait for a long file.
    with ThreadPool(min(len(os.sched_getaffinity(0)), _MAX_THREADS)) as pool:
        starting = (pool.apply_async(attempt, (item,)) for item in items)
        started = deque(islice(starting, MAX_AHEAD))
        while started:
            yield started.popleft().get()
            started.extend(islice(starting, 1))
