"""The causes of a gap in words."""

from collections.abc import Iterator

from simgap.core.like_for_like import LikeForLikeRow
from simgap.core.task import metric_of
from simgap.report.wording import interval, label, number, signed
from simgap.tasks.detection.explain.audit import Audit
from simgap.tasks.detection.explain.causes import CauseRow
from simgap.tasks.detection.explain.content import COLUMN
from simgap.tasks.detection.explain.label_free import Estimate
from simgap.tasks.detection.explain.paired_objects import MIN_OFFSET
from simgap.tasks.detection.explain.words import REGIONS, condition, rule, style
from simgap.tasks.detection.findings import DetectionFindings

__all__ = ["condition", "rule", "style"]

# On paired frames, a side with this many times the other's labels follows another rule.
_MORE_LABELS = 1.1


def largest_causes(findings: DetectionFindings, simulator: str, model: str) -> list[CauseRow]:
    """Each cause that is beyond chance, where it is largest, the largest first."""
    flagged = [
        row for row in findings.causes if (row.simulator, row.model, row.flagged) == (simulator, model, True)
    ]
    largest: dict[str, CauseRow] = {}
    for row in sorted(flagged, key=lambda row: -abs(row.amount or 0)):
        largest.setdefault(row.cause, row)
    # Among many scenes one stands out by chance, so it is named only if it is clearly off the pooled figure.
    for pooled in (row for row in flagged if row.scene == "all"):
        top = largest[pooled.cause]
        if abs((top.amount or 0) - (pooled.amount or 0)) < 0.8 * ((top.high or 0) - (top.low or 0)):
            largest[pooled.cause] = pooled
    return sorted(largest.values(), key=lambda row: -abs(row.amount or 0))


def untried(findings: DetectionFindings, simulator: str, model: str) -> str:
    """What to do about the rest of a gap, if it is beyond chance and no experiment has looked into it."""
    rest = [
        row for row in largest_causes(findings, simulator, model) if row.cause not in ("labels", "content")
    ]
    if not rest or "experiments" in findings.options.with_:
        return ""
    where = "" if rest[0].scene == "all" else f" in {rest[0].scene}"
    ran = any(one.source for one in findings.models if one.name == model)
    return (
        f"Nothing was tried for the rest of the gap, which is {signed(rest[0].amount)}{where}. "
        f"To try changes to the pictures, add --with experiments{'' if ran else ' and a --model'}."
    )


def matched(row: LikeForLikeRow) -> str:
    """What the weights match, and what they do not."""
    names = ", ".join(name.removeprefix(COLUMN) for name in row.matched)
    others = (f" Not matched: {name}, as {reason}." for name, reason in row.unmatched.items())
    return (f"The weights match {names}." if names else "") + "".join(others)


def offset(audit: Audit) -> str:
    twins = audit.twins
    if twins is None or twins.offset_right is None or twins.offset_down is None:
        return ""
    right, down = twins.offset_right, twins.offset_down
    if max(abs(right), abs(down)) < MIN_OFFSET and abs((twins.scale or 1) - 1) < 0.01:
        return ""
    if max(abs(right), abs(down)) < MIN_OFFSET:
        return f"The cameras seem to differ: the simulated one has {number(twins.scale, 2)} times the scale."
    return (
        f"The camera seems offset: simulated boxes sit a median {abs(right):.0f} px "
        f"{'right' if right > 0 else 'left'} of and {abs(down):.0f} px {'below' if down > 0 else 'above'} "
        f"the real ones, at {number(twins.scale, 2)} times the scale."
    )


def sampled(findings: DetectionFindings, simulator: str) -> str:
    for found in findings.explanation.sampled:
        if found.simulator == simulator:
            return (
                f"The data is large, so this rests on one real frame in {found.real_step} and one simulated "
                f"frame in {found.sim_step}. Counts of objects are those of that sample."
            )
    return ""


def warning(found: Estimate) -> str:
    where = "" if found.scene == "all" else f" in {found.scene}"
    return (
        f"Warning: without labels, the real frame AP{where} is estimated at {number(found.estimate, 2)}, "
        f"far from the simulation’s {number(found.sim, 2)}."
    )


def _counts(audit: Audit) -> str:
    real, sim = audit.real.objects, audit.sim.objects
    if not audit.twins or not min(real, sim) or max(real, sim) < _MORE_LABELS * min(real, sim):
        return ""
    more, fewer = ("simulated", "real") if sim > real else ("real", "simulated")
    return (
        f"On the same frames, the {more} side labels {max(real, sim) / min(real, sim):.1f} times as many "
        f"objects as the {fewer} one ({real:,} real, {sim:,} simulated)."
    )


def mismatches(findings: DetectionFindings) -> Iterator[str]:
    """How each simulator's labelling differs. These are facts about the files, whatever they cost."""
    found, candidates = findings.explanation, findings.candidates
    for audit in found.audits:
        if audit.scene == "all" and audit.simulator not in candidates:
            bases = [one for one in found.bases if one.simulator == audit.simulator]
            # Where a model shows that the objects past a limit are absent, that limit is no rule.
            applied = {(limit.trait, limit.strict) for one in bases for limit in one.rule}
            limits = [limit for limit in audit.rule if not bases or (limit.trait, limit.strict) in applied]
            styles = [style(one) for one in found.styles if one.simulator == audit.simulator][:1]
            regions = REGIONS if any(one.dropped_regions for one in bases) else ""
            facts = [_counts(audit), rule(limits), *(styles or [offset(audit)]), regions]
            if text := " ".join(filter(None, facts)):
                name = f" of {audit.simulator}" if len(findings.simulators) > 1 else ""
                yield f"The labels{name} differ. {text} {sampled(findings, audit.simulator)}".strip()


_CAUSES = {
    "labels": "labels (the rules of labelling)",
    "content": "content (what the scenes contain)",
    "appearance": "appearance (how like objects look)",
    "unexplained": "unexplained",
}


def _outlook(findings: DetectionFindings, simulator: str, model: str) -> Iterator[str]:
    def own(row: LikeForLikeRow | CauseRow) -> bool:
        return (row.simulator, row.model) == (simulator, model)

    gaps = [row for row in findings.gaps if (row.simulator, row.model) == (simulator, model)]
    # A doubt about the inputs, such as missing predictions, would pass for a cause.
    if findings.options.basis == "as-is" and all(row.verdict == "untested" for row in gaps):
        return
    if sizes := [
        f"{_CAUSES[row.cause]} {signed(row.amount)}{'' if row.scene == 'all' else f' in {row.scene}'}"
        for row in largest_causes(findings, simulator, model)
    ]:
        yield f"Causes, largest first: {'; '.join(sizes)}."
    if findings.passed or not any(row.verdict in ("different", "inconclusive") for row in gaps):
        return
    for row in filter(own, findings.like_for_like):
        if row.scene == "all" and row.gap is not None and findings.options.basis == "as-is":
            figures = f"{signed(row.gap)} ({interval(row.low, row.high)})"
            lacking = f"but {row.uncovered:.0%} of the real data has nothing like it in the simulation"
            meaning = lacking if row.reason else f"which is {row.verdict}"
            metric = metric_of(findings).title
            yield f"Like for like, in the real mix of objects, the gap in {metric} is {figures}, {meaning}."
    advice = [row for row in findings.advice if (row.simulator, row.model) == (simulator, model)]
    if any(map(own, findings.causes)) and not any(row.helps for row in advice):
        yield "Nothing that simgap tried closes the gap by more than chance could."


def highlights(findings: DetectionFindings) -> Iterator[str]:
    candidates = findings.candidates
    for sim in (sim for sim in findings.simulators if sim.name not in candidates):
        for model in findings.models:
            if text := " ".join(_outlook(findings, sim.name, model.name)):
                name = label(findings, sim.name, model.name)
                yield f"{name}: {text}" if name else text
    yield from (warning(found) for found in findings.explanation.estimates if found.warning)
