import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from fsbench import FsbenchError
from fsbench.data import load_dataset
from fsbench.data.decode import decode, image_id, open_image
from tests.data import make
from tests.data.make import encoded, noise

RAMP = np.arange(120, dtype=np.uint8).reshape(10, 12) * 2
GREY = Image.fromarray(RAMP)


def turned(form):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(noise(0).transpose(Image.Transpose.ROTATE_90), form, exif=exif)


def cut_out(mode):
    image = GREY.convert(mode)
    image.putalpha(Image.fromarray(np.where(RAMP < 100, 0, 255).astype(np.uint8)))
    return image


def claiming(width, height):
    """A PNG whose header gives this size."""
    data = encoded(noise(0))
    header = b"IHDR" + struct.pack(">2I", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


FORMS = {
    "webp": (encoded(noise(0), "WEBP", lossless=True), noise(0)),
    "bmp": (encoded(noise(0), "BMP"), noise(0)),
    "ppm": (encoded(noise(0), "PPM"), noise(0)),
    "grey": (encoded(GREY), GREY),
    "palette": (encoded(noise(0).quantize()), noise(0).quantize().convert("RGB")),
    "1-bit": (encoded(Image.fromarray(RAMP > 99)), Image.fromarray((RAMP > 99).astype(np.uint8) * 255)),
    "cmyk": (encoded(noise(0).convert("CMYK"), "TIFF"), noise(0)),
    "16-bit png": (encoded(Image.fromarray(RAMP.astype(np.uint16) * 257)), GREY),
    "16-bit pgm": (b"P5 12 10 65535\n" + (RAMP.astype(int) * 257).astype(">u2").tobytes(), GREY),
    "16-bit big-endian tiff": (encoded(Image.fromarray((RAMP.astype(int) * 257).astype(">u2")), "TIFF"), GREY),
    "alpha": (encoded(cut_out("RGB")), Image.fromarray(np.where(RAMP < 100, 255, RAMP).astype(np.uint8))),
    "grey alpha": (encoded(cut_out("L")), Image.fromarray(np.where(RAMP < 100, 255, RAMP).astype(np.uint8))),
    "colour key": (encoded(GREY, transparency=0), Image.fromarray(np.where(RAMP == 0, 255, RAMP).astype(np.uint8))),
    "exif png": (turned("PNG"), noise(0)),
    "exif tiff": (turned("TIFF"), noise(0)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_lossless_image_has_the_pixels_and_the_id_of_its_plain_rgb_png(form):
    data, expected = FORMS[form]
    assert np.array_equal(decode(data), expected.convert("RGB"))
    assert image_id(data) == image_id(encoded(expected.convert("RGB")))


def test_jpeg_is_turned_upright_but_not_under_a_box():
    data = turned("JPEG")
    stored = open_image(data).convert("RGB")
    assert np.array_equal(decode(data), stored.transpose(Image.Transpose.ROTATE_270))
    assert np.array_equal(decode(data, (1, 2, 5, 11)), np.asarray(stored)[2:11, 1:5])


def test_cmyk_jpeg_and_malformed_exif_are_read():
    red = Image.new("RGB", (8, 8), (200, 30, 30))
    for data in encoded(red.convert("CMYK"), "JPEG"), encoded(red, "JPEG", exif=b"Exif\0\0not a TIFF header"):
        assert np.abs(np.asarray(decode(data), dtype=int) - np.asarray(red)).max() <= 2
        assert len(image_id(data)) == 16


def test_ids_tell_apart_bytes_of_a_jpeg_shapes_and_boxes():
    jpeg, png = encoded(noise(0), "JPEG"), encoded(noise(0))
    blank = [encoded(Image.new("RGB", size)) for size in [(2, 3), (3, 2)]]
    boxes = [None, (0, 0, 5, 5), (0, 0, 5, 6)]
    ids = [image_id(data, box) for data in [jpeg, encoded(decode(jpeg)), png, *blank] for box in boxes]
    assert len(set(ids)) == len(ids)


def test_ids_do_not_drift():
    assert load_dataset("digits").pool.fingerprint == "8cbc95987391b8ba64ab447be2c978b7"


BIG = noise(1, (200, 200))
FAULTS = {
    "truncated jpeg": (encoded(BIG, "JPEG")[:-2000], "truncated"),
    "truncated progressive jpeg": (encoded(BIG, "JPEG", progressive=True)[:-2000], "truncated"),
    "truncated png": (encoded(BIG)[:-2000], "truncated"),
    "empty": (b"", "is empty"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 5\n", "Git LFS pointer"),
    "html": (b"\n<!DOCTYPE html><html>Not found</html>", "HTML page"),
    "text": (b"not an image at all", "not in a known format"),
    "float": (encoded(Image.fromarray(RAMP.astype(np.float32)), "TIFF"), "8 or 16 bits"),
    "32-bit": (encoded(Image.fromarray(RAMP.astype(np.int32)), "TIFF"), "8 or 16 bits"),
    "large": (claiming(16_000, 16_000), "250,000,000 pixels"),
    "huge": (claiming(100_000, 100_000), "250,000,000 pixels"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_image_is_refused_by_name_at_loading(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as many training scripts set it
    data, cause = FAULTS[fault]
    rows = [*make.samples(), ("dog", "bad.jpg", data)]
    for source in make.folders(tmp_path / "folders", rows), make.parquet(tmp_path / "table.parquet", rows):
        with pytest.raises(FsbenchError, match=rf"bad\.jpg: .*{cause}"):
            load_dataset(source)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_several_bad_images_are_named_at_once(tmp_path):
    root = make.folders(tmp_path, [*make.samples(), ("café", "one.png", b"x"), ("dog", "two.heic", b"y")])
    with pytest.raises(FsbenchError, match=r"one\.png: .*\n.*two\.heic: "):
        load_dataset(root)


def test_a_200_megapixel_photograph_is_within_the_limit():
    assert open_image(claiming(16_320, 12_240)).size == (16_320, 12_240)
