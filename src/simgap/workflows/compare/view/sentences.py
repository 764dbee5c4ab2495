"""The sentences of a comparison, which the terminal and the page share."""

from collections.abc import Iterator

from simgap.core.check import Check
from simgap.core.gaps import GapRow
from simgap.core.task import metric_of, task_of
from simgap.errors import some
from simgap.report import checks, further_data
from simgap.report.wording import interval, label, number, signed
from simgap.workflows.compare.findings import Findings
from simgap.workflows.compare.ranking import Ranking

# Below this, an interval rests on so few independent looks that its own width is in doubt.
FEW_EFFECTIVE_FRAMES = 10


def effective(row: GapRow) -> str:
    real = f"{row.real_effective_frames:,.0f} of {row.real_frames:,}"
    return f"{real} pairs" if row.paired else f"{real}; {row.sim_effective_frames:,.0f} of {row.sim_frames:,}"


def check_name(findings: Findings, name: str, check: Check) -> str:
    if check.metric == findings.options.metric:
        return name
    # A name that simgap made up has the metric already, as one word that a narrow column would break.
    title, own = task_of(findings).metric(check.metric).title, f"{check.metric} of "
    return name.replace(own, f"{title} of ") if own in name else f"{name} ({title})"


def more_data(findings: Findings, check: Check) -> str:
    """What an inconclusive check rules out, and what would decide it."""
    if check.further_data is None:
        return ""
    task = task_of(findings)
    said = (
        further_data.ruled_out(check, task.metric(check.metric)),
        further_data.needed(check, task.sections.unit, task.sections.consecutive),
    )
    return " ".join(filter(None, said))


def is_two_sided(findings: Findings) -> bool:
    return findings.options.side == "both" and not metric_of(findings).real_is_floor


def _pooled(findings: Findings, row: GapRow) -> str:
    if row.gap is None:
        return "A side has nothing to score."
    unit, title = task_of(findings).sections.unit, task_of(findings).metric(row.metric).title
    margin = "margin of ±" if is_two_sided(findings) else "one-sided margin of "
    return (
        f"{title} is {number(row.real)} on real {unit}s and {number(row.sim)} "
        f"on simulated ones: a gap of {signed(row.gap)} (95% interval {interval(row.low, row.high)}) "
        f"against a {margin}{findings.options.margin:g}."
    )


def own_gaps(findings: Findings) -> list[GapRow]:
    """Without the candidates' rows. The choice among them speaks for those."""
    candidates = findings.candidates
    return [row for row in findings.gaps if row.simulator not in candidates]


def headline(findings: Findings) -> str:
    if not findings.checks:
        return f"No verdict: that needs {findings.not_run.get('verdict', 'labelled frames on both sides')}."
    caveats = task_of(findings).sections.caveats(findings)
    return " ".join([checks.headline(findings, metric_of(findings)), *caveats])


def gaps_decide(findings: Findings) -> bool:
    """Whether a scene's plain gap has the verdict of its check. Otherwise that verdict is not shown."""
    options = findings.options
    return not options.checks and options.basis == "as-is" and options.min_score is None


def details(findings: Findings) -> Iterator[str]:
    """The pooled figures behind the headline."""
    for row in own_gaps(findings):
        if row.scene == "all" and gaps_decide(findings):
            name = label(findings, row.simulator, row.model)
            text = _pooled(findings, row)
            # A name such as mIoU keeps its small first letter.
            yield f"{name}: {text}" if name else text if text[1].isupper() else text[0].upper() + text[1:]


def ranking(findings: Findings, found: Ranking) -> str:
    within = f" of {found.within}" if len(findings.models) > 1 else ""
    if found.of == "models":
        within = "" if found.within == "all" else f" in {found.within}"
    what = f"{found.simulator} ranks the {found.of}{within}"
    if found.answer == "reversed":
        better, worse = found.reversed[0]
        return f"{what} differently: {better} clearly beats {worse} in reality, and loses in simulation."
    return {
        "same": f"{what} as reality does.",
        "same so far": f"{what} as reality does, though some are too close to be sure of.",
        "differs so far": f"{what} differently, though every swap could be chance.",
    }[found.answer]


def agreement(found: Ranking) -> str:
    """The end of a ranking's sentence, where there are enough models for these figures."""
    if found.mmrv is None:
        return ""
    return (
        f" Kendall’s τ is {number(found.kendall_tau, 2)}, Pearson’s r {number(found.pearson_r, 2)} "
        f"and the mean maximum rank violation {number(found.mmrv)}."
    )


def remarks(findings: Findings) -> Iterator[str]:
    """What a reader must know about how the figures came about."""
    candidates = findings.candidates
    for sim in (sim for sim in findings.simulators if sim.name not in candidates):
        name = f"{sim.name}: " if len(findings.simulators) > 1 else ""
        yield name + sim.pairing
        if not sim.shared_scenes and (sim.only_real or sim.only_sim):
            yield f"{name}The two sides share no scene, so “all” compares everything with everything."
        if sim.shared_scenes and sim.only_sim:
            yield f"{name}Not compared, as only the simulated side has them: {some(sim.only_sim)}."
    for row in findings.gaps_without_ignore_regions:
        if row.scene == "all" and row.simulator not in candidates:
            name = label(findings, row.simulator, row.model)
            yield (
                f"{name}{': ' if name else ''}Only one side has ignore regions. Without them the gap is "
                f"{signed(row.gap)} ({interval(row.low, row.high)}), {row.verdict}."
            )
    pooled = (row for row in findings.gaps if row.scene == "all" and row.gap is not None)
    if one_sided := sorted({name for row in pooled for name in row.classes_left_out}):
        yield f"The pooled mean leaves out classes with objects on one side only: {some(one_sided)}."
    options = findings.options
    if options.min_size and options.min_size_height:
        yield (
            f"--min-size is {options.min_size:g} px in frames that are {options.min_size_height:g} px high, "
            "and is scaled by the height of the others."
        )
    yield from findings.notes
