"""Every shared option, declared once with its help. The command line and the study file derive from it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import msgspec

from simgap.core.metric import Metric
from simgap.errors import InputError

COSTLY = ("images", "attention", "experiments")
DEFAULT_THRESHOLD = 0.1
MODEL_HELP = "A transformers name or folder, Ultralytics weights, a DAVE-2 folder, ONNX, or file.py:function."
_PREDICTIONS_HELP = "Files of a model's predictions, in place of running it, as PATH or MODEL=PATH."
# The options that name a network, which may be a path.
NETWORKS = ("inception", "encoder", "perceptual", "general_segmenter", "segmenter")
MAYBE_PATHS = (*NETWORKS, "prediction_legend")
# What can leave a check `untested`, by the name that `--allow` takes.
DOUBTS = (
    "missing-scene",
    "missing-class",
    "missing-frames",
    "missing-predictions",
    "missing-plan",
    "failing-model",
    "same-data",
    "unknown-order",
    "missing-subset",
    "unknown-values",
    "uncovered",
    "changed-content",
)
Side = Literal["both", "optimistic"]
Basis = Literal["as-is", "like-for-like"]
Benchmark = Literal["kitti-easy", "kitti-moderate", "kitti-hard", "kitti-tracking", "nuscenes"]


def option(default: Any, help: str, **parsing: Any) -> Any:
    """A dataclass field with its help. `parsing` holds further arguments of Cyclopts' `Parameter`."""
    return field(default=default, metadata={"help": help, **parsing})


def taken(given: dict[str, Any], group: type) -> dict[str, Any]:
    """Remove a group's options from those that were given, and return them."""
    return {one.name: given.pop(one.name) for one in fields(group) if one.name in given}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How each data set is read. A study file states these under the data set's heading."""

    format: Sequence[str] = option(
        (), "The format of all data sets or, repeated, of each in turn. By default the files decide."
    )
    variation: str | None = option(
        None,
        "Which split (by default val, or train for training), Virtual KITTI variation (by default clone), "
        "camera, or domain of a table of runs to read.",
        alias="--split",
    )
    images: Sequence[str] = option(
        (),
        "The folder or video of a data set's images, if they are not beside its labels. "
        "Repeat it for each data set in turn, with auto for those that need none.",
    )
    task: str | None = option(
        None,
        "What is judged: detection, steering, runs, detection3d, tracking or segmentation. "
        "By default the metric or the files decide.",
    )
    legend: Sequence[str] = option(
        (),
        "What the values of masks mean: cityscapes, cityscapes-train, carla-0.8, carla-0.9.10, carla-0.9.14 "
        "or a file. For all data sets or, repeated, for each in turn. By default the file beside the masks.",
    )


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """What is scored. A result records these beside its `Options`."""

    model: Sequence[str] = option((), MODEL_HELP, consume_multiple=True)
    predictions: Sequence[str] = option(
        (), _PREDICTIONS_HELP, alias="--real-predictions", consume_multiple=True
    )
    real_predictions: Sequence[str] = option((), _PREDICTIONS_HELP, consume_multiple=True)
    sim_predictions: Sequence[str] = option(
        (),
        f"{_PREDICTIONS_HELP} These are on the simulated frames, in the order of the simulators.",
        consume_multiple=True,
    )
    classes: Sequence[str] = option(
        (), "A class and the names that it gathers: 'vehicle=car,van,truck'. Repeatable."
    )
    pairs: Sequence[str] = option(
        (), "A table of paired frames, or auto to align two laps. Once, or once for each simulator."
    )


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    metric: str = option(
        "ap",
        "The score. For boxes: ap (the default), map, precision, recall, f1, frame-ap, frame-precision or "
        "false-positives-per-frame. "
        "For 3D boxes: ap-3d (the default), ap-bev, ap-centre, position-error, size-error or heading-error. "
        "For tracking: hota (the default), deta, assa, mota, idf1, switches or delay. "
        "For segmentation: miou. For steering: absolute-error (the default) or squared-error. "
        "For runs: a column, p5(COLUMN), rate(CONDITION) or frechet, with :higher or :lower for the better "
        "direction.",
        show_default=False,
    )
    iou: float = option(0.5, "The overlap from which a prediction matches a label.")
    confidence: float | None = option(
        None,
        "Predictions with a lower score are left out. "
        f"By default AP uses all, and what is counted or drawn uses {DEFAULT_THRESHOLD}.",
    )
    min_size: float = option(0, "Boxes narrower or lower than this many pixels do not count.")
    min_size_height: float | None = option(
        None, "The image height at which --min-size is measured. In other images it scales with their height."
    )
    neutral: tuple[str, ...] = option(
        (),
        "Classes whose objects are neither missed nor the cause of a false positive, as vans are in KITTI.",
        consume_multiple=True,
    )
    ignore_regions: bool = option(
        True, "Whether predictions inside DontCare and crowd regions are passed over."
    )
    protocol: Benchmark | None = option(  # noqa: RUF009 (a literal is immutable)
        None, "Score both sides by this benchmark’s own rules, to compare with published figures."
    )
    prediction_legend: str | None = option(
        None, "The legend of predicted masks that bring none of their own. By default that of the labels."
    )
    ignore_bonnet: bool = option(False, "Leave the pixels of the car’s own bonnet out of every mask.")
    full_lock: float = option(1, "The largest possible steering angle, in the data's units.")


@dataclass(frozen=True, kw_only=True)
class PairingOptions:
    paired: bool | None = option(
        None,
        "Whether frames with equal names are paired. By default the labels decide. "
        "Runs are paired by their scenario.",
        negative="--unpaired",
    )
    real_labels: bool = option(False, "Score each paired simulated frame against its real frame's labels.")


@dataclass(frozen=True, kw_only=True)
class RunningOptions:
    device: str = option("auto", "Where networks run: auto, cpu or cuda.")
    batch: int | None = option(None, "How many frames a model gets at once. By default the device decides.")
    image_size: int | None = option(
        None, "The longer side of a detector's input, in pixels. By default the model's own."
    )
    ray: str | None = option(
        None, "Run the per-frame work on the Ray cluster at this address, or on one of its own with local."
    )
    skip_bad_images: bool = option(
        False, "Leave out frames whose image is missing or unreadable, and those paired with them."
    )


class StatedCheck(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    rename={"class_": "class"},
):
    """A study file's `[[check]]`. What it leaves out comes from the run's options."""

    name: str | None = None
    scene: str | None = None
    class_: str | None = None
    where: str | None = None
    metric: str | None = None
    iou: float | None = None
    confidence: float | None = None
    margin: float | None = None
    side: Side | None = None
    min_score: float | None = None
    basis: Basis | None = None


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    margin: float | None = option(
        None,
        "The largest gap that you can accept. By default 0.05, or 0.0025 for squared-error. "
        "A column with units has no default.",
    )
    side: Side = option(  # noqa: RUF009 (a literal is immutable)
        "both", "With optimistic, a check asks only that the simulation does not flatter the model."
    )
    min_score: float | None = option(
        None, "Also demand that the real score is shown to be at least this, or an error at most this."
    )
    basis: Basis = option(  # noqa: RUF009
        "as-is", "With like-for-like, judge the gap on simulated objects and frames like the real ones."
    )
    by: tuple[str, ...] = option(
        (),
        "A check for each value of a column, or for each band: weather, distance=0,15,30.",
        consume_multiple=True,
    )
    baseline: str | None = option(None, "The model from which each other model's change is judged.")
    checks: tuple[StatedCheck, ...] = option((), "The checks that replace the default ones.", parse=False)
    require: Literal["equivalent"] | None = option(None, "Exit with 1 unless every check has this verdict.")
    allow: tuple[str, ...] = option(
        (),
        "Waive a doubt that leaves checks untested, as REASON or REASON=NAME. The report records it.",
        consume_multiple=True,
    )


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    label_rule: tuple[str, ...] = option(
        (),
        "A rule that makes the sides' boxes comparable, as the advice gives it: 'ignore:height<25', "
        "'delete:occlusion>0.6', 'move:NAME=-5%,0%,5%,2px' or whole-or-visible. For 3D boxes, "
        "'resize:NAME=0,-0.2,0' adds metres to the length, width and height. Repeatable.",
    )
    explain: bool = option(
        True,
        "Whether to look for the causes of the gap. A gate that needs only the verdict is quicker without.",
    )
    with_: tuple[str, ...] = option((), f"Costly analyses to add: {', '.join(COSTLY)}.")
    road_colours: tuple[str, ...] = option(
        (),
        "The road's colours, in place of masks: '#000000-#404040 below 35%'. "
        "Repeatable, as real=COLOURS and sim=COLOURS.",
    )
    inception: str = option(
        "timm/inception_v3.tv_in1k",
        "With images: the network of IS, FID and KID. A name, a folder, the 2015 weights' file, or none.",
    )
    encoder: str = option(
        "facebook/dinov2-small",
        "With images: the timm or transformers network of FD, precision and recall, or none.",
    )
    perceptual: str = option("timm/vgg16.tv_in1k", "With images: the network of CS and CPL, or none.")
    general_segmenter: str = option(
        "nvidia/segformer-b0-finetuned-cityscapes-1024-1024",
        "With images: the segmenter of SSS, which is not tuned to these scenes, or none.",
    )
    segmenter: str | None = option(
        None, "With images: the folder from `simgap train segmenter`, for TSS and OC-TSS."
    )


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    pictures: bool = option(True, "Whether the report shows frames. Turn it off for restricted footage.")
    about: str | None = option(None, "Text for the top of the report.")
    intended_use: str | None = option(
        None, "What the simulation is to be used for. It goes on the report's page of evidence."
    )


@dataclass(frozen=True, kw_only=True)
class Options(ReportOptions, AnalysisOptions, GateOptions, RunningOptions, PairingOptions, ScoringOptions):
    """How a run scores and judges, as `result.json` stores it."""

    def __post_init__(self) -> None:
        for name, fits, wanted in (
            ("margin", self.margin is None or 0 < self.margin < math.inf, "above 0, such as 0.05"),
            ("min_score", self.min_score is None or math.isfinite(self.min_score), "such as 0.8"),
            ("iou", 0 < self.iou <= 1, "above 0 and at most 1"),
            ("confidence", 0 <= self.score_threshold <= 1, "from 0 to 1"),
            ("min_size", 0 <= self.min_size < math.inf, "of 0 or more pixels"),
            ("min_size_height", _unset_or_positive(self.min_size_height), "above 0, in pixels"),
            ("batch", _unset_or_positive(self.batch), "of 1 or more frames"),
            ("image_size", _unset_or_positive(self.image_size), "above 0, in pixels"),
            ("full_lock", 0 < self.full_lock < math.inf, "above 0, such as 25 for degrees"),
        ):
            if not fits:
                raise InputError(f"{name} is {getattr(self, name)}", f"Give a value {wanted}.")
        costly = _names(self.with_)
        if unknown := [name for name in costly if name not in COSTLY]:
            raise InputError(f"there is no analysis {unknown[0]}", f"Choose from {', '.join(COSTLY)}.")
        allowed = tuple(
            one.strip() for given in self.allow for one in ([given] if "=" in given else _names([given]))
        )
        if unknown := [given for given in allowed if given.partition("=")[0] not in DOUBTS]:
            raise InputError(f"there is no doubt called {unknown[0]}", f"Choose from {', '.join(DOUBTS)}.")
        object.__setattr__(self, "with_", costly)
        object.__setattr__(self, "allow", allowed)
        object.__setattr__(self, "neutral", _names(self.neutral))

    @property
    def score_threshold(self) -> float:
        """The score from which a prediction counts as a hit or a false positive."""
        return DEFAULT_THRESHOLD if self.confidence is None else self.confidence

    def lowest_score(self, metric: Metric) -> float:
        """The score from which this metric uses a prediction."""
        return 0 if self.confidence is None and metric.ranks_predictions else self.score_threshold


def shared(name: str) -> Any:
    """A field of `Options` for another dataclass, with the same default and help."""
    (found,) = (one for one in fields(Options) if one.name == name)
    return option(found.default, **found.metadata)


def _unset_or_positive(value: float | None) -> bool:
    return value is None or 0 < value < math.inf


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.strip().lower() for names in given for name in names.split(",") if name.strip())


# Each class to score, with the names that it gathers.
ClassMap = dict[str, list[str]]
Classes = Mapping[str, Iterable[str] | str] | Iterable[str] | str


def parse_classes(classes: Classes) -> ClassMap:
    """Each class to score with the names that it gathers, from a mapping or `vehicle=car,van` texts."""
    pairs: list[tuple[str, Iterable[str] | str]] = []
    if isinstance(classes, Mapping):
        pairs = list(classes.items())
    else:
        for text in [classes] if isinstance(classes, str) else classes:
            name, equals, members = text.partition("=")
            if "=" in members:
                raise InputError(f"{text!r} names two classes", "Repeat --classes for each.")
            pairs += [(name, members)] if equals else [(single, ()) for single in name.split(",")]
    parsed: dict[str, list[str]] = {}
    owners: dict[str, str] = {}
    for given, gathered in pairs:
        name = given.strip().lower()
        if not name:
            raise InputError("a class has no name", "Write it as --classes 'vehicle=car,van'.")
        listed = re.split("[,;]", gathered) if isinstance(gathered, str) else gathered
        for member in filter(None, (name, *(str(member).strip().lower() for member in listed))):
            if member not in owners:
                parsed.setdefault(name, []).append(member)
            if owners.setdefault(member, name) != name:
                raise InputError(f"{member} is in both {owners[member]} and {name}", "Keep it in one class.")
    return parsed
