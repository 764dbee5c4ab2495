"""`compare`: read, run the models, match once, and ask every question that the inputs allow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
import polars as pl

from simgap.analyses import performance
from simgap.analyses.comparison import REAL, Comparison
from simgap.analyses.examples import Album, worst_frames
from simgap.analyses.explain.explanation import explain
from simgap.analyses.explain.sides import Sides
from simgap.analyses.labels import label_counts
from simgap.analyses.ranking import rankings
from simgap.data.classes import ClassMap, choose_classes
from simgap.data.dataset import Dataset, name_frames
from simgap.data.pairing import Pairing, pair
from simgap.data.scenes import Layout, lay_out, scene_names
from simgap.errors import InputError
from simgap.options import Options
from simgap.scoring.floors import common_floor
from simgap.scoring.kernels import REGION
from simgap.scoring.matching import Matches, match
from simgap.study.findings import Findings, ModelUsed, Simulator
from simgap.study.loading import check_images, open_models, read_domains, run_models
from simgap.study.provenance import describe, library_versions
from simgap.study.spec import Study

Found = TypeVar("Found")
_NO_FRAMES = pl.Schema(
    dict.fromkeys(("domain", "model", "scene", "sequence", "frame"), pl.String()) | {"value": pl.Float64()}
)


@dataclass(frozen=True)
class Outcome:
    findings: Findings
    frames: pl.DataFrame
    # The match table is large and seldom wanted in memory, so it is built on demand.
    objects: Callable[[], pl.DataFrame]
    thumbnails: dict[str, bytes]
    input_files: frozenset[Path]


def _with_real_labels(real: Dataset, sim: Dataset, pairing: Pairing) -> Dataset:
    if pairing.pairs is None:
        raise InputError(
            f"real labels need paired frames ({pairing.reason})", "Add --paired, or drop --real-labels."
        )
    boxes = (
        real.boxes.join(pairing.pairs, left_on="index", right_on="real").with_columns(index="sim").drop("sim")
    )
    twins = pairing.pairs.filter(real.frames["labelled"].gather(pairing.pairs["real"]))["sim"]
    frames = sim.frames.with_columns(labelled=pl.col("index").is_in(twins.implode()))
    return replace(sim, frames=frames, boxes=name_frames(boxes.sort("index", maintain_order=True), frames))


def _floor(model: str, datasets: Sequence[Dataset], options: Options, notes: list[str]) -> float:
    scores = [data.predictions.filter(model=model)["score"].to_numpy() for data in datasets]
    floor, culprit = common_floor(scores, options.confidence)
    if culprit is not None:
        notes.append(
            f"The predictions of {model} on {datasets[culprit].name} were evidently cut at a score of "
            f"{floor:g}, so that floor applies to every side."
        )
    return floor


def _without_regions(comparison: Comparison) -> Iterator[performance.GapRow]:
    sides = comparison.real, comparison.sim
    regions = [len(side.labels.filter(pl.col("kind") != -1, role=REGION)) > 0 for side in sides]
    if sum(regions) == 1:
        real, sim = (
            match(side.dataset, side.model, side.classes, replace(side.options, ignore_regions=False))
            if has
            else side
            for side, has in zip(sides, regions, strict=True)
        )
        yield from performance.gaps(replace(comparison, real=real, sim=sim))


def _simulator(sim: Dataset, pairing: Pairing, layout: Layout) -> Simulator:
    reason = pairing.reason
    if layout.real_unpaired or layout.sim_unpaired:
        counts = f"{layout.real_unpaired:,} real and {layout.sim_unpaired:,} simulated frames"
        reason += f" Left out for want of a twin: {counts}."
    return Simulator(
        sim.name, pairing.pairs is not None, reason, len(layout.scenes) - 1, layout.only_real, layout.only_sim
    )


def _objects(scored: Sequence[tuple[str, Matches]]) -> pl.DataFrame:
    tables = []
    for domain, matches in scored:
        table, frames = matches.table().sort("index", maintain_order=True), matches.dataset.frames
        about = frames.select("labelled", scene_names(frames), "sequence", "frame")[table["index"]]
        names = pl.lit(domain).alias("domain"), pl.lit(matches.model).alias("model")
        tables.append(table.select(*names, *about, pl.exclude("index")).filter("labelled").drop("labelled"))
    return pl.concat(tables) if tables else _NO_FRAMES.to_frame().drop("value")


def _not_run(datasets: Sequence[Dataset]) -> dict[str, str]:
    if not datasets[0].models:
        return {"verdict": "a model: add --model, or --real-predictions and --sim-predictions"}
    bare = [data.name for data in datasets if not data.frames["labelled"].any()]
    return {"verdict": f"labels for {' and '.join(bare)}"} if bare else {}


def _classes(study: Study, datasets: Sequence[Dataset]) -> tuple[ClassMap, list[str]]:
    return choose_classes(datasets[:1] if study.options.real_labels else datasets, study.classes)


def run_study(study: Study) -> Outcome:
    options, loaded = study.options, read_domains(study)
    # Mistakes in the labels are reported before a model spends minutes on the images.
    _classes(study, [one.dataset for one in loaded])
    for one in loaded if study.models else []:
        check_images(one.dataset, options)
    detectors = open_models(study)
    loaded = [run_models(one, detectors, options) for one in loaded]
    real, *sims = (one.dataset for one in loaded)
    pairings = [pair(real, one.dataset, options.paired, one.domain.pairs) for one in loaded[1:]]
    if options.real_labels:
        sims = [_with_real_labels(real, *twin) for twin in zip(sims, pairings, strict=True)]
    datasets, domains = [real, *sims], [REAL, *(sim.name for sim in sims)]
    classes, notes = choose_classes(datasets, study.classes)
    notes += [f"{data.name}: {note}" for data in datasets for note in data.notes]
    layouts = [lay_out(real, *twin) for twin in zip(sims, pairings, strict=True)]

    ran = {
        detector.name: (detector, model) for detector, (_, model) in zip(detectors, study.models, strict=True)
    }
    models, comparisons, scored = [], [], list[tuple[str, Matches]]()
    for model in real.models:
        if model in ran:
            detector, source = ran[model]
            models.append(
                ModelUsed(
                    model,
                    model if callable(source) else str(source),
                    detector.fingerprint,
                    options.confidence,
                )
            )
        else:
            models.append(ModelUsed(model, None, None, _floor(model, datasets, options, notes)))
        matches = [
            match(data, model, classes, replace(options, confidence=models[-1].confidence))
            for data in datasets
        ]
        comparisons += [
            Comparison(matches[0], *rest) for rest in zip(matches[1:], pairings, layouts, strict=True)
        ]
        scored += zip(domains, matches, strict=True)

    def each(analysis: Callable[[Comparison], Iterable[Found]]) -> list[Found]:
        return [row for comparison in comparisons for row in analysis(comparison)]

    album = Album(options.pictures)
    sides = [Sides(real, *rest, classes, options) for rest in zip(sims, pairings, layouts, strict=True)]
    causes, explanation = explain(sides if options.explain else [], comparisons, album)
    findings = Findings(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=library_versions(bool(detectors)),
        options=options,
        classes=classes,
        inputs=[describe(*named) for named in zip(loaded, domains, strict=True)],
        models=models,
        simulators=[_simulator(*parts) for parts in zip(sims, pairings, layouts, strict=True)],
        notes=notes,
        not_run=_not_run(datasets),
        gaps=each(performance.gaps),
        gaps_without_ignore_regions=each(_without_regions),
        labels=[
            row
            for named in zip(datasets, domains, strict=True)
            for row in label_counts(*named, classes, options)
        ],
        scores=each(performance.scores),
        shapes=each(performance.shapes),
        classical_tests=each(performance.tests),
        confusion=each(performance.confusions),
        rankings=list(rankings(comparisons)),
        examples=each(partial(worst_frames, album=album)),
        causes=causes,
        explanation=explanation,
    )
    frames = pl.concat(each(performance.frame_table) or [_NO_FRAMES.to_frame()])
    return Outcome(
        # Through JSON, so that a fresh result equals one read back from its folder.
        msgspec.json.decode(
            msgspec.json.encode(findings, enc_hook=lambda number: number.item()), type=Findings
        ),
        frames.unique(["domain", "model", "sequence", "frame"], keep="first", maintain_order=True),
        partial(_objects, scored),
        album.files,
        frozenset(path for data in datasets for path in data.files),
    )
