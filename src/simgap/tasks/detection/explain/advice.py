"""Labelling rules and mixes of content, each tried through the options that apply it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from simgap.core.advice import NEGLIGIBLE, Advice, tried
from simgap.core.comparison import Comparison, Scene
from simgap.core.like_for_like import MAX_UNCOVERED
from simgap.core.sections import Run
from simgap.stats.gap import Measure
from simgap.tasks.detection.explain import words
from simgap.tasks.detection.explain.audit import unpaired
from simgap.tasks.detection.explain.box_styles import BoxStyle
from simgap.tasks.detection.explain.causes import CauseRow
from simgap.tasks.detection.explain.label_pair import LabelPair, both_ways
from simgap.tasks.detection.explain.like_for_like import Mix, RealMix
from simgap.tasks.detection.explain.paired_objects import PairedObjects
from simgap.tasks.detection.explain.relabelling import Relabelled
from simgap.tasks.detection.explain.sample import Shortfall
from simgap.tasks.detection.label_rules import IN_PIXELS, Skip, past
from simgap.tasks.detection.overlaps import nearest

_MAX_SCENES = 3
# A shift in the mix of this many percentage points is worth stating even if its cost could be chance.
_CLEAR_SHIFT = 0.15


class _Mismatch(NamedTuple):
    """A difference in labelling, in whole sentences, and what removes it."""

    finding: str
    remedy: str
    options: dict[str, Any]


def with_rules(comparison: Comparison, rules: Sequence[str]) -> dict[str, Any]:
    """The options that add these labelling rules to the user's own."""
    return {"label_rule": list(dict.fromkeys([*comparison.real.options.label_rule, *rules]))}


def _is_min_size(skip: Skip, sides: LabelPair) -> bool:
    """Whether the familiar `--min-size` leaves out the same objects."""
    heights = np.concatenate([size[:, 1] for size in sides.sizes])
    if skip.trait not in IN_PIXELS or heights.max() > 1.04 * heights.min() or sides.options.min_size_height:
        return False
    differs = past(skip.trait, skip.value) != past("short side", skip.value)
    masks = (labels.select(differs).to_series().to_numpy() for labels in sides.labels)
    return all(
        mask[own["all"]].sum() <= len(own["all"]) / 100
        for mask, own in zip(masks, sides.objects, strict=True)
    )


def _mismatches(
    comparison: Comparison, sides: LabelPair, relabelled: Relabelled, styles: list[BoxStyle]
) -> Iterator[_Mismatch]:
    for skip, limit in relabelled.skips:
        options = (
            {"min_size": skip.value if skip.value % 1 else int(skip.value)}
            if _is_min_size(skip, sides)
            else with_rules(comparison, [str(skip)])
        )
        name = "size limit" if skip.trait in IN_PIXELS else f"limit on {skip.trait}"
        yield _Mismatch(words.rule([limit]), f"Use one {name} on both sides.", options)
    for style in styles:
        yield _Mismatch(
            words.style(style), "Use one box style on both sides.", with_rules(comparison, [style.rule])
        )
    if relabelled.dropped_regions:
        yield _Mismatch(
            words.REGIONS, "Mark ignore regions on both sides, or on neither.", {"ignore_regions": False}
        )


def _together(comparison: Comparison, found: Sequence[_Mismatch]) -> _Mismatch:
    options = {name: value for one in found for name, value in one.options.items()}
    if rules := [rule for one in found for rule in one.options.get("label_rule", ())]:
        options |= with_rules(comparison, rules)
    return _Mismatch(" ".join(one.finding for one in found), "Label both sides by one rule.", options)


def _show_the_same(comparison: Comparison, sides: LabelPair, paired: PairedObjects) -> bool:
    """Whether the real labels describe the simulated frames too.

    If objects were added or taken away, those labels would lower the simulated score for no good reason.
    """
    scored = comparison.real, comparison.sim
    for side, other in both_ways():
        rows = unpaired(sides, paired, side)
        alone = paired.moved[side].filter(np.isin(paired.moved[side]["row"].to_numpy(), rows))
        frames = len(sides.datasets[other].frames)
        across = np.sum(nearest(scored[other].scored_boxes(), alone, frames)[1] >= 0.3)
        own = scored[side].labels["prediction"].gather(rows).count()
        if own / 2 - across > len(sides.objects[side]["all"]) / 50:
            return False
    return paired.cameras["all"].is_same


def _on_all_frames(measures: tuple[Measure, Measure], shortfall: Shortfall) -> tuple[Measure, Measure]:
    """With the gap that all frames would give, where these are of a sample."""
    real, sim = shortfall.stepped(measures)
    return real, replace(sim, value=sim.value + shortfall.sim - shortfall.real)


def _tried(scene: Scene, after: tuple[Measure, Measure], shortfall: Shortfall, **what: Any) -> Advice:
    return tried(
        scene, _on_all_frames(after, shortfall), before=_on_all_frames(scene.measures, shortfall), **what
    )


def _labelling(
    comparison: Comparison,
    scene: Scene,
    found: list[_Mismatch],
    real_labels: bool,
    shortfall: Shortfall,
    run: Run,
) -> Iterator[tuple[Advice, Comparison]]:
    """Each mismatch is a fact, and is listed whatever it costs. Wider remedies are only if they do more."""
    best = 0.0
    wider = [_together(comparison, found)] if len(found) > 1 else []
    if real_labels:
        finding = (
            " ".join(one.finding for one in found)
            or "The sides draw the boxes of the same objects differently."
        )
        remedy = "Score the simulated frames against the real labels, so that both follow one rule."
        wider.append(_Mismatch(finding, remedy, {"real_labels": True}))
    for one in (*found, *wider):
        after = run.rescored(comparison, one.options)
        action = f"{one.remedy} {one.finding}"
        row = _tried(
            scene, after.scenes[0].measures, shortfall, cause="labels", action=action, options=one.options
        )
        if one in found or (row.effect or 0) >= best + NEGLIGIBLE * scene.margin:
            best = max(best, row.effect or 0)
            yield row, after


def _mix_action(mix: Mix, plural: str) -> str:
    where = "" if mix.scene.name == "all" else f" in {mix.scene.name}"
    text = f"Give the simulation the real mix of content{where}."
    for one in mix.shifts:
        text += f" Aim for {one.real_share:.0%} {words.objects(one, plural)}; it has {one.sim_share:.0%}."
    for one in sorted(mix.lacking, key=lambda one: -one.real_share)[:1]:
        text += f" It lacks {words.objects(one, plural)}, which are {one.real_share:.0%} of the real ones."
    return text


def _content(
    scene: Scene, mix: Mix, shortfall: Shortfall, rule: dict[str, Any], plural: str
) -> Iterator[Advice]:
    """`mix` is of the scene under the options of the labelling `rule`."""
    if mix.obstacle:
        return
    action = _mix_action(mix, plural)
    row = _tried(
        mix.scene,
        mix.measures,
        shortfall,
        cause="content",
        action="",
        options=rule | {"basis": "like-for-like"},
    )
    if rule:
        real, sim = _on_all_frames(scene.measures, shortfall)
        action += (
            " This was tried with one labelling rule on both sides, which by itself takes the gap from "
            f"{sim.value - real.value:+z.3f} to {row.gap_before:+z.3f}."
        )
    if mix.uncovered > MAX_UNCOVERED:
        action += " The command only previews the effect, and cannot pass until what is lacking is simulated."
    shifted = any(one.real_share - one.sim_share >= _CLEAR_SHIFT for one in mix.shifts)
    clear = scene.name == "all" and shifted
    matters = clear and (row.effect or 0) >= NEGLIGIBLE * scene.margin
    if row.helps or matters or (scene.name == "all" and mix.uncovered > MAX_UNCOVERED):
        yield structs.replace(row, action=action)


def _promising(comparison: Comparison, causes: Sequence[CauseRow], floor: float) -> list[Scene]:
    """Where the content passes the floor by half of its interval's arm. A trial must pass by all of it."""
    least = {
        row.scene: (row.amount + row.low) / 2 if row.amount > 0 else -(row.amount + row.high) / 2
        for row in causes
        if row.cause == "content" and row.amount and row.low is not None and row.high is not None
    }
    scenes = [scene for scene in comparison.stated_scenes if least.get(scene.name, 0) > floor]
    return sorted(scenes, key=lambda scene: -least[scene.name])[: 2 * _MAX_SCENES]


def advise(
    comparison: Comparison,
    sides: LabelPair,
    paired: PairedObjects | None,
    relabelled: Relabelled,
    styles: list[BoxStyle],
    causes: Sequence[CauseRow],
    shortfalls: Mapping[str, Shortfall],
    run: Run,
) -> list[Advice]:
    """The mix of content is tried under the labelling rule, so that no effect counts twice.

    It is tried in all scenes together, and in those where `causes` puts clearly more down to content.
    """
    differ = relabelled.comparison is not comparison and not sides.options.real_labels
    real_labels = bool(paired and differ and _show_the_same(comparison, sides, paired))
    found, pooled = list(_mismatches(comparison, sides, relabelled, styles)), comparison.scenes[0]
    # What is tried need not be scored in every scene.
    together = replace(comparison, layout=replace(comparison.layout, scenes=[pooled.frames]))
    trials = list(_labelling(together, pooled, found, real_labels, shortfalls["all"], run))
    rows, ruled, options = [row for row, _ in trials], comparison, {}
    if trials and (best := max(trials, key=lambda trial: trial[0].effect or 0))[0].helps:
        ruled, options = best[1], best[0].options
    elif found:
        options = _together(comparison, found).options
        ruled = trials[0][1] if len(found) == 1 else run.rescored(together, options)
    name = next(iter(sides.classes)) if len(sides.classes) == 1 else "object"
    plural, real_mix = name + ("es" if name.endswith("s") else "s"), RealMix.of(ruled, sides)

    def content(scene: Scene) -> Iterator[Advice]:
        own = scene if ruled is comparison else ruled.scene(scene.frames)
        return _content(scene, real_mix.mix(own), shortfalls[scene.name], options, plural)

    rows += (mixed := list(content(pooled)))
    # Among many scenes one stands out by chance, so it is named only if it is clearly past the pooled figure.
    floor = max((row.high or 0 for row in mixed), default=NEGLIGIBLE * pooled.margin)
    apart = [
        row
        for scene in _promising(comparison, causes, floor)
        for row in content(scene)
        if (row.low or 0) > floor
    ]
    return [*rows, *sorted(apart, key=lambda row: -(row.effect or 0))[:_MAX_SCENES]]
