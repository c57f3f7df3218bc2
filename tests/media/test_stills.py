import numpy as np
import pytest
from PIL import Image, ImageCms

from stbfilter.errors import StbfilterError
from stbfilter.media.stills import read_still
from tests.support import footage

RGB = footage.picture(3)
ORIENTATION = 0x0112


def difference(picture, rgb=RGB):
    return np.abs(picture.rgb.astype(int) - rgb).mean()


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *((suffix, "RGB") for suffix in ("png", "jpg", "webp", "avif", "heic", "bmp", "tiff")),
        ("jpg", "CMYK"),
        ("tiff", "CMYK"),
        ("png", "RGBA"),
        ("png", "P"),
        ("gif", "P"),
    ],
)
def test_every_way_of_saving_gives_the_same_picture(tmp_path, suffix, mode):
    image = Image.fromarray(RGB)
    image = image.quantize() if mode == "P" else image.convert(mode)
    image.save(tmp_path / f"a.{suffix}", quality=95)
    picture = read_still((tmp_path / f"a.{suffix}").rename(tmp_path / "misnamed.dat"))
    assert difference(picture) < 3
    assert picture.aspect == pytest.approx(16 / 9)


@pytest.mark.parametrize("suffix", ["jpg", "webp", "png", "heic"])
@pytest.mark.parametrize(("tag", "stored"), [(6, np.rot90(RGB)), (2, RGB[:, ::-1])])
def test_a_phone_photo_is_turned_upright(tmp_path, suffix, tag, stored):
    exif = Image.Exif()
    exif[ORIENTATION] = tag
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=exif.tobytes(), quality=95)
    picture = read_still(tmp_path / f"a.{suffix}")
    assert difference(picture) < 3
    assert picture.aspect == pytest.approx(16 / 9)


def test_a_large_photo_is_averaged_down(tmp_path):
    Image.fromarray(RGB.repeat(16, 0).repeat(16, 1)).save(tmp_path / "a.jpg", quality=95)
    assert difference(read_still(tmp_path / "a.jpg")) < 2


def test_sixteen_bit_grey_is_scaled_and_not_clipped(tmp_path):
    Image.fromarray(RGB[..., 1].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert difference(read_still(tmp_path / "a.png"), RGB[..., 1:2]) == 0


def test_what_is_transparent_is_black(tmp_path):
    alpha = np.full(RGB.shape[:2], 255, np.uint8)
    alpha[:30] = 0
    Image.fromarray(np.dstack([RGB, alpha])).save(tmp_path / "a.png")
    assert difference(read_still(tmp_path / "a.png"), RGB * (alpha[..., None] > 0)) == 0


def test_black_artwork_on_transparency_stays_visible(tmp_path):
    Image.fromarray(np.dstack([RGB * 0, 255 - RGB[..., 1]])).save(tmp_path / "a.png")
    assert difference(read_still(tmp_path / "a.png"), RGB[..., 1:2]) < 1


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_for_blue = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ")
    red_for_blue = red_for_blue.replace(b"?XYZ", b"bXYZ")
    Image.fromarray(RGB[..., ::-1]).save(tmp_path / "a.png", icc_profile=red_for_blue)
    Image.fromarray(RGB).save(tmp_path / "b.png", icc_profile=profile[:100])
    assert difference(read_still(tmp_path / "a.png")) < 1
    assert difference(read_still(tmp_path / "b.png")) == 0


def test_each_refusal_names_its_cause(tmp_path):
    whole = footage.still(tmp_path / "whole.png", 3).read_bytes()
    (tmp_path / "cut.png").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.jpg").write_text("not a picture")
    (tmp_path / "huge.ppm").write_bytes(b"P6 12000 12000 255\n")
    Image.fromarray(RGB).save(tmp_path / "program.eps")
    for name, cause in [
        ("cut.png", "damaged"),
        ("text.jpg", "not a picture"),
        ("program.eps", "not a picture"),
        ("huge.ppm", "megapixels"),
        ("absent.png", "No such file"),
        (".", "not a file"),
    ]:
        with pytest.raises(StbfilterError, match=cause):
            read_still(tmp_path / name)
