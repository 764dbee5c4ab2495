"""Work on two cores. NumPy, Polars and the compiled loops release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

# On fewer rows an item, threads spend more time in passing the GIL than they gain.
_MIN_ROWS = 2000


def in_threads(work: Callable[[Item], Output], items: Sequence[Item], rows: int) -> list[Output]:
    """`work` on each item. `rows` says how many frames or boxes the items have together."""
    if len(items) < 2 or rows < _MIN_ROWS * len(items):
        return [work(item) for item in items]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, items))


if TYPE_CHECKING:
    cached = cached_property
else:

    class cached(cached_property):
        """Python 3.11's `cached_property` has one lock for all instances, so threads would take turns."""

        def __get__(self, instance, owner=None):
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
