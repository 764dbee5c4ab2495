import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from image_peers import peer_metrics
from PIL import Image
from scipy import stats

from simgap.errors import InputError
from simgap.images import pair_metrics
from simgap.images.files import read_rgb
from simgap.images.sizes import UnlikeShapes, same_size


def noise(height, width, seed=0, levels=256):
    return np.random.default_rng(seed).integers(0, levels, (height, width, 3), np.uint8)


@settings(max_examples=12)
@given(st.integers(7, 40), st.integers(7, 40), st.integers(0, 99), st.sampled_from([1, 3, 256]))
def test_equal_scikit_image_and_scipy(height, width, seed, levels):
    real, sim = noise(height, width, seed), 255 - noise(height, width, seed + 1, levels)
    found = pair_metrics(real, sim)
    assert found == pytest.approx(peer_metrics(real, sim), rel=1e-5)
    assert found["wd"] == pytest.approx(stats.wasserstein_distance(real.ravel(), sim.ravel()))
    assert found | {"kl": 0} == pytest.approx(pair_metrics(sim, real) | {"kl": 0})


def test_equal_them_on_photographs(data):
    real, sim = map(read_rgb, sorted((data / "kitti-drive").rglob("*.jpg"))[:12:11])
    assert pair_metrics(real, sim) == pytest.approx(peer_metrics(real, sim), rel=1e-5)


def test_eight_bits_do_not_wrap_around():
    black = np.zeros((9, 9, 3), np.uint8)
    for pair in ((black, black + 16), (black + 16, black)):
        found = pair_metrics(*pair)
        assert (found["mse"], round(found["psnr"], 2), found["histi"], found["tsi"]) == (256, 24.05, 0, 0)


def test_a_frame_against_itself():
    image = noise(30, 40)[::-1, ::2]
    perfect = {"ssim": 1, "psnr": math.inf, "mse": 0, "tsi": 0, "wd": 0, "kl": 0, "histi": 1}
    assert pair_metrics(image, image) == pytest.approx(perfect)


def test_a_few_pixels_are_cropped_and_another_resolution_is_shrunk():
    image = noise(375, 1242)
    assert pair_metrics(image[:374, 2:1240], image)["mse"] == 0
    small = noise(20, 30)
    assert pair_metrics(small, small.repeat(2, 0).repeat(2, 1))["mse"] == 0
    classes = noise(40, 60, levels=2)[..., 0] * 9
    assert set(same_size(classes, classes[::2, ::2], labels=True)[0].ravel()) == {0, 9}
    with pytest.raises(UnlikeShapes, match="1242×375 and 640×480"):
        pair_metrics(image, noise(480, 640))


@pytest.mark.parametrize("wrong", [noise(9, 9) / 255, noise(9, 9)[..., 0], noise(6, 9)])
def test_other_arrays_are_refused(wrong):
    with pytest.raises(InputError):
        pair_metrics(wrong, wrong)


def test_grey_rgba_and_sixteen_bit_files_give_the_same_frame(tmp_path):
    grey = noise(12, 12)[..., 0]
    forms = [grey, np.dstack([grey] * 3 + [np.full_like(grey, 255)]), grey.astype(np.uint16) * 257]
    for form in forms:
        Image.fromarray(form).save(tmp_path / "frame.png")
        assert pair_metrics(read_rgb(tmp_path / "frame.png"), np.dstack([grey] * 3))["mse"] == 0
