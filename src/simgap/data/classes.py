"""Which classes get scored, and whether the names in labels and predictions line up."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from simgap.data.dataset import Dataset
from simgap.errors import InputError, some

ClassMap = dict[str, list[str]]

# Used only to propose a mapping, never to apply one.
_KINDS = {
    "vehicle": {"vehicle", "vehicles", "car", "cars", "van", "truck", "bus", "suv", "pickup", "lorry"},
    "person": {"person", "people", "pedestrian", "person_sitting", "walker"},
    "bicycle": {"bicycle", "bike", "cyclist"},
    "motorcycle": {"motorcycle", "motorbike", "motobike", "motor"},
    "traffic light": {"traffic light", "traffic_light", "trafficlight"},
}
# A class that one side lacks and that holds less of the other's objects is taken as rare, not as renamed.
_RARE = 0.05
# From this many predictions, none in a scored class is taken as a naming fault and not as a bad model.
_MANY = 20


def _counts(boxes: pl.DataFrame) -> Counter[str]:
    return Counter(dict(boxes["class"].value_counts().iter_rows()))


def _kind(name: str) -> str:
    return next((kind for kind, names in _KINDS.items() if name in names), name)


def _mismatch(
    problem: str, labelled: Sequence[Counter[str]], predicted: Iterable[Counter[str]]
) -> InputError:
    sides = [side for side in (*labelled, *predicted) if side]
    every = sum(sides, Counter[str]())
    shared = set.intersection(*({_kind(name) for name in side} for side in sides))
    commonest = sum(labelled, Counter[str]()).most_common()
    kinds = list(dict.fromkeys(_kind(name) for name, _ in commonest if _kind(name) in shared))[:8]
    groups = {kind: [name for name, _ in every.most_common() if _kind(name) == kind] for kind in kinds}
    if len(groups.get("vehicle", [])) > 1:  # The names that most detectors use, as one may be yet to run.
        groups["vehicle"] = list(dict.fromkeys([*groups["vehicle"], "car", "truck", "bus"]))
    if not groups:
        names = list(dict.fromkeys(side.most_common(1)[0][0] for side in sides))
        groups = {names[0]: names}
    texts = (kind if names == [kind] else f"{kind}={','.join(names)}" for kind, names in groups.items())
    proposal = " ".join(f"--classes {shlex.quote(text)}" for text in texts)
    return InputError(
        f"the class names do not line up: {problem}", f"If it says what you mean, add: {proposal}"
    )


def _listed(counts: Counter[str]) -> str:
    return some(name for name, _ in counts.most_common())


def choose_classes(datasets: Sequence[Dataset], given: ClassMap | None) -> tuple[ClassMap, list[str]]:
    """The classes to score, and notes. Without `given`, those that every domain labels."""
    labelled = {data.name: counts for data in datasets if (counts := _counts(data.objects))}
    predicted = {
        f"{model} on {data.name}": _counts(data.predictions.filter(model=model))
        for data in datasets
        for model in data.models
    }

    def mismatch(problem: str) -> InputError:
        return _mismatch(problem, list(labelled.values()), predicted.values())

    classes, notes = given, []
    if not classes:
        sides = list(labelled.values()) or [sum(predicted.values(), Counter[str]())]
        classes = {name: [name] for name in sorted(set.intersection(*map(set, sides)))}
        for name, counts in labelled.items():
            own = Counter({kind: count for kind, count in counts.items() if kind not in classes})
            if own.total() >= _RARE * counts.total():
                raise mismatch(f"{name} labels {_listed(own)}, which the other side does not")
            if own:
                notes.append(
                    f"Only {name} labels {_listed(own)} ({own.total():,} objects), so these are not scored."
                )
    mapped = {member for members in classes.values() for member in members}
    for name, counts in labelled.items():
        if mapped.isdisjoint(counts):
            raise mismatch(
                f"{name} labels {_listed(counts)}, and none of these is among {some(sorted(mapped))}"
            )
    for name, counts in predicted.items():
        unmapped = {_kind(kind) for kind in counts if kind not in mapped}
        renamed = any(
            _kind(kind) in unmapped for kind, members in classes.items() if counts.keys().isdisjoint(members)
        )
        foreign = (
            counts
            and mapped.isdisjoint(counts)
            and (counts.total() >= _MANY or all(map(str.isdigit, counts)))
        )
        if foreign or (renamed and not given):
            raise mismatch(f"{name} predicts {_listed(counts)}, while {some(classes)} would be scored")
    return classes, notes


def class_index(classes: ClassMap) -> pl.Expr:
    """The position in `classes` of each row's class, or -1."""
    positions = {member: at for at, members in enumerate(classes.values()) for member in members}
    return pl.col("class").replace_strict(positions, default=-1, return_dtype=pl.Int32)
