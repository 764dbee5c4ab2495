"""The quadratic fit and the ANCOVA of Fokkinga et al."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special


def powers(x: np.ndarray) -> np.ndarray:
    return np.array([np.ones(len(x)), x, x * x]).T


def _factor(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(rows, "r"))


@dataclass(frozen=True)
class Quadratic:
    # The constant, linear and square terms.
    coefficients: np.ndarray
    r_squared: float
    residuals: np.ndarray
    # The triangular factor of the weighted design beside the response: all that a fit needs of its points.
    factor: np.ndarray

    @cached_property
    def inverse(self) -> np.ndarray:
        """Of the design's weighted cross-product."""
        root = np.linalg.pinv(self.factor[:3, :3], 1e-12)
        return root @ root.T


def quadratic(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Quadratic:
    """Weighted least squares of y = a + b x + c x², by QR decomposition."""
    weights, design = np.ones(len(x)) if weights is None else weights, powers(x)
    factor = _factor((np.vstack([design.T, y]) * np.sqrt(weights)).T)
    coefficients = np.linalg.lstsq(factor[:, :3], factor[:, 3], 1e-12)[0]
    residuals, spread = y - design @ coefficients, weights @ (y - weights @ y / weights.sum()) ** 2
    r_squared = 1 - weights @ residuals**2 / spread if spread > 1e-20 else np.nan
    return Quadratic(coefficients, float(r_squared), residuals, factor)


@dataclass(frozen=True)
class Ancova:
    """Whether the second sample needs a quadratic of its own. It takes the points as independent."""

    f: float
    p: float
    # The second sample's coefficients minus the first's, and the p-value of each.
    differences: np.ndarray
    term_p: np.ndarray


def ancova(first: Quadratic, second: Quadratic) -> Ancova:
    """Chow's (1960) test: F = ((RSS together - RSS apart) / 3) / (RSS apart / (n - 6))."""
    degrees_of_freedom = len(first.residuals) + len(second.residuals) - 6
    apart = first.residuals @ first.residuals + second.residuals @ second.residuals
    together = _factor(np.vstack([first.factor, second.factor]))[3, 3] ** 2
    noise = apart / degrees_of_freedom if apart > 1e-20 else np.nan  # Constant confidences allow no test.
    f, differences = max(together - apart, 0) / 3 / noise, second.coefficients - first.coefficients
    t = np.abs(differences) / np.sqrt(noise * np.diag(first.inverse + second.inverse) + 1e-300)
    return Ancova(
        float(f),
        float(special.fdtrc(3, degrees_of_freedom, f)),
        differences,
        2 * special.stdtr(degrees_of_freedom, -t),
    )
