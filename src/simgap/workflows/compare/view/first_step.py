"""The first thing to do after a comparison."""

import shlex

from simgap.core.advice import Advice
from simgap.core.record import IN_PYTHON, ModelUsed
from simgap.core.scenes import ALL
from simgap.core.task import task_of
from simgap.report import checks, conditions
from simgap.report.steps import Step
from simgap.report.wording import label, model_name, signed
from simgap.workflows.compare.findings import Findings
from simgap.workflows.compare.replay import study_file
from simgap.workflows.compare.view import choosing, evidence, sentences
from simgap.workflows.replay import flags


def _gate(findings: Findings) -> Step:
    text = "Repeat this run whenever the simulator or the model changes."
    if any(one.path is None for one in findings.inputs) or IN_PYTHON in study_file(findings):
        return Step(text)
    return Step(
        f"{text} With the study file from the evidence saved as study.toml, this command fails unless "
        "every check is still equivalent.",
        f"{evidence.replay_command(findings)} --require equivalent",
    )


def _advised(findings: Findings, row: Advice) -> Step:
    where = label(findings, row.simulator, row.model, None if row.scene == ALL else row.scene)
    moved = f"from {signed(row.gap_before)} to {signed(row.gap_after)}"
    text = f"{row.action} In simgap’s trial, the gap{f' for {where}' if where else ''} went {moved}."
    return Step(text, row.command)


def _inspect(findings: Findings, model: ModelUsed) -> Step:
    real, name = findings.inputs[0], model_name(model.name, findings.inputs)
    text = f"Check how {name} is hooked up. Look at its input, and at the sign and units of its output."
    if not real.path or model.source in (None, IN_PYTHON):
        return Step(text)
    options = {name: real.settings.get(name) for name in ("format", "variation", "images")}
    words = flags(options | {"model": model.source, "out": "simgap-inspect"})
    return Step(text, shlex.join(["simgap", "inspect", real.path, *words]))


def first_step(findings: Findings) -> Step | None:
    if not findings.checks:
        return None
    broken = set(task_of(findings).sections.broken_models(findings))
    for model in findings.models:
        if model.name in broken:
            return _inspect(findings, model)
    if findings.passed:
        return _gate(findings)
    verdict, unit = checks.verdict(findings), task_of(findings).sections.unit
    worst = [one for one in conditions.listed(findings) if one.check.verdict == verdict]
    if verdict == "untested":
        name, check = worst[0].name, worst[0].check
        return Step(f"Mend what leaves {name} untested. {check.reason or ''}".strip())
    for one in worst:
        if one.check.score_verdict == "different":
            subject = one.check.model if len(findings.models) > 1 else "the model"
            where = conditions.full_name(findings, one.check.name)
            return Step(f"Improve {subject} for {where}, as no change to the simulation makes this pass.")
    for choice in findings.choices:
        if choice.answer == "confirmed":
            return Step(choosing.answer(findings, choice))
    failing = {
        (one.simulator, one.model) for one in findings.checks if one.verdict in ("different", "inconclusive")
    }
    for row in findings.advice:
        if row.helps and (row.simulator, row.model) in failing:
            return _advised(findings, row)
    if verdict == "different":
        where = "" if worst[0].check.name == ALL else f" for {checks.joined([one.name for one in worst])}"
        return Step(
            f"Test on real {unit}s{where}. This simulation cannot stand in for them until it is improved."
        )
    name, check = worst[0].name, worst[0].check
    # The figures are those of one check, and another may need more.
    start = f", starting with {name}" if len(worst) > 1 else "" if check.name == ALL else f" for {name}"
    more = sentences.more_data(findings, check)
    scope = " For that check alone:" if more and len(findings.checks) > 1 else ""
    return Step(f"Get more real data{start}.{scope} {more}".strip())
