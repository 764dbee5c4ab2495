"""The quadratic fit and the ANCOVA of Fokkinga et al."""

from dataclasses import dataclass

import numpy as np
from scipy import special


def powers(x: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(x)), x, x * x])


@dataclass(frozen=True)
class Quadratic:
    # The constant, linear and square terms.
    coefficients: np.ndarray
    r_squared: float
    residuals: np.ndarray
    # The inverse of the design's weighted cross-product.
    inverse: np.ndarray


def quadratic(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Quadratic:
    weights = np.ones(len(x)) if weights is None else weights
    design = powers(x)
    inverse = np.linalg.pinv((design.T * weights) @ design, hermitian=True)
    coefficients = inverse @ ((weights * y) @ design)
    # One step of refinement wins back the digits that the cross-product loses.
    coefficients += inverse @ ((weights * (y - design @ coefficients)) @ design)
    residuals, spread = y - design @ coefficients, weights @ (y - np.average(y, weights=weights)) ** 2
    r_squared = 1 - weights @ residuals**2 / spread if spread > 1e-20 else np.nan
    return Quadratic(coefficients, float(r_squared), residuals, inverse)


@dataclass(frozen=True)
class Ancova:
    """Whether the second sample needs a quadratic of its own. It takes the points as independent."""

    f: float
    p: float
    # The second sample's coefficients minus the first's, and the p-value of each.
    differences: np.ndarray
    term_p: np.ndarray


def ancova(first: Quadratic, second: Quadratic) -> Ancova:
    freedom = len(first.residuals) + len(second.residuals) - 6
    noise = (first.residuals @ first.residuals + second.residuals @ second.residuals) / freedom
    differences, covariance = (
        second.coefficients - first.coefficients,
        noise * (first.inverse + second.inverse),
    )
    with np.errstate(all="ignore"):  # Constant confidences have no noise, and give NaN.
        f = (
            differences @ np.linalg.pinv(covariance, hermitian=True) @ differences / 3
            if noise > 1e-20
            else np.nan
        )
        t = np.abs(differences) / np.sqrt(np.diag(covariance))
    return Ancova(float(f), float(special.fdtrc(3, freedom, f)), differences, 2 * special.stdtr(freedom, -t))
