import json

import h5py
import numpy as np
import pytest

from fsbench import FsbenchError
from fsbench.data import DATASETS, load_dataset
from fsbench.data.decode import decode
from fsbench.data.sources import tfrecord
from tests.data import make
from tests.data.make import content, example, record, records, samples, write


def test_the_checksum_is_masked_crc32c():
    crc = 0xE3069283  # the standard check value, for "123456789"
    assert tfrecord._checksum(b"123456789") == (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32


def test_labels_of_several_bytes():
    assert tfrecord.image_and_label(example(b"x" * 300, 1393)) == (b"x" * 300, 1393)


LEAF, INNER = {"children_ids": []}, {"children_ids": ["x"]}


@pytest.mark.parametrize(
    "kind",
    [
        {"classes_per_split": {"TRAIN": 2, "VALID": 1, "TEST": 2}},
        {
            "superclasses_per_split": {"TRAIN": 2, "VALID": 1, "TEST": 1},
            "classes_per_superclass": {"0": 1, "1": 1, "2": 1, "3": 2},
        },
        {
            "split_subgraphs": {"TRAIN": [INNER, LEAF, LEAF], "VALID": [LEAF], "TEST": [LEAF, INNER, LEAF]},
            "images_per_class": {"TRAIN": {}},
        },
    ],
)
def test_each_kind_of_specification_gives_the_splits(tmp_path, kind):
    spec = records(tmp_path, samples("edcba")) / "dataset_spec.json"
    write(spec, json.dumps({"name": "mine", "class_names": dict(enumerate("edcba"))} | kind))
    found = [load_dataset(tmp_path, split).pool.classes for split in ("train", "val", "test")]
    assert found == [("d", "e"), ("c",), ("a", "b")]


IMAGE = make.encoded(make.noise(0))
GOOD = record(example(IMAGE, 2))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (GOOD + GOOD[:-9], "record 1 of .*cut short"),
        (GOOD + GOOD[:5], "record 1 of .*cut short"),
        (GOOD + record(b"", length=2**60), "record 1 of .*cut short"),
        (GOOD[:90] + bytes([GOOD[90] ^ 1]) + GOOD[91:], "record 0 of .*fails its checksum"),
        (b"\x07" + GOOD[1:], "record 0 of .*length fails its checksum"),
        (GOOD * 3, "has 3 records, but dataset_spec.json says 4"),
        (record(b"\xff" * 30), "not an example"),
        (record(example(IMAGE, 1)), "its label is 1"),
        (record(example(b"junk", 2)) * 4, "record 3: it is damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=range(10),
)
def test_a_damaged_record_is_refused(tmp_path, data, message):
    write(records(tmp_path, samples()) / "2.tfrecords", data)
    with pytest.raises(FsbenchError, match=rf"(?s)(?=.*2\.tfrecords).*{message}"):
        load_dataset(tmp_path)


def test_missing_files_are_refused(tmp_path):
    (records(tmp_path, samples()) / "2.tfrecords").unlink()
    with pytest.raises(FsbenchError, match=r"2\.tfrecords, which holds class 'dog', is missing"):
        load_dataset(tmp_path)
    write(tmp_path / "dataset_spec.json", "{}")
    with pytest.raises(FsbenchError, match="not a Meta-Dataset specification"):
        load_dataset(tmp_path)
    (tmp_path / "dataset_spec.json").unlink()
    with pytest.raises(FsbenchError, match=r"not the dataset_spec\.json"):
        load_dataset(tmp_path)


def test_records_of_a_named_data_set_are_a_variant_of_it(tmp_path):
    folder = records(tmp_path / "dtd", samples(DATASETS["dtd"].classes["test"], count=120), name="dtd")
    by_name, by_path = load_dataset("dtd", data_dir=tmp_path), load_dataset(folder)
    assert (by_name.status, by_path.status, by_path.name) == ("records", "records", "dtd")
    (folder / "0.tfrecords").unlink()
    data = load_dataset(folder)
    assert (data.status, data.differences) == ("partial", ("1 of 7 classes are missing: 'banded'",))


@pytest.mark.parametrize(("name", "classes"), [("omniglot", ["Angelic-character01"]), ("mnist", ["class_7"])])
def test_records_are_not_prepared_again(tmp_path, name, classes):
    rows = samples(classes, count=1)
    (image,) = load_dataset(records(tmp_path, rows, name)).images([0])
    assert np.array_equal(image, decode(rows[0][2]))


def to_hdf5(folder, rows):
    for number, name in enumerate(dict.fromkeys(name for name, *_ in rows)):
        (folder / f"{number}.tfrecords").unlink()
        with h5py.File(folder / f"{number}.h5", "w") as file:
            for place, data in enumerate(data for label, _, data in rows if label == name):
                file[f"{place}/image"] = np.asarray(decode(data))
    return folder


def test_hdf5_files(tmp_path):
    rows = samples()[::2]
    folder = to_hdf5(records(tmp_path / "h5", rows), rows)
    assert content(load_dataset(folder)) == content(load_dataset(make.folders(tmp_path / "folders", rows)))
    write(folder / "1.h5", (folder / "1.h5").read_bytes()[:1000])
    with pytest.raises(FsbenchError, match=r"1\.h5: .*truncated"):
        load_dataset(folder)


def test_the_hdf5_copy_of_a_named_data_set_is_altered(tmp_path):
    rows = samples(DATASETS["dtd"].classes["test"], count=120)
    assert load_dataset(to_hdf5(records(tmp_path, rows, name="dtd"), rows)).status == "altered"
