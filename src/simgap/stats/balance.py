"""Weights that give one sample the mix of another, for many groups of rows at once."""

from typing import NamedTuple

import numpy as np

from simgap.stats.groups import Groups

_ROWS_AT_ONCE = 2048


class Balance(NamedTuple):
    """Each has an entry for each group."""

    tilt: np.ndarray
    # How far the weights move the features' means.
    moved: np.ndarray
    # The features' weighted covariance within strata, with the ridge added.
    covariance: np.ndarray


def _moments(
    features: np.ndarray, weights: np.ndarray, strata: list[slice], shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One group's means, and Σ w x xᵀ less each stratum's Σ w x Σ w xᵀ / Σ w. The weights add up to 1."""
    sums = np.array([features[:, rows] @ weights[rows] for rows in strata])
    found = -(sums.T / shares) @ sums
    # In pieces that stay in the processor's cache.
    for at in range(strata[0].start, strata[-1].stop, _ROWS_AT_ONCE):
        rows = slice(at, min(at + _ROWS_AT_ONCE, strata[-1].stop))
        piece = features[:, rows] * np.sqrt(weights[rows])
        found += piece @ piece.T
    return sums.sum(0), found


def balance(
    features: np.ndarray,
    base: np.ndarray,
    strata: Groups,
    nesting: Groups,
    target: np.ndarray,
    ridge: np.ndarray,
) -> Balance:
    """Each group's tilt t, for which weights of `base` × exp(t · x) bring the features' means near `target`.

    `features` has a column for each row. `strata` group the rows, `nesting` groups the strata, and none is
    empty. This is Hainmueller's (2012) entropy balancing, where each stratum keeps its share s of `base`.
    Newton's method minimises Σ s log Σ base exp(t · x) - t · target + ridge / 2 |t|², whose weights are as
    even as can be. `ridge` holds back features that few rows have.
    """
    groups, shares = Groups(nesting.totals(strata.sizes).astype(int)), strata.totals(base)
    shares /= nesting.spread(nesting.totals(shares))

    def weigh(tried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = np.concatenate(
            [own @ features[:, rows] for own, rows in zip(tried, groups.slices, strict=True)]
        )
        top = groups.totals(logs, np.maximum)
        weights = base * np.exp(np.maximum(logs - groups.spread(top), -500))
        totals = np.maximum(strata.totals(weights), 1e-300)
        rest = (tried * (ridge[:, None] / 2 * tried - target)).sum(1)
        return nesting.totals(shares * np.log(totals)) + top + rest, weights * strata.spread(shares / totals)

    tilt, means, penalty = np.zeros(target.shape), np.zeros(target.shape), np.eye(len(features))
    covariance, moving = np.zeros((len(groups), *penalty.shape)), np.ones(len(groups), bool)
    loss, weights = weigh(tilt)
    for iteration in range(40):
        for group in np.flatnonzero(moving).tolist():
            own = nesting.slices[group]
            means[group], spread = _moments(features, weights, strata.slices[own], shares[own])
            covariance[group] = spread + ridge[group] * penalty
        if not iteration:
            first_means = means.copy()
        slope, step = means - target + ridge[:, None] * tilt, np.zeros(target.shape)
        step[moving] = np.linalg.solve(covariance[moving], slope[moving, :, None])[..., 0]
        moving = (slope * step).sum(1) >= 1e-9
        if not moving.any():
            break
        step[~moving] = 0
        while (worse := ((weighed := weigh(tilt - step))[0] > loss) & (np.abs(step).max(1) > 1e-9)).any():
            step[worse] /= 2
        tilt, (loss, weights) = tilt - step, weighed
    return Balance(tilt, means - first_means, covariance)
