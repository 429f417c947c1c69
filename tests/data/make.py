"""Small data sets in each form."""

import io
import json
import struct

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from fsbench.episodes import Sampler, episode_hash, parse_protocol

CLASSES = ("bullet train", "café", "dog", "test", "猫")


def noise(seed, size=(12, 10)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8))


def encoded(image, form="PNG", **options):
    saved = io.BytesIO()
    image.save(saved, form, **options)
    return saved.getvalue()


def samples(classes=CLASSES, count=4, seed=0):
    """(class, file name, bytes), with PNG and JPEG in turn."""
    return [
        (name, f"{place}-{number}.{suffix}", encoded(noise([seed, place, number]), form))
        for place, name in enumerate(classes)
        for number in range(count)
        for suffix, form in [[("png", "PNG"), ("jpg", "JPEG")][number % 2]]
    ]


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def folders(root, rows):
    for name, file, data in rows:
        write(root / name / file, data)
    return root


def csv_list(root, rows):
    for _, file, data in rows:
        write(root / "photos" / file, data)
    return write(root / "list.csv", "path,label\n" + "".join(f"photos/{file},{name}\n" for name, file, _ in rows))


def parquet(path, rows, names=None, image="image", label="label", **columns):
    """With `names`, the labels are a ClassLabel, as `datasets` writes it."""
    table = pa.table(
        {
            image: [{"bytes": data, "path": file} for _, file, data in rows],
            label: [names.index(name) if names else name for name, *_ in rows],
            **columns,
        }
    )
    if names:
        features = {image: {"_type": "Image"}, label: {"_type": "ClassLabel", "names": list(names)}}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, row_group_size=max(7, len(rows) // 3))
    return path


def _varint(value):
    return bytes([value & 0x7F | 0x80]) + _varint(value >> 7) if value > 0x7F else bytes([value])


def _field(number, data):
    return bytes([number << 3 | 2]) + _varint(len(data)) + data


def example(image, label):
    features = {b"label": _field(3, _field(1, _varint(label))), b"image": _field(1, _field(1, image))}
    return _field(1, b"".join(_field(1, _field(1, name) + _field(2, value)) for name, value in features.items()))


def record(payload, length=None):
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32)

    return checked(struct.pack("<Q", length or len(payload))) + checked(payload)


def records(root, rows, name="mine", splits=None):
    """`splits` is the number of train, validation and test classes. By default all are test classes."""
    classes = {}
    for label, _, data in rows:
        classes.setdefault(label, []).append(data)
    for number, images in enumerate(classes.values()):
        write(root / f"{number}.tfrecords", b"".join(record(example(data, number)) for data in images))
    spec = {
        "name": name,
        "classes_per_split": dict(zip(["TRAIN", "VALID", "TEST"], splits or [0, 0, len(classes)], strict=True)),
        "images_per_class": dict(enumerate(map(len, classes.values()))),
        "class_names": dict(enumerate(classes)),
        "path": "/somewhere/else",
    }
    write(root / "dataset_spec.json", json.dumps(spec))
    return root


def content(data):
    """All that a run takes from a data set."""
    episodes = Sampler(data.pool, parse_protocol("2w1s1q")).episodes(5)
    pixels = [image.tobytes() for image in data.images(range(len(data.pool)))]
    return data.pool.classes, data.pool.sizes, episode_hash(data.pool, episodes), pixels


def snapshot(root):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*") if path.is_file()}
