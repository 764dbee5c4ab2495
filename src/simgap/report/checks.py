"""The headline and the reasons beneath it, all read from the one list of checks."""

from collections.abc import Sequence
from itertools import groupby

from simgap.core.check import VERDICTS, Check, worst_verdict
from simgap.core.metric import Metric
from simgap.core.record import Judged
from simgap.core.scenes import ALL
from simgap.core.task import task_of
from simgap.errors import some

_MAX_NAMES_IN_HEADLINE, _MAX_LETTERS_IN_HEADLINE = 4, 140


def verdict(findings: Judged) -> str:
    return worst_verdict(findings.checks)


def named(checks: Sequence[Check]) -> list[tuple[str, Check]]:
    """Each with its name, after its simulator and model where there are several."""
    simulators, models = {one.simulator for one in checks}, {one.model for one in checks} - {None}
    found = []
    for check in checks:
        parts = [check.simulator if len(simulators) > 1 else None, check.model if len(models) > 1 else None]
        found.append((" · ".join(filter(None, [*parts, check.name])), check))
    return found


def telling(findings: Judged) -> list[tuple[str, Check]]:
    """Without a pooled check that is no worse than one of its parts, and so adds nothing."""
    found = []
    for _, group in groupby(named(findings.checks), lambda one: (one[1].simulator, one[1].model)):
        own = list(group)
        parts = [(name, check) for name, check in own if check.name != ALL]
        adds_nothing = parts and worst_verdict(check for _, check in parts) == worst_verdict(
            check for _, check in own
        )
        # Where no part could be tested, only the pooled check says that its own result is open.
        if {check.verdict for _, check in parts} == {"untested"}:
            adds_nothing = adds_nothing and all(check.verdict != "inconclusive" for _, check in own)
        found += parts if adds_nothing else [(name.removesuffix(f" · {ALL}"), check) for name, check in own]
    return found


def joined(names: Sequence[str], most: int = _MAX_NAMES_IN_HEADLINE) -> str:
    """As a sentence lists them.

    >>> joined(["fog", "rain"]), joined(["fog", "rain", "snow", "dusk"], 3)
    ('fog and rain', 'fog, rain and 2 more')
    """
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return _joined(names)


def _joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def _names(findings: Judged, own: Sequence[tuple[str, Check]]) -> str:
    """With its preposition. Of many, those that lie furthest out are named."""
    scenes = all(check.name == check.scene != ALL for _, check in own)
    if len(own) > _MAX_NAMES_IN_HEADLINE:
        own = sorted(own, key=lambda one: -abs(one[1].gap or 0) / (one[1].margin or 1))
    unit = task_of(findings).sections.unit
    names = [f"all {unit}s together" if name == ALL else name for name, _ in own]
    return f"{'in' if scenes else 'for'} {joined(names)}"


def _for_its_score(check: Check) -> bool:
    """Whether it has its verdict from `min_score` alone, so that nothing is wrong with its gap."""
    return check.score_verdict == check.verdict != check.gap_verdict


def waived(findings: Judged) -> str:
    """The end of a headline that passes."""
    names = list(dict.fromkeys(one.doubt for one in findings.waivers))
    return f", with {_joined(names)} waived" if names else ""


def _passed(findings: Judged) -> str:
    every, count = findings.checks, len(findings.checks)
    claim = f"The simulated result holds on the real {task_of(findings).sections.unit}s"
    if any(check.side == "optimistic" for check in every):
        claim = "The simulated result does not flatter the model"
    if any(check.basis != "as-is" for check in every):
        claim += ", like for like"
    if any(check.min_score is not None for check in every):
        claim += ", and the real score is as good as required"
    options = findings.options
    stated = "stated " if options.checks and not (options.by or options.baseline) else ""
    if len(every if options.checks else telling(findings)) > 1:
        claim += f": all {count:,} {stated}checks are equivalent"
    elif options.checks:
        claim += f": the one stated check, {every[0].name}, is equivalent"
    return f"{claim}{waived(findings)}."


def headline(findings: Judged, metric: Metric) -> str:
    """It names the checks that have the worst verdict, and then the others that did not pass."""
    checks, worst = telling(findings), verdict(findings)
    if findings.passed:
        return _passed(findings)
    pooled = len(checks) == 1 and checks[0][1].name == ALL
    if all(check.verdict == "untested" for check in findings.checks):
        where = "" if any(check.name == ALL for check in findings.checks) else f" {_names(findings, checks)}"
        return f"The simulated result is untested{where}: these inputs cannot show whether it holds."
    if all(_for_its_score(check) for _, check in checks if check.verdict == worst):
        where = "" if pooled else f" {_names(findings, [one for one in checks if one[1].verdict == worst])}"
        if worst == "different":
            return f"The real score is worse than required{where}."
        return f"The real score is not yet shown to be as good as required: it is inconclusive{where}."
    if pooled:
        if worst == "inconclusive":
            unit = task_of(findings).sections.unit
            return f"These {unit}s cannot tell whether the simulated result holds: it is inconclusive."
        check = checks[0][1]
        subject = "its error" if metric.higher_is_better is False and check.metric == metric.name else "it"
        way = "high" if (check.gap or 0) > 0 else "low"
        return f"Do not trust the simulated result: {subject} is too {way}."
    # A score that is too low is the model's fault, and says nothing against the simulation.
    too_low = [one for one in checks if one[1].verdict == "different" and _for_its_score(one[1])]
    outcomes = _outcomes(findings, [one for one in checks if one not in too_low])
    if worst == "different":
        also = f" The real score is worse than required {_names(findings, too_low)}." if too_low else ""
        return f"Do not trust the simulated result: it is {outcomes}.{also}"
    return f"The simulated result is not yet shown to hold: it is {outcomes}."


def _outcomes(findings: Judged, checks: Sequence[tuple[str, Check]]) -> str:
    """The checks that did not pass, by verdict. If that runs on, the lesser verdicts' are counted."""
    groups = {wanted: [one for one in checks if one[1].verdict == wanted] for wanted in VERDICTS[:-1]}
    first, *lesser = (wanted for wanted, own in groups.items() if own)
    parts = [f"{wanted} {_names(findings, groups[wanted])}" for wanted in (first, *lesser)]
    if sum(map(len, parts)) > _MAX_LETTERS_IN_HEADLINE:
        parts[1:] = (f"{wanted} for {len(groups[wanted]):,} more" for wanted in lesser)
    return "; ".join(parts)


def reasons(findings: Judged) -> list[str]:
    """Why checks did not pass, the worst first and each reason once."""
    names: dict[str, list[str]] = {}
    several = len({check.simulator for check in findings.checks}) > 1
    for name, check in sorted(named(findings.checks), key=lambda one: VERDICTS.index(one[1].verdict)):
        if check.reason and check.verdict != "equivalent":
            # The reason of a change names its models and its condition itself.
            is_change = check.baseline and check.verdict != "untested"
            heading = (check.simulator if several else ALL) if is_change else name
            names.setdefault(check.reason, []).append(heading)
    # A reason that names its scene or class, or that holds for all, needs no heading.
    return [
        reason if ALL in own or all(name in reason for name in own) else f"{some(own, 3)}: {reason}"
        for reason, own in names.items()
    ]


def waivers(findings: Judged) -> list[str]:
    return list(dict.fromkeys(f"Waived by --allow {one.doubt}: {one.finding}" for one in findings.waivers))
