"""Which frames of two data sets are compared with which, scene by scene."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from simgap.stats.gap import Sampling

ALL = "all"


@dataclass(frozen=True)
class SceneFrames:
    """Each side's frames as rows of its data set, in time order. Paired frames stand at equal places."""

    name: str
    real: np.ndarray
    sim: np.ndarray
    sampling: Sampling | tuple[Sampling, Sampling]
    # The scenes in this one are drives, among other possible ones, and not stated conditions.
    scenes_vary: bool = False
    # Where a plan drew the real frames: how much of the recording each one stands for. Pairs share it.
    weights: np.ndarray | None = None

    @property
    def paired(self) -> bool:
        return isinstance(self.sampling, Sampling)

    def sampling_of(self, side: int) -> Sampling:
        return self.sampling if isinstance(self.sampling, Sampling) else self.sampling[side]

    def with_copies(self, real: np.ndarray, sim: np.ndarray) -> "SceneFrames":
        """Given what `frame_copies` finds in the two data sets."""
        first = replace(self.sampling_of(0), copies=real[self.real])
        if isinstance(self.sampling, Sampling):
            return replace(self, sampling=first)
        return replace(self, sampling=(first, replace(self.sampling[1], copies=sim[self.sim])))

    def only(self, real: np.ndarray, sim: np.ndarray) -> "SceneFrames":
        """Those that are true in these masks of the two data sets. A pair goes with its real frame."""
        first = np.flatnonzero(real[self.real])
        kept = replace(
            self, real=self.real[first], weights=None if self.weights is None else self.weights[first]
        )
        if isinstance(self.sampling, Sampling):
            return replace(kept, sim=self.sim[first], sampling=self.sampling.take(first))
        (of_real, of_sim), chosen = self.sampling, sim[self.sim]
        if of_real.scenes is not None and of_sim.scenes is not None:
            if np.isin(of_real.scenes[first], of_sim.scenes[chosen]).all():
                chosen &= np.isin(of_sim.scenes, of_real.scenes[first])
            else:
                # The simulated frames cannot be brought to the real mix of scenes.
                of_real, of_sim = replace(of_real, scenes=None), replace(of_sim, scenes=None)
        second = np.flatnonzero(chosen)
        return replace(kept, sim=self.sim[second], sampling=(of_real.take(first), of_sim.take(second)))


@dataclass(frozen=True)
class Layout:
    """`all` comes first. Without shared scenes it is the only one."""

    scenes: list[SceneFrames]
    only_real: list[str]
    only_sim: list[str]
    # Labelled frames of the compared scenes that have no labelled counterpart.
    real_unpaired: int = 0
    sim_unpaired: int = 0


def scene_names(frames: pl.DataFrame) -> pl.Series:
    """`all` means the pooled row, so a scene of that name gets another."""
    unnamed = ALL if (frames["scene"] == "").all() else "unnamed"
    return frames["scene"].replace({ALL: "all (scene)", "": unnamed})


@dataclass(frozen=True)
class Pairing:
    """`pairs` has the `real` and `sim` index of each pair in time order, or is None."""

    pairs: pl.DataFrame | None
    reason: str
