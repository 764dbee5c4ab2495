"""Map work over things that are not image files, such as frames to render or pairs to compare."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from simgap.bars import progress
from simgap.runtime.resources import GpuTest, cores
from simgap.runtime.workers import spread

Item = TypeVar("Item")
Output = TypeVar("Output")
MAX_THREADS = 16  # Each holds a frame's working memory, and beyond this they mostly wait for Python.


def map_items(
    work: Callable[[Item], Output],
    items: Sequence[Item],
    *,
    description: str | None,
    threads: bool = False,
    batch_size: int = 4,
    gpu: bool | GpuTest = False,
) -> Iterator[Output]:
    """Yield `work(item)` for each item, in order. Nothing is cached.

    With `threads`, this machine runs it on all its cores, so it must be thread-safe. A cluster's workers take
    `batch_size` items at a time, and repeat those of a worker that is lost. `gpu` is as for `spread`.
    """

    def run(some: Sequence[Item]) -> Iterator[Output]:
        count = min(cores(), MAX_THREADS) if threads else 1
        return ahead(work, some, count, 4 * count) if count > 1 else map(work, some)

    return progress(spread(run, items, size=batch_size, gpu=gpu), description, total=len(items))


def ahead(work: Callable[[Item], Output], items: Iterable[Item], threads: int, most: int) -> Iterator[Output]:
    """`map(work, items)` in threads, never more than `most` items ahead of its consumer."""
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Output]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
