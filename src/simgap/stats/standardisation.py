"""Direct standardisation: a simulated sample weighted to the real one's mix, with the fit's own influence.

The rows come in groups, such as scenes or classes, and each group has a fit of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simgap.stats.balance import Balance, balance
from simgap.stats.features import Features
from simgap.stats.groups import Groups

# The fit takes at most this many rows of a group.
MAX_ROWS = 100_000
# The ridge penalty is this over the number of independent rows.
_RIDGE = 2


@dataclass(frozen=True)
class Sample:
    """One side's rows."""

    weight: np.ndarray
    groups: Groups
    # Each row's stratum, and how the strata of both sides make up the groups.
    stratum: np.ndarray
    nesting: Groups

    @cached_property
    def fitted(self) -> np.ndarray:
        """The rows that a fit uses, sorted by stratum."""
        rows = np.flatnonzero(self.weight)
        if len(rows) > MAX_ROWS:
            parts = [rows[own] for own in Groups.of(self.groups.ids[rows], len(self.groups)).slices]
            random = np.random.default_rng(0)
            rows = np.concatenate(
                [np.sort(random.choice(own, min(len(own), MAX_ROWS), False)) for own in parts]
            )
        return rows[np.argsort(self.stratum[rows], kind="stable")]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Of each stratum."""
        return np.bincount(self.stratum, values, self.nesting.sizes.sum())

    def means(self, totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The strata's `totals` over their weight."""
        return totals / np.maximum(self.totals(weights), 1e-300)


@dataclass(frozen=True)
class Adjustment:
    """What standardising does to the influence of each row on the simulated value."""

    # The value now moves with the real rows, and with only the residuals of the simulated ones.
    real: np.ndarray
    sim: np.ndarray
    # By group: what the regression says that the value would still gain if the mixes agreed exactly.
    remainder: np.ndarray
    # By group and feature: what its difference in mix is worth, by that regression.
    worth: np.ndarray


@dataclass(frozen=True)
class Standardised:
    real: Sample
    sim: Sample
    features: Features
    # Of the simulated rows. In each stratum they add up to the real rows' weight.
    weights: np.ndarray
    # Which features each group matches, and their fit.
    used: np.ndarray
    fit: Balance

    @classmethod
    def totals_only(cls, real: Sample, sim: Sample, features: Features) -> "Standardised":
        """No feature is matched."""
        shape = len(sim.groups), len(features.owners)
        fit = Balance(np.zeros(shape), np.zeros(shape), np.tile(np.eye(shape[1]), (shape[0], 1, 1)))
        return cls(real, sim, features, _scaled(sim.weight, real, sim), np.zeros(shape, bool), fit)

    def matching(self, used: np.ndarray, independent: np.ndarray) -> "Standardised":
        """With a new fit in each group that has `used` features."""
        real, sim, chosen = self.real, self.sim, used.sum(1) > 0
        if not chosen.any():
            return self
        first, second = (side.fitted[chosen[side.groups.ids[side.fitted]]] for side in (real, sim))
        held = np.bincount(real.groups.ids[first], real.weight[first], len(used))
        target = (self.features.sums(0, first, real.weight[first]) * used)[chosen] / held[chosen, None]
        base, sizes = _scaled(sim.weight, real, sim), np.bincount(sim.stratum[second])
        nesting = Groups.of(sim.nesting.ids[np.flatnonzero(sizes)], len(used)).sizes[chosen]
        own = balance(
            self.features.of(1, second, used),
            np.maximum(base[second], 1e-150),
            Groups(sizes[sizes > 0]),
            Groups(nesting),
            target,
            _RIDGE / independent[chosen],
        )
        fit = Balance(*(one.copy() for one in self.fit))
        for whole, part in zip(fit, own, strict=True):
            whole[chosen] = part
        logs = self.features.times(1, fit.tilt)
        top = Groups.of(sim.groups.ids[second], len(used)).totals(logs[second], np.maximum)
        weights = _scaled(base * np.exp(np.clip(logs - sim.groups.spread(top), -500, 1)), real, sim)
        return replace(
            self,
            weights=np.where(sim.groups.spread(chosen), weights, self.weights),
            used=np.where(chosen[:, None], used, self.used),
            fit=fit,
        )

    def without(self, dropped: np.ndarray) -> "Standardised":
        """With only the totals matched in these groups."""
        base = _scaled(self.sim.weight, self.real, self.sim)
        weights = np.where(self.sim.groups.spread(dropped), base, self.weights)
        return replace(self, weights=weights, used=self.used & ~dropped[:, None])

    @property
    def efficiency(self) -> np.ndarray:
        """By group, the share of the simulated rows' effective number that the weights leave."""
        base = _scaled(self.sim.weight, self.real, self.sim)
        return self.sim.groups.totals(base**2) / np.maximum(self.sim.groups.totals(self.weights**2), 1e-300)

    def adjustment(self, influence: np.ndarray) -> Adjustment:
        """`influence` is that of each weighted simulated row, with the weights taken as given.

        Calibrated weights act as a regression estimator (Deville and Särndal, 1992), which gives the rest.
        The error of its slopes shrinks the simulated residuals, and adds as much to the real ones.
        """
        real, sim, weights, rows = self.real, self.sim, self.weights, self.sim.fitted
        fitted = np.zeros(len(weights))
        fitted[rows] = 1
        level = sim.means(sim.totals(influence * fitted), weights * fitted)
        sums = self.features.sums(1, rows, (influence - weights * level[sim.stratum])[rows]) * self.used
        sums /= np.maximum(sim.groups.totals(weights * fitted), 1e-300)[:, None]
        slopes = np.linalg.solve(self.fit.covariance, sums[..., None])[..., 0]
        on_real, on_sim = (self.features.times(side, slopes) for side in (0, 1))
        level = sim.means(sim.totals(influence - weights * on_sim), weights)
        from_real = real.weight * (on_real + level[real.stratum])
        return Adjustment(
            from_real,
            influence - weights * (on_sim + level[sim.stratum]),
            real.groups.totals(from_real) - sim.groups.totals(influence),
            self.fit.moved * slopes * sim.groups.totals(weights)[:, None],
        )


def _scaled(weights: np.ndarray, real: Sample, sim: Sample) -> np.ndarray:
    """These weights of the simulated rows, with the real total in each stratum."""
    return weights * sim.means(real.totals(real.weight), weights)[sim.stratum]
