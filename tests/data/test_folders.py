import json
import os
import sys
import unicodedata

import pytest

from fsbench import FsbenchError
from fsbench.data import load_dataset
from tests.data import make
from tests.data.make import content, folders, samples, write


def test_a_folder_as_people_keep_it_gives_the_clean_result(tmp_path, clean, capsys):
    root = tmp_path / "my photos"
    names = ["test.png", "IMG 1.JPG", "2021/été/really a png.jpg", "no suffix"]
    for place, (name, _, data) in enumerate(samples()):
        write(root / unicodedata.normalize("NFD", name) / names[place % 4], data)
    (root / "dog").rename(tmp_path / "elsewhere")
    (root / "dog").symlink_to(tmp_path / "elsewhere")
    (root / "test" / "test.png").rename(tmp_path / "linked.png")
    (root / "test" / "linked.jpeg").symlink_to(tmp_path / "linked.png")
    other = make.encoded(make.noise(99))
    for folder in root, root / "dog":
        for clutter in ".DS_Store", "Thumbs.db", "._test.png", "notes.txt", "desktop.ini":
            write(folder / clutter, b"\0clutter")
        for clutter in "__MACOSX/dog/._a.png", ".ipynb_checkpoints/a-checkpoint.png":
            write(folder / clutter, other)
    before = make.snapshot(tmp_path)
    data = load_dataset(str(root))
    assert content(data) == clean
    assert (data.name, data.status) == ("my photos", "custom")
    assert make.snapshot(tmp_path) == before
    assert capsys.readouterr().err == ""


def test_whatever_is_left_out_is_mentioned(tmp_path, clean, capsys):
    root = folders(tmp_path / "set", samples())
    other = make.encoded(make.noise(99))
    for name in "cover.png", ".old/a.png", "dog/.thumbnails/a.png":
        write(root / name, other)
    write(root / "dog/clip.mp4", b"\0" * 64)
    write(root / "dog/copy.bmp", make.encoded(make.noise([0, 2, 0]), "BMP"))
    data = load_dataset(root)
    assert (content(data), data.duplicates) == (clean, 1)
    notes = capsys.readouterr().err
    assert all(each in notes for each in ["cover.png", ".old", ".thumbnails", "clip.mp4", "dropped 1."])


def test_copies_in_different_classes_are_kept(tmp_path):
    rows = samples()
    assert load_dataset(folders(tmp_path, [*rows, ("dog", *rows[0][1:])])).pool.sizes == (4, 4, 5, 4, 4)


@pytest.mark.parametrize("val", ["val", "valid", "Validation"])
def test_split_folders(tmp_path, val):
    for part, classes in {"train": ["a", "train"], val: ["c"], "test": ["d", "e"]}.items():
        folders(tmp_path / part, samples(classes))
    found = {split: load_dataset(tmp_path, split) for split in ("train", "val", "test")}
    assert [data.pool.classes for data in found.values()] == [("a", "train"), ("c",), ("d", "e")]
    found["train"].require_unseen("training")
    with pytest.raises(FsbenchError, match="tuning on the test classes"):
        found["test"].require_unseen("tuning")


def test_a_class_may_be_called_train(tmp_path):
    folders(tmp_path, samples(["bus", "train/steam", "truck"]))
    assert load_dataset(tmp_path).pool.classes == ("bus", "train", "truck")
    with pytest.raises(FsbenchError, match=r"all its classes are test classes.*--class-split"):
        load_dataset(tmp_path, "train")


def test_splits_that_share_classes_can_be_evaluated_but_not_trained_on(tmp_path, hashed, capsys):
    train = samples(["a", "b", "c"])
    folders(tmp_path / "train", train)
    folders(tmp_path / "test", samples(["b", "C", "d"], seed=1))
    data = load_dataset(tmp_path, "train")
    assert sorted(hashed) == sorted(data for *_, data in train)
    assert data.shared_classes == ("b", "c")
    with pytest.raises(FsbenchError, match=r"training.*'b', 'c'.*--class-split"):
        data.require_unseen("training")
    assert load_dataset(tmp_path).shared_classes == ()
    assert "divide images, not classes" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_class_split_pools_the_parts(tmp_path, encoding, capsys):
    folders(tmp_path / "set/train", samples(["1", "café", "c", "d"]))
    folders(tmp_path / "set/test", samples(["1", "café", "c"], seed=1))
    lists = {"name": "mine", "Train": [1], "valid": [], "test": ["cafe\u0301", "c"]}
    file = write(tmp_path / "split.json", json.dumps(lists, ensure_ascii=False).encode(encoding))
    train, test = (load_dataset(tmp_path / "set", split, class_split=file) for split in ("train", "test"))
    assert (train.pool.classes, test.pool.classes, test.pool.sizes) == (("1",), ("c", "café"), (8, 8))
    train.require_unseen("training")
    assert "Not using 'd'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"train": ["dog"], "test": ["dog", "café"]}', "'dog' in more than one split"),
        ('{"test": ["dog", "wolf"]}', "'wolf', which the data lacks"),
        ('{"train": ["dog"]}', "lists no test classes"),
        ('{"test": ["dog"], "test": ["café"]}', "two lists"),
        ('{"test": "dog"}', "not a list of class names"),
        ('["dog"]', "not a class split"),
        ("{'test': ['dog']}", "not valid JSON"),
    ],
)
def test_a_bad_class_split(tmp_path, text, message):
    with pytest.raises(FsbenchError, match=rf"(?=.*split\.json).*{message}"):
        load_dataset(folders(tmp_path / "set", samples()), class_split=write(tmp_path / "split.json", text))


@pytest.mark.parametrize("target", [".", "..", "../..", "/", "loop", "missing.png"])
def test_a_link_loop_or_a_broken_link_is_refused(tmp_path, target):
    root = folders(tmp_path / "set", samples())
    (root / "dog/loop").symlink_to(target)
    with pytest.raises(FsbenchError, match=r"dog/loop is a .*link"):
        load_dataset(root)


def test_a_loop_through_other_folders_is_refused(tmp_path):
    root = folders(tmp_path / "set", samples())
    (root / "dog/there").symlink_to(root / "café")
    (root / "café/back").symlink_to(root / "dog")
    with pytest.raises(FsbenchError, match="link loop"):
        load_dataset(root)


def test_an_empty_class_or_no_class_is_refused(tmp_path):
    root = folders(tmp_path / "set", samples())
    write(root / "wolf/notes.txt", "to do")
    with pytest.raises(FsbenchError, match="Class 'wolf' is empty"):
        load_dataset(root)
    with pytest.raises(FsbenchError, match="has no class folders"):
        load_dataset(root / "dog")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_class_name_that_is_not_utf8_is_refused(tmp_path):
    with pytest.raises(FsbenchError, match=r"caf.*not UTF-8"):
        load_dataset(folders(tmp_path, samples(["dog", os.fsdecode("café".encode("cp1252"))])))


def test_small_classes_are_refused_unless_left_out(tmp_path, clean):
    data = load_dataset(folders(tmp_path / "set", samples() + samples(["ant", "cow"], count=1, seed=1)))
    with pytest.raises(FsbenchError, match="'ant' has 1"):
        content(data)
    kept = data.without_small_classes(2)
    assert (content(kept), kept.excluded_classes) == (clean, ("ant", "cow"))
    with pytest.raises(FsbenchError, match="the largest has 4"):
        data.without_small_classes(5)


@pytest.mark.parametrize(
    ("source", "split", "message"),
    [
        ("cifar-fs", "test", "Did you mean 'cifar_fs'"),
        ("owner/repo", "test", "write hf://OWNER/REPO"),
        ("", "test", "Unknown data set"),
        ("digits", "dev", "Unknown split 'dev'"),
        ("digits", "train", "digits has no train classes"),
        (7, "test", "Cannot read images from a int"),
    ],
)
def test_what_is_no_data_set(source, split, message):
    with pytest.raises(FsbenchError, match=message):
        load_dataset(source, split)


def test_splits_under_other_names_are_not_taken_for_classes(tmp_path):
    for part in ("train", "eval"):
        make.folders(tmp_path / part, make.samples())
    with pytest.raises(FsbenchError, match="splits or classes"):
        load_dataset(tmp_path)
