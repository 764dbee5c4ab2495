"""Confident detections that look like unlabelled objects, and the frames that show label faults."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from simgap.core.comparison import REAL, Comparison, Row
from simgap.core.examples import SCORED_NAME, Album, Example, marks
from simgap.tasks.detection.explain.audit import conspicuous, unpaired
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.explain.paired_objects import PairedObjects
from simgap.tasks.detection.kernels import FALSE, HIT, REGION
from simgap.tasks.detection.matching import DETECTED
from simgap.tasks.detection.overlaps import nearest

_LISTED, _SHOWN = 10, 2


class Suspects(Row, frozen=True):
    domain: str
    # A detection is confident from the score that three quarters of the hits reach.
    from_score: float
    count: int
    # On paired frames, how many of them the paired frame does label.
    labelled_in_twin: int | None
    # The surest: sequence, frame, class, score and place.
    surest: list[tuple[str, str, str, float, float, float, float, float]]


def suspects(
    comparison: Comparison, sides: LabelPair, paired: PairedObjects | None, album: Album
) -> Iterator[tuple[Suspects, list[Example]]]:
    for scene in comparison.scenes[:1]:
        for side, (matches, domain) in enumerate(
            ((comparison.real, REAL), (comparison.sim, comparison.simulator))
        ):
            scored, frames = matches.predictions, len(matches.dataset.frames)
            sure = scored["score"].filter(scored["outcome"] == HIT).quantile(0.25) or 0.5
            boxes = scored.filter(
                DETECTED, pl.col("score") >= sure, sides.compared(side, scored), outcome=FALSE
            )
            labels = matches.labels.filter(pl.col("role") != REGION)
            boxes = boxes.filter(nearest(labels, boxes, frames)[1] < 0.2)
            in_pair = (
                int(np.sum(nearest(paired.moved[1 - side], boxes, frames)[1] >= 0.4)) if paired else None
            )
            # One of each stretch, as a parked car would otherwise fill the list.
            stretch = pl.col("index") // min(frames // 20 + 1, 50)
            surest = boxes.sort("score", descending=True, maintain_order=True).filter(
                stretch.is_first_distinct()
            )
            listed = surest.head(_LISTED).select("sequence", "frame", "class", "score", *sides.place).rows()
            examples = []
            for index in surest["index"][:_SHOWN]:
                drawn = marks(boxes.filter(index=index), "false positive", SCORED_NAME)
                caption = f"{len(drawn)} confident and unlabelled"
                picture = album.picture(
                    matches.dataset,
                    domain,
                    index,
                    marks(labels.filter(index=index), "label") + drawn,
                    caption,
                )
                examples.append(Example(*scene.key, "unlabelled objects", [picture]))
            yield Suspects(*scene.key, domain, sure, len(boxes), in_pair, listed), examples


def unpaired_examples(sides: LabelPair, paired: PairedObjects, album: Album) -> Iterator[Example]:
    frames, domains = sides.frames, (REAL, sides.sim.name)
    alone = [sides.labels[side][unpaired(sides, paired, side)] for side in (0, 1)]
    for side in (0, 1):
        for index in conspicuous(sides, paired, side)["index"].unique(maintain_order=True)[:1]:
            at, pictures = int(np.argmax(frames[side] == index)), []
            for shown in (0, 1):
                own = int(frames[shown][at])
                extra = marks(alone[shown].filter(index=own), "false positive", pl.col("class"))
                drawn = marks(sides.labels[shown].filter("counts", index=own), "label") + extra
                caption = f"{len(extra)} labelled only here"
                pictures.append(album.picture(sides.datasets[shown], domains[shown], own, drawn, caption))
            yield Example(sides.sim.name, "", "all", "labelled on one side", pictures)
