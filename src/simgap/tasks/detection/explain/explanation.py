"""Every analysis of why the domains differ, run for one simulator after the other."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import polars as pl

from simgap.bars import progress, step
from simgap.core.advice import Advice
from simgap.core.comparison import Comparison
from simgap.core.examples import Example
from simgap.core.like_for_like import LikeForLikeRow
from simgap.core.sections import Run
from simgap.tasks.detection.explain.advice import advise, with_rules
from simgap.tasks.detection.explain.audit import Audit, audits
from simgap.tasks.detection.explain.box_styles import BoxStyle, box_styles
from simgap.tasks.detection.explain.causes import Basis, CauseRow, causes
from simgap.tasks.detection.explain.label_free import Calibration, Estimate, estimate
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.explain.like_for_like import RealMix
from simgap.tasks.detection.explain.mix_tables import like_for_like_rows, weights, weights_table
from simgap.tasks.detection.explain.paired_objects import pair_objects
from simgap.tasks.detection.explain.patterns import Curves, Pattern, patterns
from simgap.tasks.detection.explain.relabelling import relabel
from simgap.tasks.detection.explain.rules import find_rules
from simgap.tasks.detection.explain.sample import Sampled, sample, shortfalls
from simgap.tasks.detection.explain.slices import SameFailures, Slice, same_failures, slices
from simgap.tasks.detection.explain.suspects import Suspects, suspects, unpaired_examples


class Explanation(msgspec.Struct, frozen=True):
    sampled: list[Sampled] = []
    audits: list[Audit] = []
    styles: list[BoxStyle] = []
    suspects: list[Suspects] = []
    bases: list[Basis] = []
    slices: list[Slice] = []
    same_failures: list[SameFailures] = []
    patterns: list[Pattern] = []
    curves: list[Curves] = []
    calibrations: list[Calibration] = []
    estimates: list[Estimate] = []
    examples: list[Example] = []


class Explained(NamedTuple):
    """Lists of `result.json`, under their names there."""

    like_for_like: list[LikeForLikeRow]
    causes: list[CauseRow]
    advice: list[Advice]
    explanation: Explanation


def _estimates(sides: LabelPair, models: Sequence[Comparison], found: Explanation) -> None:
    for comparison in models:
        second = next((other for other in models if other is not comparison), None)
        calibration, estimates = estimate(comparison, second, sides)
        found.calibrations.extend([calibration] if calibration else [])
        found.estimates.extend(estimates)


def _patterns(sides: LabelPair, models: Sequence[Comparison], found: Explanation) -> None:
    for comparison in progress(models, "Finding patterns in confidence"):
        fits, curves = patterns(comparison, sides)
        found.patterns.extend(fits)
        found.curves.extend(curves)


def _like_for_like(
    sides: LabelPair, models: Sequence[Comparison], whole: Sequence[Comparison], found: Explained
) -> list[pl.LazyFrame]:
    """Gives the parts of the table of weights."""
    parts = list[pl.LazyFrame]()
    for comparison, entire in zip(progress(models, "Weighting to the real mix"), whole, strict=True):
        if comparison.scenes:
            mixes = RealMix.of(comparison, sides).mixes(comparison.scenes)
            found.like_for_like.extend(like_for_like_rows(mixes, entire, shortfalls(comparison, entire)))
            parts += weights(comparison, mixes[0])
    return parts


def _from_labels(
    sides: LabelPair, models: Sequence[Comparison], whole: Sequence[Comparison], run: Run, found: Explained
) -> None:
    """`sides` and `models` may be a sample of the `whole`."""
    details = found.explanation
    with step("Auditing the labels"):
        paired = pair_objects(sides)
        # Where few objects have a counterpart, a missing one says nothing about a labelling rule.
        trusted = paired if paired and paired.reliable else None
        rules = find_rules(sides, trusted)
        details.audits.extend(audits(sides, paired, rules))
        details.examples.extend(unpaired_examples(sides, paired, run.album) if paired else [])
    for comparison, entire in zip(progress(models, "Explaining the gap"), whole, strict=True):
        if not comparison.scenes:
            continue
        short = shortfalls(comparison, entire)
        styles, styled = list(box_styles(comparison, sides, trusted) if sides.in_pixels else ()), comparison
        details.styles.extend(styles)
        if styles:
            styled = run.rescored(comparison, with_rules(comparison, [one.rule for one in styles]))
        relabelled = relabel(styled, sides, trusted, rules)
        own, bases = causes(comparison, relabelled, sides, short)
        found.causes.extend(own)
        details.bases.extend(bases)
        found.advice.extend(advise(comparison, sides, trusted, relabelled, styles, own, short, run))
        details.slices.extend(slices(relabelled.comparison, sides))
        details.same_failures.extend(same_failures(relabelled.comparison, paired))
        for listed, examples in suspects(comparison, sides, paired, run.album):
            details.suspects.append(listed)
            details.examples.extend(examples)


def explain(run: Run) -> Explained:
    real, *sims = run.datasets
    found, weighted = Explained([], [], [], Explanation()), list[pl.LazyFrame]()
    for simulator in zip(sims, run.pairings, run.layouts, strict=True):
        sides = LabelPair(real, *simulator, run.classes, run.options)
        whole = [one for one in run.comparisons if one.simulator == sides.sim.name]
        for one in whole:
            one.memo[LabelPair] = sides
        few, models, sampled = sample(sides, whole)
        found.explanation.sampled.extend([sampled] if sampled else [])
        if sides.in_pixels and sides.is_all_labelled:
            _patterns(few, models, found.explanation)
        elif sides.in_pixels and whole:
            unlabelled = sides.with_unlabelled()
            _estimates(unlabelled, whole, found.explanation)
            _patterns(*sample(unlabelled, whole)[:2], found.explanation)
        # A verdict never rests on a sample, and the rows must agree with the checks.
        gated = "like-for-like" in (run.options.basis, *(check.basis for check in run.options.checks))
        weighted += _like_for_like(sides if gated else few, whole if gated else models, whole, found)
        _from_labels(few, models, whole, run, found)
    run.tables["weights"] = partial(weights_table, weighted)
    return found
