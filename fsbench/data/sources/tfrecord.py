"""Reading TFRecord files of `tf.train.Example`s, without TensorFlow."""

import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from fsbench.data.decode import impostor

HEAD = struct.Struct("<QI")
"""A record is its length, the length's checksum, the payload and the payload's checksum."""
TAIL = struct.Struct("<I")


def records(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each payload and its offset in the file. Raises ValueError for a damaged record."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if cause := impostor(file.peek(256)):
            raise ValueError(cause)
        while head := file.read(HEAD.size):
            if len(head) < HEAD.size:
                raise ValueError("it is cut short")
            length, checksum = HEAD.unpack(head)
            if checksum != _checksum(head[:8]):
                raise ValueError("its length fails its checksum")
            offset = file.tell()
            if offset + length + TAIL.size > size:
                raise ValueError("it is cut short")
            payload = file.read(length)
            if TAIL.unpack(file.read(TAIL.size))[0] != _checksum(payload):
                raise ValueError("it fails its checksum")
            yield offset, payload


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def image_and_label(example: bytes) -> tuple[bytes, int]:
    """Example{1: Features{1: {1: name, 2: Feature{1: BytesList{1: value}, 3: Int64List{1: value}}}}}"""
    try:
        entries = [dict(_fields(entry)) for _, entry in _fields(dict(_fields(example))[1])]
        features = {entry[1]: dict(_fields(entry[2])) for entry in entries}
        image, label = dict(_fields(features[b"image"][1]))[1], dict(_fields(features[b"label"][3]))[1]
        return image, _varint(label, 0)[0]
    except LookupError:
        raise ValueError("it is not an example with an `image` and a `label`") from None


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the bytes of each field of a protocol buffer that holds only strings, messages and integers."""
    at = 0
    while at < len(message):
        tag, start = _varint(message, at)
        length, at = _varint(message, start)
        if tag & 7 == 2:
            start, at = at, at + length
        yield tag >> 3, message[start:at]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The integer that starts at `at`, and where it ends."""
    value = 0
    for place in range(10):
        value |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            return value, at + place + 1
    raise IndexError
