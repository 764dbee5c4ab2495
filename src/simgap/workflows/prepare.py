"""A study made ready for scoring: its data read, its models run, its frames paired and its classes chosen."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from simgap.core.change import check_baseline
from simgap.core.comparison import REAL
from simgap.core.dataset import Dataset
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.requirements import stated_checks
from simgap.core.scenes import Layout, Pairing
from simgap.core.scored import Scored
from simgap.core.task import Task, task_of
from simgap.data.regions import colour_rules
from simgap.errors import InputError
from simgap.runtime.model import Model
from simgap.workflows.estimate.planned_labels import weighted, with_planned_labels
from simgap.workflows.lineage import Lineage, fair_layout, following, inherited, trace
from simgap.workflows.load import Loaded, check_images, judged, open_models, read_domains, run_models
from simgap.workflows.pairs import find_pairs, with_real_labels
from simgap.workflows.study import Study


@dataclass(frozen=True)
class Prepared:
    task: Task
    options: Options
    classes: ClassMap
    notes: list[str]
    # The models that were run, by name.
    ran: dict[str, Model]
    # One for each domain, the real one first: as it was read, and as it is judged.
    domains: list[str]
    loaded: list[Loaded]
    datasets: list[Dataset]
    road_colours: dict[str, str | None]
    # One for each simulator.
    pairings: list[Pairing]
    layouts: list[Layout]
    lineages: list[Lineage]

    @property
    def metric(self) -> Metric:
        return self.task.metric(self.options.metric)

    def score(self, model: str) -> list[Scored]:
        """On every domain. What a reader should know of these scores joins `notes`."""
        scoring = self.task.scoring
        with ThreadPoolExecutor(2) as pool:
            scored = list(
                pool.map(lambda data: scoring.score(data, model, self.classes, self.options), self.datasets)
            )
        self.notes.extend(note for side in scored for note in scoring.notes(side))
        return scored


def _paired(
    real: Loaded, sims: list[Loaded], lineages: list[Lineage], options: Options
) -> tuple[list[Loaded], list[Pairing]]:
    found, pairings = list[Loaded](), list[Pairing]()
    for one, at in zip(sims, (lineage.source for lineage in lineages), strict=True):
        if own := task_of(real.dataset).reading.paired(real.dataset, one.dataset, options.paired):
            if one.domain.pairs or options.real_labels:
                raise InputError(
                    f"{real.dataset.task} are paired by their own columns", "Drop --pairs and --real-labels."
                )
            one, pairing = replace(one, dataset=own[0]), own[1]
        elif at is None:
            pairing = find_pairs(real.dataset, one.dataset, one.domain, options)
        else:
            one = following(sims[at], one)
            pairing = inherited(pairings[at], sims[at].dataset, one.dataset)
        if options.real_labels:
            one = replace(one, dataset=with_real_labels(real.dataset, one.dataset, pairing))
        found.append(one)
        pairings.append(pairing)
    return found, pairings


def prepare(study: Study) -> Prepared:
    (first, *others), remarks = read_domains(study), list[str]()
    others, lineages = trace(others, remarks)
    loaded = [first, *others]
    real, *sims = datasets = [one.dataset for one in loaded]
    task = task_of(real)
    options = task.settled(study.options)
    domains = [REAL, *(sim.name for sim in sims)]
    # Mistakes in the labels are reported before a model spends minutes on the images.
    if options.real_labels:  # A labelling rule may name a simulator, which has no labels yet.
        task.scoring.classes([real], study.classes, replace(options, label_rule=()))
    else:
        task.scoring.classes(datasets, study.classes, options)
    options = task.scoring.settled(datasets, options)
    stated_checks(options, datasets)
    colours = dict(zip(domains, colour_rules(options.road_colours, domains), strict=True))
    # A task that cannot run models says so here, before images are asked for.
    for dataset in datasets if study.models and task.models else []:
        check_images(dataset, options)
    opened = open_models(study, task)
    check_baseline(options.baseline, [*real.models, *(model.name for model in opened)])
    first, *others = (run_models(one, opened, options) for one in loaded)
    first, weights = with_planned_labels(first, study)
    loaded = [first, *others]
    if weights is not None:  # Its labels may be the first to state the frames' sizes.
        options = task.scoring.settled([one.dataset for one in loaded], options)
    others, pairings = _paired(first, others, lineages, options)
    real, *sims = datasets = [judged(one) for one in (first, *others)]
    classes = task.scoring.classes(datasets, study.classes, options)
    notes = [f"{data.name}: {note}" for data in datasets for note in data.notes]
    records = [lineage.record for lineage in lineages]
    layouts = [
        weighted(fair_layout(real, *one), weights) for one in zip(sims, pairings, records, strict=True)
    ]
    ran = {model.name: model for model in opened}
    return Prepared(
        task,
        options,
        classes,
        notes + remarks,
        ran,
        domains,
        loaded,
        datasets,
        colours,
        pairings,
        layouts,
        lineages,
    )
