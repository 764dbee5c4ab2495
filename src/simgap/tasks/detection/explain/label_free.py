"""The real frame AP, estimated without real labels. It may warn; it never gives a verdict."""

from dataclasses import dataclass

import msgspec
import numpy as np

from simgap.core.comparison import REAL, Comparison, Number, Row
from simgap.stats.variance import MIN_FRAMES, Variance
from simgap.tasks.detection.explain.features import signs
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.matching import Matches
from simgap.tasks.detection.metrics import FRAME_AP

_MIN_FRAMES, _MIN_GROUPS, _MAX_GROUPS = 100, 3, 25
_MAX_TRAINING_FRAMES = 3000


class Calibration(msgspec.Struct, frozen=True):
    simulator: str
    model: str
    # Only in results of format 1.
    cannot_tell: str | None = None
    domains: list[str] = []
    second_model: str | None = None
    # The error over `held_out` scenes, sequences or stretches, each estimated from the others.
    unit: str = ""
    held_out: int = 0
    rmse: Number = None
    baseline_rmse: Number = None


class Estimate(Row, frozen=True):
    estimate: Number
    # Only in results of format 1, which also had rows for labelled scenes.
    real: Number
    sim: Number
    # The estimate is further from the simulated score than the margin and twice its own error.
    warning: bool


@dataclass(frozen=True)
class _Frames:
    signs: np.ndarray
    # NaN where a frame has no objects or no labels.
    ap: np.ndarray
    labelled: np.ndarray


def _frames(matches: Matches, second: Matches | None, sizes: np.ndarray) -> _Frames:
    labelled = matches.dataset.frames["labelled"].to_numpy()
    ap = matches.select(np.arange(len(labelled))).frame_values(FRAME_AP)
    return _Frames(signs(matches, second, sizes[:, 1]), ap, labelled)


def _groups(sides: LabelPair, own: list[_Frames]) -> tuple[str, np.ndarray]:
    """The largest units of which enough are labelled, numbered across the domains; -1 if unlabelled."""
    labelled = np.concatenate([frames.labelled for frames in own])
    for unit in ("scene", "sequence"):
        ranks = [
            data.frames[unit].rank("dense").to_numpy().astype(int) for data in sides.datasets[: len(own)]
        ]
        ids = np.concatenate([2 * rank + side for side, rank in enumerate(ranks)])
        names, numbers = np.unique(ids[labelled], return_inverse=True)
        if len(names) >= _MIN_GROUPS:
            name, numbers = f"{unit}s", numbers % _MAX_GROUPS
            break
    else:
        name, numbers = "stretches", np.arange(labelled.sum()) * 5 // labelled.sum()
    groups = np.full(len(labelled), -1)
    groups[labelled] = numbers
    return name, groups


def _predict(features: np.ndarray, ap: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's expected AP, and the chance that it has an object and so counts towards the mean."""
    from sklearn.ensemble import ExtraTreesRegressor  # Slow to import, and needed only here.

    detected, scored = features[:, 0] > 0, ~np.isnan(ap)
    expected, counts = np.zeros(len(ap)), np.ones(len(ap))
    for group in np.unique(groups):
        inside = groups == group
        known = np.flatnonzero(detected & scored & ~inside)
        known = known[:: len(known) // _MAX_TRAINING_FRAMES + 1]
        if len(known) and (inside & detected).any():
            forest = ExtraTreesRegressor(12, min_samples_leaf=3, random_state=0).fit(
                features[known], ap[known]
            )
            expected[inside & detected] = forest.predict(features[inside & detected])
        # A frame without detections is empty, or wholly missed, as often as such frames are elsewhere.
        others = ~detected & ~inside & (groups >= 0)
        counts[inside & ~detected] = (scored[others].sum() + 0.5) / (others.sum() + 1)
    return expected, counts


def _mean(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


def _beats_a_constant(errors: np.ndarray, constant: np.ndarray) -> bool:
    """In RMS error, and by a one-sided paired t-test at 5% on the absolute errors."""
    gains = np.abs(constant) - np.abs(errors)
    if len(gains) < _MIN_GROUPS or errors @ errors >= constant @ constant:
        return False
    return bool(gains.mean() > Variance(gains.var(ddof=1) / len(gains), len(gains) - 1).half_width(0.9))


def estimate(
    comparison: Comparison, second: Comparison | None, sides: LabelPair
) -> tuple[Calibration | None, list[Estimate]]:
    """Of the scenes without labels, and only if it clearly beats a constant on held-out labelled frames.

    It is calibrated on the labelled real frames, and on the simulated ones too where the real are few.
    The scenes of `sides` hold the unlabelled frames too.
    """
    labelled = comparison.real.dataset.frames["labelled"].to_numpy()
    scenes = [
        one for one in sides.layout.scenes if labelled[one.real].sum() < min(MIN_FRAMES, len(one.real) / 2)
    ]
    if not scenes:
        return None, []
    key = comparison.simulator, comparison.model
    own = [_frames(comparison.real, second.real if second else None, sides.sizes[0])]
    if np.isfinite(own[0].ap).sum() < _MIN_FRAMES:
        own.append(_frames(comparison.sim, second.sim if second else None, sides.sizes[1]))
    ap = np.concatenate([frames.ap for frames in own])
    if np.isfinite(ap).sum() < _MIN_FRAMES:
        return None, []
    unit, groups = _groups(sides, own)
    expected, counts = _predict(np.concatenate([frames.signs for frames in own]), ap, groups)

    def estimated(rows: np.ndarray) -> float:
        return float(np.average(expected[rows], weights=counts[rows]))

    held_out = [groups == group for group in np.unique(groups[np.isfinite(ap)])]
    errors = [(estimated(rows) - _mean(ap[rows]), _mean(ap[~rows]) - _mean(ap[rows])) for rows in held_out]
    if not _beats_a_constant(*np.transpose(errors)):
        return None, []
    rmse, baseline = np.sqrt(np.mean(np.square(errors), axis=0))
    domains = [
        name for name, frames in zip((REAL, sides.sim.name), own, strict=False) if frames.labelled.any()
    ]
    calibration = Calibration(
        *key, None, domains, second.model if second else None, unit, len(held_out), rmse, baseline
    )
    margin = sides.options.margin or FRAME_AP.margin
    sim_ap, rows = comparison.sim.select(np.arange(len(sides.sim.frames))).frame_values(FRAME_AP), []
    for scene in scenes:
        guess, sim = estimated(scene.real), _mean(sim_ap[scene.sim])
        rows.append(Estimate(*key, scene.name, guess, None, sim, bool(abs(guess - sim) > margin + 2 * rmse)))
    return calibration, rows
