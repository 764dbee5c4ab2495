"""`--protocol`: the rules of the KITTI object benchmark (Geiger et al., 2012) and of nuScenes' detection task
(Caesar et al., 2020), as their devkits apply them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from simgap.core.dataset import IMAGE_CORNERS, SOLID, Dataset
from simgap.core.options import ClassMap, Options
from simgap.errors import InputError, some
from simgap.tasks.detection.kernels import COUNTED, HIT, IGNORED, REGION, SPARE
from simgap.tasks.detection.metrics import Selection

Matched = tuple[np.ndarray, np.ndarray, np.ndarray]


class Protocol:
    """simgap's own rules, which change nothing. The tables have `class_id`, and labels their `role`."""

    classes: Sequence[str] = ()
    # For the page of evidence.
    left_out: Sequence[str] = ()

    def check(self, datasets: Sequence[Dataset], options: Options) -> None:
        """Stop if the data or the other options do not allow these rules."""

    def default_classes(self, datasets: Sequence[Dataset]) -> ClassMap | None:
        """Those of the benchmark's classes that are labelled."""
        if not self.classes:
            return None
        labelled = {name for data in datasets for name in data.objects["class"].unique()}
        if labelled and labelled.isdisjoint(self.classes):
            problem = (
                f"the protocol scores {some(self.classes)}, and the labels have {some(sorted(labelled))}"
            )
            raise InputError(problem, "Map the names, as in --classes 'car=vehicle'.")
        return {name: [name] for name in self.classes if name in labelled}

    def ious(self, classes: ClassMap, options: Options) -> list[float]:
        return [options.iou] * len(classes)

    def iou_text(self, options: Options) -> str:
        return f"{options.iou}"

    def labels(self, labels: pl.DataFrame, dataset: Dataset, classes: ClassMap) -> pl.DataFrame:
        return labels

    def predictions(self, boxes: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
        return boxes

    def selection(self, whole: Selection, boxes: pl.DataFrame) -> Selection:
        """With the benchmark's way to sum up a class's AP."""
        return whole

    def matched(
        self, match: Callable[[np.ndarray], Matched], order: np.ndarray, boxes: pl.DataFrame
    ) -> Matched:
        """`match` matches these rows of `boxes`, in this order."""
        return match(order)


def _dropped(table: pl.DataFrame, rows: pl.Expr | pl.Series) -> pl.DataFrame:
    """A box of no class matches nothing, and its row stays where it was."""
    return table.with_columns(class_id=pl.when(rows).then(-1).otherwise("class_id"))


_KITTI_RECALLS = 40


@dataclass(frozen=True, kw_only=True)
class KittiSelection(Selection):
    """Its `outcomes` have the levels twice. The second time, boxes that are too low took part."""

    # For each row of the predictions.
    scores: np.ndarray

    def class_aps(self, level: int) -> np.ndarray:
        return np.array(
            [self._ap(level, at) if held else np.nan for at, held in enumerate(self.objects_by_class)]
        )

    def _ap(self, level: int, class_id: int) -> float:
        """The mean of the best precision at or past 40 recalls, each rounded to the nearest hit."""
        rows = self.class_rows(class_id)
        row, weight = self.row[rows], self.weight[rows]
        outcome, sampled = self.outcomes[level][row], self.outcomes[level + len(self.outcomes) // 2][row]
        places = np.flatnonzero((sampled == HIT) & (weight > 0))
        if not len(places):
            return 0
        recall = np.cumsum(weight[places]) / self.objects_by_class[class_id]
        steps = np.arange(_KITTI_RECALLS + 1)
        nearest = np.searchsorted((recall[:-1] + recall[1:]) / 2, steps / _KITTI_RECALLS)
        # No hit serves two recalls. So the last one serves the first recall that lies beyond it.
        chosen = np.maximum.accumulate(nearest - steps) + steps
        falling = -self.scores[row]
        # A recall stands for a threshold, which also lets in the later boxes of the same score.
        last = np.searchsorted(falling, falling[places[chosen[chosen < len(places)]]], "right") - 1
        hits, seen = (np.cumsum(weight * kept)[last] for kept in (outcome == HIT, outcome != IGNORED))
        precision = hits / np.maximum(seen, 1e-300)
        return np.maximum.accumulate(precision[::-1])[:-1].sum() / _KITTI_RECALLS


def _height(table: pl.DataFrame) -> pl.Expr:
    """In the camera's image."""
    prefix = "image_" if IMAGE_CORNERS[0] in table.columns else ""
    return pl.col(f"{prefix}bottom") - pl.col(f"{prefix}top")


@dataclass(frozen=True)
class Kitti(Protocol):
    min_height: float
    # As shares, at the upper end of KITTI's grade.
    max_occlusion: float
    max_truncation: float

    classes = ("car", "pedestrian", "cyclist")
    left_out = (
        "Objects that are too low, hidden or cut off for this KITTI difficulty, vans and sitting persons, "
        "and predictions that are too low. KITTI’s ignore regions hold only for 2D boxes.",
    )

    def check(self, datasets: Sequence[Dataset], options: Options) -> None:
        if options.iou not in (Options.iou, 0.7) or any(one.iou for one in options.checks):
            raise InputError(f"{options.protocol} sets the IoU to {self.iou_text(options)}", "State no IoU.")
        for data in datasets:
            for what, table in (("labels", data.objects), ("predictions", data.predictions)):
                if len(table) and table.select(_height(table).null_count()).item() > len(table) / 2:
                    raise InputError(
                        f"{options.protocol} goes by the height in the image, and the {what} of {data.name} "
                        "have no 2D boxes",
                        "Add them, or drop --protocol.",
                        data.path,
                    )

    def ious(self, classes: ClassMap, options: Options) -> list[float]:
        """An overlap must be above these."""
        return [np.nextafter(0.7 if "car" in members else 0.5, 1) for members in classes.values()]

    def iou_text(self, options: Options) -> str:
        return "0.7 for cars and 0.5 for others"

    def labels(self, labels: pl.DataFrame, dataset: Dataset, classes: ClassMap) -> pl.DataFrame:
        occlusion = pl.col("occlusion")
        # Where occlusion is recorded at all, an unknown one is KITTI's grade 3.
        hard = (occlusion > self.max_occlusion).fill_null(occlusion.count() > 0)
        hard |= (pl.col("truncation") > self.max_truncation).fill_null(False)
        hard |= (_height(labels) <= self.min_height).fill_null(True)
        class_id = pl.col("class_id")
        for name, neighbour in (("car", "van"), ("pedestrian", "person_sitting")):
            for at in (at for at, members in enumerate(classes.values()) if name in members):
                alike = (pl.col("class") == neighbour) & (pl.col("class_id") == -1)
                hard, class_id = hard | alike, pl.when(alike).then(at).otherwise(class_id)
        role = pl.when(hard, role=COUNTED).then(SPARE).otherwise("role")
        labels = labels.with_columns(role=role, class_id=class_id)
        # The devkit compares 3D boxes with a DontCare region's 3D box, which it does not have.
        in_3d = IMAGE_CORNERS[0] in labels.columns
        return _dropped(labels, (pl.col("role") == REGION) & pl.col("x").is_null()) if in_3d else labels

    def selection(self, whole: Selection, boxes: pl.DataFrame) -> Selection:
        return KittiSelection(**vars(whole), scores=boxes["score"].to_numpy())

    def matched(
        self, match: Callable[[np.ndarray], Matched], order: np.ndarray, boxes: pl.DataFrame
    ) -> Matched:
        """Boxes that are too low never count. But they can take a label when the recalls are chosen."""
        low = boxes.select((_height(boxes) < self.min_height).fill_null(True)).to_series().to_numpy()
        outcomes, partner, overlap = match(order[~low[order]])
        outcomes = np.vstack([outcomes, match(order)[0]])
        outcomes[:, low] = IGNORED
        return outcomes, partner, overlap


_RANGES = (
    dict.fromkeys(("car", "truck", "bus", "trailer", "construction_vehicle"), 50)
    | dict.fromkeys(("pedestrian", "motorcycle", "bicycle"), 40)
    | dict.fromkeys(("traffic_cone", "barrier"), 30)
)
_RACK = "static_object.bicycle_rack"


def _in_racks(table: pl.DataFrame, dataset: Dataset) -> pl.Series:
    """Whether each row is a bicycle or motorcycle whose centre lies in a bicycle rack."""
    racks = dataset.boxes.filter(pl.col("class") == _RACK).select("index", *SOLID)
    if racks.is_empty():
        return pl.repeat(False, len(table), eager=True)
    cycles = table.with_row_index("at").filter(pl.col("class").is_in(["bicycle", "motorcycle"]))
    middle = pl.col("y") - pl.col("size_h") / 2
    both = cycles.select("at", "index", right="x", down=middle, ahead="z").join(racks, on="index")
    right, ahead, yaw = pl.col("right") - pl.col("x"), pl.col("ahead") - pl.col("z"), pl.col("yaw")
    inside = both.filter(
        (yaw.cos() * right - yaw.sin() * ahead).abs() <= pl.col("size_l") / 2,
        (yaw.sin() * right + yaw.cos() * ahead).abs() <= pl.col("size_w") / 2,
        (pl.col("down") - middle).abs() <= pl.col("size_h") / 2,
    )
    return pl.Series(np.bincount(inside["at"].to_numpy(), minlength=len(table)) > 0)


class NuScenes(Protocol):
    classes = tuple(_RANGES)
    left_out = (
        "Boxes past nuScenes’ range for their class (30 to 50 m), objects without a LiDAR or radar point, "
        "and cycles in a rack.",
    )

    def labels(self, labels: pl.DataFrame, dataset: Dataset, classes: ClassMap) -> pl.DataFrame:
        """The reader marks objects without a point as difficult."""
        return _dropped(self.predictions(labels, dataset), pl.col("difficult"))

    def predictions(self, boxes: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
        reach = pl.col("class").replace_strict(_RANGES, default=max(_RANGES.values()))
        return _dropped(boxes, (pl.col("distance") >= reach).fill_null(False) | _in_racks(boxes, dataset))


_PROTOCOLS: Mapping[str | None, Protocol] = {
    "kitti-easy": Kitti(40, 0.1, 0.15),
    "kitti-moderate": Kitti(25, 0.5, 0.3),
    "kitti-hard": Kitti(25, 1, 0.5),
    "nuscenes": NuScenes(),
}


def of(options: Options) -> Protocol:
    """Tracking applies its own protocol before its boxes come here."""
    return _PROTOCOLS.get(options.protocol, Protocol())
