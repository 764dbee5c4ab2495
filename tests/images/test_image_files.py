import numpy as np
import pytest
from PIL import ExifTags, Image

from simgap.images.files import BadImage, read_mask, read_rgb, read_size, read_stored


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize(("orientation", "size"), [(3, (30, 20)), (6, (20, 30)), (9, (30, 20))])
def test_the_size_is_that_of_the_upright_pixels(tmp_path, suffix, orientation, size):
    path, exif = tmp_path / f"frame{suffix}", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", (30, 20)).save(path, exif=exif)
    assert read_size(path) == read_rgb(path).shape[1::-1] == size


def test_an_orientation_in_xmp_turns_the_size_too(tmp_path):
    path = tmp_path / "frame.jpg"
    Image.new("RGB", (30, 20)).save(path, xmp=b'<rdf:Description tiff:Orientation="6"/>')
    assert read_size(path) == read_rgb(path).shape[1::-1] == (20, 30)


@pytest.mark.parametrize("suffix", [".png", ".ppm", ".tif"])
def test_grey_of_16_bits_is_scaled(tmp_path, suffix):
    Image.fromarray(np.full((1, 1), 0x8080, np.uint16)).save(tmp_path / f"frame{suffix}")
    assert read_rgb(tmp_path / f"frame{suffix}").tolist() == [[[128, 128, 128]]]


@pytest.mark.parametrize("grey", [np.float32(0.5), np.int32(128)])
def test_values_without_a_known_white_are_refused(tmp_path, grey):
    Image.fromarray(np.full((4, 4), grey)).save(tmp_path / "frame.tif")
    with pytest.raises(BadImage, match="white is unknown"):
        read_rgb(tmp_path / "frame.tif")


def test_a_mask_is_turned_upright_as_its_image_is(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(stored := np.arange(6, dtype=np.uint8).reshape(2, 3)).save(tmp_path / "m.png", exif=exif)
    for read in (read_stored, read_mask):
        assert read(tmp_path / "m.png")[0].tolist() == np.rot90(stored, -1).tolist()
