"""For the gallery: each labelled object and each false box.

Better scores are matched first, so a higher threshold only takes predictions away. An object is therefore a
hit up to the score of the one prediction that found it, and a miss above, and nothing is matched again.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from simgap.core.cases import Cases, Row, Size, Topic
from simgap.core.comparison import Comparison
from simgap.core.dataset import CORNERS
from simgap.images.drawing import Shape
from simgap.tasks.detection.case_topics import topics
from simgap.tasks.detection.kernels import EVERY_CLASS, FALSE, HIT
from simgap.tasks.detection.matching import COUNTS, Matches
from simgap.tasks.detection.overlaps import nearest

# A detector's output under this score is mostly noise, and would swell the page.
MIN_SCORE = 0.05
# From this IoU, boxes on paired frames are of the same object.
_MIN_OVERLAP = 0.3
_MIN_PAIRS = 10
_TOO_WEAK = "under the threshold"
_OUTCOMES = pl.Enum(["hit", "miss", "false positive", "ignored", _TOO_WEAK])
_TRAITS = ("distance", "occlusion", "truncation")
_SIZE = "height in pixels"
_LABEL = pl.col("label")
_FALSE = pl.col("outcome") == "false positive"


def _outcome(name: str) -> pl.Expr:
    return pl.lit(name, _OUTCOMES)


def _link(real: pl.DataFrame, sim: pl.DataFrame, frames: int) -> np.ndarray:
    """The `position` in each of the boxes that overlap each other more than they do any other."""
    (forth, overlap), (back, _) = nearest(sim, real, frames), nearest(real, sim, frames)
    linked = np.flatnonzero(overlap >= _MIN_OVERLAP)
    linked = linked[back[forth[linked]] == linked]
    return np.array([real["position"].to_numpy()[linked], sim["position"].to_numpy()[forth[linked]]])


def _without_offset(real: pl.DataFrame, sim: pl.DataFrame, frames: int) -> pl.DataFrame:
    """The simulated boxes, moved back by how far each scene's camera is off."""
    first, second = _link(real.filter(_LABEL), sim.filter(_LABEL), frames)
    apart = (sim[second].select(CORNERS) - real[first].select(CORNERS)).with_columns(real["scene"][first])
    offsets = apart.group_by("scene").agg(
        pl.len(),
        _across=(pl.col("left") + pl.col("right")).median() / 2,
        _down=(pl.col("top") + pl.col("bottom")).median() / 2,
    )
    sim = sim.join(offsets.filter(pl.col("len") >= _MIN_PAIRS), on="scene", how="left", maintain_order="left")
    return sim.with_columns(
        pl.col("left", "right") - pl.col("_across").fill_null(0),
        pl.col("top", "bottom") - pl.col("_down").fill_null(0),
    )


class DetectionCases(Cases):
    failures: Mapping[str, str] = {"miss": "misses", "false positive": "false positives"}
    under_threshold: Mapping[str, str] = {"hit": "miss", "false positive": _TOO_WEAK}
    legend: Sequence[str] = ("hit", "miss", "false positive", "ignored")

    def table(self, scored: Matches) -> pl.LazyFrame:
        """`row` counts through the labels, and on through the predictions."""
        boxes, outcome = scored.predictions, scored.outcomes[0]
        hits, found_at = np.flatnonzero(outcome == HIT), np.full(len(scored.labels), np.nan)
        found_at[boxes["label"].gather(hits).to_numpy()] = boxes["score"].to_numpy()[hits]
        missed = COUNTS & pl.col("prediction").is_null()
        # With `gather`, Polars would build the whole table before it filters it.
        names = dict(enumerate(scored.classes))
        name = (
            pl.col("class_id").replace_strict(names, default=None, return_dtype=pl.Categorical).alias("class")
        )
        labels = (
            scored.labels.with_columns(score=pl.Series(found_at, nan_to_null=True))
            .with_row_index("row")
            .lazy()
            .filter((pl.col("class_id") >= 0) | (pl.col("class_id") == EVERY_CLASS))
            .with_columns(
                label=True,
                outcome=pl.when(missed)
                .then(_outcome("miss"))
                .when(COUNTS)
                .then(_outcome("hit"))
                .otherwise(_outcome("ignored")),
                error=missed.cast(pl.Float64),
            )
        )
        false = (
            boxes.with_columns(outcome=outcome)
            .with_row_index("row", len(scored.labels))
            .lazy()
            .filter(pl.col("class_id") >= 0, pl.col("score") >= self._lowest(scored), outcome=FALSE)
            .with_columns(
                label=False,
                track=pl.lit(None, scored.labels.schema["track"]),
                outcome=pl.when("weak").then(_outcome(_TOO_WEAK)).otherwise(_outcome("false positive")),
                # Weak false positives are many and cost little, so each counts by its score.
                error=pl.when("weak").then(0.0).otherwise(pl.col("score").clip(0, 0.999)),
            )
        )
        columns = "index", "row", "outcome", "error", *CORNERS, "score", name, "track", "label"
        return pl.concat([labels.select(columns), false.select(columns)])

    def _lowest(self, scored: Matches) -> float:
        options = scored.options
        return max(options.lowest_score(scored.metric), min(MIN_SCORE, options.score_threshold))

    def thresholds(self, scored: Matches) -> tuple[float, float, float]:
        highest = scored.predictions["score"].to_numpy().max(initial=1)
        return self._lowest(scored), scored.options.score_threshold, float(highest)

    def measure(self, case: Row) -> str:
        return f"{case['bottom'] - case['top']:.0f} px"

    def caption(self, case: Row) -> str:
        caption = f"{case['class'] or 'any class'}, {self.measure(case)}"
        if case["score"] is None:
            return caption
        # Rounded down, so that a miss never seems to reach the threshold.
        score = math.floor(100 * case["score"] + 1e-9) / 100
        name = "best score" if case["label"] else "score"
        return f"{caption}, {name} {score:.2f}" if score else f"{caption}, {name} under 0.01"

    def shapes(self, case: Row, size: Size) -> list[Shape]:
        box, score = (case["left"], case["top"], case["right"], case["bottom"]), case["score"]
        if case["outcome"] == "ignored":
            return [Shape.of_box("ignored", box)]
        if not case["label"]:
            return [Shape.of_box("false positive", box, f"{case['class']} {score:.2f}", score)]
        return [Shape.of_box("miss" if score is None else "hit", box, case["class"], score)]

    def filters(self, scored: Matches) -> list[str]:
        traits = [name for name in _TRAITS if scored.labels[name].count()]
        return ["class", _SIZE, *traits, *scored.dataset.own_columns("boxes"), *super().filters(scored)]

    def column(self, scored: Matches, cases: pl.DataFrame, name: str) -> pl.Series | None:
        if name == _SIZE:
            return (cases["bottom"] - cases["top"]).round()
        if name in cases.columns or name not in scored.labels.columns:
            return super().column(scored, cases, name)
        # A false box has no label, so what it says of itself stands in.
        both = pl.concat(
            [
                table.select(pl.selectors.by_name("index", name, require_all=False))
                for table in (scored.labels, scored.predictions)
            ],
            how="diagonal_relaxed",
        )
        return both[name].gather(cases["row"])

    def counterparts(self, real: pl.DataFrame, sim: pl.DataFrame, zoom: np.ndarray) -> np.ndarray:
        frames = max(table["index"].to_numpy().max(initial=0) for table in (real, sim)) + 1
        sim = sim.with_columns(pl.col("left", "right") * zoom[0], pl.col("top", "bottom") * zoom[1])
        real, sim = real.with_row_index("position"), sim.with_row_index("position")
        sim = _without_offset(real, sim, frames)
        found, taken = np.full(len(real), -1), np.zeros(len(sim), bool)
        # Labels find each other first. A false box on a label that is left is an object that one side skips.
        for own, other in (
            (_LABEL, _LABEL),
            (_FALSE, _LABEL),
            (_LABEL, _FALSE),
            (_FALSE, _FALSE),
            (~_LABEL, ~_LABEL),
        ):
            first, second = _link(real.filter(own, found < 0), sim.filter(other, ~taken), frames)
            found[first], taken[second] = second, True
        return found

    def topics(
        self, comparison: Comparison, findings: Any, failures: Sequence[pl.DataFrame]
    ) -> Iterable[Topic]:
        return topics(comparison, findings, failures)

    def from_result(self, rows: pl.DataFrame, findings: Any) -> pl.DataFrame:
        return rows.with_columns(
            *(pl.coalesce(f"label_{corner}", corner).alias(corner) for corner in CORNERS), label=~_FALSE
        )
