"""The Fréchet distance of two paths: the shortest leash with which both can be walked from end to end."""

import math

import numpy as np
from numba import njit

_POINTS, _MAX_POINTS = 1000, 256_000
# Points are added until the step between them is at most this share of the distance. A path beside another
# then comes out too far by under 0.2%.
_MAX_STEP = 0.1


def lengths(path: np.ndarray) -> np.ndarray:
    """How far along the path each of its points lies."""
    return np.hypot(*np.diff(path, axis=0, prepend=path[:1]).T).cumsum()


def resampled(path: np.ndarray, along: np.ndarray, points: int) -> np.ndarray:
    """At even steps of its `lengths`, so that neither speed nor the rate of logging matters."""
    both = np.interp(np.linspace(0, along[-1], points), along, path[:, 0] + 1j * path[:, 1])
    return both.view(float).reshape(-1, 2)


@njit(inline="always")
def _apart(first: np.ndarray, second: np.ndarray, i: int, j: int) -> float:
    """Squared, as all distances in the two kernels are."""
    return (first[i, 0] - second[j, 0]) ** 2 + (first[i, 1] - second[j, 1]) ** 2


@njit(cache=True, nogil=True)
def _bounds(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The least and the most that the leash can be, for paths of equally many points.

    Walking in step gives a leash that is long enough, and so does always taking the shortest next one. Where
    that is taut, each walker needs at least its distance from the other's whole path. For paths that run
    side by side the two bounds mostly meet.
    """
    last, greedy = len(first) - 1, _apart(first, second, 0, 0)
    i, j, taut_i, taut_j = 0, 0, 0, 0
    while i < last or j < last:
        next_i, next_j = min(i + 1, last), min(j + 1, last)
        leash = _apart(first, second, next_i, next_j)
        if i < last and j < last:
            ahead, behind = _apart(first, second, i + 1, j), _apart(first, second, i, j + 1)
            if min(ahead, behind) < leash:
                leash, next_i, next_j = (ahead, i + 1, j) if ahead < behind else (behind, i, j + 1)
        i, j = next_i, next_j
        if leash > greedy:
            greedy, taut_i, taut_j = leash, i, j
    in_step, from_first, from_second = 0.0, np.inf, np.inf
    for at in range(last + 1):
        in_step = max(in_step, _apart(first, second, at, at))
        from_first = min(from_first, _apart(first, second, taut_i, at))
        from_second = min(from_second, _apart(first, second, at, taut_j))
    ends = max(_apart(first, second, 0, 0), _apart(first, second, last, last))
    return max(ends, from_first, from_second), min(greedy, in_step)


@njit(cache=True, nogil=True)
def _discrete(first: np.ndarray, second: np.ndarray, limit: float) -> float:
    """Eiter and Mannila's (1994) recurrence, through the cells within `limit` only."""
    count = len(second)
    # Place 0 stands for the cell before the first, from which only the first row may start.
    earlier, row = np.full(count + 1, np.inf), np.full(count + 1, np.inf)
    earlier[0], start, end = 0.0, 0, 0
    for i in range(len(first)):
        at, new_start, new_end, left = max(start, 1), 0, 0, np.inf
        while at <= count and (at <= end + 1 or left < np.inf):
            apart = _apart(first, second, i, at - 1)
            left = max(apart, min(left, earlier[at], earlier[at - 1])) if apart <= limit else np.inf
            row[at] = left
            if left < np.inf:
                new_start, new_end = new_start or at, at
            at += 1
        earlier[start : end + 1] = np.inf
        earlier, row, start, end = row, earlier, new_start, new_end
    return earlier[count]


def frechet(first: np.ndarray, second: np.ndarray) -> float:
    """The discrete distance of the resampled paths, which have a row of x and y for each point.

    >>> frechet(np.array([[0.0, 0], [9, 0]]), np.array([[0.0, 2], [3, 2], [9, 2]]))
    2.0
    """
    along = lengths(first), lengths(second)
    length, points, limit = max(along[0][-1], along[1][-1]), _POINTS, math.inf
    while True:
        one, other = resampled(first, along[0], points), resampled(second, along[1], points)
        least, most = _bounds(one, other)
        leash = most if least == most else _discrete(one, other, min(limit, most) * (1 + 1e-9))
        distance, step = math.sqrt(leash), length / (points - 1)
        if step <= _MAX_STEP * distance or points >= _MAX_POINTS or not distance:
            return distance
        points, limit = 4 * points, (distance + 2 * step) ** 2
