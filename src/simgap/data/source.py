"""What a format's reader is given, and what it gives back."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

import polars as pl

from simgap.bars import progress
from simgap.core.dataset import CORNERS, Dataset
from simgap.errors import InputError, some
from simgap.images.files import SUFFIXES
from simgap.runtime.records import not_data

_LABEL_FOLDER = re.compile(r"(?i)labels?(_\d+)?|annotations?")
_IMAGE_FOLDER = re.compile(r"(?i)(jpeg)?images?(_\d+)?|imgs?|(out_)?rgb|(train|val|valid|test)\d*")
# Simulators and the VOC devkit keep other pictures of each frame in these, under the frame's own name.
_NOT_FRAMES = re.compile(
    r"(?i)(out_)?(depth|normals|instance|(instance|semantic)_(segmentation|rgb)|SegmentationObject|rgb_bbox)"
)
_SPLIT = re.compile(r"(?i)(trainval|train|minival|val|test-dev|test)(?:ing|id|idation)?(?:20\d\d)?")
_MAX_SAMPLED = 500


@dataclass(frozen=True)
class Raw:
    """Tables as a file has them. Both name frames by `frame` and, if there is one, `sequence`.

    Boxes also carry `file` and, where it has a meaning, `line`, so that a message can point at a row.
    """

    frames: pl.DataFrame
    boxes: pl.DataFrame
    files: list[Path]
    numbered_classes: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Frame names are file names, whose prefixes may tell recordings apart.
    named_by_file: bool = False
    # Where the format says what the columns of `frames` cannot.
    task: str | None = None


def no_boxes() -> pl.DataFrame:
    """The boxes of a `Raw` that has only frames."""
    return pl.DataFrame(schema=dict.fromkeys(("frame", "class", *CORNERS), pl.String))


def split_name(name: str) -> str | None:
    """`val` for `valid`, `Validation` and `val2017`. None for a name that is no split's."""
    return found[1].lower() if (found := _SPLIT.fullmatch(name)) else None


def walk(folder: Path) -> Iterator[Path]:
    """Every file below the folder but hidden ones and our own reports. Links are followed, each once."""
    visited, own = set(), set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        visited.add(here.resolve())
        own |= not_data(here)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and (here / name).resolve() not in visited
        )
        files = (here / name for name in sorted(names) if not name.startswith((".", "~$")))
        yield from (path for path in files if path not in own) if own else files


def _home(labels: Path) -> Path:
    return labels.parent if _LABEL_FOLDER.fullmatch(labels.name) else labels


def _images_above(labels: Path) -> set[Path]:
    """For `labels/val`, the images are in `images/val`."""
    return {folder / "images" for folder in labels.parents[1:2]}


def searched_folders(labels: Path, out: Path) -> set[Path]:
    """The folders beside the labels in which readers look for images, and one that `out` would add."""
    home = _home(labels).resolve()
    entries = {*home.iterdir(), *(place for place in (out, *out.parents) if place.parent == home)}
    return {entry for entry in entries if _IMAGE_FOLDER.fullmatch(entry.name)} | _images_above(labels)


def _nameable(paths: list[Path]) -> list[Path]:
    """An archive from Windows can unpack to names in a legacy encoding, which no table can hold."""
    for name in map(str, paths):
        if not name.isascii() and re.search("[\ud800-\udfff]", name):
            raise InputError(
                "the file's name is not UTF-8", "Rename it.", name.encode(errors="replace").decode()
            )
    return paths


@dataclass(frozen=True)
class Source:
    """A file or a folder to read."""

    path: Path
    variation: str | None = None
    image_folder: Path | None = None
    # Set when reading predictions: the data set that they are for.
    labels: Dataset | None = None
    skipped_folders: tuple[str, ...] = ()
    # A table from Python. `path` is then only its name in messages.
    table: pl.DataFrame | None = None
    # The task that the user named or, for predictions, that of their labels.
    task: str | None = None

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in progress(walk(self.path), "Listing files") if self.path.is_dir() else [self.path]:
            found[path.suffix.lower()].append(path)
        return found

    def files(self, *suffixes: str) -> list[Path]:
        return _nameable([path for suffix in suffixes for path in self._by_suffix.get(suffix, [])])

    def sample(self, *suffixes: str) -> list[Path]:
        """Enough files to recognise a format by: a few of those whose paths differ only in their numbers."""
        shapes: Counter[str] = Counter()
        found = []
        for path in self.files(*suffixes):
            shapes[shape := re.sub(r"\d+", "", str(path))] += 1
            if shapes[shape] <= 5:
                found.append(path)
        return sorted(found, key=lambda path: len(path.parts))[:_MAX_SAMPLED]

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def images(self) -> list[Path]:
        """Those in the folder; failing that, those where data sets usually keep them beside their labels."""
        if self.labels is not None:
            return []
        if self.image_folder:
            found = list(walk(self.image_folder))
        else:
            found = self.files(*sorted(SUFFIXES)) or self._nearby()
        found = [path for path in found if path.suffix.lower() in SUFFIXES]
        folders = {name for path in found for name in path.parts[-3:-1]}
        named = (self.image_folder or self.path).parts
        skipped = {*self.skipped_folders, *filter(_NOT_FRAMES.fullmatch, folders.difference(named))}
        return _nameable([path for path in found if skipped.isdisjoint(path.parts[-3:])])

    @property
    def variant(self) -> str | None:
        """`variation`, unless it names splits. One setting serves both, and is given to both sides."""
        return None if all(map(split_name, (self.variation or "").split("+"))) else self.variation

    def _nearby(self) -> list[Path]:
        home = _home(self.folder)
        found: list[Path] = []
        for entry in sorted(set(home.iterdir()) - not_data(home)):
            if _IMAGE_FOLDER.fullmatch(entry.name):
                found += walk(entry)
            elif entry.suffix.lower() in SUFFIXES and not entry.name.startswith("."):
                found.append(entry)
        return found or [path for folder in _images_above(self.folder) for path in walk(folder)]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.images:
            found[_key(path.stem)].append(path)
        return found

    @cached_property
    def _by_folder(self) -> dict[tuple[str, str], list[Path]]:
        found = defaultdict(list)
        for path in self.images:
            for folder in set(path.parts[-4:-1]):
                found[_key(folder.lower()), _key(path.stem)].append(path)
        return found

    def images_of(self, frames: pl.DataFrame, prefer: str = "") -> pl.Series:
        """Each frame's image. Where sequences share a frame's name, none may take another's."""
        if not self.images:
            return pl.repeat(None, len(frames), dtype=pl.String, eager=True)
        sequence = pl.col("sequence").fill_null("") if "sequence" in frames.columns else pl.lit("")
        rows = frames.select("frame", sequence=sequence).with_columns(
            shared=pl.col("sequence").n_unique().over("frame") > 1
        )
        found = [
            self.image(f"{prefer}/{sequence}/{frame}", sequence if shared else "")
            for frame, sequence, shared in rows.iter_rows()
        ]
        return pl.Series(found, dtype=pl.String)

    def image(self, name: str | Path, sequence: str = "") -> str | None:
        """The image that a label names, or that a label file stands for, whatever its suffix.

        With `sequence`, only one below a folder of that name.
        """
        named = name if isinstance(name, Path) else PurePosixPath(name.replace("\\", "/"))
        exact = isinstance(name, str) and named.suffix.lower() in SUFFIXES
        stem = _key(named.stem if exact or isinstance(name, Path) else named.name)
        found = self._by_stem.get(stem, [])
        if sequence:
            found = self._by_folder.get((_key(sequence.rpartition("/")[2].lower()), stem), [])
        if len(found) > 1:
            likeness = [
                (
                    len(set(path.parent.parts) & set(named.parts[:-1])),
                    bool(_IMAGE_FOLDER.fullmatch(path.parent.name)),
                    exact and path.name == named.name,
                )
                for path in found
            ]
            found = [path for path, like in zip(found, likeness, strict=True) if like == max(likeness)]
        if len(found) > 1:
            raise InputError(
                f"{name} could mean any of {some(found)}", "Keep one of these images.", self.path
            )
        return str(found[0]) if found else None


def _key(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdigit() else unicodedata.normalize("NFC", name)


def choose_camera(cameras: Iterable[str], source: Source, usual: str = "") -> tuple[list[str], list[str]]:
    """The cameras to read, and a note. Views of one moment are not independent, so by default only one."""
    names = sorted(set(cameras))
    if len(names) < 2 or (source.variation or "").lower() == "all":
        return names, []
    wanted = source.variant or (usual if usual in names else names[0])
    if not (chosen := [name for name in names if name.lower() == wanted.lower()]):
        raise InputError(
            f"there is no camera {wanted}", f"Choose {some(names)} or all with --variation.", source.path
        )
    return chosen, [
        f"Of the cameras {some(names)}, {chosen[0]} was read. --variation chooses another, or all."
    ]


def only(files: list[Path], what: str, source: Source) -> Path:
    if len(files) == 1:
        return files[0]
    if not files:
        raise InputError(f"there is no {what} here", "Check the path and the format.", source.path)
    names = some(path.relative_to(source.folder) for path in files)
    raise InputError(f"there is more than one {what} here ({names})", "Name the one to read.", source.path)
