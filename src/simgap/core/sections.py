"""A task's own analyses, and its sections and sentences in the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from simgap.core.comparison import Comparison
from simgap.core.dataset import Dataset
from simgap.core.examples import Album
from simgap.core.findings import LabelRow
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.scenes import ALL, Layout, Pairing, scene_names
from simgap.core.scored import Scored

# A template's name, its title, and whether there is anything to show.
Section = tuple[str, str, object]


@dataclass(frozen=True)
class Run:
    """All that a comparison has read and scored. The real data set comes first."""

    datasets: Sequence[Dataset]
    # One for each simulator.
    pairings: Sequence[Pairing]
    layouts: Sequence[Layout]
    classes: ClassMap
    options: Options
    comparisons: Sequence[Comparison]
    album: Album
    # A comparison scored again with some options changed.
    rescored: Callable[[Comparison, Mapping[str, Any]], Comparison]
    # A task's analyses add their own tables here, each as a function that builds it.
    tables: dict[str, Callable[[], pl.DataFrame | pl.LazyFrame]] = field(default_factory=dict)


class Sections:
    """The defaults suit a task that adds nothing. `findings` is the saved result of `compare`."""

    # The package that holds the task's `templates` folder.
    package: str | None = None
    # Those of other tasks whose templates it uses too, where it has none of that name.
    inherited_packages: Sequence[str] = ()
    # What a behaviour measure needs, under its name in the report.
    needs: Mapping[str, tuple[str, str]] = {}
    # What one row of the data is called, and whether neighbouring ones say much the same.
    unit, consecutive = "frame", True
    # What labelled frames must also be, to count, and the field of `LabelRow` that says most.
    counted_frames, counted = "", "frames"

    def analyse(self, run: Run) -> dict[str, Any]:
        """The task's own lists of `result.json`, by name."""
        return {}

    def label_counts(
        self, dataset: Dataset, domain: str, classes: ClassMap, options: Options
    ) -> Iterable[LabelRow]:
        objects = self.object_frames(dataset, classes, options).to_numpy()
        counts = pl.Series(
            "objects", np.diff(objects.searchsorted(np.arange(len(dataset.frames) + 1, dtype=objects.dtype)))
        )
        frames = dataset.frames.select(scene_names(dataset.frames), "labelled", counts).filter("labelled")
        yield LabelRow(domain, ALL, len(frames), len(objects))
        for scene, *totals in (
            frames.group_by("scene", maintain_order=True).agg(pl.len(), pl.sum("objects")).rows()
        ):
            if scene != ALL:
                yield LabelRow(domain, scene, *totals)

    def object_frames(self, dataset: Dataset, classes: ClassMap, options: Options) -> pl.Series:
        """The index of the frame of each object that counts, in order."""
        return pl.Series(dtype=pl.UInt32)

    def objects(self, scored: Sequence[tuple[str, Scored]]) -> pl.LazyFrame:
        """The table of objects, from each domain's name and scores."""
        return pl.LazyFrame(
            schema=dict.fromkeys(("domain", "model", "scene", "sequence", "frame"), pl.String)
        )

    def metric_note(self, metric: Metric, options: Options, classes: ClassMap) -> str:
        """The rest of the sentence that names the metric."""
        return "."

    def sections(self, findings: Any) -> Mapping[str, list[Section]]:
        """Those for the page's `body`, after the checks, and those for its folded `appendix`."""
        return {"body": [("labels", "Labels", not findings.checks)]}

    def context(self) -> dict[str, Any]:
        """What the task's templates use."""
        return {}

    def caveats(self, findings: Any) -> Iterable[str]:
        """Sentences for the headline, on a fault of a model that matters whatever the verdict."""
        return ()

    def broken_models(self, findings: Any) -> Iterable[str]:
        """The models that do so badly on real data that they may be hooked up wrongly."""
        return ()

    def mismatches(self, findings: Any) -> Iterable[str]:
        """How the two sides are labelled differently. This comes before any figure, as it bears on all."""
        return ()

    def highlights(self, findings: Any) -> Iterable[str]:
        """The sentences that follow the verdict."""
        return ()

    def left_out(self, findings: Any) -> Iterable[str]:
        """For the page of evidence: what the scores take no notice of."""
        return ()

    def uncovered(self, findings: Any, simulator: str, model: str) -> Iterable[str]:
        """For the page of evidence: the kinds of real object that the simulation lacks."""
        return ()
