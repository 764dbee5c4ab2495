"""Map work over image files: streamed, decoded ahead, cached by content."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from simgap.bars import progress
from simgap.errors import InputError
from simgap.images.files import BadImage, Rgb, read_rgb
from simgap.runtime.cache import Arrays, Cache
from simgap.runtime.digests import digest, file_digest, versions
from simgap.runtime.files import SHARE
from simgap.runtime.items import ahead
from simgap.runtime.resources import GpuTest, cores
from simgap.runtime.workers import on_cluster, spread

# Raise this when a change to simgap alters what any cached work gives for the same file.
REVISION = 1
# Batches that are decoded ahead, each in a thread: one for every two cores, within these limits.
MIN_AHEAD, MAX_AHEAD = 3, 8

Work = Callable[[list[Rgb], list[str | Path]], Iterable[Arrays]]
Read = Callable[[str | Path], NDArray[Any]]


@dataclass(slots=True)
class FrameResult:
    """What the work gave for `images[position]`. A skipped image has no digest and no arrays."""

    position: int
    digest: str | None = None
    arrays: Arrays | None = None


@dataclass(slots=True)
class _Frame:
    """It has a problem, or pixels that wait for the work, or arrays."""

    path: str | Path
    problem: BadImage | None = None
    digest: str | None = None
    pixels: Rgb | None = None
    arrays: Arrays | None = None


def map_frames(
    work: Work,
    images: Sequence[str | Path],
    *,
    fingerprint: str | None,
    description: str | None,
    batch_size: int = 8,
    skip_bad: bool = False,
    gpu: bool | GpuTest = False,
    read: Read | None = None,
    threads: Callable[[], int] = lambda: 1,
) -> Iterator[FrameResult]:
    """Yield one result for each image, in order.

    `work(pixels, paths)` gets up to `batch_size` images that are not in the cache, with their paths for its
    messages, and returns named arrays for each. It is called from the caller's thread or on a cluster's
    workers, and not at all when everything is cached. `fingerprint` must change whenever its results would;
    None turns the cache off. `gpu` is as for `spread`, and `read` replaces `read_rgb`.
    Once `work` has run, `threads()` says how many threads may call it at once.
    """
    key = None if fingerprint is None else digest(fingerprint, REVISION, versions("simgap", "pillow"))
    decode = read or read_rgb

    def run(paths: Sequence[str | Path]) -> Iterator[_Frame]:
        cache = None if key is None else Cache("frames", key)
        count = min(max(cores() // 2, MIN_AHEAD), MAX_AHEAD)
        batches = ahead(
            lambda start: [_read(path, cache, decode) for path in paths[start : start + batch_size]],
            range(0, len(paths), batch_size),
            count,
            count,
        )
        finish = partial(_finish, work, cache)
        for batch in batches:
            needs_work = any(frame.pixels is not None for frame in batch)
            yield from finish(batch)
            if needs_work and (count := threads()) > 1:
                yield from chain.from_iterable(ahead(finish, batches, count, count))

    def results() -> Iterator[FrameResult]:
        for position, frame in enumerate(spread(run, images, size=batch_size, gpu=gpu)):
            if frame.problem:
                # Skipping what only one node cannot read would change the result.
                if on_cluster() and not _read(frame.path, None, decode).problem:
                    raise InputError("a worker cannot read this image", SHARE, frame.path)
                if not skip_bad:
                    raise frame.problem
            yield FrameResult(position, frame.digest, frame.arrays)

    return progress(results(), description, total=len(images))


def _read(path: str | Path, cache: Cache | None, decode: Read) -> _Frame:
    try:
        content = file_digest(path)
        if cache and (arrays := cache.get(content)) is not None:
            return _Frame(path, digest=content, arrays=arrays)
        pixels = decode(path)
        # Otherwise a frame that a simulator overwrites just now would be cached under its old content.
        if file_digest(path) != content:
            raise BadImage("the image changed while it was read", "Wait until it is written.", path)
    except OSError as error:
        problem = f"the image cannot be read ({error.strerror})"
        return _Frame(path, BadImage(problem, "Replace or remove it.", path))
    except BadImage as error:
        return _Frame(path, error)
    return _Frame(path, digest=content, pixels=pixels)


def _finish(work: Work, cache: Cache | None, batch: list[_Frame]) -> list[_Frame]:
    """Turn the batch's pixels into arrays. They are cached only once the whole batch has proved sound."""
    if not (pixels := [frame.pixels for frame in batch if frame.pixels is not None]):
        return batch
    missed = [frame for frame in batch if frame.pixels is not None]
    outputs = work(pixels, [frame.path for frame in missed])
    for frame, arrays in list(zip(missed, outputs, strict=True)):
        frame.pixels, frame.arrays = None, arrays
        if cache and frame.digest:
            cache.put(frame.digest, arrays)
    return batch
