"""A bare folder of images, as unlabelled frames."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from simgap.data.masks import LEGENDS
from simgap.data.source import Raw, Source, no_boxes
from simgap.images.files import SUFFIXES


def holds_no_labels(source: Source) -> bool:
    """Beside a file that may hold labels, reading the frames as unlabelled would be a guess."""
    others = source.files(".csv", ".json", ".parquet", ".tsv", ".txt", ".xml")
    return all(
        path.stem.lower().startswith(("readme", "licen")) or path.name.lower() in LEGENDS for path in others
    )


def recognise(source: Source) -> bool:
    return holds_no_labels(source) and source.path.is_dir() and bool(source.files(*SUFFIXES))


def label_files(
    source: Source, paths: list[Path], named: Mapping[Path, str] | None = None, stems: set[str] | None = None
) -> pl.DataFrame:
    """Frames for formats with one label file each. Images beside theirs without one are unlabelled.

    The name that a label gives its image is often stale, so it counts only where the file's own finds none.
    `stems` are those of a split that shares its folder with others.
    """
    found = {path: source.image(path) for path in paths}
    used = set(found.values())
    names = {path: f"{str(path).removesuffix(path.suffix)}.png" for path in paths}
    for path, name in (named or {}).items():
        if name and not found[path] and (image := source.image(name)) and image not in used:
            found[path], names[path] = image, str(path.with_name(Path(image).name))
            used.add(image)
    rest = [one for one in source.images if str(one) not in used and (stems is None or one.stem in stems)]
    # Named after its label file, as the labelled frames are, so that both fall in one sequence.
    label_folder = {Path(image).parent: path.parent for path, image in found.items() if image} if rest else {}
    rest = [image for image in rest if image.parent in label_folder]
    rows: list[tuple[str | None, str, str | None, bool]]
    rows = [(str(path), names[path], image, True) for path, image in found.items()]
    rows += [(None, str(label_folder[image.parent] / image.name), str(image), False) for image in rest]
    schema = {"file": pl.String, "frame": pl.String, "image": pl.String, "labelled": pl.Boolean}
    return pl.DataFrame(rows, schema=schema, orient="row")


def read(source: Source) -> Raw:
    paths = pl.Series([str(path) for path in source.images], dtype=pl.String)
    frames = pl.DataFrame({"frame": paths, "image": paths}).with_columns(labelled=False)
    return Raw(frames, no_boxes(), [], named_by_file=True)
