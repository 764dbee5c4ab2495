"""What a task offers so that simgap can read, check, order and pair its labels and predictions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from simgap.core.dataset import BOXES, PREDICTION_KEYS, Dataset
from simgap.core.ids import with_sequence
from simgap.core.options import ClassMap
from simgap.core.scenes import Layout, Pairing
from simgap.errors import InputError
from simgap.io.text import refuse, to_numbers
from simgap.stats import repeats

# The file, or the model and data set, that a message names.
Place = str | PathLike[str] | None
# Two labels coincide if they differ by at most this share of the labels' standard deviation.
_SAME_NUMBER = 0.05
# Frames are sorted by their label if this share of its steps go one way.
_ONE_WAY = 0.95


class Agreement(NamedTuple):
    """How many labels were compared, and the share that coincide in paired frames and in unrelated ones."""

    labels: int = 0
    paired: float = 0
    unrelated: float = 0


class Chain(NamedTuple):
    """An order of the frames that their labels give, where their names and rows do not."""

    order: np.ndarray
    source: str
    # What is wrong if the labels show that the frames are shuffled, but cannot put them in order.
    doubt: str | None


class Reading(ABC):
    """The defaults suit a task whose labels say nothing about the order of frames or about their pairs."""

    # What messages call the labels.
    noun = "labels"
    # The columns of `Dataset.frames` that hold a frame's label. The first is never null where there is one.
    label_columns: tuple[str, ...] = ()
    # The columns of `Dataset.frames` that say which test a row is, whatever the model.
    test_keys: tuple[str, ...] = ("sequence", "frame")
    # The modules of its own formats, each with `recognise(source)` and `read(source)`.
    formats: Sequence[ModuleType] = ()
    # Other names that `--format` takes for them.
    format_aliases: Mapping[str, str] = MappingProxyType({})
    # For each of them, the looser formats that also recognise its files and have to give way.
    format_overrides: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    # A module with `DTYPES` and `read_table(source, path, names)`, if the table has several rows a frame.
    table_format: ModuleType | None = None
    # What a frame without predictions counts as. None if a model owes an answer for every frame.
    empty_answer: str | None = None

    @property
    @abstractmethod
    def prediction_schema(self) -> pl.Schema:
        """The columns of `Dataset.predictions`."""

    @property
    def table_columns(self) -> tuple[str, ...]:
        """The columns that its plain table needs besides `frame`."""
        return self.label_columns

    @property
    def prediction_table(self) -> str:
        """The columns of a table of predictions, as a message lists them."""
        return f"frame and {', '.join(self.table_columns)}"

    def claims(self, columns: Collection[str]) -> bool:
        """Whether a plain table with these columns, or a format's table of frames, is of this task."""
        return set(self.table_columns) <= set(columns)

    def is_answer(self, given: object) -> bool:
        """Whether this is another library's object for the answer on one frame."""
        return False

    def as_table(self, given: Any, labels: Dataset | None) -> pl.DataFrame | None:
        """The plain table of another library's objects, or None if they are not of this task."""
        return None

    # For a task whose units are not frames in time order.

    def assembled(self, frames: pl.DataFrame, boxes: pl.DataFrame, blank: Dataset) -> Dataset | None:
        """Its own data set from a format's two tables. `blank` has the name, the files and the notes."""
        return None

    def paired(self, real: Dataset, sim: Dataset, asked: bool | None) -> tuple[Dataset, Pairing] | None:
        """Its own pairing, and the simulated data with what that takes from its pairs."""
        return None

    def laid_out(self, real: Dataset, sim: Dataset, pairing: Pairing) -> Layout | None:
        return None

    # Checks of what was read.

    def parsed_boxes(self, boxes: pl.DataFrame) -> pl.DataFrame:
        """A format's labelled boxes, checked row by row."""
        return BOXES.to_frame()

    def checked_labels(self, dataset: Dataset) -> Dataset:
        return dataset

    @abstractmethod
    def parsed_predictions(
        self, frames: pl.DataFrame, boxes: pl.DataFrame, labels: Dataset, path: Path, format: str
    ) -> pl.DataFrame:
        """The predictions in a format's two tables, checked row by row. Each names its sequence and frame."""

    def check_repeats(self, dataset: Dataset, found: pl.DataFrame, model: str, path: Path) -> list[str]:
        """Refuse or note the predictions that a file gives twice."""
        return []

    def check_predictions(  # noqa: B027 (a task need not know any slips)
        self, dataset: Dataset, found: pl.DataFrame, place: Place, format: str = "table"
    ) -> None:
        """Stop at a slip, such as other units, in one model's predictions, each with its `index`."""

    def no_model(self, dataset: Dataset, model: str) -> InputError:
        """For a model that only other data sets have."""
        remedy = "Give each model's predictions on every data set, under one name: MODEL=PATH."
        return InputError(f"there are no predictions of {model!r} on {dataset.name}", remedy, dataset.path)

    def check_class_ids(self, dataset: Dataset, classes: ClassMap | None) -> None:  # noqa: B027 (as above)
        """Stop at the slips that only the user's classes can rule out."""

    def tidied(self, dataset: Dataset, found: pl.DataFrame, model: str) -> tuple[pl.DataFrame, list[str]]:
        """One model's predictions treated as the labels were, with notes."""
        return found, []

    def checked(self, dataset: Dataset) -> Dataset:
        """All checks of labels and predictions, for a data set that got its labels after its predictions."""
        dataset = self.checked_labels(dataset)
        tables, notes = [dataset.predictions.clear()], list(dataset.notes)
        for model in dataset.models:
            found = dataset.predictions_of(model)
            self.check_predictions(dataset, found, f"{model} on {dataset.name}")
            found, remarks = self.tidied(dataset, found, model)
            tables.append(found)
            notes += remarks
        return replace(dataset, predictions=pl.concat(tables), notes=tuple(dict.fromkeys(notes)))

    def answered(self, dataset: Dataset, model: str) -> pl.Expr | None:
        """Which frames the model has answered. None where having no prediction is an answer too."""
        if self.empty_answer:
            return None
        return pl.col("index").is_in(dataset.predictions_of(model)["index"].implode())

    def unlabelled(self, frames: pl.DataFrame) -> pl.DataFrame:
        """The frames with this task's label columns, all empty."""
        empty = dict.fromkeys(self.label_columns, pl.lit(None, pl.Float64))
        return frames.with_columns(labelled=False, **empty)

    # What the labels show about the frames' order, pairs and copies.

    def similarities(self, dataset: Dataset, frames: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How alike, from 0 to 1, the frames are to those in each row of `others`.

        The first row holds unrelated frames. Consecutive frames of a video are near 1.
        """
        return np.zeros(others.shape)

    def sorted_by_label(self, dataset: Dataset, frames: np.ndarray, following: np.ndarray) -> np.ndarray:
        """For each row of following frames, whether that order is smooth only since it sorts the labels."""
        return np.zeros(len(following), bool)

    def order_doubt(self, dataset: Dataset) -> str | None:
        """What is wrong with frames whose names are hashes, and whose labels run on in no known order."""
        return None

    def chain(self, dataset: Dataset, order: np.ndarray, groups: np.ndarray) -> Chain | None:
        """A better order for the sequences that are shuffled video, if any. `groups` are their sorted ids."""
        return None

    def cuts(self, dataset: Dataset) -> np.ndarray | None:
        """For each frame but the last, whether the labels show that another video begins after it."""
        return None

    def agreement(self, real: Dataset, sim: Dataset, pairs: pl.DataFrame) -> Agreement:
        """The evidence that the frames of each pair show the same."""
        return Agreement()

    def copies(self, dataset: Dataset, found: pl.DataFrame) -> np.ndarray:
        """For each frame, the index of the first that shows the same, by its labels and these predictions."""
        return np.arange(len(dataset.frames))

    def content(self, dataset: Dataset) -> np.ndarray:
        """A number for each frame that changes as its labels do, which shows how long a view lasts."""
        return np.zeros(len(dataset.frames))


class NumberReading(Reading):
    """For a task whose label and prediction are one number a frame. A subclass need only name `column`."""

    column: str

    def __init__(self) -> None:
        self.label_columns = (self.column,)
        if self.noun == Reading.noun:
            self.noun = f"a column {self.column}"

    @property
    def prediction_schema(self) -> pl.Schema:
        return pl.Schema(PREDICTION_KEYS | {self.column: pl.Float64()})

    def parsed_predictions(
        self, frames: pl.DataFrame, boxes: pl.DataFrame, labels: Dataset, path: Path, format: str
    ) -> pl.DataFrame:
        return to_numbers(with_sequence(frames), [self.column]).drop_nulls(self.column)

    def check_repeats(self, dataset: Dataset, found: pl.DataFrame, model: str, path: Path) -> list[str]:
        twice = ~pl.col("index").is_first_distinct()
        refuse(found, twice, f"this is a second {self.column} for frame {{frame}}", "Keep one.")
        return []

    def similarities(self, dataset: Dataset, frames: np.ndarray, others: np.ndarray) -> np.ndarray:
        """exp(-2 |step| / the mean |step| to an unrelated frame)."""
        labels = dataset.frames[self.column].to_numpy()
        steps = np.nan_to_num(np.abs(labels[others] - labels[frames]), nan=0)
        return np.exp(-2 * steps / (steps[0].mean() or 1))

    def sorted_by_label(self, dataset: Dataset, frames: np.ndarray, following: np.ndarray) -> np.ndarray:
        labels = dataset.frames[self.column].to_numpy()
        signs = np.sign(np.nan_to_num(labels[following] - labels[frames]))
        return np.abs(signs.sum(1)) >= _ONE_WAY * np.abs(signs).sum(1)

    def order_doubt(self, dataset: Dataset) -> str | None:
        if dataset.frames[self.column].drop_nulls().n_unique() < 2:
            return None
        jumping = f"their {self.column}s jump from row to row"
        return f"come from driving, but their names do not count up and {jumping}"

    def agreement(self, real: Dataset, sim: Dataset, pairs: pl.DataFrame) -> Agreement:
        sides = {"real": real, "sim": sim}
        labels = pl.DataFrame({name: side.frames[self.column][pairs[name]] for name, side in sides.items()})
        first, second = labels.drop_nulls().to_numpy().T
        if not len(first):
            return Agreement()
        paired, unrelated = (
            float(np.mean(np.abs(first - np.roll(second, shift)) <= _SAME_NUMBER * first.std()))
            for shift in (0, len(first) // 2)
        )
        return Agreement(len(first), paired, unrelated)

    def copies(self, dataset: Dataset, found: pl.DataFrame) -> np.ndarray:
        """Copies have the same label, and the same answer if that is too precise to come up by chance."""
        answers = np.full(len(dataset.frames), np.nan)
        answers[found["index"].to_numpy()] = found[self.column].to_numpy()
        keys = dataset.frames.select(label=self.column, answer=answers).hash_rows().to_numpy()
        return repeats.first_copies(keys, repeats.telling_values(answers))

    def content(self, dataset: Dataset) -> np.ndarray:
        return dataset.frames[self.column].fill_null(0).to_numpy()
