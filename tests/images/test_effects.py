import io

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy import ndimage

from simgap.errors import InputError
from simgap.images import effects
from simgap.images.effects import Effects
from simgap.images.light import decode, to_image, to_light

STRONG = {
    "haze": 0.5, "rain": 1, "motion": 7.5, "blur": 2, "bloom": 1, "vignette": 0.5, "exposure": -1,
    "resolution": 0.3, "noise": 0.1, "colour": (1.2, 1, 0.8), "saturation": 0.3, "contrast": 1.4, "jpeg": 20,
}  # fmt: skip
images = arrays(np.uint8, st.tuples(st.integers(1, 24), st.integers(1, 24), st.just(3)))


@pytest.fixture
def photo():
    blobs = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    return blobs.repeat(8, axis=0).repeat(8, axis=1)


def test_srgb_has_its_published_values_and_every_level_survives():
    assert decode([0, 10, 128, 188, 255]) == pytest.approx([0, 0.003035, 0.215861, 0.502886, 1], abs=1e-6)
    levels = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    assert np.array_equal(to_image(to_light(levels)), levels)


@given(images)
def test_the_defaults_change_nothing(image):
    assert np.array_equal(Effects().apply(image), image)


@given(images, st.sets(st.sampled_from(sorted(STRONG))))
def test_any_chain_keeps_the_size_and_its_input_and_repeats(image, names):
    chain, before = Effects(**{name: STRONG[name] for name in names}), image.copy()
    result = chain.apply(image, seed=3)
    assert (result.shape, result.dtype) == (image.shape, np.uint8)
    assert np.array_equal(image, before)
    assert np.array_equal(result, chain.apply(image, seed=3))


@pytest.mark.parametrize("name", STRONG)
def test_each_effect_changes_the_image_and_moves_nothing(photo, name):
    result = Effects(**{name: STRONG[name]}).apply(photo)
    assert np.abs(result.astype(int) - photo).mean() > 0.3
    shifts = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)]
    likeness = [np.corrcoef(np.roll(result, shift, (0, 1)).ravel(), photo.ravel())[0, 1] for shift in shifts]
    assert shifts[np.argmax(likeness)] == (0, 0)


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        (Effects(exposure=1), [0.4317] * 3),
        (Effects(haze=0.25), [0.75 * 0.21586 + 0.25 * 0.7] * 3),
        (Effects(colour=(2, 1, 0.5)), [0.4317, 0.21586, 0.1079]),
        (Effects(colour=(2, 1, 1), saturation=0), [0.21586 * 1.2126] * 3),
        (Effects(contrast=2), [0.21586**2 / 0.18] * 3),
        (Effects(bloom=1, blur=3, motion=5, resolution=0.5), [0.21586] * 3),
    ],
)
def test_grey_becomes_what_the_formula_says(chain, expected):
    result = to_light(chain.apply(np.full((16, 16, 3), 128, np.uint8)))
    assert result == pytest.approx(np.broadcast_to(expected, result.shape), rel=0.012)


def test_blur_is_scipys_gaussian(photo):
    light = to_light(photo)
    expected = ndimage.gaussian_filter(light, (2, 2, 0), mode="mirror")
    assert effects.blur(light, 2) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("angle", [0, 45, 90])
def test_a_smear_spreads_a_point_along_a_line_of_its_length(angle):
    point = np.zeros((41, 41, 3), np.float32)
    point[20, 20] = 1
    weights = np.maximum(effects.smear(point, 18, angle)[..., 0], 0)
    down, across = np.mgrid[-20:21, -20:21]
    along = across * np.cos(np.radians(angle)) - down * np.sin(np.radians(angle))
    assert weights.sum() == pytest.approx(1, abs=1e-4)
    assert (weights * along**2).sum() == pytest.approx(18**2 / 12, rel=0.02)


@pytest.mark.parametrize("level", [0.1, 0.8])
def test_noise_grows_with_the_root_of_the_light(level):
    noisy = effects.noise(np.full((200, 200, 3), level, np.float32), 0.05, np.random.default_rng(0))
    assert noisy.mean() == pytest.approx(level, abs=1e-3)
    assert noisy.std() == pytest.approx(0.05 * level**0.5, rel=0.06)


def test_adding_rain_leaves_the_noise_as_it_was(photo):
    dry, wet = (Effects(rain=rain, noise=0.1).apply(photo, seed=1) for rain in (0, 0.05))
    assert (dry == wet).mean() > 0.8


def test_bloom_adds_its_share_of_the_highlights():
    light = np.zeros((200, 200, 3), np.float32)
    light[98:102, 98:102] = 10.7
    assert (effects.bloom(light, 0.5) - light).sum() == pytest.approx(0.5 * 10 * 16 * 3, rel=0.02)


def test_a_vignette_spares_the_middle():
    shaded = effects.vignette(np.ones((21, 31, 3), np.float32), 0.4)
    assert (shaded[10, 15, 0], shaded[0, 0, 0], shaded[-1, -1, 0]) == pytest.approx((1, 0.6, 0.6))


def test_jpeg_agrees_with_pillow(photo):
    Image.fromarray(photo).save(file := io.BytesIO(), "JPEG", quality=30)
    assert np.abs(effects.compress(photo, 30).astype(int) - np.array(Image.open(file))).mean() < 0.5


def test_a_chain_is_a_short_readable_file():
    text = b"blur = 1.5\njpeg = 40\n"
    assert msgspec.to_builtins(msgspec.toml.decode(text, type=Effects)) == {"blur": 1.5, "jpeg": 40}


def test_numpy_numbers_are_accepted(photo):
    assert np.array_equal(Effects(blur=np.float32(2)).apply(photo), Effects(blur=2).apply(photo))


@pytest.mark.parametrize("wrong", [{"blur": -1}, {"resolution": 0}, {"jpeg": 101}, {"noise": float("nan")}])
def test_a_value_out_of_range_is_named(photo, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Effects(**wrong).apply(photo)
