"""Loops that run as plain Python while there is little work, and through Numba from then on.

Loading Numba takes half a second and compiling takes several, which is more than a small run's loops do.
A kernel must therefore give the same result both ways. In particular, Python's own numbers raise on a
division by zero, and NumPy's small integers do not widen.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial, wraps
from threading import Lock
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# For a shortcut that pays only in Python. Compiled kernels that import it find it false.
INTERPRETED = True
# A step takes about a microsecond, so a process interprets for about as long as Numba takes to load.
steps_left = 750_000
# A longer call shows that the input is large, and that the rest would be spent in vain.
_MAX_STEPS_A_CALL = 75_000

_functions = defaultdict[str, list[tuple[Any, dict[str, Any]]]](list)
_loading = Lock()


def plain(array: np.ndarray) -> np.ndarray:
    """The array, only to be indexed. Interpreted, it gives Python's numbers, which are far quicker."""
    return cast(np.ndarray, memoryview(cast(Any, array)))


def _itself(array: np.ndarray) -> np.ndarray:
    return array


@cache
def _compiled_module(module: str) -> dict[str, Any]:
    """A copy of the module's names, in which its kernels are compiled and call each other."""
    from numba import njit

    names = dict(
        _functions[module][0][0].__globals__, INTERPRETED=False, plain=njit(inline="always")(_itself)
    )
    for function, options in _functions[module]:
        copy = FunctionType(function.__code__, names, argdefs=function.__defaults__)
        names[function.__name__] = njit(**options)(copy)
    return names


def _steps(arguments: dict[str, Any], pairs: tuple[str, ...]) -> int:
    rows = max(len(one) for one in arguments.values() if isinstance(one, np.ndarray))
    if not pairs or rows > _MAX_STEPS_A_CALL:
        return rows
    first, second = (
        np.diff(arguments[name]) if name.endswith("starts") else np.bincount(arguments[name].clip(0))
        for name in pairs
    )
    return rows + int(first[: len(second)] @ second[: len(first)])


def compiled(function: Function, pairs: tuple[str, ...] = ()) -> Function:
    """For a module's function of positional arguments. If it is private, only kernels may call it."""
    _functions[function.__module__].append((function, {"cache": True, "nogil": True, "error_model": "numpy"}))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        global steps_left
        if steps_left > 0:
            steps = _steps(dict(zip(function.__code__.co_varnames, arguments, strict=False)), pairs)
            steps_left = steps_left - steps if steps <= _MAX_STEPS_A_CALL else 0
        if steps_left > 0:
            with np.errstate(all="ignore"):
                return function(*arguments)
        with _loading:
            kernel = _compiled_module(function.__module__)[function.__name__]
        return kernel(*arguments)

    return function if function.__name__.startswith("_") else cast(Function, call)


def pairwise(first: str, second: str) -> Callable[[Function], Function]:
    """`compiled`, for a kernel that meets each row of one table with the other's rows of the same frame.

    The two arguments that are named hold where each frame starts, as `...starts`, or else each row's frame.
    """
    return partial(compiled, pairs=(first, second))


def inlined(function: Function) -> Function:
    """For a short function that only kernels call."""
    _functions[function.__module__].append((function, {"inline": "always"}))
    return function
