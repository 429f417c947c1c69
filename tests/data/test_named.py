"""The named data sets, on small copies in their publishers' layouts."""

import json
import shutil

import numpy as np
import pytest
from scipy.io import savemat

from fsbench import FsbenchError
from fsbench.data import DATASETS, benchmarks, declaration, load_benchmark, load_dataset, pin
from fsbench.data.decode import decode, image_id
from fsbench.data.named import _plain
from fsbench.data.sources import archives
from fsbench.episodes import parse_protocol
from tests.data import make
from tests.data.make import encoded, folders, noise, parquet, samples, write

PUBLISHED = {
    "ilsvrc_2012": (712, 158, 130, 165_682),
    "omniglot": (883, 81, 659, 13_180),
    "aircraft": (70, 15, 15, 1_500),
    "cu_birds": (140, 30, 30, 1_770),
    "dtd": (33, 7, 7, 840),
    "quickdraw": (241, 52, 52, 7_710_295),
    "fungi": (994, 200, 200, 13_116),
    "vgg_flower": (71, 15, 16, 1_425),
    "traffic_sign": (0, 0, 43, 39_209),
    "mscoco": (0, 40, 40, 346_980),
    "mnist": (0, 0, 10, 10_000),
    "cifar10": (0, 0, 10, 10_000),
    "cifar100": (0, 0, 100, 10_000),
    "mini_imagenet": (64, 16, 20, 12_000),
    "tiered_imagenet": (351, 97, 160, 206_209),
    "cifar_fs": (64, 16, 20, 12_000),
    "fc100": (60, 20, 20, 12_000),
    "digits": (0, 0, 10, 1_797),
}


@pytest.mark.parametrize("name", DATASETS)
def test_a_declaration_has_the_published_counts_and_disjoint_splits(name):
    declared = DATASETS[name]
    assert (*map(len, declared.classes.values()), sum(declared.counts["test"].values())) == PUBLISHED[name]
    assert len({_plain(each) for names in declared.classes.values() for each in names}) == sum(PUBLISHED[name][:3])


def test_hierarchies():
    imagenet, omniglot = DATASETS["ilsvrc_2012"], DATASETS["omniglot"]
    assert imagenet.hierarchy("test").leaves("n03183080") == set(imagenet.classes["test"])
    assert len(imagenet.omitted) == 403
    assert [len(omniglot.hierarchy(split).children) for split in omniglot.classes] == [25, 5, 20]


def test_benchmarks():
    known = benchmarks()
    assert set(known) == {"quick", "meta-dataset", "cifar-fs", "fc100", "mini-imagenet", "tiered-imagenet"}
    assert known["meta-dataset"].datasets == tuple(PUBLISHED)[:10]
    for benchmark in known.values():
        assert set(benchmark.hashes) <= set(benchmark.datasets) <= set(DATASETS)
        assert tuple(parse_protocol(name).name for name in benchmark.protocols) == benchmark.protocols
    assert known["cifar-fs"].pinned_hash("cifar_fs", "5w1s", 599) is None
    with pytest.raises(FsbenchError, match="Did you mean 'cifar-fs'"):
        load_benchmark("cifar_fs")


def sizes(data):
    return dict(zip(data.pool.classes, data.pool.sizes, strict=True))


@pytest.mark.parametrize(
    ("name", "inner", "expected"),
    [
        ("dtd", "dtd/dtd/images/banded", "banded"),
        ("cu_birds", "CUB_200_2011/images/009.Brewer_Blackbird", "009.Brewer_Blackbird"),
        ("cu_birds", "cu_birds/train/brewer blackbird", "009.Brewer_Blackbird"),
        ("traffic_sign", "traffic_sign/GTSRB/Final_Training/Images/00001", "01.Speed limit (30km/h)"),
        ("omniglot", "omniglot/images_evaluation/Angelic/character02", "Angelic-character02"),
        ("ilsvrc_2012", "ILSVRC2012_img_train/n02666196", "n02666196"),
        ("tiered_imagenet", "imagenet/train/n01440764", "n01440764"),
        ("mini_imagenet", "mini_imagenet/test/n01930112", "n01930112"),
    ],
)
def test_archives_of_class_folders(tmp_path, name, inner, expected, capsys):
    write(folders(tmp_path, samples([inner])) / inner / "GT-00001.csv", "Filename;Width")
    data = load_dataset(name, data_dir=tmp_path)
    assert (data.name, data.status, sizes(data)) == (name, "partial", {expected: 4})
    assert f"copy of {name} is partial" in capsys.readouterr().err


def test_omniglot_is_inverted_after_its_ids_are_taken(tmp_path):
    ((*_, png),) = rows = samples(["omniglot/images_evaluation/Angelic/character02"], count=1)
    data = load_dataset("omniglot", data_dir=folders(tmp_path, rows))
    assert (data.pool.ids.tobytes(), data.inverted, data.pool.hierarchy.kind) == (image_id(png), True, "bilevel")
    assert np.array_equal(data.images([0])[0], 255 - np.asarray(decode(png)))


def test_imagenet_leaves_out_its_known_duplicates_and_its_validation_images(tmp_path):
    for place, file in enumerate(
        ["train/n01443537/n01443537_1194", "train/n01443537/n01443537_119", "val/n01443537/a"]
    ):
        write(tmp_path / f"ilsvrc_2012/{file}.JPEG", encoded(noise(place), "JPEG"))
    assert load_dataset("ilsvrc_2012", "train", data_dir=tmp_path).pool.ids.tobytes() == image_id(
        encoded(noise(1), "JPEG")
    )
    assert sizes(load_dataset("tiered_imagenet", data_dir=tmp_path)) == {"n01443537": 2}


def test_aircraft_is_cropped_as_annotated(tmp_path):
    root, photo = tmp_path / "fgvc-aircraft-2013b/data", encoded(noise(0, (40, 30)), "JPEG")
    for name in "0000001", "0000002":
        write(root / f"images/{name}.jpg", photo)
    write(root / "images_box.txt", "0000003 1 1 9 9\n0000002 2 2 9 9\n0000001 3 5 33 10\n")
    write(root / "images_variant_trainval.txt", "0000001 Boeing 717\r\n0000003 F/A-18\r\n")
    write(root / "images_variant_test.txt", "0000002 CRJ-200\n")
    data = load_dataset("aircraft", data_dir=tmp_path)
    assert data.pool.classes == ("Boeing 717", "CRJ-200")
    assert np.array_equal(data.images([0])[0], np.asarray(decode(photo))[5:10, 3:33])
    with pytest.raises(FsbenchError, match=r"0000003\.jpg: No such file"):
        load_dataset("aircraft", "train", data_dir=tmp_path)
    write(root / "images_box.txt", "<html>")
    with pytest.raises(FsbenchError, match=r"images_box\.txt: it is an HTML page"):
        load_dataset("aircraft", data_dir=tmp_path)


def test_aircraft_without_its_boxes_is_altered(tmp_path):
    parquet(tmp_path / "aircraft/all.parquet", samples(DATASETS["aircraft"].classes["test"], count=100))
    assert load_dataset("aircraft", data_dir=tmp_path).status == "altered"


@pytest.mark.parametrize(
    ("bbox", "expected"),
    [
        ((10, 20, 10, 5), (8, 19, 21, 26)),  # 8.5 and 20.5 round to even
        ((0.5, 0.5, 39, 29), (0, 0, 40, 30)),
        ((5.2, 5.2, 0, 0), (5, 5, 6, 6)),
        ((45, 5, 2, 2), None),
    ],
)
def test_coco_boxes(bbox, expected):
    assert archives.coco_box(bbox, 40, 30) == expected


@pytest.mark.parametrize("inner", ["annotations", "."])
def test_mscoco_has_one_crop_an_annotation(tmp_path, inner):
    photo = write(tmp_path / "mscoco/train2017/000000000009.jpg", encoded(noise(0, (40, 30)), "JPEG")).read_bytes()
    objects = [(2, [10, 20, 10, 5]), (3, [1, 1, 5, 5]), (3, [9, 1, 5, 5]), (3, [45, 5, 2, 2]), (1, [1, 1, 5, 5])]
    for kept, cars in (5, {"car": 2}), (1, {}):
        annotations = {
            "images": [{"id": 9, "file_name": "000000000009.jpg", "width": 40, "height": 30}],
            "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}, {"id": 3, "name": "car"}],
            "annotations": [{"image_id": 9, "category_id": kind, "bbox": box} for kind, box in objects[:kept]],
        }
        write(tmp_path / "mscoco" / inner / "instances_train2017.json", json.dumps(annotations))
        data = load_dataset("mscoco", data_dir=tmp_path)
        assert sizes(data) == {"bicycle": 1, **cars}
        assert np.array_equal(data.images([0])[0], np.asarray(decode(photo))[19:26, 8:21])


def test_fungi_pools_train_and_val(tmp_path):
    categories = [{"id": 0, "name": "Abortiporus biennis"}, {"id": 8, "name": "Agaricus campestris"}]
    for part, labels in {"train": {1: 8, 2: 0}, "val": {3: 8}}.items():
        listing = {
            "categories": categories,
            "images": [{"id": number, "file_name": f"images/x/{number}.JPG"} for number in labels],
            "annotations": [{"image_id": number, "category_id": label} for number, label in labels.items()],
        }
        write(tmp_path / f"fungi/{part}.json", json.dumps(listing))
        for number in labels:
            write(tmp_path / f"fungi/images/x/{number}.JPG", encoded(noise(number), "JPEG"))
    assert sizes(load_dataset("fungi", data_dir=tmp_path)) == {"0008.Agaricus campestris": 2}


def test_flower_labels_count_from_one(tmp_path):
    for number in 1, 2, 3:
        write(tmp_path / f"vgg_flower/jpg/image_0000{number}.jpg", encoded(noise(number), "JPEG"))
    savemat(tmp_path / "vgg_flower/imagelabels.mat", {"labels": np.array([[10, 5, 10]], dtype=np.uint8)})
    data = load_dataset("vgg_flower", data_dir=tmp_path)
    assert data.pool.classes == ("005.english marigold",)
    assert data.pool.ids.tobytes() == image_id(encoded(noise(2), "JPEG"))


def test_quickdraw_bitmaps_are_read_in_place_and_not_inverted(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "BITMAPS_A_BATCH", 2)
    bitmaps = np.stack([noise(number, (28, 28)).convert("L") for number in range(5)])
    (tmp_path / "quickdraw").mkdir()
    np.save(file := tmp_path / "quickdraw/full_numpy_bitmap_animal migration.npy", bitmaps.reshape(5, 784))
    data = load_dataset("quickdraw", data_dir=tmp_path)
    assert sizes(data) == {"animal migration": 5}
    assert {image.tobytes() for image in data.images(range(5))} == {each.repeat(3).tobytes() for each in bitmaps}
    assert image_id(encoded(data.images([0])[0])) == data.pool.ids[0].tobytes()
    write(file, file.read_bytes()[:-1])
    with pytest.raises(FsbenchError, match=r"migration\.npy: it is damaged"):
        load_dataset("quickdraw", data_dir=tmp_path)


@pytest.mark.parametrize("name", ["aircraft", "quickdraw", "fungi", "traffic_sign", "mscoco"])
def test_a_missing_archive_says_what_to_download_and_where_to_put_it(tmp_path, name):
    (tmp_path / name).mkdir()
    for _ in "empty", "not unpacked":
        with pytest.raises(FsbenchError, match=f"Download .* and unpack it in {tmp_path}/{name}"):
            load_dataset(name, data_dir=tmp_path)
        write(tmp_path / name / "archive.zip", b"PK")


def one_each(labels):
    return [(label, f"{place}.png", encoded(noise(place, (2, 2)))) for place, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("name", "labels", "number", "expected"),
    [
        ("omniglot", 1623, 964, "Angelic-character01"),
        ("vgg_flower", 102, 4, "005.english marigold"),
        ("ilsvrc_2012", 1000, 398, "n02666196"),
    ],
)
def test_hub_copies_with_numbered_classes(hub, name, labels, number, expected):
    rows = one_each(range(labels))
    parquet(hub.root / DATASETS[name].origin.hub / "train.parquet", rows)
    data = load_dataset(name)
    assert data.pool.classes == tuple(sorted(DATASETS[name].classes["test"]))
    assert data.pool.ids[data.pool.classes.index(expected)].tobytes() == image_id(rows[number][2])


def test_the_hub_copy_of_cifar100_serves_three_data_sets_and_is_looked_up_once(hub):
    names = list(DATASETS["cifar100"].classes["test"])
    for seed, part in enumerate(["train", "test"]):
        file = hub.root / f"uoft-cs/cifar100/{part}.parquet"
        parquet(file, samples(names, 1, seed), names, "img", "fine_label", coarse_label=[0] * 100)
    assert [set(load_dataset(name).pool.sizes) for name in ("cifar_fs", "fc100", "cifar100")] == [{2}, {2}, {1}]
    assert len(hub.calls) == 1


def test_the_hub_copy_of_mini_imagenet_keeps_its_own_class_splits(hub):
    rows = one_each(range(100))
    for part, chosen in {"train": rows[:64], "validation": rows[64:80], "test": rows[80:]}.items():
        parquet(hub.root / f"GATE-engine/mini_imagenet/{part}.parquet", chosen)
    data = load_dataset("mini_imagenet")
    assert data.pool.classes == DATASETS["mini_imagenet"].classes["test"]
    assert data.pool.ids.tobytes() == b"".join(image_id(png) for *_, png in rows[80:])


def test_a_class_split_makes_a_named_data_set_a_custom_one(tmp_path):
    file = write(tmp_path / "odd.json", '{"train": [0, 2], "test": [1, 3]}')
    data = load_dataset("digits", "train", class_split=file)
    assert (data.name, data.status, data.pool.classes) == ("digits:odd", "custom", ("0", "2"))


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the files that pinning writes."""
    shutil.copytree(pin.PINS.parent / "classes", tmp_path / "data/classes")
    monkeypatch.setattr(pin, "BENCHMARKS", shutil.copytree(pin.BENCHMARKS, tmp_path / "data/benchmarks"))
    monkeypatch.setattr(pin, "PINS", write(tmp_path / "data/pins.toml", "# Pins\n"))
    for module in "fsbench.data.declaration", "fsbench.storage":
        monkeypatch.setattr(f"{module}.files", lambda _: tmp_path / "data")
    declaration.packaged.cache_clear()
    yield
    declaration.packaged.cache_clear()


def test_after_pinning_other_pixels_are_an_altered_copy(checkout, hub, tmp_path):
    names = DATASETS["dtd"].classes["test"]
    rows = samples(names, count=120)
    parquet(hub.root / "tanganke/dtd/test.parquet", rows, names)
    assert pin.pin_dataset("dtd", ["test"]) == [pin.PINS, pin.BENCHMARKS / "meta-dataset.toml"]
    assert DATASETS["dtd"].origin.revision == hub.commit
    assert len(load_benchmark("meta-dataset").pinned_hash("dtd", "meta-dataset", 600)) == 32

    other = ("woven", "other.png", encoded(noise(7)))
    for status, copy in [("complete", rows), ("altered", [*rows, other]), ("altered", [*rows[:-1], other])]:
        make.parquet(tmp_path / "local/dtd/all.parquet", copy)
        assert load_dataset("dtd", data_dir=tmp_path / "local").status == status
    with pytest.raises(FsbenchError, match="altered, so nothing was pinned"):
        pin.pin_dataset("dtd", ["test"], tmp_path / "local")
