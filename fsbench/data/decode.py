"""From a file's bytes to RGB pixels, and to an id that does not depend on the container."""

import hashlib
import io
import struct
from contextlib import suppress

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fsbench.episodes import ID_BYTES

Box = tuple[int, int, int, int]
"""Left, top, right, bottom. The right and bottom edges are excluded."""

FORMATS = ("JPEG", "PNG", "WEBP", "PPM", "BMP", "GIF", "TIFF", "JPEG2000", "AVIF")
"""Not all of Pillow's formats: some of the others run external programs."""

MAX_PIXELS = 250_000_000
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is below the 200 megapixels of some phones
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def open_image(data: bytes) -> Image.Image:
    """Read only the header. Raises ValueError, with the reason, for what is not an image of a sane size."""
    too_large = ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise ValueError(impostor(data) or f"it is damaged, or not in a known format ({', '.join(FORMATS)})") from None
    if image.width * image.height > MAX_PIXELS:
        raise too_large
    return image


def impostor(start: bytes) -> str | None:
    """What a file is in place of the data it should hold, judging by its first bytes."""
    if not start:
        return "it is empty"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer (run `git lfs pull`)"
    if start[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "it is an HTML page (download it again)"
    return None


def to_rgb(image: Image.Image) -> Image.Image:
    """8-bit RGB, with transparency flattened on white."""
    if image.mode.startswith(("I", "F")):
        if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):  # Pillow widens 16-bit PGM files
            raise ValueError("its 32-bit or signed values have no fixed range (save it with 8 or 16 bits a channel)")
        values = np.asarray(image, np.int32)  # NumPy 2.0 crashes if it compares big-endian ones with -1
        grey = np.where(values == image.info.get("transparency", -1), 255, values >> 8)
        image = Image.fromarray(grey.astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(data: bytes, box: Box | None = None) -> Image.Image:
    """The upright RGB image, or its `box`. Boxes are annotated on the stored pixels, so EXIF does not turn those."""
    return _pixels(open_image(data), box)


def _pixels(image: Image.Image, box: Box | None) -> Image.Image:
    if box:
        return to_rgb(image).crop(box)
    image.load()
    with suppress(Exception):  # Cameras write malformed EXIF. Pillow turns the pixels before it rewrites the tags.
        ImageOps.exif_transpose(image, in_place=True)
    return to_rgb(image)


def image_id(data: bytes, box: Box | None = None) -> bytes:
    """Decode the image, which raises if it is damaged, and return its id.

    JPEG decoding varies between library versions, so a JPEG's id hashes its bytes. Any other's hashes its pixels.
    """
    image = open_image(data)
    if image.format in ("JPEG", "MPO"):
        image.draft(None, (1, 1))  # reads every byte, and decodes at an eighth of the size
        _pixels(image, None)
        content = hashlib.sha256(b"jpeg")
        content.update(data)
    else:
        image = _pixels(image, box and (0, 0, *image.size))
        content = hashlib.sha256(b"rgb " + struct.pack("<2I", *image.size))
        content.update(image.tobytes())
    if box:
        content = hashlib.sha256(b"crop" + struct.pack("<4i", *box) + content.digest())
    return content.digest()[:ID_BYTES]


def encode(image: Image.Image) -> bytes:
    """Lossless bytes for an image that exists only in memory."""
    saved = io.BytesIO()
    _pixels(image.copy(), None).save(saved, "PNG", compress_level=1, icc_profile=None)
    return saved.getvalue()
