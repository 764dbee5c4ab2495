"""Makes the galleries of a result."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from simgap.bars import step
from simgap.core.check import Check
from simgap.core.comparison import REAL, Comparison
from simgap.core.examples import Album
from simgap.core.gallery import Gallery, Group
from simgap.core.record import as_stored
from simgap.core.scenes import ALL
from simgap.core.scored import Scored
from simgap.core.subsets import own_options, subset
from simgap.core.task import task_of
from simgap.workflows.gallery import groups, ranking
from simgap.workflows.gallery.drawing import draw
from simgap.workflows.gallery.failures import DomainCases
from simgap.workflows.gallery.groups import Query
from simgap.workflows.gallery.sample import Ranked, sample


def _gallery(
    domains: Sequence[DomainCases],
    findings: Sequence[Query],
    settings: str,
    paired: bool,
    album: Album,
    galleries: int,
) -> Gallery:
    queries = list(groups.named_apart([groups.everything(domains), *findings, *groups.of_filters(domains)]))
    kept, members = sample(Ranked(ranking.candidates(domains, queries, paired), paired), queries, galleries)
    listed = [
        Group(
            one.filter,
            one.value,
            one.subject,
            list(one.counts or map(groups.counts, domains, one.inside)),
            cases,
            one.finding,
        )
        for one, cases in zip(queries, members, strict=True)
    ]
    real, *sim = domains
    return Gallery(
        sim[0].name if sim else None,
        real.scored.model,
        settings,
        paired,
        real.cases.thresholds(real.scored),
        *draw(domains, kept, paired, album, galleries),
        listed,
    )


def _domains(comparison: Comparison) -> list[DomainCases]:
    pooled, *scenes = comparison.frames
    names = pl.Series([one.name for one in (pooled, *scenes)], dtype=pl.Categorical)
    domains = []
    for side, (name, scored) in enumerate(((REAL, comparison.real), (comparison.simulator, comparison.sim))):
        scene_of = np.zeros(len(scored.dataset.frames), np.uint32)
        for at, scene in enumerate(scenes, 1):
            scene_of[(scene.real, scene.sim)[side]] = at
        frames = (pooled.real, pooled.sim)[side]
        domains.append(DomainCases(name, scored, frames, names.gather(scene_of[frames])))
    return domains


def _by_settings(comparison: Comparison, checks: Sequence[Check]) -> dict[str, list[tuple[int, Check]]]:
    """Its checks with their positions, by how their matching departs from the run's."""
    options, found = comparison.real.options, {"": list[tuple[int, Check]]()}
    for at, check in enumerate(checks):
        if (check.simulator, check.model) == (comparison.simulator, comparison.model):
            own = own_options(options, check)
            words = [f"at IoU {own.iou:g}"] if own.iou != options.iou else []
            if own.score_threshold != options.score_threshold:
                words.append(f"from a score of {own.score_threshold:g}")
            found.setdefault(" ".join(words), []).append((at, check))
    return found


@step("Choosing the gallery's cases")
def comparison_galleries(comparisons: Sequence[Comparison], findings: Any, album: Album) -> list[Gallery]:
    """One for each model, simulator and way of matching. `findings` is the rest of the result."""
    if task_of(findings).sections.unit != "frame":
        return []
    wanted = [
        (one, settings, checks)
        for one in comparisons
        if one.frames
        for settings, checks in _by_settings(one, findings.checks).items()
    ]
    galleries = []
    for one, settings, checks in wanted:
        # The check of all frames together, under those settings.
        whole = replace(checks[0][1], scene=ALL, class_=None, where=None) if settings else None
        domains = _domains(subset(one, whole).comparison if whole else one)
        queries = list(islice(groups.of_checks(domains, one, checks), groups.MAX_FINDINGS))
        if not settings:
            topics = domains[0].cases.topics(one, findings, [own.failures for own in domains])
            queries += islice(groups.of_topics(topics), groups.MAX_FINDINGS)
        galleries.append(_gallery(domains, queries, settings, one.frames[0].paired, album, len(wanted)))
    return galleries


def add_galleries(comparisons: Sequence[Comparison], findings: Any, album: Album) -> Callable[[], None]:
    """Gives an `Outcome.complete`. Galleries that read files are made at once, since the files may change."""

    @cache
    def complete() -> None:
        made = comparison_galleries(comparisons, findings, album)
        findings.galleries.extend(as_stored(made, list[Gallery]))

    frames = (side.dataset.frames for one in comparisons for side in (one.real, one.sim))
    if any(table["image"].count() or table["mask"].count() for table in frames):
        complete()
    return complete


def real_gallery(scored: Scored, album: Album) -> Gallery:
    """Of the labelled frames of one data set."""
    return _gallery([DomainCases.alone(REAL, scored)], (), "", False, album, 1)
