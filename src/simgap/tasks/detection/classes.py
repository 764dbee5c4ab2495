"""Which classes get scored, and whether the names in labels and predictions line up."""

import difflib
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from simgap.core.dataset import CORNERS, Dataset
from simgap.core.options import ClassMap
from simgap.errors import InputError, some
from simgap.tasks.detection.similarity import overlap

# Used only to propose a mapping, never to apply one.
_SYNONYMS = {
    "vehicle": {"vehicle", "vehicles", "car", "cars", "van", "truck", "bus", "suv", "pickup", "lorry"},
    "person": {"person", "people", "pedestrian", "person_sitting", "walker"},
    "bicycle": {"bicycle", "bike", "cyclist"},
    "motorcycle": {"motorcycle", "motorbike", "motobike", "motor"},
    "traffic light": {"traffic light", "traffic_light", "trafficlight"},
}
_COMMON_NAMES = set[str]().union(*_SYNONYMS.values())
# A class that one side lacks and that holds less of the other's objects is taken as rare, not as renamed.
_RARE = 0.05
# From this many predictions, none in a scored class is taken as a naming fault and not as a bad model.
_MANY = 20
_SAMPLED_LABELS = 200

# The boxes of each class, for each data set or for each model on it.
_Counts = dict[str, Counter[str]]


def _counts(boxes: pl.DataFrame) -> Counter[str]:
    return Counter(dict(boxes["class"].value_counts().iter_rows()))


def _general(name: str) -> str:
    return next((general for general, names in _SYNONYMS.items() if name in names), name)


def _proposing(problem: str, classes: ClassMap) -> InputError:
    texts = (
        name if members == [name] else f"{name}={','.join(members)}" for name, members in classes.items()
    )
    proposal = " ".join(f"--classes {shlex.quote(text)}" for text in texts)
    return InputError(
        f"the class names do not line up: {problem}", f"If it says what you mean, use: {proposal}"
    )


def _mismatch(
    problem: str, labelled: Collection[Counter[str]], predicted: Iterable[Counter[str]]
) -> InputError:
    sides = [side for side in (*labelled, *predicted) if side]
    every = sum(sides, Counter[str]())
    shared = set.intersection(*({_general(name) for name in side} for side in sides))
    commonest = sum(labelled, Counter[str]()).most_common()
    generals = list(dict.fromkeys(_general(name) for name, _ in commonest if _general(name) in shared))[:8]
    groups = {one: [name for name, _ in every.most_common() if _general(name) == one] for one in generals}
    if len(groups.get("vehicle", [])) > 1:  # The names that most detectors use, as one may be yet to run.
        groups["vehicle"] = list(dict.fromkeys([*groups["vehicle"], "car", "truck", "bus"]))
    if not groups:
        names = list(dict.fromkeys(side.most_common(1)[0][0] for side in sides))
        groups = {names[0]: names}
    if any(all(map(str.isdigit, side)) for side in sides):
        problem += (
            ". A list of class names is missing: put classes.txt beside YOLO files, "
            "or `names = [...]` in FILE.json.toml beside COCO results"
        )
    return _proposing(problem, groups)


def _listed(counts: Counter[str]) -> str:
    return some(name for name, _ in counts.most_common())


def _named_otherwise(own: Counter[str], other: Counter[str]) -> bool:
    """Whether much of what one side labels may be there on the other too, under another name."""
    alone, alone_there = (
        Counter({name: count for name, count in first.items() if name not in second})
        for first, second in ((own, other), (other, own))
    )
    if alone_there.total() < _RARE * other.total():
        generals = set(map(_general, other))
        alone = Counter({name: count for name, count in alone.items() if _general(name) in generals})
    return alone.total() >= _RARE * own.total()


def _check_spelling(given: ClassMap, neutral: Sequence[str], present: set[str], *, complete: bool) -> None:
    """`complete` says that `present` has every name. A sample, or a model yet to run, may lack some."""
    stated = {*neutral, *(member for members in given.values() for member in members)}
    groups = [("--classes", members) for members in given.values()] + [
        ("--neutral", [one]) for one in neutral
    ]
    for option, members in groups:
        absent = present.isdisjoint(members)
        # The first is the class's own name, which the files need not use.
        for name in set(members[1:] or members) - present:
            close = difflib.get_close_matches(name, sorted(present - stated), 1)
            if (absent and complete and option == "--classes") or (close and name not in _COMMON_NAMES):
                remedy = f"Did you mean {close[0]}?" if close else f"They have {some(sorted(present), 12)}."
                raise InputError(f"{option} names {name}, which no label or prediction has", remedy)


def _predicted_instead(dataset: Dataset, model: str, members: list[str], others: set[str]) -> str | None:
    """The one of `others` that the model gives to many of this class's objects."""
    labels = (
        dataset.objects_with("index", "class", *CORNERS).filter(pl.col("class").is_in(members)).drop("class")
    )
    labels = labels.gather_every(len(labels) // _SAMPLED_LABELS + 1).with_row_index("label")
    boxes = dataset.predictions_of(model).filter(pl.col("class").is_in(others))
    hits = labels.join(boxes, on="index", suffix="_predicted").filter(overlap("_predicted") >= 0.5)
    found = _counts(hits.unique(["label", "class"])).most_common(1)
    return found[0][0] if found and found[0][1] >= max(len(labels) / 4, 5) else None


def _check_other_names(
    datasets: Sequence[Dataset], classes: ClassMap, labelled: _Counts, predicted: _Counts
) -> None:
    """Stop where a side or a model has nothing of a class, but something that looks like it."""
    scored = {member for members in classes.values() for member in members}
    in_labels = set[str]().union(*labelled.values())
    for dataset in datasets:
        for model in (None, *dataset.models):
            own = predicted[f"{model} on {dataset.name}"] if model else labelled.get(dataset.name, Counter())
            for name, members in classes.items():
                if not own.keys().isdisjoint(members) or in_labels.isdisjoint(members):
                    continue
                # A name that stands beside the class in some labels is another class, and no synonym.
                beside = (counts for counts in labelled.values() if not counts.keys().isdisjoint(members))
                others = own.keys() - scored - set[str]().union(*beside)
                found = [other for other in sorted(others) if _general(other) in map(_general, members)]
                if model and others and not found:
                    found = list(filter(None, [_predicted_instead(dataset, model, members, others)]))
                if found:
                    who = f"{model} on {dataset.name} predicts" if model else f"{dataset.name} labels"
                    raise _proposing(
                        f"{who} {some(found)}, and never {name}", classes | {name: members + found}
                    )


def choose_classes(
    datasets: Sequence[Dataset], given: ClassMap | None, neutral: Sequence[str] = ()
) -> ClassMap:
    """The classes to score. Without `given`, all that are labelled or predicted, so that none drops out."""
    labelled = {data.name: counts for data in datasets if (counts := _counts(data.objects_with("class")))}
    predicted = {
        f"{model} on {data.name}": _counts(data.predictions_of(model))
        for data in datasets
        for model in data.models
    }
    present = set[str]().union(*labelled.values(), *predicted.values())
    for counts in (*labelled.values(), *predicted.values()):
        for name in neutral:
            del counts[name]

    def mismatch(problem: str) -> InputError:
        return _mismatch(problem, labelled.values(), predicted.values())

    classes = given or {name: [name] for name in sorted(set[str]().union(*labelled.values()) or present)}
    classes = {name: members for name, members in classes.items() if set(members) - set(neutral)}
    scored = {member for members in classes.values() for member in members}
    for name, counts in labelled.items():
        for other in () if given else labelled.values():
            if counts and _named_otherwise(counts, other):
                raise mismatch(
                    f"{name} labels {some(sorted(counts.keys() - other.keys()))}, and the other side does not"
                )
    if present:
        _check_spelling(given or {}, neutral, present, complete=bool(predicted) and len(datasets) > 1)
    for name, counts in labelled.items():
        if counts and scored.isdisjoint(counts):
            raise mismatch(
                f"{name} labels {_listed(counts)}, and none of these is among {some(sorted(scored))}"
            )
    for name, counts in predicted.items():
        if (
            counts
            and scored.isdisjoint(counts)
            and (counts.total() >= _MANY or all(map(str.isdigit, counts)))
        ):
            raise mismatch(f"{name} predicts {_listed(counts)}, while {some(classes)} would be scored")
    _check_other_names(datasets, classes, labelled, predicted)
    return classes if given else classes | {name: [name] for name in sorted(present - scored - set(neutral))}


def class_index(classes: ClassMap) -> pl.Expr:
    """The position in `classes` of each row's class, or -1."""
    positions = {member: at for at, members in enumerate(classes.values()) for member in members}
    return pl.col("class").replace_strict(positions, default=-1, return_dtype=pl.Int32)
