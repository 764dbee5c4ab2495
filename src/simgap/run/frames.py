"""Map work over image files: streamed, decoded ahead, cached by content."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from simgap.images.files import BadImage, Rgb, read_rgb
from simgap.run.bars import progress
from simgap.run.cache import Arrays, Cache
from simgap.run.digests import digest, file_digest, versions

# Raise this when a change to simgap alters what any cached work gives for the same file.
REVISION = 1
BATCHES_AHEAD = 3

Work = Callable[[list[Rgb], list[str | Path]], Iterable[Arrays]]


@dataclass(slots=True)
class FrameResult:
    """What the work gave for `images[position]`. A skipped image has no digest and no arrays."""

    position: int
    digest: str | None = None
    arrays: Arrays | None = None


# A batch's results so far, and the pixels of those that the cache did not have.
Batch = tuple[list[FrameResult], dict[int, Rgb]]


def map_frames(
    work: Work,
    images: Sequence[str | Path],
    *,
    fingerprint: str | None,
    description: str,
    batch_size: int = 8,
    skip_bad: bool = False,
) -> Iterator[FrameResult]:
    """Yield one result for each image, in order.

    `work(pixels, paths)` gets up to `batch_size` images that are not in the cache, with their paths for its
    messages, and returns named arrays for each. It is called from the caller's thread, and not at all when
    everything is cached. `fingerprint` must change whenever its results would; None turns the cache off.
    """
    cache = None
    if fingerprint is not None:
        cache = Cache("frames", digest(fingerprint, REVISION, versions("simgap", "pillow")))

    def read(start: int) -> Batch:
        results = [FrameResult(position) for position in range(start, min(start + batch_size, len(images)))]
        pixels = {}
        for result in results:
            try:
                result.digest, result.arrays, image = _read(images[result.position], cache)
            except BadImage:
                if not skip_bad:
                    raise
            else:
                if image is not None:
                    pixels[result.position] = image
        return results, pixels

    def finished() -> Iterator[FrameResult]:
        for results, pixels in _ahead(read, range(0, len(images), batch_size)):
            if missed := [result for result in results if result.position in pixels]:
                outputs = work(list(pixels.values()), [images[position] for position in pixels])
                for result, arrays in zip(missed, list(outputs), strict=True):
                    result.arrays = arrays
                if cache:
                    for result in missed:
                        assert result.digest is not None and result.arrays is not None
                        cache.put(result.digest, result.arrays)
            yield from results

    return progress(finished(), description, total=len(images))


def _read(path: str | Path, cache: Cache | None) -> tuple[str, Arrays | None, Rgb | None]:
    """The file's digest, and either its cached arrays or its pixels."""
    try:
        content = file_digest(path)
        if cache and (arrays := cache.get(content)) is not None:
            return content, arrays, None
        image = read_rgb(path)
        # Otherwise a frame that a simulator overwrites just now would be cached under its old content.
        if file_digest(path) != content:
            raise BadImage("the image changed while it was read", "Wait until it is written.", path)
    except OSError as error:
        raise BadImage(
            f"the image cannot be read ({error.strerror})", "Replace or remove it.", path
        ) from error
    return content, None, image


def _ahead(read: Callable[[int], Batch], starts: range) -> Iterator[Batch]:
    """`map(read, starts)` in threads, never more than a few batches ahead of its consumer."""
    with ThreadPoolExecutor(BATCHES_AHEAD) as pool:
        waiting: deque[Future[Batch]] = deque()
        for start in starts:
            waiting.append(pool.submit(read, start))
            if len(waiting) > BATCHES_AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
