"""Write a simulated data set again with translated frames, and the same labels."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.options import Classes, parse_classes
from simgap.data.masks import Masks, find_masks
from simgap.data.outside import check_apart
from simgap.data.reading import read_labels
from simgap.errors import InputError, some
from simgap.images.effects import Effects
from simgap.images.files import BadImage, Rgb, read_size
from simgap.runtime import Arrays, FrameResult, bytes_digest, cluster, digest, file_digest, map_frames
from simgap.runtime.items import ahead
from simgap.runtime.output import Output
from simgap.runtime.records import UNVERIFIED, Digests
from simgap.runtime.resources import cores
from simgap.translate import folder as files
from simgap.translate.camera import effects_translator
from simgap.translate.examples import resized
from simgap.translate.masks import ClassMasks, translating_masks
from simgap.translate.opening import open_candidates
from simgap.translate.record import RECORD, Translation, read_translation
from simgap.translate.stored import as_json
from simgap.translate.translator import Translator

# Each thread that applies a camera holds a batch of frames in memory.
BATCH_SIZE, THREADS = 16, 4


@dataclass(frozen=True)
class Translated:
    folder: Path
    record: Translation
    # The frames in its table, those that this call translated, and those left out for a bad image.
    frames: int
    made: int
    skipped: int
    seconds: float


@dataclass(frozen=True)
class _Source:
    dataset: Dataset
    masks: Masks | None
    # Of each frame's image and mask, where it has one that exists.
    digests: list[str | None]
    mask_digests: list[str | None]
    # Of everything that decides the output, and of all but the images and masks.
    digest: str
    labels_digest: str
    # An earlier version's `digest` held the frames' sizes, if the labels stated them.
    sized_digest: str
    # The name of each frame's image and mask in the output, where it has one.
    images: list[str | None]
    copies: list[str | None]

    def table(self, left_out: Collection[int], *, sizes: bool = True) -> bytes:
        frames = self.dataset.frames.with_columns(
            image=pl.Series(self.images, dtype=pl.String), mask=pl.Series(self.copies, dtype=pl.String)
        )
        frames = frames if sizes else frames.with_columns(width=None, height=None)
        return files.table(self.dataset, frames.filter(~pl.col("index").is_in(list(left_out))))


def translate(
    sim: str | Path | Dataset,
    translator: str | Path | Translator | Effects,
    out: str | Path,
    *,
    scenes: Sequence[str] = (),
    at: Sequence[int] | None = None,
    classes: Classes | None = None,
    road_colours: str | None = None,
    skip_bad_images: bool = False,
    device: str = "auto",
    ray: str | None = None,
) -> list[Translated]:
    """Write the translated data set into `out`, keeping the frames that a stopped call left there.

    Given a GAN's training folder, write one into a folder within `out` for each per cent of training in `at`:
    by default 10, 50 and 90. `classes` and `road_colours` are for a pix2pix that translates from masks.
    `Effects` apply to the frames of `scenes`, or by default to all.
    """
    scenes = [scenes] if isinstance(scenes, str) else scenes
    if isinstance(translator, Effects):
        translator = effects_translator(translator, scenes)
    elif scenes:
        raise InputError("--scene chooses where --effect applies", "Drop it, or give --effect.")
    candidates = open_candidates(translator, at, device)
    dataset = sim if isinstance(sim, Dataset) else read_labels(sim)
    known = dataset.frames["scene"].unique(maintain_order=True).to_list()
    if unknown := [name for name in scenes if name not in known]:
        remedy = f"Choose from {some(known)}." if any(known) else "Drop --scene."
        raise InputError(f"there is no scene {some(unknown)}", remedy, dataset.path)
    check_apart(out, dataset)
    if dataset.frames["image"].is_null().all():
        raise InputError("no images were found to translate", "Put them beside the labels.", dataset.path)
    gathered, drawn = parse_classes(classes or ()), None
    if learned := next(iter(candidates.values())).mask_classes:
        drawn = translating_masks(dataset, learned, gathered, road_colours)
    elif gathered or road_colours:
        raise InputError("This translator takes frames, not masks", "Drop --classes and --road-colours.")
    home = Path(out).expanduser()
    try:
        source = _source(dataset, [gathered, road_colours])
        claims = [_claim(source, one, home / name) for name, one in candidates.items()]
        with cluster(ray, device=device):
            return [
                _write(source, one, drawn, *claim, skip_bad_images)
                for one, claim in zip(candidates.values(), claims, strict=True)
            ]
    except OSError as error:
        remedy = "Check the path, and run it again."
        raise InputError(
            f"the file cannot be read ({error.strerror})", remedy, error.filename or home
        ) from error


def _source(dataset: Dataset, settings: object) -> _Source:
    masks = find_masks(dataset)
    digests, of_masks = (
        [file_digest(path) if path and Path(path).is_file() else None for path in paths]
        for paths in (dataset.frames["image"], masks.paths if masks else ())
    )
    frames = dataset.frames.with_columns(image=None, mask=None)
    # Sizes may have been read from the images, and then change when one is mended.
    labels, sized = (
        files.table(dataset, one).decode() for one in (frames.with_columns(width=None, height=None), frames)
    )
    legend = masks and files.legend(masks).decode()
    names = files.file_names(dataset.frames)
    paths = masks.paths if masks else [None] * len(names)
    return _Source(
        dataset,
        masks,
        digests,
        of_masks or [None] * len(names),
        digest(labels, digests, of_masks, legend, settings),
        digest(labels, legend, settings),
        digest(sized, digests, of_masks, legend, settings),
        [image and f"images/{name}.png" for image, name in zip(dataset.frames["image"], names, strict=True)],
        [f"masks/{name}{mask.suffix}" if mask else None for mask, name in zip(paths, names, strict=True)],
    )


def _record(source: _Source, translator: Translator) -> Translation:
    dataset, known = source.dataset, translator.training_frames.sim | translator.training_frames.real
    trained, real_training_digests = (
        np.array([one in known for one in source.digests]),
        translator.training_frames.real,
    )
    # The training frames of a translation of a translation are those of both translators.
    if earlier := read_translation(dataset.path):
        trained, real_training_digests = (
            trained | earlier.trained_on(dataset),
            real_training_digests | earlier.real_training_digests,
        )
    frames = dataset.frames.filter(trained), files.named_sequences(dataset.frames).filter(trained)
    return Translation(
        source=dataset.name,
        source_path=str(dataset.path) if dataset.path else None,
        source_digest=source.digest,
        labels_digest=source.labels_digest,
        frame_digests=[digest(*both)[:16] for both in zip(source.digests, source.mask_digests, strict=True)],
        translator=translator.name,
        fingerprint=str(translator.fingerprint),
        origin=translator.origin,
        real_training_digests=real_training_digests,
        training_frames=frozenset(pl.concat(frames).select("sequence", "frame").iter_rows()),
    )


def _unrecorded(source: _Source, folder: Path) -> Digests:
    """All but the images can be told from the source."""
    if not (folder / RECORD).is_file():
        return {}
    lacking = [row for row, name in enumerate(source.images) if name and not (folder / name).exists()]
    digests = {name: {UNVERIFIED} for name in (RECORD, *source.images) if name and (folder / name).exists()}
    digests |= {
        name: {one} for name, one in zip(source.copies, source.mask_digests, strict=True) if name and one
    }
    return (
        digests
        | {files.TABLE: {bytes_digest(source.table(lacking, sizes=sizes)) for sizes in (True, False)}}
        | ({files.LEGEND: {bytes_digest(files.legend(source.masks))}} if source.masks else {})
    )


def _claim(source: _Source, translator: Translator, path: Path) -> tuple[Output, Translation]:
    """Check that the folder is empty, or holds unchanged work of this translator on these frames."""
    folder, record = Output(path, "translate", partial(_unrecorded, source)), _record(source, translator)
    if folder.is_empty():
        return folder, record
    if (found := read_translation(path)) is None:
        raise folder.other_files()
    if found.fingerprint != record.fingerprint:
        raise folder.refusal(f"it holds the work of another translator ({found.translator})")
    if found.source_digest not in (source.digest, source.sized_digest):
        frames = zip(source.images, found.frame_digests, record.frame_digests, strict=False)
        if found.labels_digest != record.labels_digest or any(
            name and before != now and folder.has(name) for name, before, now in frames
        ):
            raise folder.refusal(f"it was made from other frames, labels or masks ({found.source})")
    folder.check(filter(None, [RECORD, files.TABLE, files.LEGEND, *source.images, *source.copies]))
    return folder, record


def _write(
    source: _Source,
    translator: Translator,
    drawn: ClassMasks | None,
    folder: Output,
    record: Translation,
    skip_bad: bool,
) -> Translated:
    started, dataset, masks = time.monotonic(), source.dataset, source.masks
    found = read_translation(folder.path)
    if found is None or found.source_digest != record.source_digest:
        folder.write({RECORD: as_json(record)})
    missing = [row for row, name in enumerate(source.images) if name and not folder.has(name)]
    skipped = set(missing)
    with folder.batches(BATCH_SIZE) as write:
        for row, arrays in _translate(dataset, missing, translator, drawn, skip_bad):
            write(str(source.images[row]), arrays["png"].tobytes())
            skipped.remove(row)
        for row, mask in enumerate(masks.paths if masks else ()):
            if mask and row not in skipped and not folder.has(name := str(source.copies[row])):
                write(name, mask.read_bytes())
    # Last, so that a folder that is not finished cannot be read as a data set.
    folder.write(
        {files.TABLE: source.table(skipped)} | ({files.LEGEND: files.legend(masks)} if masks else {})
    )
    frames, made = len(dataset.frames) - len(skipped), len(missing) - len(skipped)
    return Translated(folder.path, record, frames, made, len(skipped), time.monotonic() - started)


def _translate(
    dataset: Dataset, rows: list[int], translator: Translator, drawn: ClassMasks | None, skip_bad: bool
) -> Iterator[tuple[int, Arrays]]:
    images, scenes = dataset.frames["image"].to_list(), dataset.frames["scene"].to_list()
    groups = defaultdict(list)
    for row in rows:
        try:
            # A mask may be smaller than its frame.
            size = read_size(images[row]) if drawn else None
        except BadImage:
            if not skip_bad:
                raise
        else:
            groups[translator.scenes.get(scenes[row], translator), size].append(row)
    for (chosen, size), group in groups.items():
        paths = [str(drawn.paths[row]) if drawn else images[row] for row in group]
        for result in _map(chosen, paths, size, drawn, skip_bad):
            if result.arrays:
                yield group[result.position], result.arrays


def _map(
    translator: Translator,
    paths: list[str],
    size: tuple[int, int] | None,
    drawn: ClassMasks | None,
    skip_bad: bool,
) -> Iterator[FrameResult]:
    is_camera = translator.origin.kind == "camera"

    def work(frames: list[Rgb], _: object) -> Iterator[Arrays]:
        made = (translator.loaded(resized(frame, *size[::-1]) if size else frame) for frame in frames)
        return map(_encoded, made) if is_camera else ahead(_encoded, made, THREADS, len(frames))

    return map_frames(
        work,
        paths,
        fingerprint=None,
        description=f"Translating with {translator.name}",
        batch_size=BATCH_SIZE,
        skip_bad=skip_bad,
        gpu=not is_camera,
        read=drawn.read if drawn else None,
        # A network spreads each frame over the cores itself.
        threads=lambda: min(cores(), THREADS) if is_camera else 1,
    )


def _encoded(frame: Rgb) -> Arrays:
    """As PNG, because JPEG would add a camera effect of its own."""
    return {"png": cv2.imencode(".png", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))[1]}
