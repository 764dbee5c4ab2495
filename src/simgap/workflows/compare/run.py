"""`compare`: read, run the models, match once, and ask every question that the inputs allow."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from threadpoolctl import threadpool_limits

from simgap.bars import progress
from simgap.core.behaviour import BehaviourRow, behaviour_gaps
from simgap.core.comparison import Comparison, for_scenes
from simgap.core.dataset import Dataset
from simgap.core.examples import Album
from simgap.core.findings import Simulator
from simgap.core.gaps import gaps
from simgap.core.record import IN_PYTHON, ModelUsed, Outcome
from simgap.core.requirements import release, subsets
from simgap.core.scenes import Layout, Pairing
from simgap.core.scored import Scored
from simgap.core.sections import Run
from simgap.core.task import Task
from simgap.data.alignment import contact_sheet
from simgap.realism.analysis import realism
from simgap.runtime import cluster
from simgap.runtime.memory import return_free_memory
from simgap.workflows.compare import performance
from simgap.workflows.compare.advice import rescored, with_commands
from simgap.workflows.compare.calibration import calibrations
from simgap.workflows.compare.changes import changes
from simgap.workflows.compare.checks import as_checked, list_checks
from simgap.workflows.compare.choosing.candidates import candidates
from simgap.workflows.compare.choosing.choice import choose
from simgap.workflows.compare.findings import Findings
from simgap.workflows.compare.ranking import rankings
from simgap.workflows.compare.saliency import with_saliency
from simgap.workflows.gallery.choosing import add_galleries
from simgap.workflows.prepare import Prepared, prepare
from simgap.workflows.provenance import describe, library_versions
from simgap.workflows.study import Domain, Study


def _simulator(
    real: Dataset, album: Album, domain: Domain, sim: Dataset, pairing: Pairing, layout: Layout
) -> Simulator:
    sheet = None
    if album.enabled and isinstance(domain.pairs, str) and pairing.pairs is not None:
        jpeg = contact_sheet(real, sim, pairing.pairs)
        sheet = album.add(jpeg) if jpeg else None
    reason = pairing.reason
    # With a plan, most simulated frames do have a paired frame, which was not chosen for labelling.
    planned = any(scene.weights is not None for scene in layout.scenes)
    if layout.real_unpaired or (layout.sim_unpaired and not planned):
        counts = f"{layout.real_unpaired:,} real and {layout.sim_unpaired:,} simulated frames"
        reason += f" Left out, as they have no labelled paired frame: {counts}."
    return Simulator(
        sim.name,
        pairing.pairs is not None,
        reason,
        len(layout.scenes) - 1,
        layout.only_real,
        layout.only_sim,
        sheet,
    )


def _not_run(datasets: Sequence[Dataset], task: Task, behaviour: Sequence[BehaviourRow]) -> dict[str, str]:
    if not datasets[0].models:
        return {"verdict": "a model: add --model, or --real-predictions and --sim-predictions"}
    bare = [data.name for data in datasets if not data.frames["labelled"].any()]
    if bare:
        return {"verdict": f"labels for {' and '.join(bare)}{task.sections.counted_frames}"}
    measured = {row.measure for row in behaviour}
    return dict(need for measure, need in task.sections.needs.items() if measure not in measured)


def _score(
    study: Study, ready: Prepared
) -> tuple[list[ModelUsed], list[Comparison], list[tuple[str, Scored]]]:
    """Each model on every domain, once."""
    sources = {
        name: IN_PYTHON if callable(source) else str(source)
        for name, (_, source) in zip(ready.ran, study.models, strict=True)
    }
    models, comparisons, matched = [], list[Comparison](), list[tuple[str, Scored]]()
    for model in progress(ready.datasets[0].models, "Matching predictions to labels"):
        ran = ready.ran.get(model)
        if ran is None:
            ready.notes.extend(ready.task.scoring.check_files(model, ready.datasets, ready.options))
        scored = ready.score(model)
        fingerprint = ran.fingerprint if ran else None
        models.append(
            ModelUsed(model, sources.get(model), fingerprint, ready.options.lowest_score(ready.metric))
        )
        simulators = zip(scored[1:], ready.pairings, ready.layouts, strict=True)
        comparisons += [Comparison(scored[0], *rest) for rest in simulators]
        matched += zip(ready.domains, scored, strict=True)
    return models, comparisons, matched


def run_study(study: Study) -> Outcome[Findings]:
    with cluster(study.options.ray, device=study.options.device):
        return _analyse(study, prepare(study))


def _analyse(study: Study, ready: Prepared) -> Outcome[Findings]:
    models, comparisons, scored = _score(study, ready)
    options, classes, pairings, layouts = ready.options, ready.classes, ready.pairings, ready.layouts
    if options.checks or options.by:
        for comparison in progress(comparisons, "Selecting the frames of each check"):
            subsets(comparison)  # A mistake in a filter must not wait for the analyses.
    for comparison in progress(comparisons, "Computing intervals"):
        # Each scene keeps its gap. All analyses need it, and here the scenes can share two cores.
        for_scenes(lambda scene: [scene.gap], comparison.scenes)
    real, *sims = datasets = ready.datasets
    album = Album(options.pictures)
    behaviours = [with_saliency(comparison, ready, album) for comparison in comparisons]

    sections = ready.task.sections
    run = Run(datasets, pairings, layouts, classes, options, comparisons, album, rescored)
    # Their matrices are small, so BLAS's threads would only spin, on the core that other work needs.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        inputs = pool.map(describe, ready.loaded, ready.domains)  # Hashing large files takes seconds.
        own = sections.analyse(run)
    advice, like_for_like = own.pop("advice", []), own.pop("like_for_like", [])
    if "experiments" in options.with_:
        from simgap.workflows.compare.experiments.run import experiments  # OpenCV is slow to import.

        advice += experiments(ready, comparisons)
    behaviour = [row for one in progress(behaviours, "Comparing behaviour") for row in behaviour_gaps(one)]
    chosen = [
        choose(rivals, album)
        for model in models
        for rivals in candidates(
            ready.lineages, [one for one in behaviours if one.comparison.model == model.name]
        )
    ]
    ranked = list(rankings(comparisons))
    checklist = list_checks(ready, comparisons, ranked, [choice for choice, _ in chosen])
    changed, of_changes = changes(ready, comparisons, checklist.checks)
    calibrated, mixes = calibrations(ready, comparisons, checklist.checks)
    findings = Findings(
        checks=[*checklist.checks, *of_changes],
        changes=changed,
        calibrations=calibrated,
        waivers=checklist.waivers,
        gaps=as_checked([row for one in comparisons for row in gaps(one)], checklist.checks),
        like_for_like=as_checked(like_for_like, checklist.checks),
        advice=with_commands(advice, study, [model.name for model in models if not model.source]),
        versions=library_versions(bool(ready.ran)),
        options=options,
        classes=classes,
        inputs=list(inputs),
        models=models,
        simulators=[
            _simulator(real, album, *parts)
            for parts in zip([one.domain for one in ready.loaded[1:]], sims, pairings, layouts, strict=True)
        ],
        notes=ready.notes,
        not_run=_not_run(datasets, ready.task, behaviour),
        **own,
        classical_tests=[row for one in comparisons for row in performance.tests(one)],
        labels=[
            row
            for named in zip(datasets, ready.domains, strict=True)
            for row in sections.label_counts(*named, classes, options)
        ],
        rankings=ranked,
        examples=[example for one in behaviours for example in one.examples],
        task=real.task,
        behaviour=as_checked(behaviour, checklist.checks),
        choices=[choice for choice, _ in chosen],
        shares=[row for _, rows in chosen for row in rows],
        realism=realism(datasets, pairings, behaviours, behaviour, classes, options),
    )
    findings, frames = findings.as_stored(), performance.frame_table(behaviours)
    for comparison in comparisons:
        release(comparison)
    return_free_memory()
    return Outcome(
        findings,
        {
            **run.tables,
            "calibration": lambda: mixes,
            "frames": frames,
            "objects": partial(sections.objects, scored),
        },
        album.files,
        frozenset(path for data in datasets for path in data.files),
        add_galleries(comparisons, findings, album),
    )
