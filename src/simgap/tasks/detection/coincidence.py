"""Whether two frames show the same, by their boxes: as a real and simulated pair, or as copies."""

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, Dataset
from simgap.core.reading import Agreement
from simgap.stats import repeats
from simgap.tasks.detection.similarity import overlap

_SAMPLED_FRAMES, _SAMPLED_BOXES = 400, 40
# Loose, because a clone's camera is often a few pixels off.
_OVERLAP = 0.3


def _largest(dataset: Dataset, frames: pl.Series, scaled: bool) -> pl.DataFrame:
    chosen = pl.DataFrame({"index": frames}).with_row_index("pair")
    boxes = dataset.boxes.filter(~pl.col("ignore"), pl.col("index").is_in(frames.implode()))
    boxes = boxes.select("index", *CORNERS).join(chosen, on="index")
    if scaled:
        size = dataset.frames.select("width", "height")[boxes["index"]]
        boxes = boxes.with_columns(
            pl.col("left", "right") / size["width"], pl.col("top", "bottom") / size["height"]
        )
    rank = (pl.col("bottom") - pl.col("top")).rank("ordinal", descending=True).over("pair")
    return boxes.filter(rank <= _SAMPLED_BOXES).with_row_index("box")


def agreement(real: Dataset, sim: Dataset, pairs: pl.DataFrame) -> Agreement:
    """The share of the largest boxes that have a counterpart in the paired frame, and in a far-off one."""
    pairs = pairs.gather_every(-(-len(pairs) // _SAMPLED_FRAMES))
    scaled = all((side.frames["height"] > 0).fill_null(False).all() for side in (real, sim))
    first, second = _largest(real, pairs["real"], scaled), _largest(sim, pairs["sim"], scaled)
    labels, shares = min(len(first), len(second)), []
    for shift in (0, len(pairs) // 2):
        moved = second.with_columns((pl.col("pair") + shift) % len(pairs))
        close = first.join(moved, on="pair", suffix="_sim").filter(overlap("_sim") >= _OVERLAP)
        shares.append(min(close["box"].n_unique(), close["box_sim"].n_unique()) / max(labels, 1))
    return Agreement(labels, *shares)


def box_hashes(boxes: pl.DataFrame) -> np.ndarray:
    return boxes.select(CORNERS).hash_rows().to_numpy()


def _frame_hashes(boxes: pl.DataFrame, frames: int) -> np.ndarray:
    """0 for a frame without boxes. Their order within a frame plays no part."""
    hashes = np.zeros(frames, np.uint64)
    np.add.at(hashes, boxes["index"].to_numpy(), box_hashes(boxes))
    return hashes


def _label_hashes(dataset: Dataset) -> np.ndarray:
    if _label_hashes not in dataset.memo:
        dataset.memo[_label_hashes] = _frame_hashes(
            dataset.objects_with("index", *CORNERS), len(dataset.frames)
        )
    hashes: np.ndarray = dataset.memo[_label_hashes]
    return hashes


def label_copies(dataset: Dataset) -> np.ndarray:
    """Among the frames that have labelled boxes."""
    return repeats.first_copies(keys := _label_hashes(dataset), keys != 0)


def copies(dataset: Dataset, found: pl.DataFrame) -> np.ndarray:
    """Copies have the same labelled boxes. Frames without any must have the same predictions."""
    keys = _label_hashes(dataset)
    found = found.select("index", *CORNERS).filter(pl.Series(keys == 0).gather(found["index"]))
    return repeats.first_copies(keys := keys + _frame_hashes(found, len(keys)), keys != 0)


def content(dataset: Dataset) -> np.ndarray:
    edges = dataset.boxes.select(pl.col("left") + pl.col("bottom")).to_series().to_numpy()
    return np.bincount(dataset.boxes["index"].to_numpy(), edges, len(dataset.frames)).astype(float)
