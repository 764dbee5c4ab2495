"""Which frames are copies of an earlier one. Each frame gets the position of its first copy."""

import numpy as np

# Values fill a grid if this share of the gaps between them are its step. Then equal values are chance.
_GRID_SHARE = 0.25
# So are they where this share of the values are round, as counts and their ratios are.
_ROUND_SHARE = 0.2
# Fewer distinct values cannot show whether they lie on a grid.
_MIN_DISTINCT = 8
# A gap is the grid's step if it is within this factor of the least, which allows for rounding.
_SAME_STEP = 1.01


def first_copies(keys: np.ndarray, telling: np.ndarray) -> np.ndarray:
    """Frames with equal `keys` are copies, but only where the key is `telling`."""
    copies, rows = np.arange(len(keys)), np.flatnonzero(telling)
    ordered = np.sort(keys[rows])
    if len(starts := np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])) < len(rows):
        rows = rows[np.argsort(keys[rows])]
        copies[rows] = np.repeat(np.minimum.reduceat(rows, starts), np.diff(starts, append=len(rows)))
    return copies


def telling_values(values: np.ndarray) -> np.ndarray:
    """Which values are too precise to come up twice by chance, unlike a zero or a step of a coarse grid."""
    known = np.isfinite(values)
    precise = known & (values != values.round(1))
    gaps = np.diff(np.unique(values[known]))
    if len(gaps) < _MIN_DISTINCT - 1 or precise.sum() < (1 - _ROUND_SHARE) * known.sum():
        return np.zeros(len(values), bool)
    return precise & (np.mean(gaps < _SAME_STEP * gaps.min()) < _GRID_SHARE)
