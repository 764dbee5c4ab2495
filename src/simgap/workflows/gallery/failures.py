"""One domain's failures, on all of the compared frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from simgap.core.cases import Cases
from simgap.core.scenes import scene_names
from simgap.core.scored import Scored
from simgap.core.task import task_of

HEIGHT = pl.col("bottom") - pl.col("top")


@dataclass(frozen=True)
class DomainCases:
    name: str
    scored: Scored
    # The compared frames. Paired frames stand at equal places in both domains.
    frames: np.ndarray
    # The name of each one's scene.
    scenes: pl.Series

    @classmethod
    def alone(cls, name: str, scored: Scored) -> "DomainCases":
        frames = np.flatnonzero(scored.dataset.frames["labelled"])
        return cls(
            name, scored, frames, scene_names(scored.dataset.frames).gather(frames).cast(pl.Categorical)
        )

    @property
    def cases(self) -> Cases:
        return task_of(self.scored.dataset).pictures.cases

    @cached_property
    def places(self) -> np.ndarray:
        """For each frame of the data set, its place in `frames`, or -1."""
        places = np.full(len(self.scored.dataset.frames), -1, np.int32)
        places[self.frames] = np.arange(len(self.frames))
        return places

    @cached_property
    def scene_names(self) -> set[str]:
        return set(self.scenes.unique())

    @cached_property
    def _table(self) -> pl.LazyFrame:
        return self.cases.table(self.scored)

    def _placed(self, cases: pl.DataFrame) -> pl.DataFrame:
        places = self.places[cases["index"].to_numpy()]
        if not (compared := places >= 0).all():
            cases, places = cases.filter(compared), places[compared]
        return cases.with_columns(position=places, scene=self.scenes.gather(places))

    @cached_property
    def failures(self) -> pl.DataFrame:
        """With each one's `scene`, and its frame's place as `position`."""
        return self._placed(self._table.filter(pl.col("outcome").is_in(list(self.cases.failures))).collect())

    @cached_property
    def by_outcome(self) -> dict[str, pl.Series]:
        return {name: self.failures["outcome"] == name for name in self.cases.failures}

    def on(self, places: np.ndarray) -> pl.DataFrame:
        """All cases of the frames at these places, in the order of the places, with the same columns."""
        wanted = pl.Series(self.frames[places], dtype=pl.UInt32).implode()
        return self._placed(self._table.filter(pl.col("index").is_in(wanted)).collect()).sort(
            "position", "row"
        )
