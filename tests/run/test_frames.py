import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from simgap.errors import InputError
from simgap.images.files import BadImage, read_rgb
from simgap.runtime import cache_folder, file_digest, frames, map_frames


def save(path, shade):
    Image.new("RGB", (6, 4), (shade, 0, 0)).save(path)
    return path


@pytest.fixture
def images(tmp_path):
    return [save(tmp_path / f"{shade}.png", shade) for shade in range(20)]


def run(images, fingerprint="one", **options):
    """Each image's shade, and the shades that had to be worked out."""
    worked = []

    def work(pixels, paths):
        worked.extend(int(image[0, 0, 0]) for image in pixels)
        return [{"shade": image[0, 0, :1]} for image in pixels]

    results = list(map_frames(work, images, fingerprint=fingerprint, description="Shades", **options))
    assert [result.position for result in results] == list(range(len(images)))
    return [result.arrays and int(result.arrays["shade"][0]) for result in results], worked


def test_a_repeat_does_no_work(images):
    assert run(images) == (list(range(20)), list(range(20)))
    assert run(images[::-1]) == (list(range(19, -1, -1)), [])
    assert run([]) == ([], [])


def test_the_cache_follows_content_and_not_names(images):
    run(images)
    save(images[3], 200)
    images[4] = images[4].rename(images[4].with_name("renamed.png"))
    assert run(images[:6]) == ([0, 1, 2, 200, 4, 5], [200])


def test_another_fingerprint_or_none_works_again(images):
    run(images[:2])
    for fingerprint in ["two", None, None]:
        assert run(images[:2], fingerprint) == ([0, 1], [0, 1])


def test_arrays_come_back_as_they_went_in(images):
    arrays = {
        "turned": np.arange(6.0).reshape(2, 3).T,
        "none": np.zeros((0, 4)),
        "text": np.array(["vélo", ""]),
    }
    list(map_frames(lambda *_: [arrays], images[:1], fingerprint="x", description=""))
    (result,) = map_frames(None, images[:1], fingerprint="x", description="")
    for name, array in arrays.items():
        np.testing.assert_array_equal(result.arrays[name], array, strict=True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: b"",
        lambda own, other: own[:-1],
        lambda own, other: own[:-1] + bytes([own[-1] ^ 1]),
        lambda own, other: other,
    ],
    ids=["empty", "cut short", "one bit", "another entry"],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(images, damage):
    run(images[:3])
    own, other = (next(cache_folder().rglob(file_digest(image))) for image in images[1:3])
    own.write_bytes(damage(own.read_bytes(), other.read_bytes()))
    assert run(images[:3]) == ([0, 1, 2], [1])
    assert run(images[:3]) == ([0, 1, 2], [])


def test_a_killed_run_resumes(images):
    script = """
import os, sys
from simgap.runtime import map_frames
def work(pixels, paths):
    if pixels[0][0, 0, 0] == 16:
        os._exit(9)
    return [{"shade": image[0, 0, :1]} for image in pixels]
list(map_frames(work, sys.argv[1:], fingerprint="one", description=""))
"""
    assert subprocess.run([sys.executable, "-c", script, *images]).returncode == 9
    assert run(images) == (list(range(20)), [16, 17, 18, 19])


def test_runs_share_a_cache(images):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: run(images, batch_size=1), range(4)))
    assert [shades for shades, _ in runs] == [list(range(20))] * 4
    assert sum(path.is_file() for path in cache_folder().rglob("*")) == 20


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_a_bad_image_is_named_or_skipped(images, spoil):
    spoil(images[1])
    with pytest.raises(BadImage, match=r"1\.png"):
        run(images)
    assert run(images[:3], skip_bad=True)[0] == [0, None, 2]


def test_an_image_overwritten_while_it_is_read_is_not_cached(images, monkeypatch):
    monkeypatch.setattr(frames, "read_rgb", lambda path: read_rgb(save(path, 99)))
    with pytest.raises(BadImage, match="changed while it was read"):
        run(images[:1])


def test_decoding_stays_a_few_batches_ahead(images, monkeypatch):
    decoded = []
    monkeypatch.setattr(frames, "read_rgb", lambda path: decoded.append(path) or read_rgb(path))
    monkeypatch.setattr(frames, "cores", lambda: 2)
    results = map_frames(lambda *_: [{}], images * 50, fingerprint=None, description="", batch_size=1)
    next(results)
    time.sleep(0.05)  # Gives a reader without a bound its chance to run on.
    results.close()
    assert 1 <= len(decoded) <= frames.MIN_AHEAD + 1


def test_work_that_allows_threads_gets_them_after_its_first_batch_and_keeps_its_order(images):
    callers, together = [], threading.Barrier(2, timeout=30)

    def work(pixels, paths):
        callers.append(threading.current_thread())
        if len(callers) > 1:
            together.wait()
        return [{"pixels": pixels[0]}]

    files = (images * 5)[:5]
    results = map_frames(work, files, fingerprint=None, description=None, batch_size=1, threads=lambda: 2)
    assert [one.arrays["pixels"].tolist() for one in results] == [read_rgb(one).tolist() for one in files]
    assert callers[0] is threading.current_thread() not in callers[1:]


def test_a_cache_that_cannot_be_written_says_what_to_do(images, monkeypatch):
    monkeypatch.setenv("SIMGAP_CACHE", str(images[0] / "below a file"))
    with pytest.raises(InputError, match="set SIMGAP_CACHE"):
        run(images)


def test_file_digest_is_xxh3(tmp_path):
    (tmp_path / "empty").touch()
    assert file_digest(tmp_path / "empty") == "99aa06d3014798d86001c324468d497f"  # The published value.
    for name in "ab":
        (tmp_path / name).write_bytes(bytes(1 << 20) + name.encode())
    assert file_digest(tmp_path / "a") != file_digest(tmp_path / "b")
