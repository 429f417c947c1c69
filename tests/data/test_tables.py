"""CSV, Parquet, the Hub and Python objects."""

import pickle
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import datasets
import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision

from fsbench import FsbenchError
from fsbench.data import load_dataset
from fsbench.data.decode import decode
from tests.data import make
from tests.data.make import CLASSES, content, parquet, samples, write

CSV_FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,\n"),
    "header case": lambda text: text.replace("path,label", "File Name,CLASS"),
    "windows paths": lambda text: text.replace("photos/", ".\\photos\\"),
    "padding and quotes": lambda text: text.replace(",", ' , "').replace("\n", '"\n'),
    "title": lambda text: "sep=,\nMy photos,\n" + text,
    "more columns": lambda text: "".join(f"x,{line},\n" for line in text.splitlines()),
    "odd spaces": lambda text: text.replace("bullet train", "bullet\xa0train\u200b", 1),
    "joined files": lambda text: text + "path,label\n",
}


@pytest.mark.parametrize("form", CSV_FORMS)
def test_a_csv_file_as_people_save_it_gives_the_clean_result(tmp_path, clean, form):
    file = make.csv_list(tmp_path / "set", samples())
    write(file, CSV_FORMS[form](file.read_text(encoding="utf-8")))
    assert content(load_dataset(file)) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\nphotos/0-0.png,a\nphotos/gone.png,a\n", r"Line 3 of .*cannot find photos/gone\.png"),
        ("path,label\nphotos/0-0.png,\n", "Line 2 of .* has no label"),
        ("path,label\nphotos/0-0.png,tench, a fish\n", "Line 2 of .* more cells than the header"),
        ('path,label,note\nphotos/0-0.png,a,"big\nphotos/1-0.png,b,\n', "Line 2 of .* must end with one"),
        ("path,breed\nphotos/0-0.png,a\n", "no label column.*'breed'.*--label-column"),
        ("path,label,class\nphotos/0-0.png,a,b\n", "several label columns"),
        ("photos/0-0.png,a\n", "no image column"),
        ("path,label,split\nphotos/0-0.png,a,tset\n", "Line 2 of .* has the split 'tset'"),
        ("path,label\nphotos/0-0.png,cat\nphotos/1-0.png,Cat\n", "'Cat', 'cat' .* differ only in case"),
        ("path,label\n", "no labelled images"),
        ("path,label\nphotos/0-0.png,café\n".encode("cp1252"), "not UTF-8"),
        ("path,label\nphotos/0-0.png,a\n".encode("utf-16"), "not UTF-8"),
        ("<html>Sign in</html>", "HTML page"),
    ],
)
def test_a_bad_csv_file(tmp_path, text, message):
    with pytest.raises(FsbenchError, match=rf"(?=.*list\.csv).*{message}"):
        load_dataset(write(make.csv_list(tmp_path, samples()), text))


def test_named_columns_and_a_split_column(tmp_path):
    text = "scan,breed,Split\nphotos/0-0.png,a,train\nphotos/1-0.png,b,Validation\nphotos/2-0.png,c,test\n"
    file = write(make.csv_list(tmp_path, samples()), text)
    for split, name in {"train": "a", "val": "b", "test": "c"}.items():
        assert load_dataset(file, split, image_column="scan", label_column="Breed").pool.classes == (name,)


def test_mini_imagenet_style_lists(tmp_path, clean):
    for part, rows in {"test": samples(), "train": samples(["other"], seed=1)}.items():
        for _, file, data in rows:
            write(tmp_path / "set/images" / f"{part}{file}", data)
        write(tmp_path / f"set/{part}.csv", "filename,label\n" + "".join(f"{part}{row[1]},{row[0]}\n" for row in rows))
    assert content(load_dataset(tmp_path / "set")) == clean
    assert load_dataset(tmp_path / "set", "train").pool.classes == ("other",)


def test_parquet_parts_and_label_names_without_images(tmp_path, clean, hashed):
    hashed.clear()
    names, rows, train = ["unused", "other", *CLASSES], samples(), samples(["other"], seed=1)
    parquet(tmp_path / "set/data/test-00000-of-00002.parquet", rows[:9], names)
    parquet(tmp_path / "set/data/test-00001-of-00002.parquet", rows[9:], names)
    parquet(tmp_path / "set/data/train-00000-of-00001.parquet", train, names)
    assert load_dataset(tmp_path / "set", "train").pool.classes == ("other",)
    assert hashed == [data for *_, data in train]
    assert content(load_dataset(tmp_path / "set")) == clean


def test_parquet_from_other_tools(tmp_path, clean):
    labels, files, images = map(list, zip(*samples(), strict=True))
    make.csv_list(tmp_path, samples())
    tables = [
        {"photo": images, "Class": pa.array(labels).dictionary_encode()},
        {"path": [f"photos/{file}" for file in files], "label": labels},
        {"image": [*images, b"unread"], "label": [*labels, "x"], "split": ["test"] * 20 + ["train"]},
    ]
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), file := tmp_path / f"{number}.parquet")
        assert content(load_dataset(file)) == clean


def test_a_lone_train_split_is_undivided_and_an_unlabelled_one_is_mentioned(tmp_path, clean, capsys):
    parquet(tmp_path / "set/train.parquet", samples())
    parquet(tmp_path / "set/test.parquet", [(None, *row[1:]) for row in samples()])
    assert content(load_dataset(tmp_path / "set")) == clean
    assert "unlabelled split" in capsys.readouterr().err


def test_two_classes_of_one_name_stay_apart(tmp_path):
    file = parquet(tmp_path / "set.parquet", samples(["bird", "dog", "machine"]), ["bird", "dog", "machine"])
    table = pq.read_table(file)
    features = table.schema.metadata[b"huggingface"].replace(b"bird", b"crane").replace(b"machine", b"crane")
    pq.write_table(table.replace_schema_metadata({"huggingface": features}), file)
    pool = load_dataset(file).pool
    assert (pool.classes, pool.sizes) == (("crane (0)", "crane (2)", "dog"), (4, 4, 4))


def test_a_bad_parquet_file(tmp_path):
    file, rows = tmp_path / "set.parquet", samples()
    whole = parquet(file, rows).read_bytes()
    for data, cause in {whole[:-100]: "damaged or cut short", b"version https://git-lfs.github.com": "Git LFS"}.items():
        with pytest.raises(FsbenchError, match=rf"set\.parquet: .*{cause}"):
            load_dataset(write(file, data))
    with pytest.raises(FsbenchError, match=r"Row 20 of .*set\.parquet has no label"):
        load_dataset(parquet(file, [*rows, (None, *rows[0][1:])]))
    with pytest.raises(FsbenchError, match=r"set\.parquet, row 20, a\.png: "):
        load_dataset(parquet(file, [*rows, ("dog", "a.png", None)]))
    with pytest.raises(FsbenchError, match="several values a row"):
        load_dataset(parquet(file, [([1, 2], *rows[0][1:])]))


def as_dataset(rows):
    features = datasets.Features(img=datasets.Image(), kind=datasets.ClassLabel(names=[*CLASSES, "other"]))
    cells = {"img": [{"bytes": data} for *_, data in rows], "kind": [name for name, *_ in rows]}
    return datasets.Dataset.from_dict(cells, features)


def test_datasets_objects(tmp_path, clean):
    rows = as_dataset(samples(["other"], seed=1) + samples())
    test = rows.select(range(4, 24)).shuffle(seed=0)
    assert content(pickle.loads(pickle.dumps(load_dataset(test)))) == clean
    parts = datasets.DatasetDict(train=rows.select(range(4)), test=test)
    assert load_dataset(parts, "train").pool.classes == ("other",)
    parts.save_to_disk(tmp_path / "saved")
    assert content(load_dataset(tmp_path / "saved")) == clean
    with pytest.raises(FsbenchError, match="not a streaming one"):
        load_dataset(test.to_iterable_dataset())


def test_two_objects_do_not_share_an_index(clean):
    first, second = load_dataset(as_dataset(samples())), load_dataset(as_dataset(samples(seed=1)))
    assert content(first) == clean != content(second)


def test_ambiguous_label_columns_are_asked_about():
    rows = as_dataset(samples()).add_column("coarse", [0, 1] * 10, feature=datasets.ClassLabel(names=["x", "y"]))
    with pytest.raises(FsbenchError, match=r"'kind', 'coarse'.*--label-column"):
        load_dataset(rows)
    assert load_dataset(rows, label_column="coarse").pool.classes == ("x", "y")


class InMemory(torch.utils.data.Dataset):
    """As torchvision's CIFAR is."""

    classes = CLASSES

    def __init__(self, rows):
        self.images, self.opened = [decode(data) for *_, data in rows], []
        self.targets = torch.tensor([CLASSES.index(name) for name, *_ in rows])

    def __len__(self):
        return len(self.images)

    def __getitem__(self, row):
        self.opened.append(row)
        return self.images[row], self.targets[row]


def test_torchvision_data_sets(tmp_path, clean):
    root = make.folders(tmp_path / "set", samples())
    folder = torchvision.datasets.ImageFolder(root)
    assert content(load_dataset(folder)) == clean
    assert load_dataset(torch.utils.data.Subset(folder, [9, 8, 0])).pool.sizes == (1, 2)
    with pytest.raises(FsbenchError, match="without a transform"):
        load_dataset(torchvision.datasets.ImageFolder(root, transform=torchvision.transforms.ToTensor()))
    with pytest.raises(FsbenchError, match="not a pair of a PIL image"):
        load_dataset(torch.utils.data.TensorDataset(torch.zeros(2, 3, 4, 4), torch.zeros(2)))

    lossless = samples()[::2]
    expected = content(load_dataset(make.folders(tmp_path / "lossless", lossless)))
    assert content(load_dataset(InMemory(lossless))) == expected
    assert content(load_dataset([(decode(data), name) for name, _, data in lossless])) == expected
    pairs = InMemory(lossless)
    load_dataset(pairs, "train", class_split=write(tmp_path / "split.json", '{"train": ["dog"], "test": ["test"]}'))
    assert pairs.opened == [4, 5]


def test_labels_in_a_shuffled_series_stay_with_their_images():
    class Pairs(list):
        labels = None

    pairs = Pairs((decode(data), name) for name, _, data in samples())
    expected = content(load_dataset(pairs))
    pairs.labels = pa.array([name for _, name in pairs]).to_pandas().set_axis(range(19, -1, -1))
    assert content(load_dataset(pairs)) == expected


def test_a_hub_id_is_looked_up_again_unless_it_names_a_commit(hub, clean):
    parquet(hub.root / "me/pets/data/test-00000-of-00001.parquet", samples(), CLASSES)
    pinned = f"hf://me/pets@{hub.commit}"
    for address in "hf://datasets/me/pets", "hf://me/pets", pinned, pinned:
        data = load_dataset(address)
        assert content(data) == clean
    assert data.name == f"me/pets@{hub.commit}"
    assert [revision for *_, revision in hub.calls] == [None, None, hub.commit]
    with pytest.raises(FsbenchError, match="another revision"):
        load_dataset("hf://me/pets@" + "1" * 40)
    with pytest.raises(FsbenchError, match=r"no data set hf://me/cats.*HF_TOKEN"):
        load_dataset("hf://me/cats")


def test_a_tag_is_not_served_from_another_cached_revision(hub, clean, monkeypatch, tmp_path):
    parquet(hub.root / "me/pets/test.parquet", samples(), CLASSES)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", tmp_path)
    write(tmp_path / "datasets--me--pets/refs/v2", hub.commit)
    write(tmp_path / "datasets--me--pets/refs/v1", "1" * 40)
    assert content(load_dataset("hf://me/pets@v2")) == clean
    for tag in "v1", "unseen":
        with pytest.raises(FsbenchError, match=f"another revision than {tag}"):
            load_dataset(f"hf://me/pets@{tag}")


def test_a_local_folder_does_not_pass_for_a_hub_id(hub):
    for root in hub.root, Path():
        parquet(root / "me/pets/test.parquet", samples(), CLASSES)
    with pytest.raises(FsbenchError, match=r"folder \./me/pets in place of hf://me/pets"):
        load_dataset("hf://me/pets")


def test_class_folders_on_the_hub_lose_no_image(hub, monkeypatch):
    def listing(repo, revision):
        files = [path.relative_to(hub.root / repo).as_posix() for path in (hub.root / repo).rglob("*.*")]
        return huggingface_hub.DatasetInfo(id=repo, siblings=[{"rfilename": file} for file in files])

    monkeypatch.setattr(huggingface_hub, "dataset_info", listing)
    rows = samples(["cat", "dog"])
    make.folders(hub.root / "me/pets", [*rows, ("__MACOSX", *rows[0][1:])])
    assert load_dataset("hf://me/pets").pool.sizes == (4, 4)
    make.folders(hub.root / "me/more", rows + [(name, "test_1.png", data) for name, _, data in rows[::4]])
    with pytest.raises(FsbenchError, match="only 2 of the 10 images in me/more"):
        load_dataset("hf://me/more")


def test_a_rate_limit_and_an_empty_repository_are_not_network_faults(monkeypatch):
    limited, missing, refusal = FileNotFoundError(), FileNotFoundError(), OSError()
    limited.__context__, missing.__cause__, refusal.response = missing, refusal, SimpleNamespace(status_code=429)
    for error, message in (limited, "limiting requests"), (datasets.data_files.EmptyDatasetError(), "no data files"):
        monkeypatch.setattr(datasets, "load_dataset", Mock(side_effect=error))
        with pytest.raises(FsbenchError, match=message):
            load_dataset("hf://me/pets")


def test_an_unreachable_hub(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    with pytest.raises(FsbenchError, match=r"hf://uoft-cs/cifar100 is not cached.*cannot be reached.*DATA/cifar100"):
        load_dataset("cifar_fs")


def test_two_configurations_are_not_pooled(tmp_path):
    for seed, name in enumerate(["full", "cropped"]):
        (tmp_path / name).mkdir()
        make.parquet(tmp_path / name / "test-00000.parquet", make.samples(seed=seed))
    with pytest.raises(FsbenchError, match="each of 'cropped', 'full'"):
        load_dataset(tmp_path)
    assert len(load_dataset(tmp_path / "full").pool) == 20
