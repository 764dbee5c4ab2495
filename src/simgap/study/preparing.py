"""A study made ready for scoring: its data read, its models run, its frames paired and its classes chosen."""

from dataclasses import dataclass, replace

from simgap.analyses.comparison import REAL
from simgap.data.classes import ClassMap
from simgap.data.dataset import Dataset
from simgap.data.pairing import Pairing
from simgap.data.scenes import Layout, lay_out
from simgap.models.model import Model
from simgap.options import Options
from simgap.scoring.regions import colour_rules
from simgap.study.loading import Loaded, check_images, judged, open_models, read_domains, run_models
from simgap.study.spec import Study
from simgap.study.tasks import Task, task_of, with_metric
from simgap.study.twins import find_pairs, with_real_labels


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


def prepare(study: Study) -> Prepared:
    loaded = read_domains(study)
    real, *sims = datasets = [one.dataset for one in loaded]
    task, options = task_of(real), with_metric(real, study.options)
    domains = [REAL, *(sim.name for sim in sims)]
    # Mistakes in the labels are reported before a model spends minutes on the images.
    task.classes(datasets[:1] if options.real_labels else datasets, study.classes, options)
    colours = dict(zip(domains, colour_rules(options.road_colours, domains), strict=True))
    for dataset in datasets if study.models else []:
        check_images(dataset, options)
    opened = open_models(study, task)
    first, *others = loaded = [run_models(one, opened, options) for one in loaded]
    pairings = [find_pairs(first.dataset, one.dataset, one.domain, options) for one in others]
    if options.real_labels:
        others = [
            replace(one, dataset=with_real_labels(first.dataset, one.dataset, pairing))
            for one, pairing in zip(others, pairings, strict=True)
        ]
    real, *sims = datasets = [judged(one) for one in (first, *others)]
    classes, notes = task.classes(datasets, study.classes, options)
    notes += [f"{data.name}: {note}" for data in datasets for note in data.notes]
    layouts = [lay_out(real, *twin) for twin in zip(sims, pairings, strict=True)]
    ran = {model.name: model for model in opened}
    return Prepared(task, options, classes, notes, ran, domains, loaded, datasets, colours, pairings, layouts)
